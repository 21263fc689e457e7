"""Exact replacement and insertion in UTF-8 text. Each edit costs one search and one copy of the text."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import FileError, make_limit_error
from ..limits import MAX_EDIT_WORK, MAX_REPLACEMENTS
from .encoding import BOM, get_bom_length
from .lines import (
    CR,
    CRLF,
    LF,
    LineIndex,
    count_common_lines,
    count_newlines,
    find_line_end,
    find_line_ending_at,
    get_line_ending,
    normalize_newlines,
    split_lines,
)
from .match_diagnostics import make_no_match_error
from .revision import Revision, Splice, check_result_size

_MAX_LISTED_MATCHES = 20


class Edit(NamedTuple):
    """Replaces `old` with `new`. `old` must be unique, unless `replace_all` or `occurrence` (from 1) is set."""

    old: bytes
    new: bytes
    replace_all: bool = False
    occurrence: int | None = None

    @property
    def has_literal_endings(self) -> bool:
        """Whether the edit spells out a CRLF, which turns off the conversion of line endings."""
        return CRLF in self.old or CRLF in self.new


class EditOutcome(NamedTuple):
    """The result of a sequence of edits."""

    revision: Revision
    replacement_count: int


class _Match(NamedTuple):
    start: int
    end: int


def apply_edits(data: bytes, edits: Sequence[Edit]) -> EditOutcome:
    """Apply `edits` in order, each to the result of the previous one."""
    if len(edits) * len(data) > MAX_EDIT_WORK:
        max_edits = MAX_EDIT_WORK // len(data)
        raise make_limit_error("The number of edits", len(edits), max_edits, "Use apply_patch for this file.")
    buffer = _EditBuffer(data)
    passes = []
    replacement_count = 0
    for index, edit in enumerate(edits):
        raise_if_cancelled()
        try:
            splices = buffer.build_splices(edit, f"edits[{index}].oldText", MAX_REPLACEMENTS - replacement_count)
        except FileError as error:
            error.details["edit_index"] = index
            if index and error.kind in ("no_match", "ambiguous"):
                error.message += " Line numbers refer to the text after the earlier edits; none was applied."
            raise
        revision = Revision.from_splices(buffer.data, splices)
        replacement_count += len(splices)
        if len(edits) == 1:
            return EditOutcome(revision, replacement_count)
        buffer.set_data(revision.new, edit)
        passes.append(revision.spans)
    return EditOutcome(Revision.from_passes(data, buffer.data, passes), replacement_count)


def insert_at_line(data: bytes, text: bytes, line_number: int) -> Revision:
    """Insert `text` at the start of a line, counted from 1. One past the last line appends."""
    lines = LineIndex(data)
    if not 1 <= line_number <= lines.line_count + 1:
        raise FileError(
            "bad_position",
            f"line must be from 1 to {lines.line_count + 1}, because the file has {lines.line_count} lines.",
            total_lines=lines.line_count,
        )
    follows_unterminated_line = text and line_number > lines.line_count and lines.is_unterminated
    prefix = find_line_ending_at(data, len(data)) if follows_unterminated_line else b""
    return _insert_at_offset(data, lines.get_offset(line_number - 1), text, CRLF in text, prefix)


def insert_at_end(data: bytes, text: bytes) -> Revision:
    """Append `text`."""
    return _insert_at_offset(data, len(data), text, CRLF in text)


def insert_at_anchor(data: bytes, text: bytes, anchor: bytes, after: bool, occurrence: int | None) -> Revision:
    """Insert `text` before or `after` a match of `anchor`, which must be unique or selected by `occurrence`."""
    subject = "The `after` anchor" if after else "The `before` anchor"
    has_literal_endings = CRLF in text or CRLF in anchor
    query = Edit(anchor, CRLF if has_literal_endings else b"", occurrence=occurrence)
    [match] = _EditBuffer(data).find_matches(query, subject, 1, "`occurrence`")
    return _insert_at_offset(data, match.end if after else match.start, text, has_literal_endings)


def _insert_at_offset(
    data: bytes, offset: int, text: bytes, has_literal_endings: bool, prefix: bytes = b""
) -> Revision:
    if data.startswith(BOM) and offset <= len(BOM):
        offset = len(BOM)
        text = text.removeprefix(BOM)
    if not has_literal_endings:
        text = text.replace(LF, find_line_ending_at(data, offset))
    return Revision.from_splices(data, [Splice(offset, offset, prefix + text)])


class _EditBuffer:
    """The text under edit, and its cached line ending."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._uniform_ending: bytes | None = None

    def set_data(self, data: bytes, applied_edit: Edit) -> None:
        """Continue with `data`, the result of `applied_edit`."""
        self.data = data
        # An edit without a CR keeps the endings uniform, unless it moves an LF next to a lone CR.
        if CR in applied_edit.old or CR in applied_edit.new or (self._uniform_ending == LF and CR in data):
            self._uniform_ending = None

    def build_splices(self, edit: Edit, subject: str, max_count: int) -> list[Splice]:
        """Return the splices that apply `edit`. `subject` names its old text in an error."""
        matches = self.find_matches(edit, subject, max_count, "`occurrence` or `replaceAll`")
        if LF not in edit.new or edit.has_literal_endings:
            splices = [Splice(start, end, edit.new) for start, end in matches]
        elif ending := self._get_uniform_ending():
            new = edit.new.replace(LF, ending)
            splices = [Splice(start, end, new) for start, end in matches]
        else:
            splices = list(self._iter_mixed_ending_splices(matches, edit.new))
        first = splices[0]
        removes_only_bom = first.start == 0 and edit.old == BOM + edit.new
        if self.data.startswith(BOM) and first.start <= len(BOM) and not removes_only_bom:
            splices[0] = Splice(len(BOM), max(first.end, len(BOM)), first.text.removeprefix(BOM))
        return splices

    def find_matches(self, edit: Edit, subject: str, max_count: int, selectors: str) -> list[_Match]:
        """Return the matches that `edit` selects. `selectors` names the arguments that resolve an ambiguity."""
        data = self.data
        if not edit.old:
            if len(data) > get_bom_length(data):
                message = f"{subject} is empty, which matches only an empty file. Use insert_file to add text."
                raise FileError("no_match", message)
            return [_Match(len(data), len(data))]

        needle = edit.old
        haystack = data
        if LF in needle and not edit.has_literal_endings:
            if ending := self._get_uniform_ending():
                needle = needle.replace(LF, ending)
            else:
                haystack = normalize_newlines(data)
        offsets = _iter_occurrences(haystack, needle, overlapping=not edit.replace_all)
        if haystack is data and needle.startswith(LF):
            offsets = (offset for offset in offsets if data[offset - 1 : offset + 1] != CRLF)

        needed_count = max_count + 1 if edit.replace_all else edit.occurrence or _MAX_LISTED_MATCHES + 1
        starts = list(islice(offsets, needed_count))
        if not starts:
            raise make_no_match_error(subject, data, edit.old, edit.new)
        if edit.replace_all:
            if len(starts) > max_count:
                raise FileError("too_large", f"One call can replace at most {MAX_REPLACEMENTS:,} matches.")
        elif edit.occurrence and len(starts) == edit.occurrence:
            del starts[:-1]
        elif edit.occurrence or len(starts) > 1:
            raise _make_match_count_error(subject, haystack, starts, edit.occurrence, selectors)

        bounds = [bound for start in starts for bound in (start, start + len(needle))]
        if haystack is not data:
            bounds = list(_iter_original_offsets(data, bounds))
        return list(map(_Match, bounds[::2], bounds[1::2]))

    def _get_uniform_ending(self) -> bytes:
        """Return the ending that every line has, or b"" if the endings are mixed."""
        if self._uniform_ending is None:
            crlf_count = self.data.count(CRLF) if CR in self.data else 0
            if not crlf_count:
                self._uniform_ending = LF
            else:
                self._uniform_ending = CRLF if crlf_count == count_newlines(self.data) else b""
        return self._uniform_ending

    def _iter_mixed_ending_splices(self, matches: list[_Match], new: bytes) -> Iterator[Splice]:
        unmatched_size = len(self.data) - sum(end - start for start, end in matches)
        check_result_size(unmatched_size + len(matches) * len(new))  # a lower bound: each CRLF adds a byte
        result_size = unmatched_size
        convert_endings = cache(partial(_convert_endings, split_lines(new)))  # equal matches share one text
        last_line_ending = LF
        last_line_end = -1
        for start, end in matches:
            if end > last_line_end:  # looked up once per line, however many matches the line has
                last_line_ending = find_line_ending_at(self.data, end - 1)
                last_line_end = find_line_end(self.data, end - 1)
            text = convert_endings(self.data[start:end], last_line_ending)
            result_size += len(text)
            check_result_size(result_size)
            yield Splice(start, end, text)


