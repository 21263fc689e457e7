"""The parts that text replies share."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ...domain.digests import SHORT_VERSION_CHARS

Reply = Mapping[str, Any]

_SHORT_ID_CHARS = 8
_INDENT = "  "
_DOCUMENTS_ARGUMENT = "documents=true"
# Such a name could be read as a note, a quoted name, a field or a symlink.
_AMBIGUOUS_NAME = re.compile(r'^[\s"#=]|\s$|: | -> ')
_GIT_HEADER = re.compile(r"^diff --git .*\n", re.MULTILINE)
_EXTENDED_GIT_HEADER = re.compile(r"^diff --git .*\n(?!--- )", re.MULTILINE)


class TreeLine(NamedTuple):
    """An entry of an indented tree. A directory's path ends in a slash."""

    path: str
    suffix: str = ""


def escape_controls(text: str) -> str:
    """Escape what could end a line or hide text. The bytes of a name that is not UTF-8 are left to the server."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or "\udc80" <= each <= "\udcff" else json.dumps(each)[1:-1] for each in text
    )


def quote_name(name: str) -> str:
    """Return `name` as it is, or as a JSON string if it is odd."""
    if escape_controls(name) == name and not _AMBIGUOUS_NAME.search(name):
        return name
    return format_json_string(name)


def format_json_string(text: str) -> str:
    """Return `text` as a JSON string that has only printable characters."""
    return escape_controls(json.dumps(text, ensure_ascii=False))


def shorten_path(path: str, base: str | None) -> str:
    """Return `path` relative to `base` if it is inside it."""
    if base and path.startswith(base + "/"):  # never under a filesystem's root, where absolute paths are clearer
        path = path[len(base) + 1 :]
        path = "./" + path if path.startswith("~") else path
    return "." if path == base else path


def format_path(path: str, base: str | None) -> str:
    """Return the short form of `path`, quoted if necessary."""
    return quote_name(shorten_path(path, base))


def format_message(message: str, base: str | None) -> str:
    """Return `message` on one line, with relative paths."""
    if base and not base.endswith("/"):
        message = re.sub(rf"(?<![^\s'\"(]){re.escape(base)}/(?=[^\s~])", "", message)
    return escape_controls(message)


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 file" or "2 directories"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun[:-1]}ies" if noun.endswith("y") else f"{count} {noun}s"


def format_version(reply: Reply) -> str:
    """Return the short version of `reply`, or "" if it has none."""
    return f"version {reply['version'][:SHORT_VERSION_CHARS]}" if reply.get("version") else ""


def format_line_ranges(ranges: Sequence[str]) -> str:
    """Return, for example, "line 3" for ["3-3"], and "lines 3 7-9" for ["3-3", "7-9"]."""
    short_ranges = ["-".join(dict.fromkeys(each.split("-"))) for each in ranges]
    if len(short_ranges) == 1 and "-" not in short_ranges[0]:
        return f"line {short_ranges[0]}"
    return "lines " + " ".join(short_ranges) if ranges else ""


def shorten_change_id(change_id: str) -> str:
    """Return the form of `change_id` that text replies show. The tools accept it."""
    return change_id[-_SHORT_ID_CHARS:]


def join_fields(*parts: str) -> str:
    """Join the parts of a header that are not empty."""
    return ", ".join(filter(None, parts))


def iter_warning_lines(reply: Reply, base: str | None) -> Iterator[str]:
    """Yield one line for each warning of `reply`."""
    for warning in reply.get("warnings", ()):
        yield f"# warning: {format_message(warning, base)}"


def iter_page_notes(reply: Reply, base: str | None) -> Iterator[str]:
    """Yield the lines that precede the items of a paginated reply."""
    if reply.get("base", base) != base:
        yield f"# in {format_path(reply['base'], base)}"
    if reply.get("next_cursor"):
        yield f"# truncated; repeat the call with cursor={reply['next_cursor']}"
    if skipped := reply.get("skipped"):
        counts = ", ".join(f"{count} {reason}" for reason, count in skipped.items())
        has_advice = any(_DOCUMENTS_ARGUMENT in warning for warning in reply.get("warnings", ()))
        yield f"# skipped: {counts}" + (
            f"; pass {_DOCUMENTS_ARGUMENT}" if "document" in skipped and not has_advice else ""
        )
    yield from iter_warning_lines(reply, base)


def iter_diff_lines(reply: Reply, base: str | None) -> Iterator[str]:
    """Yield the diff of `reply`, which must be the last part of the text."""
    if diff := reply.get("diff"):
        if diff.get("temp_file"):
            yield f"# diff truncated; read_file {format_path(diff['temp_file'], base)} offset={len(diff['content'])}"
        yield _remove_git_headers(diff["content"]) or "# no differences"


def _remove_git_headers(diff: str) -> str:
    """They only repeat the paths, unless one has a mode or a rename: then all are needed to delimit the files."""
    return diff if _EXTENDED_GIT_HEADER.search(diff) else _GIT_HEADER.sub("", diff)


def iter_tree_lines(lines: Iterable[TreeLine]) -> Iterator[str]:
    """Yield each entry under its directory, which gets a line of its own if consecutive entries share it."""
    open_directories: list[str] = []
    for (path, suffix), next_line in pairwise(chain(lines, [TreeLine("")])):
        while open_directories and not path[:-1].startswith(open_directories[-1]):
            open_directories.pop()
        prefix = open_directories[-1] if open_directories else ""
        parent = path[: path.rstrip("/").rfind("/") + 1]
        if parent != prefix and next_line.path.startswith(parent) and next_line.path != parent:
            yield _INDENT * len(open_directories) + quote_name(parent[len(prefix) :])
            open_directories.append(parent)
            prefix = parent
        yield _INDENT * len(open_directories) + quote_name(path[len(prefix) :]) + suffix
        if path.endswith("/"):
            open_directories.append(path)
