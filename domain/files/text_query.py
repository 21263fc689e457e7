"""What a text search looks for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..errors import make_argument_error
from ..limits import MAX_PATTERN_CHARS
from ..ports import LinePattern, PatternEngine, PatternSpec
from ..text.encoding import UTF8, encode_text
from .line_blocks import BlockFormat
from .search_hints import has_non_ascii_character, iter_pattern_readings


class AlternativePattern(NamedTuple):
    """What the caller may have meant. `hint` explains an empty result if it matches."""

    hint: str
    pattern: LinePattern


class TextQuery(NamedTuple):
    """What to search for, and how to decode the files."""

    spec: PatternSpec
    pattern: LinePattern
    block_format: BlockFormat
    alternatives: Sequence[AlternativePattern] = ()
    needs_valid_utf8: bool = False  # whether text in another encoding would hide a match


def compile_query(patterns: PatternEngine, spec: PatternSpec, encoding: str) -> TextQuery:
    """Validate and compile `spec`."""
    if not spec.text or len(spec.text) > MAX_PATTERN_CHARS or b"\n" in encode_text(spec.text):
        raise make_argument_error(
            f"pattern must have 1 to {MAX_PATTERN_CHARS} characters, and no line break: it matches within a line."
        )
    try:
        pattern = patterns.compile_line_pattern(spec)
    except ValueError as error:
        advice = "RE2 has no lookaround or backreferences. For plain text, pass literal=true."
        raise make_argument_error(f"pattern is not a valid regex ({str(error)[:200]}). {advice}") from None
    alternatives = []
    for hint, other_spec in iter_pattern_readings(spec):
        with suppress(ValueError):
            alternatives.append(AlternativePattern(hint, patterns.compile_line_pattern(other_spec)))
    block_format = BlockFormat(encoding, pattern.needs_carriage_returns)
    return TextQuery(spec, pattern, block_format, alternatives, encoding == UTF8 and has_non_ascii_character(spec))
