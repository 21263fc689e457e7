"""Searches a text for sequences of whole lines, with a bound on the total work."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from ..errors import FileError
from ..limits import MIB
from ..text.lines import LF, LineIndex, find_line_end

RangeMatcher = Callable[[int, int], Iterator[int]]
"""Takes a start and a stop line index, and yields the line index of each match that starts in that range."""

_SCANS_BEFORE_INDEXING = 24
_STEP_COST = 256  # the cost of one Python statement, in bytes scanned


class WorkLimit:
    """Keeps the work within a multiple of the input's size, whatever the input is."""

    def __init__(self, input_bytes: int) -> None:
        self._remaining_cost = 2048 * MIB + 256 * input_bytes

    def add_cost(self, cost: int) -> None:
        """Account for scanning `cost` bytes, and raise if the limit is exceeded."""
        self._remaining_cost -= cost
        if self._remaining_cost < 0:
            raise FileError("too_large", "The hunks have too many matches. Add context lines, or line numbers.")


class NormalizedText:
    """A text whose lines are in one normal form, each with an LF on both sides."""

    def __init__(self, terminated_lines: bytes, work_limit: WorkLimit) -> None:
        self._lines = LineIndex(LF + terminated_lines)
        self._data = self._lines.data
        self._work_limit = work_limit
        self._scanned_bytes = 0

    def matches_at(self, lines: Sequence[bytes], line_index: int) -> bool:
        """Return whether the text has `lines` at `line_index`."""
        return line_index >= 0 and self._data.startswith(_join_lines(lines), self._get_newline_offset(line_index))

    def make_matcher(self, lines: Sequence[bytes]) -> RangeMatcher:
        """Return a function that searches for `lines`."""
        return partial(self._iter_matches, lines, _join_lines(lines))

    def find_block_end(self, line_index: int) -> int:
        """Return the index after the indented block that a line opens; if it opens none, that of the next line."""
        start = self._get_newline_offset(line_index) + 1
        end = find_line_end(self._data, start)
        line = self._data[start:end]
        indentation = len(line) - len(line.lstrip(b" \t"))
        # A bracket that closes a multi-line signature, and opens the body, belongs to the block.
        dedent_pattern = re.compile(rb"\n[ \t]{0,%d}(?![)\]][^\n]*[:{][ \t]*\n)[^ \t\n]" % indentation)
        dedent = dedent_pattern.search(self._data, end - 1)
        block_end = dedent.start() if dedent else len(self._data) - 1
        self._work_limit.add_cost(8 * (block_end - start) + _STEP_COST)
        return self._lines.get_line_index(block_end) if self._data[end:block_end].strip() else line_index + 1

    def _get_newline_offset(self, line_index: int) -> int:
        """Return the offset of the LF before a line."""
        return self._lines.get_offset(line_index + 1) - 1

    @cached_property
    def _line_indexes_by_hash(self) -> dict[int, list[int]]:
        line_indexes_by_hash: dict[int, list[int]] = {}
        for line_index, line in enumerate(self._data[1:-1].split(LF)):
            line_indexes_by_hash.setdefault(hash(line), []).append(line_index)
        return line_indexes_by_hash

    def _iter_matches(self, lines: Sequence[bytes], needle: bytes, start: int, stop: int) -> Iterator[int]:
        offset = self._get_newline_offset(start)
        end_offset = min(len(self._data), self._get_newline_offset(stop) + len(needle) - 1)
        self._work_limit.add_cost(8 * _STEP_COST)
        if self._scanned_bytes > _SCANS_BEFORE_INDEXING * len(self._data) + MIB:
            # After many scans, looking up the rarest of the lines is cheaper.
            self._work_limit.add_cost(_STEP_COST * len(lines))
            occurrences_by_line = [self._line_indexes_by_hash.get(hash(line), []) for line in lines]
            rarest_index = min(range(len(lines)), key=lambda index: len(occurrences_by_line[index]))
            occurrences = occurrences_by_line[rarest_index]
            candidates = range(
                bisect_left(occurrences, start + rarest_index), bisect_left(occurrences, stop + rarest_index)
            )
            candidate_cost = 8 * _STEP_COST + len(needle)
            if len(candidates) * candidate_cost < end_offset - offset:
                for candidate in candidates:
                    self._work_limit.add_cost(candidate_cost)
                    line_index = occurrences[candidate] - rarest_index
                    if self._data.startswith(needle, self._get_newline_offset(line_index)):
                        yield line_index
                return
        yield from self._scan_for_matches(needle, offset, end_offset)

    def _scan_for_matches(self, needle: bytes, offset: int, end_offset: int) -> Iterator[int]:
        while True:
            match_offset = self._data.find(needle, offset, end_offset)
            scan_end = end_offset if match_offset < 0 else match_offset + len(needle)
            cost = max(0, scan_end - offset) + _STEP_COST
            self._scanned_bytes += cost
            self._work_limit.add_cost(cost)
            if match_offset < 0:
                return
            yield self._lines.get_line_index(match_offset)
            offset = match_offset + 1


def _join_lines(lines: Sequence[bytes]) -> bytes:
    return LF.join([b"", *lines, b""])
