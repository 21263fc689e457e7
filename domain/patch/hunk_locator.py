"""Finds the one line index at which a hunk applies. `docs/patch-format.md` gives the rules."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ..errors import FileError
from ..limits import MIB
from ..text.encoding import BOM
from ..text.lines import CR, LF, LineIndex, find_line_end, normalize_newlines
from ..text.match_diagnostics import make_no_match_error
from ..text.normalization import normalize_punctuation
from .line_search import NormalizedText, RangeMatcher, WorkLimit
from .model import Hunk, make_patch_error

_MAX_LISTED_MATCHES = 10


class HunkLocation(NamedTuple):
    """Where a hunk applies."""

    line_index: int
    used_line_count: int  # of the hunk's own lines; some trailing blank ones may be unused
    is_fuzzy: bool  # whether trailing whitespace or Unicode punctuation had to be ignored
    is_repeated: bool = False  # whether the lines that the hunk adds are there already


class _Anchors(NamedTuple):
    matchers: list[RangeMatcher]
    is_fuzzy: bool


class HunkLocator:
    """Locates the hunks of one file patch, in order, in the text as it was before that file patch."""

    def __init__(self, lines: LineIndex, patch_bytes: int, is_unified: bool) -> None:
        self._is_unified = is_unified
        self._data = lines.data
        self._line_count = lines.line_count
        self._terminated_lines = normalize_newlines(self._data.removeprefix(BOM)) + LF * lines.is_unterminated
        self._work_limit = WorkLimit(len(self._data) + patch_bytes)
        self._exact_text = NormalizedText(self._terminated_lines, self._work_limit)
        self._cursor = 0  # the line index after the previous hunk

    def locate_hunk(self, hunk: Hunk) -> HunkLocation:
        """Return the location of the next hunk, or raise if it has no match or several."""
        location = self._find_location(hunk)
        old_lines = self._get_old_lines(hunk, location.used_line_count)
        new_lines = self._get_new_lines(hunk, location.used_line_count)
        if self._is_unified and self._is_applied_at_boundary(hunk, location.line_index, old_lines, new_lines):
            raise make_patch_error(
                "CONTEXT_NOT_FOUND",
                "Its result is at the start or the end of the file, so this change seems to be applied already. "
                "To apply it again, write its header as '@@'.",
                cause="already_applied",
            )
        return location._replace(is_repeated=self._has_result(hunk, location.line_index, old_lines, new_lines))

    def _find_location(self, hunk: Hunk) -> HunkLocation:
        required_count = hunk.required_line_count
        anchors = self._find_anchors(hunk)
        if not self._get_old_lines(hunk, required_count):
            self._cursor = self._locate_addition(hunk, anchors.matchers)
            return HunkLocation(self._cursor, required_count, anchors.is_fuzzy)
        for is_fuzzy in (False, True):
            text = self._fuzzy_text if is_fuzzy else self._exact_text
            for used_count in dict.fromkeys(
                (len(hunk.lines), min(required_count + 1, len(hunk.lines)), required_count)
            ):
                old_lines = self._get_old_lines(hunk, used_count)
                if is_fuzzy:
                    old_lines = list(map(_normalize_fuzzy, old_lines))
                line_index = self._locate_lines(hunk, text, old_lines, anchors.matchers)
                if line_index is not None:
                    self._cursor = line_index + len(old_lines)
                    return HunkLocation(line_index, used_count, is_fuzzy or anchors.is_fuzzy)
        raise self._make_not_found_error(hunk)

    @cached_property
    def _fuzzy_text(self) -> NormalizedText:
        return NormalizedText(
            _strip_lines(normalize_punctuation(self._terminated_lines), bytes.rstrip), self._work_limit
        )

    @cached_property
    def _stripped_text(self) -> NormalizedText:
        return NormalizedText(_strip_lines(self._terminated_lines, bytes.strip), self._work_limit)

    @cached_property
    def _stripped_fuzzy_text(self) -> NormalizedText:
        normalized = normalize_punctuation(self._terminated_lines)
        if normalized == self._terminated_lines:
            return self._stripped_text
        return NormalizedText(_strip_lines(normalized, bytes.strip), self._work_limit)

    def _get_old_lines(self, hunk: Hunk, used_count: int) -> list[bytes]:
        old_lines = [text.removesuffix(CR) for prefix, text in hunk.lines[:used_count] if prefix != "+"]
        if old_lines and self._data.startswith(BOM):
            old_lines[0] = old_lines[0].removeprefix(BOM)
        if old_lines and hunk.is_old_unterminated and self._data.endswith(CR):
            old_lines[-1] += CR  # without an LF after it, it is not a line ending
        return old_lines

    def _get_new_lines(self, hunk: Hunk, used_count: int) -> list[bytes]:
        new_lines = [text.removesuffix(CR) for prefix, text in hunk.lines[:used_count] if prefix != "-"]
        if new_lines and self._data.startswith(BOM):
            new_lines[0] = new_lines[0].removeprefix(BOM)
        return new_lines

    def _is_applied_at_boundary(
        self, hunk: Hunk, line_index: int, old_lines: list[bytes], new_lines: list[bytes]
    ) -> bool:
        """Return whether `hunk` belongs at the file's start or end, and its result is there instead of its text.

        git rejects such a hunk anywhere else. That would also reject the many that only lack context or line numbers.
        """
        if hunk.header is None or not new_lines:
            return False
        header_index = hunk.header.old_line_number - 1
        prefixes = [line.prefix for line in hunk.lines[: hunk.required_line_count]]
        starts_with_result = header_index <= 0 and self._exact_text.matches_at(new_lines, 0)
        if " " not in prefixes:  # then only a new file's hunk states a boundary
            return starts_with_result and header_index < 0 and len(new_lines) == self._line_count
        if starts_with_result and line_index > 0:
            return True
        if prefixes[-1] == " " or line_index + len(old_lines) == self._line_count or not self._ends_with(new_lines):
            return False
        # The result of a removal is only its context, such as a closing brace, so the header must confirm it.
        return "+" in prefixes or header_index + len(new_lines) == self._line_count

    def _ends_with(self, lines: list[bytes]) -> bool:
        return self._exact_text.matches_at(lines, self._line_count - len(lines))

    def _has_result(self, hunk: Hunk, line_index: int, old_lines: list[bytes], new_lines: list[bytes]) -> bool:
        """Return whether `new_lines` already surround the `old_lines` at `line_index`."""
        if len(new_lines) <= len(old_lines) or not any(text.strip() for prefix, text in hunk.lines if prefix == "+"):
            return False
        if not old_lines:
            is_appended = hunk.is_at_end or not (hunk.header or hunk.anchors)
            return self._ends_with(new_lines) if is_appended else self._exact_text.matches_at(new_lines, line_index)
        new_text = LF.join([b"", *new_lines, b""])
        offset = new_text.find(LF.join([b"", *old_lines, b""]))
        return offset >= 0 and self._exact_text.matches_at(new_lines, line_index - new_text.count(LF, 0, offset))

    def _find_anchors(self, hunk: Hunk) -> _Anchors:
        matchers = []
        is_fuzzy = False
        for anchor in hunk.anchors:
            matcher = self._stripped_text.make_matcher([anchor.removeprefix(BOM)])
            if next(matcher(0, self._line_count), None) is None:
                matcher = self._stripped_fuzzy_text.make_matcher([normalize_punctuation(anchor).strip()])
                is_fuzzy = True
                if next(matcher(0, self._line_count), None) is None:
                    raise make_no_match_error("Its @@ anchor", self._data, anchor + LF, whole_lines=True)
            matchers.append(matcher)
        return _Anchors(matchers, is_fuzzy)

    def _locate_addition(self, hunk: Hunk, anchors: list[RangeMatcher]) -> int:
        if hunk.is_at_end:
            return self._line_count
        header_index = hunk.header.old_line_number - bool(hunk.header.old_count) if hunk.header else None
        if anchors:
            candidates = [line_index + 1 for line_index in self._follow_anchors(anchors, None)]
            if not candidates:
                raise make_patch_error("CONTEXT_NOT_FOUND", "Its @@ anchors are not in the file in that order.")
            if header_index in candidates:
                return header_index
            return _require_unique(candidates, self._cursor + bool(self._cursor))
        if header_index is None:
            return self._line_count
        if header_index > self._line_count:
            message = f"The line number in its header exceeds the file's {self._line_count} lines."
            raise make_patch_error("CONTEXT_NOT_FOUND", message)
        return max(0, header_index)

    def _locate_lines(
        self, hunk: Hunk, text: NormalizedText, old_lines: list[bytes], anchors: list[RangeMatcher]
    ) -> int | None:
        if hunk.is_at_end:
            line_index = self._line_count - len(old_lines)
            return line_index if text.matches_at(old_lines, line_index) else None
        if hunk.header and text.matches_at(old_lines, hunk.header.old_line_number - 1):
            return hunk.header.old_line_number - 1
        matcher = text.make_matcher(old_lines)
        if anchors:
            candidates = self._follow_anchors(anchors, matcher)
        else:
            candidates = _take_matches(matcher, self._cursor, self._line_count) or _take_matches(
                matcher, 0, self._cursor
            )
        return _require_unique(candidates, self._cursor) if candidates else None

    def _follow_anchors(self, anchors: list[RangeMatcher], matcher: RangeMatcher | None) -> list[int]:
        """Return the line indexes that the first anchor's occurrences lead to. It stops once they are ambiguous."""
        candidates: set[int] = set()
        for occurrence in anchors[0](0, self._line_count):
            line_indexes = [occurrence]
            for anchor in anchors[1:]:
                matches = {match for index in line_indexes for match in self._search_from_anchor(index, anchor, 1)}
                line_indexes = sorted(matches)[:_MAX_LISTED_MATCHES]
            if matcher:
                line_indexes = [
                    match for index in line_indexes for match in self._search_from_anchor(index, matcher, 0)
                ]
            candidates.update(line_indexes)
            if len(candidates) >= _MAX_LISTED_MATCHES:
                after_cursor = {line_index for line_index in candidates if line_index > self._cursor}
                if len(after_cursor) > 1:
                    break
                candidates = after_cursor | set(sorted(candidates - after_cursor)[-_MAX_LISTED_MATCHES // 2 :])
        return sorted(candidates)

    def _search_from_anchor(self, anchor_index: int, matcher: RangeMatcher, skipped_lines: int) -> list[int]:
        """Return the matches that one anchor line selects. More than one means that it is ambiguous."""
        start = anchor_index + skipped_lines
        first_matches = list(islice(matcher(start, self._line_count), 2))
        if len(first_matches) < 2:
            return first_matches
        block_end = self._exact_text.find_block_end(anchor_index)
        if block_end == anchor_index + 1:
            return first_matches[:1]
        block_matches = _take_matches(matcher, start, block_end)
        if len(block_matches) == _MAX_LISTED_MATCHES and anchor_index < self._cursor < block_end:
            block_matches += _take_matches(matcher, self._cursor, block_end)
        return block_matches or first_matches

    def _make_not_found_error(self, hunk: Hunk) -> FileError:
        old_lines = self._get_old_lines(hunk, hunk.required_line_count)
        matcher = self._fuzzy_text.make_matcher(list(map(_normalize_fuzzy, old_lines)))
        if line_numbers := [line_index + 1 for line_index in _take_matches(matcher, 0, self._line_count)]:
            problem = (
                "not at the end of the file, as its marker requires" if hunk.is_at_end else "not after its @@ anchor"
            )
            message = f"Its text is at line {line_numbers[0]}, which is {problem}."
            return make_patch_error("CONTEXT_NOT_FOUND", message, cause="misplaced", lines=line_numbers)
        new_lines = self._get_new_lines(hunk, hunk.required_line_count)
        return make_no_match_error(
            "Its text", self._data, LF.join(old_lines) + LF, LF.join(new_lines), whole_lines=True
        )


def _require_unique(line_indexes: list[int], cursor: int) -> int:
    """Return the only match from `cursor` on or, if there is none, the only match at all."""
    candidates = [line_index for line_index in line_indexes if line_index >= cursor] or line_indexes
    if len(candidates) > 1:
        line_numbers = [line_index + 1 for line_index in candidates[:_MAX_LISTED_MATCHES]]
        raise make_patch_error(
            "CONTEXT_AMBIGUOUS",
            f"It matches more than once (lines {', '.join(map(str, line_numbers))}). Add context lines, "
            f"an '@@ enclosing line' anchor, or a header such as '@@ -{line_numbers[0]} +{line_numbers[0]} @@'.",
            lines=line_numbers,
        )
    return candidates[0]


def _take_matches(matcher: RangeMatcher, start: int, stop: int) -> list[int]:
    return list(islice(matcher(start, stop), _MAX_LISTED_MATCHES)) if start < stop else []


def _normalize_fuzzy(line: bytes) -> bytes:
    return normalize_punctuation(line).rstrip()


def _strip_lines(data: bytes, strip: Callable[[bytes], bytes]) -> bytes:
    blocks = []
    start = 0
    while start < len(data):  # in blocks, to avoid a list of all lines
        end = find_line_end(data, start + MIB)
        blocks.append(LF.join(map(strip, data[start:end].split(LF))))
        start = end
    return b"".join(blocks)
