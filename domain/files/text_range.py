"""Selects the part of a file that a read returns, by characters or by lines."""

from typing import NamedTuple

from ..errors import make_argument_error
from .text_index import Position, TextIndex


class RangeRequest(NamedTuple):
    """Skip `offset` units from the start, or from the end if `backward`, and select up to `limit` units.

    In a forward request, `offset` and `stop` are the bounds of a slice: a negative one counts from the end.
    """

    offset: int
    limit: int | None
    backward: bool
    max_chars: int
    by_lines: bool = False
    stop: int | None = None
    strict: bool = True  # whether invalid bytes in the returned text are an error

    @property
    def starts_from_end(self) -> bool:
        """Whether the range is the tail of a file, or is within it."""
        return self.offset == 0 if self.backward else self.offset < 0


class TextRange(NamedTuple):
    """The selected text. The counts and `first_index` are in the requested unit, characters or lines."""

    text: str
    start: Position
    end: Position
    total_count: int
    first_index: int
    returned_count: int
    selected_chars: int
    next_char_offset: int | None = None  # where the remainder of a truncated line starts

    @property
    def is_truncated(self) -> bool:
        """Whether `max_chars` truncated the selection."""
        return self.selected_chars > len(self.text)


class NumberedRange(NamedTuple):
    """A range, and its text with line numbers."""

    range: TextRange
    content: str


def select_range(index: TextIndex, request: RangeRequest) -> TextRange:
    """Read the characters, or the lines, that `request` selects."""
    return select_lines(index, request) if request.by_lines else select_chars(index, request)


def select_numbered_range(index: TextIndex, request: RangeRequest) -> NumberedRange:
    """Read a range, and prefix each line with its number and a tab. The prefixes count toward `max_chars`."""
    lines = _number_lines(index, select_range(index, request._replace(strict=False)))
    remaining_chars = request.max_chars
    text_chars = 0
    for line in reversed(lines) if request.backward else lines:
        prefix_chars = line.index("\t") + 1
        if remaining_chars <= prefix_chars and not text_chars:
            raise make_argument_error(f"max_chars must be at least {prefix_chars + 1} with line_numbers.")
        if remaining_chars <= prefix_chars:
            break
        text_chars += min(len(line), remaining_chars) - prefix_chars
        remaining_chars -= len(line)
    text_range = select_range(index, request._replace(max_chars=text_chars or request.max_chars))
    return NumberedRange(text_range, "".join(_number_lines(index, text_range)))


def select_chars(index: TextIndex, request: RangeRequest) -> TextRange:
    """Read a range of characters. A truncated backward read keeps the end of the selection."""
    total_count = index.count_chars()
    selection = select_units(total_count, request)
    returned = selection[-request.max_chars :] if request.backward else selection[: request.max_chars]
    start = index.locate_char(returned.start)
    end = index.locate_char(returned.stop)
    text = index.read_range(start, end, strict=request.strict)
    return TextRange(text, start, end, total_count, returned.start, len(text), len(selection))


def select_lines(index: TextIndex, request: RangeRequest) -> TextRange:
    """Read a range of lines. It is truncated at a line boundary, unless one line exceeds `max_chars`."""
    max_chars = request.max_chars
    total_count = index.count_lines()
    selection = select_units(total_count, request)
    start = index.locate_line(selection.start)
    end = index.locate_line(selection.stop)
    selected_chars = index.count_chars_between(start, end)
    line_count = len(selection)
    next_char_offset = None
    if selected_chars > max_chars and request.backward:
        # One extra character shows whether the first line that fits is complete.
        text = index.read_range(index.advance_position(end, -max_chars - 1), end, strict=False)
        complete_lines = text.partition("\n")[2]
        start = index.advance_position(end, -(len(complete_lines) or max_chars))
        line_count = complete_lines.count("\n", 0, -1) + 1
        if not complete_lines:
            next_char_offset = index.count_chars() - index.get_char_offset(start)
    elif selected_chars > max_chars:
        text = index.read_range(start, index.advance_position(start, max_chars), strict=False)
        end = index.advance_position(start, text.rfind("\n") + 1 or max_chars)
        line_count = text.count("\n") or 1
        if "\n" not in text:
            next_char_offset = index.get_char_offset(end)
    first_index = selection.stop - line_count if request.backward else selection.start
    text = index.read_range(start, end, strict=request.strict)
    return TextRange(text, start, end, total_count, first_index, line_count, selected_chars, next_char_offset)


def _number_lines(index: TextIndex, text_range: TextRange) -> list[str]:
    *terminated_lines, last_line = text_range.text.split("\n")
    lines = [line + "\n" for line in terminated_lines] + ([last_line] if last_line else [])
    return [f"{number}\t{line}" for number, line in enumerate(lines, index.get_line_index(text_range.start) + 1)]


def select_units(total_count: int, request: RangeRequest) -> range:
    """Return the indexes of those of `total_count` units that `request` selects."""
    units = range(total_count)[request.offset : request.stop][: request.limit]
    stop = max(units.start, units.stop)
    return range(total_count - stop, total_count - units.start) if request.backward else range(units.start, stop)
