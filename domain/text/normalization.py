"""Normal forms of UTF-8 text, for comparison only. Each keeps the number of lines."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Literal

from ..cancellation import raise_if_cancelled
from ..limits import MIB
from .lines import LF

_ASCII_BY_UNICODE_PUNCTUATION = {
    character.encode(): ascii_text
    for ascii_text, characters in {
        b"'": "\u2018\u2019\u201a\u201b",
        b'"': "\u201c\u201d\u201e\u201f",
        b"-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
        b"...": "\u2026",
        b" ": "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000",
    }.items()
    for character in characters
}
_ZERO_WIDTH_CHARACTER = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff]")
_CHARACTER_START = re.compile(rb"[^\x80-\xbf]|\Z")
_LOWERCASE_TABLE = bytes(range(256)).lower()


def normalize_punctuation(data: bytes) -> bytes:
    """Replace Unicode quotes, dashes, ellipses and spaces with their ASCII equivalents."""
    if data.isascii():
        return data
    for lead_byte, pattern in _compile_punctuation_patterns().items():
        if lead_byte in data:
            data = pattern.sub(lambda match: _ASCII_BY_UNICODE_PUNCTUATION[match[0]], data)
    return data


@cache
def _compile_punctuation_patterns() -> dict[bytes, re.Pattern[bytes]]:
    """Return one pattern per lead byte: alternatives with a common prefix are searched several times faster."""
    lead_bytes = {sequence[:1] for sequence in _ASCII_BY_UNICODE_PUNCTUATION}
    return {
        lead_byte: re.compile(b"|".join(key for key in _ASCII_BY_UNICODE_PUNCTUATION if key[:1] == lead_byte))
        for lead_byte in lead_bytes
    }


def map_lines(transform: Callable[[bytes], bytes], text: bytes) -> bytes:
    """Apply `transform` to each line of `text`, without its LF."""
    return LF.join(map(transform, text.split(LF)))


def normalize_unicode(form: Literal["NFC", "NFKC"], data: bytes) -> bytes:
    """Return `data` in a Unicode normalization `form`."""
    return unicodedata.normalize(form, data.decode(errors="replace")).encode()


def remove_zero_width(data: bytes) -> bytes:
    """Remove zero-width spaces and joiners, soft hyphens, direction marks and variation selectors."""
    return _ZERO_WIDTH_CHARACTER.sub("", data.decode(errors="replace")).encode()


def normalize_for_matching(data: bytes) -> bytes:
    """Return `data` in lowercase and NFKC, with ASCII punctuation, and without blanks or zero-width characters."""
    blocks = []
    start = 0
    while start < len(data):  # in blocks, because decoded text can be four times the size
        raise_if_cancelled()
        end = next(_CHARACTER_START.finditer(data, start + MIB)).start()
        block = data[start:end]
        if not block.isascii():
            block = normalize_unicode("NFKC", remove_zero_width(normalize_punctuation(block)))
        blocks.append(block.translate(_LOWERCASE_TABLE, b" \t\r"))
        start = end
    return b"".join(blocks)
