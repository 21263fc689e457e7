"""Recognizes the prefixes of `read_file(line_numbers=True)` in text that is written back.

A table with an id column looks the same, so the prefixes alone prove nothing. The old text is the evidence.
"""

import re
from functools import cached_property
from itertools import pairwise

from ..limits import KIB
from .file_types import SOURCE_CODE_SUFFIXES, TABLE_SUFFIXES
from .lines import LF, LineIndex

_NUMBERED_LINE = re.compile(rb"^ *([0-9]{1,12})\t(.*)", re.MULTILINE)
_SAMPLE_BYTES = 8 * KIB
_MIN_LINES_WITHOUT_EVIDENCE = 5


class LineNumberDetector:
    """Tests replacements for parts of the text `old`, in a file whose name has `suffix`."""

    def __init__(self, old: bytes, suffix: str) -> None:
        self._old = old
        self._suffix = suffix

    def has_prefixes(self, start: int, end: int, new: bytes) -> bool:
        """Return whether `new`, which replaces `old[start:end]`, has line number prefixes."""
        sample = new[:_SAMPLE_BYTES]
        matches = _NUMBERED_LINE.findall(sample) if b"\t" in sample else []
        numbers = [int(number) for number, _ in matches]
        consecutive_count = sum(second == first + 1 for first, second in pairwise(numbers))
        if 2 * len(numbers) < len(sample.splitlines()) or 2 * consecutive_count < len(numbers) - 1:
            return False
        bodies = {number: body.strip() for number, (_, body) in zip(numbers, matches, strict=True) if body.strip()}
        if not bodies:
            return False
        if 2 * sum(body == self._get_old_line(number) for number, body in bodies.items()) >= len(bodies):
            return True
        context = self._old[max(0, start - _SAMPLE_BYTES) : start + _SAMPLE_BYTES]
        if self._suffix in TABLE_SUFFIXES or _NUMBERED_LINE.search(context):
            return False
        context_lines = set(map(bytes.strip, context.split(LF)))
        if 2 * sum(body in context_lines for body in bodies.values()) > len(bodies):
            return True
        # No line is as it was. The numbers must then be those of this position, or fill a file of source code.
        is_at_position = numbers[0] == self._old_lines.get_line_index(start) + 1
        if self._suffix in SOURCE_CODE_SUFFIXES:
            return is_at_position or end - start == len(self._old)
        has_same_line_count = new.count(LF) == self._old.count(LF, start, end)
        return is_at_position and has_same_line_count and len(numbers) >= _MIN_LINES_WITHOUT_EVIDENCE

    @cached_property
    def _old_lines(self) -> LineIndex:
        return LineIndex(self._old)

    def _get_old_line(self, line_number: int) -> bytes:
        return self._old_lines.get_lines(line_number - 1, line_number).strip()
