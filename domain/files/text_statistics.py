"""Computes a file's version, line count, line endings and BOM in one pass."""

import codecs
import hashlib
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..digests import format_digest
from ..limits import MAX_VERSIONED_BYTES
from ..ports import FileReader
from ..text.encoding import BOM, is_binary
from ..text.lines import (
    CR,
    CRLF,
    LF,
    LINE_COUNT_SUFFIX_BYTES,
    LineEndings,
    classify_line_endings,
    count_lines,
    count_newlines,
)
from .file_io import SMALL_FILE_BYTES, iter_reader_chunks


class TextStatistics(NamedTuple):
    """Properties of a file that is not binary."""

    is_utf8: bool
    line_count: int
    line_endings: LineEndings
    has_final_newline: bool


class ContentStatistics(NamedTuple):
    """Properties of any file's content."""

    version: str | None  # None for a very large file
    has_bom: bool
    text: TextStatistics | None  # None for a binary file


def compute_content_statistics(reader: FileReader) -> ContentStatistics:
    """Read the file once; a very large binary file is not read at all."""
    header = reader.read(0, SMALL_FILE_BYTES)
    counter = None if is_binary(header) else _TextCounter()
    hasher = hashlib.sha256() if reader.stat.size <= MAX_VERSIONED_BYTES else None
    if counter or hasher:
        for chunk in iter_reader_chunks(reader, 0, reader.stat.size):
            raise_if_cancelled()
            if hasher:
                hasher.update(chunk)
            if counter:
                counter.add_chunk(chunk)
    version = format_digest(hasher) if hasher else None
    if counter:
        return ContentStatistics(version, header.startswith(BOM), counter.get_statistics())
    return ContentStatistics(version, header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)), None)


class _TextCounter:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("strict")
        self._is_utf8 = True
        self._newline_count = 0
        self._crlf_count = 0
        self._suffix = b""

    def add_chunk(self, chunk: bytes) -> None:
        self._newline_count += count_newlines(chunk)
        if CR in chunk:
            self._crlf_count += chunk.count(CRLF)
        if self._suffix.endswith(CR) and chunk.startswith(LF):
            self._crlf_count += 1
        self._suffix = (self._suffix + chunk[-LINE_COUNT_SUFFIX_BYTES:])[-LINE_COUNT_SUFFIX_BYTES:]
        if self._is_utf8:
            try:
                self._decoder.decode(chunk)
            except UnicodeDecodeError:
                self._is_utf8 = False

    def get_statistics(self) -> TextStatistics:
        pending_bytes, _ = self._decoder.getstate()
        return TextStatistics(
            is_utf8=self._is_utf8 and not pending_bytes,
            line_count=count_lines(self._newline_count, self._suffix),
            line_endings=classify_line_endings(self._newline_count, self._crlf_count),
            has_final_newline=self._suffix.endswith(LF),
        )
