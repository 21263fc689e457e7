"""Converts a file to the text that a LinePattern scans: UTF-8 without a BOM, in blocks of lines that all end in LF."""

import codecs
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..limits import KIB, MAX_SEARCHED_LINE_BYTES
from ..ports import FileReader
from ..text.encoding import BOM, UTF8, get_bom_preserving_codec
from ..text.lines import CR, LF, normalize_newlines

BLOCK_BYTES = 256 * KIB
FIRST_BLOCK_BYTES = 16 * KIB  # sizes double from here, so that a search with frequent matches fills its page early

_BLOCKS_PER_LARGE_CHUNK = 8  # handing a scan to another thread is repaid only by a few megabytes
_CR_BYTE = ord(CR)  # searching for an integer avoids an exception inside `in`, which is slow for small files
_SAMPLE_BYTES = 2 * KIB


class LineTooLongError(Exception):
    """A line exceeds MAX_SEARCHED_LINE_BYTES."""


class BlockFormat(NamedTuple):
    """How the files of one search are decoded and split. Invalid bytes never stop a search."""

    codec: str = UTF8
    keep_carriage_returns: bool = False
    block_bytes: int = BLOCK_BYTES

    def transcode_header(self, header: bytes) -> bytes:
        """Return the start of a file as UTF-8."""
        if self.codec == UTF8:
            return header
        return header.decode(get_bom_preserving_codec(self.codec, header), "replace").encode(errors="replace")

    def normalize_block(self, lines: bytes, is_first: bool) -> bytes:
        """Return the UTF-8 text `lines` as a block."""
        if is_first:
            lines = lines.removeprefix(BOM)
        if not self.keep_carriage_returns and _CR_BYTE in lines:
            lines = normalize_newlines(lines)
        return terminate_last_line(lines)

    def iter_blocks(self, reader: FileReader, is_scan_fast: Callable[[], bool]) -> Iterator[bytes]:
        """Yield the file as blocks that are not empty. A line that is much longer than a block is a block by itself.

        Blocks exceed `block_bytes` only while their scans are fast, because the deadline is checked between them.
        """
        return self.iter_chunk_blocks(_iter_growing_chunks(reader, self.block_bytes, is_scan_fast))

    def iter_chunk_blocks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Like `iter_blocks`, for the consecutive parts of a text."""
        if self.codec != UTF8:
            header = next(chunks, b"")
            texts = codecs.iterdecode(chain([header], chunks), get_bom_preserving_codec(self.codec, header), "replace")
            chunks = (text.encode(errors="replace") for text in texts)
        for index, lines in enumerate(_iter_whole_lines(chunks)):
            if block := self.normalize_block(lines, is_first=not index):
                yield block


def terminate_last_line(lines: bytes) -> bytes:
    """Return `lines` with a final LF, unless it is empty."""
    return lines if not lines or lines.endswith(LF) else lines + LF


def _iter_growing_chunks(reader: FileReader, block_bytes: int, is_scan_fast: Callable[[], bool]) -> Iterator[bytes]:
    offset = 0
    size = min(FIRST_BLOCK_BYTES, block_bytes)
    while chunk := reader.read(offset, _align_to_line(reader, offset, size)):
        raise_if_cancelled()
        yield chunk
        offset += len(chunk)
        size = min(2 * size, block_bytes * _BLOCKS_PER_LARGE_CHUNK if is_scan_fast() else block_bytes)


def _align_to_line(reader: FileReader, offset: int, size: int) -> int:
    """Return a size of at most `size` that ends at an LF if possible, because such a chunk needs no copy."""
    if size <= _SAMPLE_BYTES or offset + size >= reader.stat.size:
        return size
    line_end = reader.read(offset + size - _SAMPLE_BYTES, _SAMPLE_BYTES).rfind(LF) + 1
    return size - _SAMPLE_BYTES + line_end if line_end else size


def _iter_whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    line_parts: list[bytes] = []  # of the line whose LF has not been read
    line_size = 0
    for chunk in chunks:
        end = chunk.rfind(LF) + 1
        if end == len(chunk) and not line_size:
            yield chunk
            continue
        if not end:
            line_parts.append(chunk)
            line_size += len(chunk)
            if line_size > MAX_SEARCHED_LINE_BYTES:
                raise LineTooLongError
            continue
        start = chunk.index(LF) + 1 if len(line_parts) > 1 else end
        lines = b"".join([*line_parts, memoryview(chunk)[:start]])
        line_parts = [chunk[end:]]
        line_size = len(chunk) - end
        yield lines
        if start < end:
            yield chunk[start:end]
    yield b"".join(line_parts)
