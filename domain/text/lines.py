"""The definition of a line: it ends at LF or CRLF, and nowhere else. Line indexes count from 0."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from .encoding import BOM

LF = b"\n"
CR = b"\r"
CRLF = b"\r\n"

LINE_COUNT_SUFFIX_BYTES = len(BOM) + 1

LineEndings = Literal["none", "lf", "crlf", "mixed"]

_INDEX_STRIDE_BYTES = 2048
_SAMPLE_BYTES = 2048
_MIN_LONG_LINE_BYTES = 50
_COUNTED_PART_BYTES = 64 * 1024  # a larger copy would cause page faults


class CommonLines(NamedTuple):
    """How many lines two texts share at their start, and how many of the remaining ones at their end."""

    prefix_count: int
    suffix_count: int


def count_newlines(data: bytes, start: int = 0, end: int | None = None) -> int:
    """Return the number of LFs in `data[start:end]`. Both offsets count from the start.

    `bytes.count` takes time for each byte, and `bytes.replace` mostly for each line.
    """
    end = len(data) if end is None else min(end, len(data))
    is_long_text = end - start >= _COUNTED_PART_BYTES
    if not is_long_text or data.count(LF, start, start + _SAMPLE_BYTES) * _MIN_LONG_LINE_BYTES > _SAMPLE_BYTES:
        return data.count(LF, start, end)
    parts = (data[offset : min(end, offset + _COUNTED_PART_BYTES)] for offset in range(start, end, _COUNTED_PART_BYTES))
    return sum(len(part) - len(part.replace(LF, b"")) for part in parts)


def count_lines(newline_count: int, suffix: bytes) -> int:
    """Return the line count of a UTF-8 text. `suffix` is its last LINE_COUNT_SUFFIX_BYTES or more.

    A BOM alone is not a line.
    """
    has_unterminated_line = suffix not in (b"", BOM) and not suffix.endswith(LF)
    return newline_count + has_unterminated_line


def classify_line_endings(newline_count: int, crlf_count: int) -> LineEndings:
    """Return the line endings of a text with `newline_count` LFs, of which `crlf_count` follow a CR."""
    if not newline_count:
        return "none"
    if not crlf_count:
        return "lf"
    return "crlf" if crlf_count == newline_count else "mixed"


def count_common_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> CommonLines:
    """Compare two texts from their start, and then from their end."""
    max_count = min(len(old_lines), len(new_lines))
    prefix_count = 0
    while prefix_count < max_count and old_lines[prefix_count] == new_lines[prefix_count]:
        prefix_count += 1
    suffix_count = 0
    while prefix_count + suffix_count < max_count and old_lines[-1 - suffix_count] == new_lines[-1 - suffix_count]:
        suffix_count += 1
    return CommonLines(prefix_count, suffix_count)


def split_lines(data: bytes) -> list[bytes]:
    """Return each line with its ending."""
    *terminated_lines, last_line = data.split(LF)
    return [line + LF for line in terminated_lines] + ([last_line] if last_line else [])


def get_line_ending(line: bytes) -> bytes:
    """Return the ending of `line`, which is empty if it is unterminated."""
    if line.endswith(CRLF):
        return CRLF
    return LF if line.endswith(LF) else b""


def find_line_ending_at(data: bytes, offset: int) -> bytes:
    """Return the ending of the line at `offset`; for an unterminated line, that of the previous line."""
    newline_offset = data.find(LF, offset)
    if newline_offset < 0:
        newline_offset = data.rfind(LF)
    return CRLF if newline_offset > 0 and data.startswith(CRLF, newline_offset - 1) else LF


def normalize_newlines(data: bytes) -> bytes:
    """Replace each CRLF with LF. A lone CR is text, and stays."""
    return data.replace(CRLF, LF) if CR in data else data


def find_line_start(data: bytes, offset: int) -> int:
    """Return the offset at which the line at `offset` starts."""
    return data.rfind(LF, 0, offset) + 1


def find_line_end(data: bytes, offset: int) -> int:
    """Return the offset just past the ending of the line at `offset`."""
    return data.find(LF, offset) + 1 or len(data)


class LineIndex:
    """Converts between offsets and line indexes in any order, without building a list of lines."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        stride_starts = range(0, len(data), _INDEX_STRIDE_BYTES)
        stride_counts = (data.count(LF, start, start + _INDEX_STRIDE_BYTES) for start in stride_starts)
        self._newlines_before_stride = [0, *accumulate(stride_counts)]
        self._newline_count = self._newlines_before_stride[-1]
        self.line_count = count_lines(self._newline_count, data[-LINE_COUNT_SUFFIX_BYTES:])
        self.is_unterminated = self.line_count > self._newline_count

    def get_line_index(self, offset: int) -> int:
        """Return the index of the line that contains `offset`."""
        stride = offset // _INDEX_STRIDE_BYTES
        return self._newlines_before_stride[stride] + self.data.count(LF, stride * _INDEX_STRIDE_BYTES, offset)

    def get_offset(self, line_index: int) -> int:
        """Return the offset at which a line starts; past the last line, the length of the data."""
        if line_index <= 0:
            return 0
        if line_index > self._newline_count:
            return len(self.data)
        stride = bisect_left(self._newlines_before_stride, line_index) - 1
        stride_start = stride * _INDEX_STRIDE_BYTES
        stride_data = self.data[stride_start : stride_start + _INDEX_STRIDE_BYTES]
        remainder = stride_data.split(LF, line_index - self._newlines_before_stride[stride])[-1]
        return stride_start + len(stride_data) - len(remainder)

    def get_lines(self, start_index: int, stop_index: int) -> bytes:
        """Return the lines from `start_index` up to, but not including, `stop_index`."""
        return self.data[self.get_offset(start_index) : self.get_offset(stop_index)]
