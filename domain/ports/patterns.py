"""The pattern port."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

LineMatcher = Callable[[bytes, int], int]
"""Takes LF-separated lines and the offset of a line's start. Returns an offset in the next matching line, or -1."""

Checkpoint = Callable[[], None]
"""Is called at short intervals during a scan, and raises to abort it."""

_WORD_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")
_JOINERS = "\u200c\u200d"


def is_word_character(character: str) -> bool:
    """Return whether `character` can be part of a word, as Unicode Technical Standard #18 defines it."""
    return unicodedata.category(character).startswith(_WORD_CATEGORIES) or character in _JOINERS


class PatternSpec(NamedTuple):
    """A regex, or with `literal` a plain string, that matches within one line."""

    text: str
    literal: bool = False
    ignore_case: bool = False
    whole_word: bool = False  # no word character may precede or follow the match


class LinePattern(Protocol):
    """A compiled PatternSpec, which several threads can use. Each `text` is UTF-8 lines that all end in LF."""

    @property
    def needs_carriage_returns(self) -> bool:
        """Whether the pattern refers to CR, so that CRLF must not be replaced with LF in `text`."""

    @property
    def releases_gil(self) -> bool:
        """Whether the latest scan ran hardly any Python code, so that the next one can overlap with another thread."""

    def find_line_ends(self, text: bytes, checkpoint: Checkpoint) -> list[int]:
        """Return the offset after the LF of each matching line, in ascending order."""

    def count_lines(self, text: bytes, checkpoint: Checkpoint) -> int:
        """Return the number of matching lines."""

    def has_match(self, text: bytes, checkpoint: Checkpoint) -> bool:
        """Return whether any line matches."""

    def find_column(self, line: bytes, checkpoint: Checkpoint) -> int:
        """Return an offset in `line`, which matches and has no LF, that is at or near the start of a match."""


class CapturingPattern(Protocol):
    """A compiled PatternSpec that reports where its groups match."""

    @property
    def group_numbers(self) -> Mapping[str, int]:
        """The number of each group, by its name and by its number as a string. Group 0 is the whole match."""

    def iter_matches(self, line: bytes) -> Iterator[list[tuple[int, int]]]:
        """Yield the span of each group, for each match in the UTF-8 `line`. An unmatched group's span is empty."""


class IgnoreRules(Protocol):
    """The rules of one ignore file. Paths are relative to its directory."""

    def match_path(self, path: str, is_directory: bool) -> bool | None:
        """Return True if `path` is ignored, False if a rule includes it, or None if no rule matches."""

    def may_match_any(self, paths: Sequence[str]) -> bool:
        """Return False only if no rule matches any of `paths`. It costs about as much as one `match_path`."""


class PatternEngine(Protocol):
    """Matches in linear time. An invalid pattern is a ValueError, and a missing library a MissingExtraError."""

    def compile_matcher(self, pattern: str, literal: bool, ignore_case: bool) -> LineMatcher:
        """Compile a regex, or with `literal` a plain string, that matches within one line."""

    def compile_line_pattern(self, spec: PatternSpec) -> LinePattern:
        """Compile a pattern whose character classes and word boundaries cover Unicode."""

    def compile_capturing_pattern(self, spec: PatternSpec) -> CapturingPattern:
        """Compile a pattern that `compile_line_pattern` accepts, for a replacement."""

    def compile_ignore_rules(self, lines: Sequence[str]) -> IgnoreRules:
        """Compile the lines of an ignore file, which are neither blank nor comments."""
