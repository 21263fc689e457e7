"""The stdio transport: one JSON-RPC message per line, as the pair of streams that the SDK's server reads and writes."""

import asyncio
import codecs
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from .standard_streams import Output, is_stdin_regular_file, open_standard_streams

_MAX_COPIED_BYTES = 256 * 1024  # a larger message takes longer to copy than its newline takes to write
_CLOSE_TIMEOUT_SECONDS = 1  # after a client closes stdin, the calls that are still running get this long


@asynccontextmanager
async def open_stdio_channel() -> AsyncIterator["StdioChannel"]:
    """Yield the channel on stdin and stdout. On exit, wait until every message is written."""
    lines: asyncio.Queue[bytearray | None] = asyncio.Queue()
    close_timeout_seconds = None if is_stdin_regular_file() else _CLOSE_TIMEOUT_SECONDS
    with open_standard_streams(lines.put_nowait) as output:
        yield StdioChannel(lines, output, close_timeout_seconds)
        await output.wait_until_written()


class StdioChannel:
    """Implements both the SDK's ReadStream and its WriteStream."""

    def __init__(
        self, lines: asyncio.Queue[bytearray | None], output: Output, close_timeout_seconds: float | None
    ) -> None:
        self._lines = lines
        self._output = output
        self._close_timeout_seconds = close_timeout_seconds
        self._unanswered_ids: set[str] = set()
        self._all_answered = asyncio.Event()

    async def receive(self) -> SessionMessage:
        """Return the next valid message. Each invalid line is answered with an error."""
        while (line := await self._lines.get()) is not None:
            if message := self._parse_line(line):
                self._track_request(message)
                return SessionMessage(message)
        self._lines.put_nowait(None)  # a later call also finds the end
        if self._unanswered_ids:  # the SDK cancels them as soon as the input ends
            self._all_answered.clear()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._all_answered.wait(), self._close_timeout_seconds)
        raise StopAsyncIteration

    __anext__ = receive

    async def send(self, item: SessionMessage, /) -> None:
        """Write one message."""
        message = item.message
        self._write_message(message)
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self._unanswered_ids.discard(str(message.id))
            if not self._unanswered_ids:
                self._all_answered.set()

    async def aclose(self) -> None:
        """Do nothing: `open_stdio_channel` owns the streams."""

    def __aiter__(self) -> "StdioChannel":
        return self

    async def __aenter__(self) -> "StdioChannel":
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def _track_request(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCRequest) and message.method != "subscriptions/listen":  # it never ends
            self._unanswered_ids.add(str(message.id))
        elif isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            self._unanswered_ids.discard(str((message.params or {}).get("requestId")))

    def _parse_line(self, line: bytearray) -> types.JSONRPCMessage | None:
        if line.startswith(codecs.BOM_UTF8):
            del line[: len(codecs.BOM_UTF8)]
        if not line or line.isspace():
            return None
        try:
            value = from_json(line, allow_inf_nan=True)
        except ValueError as error:
            self._write_error(line, types.PARSE_ERROR, f"Parse error: {error}")
            return None
        try:
            return _validate_message(value)
        except ValidationError:
            self._write_error(line, types.INVALID_REQUEST, "Invalid request: expected one JSON-RPC 2.0 message")
            return None

    def _write_error(self, line: bytearray, code: int, message: str) -> None:
        error = types.ErrorData(code=code, message=message)
        self._write_message(types.JSONRPCError(jsonrpc="2.0", id=_recover_request_id(line), error=error))

    def _write_message(self, message: types.JSONRPCMessage) -> None:
        data = message.__pydantic_serializer__.to_json(message, by_alias=True, exclude_unset=True)
        for part in (data, b"\n") if len(data) > _MAX_COPIED_BYTES else (data + b"\n",):
            self._output.write(part)


def _validate_message(value: Any) -> types.JSONRPCMessage:
    """The SDK's union of messages would take a request with an invalid id for a notification, and never answer it."""
    if isinstance(value, dict) and "method" in value and "id" in value:
        return types.JSONRPCRequest.model_validate(value, by_name=False)
    return types.jsonrpc_message_adapter.validate_python(value, by_name=False)


def _recover_request_id(line: bytearray) -> str | int | None:
    """Return the id of a rejected request, so that its client does not wait for ever.

    The standard library's parser accepts more, such as a lone surrogate or a control character in a string.
    """
    with suppress(ValueError, RecursionError):
        match json.loads(line.decode(errors="replace"), strict=False):
            case {"method": _, "id": int() | str() as request_id} if not isinstance(request_id, bool):
                to_json(request_id)  # raises ValueError for a lone surrogate
                return request_id
    return None
