"""Replays the commits of a repository as writes, edits and patches, and counts what the content checks report."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_server_fs.domain.text.lines import count_common_lines
from mcp_server_fs.testing import memory_service
from tests.support.git import run_git

_MAX_FILE_BYTES = 1_000_000
_HUNK_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
_FILE_CHANGE = re.compile(r":(?:100...|000000) 100... (\w+) (\w+) [AM]\0([^\0]+)\0")


class FileChange(NamedTuple):
    commit: str
    path: str
    old: str | None  # None for a new file.
    new: str
    hunks: str


@dataclass
class ReplayReport:
    """The counters are keyed by tool."""

    call_counts: Counter = field(default_factory=Counter)
    rejection_counts: Counter = field(default_factory=Counter)
    warning_counts: Counter = field(default_factory=Counter)
    other_error_counts: Counter = field(default_factory=Counter)
    findings: list = field(default_factory=list)


def _read_text_blob(repository, blob_id):
    """Return the text of a blob, or None if it is absent, large, binary or not UTF-8."""
    data = run_git(repository, "cat-file", "blob", blob_id, allowed_exit_codes=(0, 128))
    try:
        return data.decode() if 0 < len(data) <= _MAX_FILE_BYTES and 0 not in data else None
    except UnicodeDecodeError:
        return None


def _iter_file_changes(repository, commit_count):
    for commit in (
        run_git(repository, "rev-list", "--no-merges", f"--max-count={commit_count}", "HEAD").decode().split()
    ):
        listing = run_git(repository, "diff-tree", "-r", "-z", "--root", "--no-commit-id", commit)
        for old_id, new_id, path in _FILE_CHANGE.findall(listing.decode(errors="replace")):
            is_new_file = not old_id.strip("0")
            old = None if is_new_file else _read_text_blob(repository, old_id)
            new = _read_text_blob(repository, new_id)
            if new is None or old == new or (old is None and not is_new_file):
                continue
            diff = "" if is_new_file else run_git(repository, "diff", "--text", old_id, new_id).decode()
            yield FileChange(commit, path, old, new, diff[diff.find("\n@@") + 1 :])


def _build_edit(old_lines, new_lines, bounds):
    """Return the edit for the hunk with bounds. A hunk has line numbers, so an edit can need more context than it."""
    old_start, old_count, new_start, new_count = (int(bound or 1) for bound in bounds)
    old_end = old_start - 1 + old_count
    preceding_lines = new_lines[: new_start - 1]  # the earlier edits have been applied
    old_text = "".join(old_lines[old_start - 1 : old_end])
    new_text = "".join(new_lines[new_start - 1 : new_start - 1 + new_count])
    text = "".join([*preceding_lines, old_text, *old_lines[old_end:]])
    while text.find(old_text) != text.rfind(old_text):
        prefix = preceding_lines.pop() if preceding_lines else ""
        suffix = "".join(old_lines[old_end : old_end + 1])
        old_end += 1
        old_text = prefix + old_text + suffix
        new_text = prefix + new_text + suffix
    return {"oldText": old_text, "newText": new_text}


def _iter_calls(change):
    """Yield the name and the arguments of each tool call that makes change. Each hunk, with its context, is an edit."""
    yield "write_file", {"path": change.path, "content": change.new}
    new_lines = re.findall(r".*\n|.+", change.new)
    if change.old is None:
        added_lines = "".join(f"+{line}" for line in new_lines).removesuffix("\n")
        yield "apply_patch", {"patch": f"*** Begin Patch\n*** Add File: {change.path}\n{added_lines}\n*** End Patch\n"}
        return
    yield "apply_patch", {"patch": f"--- a/{change.path}\n+++ b/{change.path}\n{change.hunks}"}
    old_lines = re.findall(r".*\n|.+", change.old)
    edits = [_build_edit(old_lines, new_lines, bounds) for bounds in _HUNK_HEADER.findall(change.hunks)]
    yield "edit_file", {"path": change.path, "edits": edits}
    prefix_count, suffix_count = count_common_lines(old_lines, new_lines)
    if prefix_count + suffix_count == len(old_lines):
        text = "".join(new_lines[prefix_count : len(new_lines) - suffix_count])
        yield "insert_file", {"path": change.path, "text": text, "line": prefix_count + 1}


def replay_commits(repository, commit_count):
    """Replay each text file that the last commit_count commits add or change, in memory, and return the report."""
    report = ReplayReport()
    for change in _iter_file_changes(repository, commit_count):
        for tool, arguments in _iter_calls(change):
            service = memory_service({} if change.old is None else {change.path: change.old})
            # A long file is read in pages first, as a model would, which arms the check for a truncated read.
            offset = 0
            while offset is not None and tool == "write_file":
                offset = service.read_file(change.path, offset=offset).data.get("next_offset")
            result = service.call(tool, arguments)
            if result.error and result.error.kind != "unsafe_content":
                report.other_error_counts[tool] += 1
                continue
            report.call_counts[tool] += 1
            messages = [result.error.message] if result.error else result.data["warnings"]
            if messages:
                (report.rejection_counts if result.error else report.warning_counts)[tool] += 1
                report.findings.append(f"{change.commit[:10]} {tool} {change.path}: {messages[0]}")
    return report
