"""Finds the part of a text that is most similar to a quotation of it.

The search runs on a normalized copy with the same lines, and costs a bounded number of passes over it.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .lines import LF, count_newlines, find_line_end, find_line_start
from .normalization import normalize_for_matching

_BLOCK_BYTES = 65536
_MAX_COMPARED_BYTES = 2000
_MAX_BYTES_BEFORE_MATCH = 500
_MAX_PROBE_BYTES = 64
_MAX_PROBES = 23
_MAX_OFFSETS_PER_PROBE = 8
_MIN_SIMILARITY = 0.3
_MIN_ALIGNING_PREFIX_BYTES = 4


class Snippet(NamedTuple):
    """A verbatim part of a text. It starts or ends inside a line only if that line is very long."""

    line_index: int
    text: bytes


class ClosestMatchFinder:
    """Searches one text."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def find_equivalent(self, quotation: bytes) -> Snippet | None:
        """Return the first lines that contain `quotation` once both are normalized."""
        needle = normalize_for_matching(quotation).strip(LF)
        return self._get_snippet(quotation, self._haystack.find(needle), needle) if needle else None

    def find_similar(self, quotation: bytes) -> Snippet | None:
        """Return the lines that are most similar to `quotation`, if any are similar."""
        haystack = self._haystack
        needle = normalize_for_matching(quotation).strip(LF)
        head = needle[:_MAX_COMPARED_BYTES]
        if len(needle) > len(head) and head in haystack:
            start = haystack.find(get_longest_contained_prefix(haystack, needle))
        else:
            start = _align_with_prefix(haystack, head, _find_most_similar_offset(haystack, head))
        return self._get_snippet(quotation, start, needle)

    @cached_property
    def _haystack(self) -> bytes:
        return normalize_for_matching(self._data)

    def _get_snippet(self, quotation: bytes, start: int, needle: bytes) -> Snippet | None:
        if start < 0:
            return None
        haystack = self._haystack
        line_index = count_newlines(haystack, 0, start)
        leading_blank_count = min(line_index, quotation.count(LF, 0, len(quotation) - len(quotation.lstrip())))
        matched_line_count = leading_blank_count + haystack.count(LF, start, start + len(needle) - 1) + 1
        line_count = max(matched_line_count, quotation.count(LF, 0, -1) + 1)
        column = 0 if leading_blank_count else start - find_line_start(haystack, start)
        return extract_snippet(self._data, line_index - leading_blank_count, line_count, len(quotation), column)


def get_longest_contained_prefix(haystack: bytes, needle: bytes) -> bytes:
    """Return the longest prefix of `needle` that occurs in `haystack`."""
    return needle[: bisect_left(range(len(needle)), True, key=lambda index: needle[: index + 1] not in haystack)]


def extract_snippet(
    data: bytes, line_index: int, line_count: int, quotation_size: int, normalized_column: int = 0
) -> Snippet:
    """Return `line_count` lines of `data`, limited to what a quotation of `quotation_size` bytes can refer to."""
    start = 0
    remaining_lines = line_index
    while remaining_lines and start < len(data):  # in blocks, to avoid a list of all lines
        block = data[start : start + _BLOCK_BYTES]
        skipped_lines = min(remaining_lines, count_newlines(block))
        remaining_lines -= skipped_lines
        start += len(block) if remaining_lines else len(block) - len(block.split(LF, skipped_lines)[-1])
    # In a very long line, advance to the match.
    for stride in (_BLOCK_BYTES, 256):
        while normalized_column > _MAX_BYTES_BEFORE_MATCH + stride and start < len(data):
            normalized_column -= len(normalize_for_matching(data[start : start + stride]))
            start += stride
    text = data[start : start + 4 * quotation_size + _MAX_COMPARED_BYTES]
    parts = text.split(LF, line_count)
    return Snippet(line_index, text.removesuffix(parts[-1]) if len(parts) > line_count else text)


def _align_with_prefix(haystack: bytes, needle: bytes, estimate: int) -> int:
    """Return the offset near `estimate` at which the first lines of `needle` match. A missing line shifts it."""
    if estimate < 0:
        return estimate
    window_start = max(0, estimate - len(needle))
    window = haystack[window_start : estimate + 2 * len(needle)]
    prefix = get_longest_contained_prefix(window, needle)
    if LF not in prefix or len(prefix) < _MIN_ALIGNING_PREFIX_BYTES:
        return estimate
    column = estimate - window_start
    offsets = [window.rfind(prefix, 0, column + len(prefix)), window.find(prefix, column)]
    return window_start + min((offset for offset in offsets if offset >= 0), key=lambda offset: abs(offset - column))


def _find_most_similar_offset(haystack: bytes, needle: bytes) -> int:
    """Return the first offset whose text shares the most trigrams with `needle`, or -1 if too few are shared."""
    needle_trigrams = _get_trigrams(needle)
    score_by_offset = {
        offset: len(needle_trigrams & _get_trigrams(haystack[offset : offset + len(needle)]))
        for offset in sorted(set(_iter_candidate_offsets(haystack, needle)))
    }
    start = max(score_by_offset, key=score_by_offset.__getitem__, default=-1)
    if score_by_offset.get(start, 0) < max(1, _MIN_SIMILARITY * len(needle_trigrams)):
        return -1
    # A difference in length shifts the estimate, possibly into the end of the previous line.
    next_line_start = find_line_end(haystack, start)
    if next_line_start - start <= len(needle.partition(LF)[0]) // 2 and next_line_start < len(haystack):
        return next_line_start
    return start


def _get_trigrams(text: bytes) -> set[bytes]:
    return {text[offset : offset + 3] for offset in range(len(text) - 2)}


def _iter_candidate_offsets(haystack: bytes, needle: bytes) -> Iterator[int]:
    """Yield the offsets at which `needle` would start, judging by matches of ever smaller parts of it."""
    probe_count = 0
    for part_count in (2, 4, 16):
        part_size = max(3, len(needle) // part_count)
        for part_offset in range(0, len(needle) - part_size + 1, part_size):
            probe = needle[part_offset : part_offset + min(part_size, _MAX_PROBE_BYTES)]
            match_offset = -1
            for _ in range(_MAX_OFFSETS_PER_PROBE):
                match_offset = haystack.find(probe, match_offset + 1)
                if match_offset < 0:
                    break
                yield max(0, match_offset - part_offset)
            probe_count += 1
            if probe_count == _MAX_PROBES:
                return
