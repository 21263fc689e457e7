"""Explains why quoted text is not in a file, so that the next call can quote it correctly.

The closest match is only reported, never edited.
"""

from itertools import chain, repeat
from typing import NamedTuple

from ..errors import FileError
from .closest_match import ClosestMatchFinder, Snippet, extract_snippet, get_longest_contained_prefix
from .encoding import BOM
from .lines import CR, CRLF, LF, count_newlines, find_line_start, normalize_newlines, split_lines
from .mismatch_causes import (
    ALREADY_APPLIED,
    CR_ENDINGS,
    DIFFERENT,
    UNICODE_FORM,
    Cause,
    classify_line_mismatch,
    classify_mismatch,
    is_confirmed,
    iter_decoded_quotations,
)
from .normalization import normalize_punctuation

_MAX_SNIPPET_BYTES = 2000
_MAX_EXCERPT_BYTES = 120
_MIN_DISTINCTIVE_BYTES = 41


class _Diagnosis(NamedTuple):
    snippet: Snippet | None
    cause: Cause


class _Difference(NamedTuple):
    """The first line of a snippet that differs from the quotation. A column is that of the first differing byte."""

    line_index: int
    line_offset: int  # in the snippet
    actual_line: bytes
    actual_column: int
    quoted_line: bytes
    quoted_column: int


def make_no_match_error(
    subject: str, data: bytes, expected_text: bytes, new_text: bytes = b"", *, whole_lines: bool = False
) -> FileError:
    """Return the error for an `expected_text` that is not in `data`. `subject` names it in the message.

    `new_text` is its replacement: if that is in `data`, the change has probably been applied already.
    """
    snippet, cause = _diagnose_mismatch(data, expected_text, whole_lines)
    if len(new_text.strip()) >= 3 and new_text not in expected_text:
        applied_snippet = _find_applied_text(data, new_text, snippet, cause)
        if applied_snippet:
            return _make_error(subject, applied_snippet, ALREADY_APPLIED, None)
    if not snippet:
        return FileError("no_match", f"{subject} is not in the file, and no text is similar. Read the file again.")
    has_literal_endings = not whole_lines and (CRLF in expected_text or CRLF in new_text)
    difference = _find_first_difference(snippet, expected_text, whole_lines, has_literal_endings)
    if difference and cause is DIFFERENT:
        cause = classify_line_mismatch(normalize_newlines(difference.actual_line), difference.quoted_line)
    return _make_error(subject, snippet, cause, difference)


def _make_error(subject: str, snippet: Snippet, cause: Cause, difference: _Difference | None) -> FileError:
    message = f"{subject} is not in the file. The closest match is at line {snippet.line_index + 1}. "
    message += cause.explanation
    details = {}
    if difference:
        line_number = difference.line_index + 1
        actual = _get_excerpt(difference.actual_line, difference.actual_column)
        expected = _get_excerpt(difference.quoted_line, difference.quoted_column)
        quote = ascii if cause is UNICODE_FORM else repr  # both forms are rendered alike
        actual_description = f"has {quote(actual)}" if actual else "has ended"
        message += f" First difference, at line {line_number}: the file {actual_description}, not {quote(expected)}."
        details["first_difference"] = {"line": line_number, "actual": actual, "expected": expected}
    shown = _trim_snippet(snippet, difference.line_offset + difference.actual_column if difference else 0)
    if cause is not ALREADY_APPLIED:
        message += " Copy from details.closest.text" + ("." if shown == snippet else ", which shows that part.")
    closest = {"line": shown.line_index + 1, "text": shown.text.decode(errors="ignore")}
    error = FileError("no_match", message, cause=cause.name, closest=closest)
    error.details |= details
    return error


def _diagnose_mismatch(data: bytes, quotation: bytes, whole_lines: bool) -> _Diagnosis:
    finder = ClosestMatchFinder(data)
    snippet = finder.find_equivalent(quotation)
    if not snippet:
        for decoded in iter_decoded_quotations(quotation):
            candidate = finder.find_equivalent(decoded.text)
            if candidate and is_confirmed(decoded, candidate.text):
                return _Diagnosis(candidate, decoded.cause)
        snippet = finder.find_similar(quotation)
    if LF in quotation and LF not in data and CR in data:
        return _Diagnosis(snippet or extract_snippet(data, 0, 1, 0), CR_ENDINGS)
    return _Diagnosis(snippet, classify_mismatch(snippet.text if snippet else b"", quotation, whole_lines))


def _find_applied_text(data: bytes, new_text: bytes, closest: Snippet | None, cause: Cause) -> Snippet | None:
    """Return the snippet that shows `new_text` in `data`, unless its presence is likely a coincidence."""
    closest_text = normalize_newlines(closest.text) if closest else b""
    if cause is not DIFFERENT and new_text not in closest_text:
        return None
    normalized_data = normalize_newlines(data)
    offset = normalized_data.find(new_text)
    if offset < 0:
        return None
    if new_text.strip() in closest_text:
        return closest
    if closest and len(new_text) < _MIN_DISTINCTIVE_BYTES:
        return None
    return extract_snippet(data, count_newlines(normalized_data, 0, offset), new_text.count(LF, 0, -1) + 1, 0)


def _find_first_difference(
    snippet: Snippet, quotation: bytes, whole_lines: bool, has_literal_endings: bool
) -> _Difference | None:
    line_offset = 0
    actual_lines = chain(split_lines(snippet.text), repeat(b""))
    for index, (quoted_line, actual_line) in enumerate(zip(split_lines(quotation), actual_lines, strict=False)):
        compared_line = actual_line if has_literal_endings else normalize_newlines(actual_line)
        may_start_inside = index == 0 and not whole_lines
        if whole_lines:
            is_match = bool(actual_line) and _normalize_hunk_line(actual_line) == _normalize_hunk_line(quoted_line)
        else:
            is_match = quoted_line in compared_line if may_start_inside else compared_line.startswith(quoted_line)
        if not is_match:
            anchor = b"" if may_start_inside else LF  # which matches only before the line
            prefix = get_longest_contained_prefix(anchor + actual_line, anchor + quoted_line).removeprefix(anchor)
            actual_column = actual_line.find(prefix) + len(prefix)
            line_index = snippet.line_index + index
            return _Difference(line_index, line_offset, actual_line, actual_column, quoted_line, len(prefix))
        line_offset += len(actual_line)
    return None


def _normalize_hunk_line(line: bytes) -> bytes:
    """Remove the differences that do not keep a hunk from matching."""
    return normalize_punctuation(line.removeprefix(BOM)).rstrip()


def _get_excerpt(line: bytes, column: int) -> str:
    """Return `line` or, if it is long, the part around `column`."""
    start = max(0, min(column - _MAX_EXCERPT_BYTES // 2, len(line) - _MAX_EXCERPT_BYTES))
    return line[start : start + _MAX_EXCERPT_BYTES].decode(errors="ignore")


def _trim_snippet(snippet: Snippet, offset: int) -> Snippet:
    """Return at most _MAX_SNIPPET_BYTES of `snippet` that include `offset`, from a line's start if one is near."""
    start = 0
    if len(snippet.text) > _MAX_SNIPPET_BYTES and offset > _MAX_SNIPPET_BYTES * 3 // 4:
        line_start = find_line_start(snippet.text, offset - _MAX_SNIPPET_BYTES // 4)
        start = max(line_start, offset - _MAX_SNIPPET_BYTES // 2)
    line_index = snippet.line_index + count_newlines(snippet.text, 0, start)
    return Snippet(line_index, snippet.text[start : start + _MAX_SNIPPET_BYTES])
