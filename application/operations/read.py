"""The read_file tool."""

import os
from typing import Annotated, Literal

from ...domain.errors import make_argument_error
from ...domain.limits import DEFAULT_READ_CHARS
from ...domain.services.read import FileRange, FollowRequest, RangeRequest, ReadService, TextRange
from ...domain.text.binary_encodings import BINARY_ENCODINGS
from ...domain.text.encoding import UTF8
from ..error_formats import make_read_error_format
from ..extras import CODE_EXTRA
from ..operation import operation
from ..parameters import SIGNED_INTEGER, AnyEncoding, MaxChars, Parameter, PathArgument
from ..replies import build_metadata
from ..results import FileResult
from .read_replies import ReadReply, build_binary_reply, build_follow_reply, build_read_reply, format_continuation

_NUL_HINT = "The content has NULs. Pass its `encoding`, such as utf-16-le or base64; for an archive, use read_document."
_PDF_HINT = "This is a PDF. For its text, use read_document."
_OUTLINE_HINT = "read_outline lists its definitions."
_SPLIT_LINE_HINT = (
    'offset and limit count characters, and this range splits a line. For lines, pass type="lines", '
    "or start_line and end_line."
)


@operation(ReadService, effect="read_only", error_format=make_read_error_format("read"))
def read_file(
    reader: ReadService,
    path: PathArgument,
    type: Annotated[Literal["chars", "lines"], Parameter("The unit of offset and limit")] = "chars",
    offset: Annotated[int, Parameter("How many to skip")] = 0,
    limit: int | None = None,
    direction: Annotated[Literal["forward", "backward"], Parameter("backward counts from the end")] = "forward",
    max_chars: MaxChars = DEFAULT_READ_CHARS,
    *,
    start_line: Annotated[int | None, Parameter("From 1; negative counts from the end", SIGNED_INTEGER)] = None,
    end_line: Annotated[int | None, Parameter("Inclusive", SIGNED_INTEGER)] = None,
    symbol: Annotated[str | None, Parameter("Read one definition, such as Class.method")] = None,
    line_numbers: Annotated[bool, Parameter("Prefix each line with its number and a tab")] = False,
    encoding: AnyEncoding = UTF8,
    errors: Literal["strict", "replace"] = "strict",
    follow_cursor: Annotated[str | None, Parameter("From a read of the end: get the lines added since")] = None,
) -> FileResult[ReadReply]:
    """Read a text file of any size, or a range of it, exactly as it is stored. For the last 50 lines: start_line=-50.
    A truncated reply says how to continue. See also read_image and read_document."""
    request = RangeRequest(
        offset, limit, direction == "backward", max_chars, type == "lines", strict=errors == "strict"
    )
    has_line_bounds = bool(start_line or end_line or symbol)
    if follow_cursor:
        # A caller can repeat the read from the end that returned the cursor, with all of its arguments.
        is_other_range = (start_line or 0) > 0 or (end_line or -1) != -1 or offset or symbol
        if is_other_range or line_numbers or encoding in BINARY_ENCODINGS:
            raise make_argument_error("Pass follow_cursor without a range, symbol, line_numbers or binary encoding.")
        lines = reader.read_new_lines(
            os.fspath(path), FollowRequest(follow_cursor, max_chars, encoding, request.strict)
        )
        return FileResult(build_follow_reply(lines), build_metadata("read", lines.path))
    if encoding in BINARY_ENCODINGS:
        if has_line_bounds or request.by_lines or line_numbers:
            raise make_argument_error(f"encoding={encoding!r} has no lines. Pass offset and limit, which count bytes.")
        file_bytes = reader.read_bytes(os.fspath(path), request, BINARY_ENCODINGS[encoding])
        return FileResult(build_binary_reply(file_bytes, request), build_metadata("read", file_bytes.path))
    if symbol:
        if end_line or offset or limit or request.backward:
            raise make_argument_error(
                "symbol selects the range. Pass it without end_line, offset, limit and direction."
            )
        request = request._replace(by_lines=True, limit=None)
        file = reader.read_symbol(
            os.fspath(path), symbol, request, start_line=start_line, line_numbers=line_numbers, codec=encoding
        )
    else:
        if has_line_bounds:
            request = _apply_line_bounds(request, start_line or 1, end_line or -1)
        file = reader.read_range(os.fspath(path), request, line_numbers=line_numbers, codec=encoding)
    return FileResult(_build_text_reply(file, request, has_line_bounds), build_metadata("read", file.path))


