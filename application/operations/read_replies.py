"""The reply type of read_file, and its forms for binary content and for a followed log."""

from typing import TypedDict

from ...domain.services.read import FileBytes, FollowedLines, RangeRequest, Rotation

_LOST_LINES_HINT = (
    "The old content was not found beside this file, so any lines that were added to it after the last call are "
    "missing. read_document reads a compressed log."
)
_LONG_LINE_HINT = "This line exceeds max_chars. The next call continues it."


class _ReadFields(TypedDict):
    path: str
    size: int
    size_formatted: str
    version: str | None
    content: str
    truncated: bool


class ReadReply(_ReadFields, total=False):
    # By characters
    total_chars: int
    chars_read: int
    # By lines
    total_lines: int
    lines_read: int
    line_range: str | None
    # By bytes
    total_bytes: int
    bytes_read: int
    # From the end, or with a cursor
    follow_cursor: str
    rotation: Rotation
    rotated_path: str
    # If another call is probably the intended one
    hint: str
    # If truncated
    total_content_chars: int
    returned_chars: int
    next_offset: int
    next_start_line: int
    next_char_offset: int
    message: str


def build_read_reply(path: str, size: int, version: str | None, content: str, *, truncated: bool) -> ReadReply:
    """Return the keys that every reply has."""
    return ReadReply(
        path=path, size=size, size_formatted=_format_size(size), version=version, content=content, truncated=truncated
    )


def build_binary_reply(file: FileBytes, request: RangeRequest) -> ReadReply:
    """Return the reply for a range of bytes."""
    byte_count = len(file.range.data)
    reply = build_read_reply(file.path, file.size, file.version, file.content, truncated=file.range.is_truncated)
    reply["total_bytes"] = file.size
    reply["bytes_read"] = byte_count
    if reply["truncated"]:
        reply["next_offset"] = request.offset + byte_count
        reply["message"] = format_continuation(f"offset={reply['next_offset']}", request, byte_count)
    return reply


def build_follow_reply(lines: FollowedLines) -> ReadReply:
    """Return the reply for the new lines of a log. It has no version, which would require reading the whole file."""
    reply = build_read_reply(lines.path, lines.size, None, lines.text, truncated=lines.is_truncated)
    reply["lines_read"] = lines.text.count("\n")
    reply["follow_cursor"] = lines.cursor
    if lines.is_truncated:
        reply["message"] = "max_chars was reached. For more, repeat the call with this follow_cursor."
    if lines.splits_line:
        reply["hint"] = _LONG_LINE_HINT
    if lines.rotation:
        reply["rotation"] = lines.rotation
        if lines.rotated_path:
            reply["rotated_path"] = lines.rotated_path
        else:
            reply["hint"] = _LOST_LINES_HINT
    return reply


def format_continuation(next_argument: str, request: RangeRequest, returned_count: int) -> str:
    """Return the message of a truncated range."""
    limit_argument = "" if request.limit is None else f" and limit={request.limit - returned_count}"
    return f"max_chars was reached. For more, repeat the call with {next_argument}{limit_argument}."


def _format_size(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB", "TB"):
        if size < 1024 or unit == "TB":
            break
        size /= 1024
    return f"{size:.2f} {unit}" if size else "0 B"
