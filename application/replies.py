"""The parts of a reply that several operations share."""

import time
from typing import Literal, TypedDict

from ..domain.services.write import CommitInfo, DiffPreview, format_summary
from .results import JsonObject

MAX_LISTED_OPERATIONS = 50

OperationStatus = Literal["applied", "dry_run_ok"]


class _ChangeReplyFields(TypedDict):
    success: bool
    dry_run: bool
    warnings: list[str]


class ChangeReply(_ChangeReplyFields, total=False):
    """The keys of every successful change. `change_id` is present where history is on, except in a dry run."""

    change_id: str | None


class _DiffFields(TypedDict):
    content: str
    truncated: bool
    total_chars: int


class Diff(_DiffFields, total=False):
    """A diff. A truncated one is complete in `temp_file`."""

    temp_file: str
    message: str


class DiffKeys(TypedDict, total=False):
    """The key that `include_diff` adds."""

    diff: Diff


class TruncationKeys(TypedDict, total=False):
    """`truncated` is present if `operations` lists only the first ones."""

    truncated: bool


def build_truncation_keys(operation_count: int, max_count: int = MAX_LISTED_OPERATIONS) -> TruncationKeys:
    """Return the key that says whether a change's `operations` are incomplete."""
    return {"truncated": True} if operation_count > max_count else {}


def build_change_reply(commit: CommitInfo) -> ChangeReply:
    """Return the keys that every change's reply starts with."""
    reply = ChangeReply(success=True, dry_run=commit.dry_run, warnings=commit.warnings)
    if commit.is_history_enabled and not commit.dry_run:
        reply["change_id"] = commit.change_id
    return reply


def get_operation_status(commit: CommitInfo) -> OperationStatus:
    """Return the `status` of each of a change's `operations`."""
    return "dry_run_ok" if commit.dry_run else "applied"


def build_diff_keys(preview: DiffPreview | None) -> DiffKeys:
    """Return the key `diff`, if there is a `preview`."""
    if preview is None:
        return {}
    diff = Diff(
        content=preview.text, truncated=preview.total_chars > len(preview.text), total_chars=preview.total_chars
    )
    if preview.saved_path:
        diff["temp_file"] = preview.saved_path
        diff["message"] = "The diff is truncated. Pass temp_file to read_file for all of it."
    return {"diff": diff}


def build_metadata(verb: str, path: object) -> JsonObject:
    """Return the metadata of an operation on one path."""
    return {"summary": format_summary(verb, str(path or "")), "path": path}


def format_timestamp(seconds: float) -> str:
    """Format seconds since the epoch as ISO 8601, in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
