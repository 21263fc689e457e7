"""Finds matching lines with RE2.

A call into RE2 cannot be interrupted, and a large regex can take microseconds per byte. Each call therefore gets one
window of the text, with a checkpoint before it.
"""

import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

import re2

from ..domain.limits import KIB, MIB
from ..domain.ports import Checkpoint

LF = b"\n"
WINDOW_BYTES = 64 * KIB
WINDOW_OVERLAP_BYTES = 4 * KIB

_MAX_ENGINE_BYTES = 64 * MIB
_CHECKPOINT_INTERVAL_SECONDS = 0.05


def build_options(**settings: object) -> Any:
    """Return RE2 options with `settings` applied."""
    options = re2.Options()
    for name, value in {"never_capture": True, "log_errors": False, "max_mem": _MAX_ENGINE_BYTES, **settings}.items():
        setattr(options, name, value)
    return options


def compile_regex(regex: str, *, ignore_case: bool, literal: bool = False) -> Any:
    """Compile `regex` so that it matches within one line of a text. Invalid syntax is a ValueError."""
    encoded_regex = re2.escape(regex.encode()) if literal else regex.encode()
    try:
        return re2.compile(b"(?m)" + encoded_regex, build_options(never_nl=True, case_sensitive=not ignore_case))
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace").replace("(?m)", "", 1)) from None


class Re2Scanner:
    """Scans lines that all end in LF for one regex."""

    def __init__(self, regex: str, ignore_case: bool) -> None:
        compiled = compile_regex(regex, ignore_case=ignore_case)
        self._search = compiled.search
        self._regex = regex
        self._ignore_case = ignore_case
        # Without a loop, each byte of a match is consumed by another instruction, or by the literal prefix.
        has_loop = "*" in regex or "+" in regex or ",}" in regex
        self._fits_in_overlap = not has_loop and compiled.programsize + len(regex.encode()) <= WINDOW_OVERLAP_BYTES

    def iter_line_ends(self, text: bytes, checkpoint: Checkpoint) -> Iterator[int]:
        """Yield the offset after the LF of each matching line."""
        for first_end, last_end in self._iter_runs(text, checkpoint):
            if first_end == last_end:
                yield first_end
            else:
                line_lengths = [len(line) + 1 for line in text[first_end : last_end - 1].split(LF)]
                yield from accumulate(line_lengths, initial=first_end)

    def count_lines(self, text: bytes, checkpoint: Checkpoint) -> int:
        """Return the number of matching lines."""
        return sum(1 + text.count(LF, *run) for run in self._iter_runs(text, checkpoint))

    def _iter_runs(self, text: bytes, checkpoint: Checkpoint) -> Iterator[tuple[int, int]]:
        """Yield the ends of the first and the last line of each run of consecutive matching lines."""
        offset = 0
        while offset < len(text):
            checkpoint()
            window_end = text.rfind(LF, offset, offset + WINDOW_BYTES)
            if window_end < 0:
                window_end = text.index(LF, offset)
                if self._matches_long_line(text, offset, window_end, checkpoint):
                    yield window_end + 1, window_end + 1
            else:
                yield from self._iter_window_runs(text, offset, window_end)
            offset = window_end + 1

    def _iter_window_runs(self, text: bytes, offset: int, window_end: int) -> Iterator[tuple[int, int]]:
        follows_match = False
        while offset <= window_end and (match := self._search(text, offset, window_end)):
            first_end = text.index(LF, match.end()) + 1
            is_in_run = follows_match and text.index(LF, offset) + 1 == first_end
            offset = first_end
            if is_in_run and self._run_regex:
                offset = self._run_regex.match(text, first_end, window_end + 1).end()
            follows_match = True
            yield first_end, offset

    @cached_property
    def _run_regex(self) -> Any:
        """Matches consecutive matching lines in one call. Only \\C can match an LF."""
        try:
            return compile_regex(rf"(?:.*?(?:{self._regex}).*$\C)*", ignore_case=self._ignore_case)
        except ValueError:  # it exceeds the memory limit
            return None

    def find_match_start(self, text: bytes, start: int, end: int, checkpoint: Checkpoint) -> int:
        """Return the offset of a match in `text[start:end]` that fits in one window, or -1."""
        for window_start in range(start, end + 1, WINDOW_BYTES):
            checkpoint()
            if match := self._search(text, window_start, min(end, window_start + WINDOW_BYTES + WINDOW_OVERLAP_BYTES)):
                return int(match.start())
        return -1

    def _matches_long_line(self, text: bytes, start: int, end: int, checkpoint: Checkpoint) -> bool:
        if self.find_match_start(text, start, end, checkpoint) >= 0:
            return True
        if self._fits_in_overlap:
            return False
        # Only one call can find a match that spans windows. It runs on a thread, so that a checkpoint can abandon it.
        matches: list[object] = []
        thread = threading.Thread(target=lambda: matches.append(self._search(text, start, end)), daemon=True)
        thread.start()
        while thread.is_alive():
            checkpoint()
            thread.join(_CHECKPOINT_INTERVAL_SECONDS)
        return matches[0] is not None
