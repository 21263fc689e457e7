"""The edit_file and insert_file tools."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, cast

from ...domain.errors import make_argument_error, make_limit_error
from ...domain.limits import MAX_EDITS
from ...domain.services.write import EditOptions, InsertPosition, WriteService
from ...domain.text.edits import Edit
from ...domain.text.encoding import UTF8, encode_text
from ...domain.text.targeted_edits import AnyEdit, CellEdit, LineEdit, SymbolEdit
from ..argument_aliases import resolve_aliases
from ..error_formats import EDIT_ERRORS, INSERT_ERRORS
from ..operation import operation
from ..parameters import (
    OPTIONAL_ORDINAL,
    POSITIVE_INTEGER,
    Encoding,
    ExpectedVersion,
    Force,
    IncludeDiff,
    Parameter,
    ParameterType,
    PathArgument,
    TempDir,
    decode_json_argument,
    make_unknown_name_error,
    make_value_error,
    parse_boolean,
    parse_string,
)
from ..replies import (
    ChangeReply,
    DiffKeys,
    OperationStatus,
    build_change_reply,
    build_diff_keys,
    build_metadata,
    get_operation_status,
)
from ..results import FileResult

InsertMode = Literal["line", "before", "after", "at_end"]

_EDIT_FIELDS = {
    "oldText": {"type": "string"},
    "newText": {"type": "string"},
    "replaceAll": {"type": "boolean"},
    "occurrence": {"type": "integer", "minimum": 1},
    "startLine": {"type": "integer"},
    "endLine": {"type": "integer"},
    "symbol": {"type": "string"},
    "cell": {"type": "integer"},
}
_EDITS_SCHEMA = {
    "type": "array",
    "items": {"type": "object", "properties": _EDIT_FIELDS, "required": ["newText"]},
}


class EditSummary(TypedDict):
    files_updated: int
    edits_applied: int


class _EditOperationFields(TypedDict):
    type: Literal["edit_file"]
    path: str
    edits_applied: int
    changed_lines: list[str]
    status: OperationStatus


class EditOperation(_EditOperationFields, total=False):
    replacements: int  # present if it differs from edits_applied


class EditReply(ChangeReply, DiffKeys):
    summary: EditSummary
    operations: list[EditOperation]
    version: str


class InsertSummary(TypedDict):
    files_updated: int
    insertions_applied: int
    inserted_chars: int


class InsertOperation(TypedDict):
    type: Literal["insert_file"]
    path: str
    mode: InsertMode
    inserted_chars: int
    changed_lines: list[str]
    status: OperationStatus


class InsertReply(ChangeReply, DiffKeys):
    summary: InsertSummary
    operations: list[InsertOperation]
    version: str | None


def _parse_edit_list(name: str, value: object) -> Sequence[object]:
    value = decode_json_argument(name, value)
    edits = [value] if isinstance(value, Mapping) else value
    if not isinstance(edits, list | tuple):
        raise make_value_error(name, "an array of {oldText, newText}", value)
    if not edits:
        raise make_argument_error("edits is empty. Pass at least one {oldText, newText}.")
    if len(edits) > MAX_EDITS:
        raise make_limit_error("The number of edits", len(edits), MAX_EDITS, "Use apply_patch, or several calls.")
    return edits


def _parse_edit(name: str, value: object) -> AnyEdit:
    if not isinstance(value, Mapping):
        raise make_value_error(name, "an object with oldText and newText", value)
    fields = resolve_aliases(value, _EDIT_FIELDS)
    for field in fields:
        if field not in _EDIT_FIELDS:
            raise make_unknown_name_error(f"field of {name}", field, _EDIT_FIELDS)
    # Models fill an unused field with null, "", 0 or false.
    used_fields = [field for field in _EDIT_FIELDS if fields.get(field) and field != "newText"]
    if "startLine" in used_fields or "endLine" in used_fields:
        _check_exclusive_fields(name, used_fields, ("startLine", "endLine"))
        return _parse_line_edit(name, fields)
    if "symbol" in used_fields:
        _check_exclusive_fields(name, used_fields, ("symbol",))
        return SymbolEdit(_parse_text(name, fields, "symbol").decode(), _parse_text(name, fields, "newText"))
    if "cell" in used_fields:
        edit = _parse_text_edit(name, fields | {"oldText": fields.get("oldText") or ""})
        return CellEdit(POSITIVE_INTEGER.parse(f"{name}.cell", fields["cell"]), edit)
    if fields.get("oldText") is None:
        raise make_argument_error(f"{name} requires oldText, startLine, symbol or cell. Lines and cells count from 1.")
    return _parse_text_edit(name, fields)


def _check_exclusive_fields(name: str, used_fields: list[str], allowed_fields: tuple[str, ...]) -> None:
    if other_fields := [field for field in used_fields if field not in allowed_fields]:
        raise make_argument_error(f"{name} has both {allowed_fields[0]} and {other_fields[0]}. Pass only one.")


def _parse_text(name: str, fields: Mapping[str, object], field: str) -> bytes:
    return encode_text(parse_string(f"{name}.{field}", fields.get(field)))


def _parse_line_edit(name: str, fields: Mapping[str, object]) -> LineEdit:
    start_line = POSITIVE_INTEGER.parse(f"{name}.startLine", fields.get("startLine"))
    end_line = POSITIVE_INTEGER.parse(f"{name}.endLine", fields.get("endLine") or start_line)
    if end_line < start_line:
        raise make_argument_error(
            f"{name}.endLine ({end_line}) is before startLine ({start_line}). To add lines, use insert_file."
        )
    return LineEdit(start_line, end_line, _parse_text(name, fields, "newText"))


def _parse_text_edit(name: str, fields: Mapping[str, object]) -> Edit:
    old = _parse_text(name, fields, "oldText")
    new = _parse_text(name, fields, "newText")
    replace_all = parse_boolean(f"{name}.replaceAll", fields.get("replaceAll") or False)
    occurrence = OPTIONAL_ORDINAL.parse(f"{name}.occurrence", fields.get("occurrence") or 0)
    if replace_all and occurrence:
        raise make_argument_error(f"{name} has both replaceAll and occurrence. Pass only one.")
    return Edit(old, new, replace_all, occurrence or None)


@operation(WriteService, effect="destructive", error_format=EDIT_ERRORS)
def edit_file(
    writer: WriteService,
    path: PathArgument,
    edits: Annotated[Sequence[Mapping[str, Any]], Parameter(type=ParameterType(_EDITS_SCHEMA, _parse_edit_list))],
    dry_run: bool = False,
    include_diff: IncludeDiff = False,
    *,
    temp_dir: TempDir = None,
    expected_version: ExpectedVersion = None,
    encoding: Encoding = UTF8,
    force: Force = False,
) -> FileResult[EditReply]:
    """Replace exact text in a file. Edits apply in order, each to the previous result, all or none. oldText must
    match exactly once, including whitespace, unless replaceAll or occurrence (from 1) is set. Write line breaks as
    LF: the file keeps its own. If oldText is not found, the error contains the closest match. In place of oldText,
    pass startLine and endLine (needs expected_version), or symbol (includes its decorators and doc comment). cell
    (from 1) edits a notebook cell's source."""
    parsed_edits = [_parse_edit(f"edits[{index}]", fields) for index, fields in enumerate(edits)]
    if not expected_version and any(isinstance(edit, LineEdit) for edit in parsed_edits):
        raise make_argument_error("startLine requires expected_version: the `version` of the read that gave the lines.")
    options = EditOptions(
        dry_run, include_diff, os.fspath(temp_dir) if temp_dir else None, expected_version, encoding, force
    )
    edited = writer.replace_text(os.fspath(path), parsed_edits, options)
    edit_operation = EditOperation(
        type="edit_file",
        path=edited.path,
        edits_applied=len(edits),
        changed_lines=edited.changed_ranges,
        status=get_operation_status(edited.commit),
    )
    if edited.replacement_count != len(edits):
        edit_operation["replacements"] = edited.replacement_count
    reply: EditReply = {
        **build_change_reply(edited.commit),
        "summary": {"files_updated": int(edited.has_changes), "edits_applied": len(edits)},
        "operations": [edit_operation],
        "version": cast(str, edited.version),
        **build_diff_keys(edited.diff),
    }
    return FileResult(reply, build_metadata("edit", edited.path))


