"""Finds the lines in which two texts differ, in near-linear time.

Lines that occur once in each text are matched first, as in patience diff. Only the short gaps between them go to
difflib, which is quadratic at best.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .lines import count_common_lines

_MAX_COMPARISONS_PER_GAP = 40_000
_MAX_COMPARISONS = 400_000


class Difference(NamedTuple):
    """Line indexes of the old text, and those of the new text that replace them."""

    old: range
    new: range


def iter_differences(old_lines: Sequence[bytes], new_lines: Sequence[bytes]) -> Iterator[Difference]:
    """Yield the differences in ascending order. A large gap without unique lines is yielded as one difference."""
    whole = _trim_common_lines(old_lines, new_lines, Difference(range(len(old_lines)), range(len(new_lines))))
    is_small = len(whole.old) * len(whole.new) <= _MAX_COMPARISONS_PER_GAP
    remaining_comparisons = _MAX_COMPARISONS
    for gap in [whole] if is_small else _iter_gaps(old_lines, new_lines, whole):
        old = old_lines[gap.old.start : gap.old.stop]
        new = new_lines[gap.new.start : gap.new.stop]
        comparison_count = len(old) * len(new)
        if 2 < comparison_count <= min(remaining_comparisons, _MAX_COMPARISONS_PER_GAP) and not set(old).isdisjoint(
            new
        ):
            from difflib import SequenceMatcher

            remaining_comparisons -= comparison_count
            for tag, old_start, old_stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
                if tag != "equal":
                    old_range = range(gap.old.start + old_start, gap.old.start + old_stop)
                    yield Difference(old_range, range(gap.new.start + new_start, gap.new.start + new_stop))
        elif old or new:
            yield gap


def _trim_common_lines(old_lines: Sequence[bytes], new_lines: Sequence[bytes], gap: Difference) -> Difference:
    old, new = gap
    prefix_count, suffix_count = count_common_lines(old_lines[old.start : old.stop], new_lines[new.start : new.stop])
    return Difference(*(range(each.start + prefix_count, each.stop - suffix_count) for each in gap))


def _iter_gaps(old_lines: Sequence[bytes], new_lines: Sequence[bytes], whole: Difference) -> Iterator[Difference]:
    """Yield what lies between the unique lines that both texts have in the same order."""
    old_indexes = _index_unique_lines(old_lines, whole.old)
    new_indexes = _index_unique_lines(new_lines, whole.new)
    old_index_by_new_index = {index: old_indexes[line] for line, index in new_indexes.items() if line in old_indexes}
    old_start = whole.old.start
    new_start = whole.new.start
    for new_index in [*_find_increasing_keys(old_index_by_new_index), whole.new.stop]:
        old_index = old_index_by_new_index.get(new_index, whole.old.stop)
        if old_start < old_index or new_start < new_index:
            gap = Difference(range(old_start, old_index), range(new_start, new_index))
            yield _trim_common_lines(old_lines, new_lines, gap)
        old_start = old_index + 1
        new_start = new_index + 1


def _index_unique_lines(lines: Sequence[bytes], indexes: range) -> dict[bytes, int]:
    counts = Counter(lines[indexes.start : indexes.stop])
    return {lines[index]: index for index in indexes if counts[lines[index]] == 1}


def _find_increasing_keys(values: dict[int, int]) -> list[int]:
    """Return the keys of a longest increasing subsequence of `values`."""
    last_values: list[int] = []  # for each length, the smallest value that ends a subsequence
    last_keys: list[int] = []
    previous_keys: dict[int, int] = {}
    for key, value in values.items():
        length = bisect_left(last_values, value)
        if length:
            previous_keys[key] = last_keys[length - 1]
        last_values[length : length + 1] = [value]
        last_keys[length : length + 1] = [key]
    keys = last_keys[-1:]
    while keys and keys[-1] in previous_keys:
        keys.append(previous_keys[keys[-1]])
    return keys[::-1]
