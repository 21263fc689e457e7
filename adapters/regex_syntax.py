r"""Splits a pattern into tokens, and renders them as RE2 regexes for ASCII and for Unicode text.

RE2's `\w`, `\d`, `\s` and `\b` cover only ASCII. The classes have Unicode equivalents, but `\b` would need lookaround.
It is therefore evaluated on a framed line, in which each character stands between two ASCII characters that are word
characters if it is one: `я-` becomes `0я1<->`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..domain.ports import PatternSpec
from ..domain.ports.patterns import is_word_character

TokenKind = Literal["atom", "boundary", "anchor", "repeat", "flags", "open", "close", "bar"]

FRAME_CHARS = 3

_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}"
    r"|[pPxu]\{[^}]*\}|[pP].|x[0-9a-fA-F]{2}|[0-7]{1,3}|.)"
)
_ESCAPE_SEQUENCE = re.compile(_ESCAPE, re.DOTALL)
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<boundary>\\[bB])"
    r"|(?P<anchor>[$^]|\\[AzZ])"
    r"|(?P<repeat>(?:[*+?]|\{(?:0|[1-9][0-9]{0,8})(?:,(?:0|[1-9][0-9]{0,8})?)?\})\??)"
    r"|(?P<flags>\(\?[imsU-]*\))"
    r"|(?P<open>\((?:\?[imsU-]*:|\?P?<\w+>)?)"
    r"|(?P<close>\))"
    r"|(?P<bar>\|)"
    rf"|(?P<atom>\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|{_ESCAPE}|.)",
    re.DOTALL,
)
_LINE_BREAK_ATOMS = {r"\n", r"\x0a", r"\x0A", r"\012", r"[\n]", r"[\r\n]", r"[\n\r]", r"\x{a}"}
_CARRIAGE_RETURN_ESCAPES = {r"\r", r"\x0d", r"\x0D", r"\015", r"\x{d}"}
_ASCII_PUNCTUATION = re.compile(r"[!-/:-@\[-^`{-~]")

# The members of each class, as Unicode Technical Standard #18 defines them.
_ASCII_MEMBERS = {r"\s": r"\t-\r ", r"\S": r"\x00-\x08\x0e-\x1f!-\x{10ffff}"}
_UNICODE_MEMBERS = {
    r"\d": r"\p{Nd}",
    r"\D": r"\P{Nd}",
    r"\s": r"\t-\r\x85\pZ",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x84\x86-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}"
    r"\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{10ffff}",
    r"\w": r"\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{200c}\x{200d}",
    r"\W": r"\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\pS\pZ\pC\p{No}",
}


class Token(NamedTuple):
    """One element of a regex. An atom matches one character."""

    kind: TokenKind
    text: str
    ignore_case: bool = False


class ParsedPattern(NamedTuple):
    """A pattern whose syntax RE2 has yet to validate."""

    tokens: tuple[Token, ...]
    ignore_case: bool
    whole_word: bool
    needs_carriage_returns: bool

    @property
    def has_boundary(self) -> bool:
        r"""Whether the pattern contains `\b` or `\B`."""
        return any(token.kind == "boundary" for token in self.tokens)


def parse_pattern(spec: PatternSpec) -> ParsedPattern:
    """Tokenize `spec`. A pattern that must match a line break is a ValueError."""
    tokens = list(_iter_literal_tokens(spec.text, spec.ignore_case) if spec.literal else _iter_regex_tokens(spec))
    if any(token.text in _LINE_BREAK_ATOMS for token in tokens):
        raise ValueError(r"\n never matches: each line is searched without its LF. Use $, and `after` for later lines")
    needs_carriage_returns = any(map(_refers_to_carriage_return, tokens))
    if needs_carriage_returns:
        tokens = list(_allow_carriage_return_at_end(tokens))
    return ParsedPattern(tuple(tokens), spec.ignore_case, spec.whole_word, needs_carriage_returns)


def render_ascii_atom(atom: str) -> str:
    """Return the RE2 syntax of `atom` for ASCII text."""
    return _expand_classes(atom, _ASCII_MEMBERS)


def render_ascii_regex(pattern: ParsedPattern) -> str:
    """Return a regex that is exact for ASCII lines."""
    return _render_tokens(pattern, render_ascii_atom, keep_boundaries=True)


def render_unicode_regex(pattern: ParsedPattern) -> str:
    """Return a regex for any line. It omits word boundaries, so if the pattern has one, it matches too many lines."""
    return _render_tokens(pattern, _render_unicode_atom, keep_boundaries=False)


def render_framed_regex(pattern: ParsedPattern) -> str:
    """Return a regex that is exact for the result of `frame_line`."""
    return f"(?:^|[0<].[1>])(?:{render_framed_body(pattern)})"  # a match must not start inside a frame


def render_framed_body(pattern: ParsedPattern) -> str:
    """Return a regex for the result of `frame_line`, whose matches are valid only if they start at a frame."""
    return _render_tokens(pattern, lambda atom: f"(?:[0<]{_render_unicode_atom(atom)}[1>])", keep_boundaries=True)


def frame_line(line: str) -> bytes:
    """Return `line` with each character framed, and an LF."""
    return line.translate(_FRAME_TABLE).encode() + b"\n"


class _FrameTable(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        return self.setdefault(code_point, f"0{character}1" if is_word_character(character) else f"<{character}>")


_FRAME_TABLE = _FrameTable()


def _iter_literal_tokens(text: str, ignore_case: bool) -> Iterator[Token]:
    for character in text:
        yield Token("atom", "\\" + character if _ASCII_PUNCTUATION.match(character) else character, ignore_case)


def _iter_regex_tokens(spec: PatternSpec) -> Iterator[Token]:
    ignore_case_stack = [spec.ignore_case]  # one value for each open group
    for match in _TOKEN.finditer(spec.text):
        text = match[0]
        if match["quoted"] is not None:
            yield from _iter_literal_tokens(match["quoted"], ignore_case_stack[-1])
        elif match["atom"]:
            yield Token("atom", _ESCAPE_SEQUENCE.sub(_convert_unicode_escape, text), ignore_case_stack[-1])
        elif match["anchor"]:  # many lines are searched as one text, but to the caller each line is the whole text
            yield Token("anchor", "^" if text in ("^", r"\A") else "$")
        elif match["open"]:
            ignore_case_stack.append(_apply_flags(text if text.endswith(":") else "", ignore_case_stack[-1]))
            yield Token("open", text)
        elif match["flags"]:
            ignore_case_stack[-1] = _apply_flags(text, ignore_case_stack[-1])
            yield Token("flags", text)
        elif match["close"]:
            ignore_case_stack = ignore_case_stack[:-1] or ignore_case_stack
            yield Token("close", text)
        elif match["bar"]:
            yield Token("bar", text)
        else:
            yield Token("boundary" if match["boundary"] else "repeat", text)


def _apply_flags(flags: str, ignore_case: bool) -> bool:
    enabled_flags, _, disabled_flags = flags.partition("-")
    return (ignore_case or "i" in enabled_flags) and "i" not in disabled_flags


def _convert_unicode_escape(match: re.Match[str]) -> str:
    r"""Convert `\uXXXX`, a surrogate pair of them, `\u{X}` and `\UXXXXXXXX` to RE2's `\x{X}`."""
    escape = match[0]
    if escape[1] not in "uU" or len(escape) == 2:
        return escape
    digits = escape[2:].strip("{}")
    if "\\u" in digits:
        digits = f"{ord(bytes.fromhex(digits[:4] + digits[6:]).decode('utf-16-be')):x}"
    return rf"\x{{{digits.lower().lstrip('0') or 0}}}"


