"""The read_multiple_files tool."""

import os
from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypedDict, cast

from ...domain.cancellation import raise_if_cancelled
from ...domain.errors import ErrorKind, FileError, make_limit_error, to_file_error
from ...domain.limits import DEFAULT_REPLY_CHARS, MAX_PATHS_PER_READ
from ...domain.services.read import ReadService
from ..error_formats import build_read_error, make_read_error_format
from ..json_text import format_json, measure_json_string
from ..operation import operation
from ..parameters import (
    AnyPath,
    MaxChars,
    Parameter,
    ParameterType,
    decode_json_argument,
    make_value_error,
    parse_path,
)
from ..results import FileResult

_MIN_CHARS_PER_FILE = 1000
_REPLY_OVERHEAD_CHARS = 200
_ENTRY_OVERHEAD_CHARS = 100  # an upper bound for an entry without its path and its content
_NUL_HINT = "The content has NULs. If the file is not binary, call read_file with its `encoding`, such as utf-16-le."


class _FileEntryFields(TypedDict):
    path: str


class FileEntry(_FileEntryFields, total=False):
    size: int
    version: str
    content: str
    truncated: bool
    next_offset: int
    hint: str
    # If the file could not be read
    error: str
    message: str
    kind: ErrorKind


class _ReadMultipleFields(TypedDict):
    files: list[FileEntry]
    truncated: bool


class ReadMultipleReply(_ReadMultipleFields, total=False):
    next_index: int
    message: str


class _MeasuredEntry(NamedTuple):
    entry: FileEntry
    char_count: int  # at least its length as JSON


def _parse_paths(name: str, value: object) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith('["'):
        value = decode_json_argument(name, value)
    paths = value if isinstance(value, list | tuple) else [value]
    if not paths:
        raise make_value_error(name, "one or more paths", "[]")
    if len(paths) > MAX_PATHS_PER_READ:
        raise make_limit_error("The number of paths", len(paths), MAX_PATHS_PER_READ)
    return [parse_path(f"Each of {name}", path) for path in paths]


_PATHS = ParameterType({"type": "array", "items": {"type": "string"}}, _parse_paths)


@operation(ReadService, effect="read_only", error_format=make_read_error_format("read"))
def read_multiple_files(
    reader: ReadService,
    paths: Annotated[Sequence[AnyPath], Parameter(type=_PATHS)],
    *,
    max_chars: Annotated[MaxChars, Parameter("For the whole reply")] = DEFAULT_REPLY_CHARS,
) -> FileResult[ReadMultipleReply]:
    """Read several UTF-8 files in one call. They share max_chars, and an error in one does not affect the others.
    To continue a truncated file, pass its next_offset to read_file."""
    remaining_chars = max_chars - _REPLY_OVERHEAD_CHARS
    chars_per_file = min(remaining_chars, max(_MIN_CHARS_PER_FILE, remaining_chars // len(paths)))
    results: list[_MeasuredEntry] = []
    for path in paths:
        raise_if_cancelled()
        result = _read_entry(reader, os.fspath(path), chars_per_file)
        if results and result.char_count > remaining_chars:
            break
        results.append(result)
        remaining_chars -= result.char_count

    # The characters that short files did not use go to the truncated files, shortest first.
    truncated_indexes = [index for index, result in enumerate(results) if "next_offset" in result.entry]
    truncated_indexes.sort(key=lambda index: results[index].entry["size"])
    for rank, index in enumerate(truncated_indexes):
        extra_chars = remaining_chars // (len(truncated_indexes) - rank)
        if extra_chars > 0:
            previous_count = results[index].char_count
            results[index] = _read_entry(reader, os.fspath(paths[index]), previous_count + extra_chars)
            remaining_chars -= results[index].char_count - previous_count

    files = [result.entry for result in results]
    for entry in files:
        if "content" in entry:
            reader.record_returned_prefix(entry["path"], entry["content"], is_truncated=entry["truncated"])
    reply = ReadMultipleReply(
        files=files, truncated=len(files) < len(paths) or any("next_offset" in each for each in files)
    )
    if len(files) < len(paths):
        reply["next_index"] = len(files)
        reply["message"] = f"max_chars was reached. Call again with paths[{len(files)}:]."
    return FileResult(reply, {"summary": f"read {len(files)} files", "paths": [entry["path"] for entry in files]})


def _read_entry(reader: ReadService, raw_path: str, max_chars: int) -> _MeasuredEntry:
    try:
        path, prefix = reader.read_prefix(raw_path, max(0, max_chars))
    except (FileError, OSError) as error:
        failure = build_read_error(to_file_error(error, raw_path), raw_path)
        return _MeasuredEntry(cast(FileEntry, failure), len(format_json(failure)) + 1)
    text = prefix.text
    hint = _NUL_HINT if "\0" in text else ""
    while (char_count := _ENTRY_OVERHEAD_CHARS + measure_json_string(path + hint + text)) > max_chars and text:
        text = text[: max(0, min(len(text) - 1, len(text) * max_chars // char_count - 100))]
    if prefix.version and len(text) == len(prefix.text):
        entry = FileEntry(path=path, size=prefix.file_size, version=prefix.version, content=text, truncated=False)
    else:
        entry = FileEntry(path=path, size=prefix.file_size, content=text, truncated=True, next_offset=len(text))
    if hint:
        entry["hint"] = hint
    return _MeasuredEntry(entry, char_count)