def _build_text_reply(file: FileRange, request: RangeRequest, has_line_bounds: bool) -> ReadReply:
    text_range = file.range
    reply = build_read_reply(file.path, file.size, file.version, file.content, truncated=text_range.is_truncated)
    if request.by_lines:
        last_line_number = text_range.first_index + text_range.returned_count
        reply["total_lines"] = text_range.total_count
        reply["lines_read"] = text_range.returned_count
        reply["line_range"] = f"{text_range.first_index + 1}-{last_line_number}" if text_range.returned_count else None
    else:
        reply["total_chars"] = text_range.total_count
        reply["chars_read"] = text_range.returned_count
    if reply["truncated"]:
        _add_continuation(reply, text_range, request, has_line_bounds)
    if hint := _get_hint(file, request, has_line_bounds):
        reply["hint"] = hint
    if file.follow_cursor:
        reply["follow_cursor"] = file.follow_cursor
    return reply


def _apply_line_bounds(request: RangeRequest, start_line: int, end_line: int) -> RangeRequest:
    """Return `request` for the lines from `start_line` to `end_line`, or for `limit` lines from `start_line`."""
    if request.offset or request.backward or (request.limit and end_line != -1):
        raise make_argument_error("Pass either start_line and end_line, or offset, limit and direction.")
    if end_line < start_line and (end_line > 0) == (start_line > 0):
        raise make_argument_error(f"end_line ({end_line}) is before start_line ({start_line}).")
    offset = start_line - 1 if start_line > 0 else start_line
    stop = end_line if end_line > 0 else end_line + 1
    return request._replace(by_lines=True, offset=offset, stop=stop or None, limit=request.limit or None)


def _get_hint(file: FileRange, request: RangeRequest, has_line_bounds: bool) -> str | None:
    if file.content.startswith("%PDF-"):
        return _PDF_HINT
    if "\0" in file.content:
        return _NUL_HINT
    is_first_page = file.range.is_truncated and not (request.offset or request.limit or has_line_bounds)
    if is_first_page and file.has_outline and not CODE_EXTRA.find_missing_module():
        return _OUTLINE_HINT
    # A multiple of max_chars is the offset that a truncated reply gave.
    is_next_page = request.offset and not request.limit and request.offset % request.max_chars == 0
    return _SPLIT_LINE_HINT if file.splits_line and file.content and not (request.by_lines or is_next_page) else None


def _add_continuation(reply: ReadReply, text_range: TextRange, request: RangeRequest, has_line_bounds: bool) -> None:
    next_offset = (request.offset if request.backward else text_range.first_index) + text_range.returned_count
    reply["total_content_chars"] = text_range.selected_chars
    reply["returned_chars"] = len(text_range.text)
    reply["next_offset"] = next_offset
    next_argument = f"offset={next_offset}"
    if has_line_bounds:
        reply["next_start_line"] = next_offset + 1
        next_argument = f"start_line={next_offset + 1}"
    if text_range.next_char_offset is None:
        reply["message"] = format_continuation(next_argument, request, text_range.returned_count)
    else:
        reply["next_char_offset"] = text_range.next_char_offset
        condition = "without start_line, end_line and symbol" if has_line_bounds else "in the same direction"
        reply["message"] = (
            f'This line exceeds max_chars. Its remainder is at type="chars", offset={text_range.next_char_offset}, '
            f"{condition}; the next line is at {next_argument}."
        )
