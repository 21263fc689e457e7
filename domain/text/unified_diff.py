"""Formats unified diffs from a revision's spans. Only the lines that a span touches are compared."""

from collections.abc import Iterator
from typing import NamedTuple

from ..ports import EntryKind
from .line_comparison import iter_differences
from .lines import LF, count_newlines, find_line_end, find_line_start, split_lines
from .revision import Revision, Span

_CONTEXT_LINES = 3
_C_ESCAPES = {ord("\t"): "\\t", ord("\n"): "\\n", ord("\r"): "\\r", ord('"'): '\\"', ord("\\"): "\\\\"}


class DiffSide(NamedTuple):
    """The name and git mode of a file before or after a change."""

    name: str
    git_mode: str


class _DiffBlock(NamedTuple):
    start: int  # with `end`, whole lines of the old text
    end: int
    added_lines: list[bytes]


def format_unified_diff(revision: Revision, old_name: str | None, new_name: str | None) -> str:
    """Return the diff of `revision`, or "" if nothing changed. A name is None for an added or deleted file."""
    hunks = b"".join(_iter_hunk_lines(revision.old, list(_iter_diff_blocks(revision)))).decode(errors="replace")
    if not hunks:
        return ""
    return f"--- {_format_label('a/', old_name)}\n+++ {_format_label('b/', new_name)}\n{hunks}"


def format_git_diff(revision: Revision, old: DiffSide | None, new: DiffSide | None, is_copy: bool) -> str:
    """Return the diff with git's headers for additions, deletions, renames, copies and mode changes."""
    headers = []
    if old and new:
        if old.git_mode != new.git_mode:
            headers += [f"old mode {old.git_mode}", f"new mode {new.git_mode}"]
        if old.name != new.name:
            verb = "copy" if is_copy else "rename"
            headers += [f"{verb} from {quote_name(old.name)}", f"{verb} to {quote_name(new.name)}"]
    elif new:
        headers.append(f"new file mode {new.git_mode}")
    elif old:
        headers.append(f"deleted file mode {old.git_mode}")
    body = format_unified_diff(revision, old.name if old else None, new.name if new else None)
    if not headers and not body:
        return ""
    names = [side.name for side in (old, new) if side]
    title = f"diff --git {_add_prefix('a/', names[0])} {_add_prefix('b/', names[-1])}"
    return "\n".join([title, *headers, body])


def get_git_mode(kind: EntryKind, mode: int) -> str:
    """Return the mode that git records for a file or a symlink."""
    if kind == "symlink":
        return "120000"
    return "100755" if mode & 0o100 else "100644"


def quote_name(name: str) -> str:
    """Quote `name` as git does, so that no file name can start a line of its own."""
    if name.isprintable() and '"' not in name and "\\" not in name:
        return name
    return '"' + "".join(map(_escape_byte, name.encode(errors="surrogateescape"))) + '"'


def _escape_byte(byte: int) -> str:
    if byte in _C_ESCAPES:
        return _C_ESCAPES[byte]
    return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"


def _format_label(prefix: str, name: str | None) -> str:
    if name is None:
        return "/dev/null"
    return _add_prefix(prefix, name) + ("\t" if " " in name else "")  # the tab shows `patch` where the name ends


def _add_prefix(prefix: str, name: str) -> str:
    is_absolute = name.startswith("/") or name[1:3] == ":/"
    return quote_name(name if is_absolute else prefix + name)


def _iter_whole_line_spans(revision: Revision) -> Iterator[Span]:
    """Yield the spans extended to whole lines of both texts, and merged where they then overlap."""
    old = revision.old
    merged: Span | None = None
    for span in revision.spans:
        if merged and span.start >= merged.end and merged.end < len(old):
            yield merged
            merged = None
        if not merged:
            column = span.start - find_line_start(old, span.start)
            merged = Span(span.start - column, -1, span.new_start - column, -1)
        end = find_line_end(old, span.end) if span.end >= merged.end else merged.end
        merged = Span(merged.start, end, merged.new_start, span.new_end + end - span.end)
    if merged:
        yield merged._replace(new_end=min(merged.new_end, revision.size))


def _iter_diff_blocks(revision: Revision) -> Iterator[_DiffBlock]:
    for span in _iter_whole_line_spans(revision):
        old_lines = split_lines(revision.old[span.start : span.end])
        new_lines = split_lines(revision.new[span.new_start : span.new_end])
        offset = span.start
        line_index = 0
        for old_range, new_range in iter_differences(old_lines, new_lines):
            start = offset + sum(map(len, old_lines[line_index : old_range.start]))
            offset = start + sum(map(len, old_lines[old_range.start : old_range.stop]))
            line_index = old_range.stop
            yield _DiffBlock(start, offset, new_lines[new_range.start : new_range.stop])


def _group_into_hunks(old: bytes, blocks: list[_DiffBlock]) -> list[list[_DiffBlock]]:
    """Blocks whose context lines would touch share a hunk."""
    groups: list[list[_DiffBlock]] = []
    for block in blocks:
        if groups and block.start <= _skip_lines(old, groups[-1][-1].end, 2 * _CONTEXT_LINES):
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _iter_hunk_lines(old: bytes, blocks: list[_DiffBlock]) -> Iterator[bytes]:
    line_index = 0
    counted_offset = 0
    line_growth = 0
    for group in _group_into_hunks(old, blocks):
        offset = group[0].start
        for _ in range(_CONTEXT_LINES):
            offset = find_line_start(old, offset - 1) if offset else 0
        line_index += count_newlines(old, counted_offset, offset)
        counted_offset = offset

        body: list[bytes] = []
        old_count = 0
        new_count = 0
        hunk_end = _skip_lines(old, group[-1].end, _CONTEXT_LINES)
        for block in [*group, _DiffBlock(hunk_end, hunk_end, [])]:  # the empty block adds the trailing context
            context_lines = split_lines(old[offset : block.start])
            removed_lines = split_lines(old[block.start : block.end])
            body += _prefix_lines(b" ", context_lines)
            body += _prefix_lines(b"-", removed_lines)
            body += _prefix_lines(b"+", block.added_lines)
            old_count += len(context_lines) + len(removed_lines)
            new_count += len(context_lines) + len(block.added_lines)
            offset = block.end

        old_range = _format_range(line_index, old_count)
        new_range = _format_range(line_index + line_growth, new_count)
        yield b"@@ -%s +%s @@\n" % (old_range, new_range)
        yield from body
        line_growth += new_count - old_count


def _skip_lines(data: bytes, offset: int, line_count: int) -> int:
    for _ in range(line_count):
        offset = find_line_end(data, offset)
    return offset


def _prefix_lines(prefix: bytes, lines: list[bytes]) -> list[bytes]:
    prefixed_lines = [prefix + line for line in lines]
    if lines and not lines[-1].endswith(LF):
        prefixed_lines.append(b"\n\\ No newline at end of file\n")
    return prefixed_lines


def _format_range(line_index: int, line_count: int) -> bytes:
    if line_count == 1:
        return b"%d" % (line_index + 1)
    return b"%d,%d" % (line_index + bool(line_count), line_count)
