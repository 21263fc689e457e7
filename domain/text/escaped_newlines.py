"""Recognizes text that was escaped once too often, so that its line breaks are a backslash and an n."""

import re

from ..limits import KIB
from .file_types import BACKSLASH_SUFFIXES, SOURCE_CODE_SUFFIXES
from .lines import LF

_SAMPLE_BYTES = 64 * KIB
_MAX_MEAN_LINE_BYTES = 200

# Each alternative but the last consumes a construct in which `\n` is legitimate.
_TOKEN = re.compile(
    rb"""
      "(?:[^"\\]|\\.)*" | `(?:[^`\\]|\\.)*`                                    # a string
    | (?:\b[rbf]{2}|(?<![a-z]{2})(?<![&<]))'(?:[^'\\]|\\.)*'                   # but no apostrophe or Rust lifetime
    | \bs/(?:[^/\\]|\\.){1,80}/(?:[^/\\]|\\.){0,80}/                           # a substitution
    | (?<![<*/])/(?![/*>])(?:[^/\\\s]|\\.){1,80}/ | \[[^]\s]{1,80}\]           # a regular expression
    | \b[A-Z]:\\\w\w\S*                                                        # a Windows path
    | \\n(?:u|eq?|abla|ot|otin|ewline)\b                                       # a TeX command
    | [ |^](?:\\r)?\\n(?![ ]{2}|\\[nt])                                        # a mention in prose
    | \\[^rn]
    | (?P<line_break>(?:\\r)?\\n)
    """,
    re.VERBOSE,
)
_INDENTATION = (b"  ", b"\t", b"\\t")


def find_escaped_line(old: bytes, new: bytes, suffix: str, *, is_whole_file: bool) -> bytes | None:
    """Return a line of `new` that was meant as several lines. `new` replaces `old`, and both are whole lines."""
    sample = new[:_SAMPLE_BYTES].strip()
    if suffix in BACKSLASH_SUFFIXES or b"\\n" not in sample:
        return None
    new_lines = sample.split(LF)
    split_lines = _split_escaped_lines(new_lines)
    if not split_lines:
        return None
    old_lines = old[: 2 * _SAMPLE_BYTES].strip().split(LF)
    if _split_escaped_lines(old_lines):
        return None
    old_line_set = set(map(bytes.strip, old_lines)) - {b""}
    is_source_code = suffix in SOURCE_CODE_SUFFIXES
    for line, parts in split_lines.items():
        known_count = len(old_line_set.intersection(part.replace(b"\\t", b"").strip() for part in parts))
        if known_count >= 2:
            return line
        if len(line) > _MAX_MEAN_LINE_BYTES * len(parts):  # minified code
            continue
        if len(new_lines) == 1 and (
            len(parts) == len(old_lines) or (is_source_code and (known_count or is_whole_file))
        ):
            return line
        if len(parts) > max(2, len(new_lines)) and (is_whole_file or _has_block_layout(parts)):
            return line
        if is_source_code and sum(part.startswith(_INDENTATION) for part in parts[1:]) >= 3:
            return line
    return None


def _split_escaped_lines(lines: list[bytes]) -> dict[bytes, list[bytes]]:
    """Return the parts of each of `lines` that has an escaped line break."""
    parts_by_line = {line: _split_at_escapes(line) for line in lines if b"\\n" in line}
    return {line: parts for line, parts in parts_by_line.items() if len(parts) > 1}


def _split_at_escapes(line: bytes) -> list[bytes]:
    parts = []
    start = 0
    for token in _TOKEN.finditer(line):
        if token["line_break"]:
            parts.append(line[start : token.start()])
            start = token.end()
    return [*parts, line[start:]]


def _has_block_layout(parts: list[bytes]) -> bool:
    """Return whether `parts` have indentation, an empty line, a final line break, or several words each."""
    return any(not part or part.startswith(_INDENTATION) for part in parts[1:]) or all(b" " in part for part in parts)
