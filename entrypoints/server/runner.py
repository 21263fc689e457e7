"""Runs the server process on one transport, and stops it with no change partly applied."""

import asyncio
import gc
import inspect
import logging
import os
import signal
import socket
import threading
from collections.abc import Coroutine
from typing import Any

from fastmcp import FastMCP

from ...application.service import FileService
from ...domain.limits import MIB
from ..settings import Settings
from .allocator import configure_allocator
from .app import build_server
from .executor import ToolExecutor
from .json_logging import configure_logging

logger = logging.getLogger("mcp_server_fs")

_MAX_HTTP_REQUEST_BYTES = 64 * MIB
_FASTMCP_MAX_REQUEST_BYTES = 4 * MIB


def run_server(service: FileService, settings: Settings, listener: socket.socket | None) -> None:
    """Serve HTTP on `listener`, or stdio if it is None, until the input ends or a signal arrives."""
    configure_allocator()
    configure_logging(settings.log_level)
    for warning in settings.warnings:
        logger.warning(warning)
    executor = ToolExecutor(service, settings.reply_format)

    def shut_down_and_exit() -> None:
        executor.shut_down()
        logging.shutdown()
        os._exit(0)  # the main thread is still serving

    server = build_server(service, executor, on_startup=_enable_garbage_collection)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: threading.Thread(target=shut_down_and_exit).start())
    try:
        if listener:
            _run_event_loop(_serve_http(server, settings, listener))
        else:
            _run_event_loop(server.serve_stdio())
    finally:
        executor.shut_down()


def _enable_garbage_collection() -> None:
    gc.freeze()
    gc.enable()


def _run_event_loop(main: Coroutine[Any, Any, None]) -> None:
    try:
        from uvloop import run
    except ImportError:  # it does not exist for Windows
        asyncio.run(main)
    else:
        run(main)


async def _serve_http(server: FastMCP, settings: Settings, listener: socket.socket) -> None:
    import uvicorn

    from .http_middleware import AccessControlMiddleware, get_host_name

    is_sse = settings.transport == "sse"
    path = "/sse" if is_sse else "/mcp"
    # FastMCP cannot raise its limit for SSE, or at all in 4.1, the newest release for Python 3.10.
    can_raise_limit = not is_sse and "max_request_body_size" in inspect.signature(server.http_app).parameters
    max_request_bytes = _MAX_HTTP_REQUEST_BYTES if can_raise_limit else _FASTMCP_MAX_REQUEST_BYTES
    limit_arguments: dict[str, Any] = {"max_request_body_size": max_request_bytes} if can_raise_limit else {}
    app = server.http_app(
        path=path,
        transport="sse" if is_sse else "http",
        host_origin_protection=True,
        allowed_hosts=list(map(get_host_name, settings.served_hosts)),
        allowed_origins=[*settings.allow_origins, *(f"https://{host}" for host in settings.allow_hosts)],
        **limit_arguments,
    )
    config = uvicorn.Config(
        AccessControlMiddleware(app, settings, max_request_bytes),
        log_config=None,
        access_log=False,
        proxy_headers=False,  # otherwise a header could name another user's socket as the client
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=2,
    )
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}{path}"
    log_fields = {"listening": url, "admits": "token" if settings.token else "this user"}
    logger.info("listening", extra={"log_fields": log_fields})
    await uvicorn.Server(config).serve([listener])
