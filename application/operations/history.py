"""The undo and list_changes tools."""

import os
from collections.abc import Iterator
from typing import Annotated, Literal, TypedDict

from ...domain.errors import make_argument_error
from ...domain.limits import DEFAULT_REPLY_CHARS
from ...domain.services.history import ChangeStep, HistoryService, RecordedChange
from ...domain.services.search import Cursor
from ..error_formats import format_undo_error, make_read_error_format
from ..json_text import format_json
from ..operation import operation
from ..pagination import PageItem, PageReply, build_page, decode_cursor
from ..parameters import PATH, POSITIVE_INTEGER, AnyPath, MaxChars, Parameter, PathArgument
from ..replies import (
    MAX_LISTED_OPERATIONS,
    ChangeReply,
    DiffKeys,
    OperationStatus,
    TruncationKeys,
    build_change_reply,
    build_diff_keys,
    build_truncation_keys,
    format_timestamp,
    get_operation_status,
)
from ..results import FileResult

_MAX_LISTED_PATHS = 5
_MAX_LISTED_WARNINGS = 5


class _UndoSummaryFields(TypedDict):
    undone: str
    paths_changed: int


class UndoSummary(_UndoSummaryFields, total=False):
    changes_undone: int  # with include_later


class _UndoOperationFields(TypedDict):
    type: Literal["restore", "delete", "move"]
    path: str
    status: OperationStatus


class UndoOperation(_UndoOperationFields, total=False):
    new_path: str


class UndoReply(ChangeReply, TruncationKeys):
    summary: UndoSummary
    operations: list[UndoOperation]


class _ListedChangeFields(TypedDict):
    change_id: str
    time: str
    tool: str
    summary: str
    paths: list[str]


class ListedChange(_ListedChangeFields, total=False):
    more_paths: int


class ChangeListReply(PageReply, DiffKeys):
    changes: list[ListedChange]
    warnings: list[str]


@operation(HistoryService, effect="destructive", error_format=format_undo_error)
def undo(
    history: HistoryService,
    change_id: str,
    *,
    include_later: Annotated[bool, Parameter("Also revert every later change under path")] = False,
    path: PathArgument = ".",
    dry_run: bool = False,
) -> FileResult[UndoReply]:
    """Revert a change. It fails if the files have changed since. An undo can itself be undone."""
    if include_later:
        undone = history.undo_since(change_id, os.fspath(path), dry_run=dry_run)
    else:
        undone = history.undo_change(change_id, dry_run=dry_run)
    status = get_operation_status(undone.commit)
    summary = UndoSummary(undone=undone.change_id, paths_changed=len(undone.steps))
    if include_later:
        summary["changes_undone"] = undone.change_count
    reply: UndoReply = {
        **build_change_reply(undone.commit),
        "summary": summary,
        "operations": [_build_undo_operation(step, status) for step in undone.steps[:MAX_LISTED_OPERATIONS]],
        **build_truncation_keys(len(undone.steps)),
    }
    return FileResult(reply, {"summary": undone.commit.summary})


@operation(HistoryService, effect="read_only", error_format=make_read_error_format("list changes of"))
def list_changes(
    history: HistoryService,
    path: Annotated[AnyPath | None, Parameter(type=PATH)] = None,
    limit: Annotated[int, Parameter(type=POSITIVE_INTEGER)] = 20,
    *,
    since: Annotated[str | None, Parameter("The oldest change_id")] = None,
    include_diff: Annotated[bool, Parameter("One net diff, from before since to now")] = False,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
    cursor: str | None = None,
) -> FileResult[ChangeListReply]:
    """List or review the changes under path that undo can revert, newest first."""
    if include_diff and not since:
        raise make_argument_error("include_diff requires since, the change_id that the diff starts before.")
    change_filter = history.build_filter(os.fspath(path) if path else None, since)
    listing = history.list_changes(change_filter, limit, decode_cursor(cursor).key)

    def build_reply(changes: list[ListedChange], footer: PageReply) -> ChangeListReply:
        return {"changes": changes, "warnings": listing.warnings[:_MAX_LISTED_WARNINGS], **footer, **DiffKeys()}

    def get_resume_cursor() -> Cursor | None:
        return Cursor(listing.next_change_id) if listing.next_change_id else None

    has_diff = include_diff and not cursor
    list_chars = max_chars // 4 if has_diff else max_chars
    reply = build_page(_iter_page_items(listing.changes), build_reply, list_chars, get_resume_cursor)
    if has_diff:
        diff_chars = max(1, max_chars - len(format_json(reply)))
        reply["diff"] = build_diff_keys(history.diff_changes(change_filter, diff_chars, reply["warnings"]))["diff"]
    return FileResult(reply, {"summary": "list changes"})


def _build_undo_operation(step: ChangeStep, status: OperationStatus) -> UndoOperation:
    if step.type == "move":
        return UndoOperation(type="move", path=step.source, new_path=step.path, status=status)
    return UndoOperation(
        type="delete" if step.type in ("remove", "rmdir") else "restore", path=step.path, status=status
    )


def _iter_page_items(changes: Iterator[RecordedChange]) -> Iterator[PageItem]:
    for change in changes:
        listed = ListedChange(
            change_id=change.change_id,
            time=format_timestamp(change.timestamp),
            tool=change.tool,
            summary=change.summary,
            paths=change.paths[:_MAX_LISTED_PATHS],
        )
        if len(change.paths) > _MAX_LISTED_PATHS:
            listed["more_paths"] = len(change.paths) - _MAX_LISTED_PATHS
        yield PageItem(Cursor(change.change_id), len(format_json(listed)), listed)
