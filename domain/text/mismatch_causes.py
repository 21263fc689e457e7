"""Names the cause of the difference between a quotation and the text that it was meant to match."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from .lines import CR, LF, normalize_newlines
from .normalization import map_lines, normalize_punctuation, normalize_unicode, remove_zero_width

_LINE_NUMBER_PREFIX = re.compile(rb"^ *\d+(?:\t|[:-]| ?\||\xe2\x86\x92|$)", re.MULTILINE)  # the bytes are an arrow
_ESCAPE_SEQUENCE = re.compile(rb"""(?:\\u[0-9a-fA-F]{4})+|\\[nrt"'`$/\\]""")
_CONTROL_CHARACTER_BY_ESCAPE = {b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t"}


class Cause(NamedTuple):
    """`name` is for programs, and `explanation` for models."""

    name: str
    explanation: str


class DecodedQuotation(NamedTuple):
    """A quotation with the mistake `cause` reverted."""

    cause: Cause
    text: bytes


DIFFERENT = Cause("different", "Its text differs.")
ALREADY_APPLIED = Cause("already_applied", "The new text is there, so this change seems to be applied already.")
LINE_ENDINGS = Cause("line_endings", "The line endings differ: write LF, which matches LF and CRLF.")
UNICODE_FORM = Cause("unicode_form", "The Unicode normalization differs (NFC and NFD).")
CR_ENDINGS = Cause(
    "cr_line_endings", "The file's lines end in CR alone, so they are one line: write CR for each LF, in edit_file."
)
_PARTIAL_LINE = Cause("partial_line", "It is only part of a line there, and a patch matches whole lines.")
_FINAL_NEWLINE = Cause("final_newline", "The file has no final newline.")
_LINE_NUMBERS = Cause("line_numbers", "It starts its lines with line numbers, which are not in the file.")
_ESCAPING = Cause("escaping", "The backslash escapes differ: escape the file's text exactly once, for JSON.")
_HTML_ENTITIES = Cause("html_entities", "One has HTML entities, such as &lt;, where the other has the characters.")


def _remove_line_numbers(text: bytes) -> bytes:
    return _LINE_NUMBER_PREFIX.sub(b"", text)


def _decode_escape(match: re.Match[bytes]) -> bytes:
    if match[0].startswith(b"\\u"):
        return bytes.fromhex(match[0].replace(b"\\u", b"").decode()).decode("utf-16-be", "replace").encode()
    return _CONTROL_CHARACTER_BY_ESCAPE.get(match[0], match[0][1:])


def _unescape_backslashes(text: bytes) -> bytes:
    return _ESCAPE_SEQUENCE.sub(_decode_escape, text)


def _unescape_html(text: bytes) -> bytes:
    import html

    # int() rejects a very long number, and no entity has one.
    return text if re.search(rb"&#\d{20}", text) else html.unescape(text.decode(errors="replace")).encode()


# Mistakes that change a quotation so much that it must be decoded before its text can be found.
_DECODER_BY_CAUSE: dict[Cause, Callable[[bytes], bytes]] = {
    _LINE_NUMBERS: _remove_line_numbers,
    _ESCAPING: _unescape_backslashes,
    _HTML_ENTITIES: _unescape_html,
    CR_ENDINGS: lambda text: normalize_newlines(text).replace(LF, CR),
    LINE_ENDINGS: lambda text: normalize_newlines(text).replace(CR, LF),
}

# The cause of a mismatch is the first entry whose normalization makes the text match.
_NORMALIZER_BY_CAUSE: dict[Cause, Callable[[bytes], bytes]] = {
    LINE_ENDINGS: normalize_newlines,
    Cause("trailing_space", "The trailing whitespace differs."): partial(map_lines, bytes.rstrip),
    Cause("tabs", "One has tabs where the other has spaces."): lambda text: text.replace(b"\t", b" " * 4),
    Cause("indentation", "The indentation differs."): partial(map_lines, bytes.strip),
    Cause("punctuation", "Curly quotes, dashes or special spaces differ."): normalize_punctuation,
    UNICODE_FORM: partial(normalize_unicode, "NFC"),
    Cause("zero_width", "One has invisible, zero-width characters."): remove_zero_width,
    Cause("full_width", "One has full-width or other compatibility characters."): partial(normalize_unicode, "NFKC"),
    Cause("whitespace", "Spaces or blank lines differ."): lambda text: b"".join(text.split()),
    Cause("case", "The letter case differs."): bytes.lower,
    _ESCAPING: _unescape_backslashes,
    _HTML_ENTITIES: _unescape_html,
}


def iter_decoded_quotations(quotation: bytes) -> Iterator[DecodedQuotation]:
    """Yield each text of which `quotation` may be a wrongly encoded copy."""
    for cause, decode in _DECODER_BY_CAUSE.items():
        if (text := decode(quotation)) != quotation:
            yield DecodedQuotation(cause, text)


def is_confirmed(decoded: DecodedQuotation, actual_text: bytes) -> bool:
    """Return whether `actual_text` shows that the quotation has the mistake `decoded.cause`."""
    if decoded.cause is _LINE_NUMBERS and _LINE_NUMBER_PREFIX.match(actual_text):
        return False  # the numbers are data
    return map_lines(bytes.strip, decoded.text).strip() in map_lines(bytes.strip, actual_text)


def classify_mismatch(actual_text: bytes, quotation: bytes, whole_lines: bool) -> Cause:
    """Return why `actual_text` does not contain `quotation`."""
    actual_text = normalize_newlines(actual_text)
    if whole_lines:
        is_substring = quotation.strip() and quotation.removesuffix(LF) in actual_text
        if is_substring and not _contains_stripped_lines(actual_text, quotation):
            return _PARTIAL_LINE
        actual_text = LF + actual_text + LF
        quotation = LF + quotation
    if quotation.endswith(LF) and not actual_text.endswith(LF) and actual_text.endswith(quotation[:-1]):
        return _FINAL_NEWLINE
    for cause, normalize in _NORMALIZER_BY_CAUSE.items():
        normalized_text = normalize(quotation)
        if normalized_text.strip() and normalized_text in normalize(actual_text):
            return cause
    return DIFFERENT


def classify_line_mismatch(actual_line: bytes, quoted_line: bytes) -> Cause:
    """Return why two lines differ, for a quotation whose differences have no single cause."""
    for cause, normalize in _NORMALIZER_BY_CAUSE.items():
        if normalize(quoted_line) == normalize(actual_line):
            return cause
    decoded_lines = (each for each in iter_decoded_quotations(quoted_line) if each.text.strip() == actual_line.strip())
    return next((each.cause for each in decoded_lines if each.cause not in (CR_ENDINGS, LINE_ENDINGS)), DIFFERENT)


def _contains_stripped_lines(actual_text: bytes, quotation: bytes) -> bool:
    quoted_lines = map_lines(bytes.strip, quotation).strip()
    return LF + quoted_lines + LF in LF + map_lines(bytes.strip, actual_text) + LF