def _convert_endings(new_lines: list[bytes], old: bytes, last_line_ending: bytes) -> bytes:
    """An unchanged line keeps its ending, and a new line takes the ending of the line of `old` that it replaces."""
    old_lines = split_lines(old)
    endings = [get_line_ending(line) or last_line_ending for line in old_lines]
    prefix_count, suffix_count = count_common_lines(list(map(normalize_newlines, old_lines)), new_lines)
    last_replaced_index = min(max(prefix_count, len(old_lines) - suffix_count - 1), len(endings) - 1)
    changed_lines = [
        line.replace(LF, endings[min(index, last_replaced_index)])
        for index, line in enumerate(new_lines[prefix_count : len(new_lines) - suffix_count], prefix_count)
    ]
    return b"".join([*old_lines[:prefix_count], *changed_lines, *old_lines[len(old_lines) - suffix_count :]])


def _iter_occurrences(data: bytes, needle: bytes, *, overlapping: bool) -> Iterator[int]:
    previous_start = -len(needle)
    start = data.find(needle)
    while start >= 0:
        yield start
        period = start - previous_start
        if overlapping and period <= len(needle) // 2:
            # In periodic text, the next match needs a comparison of one period instead of another search.
            repetition = needle[-period:]
            while data.startswith(repetition, start + len(needle)):
                start += period
                yield start
        previous_start = start
        start = data.find(needle, start + (1 if overlapping else len(needle)))


