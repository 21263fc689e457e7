"""The create_directory, move_file, copy_file and delete_file tools."""

import os
from typing import Annotated, Literal, NamedTuple, TypedDict

from ...domain.services.bulk import BulkService, GlobRequest
from ...domain.services.entries import ChangedEntries, EntryOptions, EntryService, TransferVerb
from ..error_formats import COPY_ERRORS, CREATE_DIRECTORY_ERRORS, DELETE_ERRORS, MOVE_ERRORS
from ..operation import operation
from ..parameters import Parameter, PathArgument
from ..replies import (
    MAX_LISTED_OPERATIONS,
    ChangeReply,
    OperationStatus,
    TruncationKeys,
    build_change_reply,
    build_metadata,
    build_truncation_keys,
    get_operation_status,
)
from ..results import FileResult

Destination = Annotated[PathArgument, Parameter("The full new path, not its parent directory")]
Overwrite = Annotated[bool, Parameter("Replace a file at destination")]
Permanent = Annotated[bool, Parameter("Write no undo record")]
TransferType = Literal["move_file", "copy_file"]


class EntryServices(NamedTuple):
    """The services of an operation that takes either one entry or a glob."""

    single: EntryService
    bulk: BulkService


class MatchKeys(TypedDict, total=False):
    """The key that `glob` adds to a summary."""

    matches: int


class CreateDirectorySummary(TypedDict):
    directories_created: int


class CreateDirectoryOperation(TypedDict):
    type: Literal["create_directory"]
    path: str
    created: bool
    status: OperationStatus


class CreateDirectoryReply(ChangeReply):
    summary: CreateDirectorySummary
    operations: list[CreateDirectoryOperation]


class TransferOperation(TypedDict):
    type: TransferType
    path: str
    new_path: str
    replaced: bool
    status: OperationStatus


class MoveSummary(MatchKeys):
    files_moved: int


class MoveReply(ChangeReply, TruncationKeys):
    summary: MoveSummary
    operations: list[TransferOperation]


class CopySummary(MatchKeys):
    files_copied: int
    directories_copied: int
    bytes_copied: int


class CopyReply(ChangeReply, TruncationKeys):
    summary: CopySummary
    operations: list[TransferOperation]


class DeleteSummary(MatchKeys):
    files_deleted: int
    directories_deleted: int
    bytes_deleted: int


class DeleteOperation(TypedDict):
    type: Literal["delete_file"]
    path: str
    permanent: bool
    status: OperationStatus


class DeleteReply(ChangeReply, TruncationKeys):
    summary: DeleteSummary
    operations: list[DeleteOperation]


@operation(EntryService, effect="additive", idempotent=True, error_format=CREATE_DIRECTORY_ERRORS)
def create_directory(entries: EntryService, path: PathArgument) -> FileResult[CreateDirectoryReply]:
    """Create a directory and its parents. An existing one is not an error. Other tools create the ones they need."""
    created = entries.create_directory(os.fspath(path))
    create_operation = CreateDirectoryOperation(
        type="create_directory",
        path=created.path,
        created=created.created_count > 0,
        status=get_operation_status(created.commit),
    )
    reply: CreateDirectoryReply = {
        **build_change_reply(created.commit),
        "summary": {"directories_created": created.created_count},
        "operations": [create_operation],
    }
    return FileResult(reply, build_metadata("create", created.path))


@operation(EntryServices, effect="destructive", error_format=MOVE_ERRORS)
def move_file(
    services: EntryServices,
    source: PathArgument,
    destination: Destination,
    *,
    glob: str | None = None,
    include_ignored: bool = False,
    overwrite: Overwrite = False,
    permanent: Permanent = False,
    dry_run: bool = False,
) -> FileResult[MoveReply]:
    """Move or rename a file, symlink or directory. With glob, source and destination are directories, and the matches
    (at any depth, as in search_files) keep their relative paths."""
    options = EntryOptions(permanent=permanent, dry_run=dry_run, overwrite=overwrite)
    request = GlobRequest(os.fspath(source), glob or "", include_ignored)
    moved = _transfer_entries(services, "move", request, os.fspath(destination), options)
    reply: MoveReply = {
        **build_change_reply(moved.commit),
        "summary": {"files_moved": len(moved.entries), **_build_match_keys(moved, glob)},
        "operations": _build_transfer_operations("move_file", moved),
        **build_truncation_keys(len(moved.entries)),
    }
    return FileResult(reply, build_metadata("move", moved.path))


