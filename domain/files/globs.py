"""Globs with `*`, `?`, `[a-z]`, `**` and `{a,b}`, matched one path component at a time.

A state is the set of pattern suffixes that remain to be matched. Carrying it through a walk costs one step per
directory, shows when a directory can contain no match, and never backtracks.

Brackets and braces are common in names (`app/[team]`, `{{project}}`), so they also match themselves. Names match in
both Unicode normalization forms.
"""

import fnmatch
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from ..errors import make_argument_error
from ..limits import MAX_GLOB_ALTERNATIVES, MAX_PATTERN_CHARS

GlobState = frozenset[tuple[str, ...]]
NameMatcher = Callable[[str], object]

_INNERMOST_BRACES = re.compile(r"\{([^{},]*,[^{}]*|[^{},]*/[^{},]*)\}")
_SINGLE_CHOICE_BRACES = re.compile(r"\{([^{},]+)\}")
_ESCAPED_METACHARACTER = re.compile(r"\\([\[\]*?])")
_MAX_LITERAL_BRACKETS = 4


def compile_glob(patterns: Iterable[str], *, anywhere: bool = False) -> GlobState:
    """Return the initial state of `patterns`.

    A pattern without a slash matches at any depth. With `anywhere`, so does each one that does not start with a slash.
    """
    suffixes = []
    for pattern in patterns:
        if not pattern or len(pattern) > MAX_PATTERN_CHARS:
            raise make_argument_error(
                f"A glob must have 1 to {MAX_PATTERN_CHARS} characters, as in '*.py' or 'src/**/*.{{js,ts}}'."
            )
        text = _ESCAPED_METACHARACTER.sub(r"[\1]", unicodedata.normalize("NFC", pattern))
        for alternative in {text, *expand_braces(text)}:
            components = tuple(name for name in alternative.split("/") if name not in ("", "."))
            is_anchored = alternative.startswith("/") if anywhere else "/" in alternative.rstrip("/")
            suffixes.append(components if is_anchored else ("**", *components))
    return _compute_closure(suffixes)


def enter_directory(state: GlobState, name: str) -> GlobState:
    """Return the state inside the subdirectory `name`. It is empty if nothing there can match."""
    entered_suffixes = tuple(suffix for suffix, matches_name in _compile_steps(state) if matches_name(name))
    return _advance_state(state, entered_suffixes)


@lru_cache(maxsize=256)
def _compile_steps(state: GlobState) -> list[tuple[tuple[str, ...], NameMatcher]]:
    """Return what remains of each suffix after a directory that matches its first component, and that predicate."""
    return [(suffix[1:], _compile_components(suffix[:1])) for suffix in state if suffix[0] != "**" and suffix[1:]]


@lru_cache(maxsize=1024)
def _advance_state(state: GlobState, entered_suffixes: tuple[tuple[str, ...], ...]) -> GlobState:
    return _compute_closure([*entered_suffixes, *(suffix for suffix in state if suffix[0] == "**")])


@lru_cache(maxsize=256)
def get_name_matcher(state: GlobState) -> NameMatcher:
    """Return a predicate for the names that complete a match in `state`."""
    return _compile_components(tuple(sorted(suffix[0] for suffix in state if len(suffix) == 1)))


def _compute_closure(suffixes: Iterable[tuple[str, ...]]) -> GlobState:
    """Add what follows each leading `**`, which can match zero directories."""
    closure = set()
    for suffix in suffixes:
        while suffix and suffix not in closure:
            closure.add(suffix)
            if suffix[0] == "**":
                suffix = suffix[1:]
    return frozenset(closure)


@lru_cache(maxsize=1024)
def _compile_components(components: tuple[str, ...]) -> NameMatcher:
    if "*" in components or "**" in components:
        return bool  # no name is empty
    readings = sorted({reading for component in components for reading in _iter_readings(component)})
    # fnmatch's translation does not backtrack over stars.
    match = re.compile("|".join(map(fnmatch.translate, readings)) or "(?!)").match
    if all(text.isascii() and "?" not in text and "[" not in text for text in components):
        return match
    return lambda name: match(name) or match(unicodedata.normalize("NFC", name))


def _iter_readings(component: str) -> Iterator[str]:
    """Yield the fnmatch patterns that `component` can mean. In `[id].[jt]s`, only the first bracket is literal."""
    for text in {component, _SINGLE_CHOICE_BRACES.sub(r"\1", component)}:
        for literal_count in (*range(_MAX_LITERAL_BRACKETS), -1):
            yield text.replace("[", "[[]", literal_count).replace("[^", "[!")


def expand_braces(pattern: str) -> set[str]:
    """Return the alternatives of each `{a,b}` in `pattern`."""
    expanded = set()
    pending = {pattern}
    while pending:
        text = pending.pop()
        if braces := _INNERMOST_BRACES.search(text):
            pending.update(text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(","))
        else:
            expanded.add(text)
        if len(expanded) + len(pending) > MAX_GLOB_ALTERNATIVES:
            raise make_argument_error(f"The glob's braces expand to more than {MAX_GLOB_ALTERNATIVES} alternatives.")
    return expanded
