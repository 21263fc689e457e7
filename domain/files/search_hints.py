"""Explains an empty search result: each hint names a likely cause, and the argument that removes it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ports import PatternSpec
from .walker import ExampleKind

_MAX_NAMED_PATHS = 3
_MAX_QUOTED_CHARS = 200

_REGEX_METACHARACTER = re.compile(r"[\\^$|?*+()\[\]{}]")
_REGEX_IDIOM = re.compile(r"\||\\|\.[*+]|^\^|\$$")
_GREP_OPERATOR = re.compile(r"\\[|+?{(<]")
_GREP_TOKEN = re.compile(r"\\.|[|+?(){}]")
_NON_ASCII_ESCAPE = re.compile(r"\\[uUxp]")

_HINT_BY_EXAMPLE_KIND: dict[ExampleKind, str] = {
    "ignored": "Ignored entries were skipped ({}). Pass include_ignored=true.",
    "symlink": "Symlinks are not followed ({}). Pass one as path.",
    "binary": "Binary files were skipped ({}). Pass one as path, or encoding='utf-16' for UTF-16 text.",
    "document": "Documents and compressed files were skipped ({}). Pass documents=true.",
    "document_error": "Some documents were not searched, or only in part ({}).",
    "no_text_layer": "Some PDF pages have no text layer ({}). View them with read_image.",
    "not_utf8": "Some files are not UTF-8 text ({}). Pass their encoding, such as utf-16, cp1252 or gbk.",
    "unreadable": "Some entries could not be read ({}).",
    "line_too_long": "The search of some files ended at a line that is too long ({}).",
    "line_timeout": "A long line was not searched, because pattern timed out on it ({}). Simplify pattern.",
}


class PatternReading(NamedTuple):
    """Another way to read a pattern, and the hint to give if only that way matches."""

    hint: str
    spec: PatternSpec


def iter_pattern_readings(spec: PatternSpec) -> Iterator[PatternReading]:
    """Yield what a caller who passed `spec` may have meant instead."""
    text = spec.text
    if spec.literal:
        if _REGEX_IDIOM.search(text):
            yield PatternReading("pattern matches as a regex. Pass literal=false.", spec._replace(literal=False))
        return
    if _REGEX_METACHARACTER.search(text):
        yield PatternReading("pattern matches as plain text. Pass literal=true.", spec._replace(literal=True))
    if _GREP_OPERATOR.search(text):
        for regex in sorted({text.replace("\\|", "|"), _GREP_TOKEN.sub(_convert_grep_token, text)} - {text}):
            hint = f"pattern has grep's syntax, in which a backslash makes an operator. Pass {quote_text(regex)}."
            yield PatternReading(hint, spec._replace(text=regex))


def has_non_ascii_character(spec: PatternSpec) -> bool:
    """Return whether `spec` names a character that other encodings store differently."""
    return not spec.text.isascii() or (not spec.literal and bool(_NON_ASCII_ESCAPE.search(spec.text)))


def format_example_hint(kind: ExampleKind, paths: Sequence[str]) -> str:
    """Return the hint for the entries `paths`, which may hide a match."""
    named_paths = [*map(quote_text, paths[:_MAX_NAMED_PATHS])] + ["…"] * (len(paths) > _MAX_NAMED_PATHS)
    return _HINT_BY_EXAMPLE_KIND[kind].format(", ".join(named_paths))


def format_unmatched_glob_hint(glob: str) -> str:
    """Return the hint for a `glob` that selects no entry."""
    if set(glob).isdisjoint("*?[{/\\!,"):
        return f"A glob matches whole names. For part of a name, pass *{glob[:60]}*."
    if glob.startswith("!"):
        return f"The glob {quote_text(glob)} excludes every file. Write \\! for a name that starts with !."
    return f"The glob {quote_text(glob)} selects no file. It is not a regex; examples: *.py, src/**/*.{{js,ts}}."


def quote_text(text: str) -> str:
    """Return a glob, a path or a regex for use in a hint. Its backslashes are not doubled."""
    text = text[:_MAX_QUOTED_CHARS] + "…" * (len(text) > _MAX_QUOTED_CHARS)
    return f"`{text}`" if text.isprintable() else repr(text)


def _convert_grep_token(match: re.Match[str]) -> str:
    """In grep's basic syntax, these operators need a backslash, and are literal without one."""
    token = match[0]
    if len(token) == 1:
        return "\\" + token
    if token[1] in "<>":
        return r"\b"
    return token[1] if token[1] in "|+?(){}" else token
