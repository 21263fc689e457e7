"""Numbers the matching lines of a file, adds their context, and truncates long lines."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, repeat
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..limits import MAX_MATCH_LINE_CHARS
from ..ports import LinePattern
from ..text.lines import CR, LF

_MAX_MATCH_LINE_BYTES = 4 * MAX_MATCH_LINE_CHARS + 4
_LINES_PER_BATCH = 128


class ContextSize(NamedTuple):
    """How many lines to report before and after each matching line."""

    before: int = 0
    after: int = 0


class LineBatch(NamedTuple):
    """Consecutive reported lines of one file."""

    relative_path: str
    line_numbers: list[int]
    texts: list[str]
    match_numbers: set[int] | None  # the lines that are not context; None if all of them match


class LineCollector:
    """Receives the blocks of one file in order, and reports each line from `first_line_number` on at most once."""

    def __init__(self, relative_path: str, pattern: LinePattern, context: ContextSize, first_line_number: int) -> None:
        self._relative_path = relative_path
        self._pattern = pattern
        self._context = context
        self._next_line_number = max(1, first_line_number)  # earlier lines are reported already
        self._context_end = 0  # the number of the first line after the context of the latest match
        self._preceding_lines: list[bytes] = []

    def get_resume_line_number(self, next_scanned_number: int) -> int:
        """Return the number of the first line that a match from `next_scanned_number` on could still report."""
        return max(self._next_line_number, next_scanned_number - self._context.before)

    def iter_batches(self, block: bytes, block_line_number: int, line_ends: list[int]) -> Iterator[LineBatch]:
        """Report the lines of `block`, whose matching lines end at the offsets `line_ends`."""
        newline_counts = map(block.count, repeat(LF), [0, *line_ends], line_ends)
        numbers = list(accumulate(newline_counts, initial=block_line_number - 1))[1:]
        if any(self._context):
            yield from self._iter_context_batches(block, block_line_number, numbers)
            return
        for start in range(bisect_left(numbers, self._next_line_number), len(numbers), _LINES_PER_BATCH):
            batch_ends = line_ends[start : start + _LINES_PER_BATCH]
            lines = [block[block.rfind(LF, 0, end - 1) + 1 : end - 1] for end in batch_ends]
            yield self._build_batch(numbers[start : start + _LINES_PER_BATCH], lines, None)

    def _iter_context_batches(
        self, block: bytes, block_line_number: int, match_numbers: list[int]
    ) -> Iterator[LineBatch]:
        before, after = self._context
        if not match_numbers and self._context_end <= block_line_number:
            if before:
                self._keep_preceding_lines(self._preceding_lines + block.rsplit(LF, before + 1)[-before - 1 : -1])
            return
        lines = self._preceding_lines + block.split(LF)[:-1]
        base_number = block_line_number - len(self._preceding_lines)
        end_number = base_number + len(lines)
        numbers = list(range(max(self._next_line_number, block_line_number), min(self._context_end, end_number)))
        for number in match_numbers:
            first_number = max(number - before, base_number, numbers[-1] + 1 if numbers else self._next_line_number)
            self._context_end = number + after + 1
            numbers += range(first_number, min(self._context_end, end_number))
        self._next_line_number = numbers[-1] + 1 if numbers else self._next_line_number
        self._keep_preceding_lines(lines)
        match_number_set = set(match_numbers)
        for start in range(0, len(numbers), _LINES_PER_BATCH):
            batch_numbers = numbers[start : start + _LINES_PER_BATCH]
            batch_lines = [lines[number - base_number] for number in batch_numbers]
            yield self._build_batch(batch_numbers, batch_lines, match_number_set)

    def _keep_preceding_lines(self, lines: list[bytes]) -> None:
        kept_lines = lines[max(0, len(lines) - self._context.before) :]
        self._preceding_lines = [line[:_MAX_MATCH_LINE_BYTES] for line in kept_lines]

    def _build_batch(self, numbers: list[int], lines: list[bytes], match_numbers: set[int] | None) -> LineBatch:
        shown_lines = [line.removesuffix(CR) for line in lines] if self._pattern.needs_carriage_returns else lines
        if max(map(len, lines)) <= MAX_MATCH_LINE_CHARS:
            texts = LF.join(shown_lines).decode(errors="replace").split("\n")
            return LineBatch(self._relative_path, numbers, texts, match_numbers)
        texts = []
        for number, line, shown_line in zip(numbers, lines, shown_lines, strict=True):
            text = shown_line[:_MAX_MATCH_LINE_BYTES].decode(errors="replace")
            if len(text) > MAX_MATCH_LINE_CHARS:
                is_match = match_numbers is None or number in match_numbers
                text = _truncate_line(
                    shown_line, self._pattern.find_column(line, raise_if_cancelled) if is_match else 0
                )
            texts.append(text)
        return LineBatch(self._relative_path, numbers, texts, match_numbers)


def _truncate_line(line: bytes, column: int) -> str:
    """Decode the part of `line` around the byte offset `column`."""
    start = max(0, column - MAX_MATCH_LINE_CHARS // 3)
    while start and line[start] & 0xC0 == 0x80 and column - start < MAX_MATCH_LINE_CHARS // 2:
        start -= 1  # a UTF-8 continuation byte
    text = line[start : start + _MAX_MATCH_LINE_BYTES].decode(errors="replace")
    return "…" * bool(start) + text[:MAX_MATCH_LINE_CHARS] + "…" * (len(text) > MAX_MATCH_LINE_CHARS)
