"""Describes changes that are applied as requested, but are often not what the caller intended."""

import codecs
import re
from collections.abc import Iterator

from ..errors import FileError
from .encoding import BOM, UTF8, check_utf8, detect_utf16, get_bom_length
from .lines import CR, CRLF, LF, classify_line_endings, count_newlines, find_line_start

_BOMS = (BOM, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MAX_INDENTATION_BYTES = 200


def describe_encoding_change(old_data: bytes, new_data: bytes, codec: str) -> str | None:
    """Describe how overwriting `old_data` with `new_data`, which is in `codec`, changes the encoding or the BOM."""
    old_utf16_codec = detect_utf16(old_data)
    if old_utf16_codec and old_utf16_codec != detect_utf16(new_data):
        return f"The encoding changed from {old_utf16_codec} to {codec}. To keep it, pass `encoding`."
    if not old_utf16_codec and _is_in_other_encoding(old_data, new_data, codec):
        return f"The encoding changed: the old content was not {codec}. To keep an encoding, pass it as `encoding`."
    had_bom = old_data.startswith(_BOMS)
    if had_bom == new_data.startswith(_BOMS):
        return None
    return "The BOM was removed. To keep it, start content with U+FEFF." if had_bom else "A BOM was added."


def describe_line_ending_change(old: bytes, new: bytes) -> str | None:
    """Describe how overwriting the text `old` with `new` changes the line endings."""
    if CR not in old and CR not in new:
        return None
    old_endings = classify_line_endings(count_newlines(old), old.count(CRLF))
    new_endings = classify_line_endings(count_newlines(new), new.count(CRLF))
    if old_endings == new_endings or "none" in (old_endings, new_endings):
        return None
    return f"The line endings changed from {old_endings.upper()} to {new_endings.upper()}. edit_file keeps them."


def iter_edit_warnings(old: bytes, start: int, end: int, new: bytes) -> Iterator[str]:
    """Yield the warnings about an edit that replaces `old[start:end]` with `new`."""
    replaced = old[start:end]
    index = new.find(replaced) if replaced and len(new) > len(replaced) else -1
    if 0 <= index <= start and old.startswith(new, start - index) and new.strip() != replaced.strip():
        yield "newText was already at this position, so its addition is now there twice. Was the edit already applied?"
    if LF in new.rstrip() and _starts_inside_indentation(old, start, replaced, new):
        yield (
            "oldText starts inside a line's indentation, which only the first line of newText keeps. "
            "Check the indentation of the other lines."
        )


def iter_insertion_warnings(old: bytes, offset: int, text: bytes, *, is_anchored: bool) -> Iterator[str]:
    """Yield the warnings about an insertion of `text` at `offset`, which `is_anchored` next to a match."""
    if re.search(rb"[\w\x80-\xff]", text) and (old.startswith(text, offset) or old.endswith(text, 0, offset)):
        yield "text was already at this position, and is now there twice. Was the insertion already applied?"
    is_at_line_start = offset == get_bom_length(old) or old.endswith(LF, 0, offset)
    is_at_line_end = offset == len(old) or old.startswith((LF, CRLF), offset)
    # Next to an anchor, a fragment such as `async ` or `, x` is meant to extend the line.
    is_fragment = is_anchored and LF not in text and not re.fullmatch(rb"[\w@#].*\s.*\S|@.*\S", text)
    if not text or is_fragment or is_at_line_start == is_at_line_end:
        return
    if is_at_line_end and not text.startswith((LF, CRLF)):
        yield "text was joined to the end of an existing line. For a separate line, start text with a newline."
    elif is_at_line_start and not text.rstrip(b" \t").endswith(LF) and text.strip():
        yield "text was joined to the start of an existing line. For a separate line, end text with a newline."


def _is_in_other_encoding(old_data: bytes, new_data: bytes, codec: str) -> bool:
    if codec in (UTF8, "utf-8-sig"):
        return not _is_utf8(old_data)
    if _is_utf8(old_data):
        return not new_data.isascii() if not old_data.isascii() else "a".encode(codec) != b"a"
    try:
        old_data.decode(codec)
    except UnicodeError:
        return True
    return False


def _is_utf8(data: bytes) -> bool:
    try:
        check_utf8(data)
    except FileError:
        return False
    return True


def _starts_inside_indentation(old: bytes, start: int, replaced: bytes, new: bytes) -> bool:
    preceding = old[max(0, start - _MAX_INDENTATION_BYTES) : start]
    if not re.fullmatch(rb"[ \t]+", preceding[find_line_start(preceding, len(preceding)) :]):
        return False
    if replaced.startswith((b" ", b"\t")):
        return True
    # A match that skips the whole indentation is common, and is wrong only if the next line has none.
    return LF not in replaced and new.partition(LF)[2][:1].isalpha()
