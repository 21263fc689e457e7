"""Bounded and chunked reads."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from ..digests import compute_digest
from ..errors import make_limit_error
from ..limits import KIB, MAX_UNSIZED_BYTES
from ..ports import Chunk, FileReader, FileSystem
from ..text.encoding import UTF8, make_decode_error

CHUNK_BYTES = 256 * KIB
SMALL_FILE_BYTES = 64 * KIB

_MAX_UTF8_CHAR_BYTES = 4


class TextPrefix(NamedTuple):
    """The first characters of a file."""

    text: str
    file_size: int
    version: str | None  # None unless `text` is the whole file


class _BufferedReader:
    """A reader whose whole file is in memory, and whose `stat` has the true size."""

    def __init__(self, reader: FileReader) -> None:
        self._data = read_all(reader, MAX_UNSIZED_BYTES)
        self.stat = reader.stat if reader.stat.size == len(self._data) else reader.stat._replace(size=len(self._data))

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def close(self) -> None:
        """The caller that opened the underlying reader closes it."""


def buffer_small_file(reader: FileReader) -> FileReader:
    """Load a small file into memory. In /proc and /sys, that is the only way to learn its size."""
    return _BufferedReader(reader) if reader.stat.size <= SMALL_FILE_BYTES else reader


def read_all(reader: FileReader, max_bytes: int) -> bytes:
    """Read to the end of the file, which for a growing file or one in /proc lies beyond its reported size."""
    size = reader.stat.size
    data = reader.read(0, size) if size <= max_bytes else b""
    if len(data) == size and reader.read(size, 1):
        data = reader.read(0, max_bytes + 1)
    if max(size, len(data)) > max_bytes:
        raise make_limit_error("The file's size in bytes", max(size, len(data)), max_bytes)
    return data


def iter_file_chunks(fs: FileSystem, path: str, offset: int = 0, size: int | None = None) -> Iterator[bytes]:
    """Open `path`, and yield `size` bytes from `offset`, or all remaining bytes."""
    with closing(fs.open(path)) as reader:
        yield from iter_reader_chunks(reader, offset, size)


def iter_reader_chunks(reader: FileReader, offset: int, size: int | None) -> Iterator[bytes]:
    """Yield `size` bytes from `offset`, or all remaining bytes. The last chunk may be empty."""
    end = None if size is None else offset + size
    while end is None or offset < end:
        requested_size = CHUNK_BYTES if end is None else min(CHUNK_BYTES, end - offset)
        chunk = reader.read(offset, requested_size)
        yield chunk
        if len(chunk) < requested_size:
            return
        offset += requested_size


def iter_chunk_range(chunks: Iterable[Chunk], start: int, end: int) -> Iterator[Chunk]:
    """Yield the bytes from `start` to `end` of the concatenation of `chunks`."""
    offset = 0
    for chunk in chunks:
        yield chunk[max(0, start - offset) : max(0, end - offset)]
        offset += len(chunk)


def read_text_prefix(reader: FileReader, max_chars: int) -> TextPrefix:
    """Decode the first `max_chars` characters as UTF-8, without reading the rest of a large file."""
    size = reader.stat.size
    max_bytes = _MAX_UTF8_CHAR_BYTES * max_chars
    is_complete = size <= max(SMALL_FILE_BYTES, max_bytes)
    data = read_all(reader, max(size, MAX_UNSIZED_BYTES)) if is_complete else reader.read(0, max_bytes)
    try:
        text, _ = codecs.utf_8_decode(data, "strict", is_complete)
    except UnicodeDecodeError as error:
        text = data[: error.start].decode()
        is_complete = False
        if len(text) < max_chars:
            raise make_decode_error(UTF8, error.start) from None
    version = compute_digest(data) if is_complete and len(text) <= max_chars else None
    return TextPrefix(text[:max_chars], len(data) if is_complete else size, version)
