"""The three public error shapes (read, change and image), and the tables of their codes."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypedDict

from ..domain.errors import ErrorKind, FileError
from ..domain.limits import MAX_IMAGE_BYTES, MAX_PATH_CHARS
from .replies import build_metadata
from .results import FileResult, ImageReadError, JsonObject

ErrorFormat = Callable[[FileError, JsonObject], FileResult[Any]]
"""Takes an error and the arguments of the call, which may be invalid, and returns or raises the public failure."""

# Any other kind is a mistake in the call, and so a ValueError.
_EXCEPTION_TYPE_BY_KIND: dict[ErrorKind, str] = {
    "not_found": "FileNotFoundError",
    "already_exists": "FileExistsError",
    "is_a_directory": "IsADirectoryError",
    "not_a_directory": "NotADirectoryError",
    "not_a_file": "OSError",
    "not_empty": "OSError",
    "link_loop": "OSError",
    "in_use": "OSError",
    "permission_denied": "PermissionError",
    "outside_roots": "PermissionError",
    "denied": "PermissionError",
    "disabled": "PermissionError",
    "protected": "PermissionError",
    "undecodable": "UnicodeDecodeError",
    "unencodable": "UnicodeEncodeError",
    "lock_timeout": "TimeoutError",
    "recovery_failed": "OSError",
    "rollback_failed": "OSError",
    "missing_extra": "ImportError",
    "timeout": "TimeoutError",
}

# A read's `error` is one of these four exception types, or else follows from the kind, or else is OSError.
_READ_EXCEPTION_TYPES = ("FileNotFoundError", "UnicodeDecodeError", "PermissionError", "ValueError")
_READ_ERROR_BY_KIND: dict[ErrorKind, str] = {
    "is_a_directory": "NotAFileError",
    "not_a_file": "NotAFileError",
    "invalid_path": "ValueError",
    "not_a_directory": "ValueError",
    "unencodable": "ValueError",
}

# For errors that have no code of their own.
_PATCH_CODE_BY_KIND: dict[ErrorKind, str] = {
    "no_match": "CONTEXT_NOT_FOUND",
    "invalid_argument": "PARSE_ERROR",
    "unencodable": "PARSE_ERROR",
    "too_large": "INVALID_OPERATION",
    "disabled": "INVALID_OPERATION",
    "unsafe_content": "INVALID_OPERATION",
    "in_use": "INVALID_OPERATION",
    "invalid_path": "INVALID_PATH",
    "link_loop": "INVALID_PATH",
    "not_a_directory": "INVALID_PATH",
    "outside_roots": "INVALID_PATH",
    "denied": "INVALID_PATH",
    "protected": "INVALID_PATH",
}
_IMAGE_CODE_BY_KIND: dict[ErrorKind, str] = {
    "invalid_argument": "INVALID_ARGUMENT",
    "invalid_path": "INVALID_ARGUMENT",
    "not_found": "NOT_FOUND",
    "is_a_directory": "NOT_A_FILE",
    "not_a_file": "NOT_A_FILE",
}


class ReadError(TypedDict):
    """The error of a read or a search. The details of its cause are further keys."""

    error: str
    message: str
    path: Any
    kind: ErrorKind


def build_read_error(error: FileError, path: object) -> JsonObject:
    """Return `error` as a ReadError with its details."""
    exception_type = _get_exception_type(error)
    if exception_type not in _READ_EXCEPTION_TYPES:
        exception_type = _READ_ERROR_BY_KIND.get(error.kind, "OSError")
    fields = ReadError(error=exception_type, message=error.message, path=_sanitize_argument(path), kind=error.kind)
    return {**fields, **error.details}


def make_read_error_format(verb: str) -> ErrorFormat:
    """Return the error format of an operation that only reads."""

    def format_error(error: FileError, arguments: JsonObject) -> FileResult[Any]:
        data = build_read_error(error, arguments.get("path"))
        return FileResult(data, build_metadata(verb, data["path"]), error)

    return format_error


def _make_change_error_format(
    tool: str, parameter_names: Sequence[str], measure_request: Callable[[JsonObject], JsonObject] | None = None
) -> ErrorFormat:
    """The details repeat the arguments `parameter_names`, of which the first is the path."""

    def format_error(error: FileError, arguments: JsonObject) -> FileResult[Any]:
        path = _sanitize_argument(arguments[parameter_names[0]])
        details = {"path": path} | {name: _sanitize_argument(arguments[name]) for name in parameter_names}
        if measure_request:
            details |= measure_request(arguments)
        return _build_change_failure(
            f"{tool.upper()}_ERROR", error, details, build_metadata(tool.partition("_")[0], path)
        )

    return format_error


def format_undo_error(error: FileError, arguments: JsonObject) -> FileResult[Any]:
    """The error format of `undo`."""
    details = {"change_id": _sanitize_argument(arguments["change_id"])}
    return _build_change_failure("UNDO_ERROR", error, details, {"summary": "undo"})


def format_patch_error(error: FileError, arguments: JsonObject) -> FileResult[Any]:
    """The error format of `apply_patch`."""
    code = "PATCH_" + (error.code or _PATCH_CODE_BY_KIND.get(error.kind, "INTERNAL_ERROR"))
    details = {"error": error.details.get("error", error.message)} if code == "PATCH_INTERNAL_ERROR" else {}
    return _build_change_failure(code, error, details, {"error_code": code})


def raise_image_error(error: FileError, arguments: JsonObject) -> NoReturn:
    """The error format of `read_image`, which raises."""
    details = {"path": _sanitize_argument(arguments["path"]), "kind": error.kind} | error.details
    code = error.code or _IMAGE_CODE_BY_KIND.get(error.kind, "READ_ERROR")
    if code == "INVALID_ARGUMENT":
        details |= {"max_bytes": _sanitize_argument(arguments["max_bytes"]), "hard_max_bytes": MAX_IMAGE_BYTES}
    elif code == "READ_ERROR":
        details["reason"] = error.message
    raise ImageReadError(f"IMAGE_{code}", error.message, details)


def convert_image_error(error: ImageReadError) -> FileResult[Any]:
    """Return `error` as the failure that an MCP client receives."""
    data = {"success": False, "error": {"code": error.code, "message": error.message, "details": error.details}}
    return FileResult(data, {"error_code": error.code}, FileError(error.details["kind"], error.message))


def _build_change_failure(code: str, error: FileError, details: JsonObject, metadata: JsonObject) -> FileResult[Any]:
    details |= {"reason": error.message, "exception_type": _get_exception_type(error), "kind": error.kind}
    details |= {name: value for name, value in error.details.items() if name not in details}
    data = {"success": False, "applied": False, "error": {"code": code, "message": error.message, "details": details}}
    return FileResult(data, metadata, error)


def _get_exception_type(error: FileError) -> str:
    return error.exception_type or _EXCEPTION_TYPE_BY_KIND.get(error.kind, "ValueError")


def _sanitize_argument(value: object) -> object:
    """Return an argument in a form that a reply can repeat: short, plain JSON."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str):
        return value if len(value) <= MAX_PATH_CHARS else value[:200] + "…"
    if value is None or (isinstance(value, int) and value.bit_length() < 64):
        return value
    return f"<{type(value).__name__}>"


