"""Implements LinePattern. In a long search, Hyperscan selects the lines with a required literal, and RE2 tests them."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from ..domain.errors import make_argument_error
from ..domain.limits import KIB
from ..domain.ports import Checkpoint, PatternSpec
from .re2_scanner import LF, WINDOW_BYTES, WINDOW_OVERLAP_BYTES, Re2Scanner, compile_regex
from .regex_syntax import (
    FRAME_CHARS,
    frame_line,
    parse_pattern,
    render_ascii_regex,
    render_framed_regex,
    render_unicode_regex,
)
from .required_literals import extract_required_literals

if TYPE_CHECKING:
    from .hyperscan_scanner import LiteralScanner

PREFILTER_THRESHOLD_BYTES = 128 * KIB  # a smaller search does not repay the compilation

# Where a larger share of the lines have a literal, RE2 alone is faster. The prefilter then pauses for a while.
_MAX_CANDIDATE_SHARE = 0.3
_MAX_SUFFICIENT_CANDIDATE_SHARE = 0.8
_PAUSE_FACTOR = 16
_SAMPLE_BYTES = 4 * KIB
_LITERAL_SAMPLE_BYTES = 128 * KIB
_MIN_GIL_FREE_BYTES = 32 * KIB  # each candidate or match takes the GIL, and a handover costs as much as this scan


class UnicodeLinePattern:
    """Each regex except the ASCII one is compiled on first use, because Unicode classes are large."""

    def __init__(self, spec: PatternSpec, threshold_bytes: int = PREFILTER_THRESHOLD_BYTES) -> None:
        self._pattern = parse_pattern(spec)
        # Validated without the enclosing groups, which could balance stray parentheses and would obscure an error.
        compile_regex("".join(token.text for token in self._pattern.tokens), ignore_case=spec.ignore_case)
        self._ascii_scanner = Re2Scanner(render_ascii_regex(self._pattern), spec.ignore_case)
        self._has_boundary = self._pattern.has_boundary
        self._bytes_until_prefilter = threshold_bytes
        self._sample = b""  # of the text that is being searched, for choosing the rarest literals
        self._is_literal_frequent = False
        self.releases_gil = False
        self.needs_carriage_returns = self._pattern.needs_carriage_returns

    def find_line_ends(self, text: bytes, checkpoint: Checkpoint) -> list[int]:
        candidate_ends = self._find_candidate_ends(text)
        if candidate_ends is None:
            line_ends = list(self._iter_line_ends(text, checkpoint))
        elif not candidate_ends or self._is_prefilter_sufficient:
            line_ends = candidate_ends
        else:
            lines = _slice_lines(text, candidate_ends)
            end_by_joined_end = dict(zip(accumulate(map(len, lines)), candidate_ends, strict=True))
            line_ends = [end_by_joined_end[end] for end in self._iter_line_ends(b"".join(lines), checkpoint)]
        self._record_scan(text, candidate_ends, len(line_ends))
        return line_ends

    def count_lines(self, text: bytes, checkpoint: Checkpoint) -> int:
        if self._is_literal_frequent and self._literal_regex:
            line_count = len(self._literal_regex.findall(text))
            self._record_scan(text, None, line_count)
            return line_count
        candidate_ends = self._find_candidate_ends(text)
        if candidate_ends is None:
            line_count = self._count_with_regex(text, checkpoint)
        elif not candidate_ends or self._is_prefilter_sufficient:
            line_count = len(candidate_ends)
        else:
            line_count = self._count_with_regex(b"".join(_slice_lines(text, candidate_ends)), checkpoint)
        self._record_scan(text, candidate_ends, line_count)
        return line_count

    def has_match(self, text: bytes, checkpoint: Checkpoint) -> bool:
        prefilter = self._select_prefilter(text)
        if prefilter and not prefilter.has_literal(text):
            return False
        return bool(prefilter and prefilter.is_sufficient) or any(self._iter_line_ends(text, checkpoint))

    def find_column(self, line: bytes, checkpoint: Checkpoint) -> int:
        if len(line) <= WINDOW_BYTES:
            return self._find_match_start(line, checkpoint)
        for start in range(0, len(line), WINDOW_BYTES):
            window = line[start : start + WINDOW_BYTES + WINDOW_OVERLAP_BYTES]
            if self.has_match(window + LF, checkpoint):
                return start + self._find_match_start(window, checkpoint)
        return 0

    def _count_with_regex(self, text: bytes, checkpoint: Checkpoint) -> int:
        if text.isascii():
            return self._ascii_scanner.count_lines(text, checkpoint)
        return sum(1 for _ in self._iter_line_ends(text, checkpoint))

    def _find_candidate_ends(self, text: bytes) -> list[int] | None:
        """Return the ends of the lines that have a required literal, or None if RE2 must scan all lines."""
        prefilter = self._select_prefilter(text)
        return prefilter.find_line_ends(text) if prefilter else None

    def _record_scan(self, text: bytes, candidate_ends: list[int] | None, match_count: int) -> None:
        """Choose how to scan the next text. Each candidate costs about as much as RE2 does for one kilobyte."""
        candidate_count = match_count if candidate_ends is None else len(candidate_ends)
        self.releases_gil = candidate_count * _MIN_GIL_FREE_BYTES <= len(text)
        if len(text) <= _SAMPLE_BYTES:
            return
        self._is_literal_frequent = match_count * KIB > len(text)
        if candidate_ends and candidate_count * KIB > len(text):
            line_count = (text.count(LF, 0, _SAMPLE_BYTES) + 1) * len(text) / _SAMPLE_BYTES
            max_share = _MAX_SUFFICIENT_CANDIDATE_SHARE if self._is_prefilter_sufficient else _MAX_CANDIDATE_SHARE
            if candidate_count > max_share * line_count or (candidate_count - match_count) * KIB > len(text):
                self._bytes_until_prefilter = _PAUSE_FACTOR * len(text)

    def _select_prefilter(self, text: bytes) -> "LiteralScanner | None":
        self._bytes_until_prefilter -= len(text)
        if len(self._sample) < _LITERAL_SAMPLE_BYTES:
            self._sample += text[:_LITERAL_SAMPLE_BYTES]
        return self._prefilter if self._bytes_until_prefilter < 0 else None

    @property
    def _is_prefilter_sufficient(self) -> bool:
        return bool(self._prefilter and self._prefilter.is_sufficient)

    @cached_property
    def _literal_regex(self) -> re.Pattern[bytes] | None:
        """For a pattern that is one literal, it has one match per line. `findall` runs no Python code for those."""
        required = extract_required_literals(self._pattern, b"")
        is_one_literal = required and required.is_sufficient and len(required.literals) == 1
        return re.compile(re.escape(required.literals[0]) + b".*()") if required and is_one_literal else None

    @cached_property
    def _prefilter(self) -> "LiteralScanner | None":
        required = extract_required_literals(self._pattern, self._sample)
        if not required:
            return None
        try:
            from .hyperscan_scanner import compile_literal_scanner
        except ImportError:  # it has no wheel for this platform
            return None
        return compile_literal_scanner(required)

    @cached_property
    def _unicode_scanner(self) -> Re2Scanner:
        return self._compile_scanner(render_unicode_regex(self._pattern))

    @cached_property
    def _framed_scanner(self) -> Re2Scanner:
        return self._compile_scanner(render_framed_regex(self._pattern))

    def _compile_scanner(self, regex: str) -> Re2Scanner:
        try:
            return Re2Scanner(regex, self._pattern.ignore_case)
        except ValueError:
            raise make_argument_error(
                r"pattern is too large for Unicode text. Lower its repeat counts, or replace \w with [a-zA-Z0-9_]."
            ) from None

    def _iter_line_ends(self, text: bytes, checkpoint: Checkpoint) -> Iterator[int]:
        if text.isascii():
            return self._ascii_scanner.iter_line_ends(text, checkpoint)
        line_ends = self._unicode_scanner.iter_line_ends(text, checkpoint)
        if not self._has_boundary:
            return line_ends
        return (end for end in line_ends if self._satisfies_boundaries(text, end, checkpoint))

    def _satisfies_boundaries(self, text: bytes, line_end: int, checkpoint: Checkpoint) -> bool:
        line = text[text.rfind(LF, 0, line_end - 1) + 1 : line_end]
        if line.isascii():
            return any(self._ascii_scanner.iter_line_ends(line, checkpoint))
        return any(self._framed_scanner.iter_line_ends(frame_line(line[:-1].decode(errors="replace")), checkpoint))

    def _find_match_start(self, line: bytes, checkpoint: Checkpoint) -> int:
        if line.isascii() or not self._has_boundary:
            scanner = self._ascii_scanner if line.isascii() else self._unicode_scanner
            return max(0, scanner.find_match_start(line, 0, len(line), checkpoint))
        decoded_line = line.decode(errors="replace")
        framed_line = frame_line(decoded_line)
        framed_offset = max(0, self._framed_scanner.find_match_start(framed_line, 0, len(framed_line) - 1, checkpoint))
        char_count = len(framed_line[:framed_offset].decode()) // FRAME_CHARS
        return min(len(line), len(decoded_line[:char_count].encode()))


def _slice_lines(text: bytes, line_ends: list[int]) -> list[bytes]:
    return [text[text.rfind(LF, 0, end - 1) + 1 : end] for end in line_ends]