def _iter_original_offsets(data: bytes, normalized_offsets: Sequence[int]) -> Iterator[int]:
    """Map ascending offsets in `normalize_newlines(data)` to offsets in `data`. None falls inside a CRLF."""
    offset = 0
    previous_normalized_offset = 0
    for normalized_offset in normalized_offsets:
        remaining_bytes = normalized_offset - previous_normalized_offset
        previous_normalized_offset = normalized_offset
        while remaining_bytes:
            skipped_cr_count = data.count(CRLF, offset, offset + remaining_bytes + 1)
            offset += remaining_bytes
            remaining_bytes = skipped_cr_count
        yield offset


def _make_match_count_error(
    subject: str, data: bytes, starts: list[int], occurrence: int | None, selectors: str
) -> FileError:
    line_numbers = []
    line_number = 1
    counted_offset = 0
    for start in starts[:_MAX_LISTED_MATCHES]:
        line_number += count_newlines(data, counted_offset, start)
        counted_offset = start
        line_numbers.append(line_number)
    listing = ", ".join(map(str, line_numbers)) + (" and more" if len(starts) > len(line_numbers) else "")
    if occurrence:
        message = f"{subject} has no occurrence {occurrence}, only {len(starts)} (lines {listing})."
        return FileError("no_match", message, lines=line_numbers)
    message = f"{subject} matches more than once (lines {listing}). Include more context, or pass {selectors}."
    return FileError("ambiguous", message, lines=line_numbers)
