"""The pattern port over RE2, which never backtracks. The libraries are imported on first use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..domain.errors import MissingExtraError
from ..domain.ports import IgnoreRules, LineMatcher, LinePattern, PatternSpec
from ..domain.ports.patterns import CapturingPattern


class Re2PatternEngine:
    """Implements PatternEngine."""

    def compile_matcher(self, pattern: str, literal: bool, ignore_case: bool) -> LineMatcher:
        with _require_search_extra():
            from .re2_scanner import compile_regex

        search = compile_regex(pattern, literal=literal, ignore_case=ignore_case).search

        def find_match(data: bytes, offset: int) -> int:
            match = search(data, offset)
            return match.start() if match else -1

        return find_match

    def compile_line_pattern(self, spec: PatternSpec) -> LinePattern:
        with _require_search_extra():
            from .line_pattern import UnicodeLinePattern

        return UnicodeLinePattern(spec)

    def compile_capturing_pattern(self, spec: PatternSpec) -> CapturingPattern:
        with _require_search_extra():
            from .capturing_pattern import Re2CapturingPattern

        return Re2CapturingPattern(spec)

    def compile_ignore_rules(self, lines: Sequence[str]) -> IgnoreRules:
        with _require_search_extra():
            from .re2_ignore_rules import Re2IgnoreRules

        return Re2IgnoreRules(tuple(lines))


@contextmanager
def _require_search_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError("search", error.name) from None
