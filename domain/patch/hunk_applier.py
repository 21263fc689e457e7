"""Converts located hunks to a Revision. Context lines are never rewritten, so they keep the file's bytes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import FileError
from ..text.encoding import BOM
from ..text.lines import CR, CRLF, LF, LineIndex, find_line_ending_at, get_line_ending, split_lines
from ..text.revision import Revision, Splice
from .hunk_locator import HunkLocation, HunkLocator
from .model import Hunk, HunkLine, Truncation, make_patch_error

_LINE_OVERHEAD_BYTES = 64
_FUZZY_WARNING = "matched only when trailing whitespace and Unicode punctuation were ignored."
_REPEATED_WARNING = "added lines that were already there, as after a retry. They are now in the file twice."


class PatchedText(NamedTuple):
    """The result of `apply_hunks`."""

    revision: Revision
    hunk_indexes_by_warning: dict[str, list[int]]  # each warning continues "hunk 1 "
    truncation: Truncation | None


class _LineReplacement(NamedTuple):
    """One run of removed and added lines."""

    start_index: int
    stop_index: int
    hunk_index: int
    added_lines: list[bytes]  # each with its ending
    has_final_newline: bool | None  # what the hunk states about the new file's last line, if anything
    removes_bom: bool


def build_added_text(hunks: Sequence[Hunk]) -> bytes:
    """Return the content of a file that `hunks` add."""
    data = b"".join(text + LF for hunk in hunks for prefix, text in hunk.lines if prefix == "+")
    return data.removesuffix(LF) if hunks and hunks[-1].is_new_unterminated else data


def apply_hunks(data: bytes, hunks: Sequence[Hunk], is_unified: bool) -> PatchedText:
    """Apply `hunks` to `data`. Only a unified diff can change line endings."""
    lines = LineIndex(data)
    patch_bytes = sum(len(text) + _LINE_OVERHEAD_BYTES for hunk in hunks for _, text in hunk.lines)
    locator = HunkLocator(lines, patch_bytes, is_unified)
    replacements: list[_LineReplacement] = []
    hunk_indexes_by_warning: dict[str, list[int]] = {}
    truncation: Truncation | None = None
    for hunk_index, hunk in enumerate(hunks):
        raise_if_cancelled()
        try:
            location = locator.locate_hunk(hunk)
        except FileError as error:
            error.details["hunk_index"] = hunk_index
            error.message = f"Hunk {hunk_index + 1} of {len(hunks)}: {error.message}"
            raise
        replacements += _iter_replacements(lines, hunk, hunk_index, location, is_unified)
        for warning in _iter_warnings(location):
            hunk_indexes_by_warning.setdefault(warning, []).append(hunk_index)
        if hunk.truncation and hunk.header:
            # A header that counts more old lines than the file has is wrong, and so is no evidence of truncation.
            is_plausible = location.line_index + hunk.header.old_count <= lines.line_count
            truncation = hunk.truncation if is_plausible else None
    splices = [_build_splice(lines, replacement) for replacement in _merge_replacements(replacements)]
    return PatchedText(Revision.from_splices(data, splices), hunk_indexes_by_warning, truncation)


def _iter_warnings(location: HunkLocation) -> Iterator[str]:
    if location.is_fuzzy:
        yield _FUZZY_WARNING
    if location.is_repeated:
        yield _REPEATED_WARNING


def _iter_replacements(
    lines: LineIndex, hunk: Hunk, hunk_index: int, location: HunkLocation, is_unified: bool
) -> Iterator[_LineReplacement]:
    body = hunk.lines[: location.used_line_count]
    old_count = sum(line.prefix != "+" for line in body)
    file_lines = split_lines(lines.get_lines(location.line_index, location.line_index + old_count))
    has_literal_endings = is_unified and _has_literal_endings(body, file_lines, is_file_empty=not lines.line_count)
    has_final_newline = _get_final_newline(hunk)
    consumed_count = 0  # of `file_lines`
    for is_context, group in groupby(body, key=lambda line: line.prefix == " "):
        run = list(group)
        old_texts = [text for prefix, text in run if prefix != "+"]
        start_index = location.line_index + consumed_count
        if not is_context:
            new_texts = [text for prefix, text in run if prefix == "+"]
            if has_literal_endings:
                added_lines = [text + LF for text in new_texts]
                if hunk.is_new_unterminated and run[-1] is body[-1] and new_texts and new_texts[-1].endswith(CR):
                    added_lines[-1] = new_texts[-1] + CRLF  # this CR is text, and must survive the ending's removal
            else:
                replaced_lines = file_lines[consumed_count : consumed_count + len(old_texts)]
                added_lines = _add_file_endings(new_texts, replaced_lines, lines, start_index)
            removes_bom = has_literal_endings and start_index == 0 and bool(old_texts) and old_texts[0].startswith(BOM)
            stop_index = start_index + len(old_texts)
            yield _LineReplacement(start_index, stop_index, hunk_index, added_lines, has_final_newline, removes_bom)
        consumed_count += len(old_texts)


def _has_literal_endings(body: list[HunkLine], file_lines: list[bytes], is_file_empty: bool) -> bool:
    """A diff whose old lines have the file's line endings is trusted for the new lines too."""
    old_texts = [text for prefix, text in body if prefix != "+"]
    if not old_texts:
        return is_file_empty or any(text.endswith(CR) for _, text in body)
    pairs = zip(file_lines, old_texts, strict=False)
    return all(file_line.removesuffix(LF).endswith(CR) == text.endswith(CR) for file_line, text in pairs)


