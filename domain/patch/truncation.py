"""Distinguishes a unified diff that was truncated in its last hunk from one whose header has wrong counts."""

import hashlib
from itertools import takewhile

from .model import FilePatch, Hunk, HunkLine, Truncation, make_patch_error


def assess_truncation(hunk: Hunk, has_final_newline: bool, is_from_git: bool) -> Truncation | None:
    """Return how likely it is that `hunk`, with which the patch text ends, is incomplete."""
    if hunk.header is None or hunk.is_new_unterminated:
        return None
    missing_old_count = hunk.header.old_count - sum(line.prefix != "+" for line in hunk.lines)
    missing_new_count = hunk.header.new_count - sum(line.prefix != "-" for line in hunk.lines)
    if min(missing_old_count, missing_new_count) < 0:
        return None
    last_prefix = hunk.lines[-1].prefix
    if missing_old_count == missing_new_count == 0:
        return "unlikely" if last_prefix == "+" and not has_final_newline else None
    lacks_changes = missing_old_count != missing_new_count
    if is_from_git and missing_old_count and _count_context_lines(hunk.lines[::-1]) < _count_context_lines(hunk.lines):
        return "likely"  # git writes as much context after a change as before it
    if last_prefix == " ":
        return "possible" if lacks_changes else "unlikely"
    if not has_final_newline or (lacks_changes and (missing_old_count or last_prefix == "-")):
        return "likely"
    return "possible"


def check_truncation(file_patch: FilePatch, truncation: Truncation | None, old: bytes, new: bytes) -> list[str]:
    """Raise if `file_patch`, which turns `old` into `new`, seems to be truncated. Otherwise return any warning."""
    if truncation is None or _has_blob_id(new, file_patch.new_blob_id):
        return []
    if truncation == "likely" or (file_patch.action != "delete" and _has_blob_id(old, file_patch.old_blob_id)):
        raise make_patch_error(
            "PARSE_ERROR",
            "The diff seems to be truncated in its last hunk. Send the whole diff. If it is complete, correct that "
            "hunk's counts and end it with a newline, or write its header as '@@'.",
        )
    if truncation == "unlikely":
        return []
    return [
        f"{file_patch.path}: hunk {len(file_patch.hunks)} has fewer lines than its header counts. "
        "If the diff was truncated, apply the remainder."
    ]


def _has_blob_id(data: bytes, abbreviated_id: str) -> bool:
    """Return whether `abbreviated_id`, from an `index` line, is git's SHA-1 name for `data`."""
    if not abbreviated_id:
        return False
    hasher = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    hasher.update(data)
    return hasher.hexdigest().startswith(abbreviated_id)


def _count_context_lines(lines: list[HunkLine]) -> int:
    return len(list(takewhile(lambda line: line.prefix == " ", lines)))