def _refers_to_carriage_return(token: Token) -> bool:
    escapes = _ESCAPE_SEQUENCE.findall(token.text)
    if token.text.startswith("[^") and r"\n" in escapes:  # [^\r\n] only excludes the line ending
        return False
    return "\r" in token.text or not _CARRIAGE_RETURN_ESCAPES.isdisjoint(escapes)


def _allow_carriage_return_at_end(tokens: Sequence[Token]) -> Iterator[Token]:
    """Where CRs are kept, `$` must still match before CRLF, unless the preceding atom tests for the CR."""
    for index, token in enumerate(tokens):
        if token.text == "$" and not (index and _refers_to_carriage_return(tokens[index - 1])):
            yield Token("atom", r"\r")
            yield Token("repeat", "?")
        yield token


def _render_unicode_atom(atom: str) -> str:
    if atom == r"\W":  # unlike the list of categories, this includes the characters that RE2's tables lack
        return _expand_classes(r"[^\w]", _UNICODE_MEMBERS)
    return _expand_classes(atom, _UNICODE_MEMBERS)


def _expand_classes(atom: str, members_by_class: dict[str, str]) -> str:
    if atom in members_by_class:
        return f"[{members_by_class[atom]}]"
    if not atom.startswith("["):
        return atom

    def expand_class(match: re.Match[str]) -> str:
        # After a range, the hyphen of [\s-x] would start another one. An empty class keeps it literal.
        return members_by_class[match[0]] + r"\P{Any}" if match[0] in members_by_class else match[0]

    return _ESCAPE_SEQUENCE.sub(expand_class, atom)


def _render_tokens(pattern: ParsedPattern, render_atom: Callable[[str], str], *, keep_boundaries: bool) -> str:
    parts = []
    for token in pattern.tokens:
        if token.kind == "atom":
            parts.append(render_atom(token.text))
        elif token.kind == "anchor":
            parts.append(f"(?m:{token.text})")
        else:
            parts.append(token.text if keep_boundaries or token.kind != "boundary" else "(?:)")
    regex = "".join(parts)
    if not pattern.whole_word:
        return regex
    non_word = render_atom(r"\W")
    return f"(?:^|{non_word})(?:{regex})(?:{non_word}|$)"