def _get_final_newline(hunk: Hunk) -> bool | None:
    if hunk.is_new_unterminated:
        return False
    return True if hunk.is_old_unterminated else None


def _add_file_endings(
    texts: list[bytes], replaced_lines: list[bytes], lines: LineIndex, line_index: int
) -> list[bytes]:
    """Give each of `texts` the ending of the line that it replaces, or else of the nearest line."""
    endings = list(filter(None, map(get_line_ending, replaced_lines)))
    if not endings:
        endings = [find_line_ending_at(lines.data, lines.get_offset(line_index))]
    return [text.removesuffix(CR) + endings[min(index, len(endings) - 1)] for index, text in enumerate(texts)]


def _merge_replacements(replacements: list[_LineReplacement]) -> list[_LineReplacement]:
    """Sort `replacements` and join adjacent ones. Overlapping ones are an error."""
    merged: list[_LineReplacement] = []
    for current in sorted(replacements, key=lambda each: (each.start_index, each.stop_index, each.hunk_index)):
        previous = merged[-1] if merged else None
        if previous is None or current.start_index > previous.stop_index:
            merged.append(current)
        elif current.start_index < previous.stop_index:
            first_index, second_index = sorted((previous.hunk_index, current.hunk_index))
            raise make_patch_error(
                "INVALID_OPERATION",
                f"Hunks {first_index + 1} and {second_index + 1} both change line {current.start_index + 1}. Each hunk "
                "matches the text as it was before the section; to build on an earlier one, start another section.",
                hunk_index=second_index,
            )
        else:
            previous.added_lines.extend(current.added_lines)
            merged[-1] = previous._replace(stop_index=current.stop_index, hunk_index=current.hunk_index)
            if current.has_final_newline is not None:
                merged[-1] = merged[-1]._replace(has_final_newline=current.has_final_newline)
    return merged


def _build_splice(lines: LineIndex, replacement: _LineReplacement) -> Splice:
    start = lines.get_offset(replacement.start_index)
    end = lines.get_offset(replacement.stop_index)
    text = b"".join(replacement.added_lines)
    if replacement.stop_index == lines.line_count and text:
        if replacement.start_index == lines.line_count and lines.is_unterminated:
            text = find_line_ending_at(lines.data, start) + text
        has_final_newline = replacement.has_final_newline
        if has_final_newline is None:
            has_final_newline = not lines.is_unterminated
        if not has_final_newline:
            text = text.removesuffix(get_line_ending(text))
    if replacement.start_index == 0 and lines.data.startswith(BOM) and not replacement.removes_bom:
        return Splice(len(BOM), max(end, len(BOM)), text.removeprefix(BOM))
    return Splice(start, end, text)
