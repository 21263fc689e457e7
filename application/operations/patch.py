"""The apply_patch tool."""

import os
from collections import Counter
from typing import TypedDict

from ...domain.services.patch import AppliedFilePatch, PatchOperationType, PatchService
from ...domain.services.write import CommitInfo
from ..error_formats import format_patch_error
from ..operation import operation
from ..parameters import Force, IncludeDiff, TempDir
from ..replies import ChangeReply, DiffKeys, OperationStatus, build_change_reply, build_diff_keys, get_operation_status
from ..results import FileResult


class PatchSummary(TypedDict):
    files_added: int
    files_updated: int
    files_deleted: int
    files_moved: int
    hunks_applied: int


class _PatchOperationFields(TypedDict):
    type: PatchOperationType
    path: str
    hunks: int
    status: OperationStatus


class PatchOperation(_PatchOperationFields, total=False):
    new_path: str
    changed_lines: list[str]
    version: str


class PatchReply(ChangeReply, DiffKeys):
    summary: PatchSummary
    operations: list[PatchOperation]


@operation(PatchService, effect="destructive", error_format=format_patch_error)
def apply_patch(
    patcher: PatchService,
    patch: str,
    dry_run: bool = False,
    *,
    include_diff: IncludeDiff = False,
    temp_dir: TempDir = None,
    force: Force = False,
) -> FileResult[PatchReply]:
    """Add, update, move and delete UTF-8 files atomically. Accepts the output of `git diff` or `diff -u`, or:

    *** Begin Patch
    *** Add File: new.py
    +every line starts with +
    *** Update File: old.py
    *** Move to: optional/new/name.py
    @@ def optional_enclosing_line():
     context line
    -removed line
    +added line
    *** Delete File: removed.py
    *** End Patch

    A hunk matches whole lines, and must match once: include about 3 lines of context. Add and Move never overwrite.
    Move to with no hunk moves any file.
    """
    diff_directory = os.fspath(temp_dir) if temp_dir else None
    applied = patcher.apply_patch(
        patch, dry_run=dry_run, force=force, include_diff=include_diff, diff_directory=diff_directory
    )
    count_by_type = Counter(file.type for file in applied.files)
    reply: PatchReply = {
        **build_change_reply(applied.commit),
        "summary": {
            "files_added": count_by_type["add_file"],
            "files_updated": count_by_type["update_file"],
            "files_deleted": count_by_type["delete_file"],
            "files_moved": count_by_type["move_file"],
            "hunks_applied": sum(file.hunk_count for file in applied.files),
        },
        "operations": [_build_patch_operation(file, applied.commit) for file in applied.files],
        **build_diff_keys(applied.diff),
    }
    return FileResult(reply, {"paths": applied.raw_paths, "summary": applied.commit.summary})


def _build_patch_operation(file: AppliedFilePatch, commit: CommitInfo) -> PatchOperation:
    result = PatchOperation(type=file.type, path=file.path, hunks=file.hunk_count, status=get_operation_status(commit))
    if file.new_path:
        result["new_path"] = file.new_path
    if file.changed_ranges is not None:
        result["changed_lines"] = file.changed_ranges
    if file.type != "delete_file" and (version := commit.digests.get(file.new_path or file.path)):
        result["version"] = version
    return result