@operation(EntryServices, effect="destructive", error_format=COPY_ERRORS)
def copy_file(
    services: EntryServices,
    source: PathArgument,
    destination: Destination,
    *,
    glob: str | None = None,
    include_ignored: bool = False,
    overwrite: Overwrite = False,
    permanent: Permanent = False,
    dry_run: bool = False,
) -> FileResult[CopyReply]:
    """Copy a file, a directory (its symlinks stay symlinks), or the matches of glob, as in move_file."""
    options = EntryOptions(permanent=permanent, dry_run=dry_run, overwrite=overwrite)
    request = GlobRequest(os.fspath(source), glob or "", include_ignored)
    copied = _transfer_entries(services, "copy", request, os.fspath(destination), options)
    counts = copied.sum_counts()
    reply: CopyReply = {
        **build_change_reply(copied.commit),
        "summary": {
            "files_copied": counts.file_count,
            "directories_copied": counts.directory_count,
            "bytes_copied": counts.byte_count,
            **_build_match_keys(copied, glob),
        },
        "operations": _build_transfer_operations("copy_file", copied),
        **build_truncation_keys(len(copied.entries)),
    }
    return FileResult(reply, build_metadata("copy", copied.path))


@operation(EntryServices, effect="destructive", idempotent=True, error_format=DELETE_ERRORS)
def delete_file(
    services: EntryServices,
    path: PathArgument,
    recursive: Annotated[bool, Parameter("Required for a directory that is not empty")] = False,
    *,
    glob: str | None = None,
    include_ignored: bool = False,
    permanent: Permanent = False,
    dry_run: bool = False,
) -> FileResult[DeleteReply]:
    """Delete a file, a symlink (not its target), a directory, or the matches of glob at any depth in path.
    undo restores it."""
    options = EntryOptions(permanent=permanent, dry_run=dry_run, recursive=recursive)
    if glob:
        deleted = services.bulk.delete_matches(GlobRequest(os.fspath(path), glob, include_ignored), options)
    else:
        deleted = services.single.delete_entry(os.fspath(path), options)
    counts = deleted.sum_counts()
    status = get_operation_status(deleted.commit)
    reply: DeleteReply = {
        **build_change_reply(deleted.commit),
        "summary": {
            "files_deleted": counts.file_count,
            "directories_deleted": counts.directory_count,
            "bytes_deleted": counts.byte_count,
            **_build_match_keys(deleted, glob),
        },
        "operations": [
            DeleteOperation(type="delete_file", path=entry.path, permanent=permanent, status=status)
            for entry in deleted.entries[:MAX_LISTED_OPERATIONS]
        ],
        **build_truncation_keys(len(deleted.entries)),
    }
    return FileResult(reply, build_metadata("delete", deleted.path))


def _transfer_entries(
    services: EntryServices, verb: TransferVerb, request: GlobRequest, raw_destination: str, options: EntryOptions
) -> ChangedEntries:
    if request.glob:
        return services.bulk.transfer_matches(verb, request, raw_destination, options)
    return services.single.transfer_entry(verb, request.raw_path, raw_destination, options)


def _build_match_keys(changed: ChangedEntries, glob: str | None) -> MatchKeys:
    return {"matches": len(changed.entries)} if glob else {}


def _build_transfer_operations(transfer_type: TransferType, changed: ChangedEntries) -> list[TransferOperation]:
    status = get_operation_status(changed.commit)
    return [
        TransferOperation(
            type=transfer_type, path=entry.path, new_path=entry.new_path, replaced=entry.replaced, status=status
        )
        for entry in changed.entries[:MAX_LISTED_OPERATIONS]
    ]
