"""Makes the reply to a tool call fit in `max_reply_bytes`, as it is encoded on the wire."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from mcp.types import CallToolResult, TextContent
from pydantic_core import to_json

from ...application.error_formats import make_read_error_format
from ...application.operation import Operation
from ...application.results import FileResult, ImageResult, JsonObject
from ...domain.errors import FileError
from .tool_results import ReplyFormat, build_image_result, build_json_result, build_text_result

CallFunction = Callable[[JsonObject], FileResult[Any] | ImageResult]
"""Runs one tool with the given arguments."""

_ENVELOPE_BYTES = 400  # the keys of the message, the server's name in `_meta`, and the framing of an SSE event
_MAX_BYTES_PER_CHAR = 12  # a character outside the BMP, as two escapes
_PAGE_SIZE_PARAMETERS = ("max_chars", "limit")
_PAGE_FILL_RATIO = 0.97
_MIN_SHORTENED_CHARS = 40  # keeps a change_id and a version whole
_CHARS_PER_LIST_ITEM = 100
_READ_ERRORS = make_read_error_format("read")


class ReplyLimit(NamedTuple):
    """The limit and the encoding for the reply to one request."""

    max_bytes: int
    reply_format: ReplyFormat
    request_id: object = None
    escapes_non_ascii: bool = False  # whether the transport writes each such character as \uXXXX

    def get_available_bytes(self) -> int:
        """Return the number of bytes that the content and the metadata can have."""
        return self.max_bytes - _ENVELOPE_BYTES - _MAX_BYTES_PER_CHAR * len(str(self.request_id))

    def measure_reply(self, reply: CallToolResult) -> int:
        """Return the encoded size of the content and the metadata of `reply`."""
        values = [reply.meta, *(block.text for block in reply.content if block.type == "text")]
        encoded = json.dumps(values) if self.escapes_non_ascii else to_json(values)
        return len(encoded) + sum(len(block.data) for block in reply.content if block.type == "image")

    def is_exceeded_by(self, reply: CallToolResult) -> bool:
        """Return whether `reply` is too large. A short text is not encoded to find out."""
        available_bytes = self.get_available_bytes()
        char_count = len(str(reply.meta)) + len(_get_text(reply))
        if len(reply.content) == 1 and char_count * _MAX_BYTES_PER_CHAR < available_bytes:
            return False
        return self.measure_reply(reply) > available_bytes


def build_reply(
    result: FileResult[Any] | ImageResult,
    operation: Operation[Any],
    arguments: JsonObject,
    repeat_call: CallFunction,
    limit: ReplyLimit,
) -> CallToolResult:
    """Return the `result` of a call within `limit`. Only a read-only `operation` is repeated, for a smaller result."""
    if isinstance(result, ImageResult):
        return _fit_image(result, arguments, repeat_call, limit)
    if result.failed or operation.effect != "read_only":
        return _shorten_result(result, limit)
    return _fit_page(result, operation, arguments, repeat_call, limit)


def _encode_result(result: FileResult[Any], limit: ReplyLimit) -> CallToolResult:
    if limit.reply_format == "text":
        return build_text_result(result.to_text(), result.failed)
    return build_json_result(result)


def _get_text(reply: CallToolResult) -> str:
    block = reply.content[0]
    assert isinstance(block, TextContent)
    return block.text


def _fit_image(
    result: ImageResult, arguments: JsonObject, repeat_call: CallFunction, limit: ReplyLimit
) -> CallToolResult:
    reply = build_image_result(result, arguments)
    if not limit.is_exceeded_by(reply):
        return reply
    note = f"It was scaled or compressed to fit max_reply_bytes ({limit.max_bytes}); pass crop to see details."
    without_data = build_image_result(result._replace(info=result.info._replace(data=b"")), arguments, note)
    # The allowance covers a text and metadata that grow, and Base64 makes 4 bytes of 3.
    max_bytes = (limit.get_available_bytes() - limit.measure_reply(without_data) - 100) * 3 // 4
    if max_bytes < 1:
        return _build_too_large_reply(arguments, limit)
    max_bytes = min(max_bytes, result.info.size)
    scaled = repeat_call(
        arguments | {"max_bytes": max_bytes, "max_dimension": max(result.info.width, result.info.height)}
    )
    if isinstance(scaled, ImageResult):
        return build_image_result(scaled, arguments, note)
    return _shorten_result(scaled, limit)


def _fit_page(
    result: FileResult[Any],
    operation: Operation[Any],
    arguments: JsonObject,
    repeat_call: CallFunction,
    limit: ReplyLimit,
) -> CallToolResult:
    """Lower the page size until the reply fits. The tool itself then says how to continue."""
    reply = _encode_result(result, limit)
    if not limit.is_exceeded_by(reply):
        return reply
    properties = operation.schema["properties"]
    parameter = next((name for name in _PAGE_SIZE_PARAMETERS if name in properties), None)
    if parameter is None:
        return _shorten_result(result, limit)
    page_size = int(arguments.get(parameter) or properties[parameter].get("default") or limit.max_bytes)
    previous_bytes = None
    while (reply_bytes := limit.measure_reply(reply)) > limit.get_available_bytes():
        if page_size == 1:
            return _build_too_large_reply(arguments, limit)
        ratio = _PAGE_FILL_RATIO * limit.get_available_bytes() / reply_bytes
        if reply_bytes == previous_bytes:  # the page size did not yet limit the reply
            ratio = min(ratio, 0.5)
        previous_bytes = reply_bytes
        page_size = max(1, int(min(page_size, len(_get_text(reply))) * ratio))
        page = repeat_call(arguments | {parameter: page_size})
        assert isinstance(page, FileResult)
        if page.failed:
            return _shorten_result(page, limit)
        reply = _encode_result(page, limit)
    return reply


def _build_too_large_reply(arguments: JsonObject, limit: ReplyLimit) -> CallToolResult:
    message = (
        f"The smallest reply to this call exceeds the server's max_reply_bytes ({limit.max_bytes}). "
        "Request less, such as fewer context lines."
    )
    return _shorten_result(_READ_ERRORS(FileError("too_large", message, limit=limit.max_bytes), arguments), limit)


def _shorten_result(result: FileResult[Any], limit: ReplyLimit) -> CallToolResult:
    """Cut the longest strings and lists until the reply fits. The keys, and so the outcome, are kept."""
    if limit.reply_format == "text":
        return _shorten_text(result, limit)
    reply = build_json_result(result)
    max_chars = limit.max_bytes
    while limit.is_exceeded_by(reply):
        data = _shorten_value(result.data, max_chars)
        metadata = _shorten_value(result.metadata, max_chars)
        is_minimal = max_chars < _MIN_SHORTENED_CHARS
        if is_minimal:
            data = {key: value for key, value in data.items() if key == "change_id" or isinstance(value, bool)}
            metadata = {}
        data["shortened"] = f"Long texts and lists were cut to fit max_reply_bytes ({limit.max_bytes})."
        reply = build_json_result(FileResult(data, metadata, result.error))
        if is_minimal:
            break
        max_chars = max_chars * 2 // 3
    return reply


def _shorten_text(result: FileResult[Any], limit: ReplyLimit) -> CallToolResult:
    """Cut the end. The outcome and the change id are on the first line."""
    text = result.to_text()
    reply = build_text_result(text, result.failed)
    while text and limit.is_exceeded_by(reply):
        text = text[: min(limit.max_bytes, len(text) * 3 // 4)]
        reply = build_text_result(f"# cut to fit max_reply_bytes ({limit.max_bytes})\n{text}…", result.failed)
    return reply


def _shorten_value(value: Any, max_chars: int) -> Any:
    if isinstance(value, str) and len(value) > max(max_chars, _MIN_SHORTENED_CHARS):
        return value[:max_chars] + "…"
    if isinstance(value, list | tuple):
        return [_shorten_value(item, max_chars) for item in value[: 1 + max_chars // _CHARS_PER_LIST_ITEM]]
    if isinstance(value, dict):
        shortened = {key: _shorten_value(item, max_chars) for key, item in value.items()}
        if "truncated" in value and shortened.get("content") != value.get("content"):
            shortened["truncated"] = True
        return shortened
    return value
