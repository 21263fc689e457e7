"""A text and the spans that a change replaces. Diffs, line numbers and undo records derive from the spans."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..errors import make_limit_error
from ..limits import MAX_TEXT_BYTES, MIB
from ..ports import Chunk
from .lines import LF, count_common_lines, count_newlines

_MAX_LISTED_RANGES = 20
_MIN_UNCOPIED_BYTES_PER_SPAN = MIB // 2


class Splice(NamedTuple):
    """A request to replace `data[start:end]` with `text`."""

    start: int
    end: int
    text: bytes


class Span(NamedTuple):
    """A replaced byte range of the old text, and its range in the new text. The field order is a stored format."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def growth(self) -> int:
        """How many bytes longer the replacement is."""
        return (self.new_end - self.new_start) - (self.end - self.start)


class _LineRange(NamedTuple):
    first: int
    last: int


class Revision:
    """An old text, and replacements for parts of it. The new text is assembled only on demand."""

    def __init__(self, old: bytes, spans: Sequence[Span], replacements: Sequence[bytes]) -> None:
        self.old = old
        self.spans = spans  # ascending and disjoint
        self.replacements = replacements  # one for each span
        self.size = len(old) + (spans[-1].new_end - spans[-1].end if spans else 0)

    @classmethod
    def from_splices(cls, old: bytes, splices: Sequence[Splice]) -> "Revision":
        """Apply `splices`, which are ascending and disjoint."""
        spans = []
        growth = 0
        for start, end, text in splices:
            spans.append(Span(start, end, start + growth, start + growth + len(text)))
            growth += len(text) - (end - start)
        check_result_size(len(old) + growth)
        return cls(old, spans, [splice.text for splice in splices])

    @classmethod
    def from_texts(cls, old: bytes, new: bytes) -> "Revision":
        """Replace all of `old` with `new`."""
        return cls(old, [Span(0, len(old), 0, len(new))], [new])

    @classmethod
    def from_passes(cls, old: bytes, new: bytes, passes: Sequence[Sequence[Span]]) -> "Revision":
        """Combine the successive edit `passes` that turned `old` into `new`."""
        spans = compose_spans(passes)
        revision = cls(old, spans, [new[span.new_start : span.new_end] for span in spans])
        revision.new = new
        return revision

    @cached_property
    def new(self) -> bytes:
        """The new text."""
        return b"".join(self._iter_segments())

    @property
    def has_changes(self) -> bool:
        """Whether the new text differs from the old one."""
        if self.size != len(self.old):
            return True
        if any(span.end != span.new_end for span in self.spans):
            return self.new != self.old
        pairs = zip(self.spans, self.replacements, strict=True)
        return any(self.old[span.start : span.end] != replacement for span, replacement in pairs)

    def iter_chunks(self) -> Iterable[Chunk]:
        """Return the new text, for writing. A large text with few spans is not copied."""
        return self._iter_segments() if self.size > _MIN_UNCOPIED_BYTES_PER_SPAN * len(self.spans) else [self.new]

    def _iter_segments(self) -> Iterator[Chunk]:
        view = memoryview(self.old)
        offset = 0
        for span, replacement in zip(self.spans, self.replacements, strict=True):
            yield view[offset : span.start]
            yield replacement
            offset = span.end
        yield view[offset:]


def check_result_size(byte_count: int) -> None:
    """Raise if an edited text of `byte_count` bytes exceeds the limit."""
    if byte_count > MAX_TEXT_BYTES:
        raise make_limit_error("The size of the result in bytes", byte_count, MAX_TEXT_BYTES)


def compose_spans(passes: Sequence[Sequence[Span]]) -> Sequence[Span]:
    """Return the spans of successive edit `passes` as those of one pass. Halving keeps the cost at n log n."""
    if len(passes) <= 1:
        return passes[0] if passes else []
    first_spans = compose_spans(passes[: len(passes) // 2])
    second_spans = compose_spans(passes[len(passes) // 2 :])
    # Both are expressed as ranges of the intermediate text.
    ranges = [(span.new_start, span.new_end, span.growth, 0) for span in first_spans]
    ranges += [(span.start, span.end, 0, span.growth) for span in second_spans]
    spans: list[Span] = []
    merged_end = -1
    old_offset_shift = 0
    new_offset_shift = 0
    for start, end, first_growth, second_growth in sorted(ranges):
        if start > merged_end:
            old_start = start - old_offset_shift
            new_start = start + new_offset_shift
        else:
            previous = spans.pop()
            old_start = previous.start
            new_start = previous.new_start
        merged_end = max(merged_end, end)
        old_offset_shift += first_growth
        new_offset_shift += second_growth
        spans.append(Span(old_start, merged_end - old_offset_shift, new_start, merged_end + new_offset_shift))
    return spans


def format_changed_ranges(revision: Revision) -> list[str]:
    """Return the first changed ranges, such as "3-5", as line numbers of the new text. A removal is one line."""
    ranges: list[_LineRange] = []
    ellipsis = []
    for line_range in _iter_changed_ranges(revision):
        if ranges and line_range.first <= ranges[-1].last + 1:
            ranges[-1] = _LineRange(ranges[-1].first, line_range.last)
        elif len(ranges) == _MAX_LISTED_RANGES:
            ellipsis.append("...")
            break
        else:
            ranges.append(line_range)
    return [f"{first}-{last}" for first, last in ranges] + ellipsis


def _iter_changed_ranges(revision: Revision) -> Iterator[_LineRange]:
    """Yield the lines of each span, without the unchanged lines that the caller quoted as context."""
    line_number = 1
    counted_offset = 0
    for span, new in zip(revision.spans, revision.replacements, strict=True):
        line_number += count_newlines(revision.old, counted_offset, span.start)
        counted_offset = span.end
        old = revision.old[span.start : span.end]
        if old != new:
            start = 0
            end = len(new)
            if LF in new and LF in old:
                new_lines = new.split(LF)
                prefix_count, suffix_count = count_common_lines(old.split(LF), new_lines)
                start = min(end, sum(map(len, new_lines[:prefix_count])) + prefix_count)
                end -= sum(map(len, new_lines[len(new_lines) - suffix_count :])) + max(0, suffix_count - 1)
            first = line_number + count_newlines(new, 0, start)
            yield _LineRange(first, first + count_newlines(new, start, max(start, end - 1)))
        line_number += count_newlines(new)
