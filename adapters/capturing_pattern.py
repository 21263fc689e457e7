"""Finds the groups of each match in one line, with the syntax and the Unicode rules of a search."""

from collections.abc import Iterator
from itertools import accumulate

import re2

from ..domain.ports import PatternSpec
from ..domain.ports.patterns import is_word_character
from .re2_scanner import build_options
from .regex_syntax import FRAME_CHARS, frame_line, parse_pattern, render_framed_body, render_unicode_regex


class Re2CapturingPattern:
    """Implements CapturingPattern. Group 1 of its regex is the whole match."""

    def __init__(self, spec: PatternSpec) -> None:
        pattern = parse_pattern(spec)._replace(whole_word=False)
        self._whole_word = spec.whole_word
        self._is_framed = spec.whole_word or pattern.has_boundary
        body = render_framed_body(pattern) if self._is_framed else render_unicode_regex(pattern)
        suffix = "(?:<|$)" if spec.whole_word else ""  # `<` starts the frame of a character that is not in a word
        options = build_options(never_capture=False, case_sensitive=not spec.ignore_case)
        self._regex = re2.compile(f"({body}){suffix}".encode(), options)
        self.group_numbers = {str(number): number for number in range(self._regex.groups)}
        self.group_numbers |= {name.decode(): number - 1 for name, number in self._regex.groupindex.items()}

    def iter_matches(self, line: bytes) -> Iterator[list[tuple[int, int]]]:
        text = line.decode()
        haystack = frame_line(text)[:-1] if self._is_framed else line
        frame_bytes = FRAME_CHARS - 1 if self._is_framed else 0
        offsets = [0, *accumulate(len(character.encode()) for character in text)]
        # A match can start only at a character, and not inside its frame.
        index_by_offset = {offset + frame_bytes * index: index for index, offset in enumerate(offsets)}
        position = 0
        previous_end = -1
        while position <= len(haystack) and (match := self._regex.search(haystack, position)):
            start, end = match.span(1)
            index = index_by_offset.get(start)
            follows_word = self._whole_word and index and is_word_character(text[index - 1])
            position = start + 1
            if index is None or follows_word or start == end == previous_end:
                continue
            spans = (match.span(number + 1) for number in range(self._regex.groups))
            yield [
                (offsets[index_by_offset.get(first, 0)], offsets[index_by_offset.get(last, 0)]) for first, last in spans
            ]
            position = max(position, end)
            previous_end = end