@operation(WriteService, effect="additive", error_format=INSERT_ERRORS)
def insert_file(
    writer: WriteService,
    path: PathArgument,
    text: str,
    line: Annotated[
        int | None, Parameter("At the start of this line; one past the last appends", OPTIONAL_ORDINAL)
    ] = None,
    before: Annotated[str | None, Parameter("Directly before this exact, unique text")] = None,
    after: Annotated[
        str | None, Parameter("Directly after this exact, unique text; end it with LF for the next line")
    ] = None,
    at_end: bool = False,
    dry_run: bool = False,
    include_diff: IncludeDiff = False,
    *,
    temp_dir: TempDir = None,
    occurrence: Annotated[int | None, Parameter("Which match of before or after", OPTIONAL_ORDINAL)] = None,
    expected_version: ExpectedVersion = None,
    encoding: Encoding = UTF8,
    force: Force = False,
) -> FileResult[InsertReply]:
    """Insert text into a file at exactly one of: line, before, after, at_end. No newline is added, so end text with
    one to insert whole lines."""
    mode = _select_insert_mode({"line": line, "before": before, "after": after, "at_end": at_end})
    if occurrence and not (before or after):
        raise make_argument_error("occurrence requires before or after.")
    position = InsertPosition(line or None, before or after, is_after_anchor=bool(after), occurrence=occurrence or None)
    options = EditOptions(
        dry_run, include_diff, os.fspath(temp_dir) if temp_dir else None, expected_version, encoding, force
    )
    edited = writer.insert_text(os.fspath(path), text, position, options)
    insert_operation = InsertOperation(
        type="insert_file",
        path=edited.path,
        mode=mode,
        inserted_chars=len(text),
        changed_lines=edited.changed_ranges,
        status=get_operation_status(edited.commit),
    )
    reply: InsertReply = {
        **build_change_reply(edited.commit),
        "summary": {"files_updated": int(edited.has_changes), "insertions_applied": 1, "inserted_chars": len(text)},
        "operations": [insert_operation],
        "version": edited.version,
        **build_diff_keys(edited.diff),
    }
    return FileResult(reply, build_metadata("insert", edited.path))


def _select_insert_mode(argument_by_mode: dict[InsertMode, object]) -> InsertMode:
    modes = [mode for mode, argument in argument_by_mode.items() if argument]
    if not modes and argument_by_mode["line"] == 0:
        raise make_argument_error("line must be at least 1, not 0. To insert at the start of the file, pass line=1.")
    if len(modes) != 1:
        passed_modes = " and ".join(modes) or "none"
        raise make_argument_error(f"Pass exactly one of line, before, after and at_end, not {passed_modes}.")
    return modes[0]
