"""The replace_text tool."""

import os
from itertools import islice
from typing import Annotated, Literal, TypedDict

from ...domain.services.replace import PatternSpec, ReplaceOptions, ReplaceService
from ..error_formats import REPLACE_ERRORS
from ..operation import operation
from ..parameters import POSITIVE_INTEGER, IncludeDiff, Parameter, PathArgument
from ..replies import (
    ChangeReply,
    DiffKeys,
    OperationStatus,
    TruncationKeys,
    build_change_reply,
    build_diff_keys,
    build_metadata,
    build_truncation_keys,
    get_operation_status,
)
from ..results import FileResult

_MAX_LISTED_FILES = 1000
_MAX_SKIPPED_FILES = 20


class ReplaceSummary(TypedDict):
    files_updated: int
    replacements: int
    files_skipped: int


class ReplaceOperation(TypedDict):
    type: Literal["replace_text"]
    path: str
    replacements: int
    status: OperationStatus


class ReplaceReply(ChangeReply, DiffKeys, TruncationKeys):
    summary: ReplaceSummary
    operations: list[ReplaceOperation]
    skipped: dict[str, str]  # the reason for each path


@operation(ReplaceService, effect="destructive", error_format=REPLACE_ERRORS)
def replace_text(
    replacer: ReplaceService,
    path: PathArgument,
    pattern: str,
    replacement: str,
    *,
    glob: str | None = None,
    literal: Annotated[bool, Parameter(r"If false, a regex, with \1 in replacement")] = True,
    whole_word: bool = False,
    ignore_case: bool = False,
    expected_count: Annotated[int | None, Parameter(type=POSITIVE_INTEGER)] = None,
    dry_run: bool = False,
    include_diff: IncludeDiff = False,
) -> FileResult[ReplaceReply]:
    """Replace every match in a file or a directory tree, atomically. Returns the count for each file."""
    spec = PatternSpec(pattern, literal, ignore_case, whole_word)
    options = ReplaceOptions(glob, expected_count, dry_run, include_diff)
    replaced = replacer.replace_text(os.fspath(path), spec, replacement, options)
    status = get_operation_status(replaced.commit)
    reply: ReplaceReply = {
        **build_change_reply(replaced.commit),
        "summary": {
            "files_updated": len(replaced.count_by_path),
            "replacements": sum(replaced.count_by_path.values()),
            "files_skipped": len(replaced.reason_by_skipped_path),
        },
        "operations": [
            ReplaceOperation(type="replace_text", path=file_path, replacements=count, status=status)
            for file_path, count in islice(replaced.count_by_path.items(), _MAX_LISTED_FILES)
        ],
        "skipped": dict(islice(replaced.reason_by_skipped_path.items(), _MAX_SKIPPED_FILES)),
        **build_truncation_keys(len(replaced.count_by_path), _MAX_LISTED_FILES),
        **build_diff_keys(replaced.diff),
    }
    return FileResult(reply, build_metadata("replace in", os.fspath(path)))
