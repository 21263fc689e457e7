"""Text replies of the tools that change files, and of the history. A path that the caller passed is not repeated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .formatting import (
    Reply,
    escape_controls,
    format_count,
    format_line_ranges,
    format_path,
    format_version,
    iter_diff_lines,
    iter_page_notes,
    iter_warning_lines,
    join_fields,
    shorten_change_id,
)

_MAX_LISTED_PATHS = 12
_MAX_LISTED_DIRECTORIES = 6
_EXAMPLE_PATH_COUNT = 3
_MAX_SUMMARY_CHARS = 80
_NO_CHANGE_PREFIX = "Nothing was changed"


class _ChangedPath(NamedTuple):
    path: str
    suffix: str = ""
    replacement_count: int = 0


def render_write(reply: Reply, base: str | None) -> Iterator[str]:
    """For write_file."""
    [operation] = reply["operations"]
    verb = "Replaced" if operation["replaced"] else "Created"
    return _render_change(reply, base, f"{verb} {format_path(operation['path'], base)}")


def render_edit(reply: Reply, base: str | None) -> Iterator[str]:
    """For edit_file and insert_file."""
    [operation] = reply["operations"]
    outcome = f"Changed {format_line_ranges(operation['changed_lines'])}" if operation["changed_lines"] else "Done"
    if "replacements" in operation:
        outcome += f" ({format_count(operation['replacements'], 'replacement')})"
    return _render_change(reply, base, outcome)


def render_patch(reply: Reply, base: str | None) -> Iterator[str]:
    """For apply_patch."""
    counts = {key.removeprefix("files_"): count for key, count in reply["summary"].items() if key.startswith("files_")}
    outcome = "Files: " + join_fields(*(f"{count} {verb}" for verb, count in counts.items() if count))
    details = [
        join_fields(
            format_path(each.get("new_path", each["path"]), base),
            format_line_ranges(each.get("changed_lines", [])),
            format_version(each),
        )
        for each in reply["operations"]
        if each.get("changed_lines")
    ]
    return _render_change(reply, base, outcome, details if len(details) <= _MAX_LISTED_PATHS else [])


def render_replace(reply: Reply, base: str | None) -> Iterator[str]:
    """For replace_text."""
    summary = reply["summary"]
    outcome = (
        f"{format_count(summary['replacements'], 'replacement')} in {format_count(summary['files_updated'], 'file')}"
    )
    paths = [
        _ChangedPath(each["path"], f" {each['replacements']}", each["replacements"]) for each in reply["operations"]
    ]
    details = list(_summarize_paths(paths, summary["files_updated"], base))
    details += [f"# skipped {format_path(path, base)}: {reason}" for path, reason in reply["skipped"].items()]
    if omitted_count := summary["files_skipped"] - len(reply["skipped"]):
        details.append(f"# skipped {omitted_count} more")
    return _render_change(reply, base, outcome, details)


def render_entry_change(reply: Reply, base: str | None) -> Iterator[str]:
    """For create_directory, move_file, copy_file and delete_file."""
    operations = reply["operations"]
    summary = reply["summary"]
    verb = next(iter(summary)).rpartition("_")[2]
    file_count = summary.get(f"files_{verb}", 0)
    directory_count = summary.get(f"directories_{verb}", 0)
    outcome = verb.capitalize() if file_count or directory_count else "It exists already"
    if file_count + directory_count > 1:
        file_noun = "entry" if verb == "moved" else "file"  # files_moved counts directories too
        nouns = {file_noun: file_count, "directory": directory_count}
        outcome += " " + " and ".join(format_count(count, noun) for noun, count in nouns.items() if count)
    if any(each.get("replaced") for each in operations):
        outcome += ", overwriting"
    details: Iterable[str] = ()
    if "matches" in summary:
        details = _summarize_paths([_ChangedPath(each["path"]) for each in operations], summary["matches"], base)
    return _render_change(reply, base, outcome, details)


def render_mode_change(reply: Reply, base: str | None) -> Iterator[str]:
    """For set_file_mode."""
    [operation] = reply["operations"]
    return _render_change(reply, base, f"Mode {operation['old_mode']} -> {operation['mode']}")


def render_undo(reply: Reply, base: str | None) -> Iterator[str]:
    """For undo."""
    summary = reply["summary"]
    outcome = f"Undid {format_count(summary.get('changes_undone', 1), 'change')}"
    paths = [
        _ChangedPath(each.get("new_path", each["path"]), " (deleted)" if each["type"] == "delete" else "")
        for each in reply["operations"]
    ]
    return _render_change(reply, base, outcome, _summarize_paths(paths, summary["paths_changed"], base))


def render_change_list(reply: Reply, base: str | None) -> Iterator[str]:
    """For list_changes. Beside a diff, which names the files, each change is only its id and its tool."""
    yield from iter_page_notes(reply, base)
    if "diff" in reply:
        yield "# changes: " + join_fields(
            *(f"{shorten_change_id(each['change_id'])} {each['tool']}" for each in reply["changes"])
        )
        yield from iter_diff_lines(reply, base)
        return
    for change in reply["changes"]:
        paths = [format_path(path, base) for path in change["paths"]]
        more = f"{change['more_paths']} more" if "more_paths" in change else ""
        action = (
            escape_controls(change["summary"][:_MAX_SUMMARY_CHARS]) + ":"
            if change["tool"] == "undo"
            else change["tool"]
        )
        yield f"{shorten_change_id(change['change_id'])} {change['time']} {action} {join_fields(*paths, more)}"
    if not reply["changes"]:
        yield "# no changes"


def _render_change(reply: Reply, base: str | None, outcome: str, details: Iterable[str] = ()) -> Iterator[str]:
    change_id = f"change {shorten_change_id(reply['change_id'])}" if reply.get("change_id") else ""
    warnings = []
    for warning in reply["warnings"]:
        if warning.startswith(_NO_CHANGE_PREFIX):
            outcome = warning.removesuffix(".")
        else:
            warnings.append(warning)
    yield "Dry run: " * reply["dry_run"] + join_fields(outcome, format_version(reply), change_id)
    yield from iter_warning_lines({"warnings": warnings}, base)
    yield from details
    yield from iter_diff_lines(reply, base)


def _summarize_paths(paths: Sequence[_ChangedPath], total_count: int, base: str | None) -> Iterator[str]:
    """List a few paths, or else their directories or some examples. `paths` can be the first of `total_count`."""
    paths_by_directory = defaultdict(list)
    for each in paths:
        paths_by_directory[each.path.rpartition("/")[0] or "/"].append(each)
    if len(paths) == total_count > _MAX_LISTED_PATHS and len(paths_by_directory) > 1:
        directories = sorted(paths_by_directory, key=lambda each: -len(paths_by_directory[each]))
        listed_count = 0
        for directory in directories[:_MAX_LISTED_DIRECTORIES]:
            listed_count += len(paths_by_directory[directory])
            yield _describe_directory(directory, paths_by_directory[directory], base)
    else:
        listed_count = len(paths) if total_count <= _MAX_LISTED_PATHS else _EXAMPLE_PATH_COUNT
        yield from (format_path(each.path, base) + each.suffix for each in paths[:listed_count])
    if total_count > listed_count:
        yield f"# and {total_count - listed_count} more"


def _describe_directory(directory: str, paths: Sequence[_ChangedPath], base: str | None) -> str:
    name = format_path(directory.rstrip("/") + "/", base) or "./"
    if replacement_count := sum(each.replacement_count for each in paths):
        return f"{name} {replacement_count} in {format_count(len(paths), 'file')}"
    return f"{name} {format_count(len(paths), 'entry')}"
