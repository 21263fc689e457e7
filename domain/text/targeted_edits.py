"""Edits that select their target by line numbers, by symbol or by notebook cell.

Line edits refer to the original text, so they are applied first, in one pass. The others follow in order.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import FileError, make_argument_error, make_limit_error
from ..limits import MIB
from ..ports.syntax import Definition, SyntaxParser
from .edits import Edit, EditOutcome, apply_edits
from .encoding import BOM, get_bom_length
from .lines import (
    CRLF,
    LF,
    LineIndex,
    find_line_end,
    find_line_ending_at,
    find_line_start,
    get_line_ending,
    split_lines,
)
from .notebooks import NotebookCell
from .revision import Revision, Span, Splice
from .symbols import find_symbol

MAX_TARGETED_EDIT_WORK = 256 * MIB  # edits times file size: each edit may parse the whole file

_LINE_REMAINDER = re.compile(rb"[ \t,;]*(?:(?:#|//).*|/\*.*\*/)?\s*")
_PREFIX_MARKERS = (b"@", b"#", b"/*", b"//")


class LineEdit(NamedTuple):
    """Replaces the lines from `start_line` to `end_line`, counted from 1 and inclusive."""

    start_line: int
    end_line: int
    new: bytes


class SymbolEdit(NamedTuple):
    """Replaces the lines of a definition, with its decorators and its doc comment."""

    symbol: str
    new: bytes


class CellEdit(NamedTuple):
    """Applies `edit` to the source of a cell, counted from 1. An empty `edit.old` stands for the whole source."""

    cell_number: int
    edit: Edit


AnyEdit = Edit | LineEdit | SymbolEdit | CellEdit


class TargetedEditor:
    """Applies edits of any form to the file `file_name`, and appends what the caller should check to `warnings`."""

    def __init__(self, parser: SyntaxParser, file_name: str, warnings: list[str], *, is_version_checked: bool) -> None:
        self._parser = parser
        self._file_name = file_name
        self._warnings = warnings
        self._is_version_checked = is_version_checked

    def apply_edits(self, original: bytes, edits: Sequence[AnyEdit]) -> EditOutcome:
        """Apply all of `edits`, or raise."""
        line_edits = {index: edit for index, edit in enumerate(edits) if isinstance(edit, LineEdit)}
        other_count = len(edits) - len(line_edits)
        if other_count * len(original) > MAX_TARGETED_EDIT_WORK:
            max_count = MAX_TARGETED_EDIT_WORK // len(original)
            raise make_limit_error("The number of edits", other_count, max_count, "Use several calls.")
        revision = Revision.from_splices(original, _build_line_splices(original, line_edits))
        passes: list[Sequence[Span]] = [revision.spans]
        replacement_count = len(line_edits)
        for index, edit in enumerate(edits):
            if isinstance(edit, LineEdit):
                continue
            raise_if_cancelled()
            try:
                revision, count = self._apply_edit(revision.new, edit)
            except FileError as error:
                error.message = error.message.replace("edits[0]", f"edits[{index}]", 1)
                error.details["edit_index"] = index
                raise
            passes.append(revision.spans)
            replacement_count += count
        return EditOutcome(Revision.from_passes(original, revision.new, passes), replacement_count)

    def _apply_edit(self, data: bytes, edit: Edit | SymbolEdit | CellEdit) -> EditOutcome:
        if isinstance(edit, Edit):
            return apply_edits(data, [edit])
        if isinstance(edit, SymbolEdit):
            return EditOutcome(Revision.from_splices(data, [self._build_symbol_splice(data, edit)]), 1)
        cell = NotebookCell(data, edit.cell_number)
        revision, count = apply_edits(cell.source, [edit.edit._replace(old=edit.edit.old or cell.source)])
        return EditOutcome(Revision.from_splices(data, [cell.build_splice(revision.new)]), count)

    def _build_symbol_splice(self, data: bytes, edit: SymbolEdit) -> Splice:
        symbol = find_symbol(self._parser, self._file_name, data, edit.symbol)
        definition = symbol.definition
        start = max(find_line_start(data, definition.start), get_bom_length(data))
        end = find_line_end(data, definition.end - 1)
        subject = f"symbol {edit.symbol!r} (lines {symbol.start_line}-{symbol.end_line})"
        if data[start : definition.start].strip() or not _LINE_REMAINDER.fullmatch(data, definition.end, end):
            raise FileError("ambiguous", f"{subject} shares a line with other code. Use oldText.")
        if definition.has_error and not self._is_version_checked:
            message = f"{subject} does not parse, so its end is uncertain. Read it, and pass expected_version."
            raise FileError("ambiguous", message)
        old = data[start:end]
        new = _restore_indentation(old, edit.new)
        if new != edit.new:
            self._warnings.append(f"newText was indented to the level of {edit.symbol!r}.")
        if _drops_prefix(definition, old, new):
            self._warnings.append(
                f"The comment or decorators before {edit.symbol!r} were replaced too: newText has none."
            )
        return _replace_lines(data, start, end, new)


def _build_line_splices(data: bytes, edits: dict[int, LineEdit]) -> list[Splice]:
    """`edits` maps each edit's index in the call to the edit."""
    lines = LineIndex(data)
    indexes = sorted(edits, key=edits.__getitem__)
    for previous_index, index in pairwise(indexes):
        if edits[index].start_line <= edits[previous_index].end_line:
            message = (
                f"The lines of edits[{previous_index}] and edits[{index}] overlap. Both refer to expected_version."
            )
            raise make_argument_error(message, edit_index=index)
    splices = []
    for index in indexes:
        edit = edits[index]
        if edit.end_line > lines.line_count:
            message = f"edits[{index}] ends at line {edit.end_line}, but the file has {lines.line_count} lines."
            raise FileError("bad_position", message, total_lines=lines.line_count, edit_index=index)
        start = max(lines.get_offset(edit.start_line - 1), get_bom_length(data))
        splices.append(_replace_lines(data, start, lines.get_offset(edit.end_line), edit.new))
    return splices


def _replace_lines(data: bytes, start: int, end: int, new: bytes) -> Splice:
    """`new` takes the file's line endings, and ends like the last replaced line if it has no ending."""
    if start == len(BOM) and data.startswith(BOM):
        new = new.removeprefix(BOM)
    if CRLF not in new:
        new = new.replace(LF, find_line_ending_at(data, start))
    if new and not new.endswith(LF):
        new += get_line_ending(data[start:end])
    return Splice(start, end, new)


def _get_indentation(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _restore_indentation(old: bytes, new: bytes) -> bytes:
    """Models send a nested definition from its first character, or as if it were at the top level."""
    indentation = _get_indentation(old)
    lines = split_lines(new)
    content_lines = [line for line in lines if line.strip()]
    if not indentation or not content_lines or _get_indentation(content_lines[0]):
        return new
    other_width = min((len(_get_indentation(line)) for line in content_lines[1:]), default=0)
    opens_block = content_lines[0].rstrip().endswith(b":")
    if other_width >= len(indentation) + opens_block:
        return new.replace(content_lines[0], indentation + content_lines[0], 1)
    return b"".join(indentation + line if line.strip() else line for line in lines)


def _drops_prefix(definition: Definition, old: bytes, new: bytes) -> bool:
    has_prefix = old.lstrip().startswith(_PREFIX_MARKERS) and definition.kind not in ("heading", "macro")
    return has_prefix and bool(new.strip()) and not new.lstrip().startswith(_PREFIX_MARKERS)
