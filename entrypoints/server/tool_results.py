"""Converts the service's results to MCP's."""

import re
from typing import Any, Literal

from mcp.types import CallToolResult, ImageContent, TextContent
from pybase64 import b64encode_as_string
from pydantic_core import PydanticSerializationError, from_json, to_json

from ...application.json_text import format_json
from ...application.results import FileResult, ImageInfo, ImageResult, JsonObject

ReplyFormat = Literal["json", "text"]

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_BYTES = range(0xDC80, 0xDD00)

# Some model APIs reject images beyond these.
_MAX_PORTABLE_DIMENSION = 8000
_MAX_PORTABLE_IMAGE_BYTES = 3840 * 1024


def build_json_result(result: FileResult[Any]) -> CallToolResult:
    """Return one block of JSON."""
    content = TextContent(type="text", text=_encode_json(result.data))
    return CallToolResult(content=[content], _meta=from_json(_encode_json(result.metadata)), is_error=result.failed)


def build_text_result(text: str, is_error: bool) -> CallToolResult:
    """Return one block of plain text. It has no metadata, which some clients show to the model."""
    return CallToolResult(content=[TextContent(type="text", text=escape_surrogates(text))], is_error=is_error)


def build_image_result(result: ImageResult, arguments: JsonObject, note: str = "") -> CallToolResult:
    """Return a short text that ends with `note`, and the image that a call with `arguments` read."""
    info = result.info
    sentences = [f"{result.path}: {info.format}, {info.width}x{info.height}, {info.size} bytes."]
    if (info.width, info.height) != (info.original_width, info.original_height):
        sentences.append(f"The original is {info.original_width}x{info.original_height}.")
    sentences += filter(None, (_build_size_advice(info, arguments), note))
    text_content = TextContent(type="text", text=escape_surrogates(" ".join(sentences)))
    image_content = ImageContent(type="image", data=b64encode_as_string(info.data), mime_type=info.mime_type)
    metadata = {"path": result.path} | {name: value for name, value in info._asdict().items() if name != "data"}
    return CallToolResult(content=[text_content, image_content], _meta=from_json(_encode_json(metadata)))


def escape_surrogates(text: str, backslash: str = "\\") -> str:
    r"""Write each byte of a file name that is not UTF-8 as \xNN, which the path resolver decodes.

    Python represents such a byte as a lone surrogate, which no transport can encode.
    """

    def escape_surrogate(match: re.Match[str]) -> str:
        code_point = ord(match[0])
        return f"{backslash}x{code_point & 0xFF:02x}" if code_point in _ESCAPED_BYTES else "\ufffd"

    return text if text.isascii() else _SURROGATE.sub(escape_surrogate, text)


def _encode_json(data: JsonObject) -> str:
    try:
        return to_json(data).decode()  # several times faster than the standard library
    except PydanticSerializationError:
        return escape_surrogates(format_json(data), backslash="\\\\")


def _build_size_advice(info: ImageInfo, arguments: JsonObject) -> str:
    """Name only the arguments that would change the result."""
    has_too_many_bytes = info.size > _MAX_PORTABLE_IMAGE_BYTES
    is_too_wide = max(info.width, info.height) > _MAX_PORTABLE_DIMENSION
    new_arguments = []
    if is_too_wide or (has_too_many_bytes and not arguments.get("max_dimension")):
        new_arguments.append("max_dimension=2000")
    if has_too_many_bytes:
        new_arguments.append(f"max_bytes={_MAX_PORTABLE_IMAGE_BYTES}")
    if not new_arguments:
        return ""
    return f"Some model APIs reject an image this large: for a smaller one, pass {' and '.join(new_arguments)}."