def _measure_write(arguments: JsonObject) -> JsonObject:
    content = arguments["content"] if isinstance(arguments["content"], str) else ""
    return {"bytes_requested": len(content if content.isascii() else content.encode(errors="replace"))}


def _measure_edits(arguments: JsonObject) -> JsonObject:
    edits = arguments["edits"]
    return {"edits_requested": len(edits) if isinstance(edits, list | tuple) else int(isinstance(edits, Mapping))}


def _measure_insertion(arguments: JsonObject) -> JsonObject:
    return {"inserted_chars": len(arguments["text"]) if isinstance(arguments["text"], str) else 0}


WRITE_ERRORS = _make_change_error_format("write_file", ["path"], _measure_write)
EDIT_ERRORS = _make_change_error_format("edit_file", ["path", "dry_run", "include_diff"], _measure_edits)
INSERT_ERRORS = _make_change_error_format(
    "insert_file", ["path", "line", "before", "after", "at_end", "dry_run", "include_diff"], _measure_insertion
)
REPLACE_ERRORS = _make_change_error_format("replace_text", ["path"])
MODE_ERRORS = _make_change_error_format("set_file_mode", ["path", "mode"])
CREATE_DIRECTORY_ERRORS = _make_change_error_format("create_directory", ["path"])
MOVE_ERRORS = _make_change_error_format("move_file", ["source", "destination"])
COPY_ERRORS = _make_change_error_format("copy_file", ["source", "destination"])
DELETE_ERRORS = _make_change_error_format("delete_file", ["path"])
