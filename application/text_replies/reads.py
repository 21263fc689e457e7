"""Text replies of the tools that read files. A header is exactly one line, and all that follows it is content."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count

from .formatting import (
    Reply,
    escape_controls,
    format_count,
    format_line_ranges,
    format_message,
    format_path,
    format_version,
    join_fields,
    quote_name,
    shorten_path,
)

_CONTINUATION_PREFIX = "max_chars was reached. For more, repeat the call with "
_SEPARATOR = re.compile(r"==(\d*)> ")

# Any other key is shown with its value.
_READ_KEYS = (
    *("path", "size", "size_formatted", "version", "content", "truncated", "hint", "message"),
    *("total_chars", "chars_read", "total_bytes", "bytes_read", "total_lines", "lines_read", "line_range"),
    *("total_content_chars", "returned_chars", "next_offset", "next_start_line", "next_char_offset"),
    *("format", "page_unit", "total_pages", "sheets"),
)


def render_read(reply: Reply, base: str | None) -> Iterator[str]:
    """For read_file."""
    if "rotated_path" in reply:
        reply = {**reply, "rotated_path": shorten_path(reply["rotated_path"], base)}
    yield _format_header(reply, _format_extent(reply), format_version(reply))
    yield reply["content"]


def render_document(reply: Reply, base: str | None) -> Iterator[str]:
    """For read_document. The sheets are listed only if their labels may not all be in the content."""
    page_count = format_count(reply["total_pages"], reply["page_unit"]) if "page_unit" in reply else ""
    has_all_sheets = all(name in reply["content"] for name in reply.get("sheets", ()))
    sheets = "" if has_all_sheets else f" ({', '.join(map(quote_name, reply['sheets']))})"
    yield _format_header(reply, reply["format"], page_count + sheets, _format_extent(reply))
    yield reply["content"]


def render_multiple_reads(reply: Reply, base: str | None) -> Iterator[str]:
    """For read_multiple_files. Each content is followed by one LF that is not part of it."""
    separator = _choose_separator([entry.get("content", "") for entry in reply["files"]])
    if "next_index" in reply:
        yield f"# truncated; repeat with paths[{reply['next_index']}:]"
    for entry in reply["files"]:
        if "content" not in entry:
            yield f"{separator}{entry['kind']}: {format_path(entry['path'], base)}: {_format_cause(entry, base)}"
            continue
        continuation = f"truncated; read_file offset={entry['next_offset']}" if entry["truncated"] else ""
        path = format_path(entry["path"], base)
        yield separator + join_fields(path, format_version(entry), continuation, entry.get("hint", ""))
        yield entry["content"]


def render_file_info(reply: Reply, base: str | None) -> Iterator[str]:
    """For get_file_info."""
    hidden_keys = ("path", "kind", "size", "version", "accessed")
    size = "" if reply["kind"] == "directory" else f"{reply['size']} bytes"  # a directory's is not that of its content
    yield join_fields(reply["kind"], size, format_version(reply), *_iter_fields(reply, hidden_keys))


def _format_header(reply: Reply, *fields: str) -> str:
    message = reply.get("message", "")
    if message.startswith(_CONTINUATION_PREFIX):
        message = "truncated; repeat with " + message.removeprefix(_CONTINUATION_PREFIX)
    header = join_fields(*fields, *_iter_fields(reply, _READ_KEYS), message.removesuffix("."))
    return "# " + escape_controls(header + _format_hint(reply))


def _format_hint(reply: Reply) -> str:
    hint = reply.get("hint", "")
    if hint.startswith("read_outline"):
        return " or use read_outline"
    is_first_page = reply["truncated"] and reply.get("next_offset") == reply.get("chars_read")
    if is_first_page and hint.startswith("offset and limit"):  # max_chars split the line, not the caller's range
        return ""
    return f". {hint}" if hint else ""


def _format_extent(reply: Reply) -> str:
    if "line_range" in reply:
        total = f" of {reply['total_lines']}" if reply.get("total_lines") is not None else ""
        return format_line_ranges([reply["line_range"]]) + total if reply["line_range"] else f"0{total} lines"
    for unit in ("chars", "bytes"):
        if f"total_{unit}" in reply:
            read_count = reply[f"{unit}_read"]
            total_count = reply[f"total_{unit}"]
            return f"{total_count} {unit}" if read_count == total_count else f"{read_count} of {total_count} {unit}"
    return format_count(reply["lines_read"], "new line") if "lines_read" in reply else ""


def _iter_fields(reply: Reply, hidden_keys: Collection[str]) -> Iterator[str]:
    for key, value in reply.items():
        if key in hidden_keys or value is None or value == []:
            continue
        if isinstance(value, bool):
            yield key if value else f"{key} no"
        elif isinstance(value, list):
            yield f"{key} {escape_controls(' '.join(map(str, value)))}"
        else:
            yield f"{key} {quote_name(str(value))}"


def _format_cause(entry: Reply, base: str | None) -> str:
    return format_message(entry["message"].removeprefix(entry["path"] + " "), base)


def _choose_separator(contents: Sequence[str]) -> str:
    """Return "==> ", or else "==2> " and so on: the first that no content has."""
    used_numbers = {number for content in contents for number in _SEPARATOR.findall(content)}
    if not used_numbers:
        return "==> "
    return next(f"=={number}> " for number in count(2) if str(number) not in used_numbers)
