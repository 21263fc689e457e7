r"""Finds the lines that contain one of a set of literals with Hyperscan, several times as fast as RE2.

It is never given a regex: its automata miss matches, such as `^ *\n` in the last line of a long text.
"""

from contextlib import suppress
from functools import lru_cache

import hyperscan

from .re2_scanner import LF
from .required_literals import RequiredLiterals

_MAX_OCCURRENCES = 100_000  # bounds the time and memory of a scan, which has no checkpoint


class LiteralScanner:
    """Scans lines that all end in LF."""

    def __init__(self, required: RequiredLiterals) -> None:
        expressions = [b"".join(rb"\x%02x" % byte for byte in literal) for literal in required.literals]
        self._database = hyperscan.Database()
        self._database.compile(
            expressions, flags=[hyperscan.HS_FLAG_CASELESS * required.ignore_case] * len(expressions)
        )
        self._idle_scratches: list[hyperscan.Scratch] = []  # concurrent scans need one each
        self.is_sufficient = required.is_sufficient

    def find_line_ends(self, text: bytes) -> list[int] | None:
        """Return the offset after the LF of each line with a literal, or None if the literals occur too often."""
        offsets = self._find_occurrences(text, _MAX_OCCURRENCES)
        if len(offsets) >= _MAX_OCCURRENCES:
            return None
        line_ends = []
        line_end = 0
        for offset in sorted(offsets):
            if offset >= line_end:
                line_end = text.index(LF, offset) + 1
                line_ends.append(line_end)
        return line_ends

    def has_literal(self, text: bytes) -> bool:
        """Return whether any line has a literal."""
        return bool(self._find_occurrences(text, 1))

    def _find_occurrences(self, text: bytes, max_count: int) -> list[int]:
        offsets: list[int] = []

        def handle_match(_id: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            offsets.append(end)
            return len(offsets) >= max_count

        try:
            scratch = self._idle_scratches.pop()
        except IndexError:
            scratch = hyperscan.Scratch(self._database)
        with suppress(hyperscan.ScanTerminated):
            self._database.scan(text, handle_match, 0, None, scratch)
        self._idle_scratches.append(scratch)
        return offsets


@lru_cache(maxsize=32)
def compile_literal_scanner(required: RequiredLiterals) -> LiteralScanner | None:
    """Return a scanner for `required`, or None if Hyperscan does not support this processor."""
    try:
        return LiteralScanner(required)
    except hyperscan.error:
        return None
