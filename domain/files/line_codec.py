"""Finds and decodes whole lines in the bytes of a file that may end in the middle of a line, or of a character."""

import codecs
from bisect import bisect_right
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..ports import FileReader
from ..text.encoding import get_bom_preserving_codec
from .file_io import SMALL_FILE_BYTES, iter_reader_chunks


class LinePage(NamedTuple):
    """The first `byte_count` bytes of a buffer are complete lines, or a part of one line that exceeds the page."""

    byte_count: int
    is_full: bool
    splits_line: bool = False


class LineCodec:
    """The text codec of the file that `reader` reads. A buffer must start at the start of a character."""

    def __init__(self, codec: str, reader: FileReader) -> None:
        self.name = get_bom_preserving_codec(codec, reader.read(0, 4))
        self.newline = "\n".encode(self.name)

    def find_first_line_start(self, reader: FileReader) -> int:
        """Return the offset after any leading NULs, which a writer without O_APPEND leaves after a truncation."""
        offset = 0
        for chunk in iter_reader_chunks(reader, 0, reader.stat.size):
            raise_if_cancelled()
            remainder = chunk.lstrip(b"\0")
            offset += len(chunk) - len(remainder)
            if remainder:
                break
        return offset - offset % len(self.newline)

    def find_last_line_end(self, reader: FileReader) -> int:
        """Return the offset after the last newline of a file, or 0."""
        size = reader.stat.size
        for offset in reversed(range(0, size, SMALL_FILE_BYTES)):
            raise_if_cancelled()
            block = reader.read(offset, min(SMALL_FILE_BYTES, size - offset))
            index = block.rfind(self.newline)
            while index > 0 and index % len(self.newline):
                index = block.rfind(self.newline, 0, index + len(self.newline) - 1)
            if index >= 0:
                return offset + index + len(self.newline)
        return 0

    def select_page(self, data: bytes, max_chars: int) -> LinePage:
        """Select the complete lines at the start of `data` that fit in `max_chars`."""
        byte_count = 0
        remaining_chars = max_chars
        while line_end := self._find_line_end(data, byte_count):
            remaining_chars -= self._count_chars(data[byte_count:line_end])
            if remaining_chars < 0:
                break
            byte_count = line_end
        if not byte_count and (line_end or self._count_chars(data) > max_chars):
            return LinePage(self._measure_line_part(data, max_chars), is_full=True, splits_line=True)
        return LinePage(byte_count, is_full=remaining_chars < 0)

    def _find_line_end(self, data: bytes, start: int) -> int:
        """In UTF-16 and UTF-32, the bytes of a newline also occur across two characters."""
        index = data.find(self.newline, start)
        while index > 0 and index % len(self.newline):
            index = data.find(self.newline, index + 1)
        return index + len(self.newline) if index >= 0 else 0

    def _count_chars(self, data: bytes) -> int:
        """An incomplete character at the end is not counted."""
        return len(codecs.getincrementaldecoder(self.name)("replace").decode(data))

    def _measure_line_part(self, data: bytes, max_chars: int) -> int:
        """Return the length of the longest prefix that fits, and that ends neither in a character nor in a CRLF."""
        length = bisect_right(range(1, len(data) + 1), max_chars, key=lambda length: self._count_chars(data[:length]))
        decoder = codecs.getincrementaldecoder(self.name)("replace")
        text = decoder.decode(data[:length])
        length -= len(decoder.getstate()[0])
        if len(text) > 1 and text.endswith("\r"):
            length -= len(self.newline)
        return max(1, length)
