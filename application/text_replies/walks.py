"""Text replies of the tools that walk a tree. Notes start with "#", and a name that does is quoted."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .formatting import (
    Reply,
    TreeLine,
    format_json_string,
    format_version,
    iter_page_notes,
    iter_tree_lines,
    quote_name,
)

_LINE_NUMBER_PREFIX = re.compile(r"\d+[ :-]")
_ONE_LINE_RANGE = re.compile(r"^( *(\d+))-\2 ")
_REDUNDANT_KIND = re.compile(
    r"^( *[\d-]+ )(?:(?:function|method) (?=(?:\w+ )*(?:def|fn|fun|func|function) )|heading (?=#))"
)


def render_listing(reply: Reply, base: str | None) -> Iterator[str]:
    """For list_directory. A number after a name is a size in bytes."""
    return _render_page(reply, base, _iter_entry_lines(list(map(_describe_entry, reply["entries"]))), "empty")


def render_found_files(reply: Reply, base: str | None) -> Iterator[str]:
    """For search_files."""
    if "duplicates" in reply:
        return _render_page(reply, base, _iter_duplicate_lines(reply), "no duplicates")
    lines = map(TreeLine, reply["files"])
    if "sizes" in reply:
        lines = map(TreeLine, reply["files"], (f" {size}" for size in reply["sizes"]))
    return _render_page(reply, base, _iter_entry_lines(list(lines)))


def render_found_text(reply: Reply, base: str | None) -> Iterator[str]:
    """For search_text."""
    if "files" in reply:
        return render_found_files(reply, base)
    if "counts" in reply:
        lines = (TreeLine(path, f" {line_count}") for path, line_count in reply["counts"].items())
        return _render_page(reply, base, iter_tree_lines(lines))
    return _render_page(reply, base, _iter_sections(reply, reply["matches"]))


def render_outline(reply: Reply, base: str | None) -> Iterator[str]:
    """For read_outline."""
    if "version" in reply:
        yield f"# {format_version(reply)}"
    outlines = {path: map(_shorten_definition, lines) for path, lines in reply["outlines"].items()}
    yield from _render_page(reply, base, _iter_sections(reply, outlines))


def _render_page(reply: Reply, base: str | None, lines: Iterable[str], empty_note: str = "no matches") -> Iterator[str]:
    body = list(lines)
    if not body and not reply["truncated"]:
        yield f"# {empty_note}"
    yield from iter_page_notes(reply, base)
    yield from body


def _iter_entry_lines(lines: Sequence[TreeLine]) -> Iterator[str]:
    """Directories with totals are sorted apart from their files, so indentation would show only some of those."""
    if any(line.suffix and line.path.endswith("/") for line in lines):
        return (quote_name(line.path) + line.suffix for line in lines)
    return iter_tree_lines(lines)


def _iter_sections(reply: Reply, lines_by_path: Mapping[str, Iterable[str]]) -> Iterator[str]:
    """Each line starts with a line number, and a path that could pass for one is quoted."""
    for path, lines in lines_by_path.items():
        if reply["path"] not in (path, f"{reply['base'].rstrip('/')}/{path}"):  # else the caller named this file
            yield format_json_string(path) if _LINE_NUMBER_PREFIX.match(path) else quote_name(path)
        yield from lines


def _shorten_definition(line: str) -> str:
    """Turn "7-7" into "7", and omit a kind that the signature implies."""
    return _REDUNDANT_KIND.sub(r"\1", _ONE_LINE_RANGE.sub(r"\1 ", line))


def _iter_duplicate_lines(reply: Reply) -> Iterator[str]:
    """The version identifies a group that continues in the next reply."""
    for group in reply["duplicates"]:
        yield f"# {group['size']} bytes, {format_version(group)}"
        yield from iter_tree_lines(map(TreeLine, group["files"]))


def _describe_entry(entry: Sequence[Any]) -> TreeLine:
    path, kind, *values = (each for each in entry if each is not None)
    if kind == "symlink":
        return TreeLine(path, " ".join([" ->", *map(quote_name, values)]) if values else " (symlink)")
    suffix = "".join(f" {value}" for value in values)
    if kind == "directory":
        return TreeLine(path.removesuffix("/") + "/", suffix)
    return TreeLine(path, suffix if kind == "file" else f" ({kind}){suffix}")
