"""Runs tool calls on worker threads, with cancellation, progress notifications and one log line each."""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor, TimeoutError
from contextlib import closing, suppress
from functools import partial
from typing import Any, Protocol, cast, get_args

from mcp.server.session import ServerSession
from mcp.types import CallToolResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from ...application.error_formats import convert_image_error
from ...application.operation import OPERATIONS
from ...application.results import FileResult, ImageReadError, ImageResult, JsonObject
from ...application.service import FileService
from ...domain.cancellation import CancellationToken, current_token
from ...domain.limits import MAX_PATH_CHARS
from .reply_limit import ReplyLimit, build_reply
from .tool_results import ReplyFormat

logger = logging.getLogger("mcp_server_fs.calls")

_MAX_THREADS = 256  # started on demand; calls that wait for one locked file must leave threads for the others
_BLOCKING_WAIT_SECONDS = 0.015  # the event loop blocks this long for a sole call, which saves up to a millisecond
_PROGRESS_INTERVAL_SECONDS = 0.25
_MAX_LOGGED_PATHS = 20


class RequestContext(Protocol):
    """What the SDK's request context and FastMCP's have in common."""

    session: ServerSession
    request_id: Any
    request: Any  # the HTTP request, if there is one
    protocol_version: str


class ToolExecutor:
    """Runs the calls of one service."""

    def __init__(self, service: FileService, reply_format: str) -> None:
        if reply_format not in get_args(ReplyFormat):
            raise ValueError(f'reply_format must be "json" or "text", not {reply_format!r}.')
        self._service = service
        self.reply_format = cast(ReplyFormat, reply_format)
        # Sequential calls share one thread, and therefore one warm CPU cache and one heap for large files.
        self._primary_executor = ThreadPoolExecutor(1, "mcp-server-fs")
        self._overflow_executor = ThreadPoolExecutor(_MAX_THREADS, "mcp-server-fs")
        self._primary_lock = threading.Lock()
        self._running_tokens: set[CancellationToken] = set()

    async def run_tool(self, tool: str, arguments: JsonObject, context: RequestContext | None) -> CallToolResult:
        """Run one call. Cancelling this coroutine cancels the call."""
        token = CancellationToken()
        run_call = partial(self._run_call, tool, arguments, token, self._get_reply_limit(context))
        self._running_tokens.add(token)
        try:
            if self._primary_lock.acquire(blocking=False):
                future = self._primary_executor.submit(run_call)
                future.add_done_callback(lambda _: self._primary_lock.release())
                with suppress(TimeoutError):
                    return future.result(_BLOCKING_WAIT_SECONDS if len(self._running_tokens) == 1 else 0)
            else:
                future = self._overflow_executor.submit(run_call)
            with closing(_ProgressReporter(token, context)):
                return await asyncio.wrap_future(future)
        finally:
            token.cancelled = True  # if the call is still running, nothing awaits its result
            self._running_tokens.discard(token)

    def shut_down(self) -> None:
        """Cancel every call, and return once each change in progress is committed or rolled back."""
        for token in self._running_tokens.copy():
            token.cancelled = True
        for executor in (self._overflow_executor, self._primary_executor):
            executor.shutdown(cancel_futures=True)

    def _get_reply_limit(self, context: RequestContext | None) -> ReplyLimit:
        max_bytes = self._service.options.max_reply_bytes
        if context is None:
            return ReplyLimit(max_bytes, self.reply_format)
        is_stateless_http = context.request is not None and context.protocol_version in MODERN_PROTOCOL_VERSIONS
        return ReplyLimit(max_bytes, self.reply_format, context.request_id, escapes_non_ascii=is_stateless_http)

    def _call_service(self, tool: str, arguments: JsonObject) -> FileResult[Any] | ImageResult:
        try:
            return self._service.call(tool, arguments)
        except ImageReadError as error:
            return convert_image_error(error)

    def _run_call(
        self, tool: str, arguments: JsonObject, token: CancellationToken, limit: ReplyLimit
    ) -> CallToolResult:
        start_time = time.perf_counter()
        current_token.set(token)
        result = self._call_service(tool, arguments)
        if logger.isEnabledFor(logging.INFO):
            elapsed_ms = round((time.perf_counter() - start_time) * 1e3, 2)
            logger.info(
                "call", extra={"log_fields": {"tool": tool, **_build_log_fields(result, arguments), "ms": elapsed_ms}}
            )
        return build_reply(result, OPERATIONS[tool], arguments, partial(self._call_service, tool), limit)


def _build_log_fields(result: FileResult[Any] | ImageResult, arguments: JsonObject) -> JsonObject:
    """Only paths and fixed words are logged, because an error message can quote file content."""
    if isinstance(result, ImageResult):
        return {"paths": [result.path], "outcome": "ok"}
    log_fields = {
        "paths": _get_paths(result, arguments)[:_MAX_LOGGED_PATHS],
        "outcome": result.error.kind if result.error else "ok",
    }
    return log_fields | {key: result.data[key] for key in ("dry_run", "change_id") if result.data.get(key)}


def _get_paths(result: FileResult[Any], arguments: JsonObject) -> list[object]:
    operations = result.data.get("operations", [])[:_MAX_LOGGED_PATHS]
    paths = [operation[key] for operation in operations for key in ("path", "new_path") if key in operation]
    if paths := paths or result.metadata.get("paths", []):
        return paths
    path = result.metadata.get("path") or (result.error and result.error.details.get("path"))
    candidates = (path or arguments.get("path"), arguments.get("destination"))
    return [each[:MAX_PATH_CHARS] for each in candidates if each and isinstance(each, str)]


class _ProgressReporter:
    def __init__(self, token: CancellationToken, context: RequestContext | None) -> None:
        self._token = token
        self._context = context
        self._reported_progress = 0
        self._send_task: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(_PROGRESS_INTERVAL_SECONDS, self._poll_progress)

    def close(self) -> None:
        self._timer.cancel()
        if self._send_task:
            self._send_task.cancel()

    def _poll_progress(self) -> None:
        if self._token.progress > self._reported_progress and (not self._send_task or self._send_task.done()):
            self._reported_progress = self._token.progress
            self._send_task = asyncio.create_task(self._send_progress())
        self._timer = asyncio.get_running_loop().call_later(_PROGRESS_INTERVAL_SECONDS, self._poll_progress)

    async def _send_progress(self) -> None:
        with suppress(Exception):  # the client may have disconnected, which cancels the call anyway
            if self._context:
                await self._context.session.report_progress(self._reported_progress)
