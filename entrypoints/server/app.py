"""Builds the FastMCP instance and its instructions."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastmcp import FastMCP

from ... import __version__
from ...application.options import SERVER_OPTIONS
from ...application.service import FileService
from ..container import create_service
from .executor import ToolExecutor
from .file_server import FileServer
from .tool_results import ReplyFormat, escape_surrogates

_PRUNE_INTERVAL_SECONDS = 3600


def create_mcp(service: FileService | None = None, *, reply_format: ReplyFormat = "json") -> FastMCP:
    """Return a server to run, or to mount in another. By default it is on the real disk, unconfined, with history.

    It reads no settings, and has none of the command's HTTP checks: those are for the app that serves it.
    """
    service = service or create_service(SERVER_OPTIONS)
    return build_server(service, ToolExecutor(service, reply_format))


def build_server(
    service: FileService, executor: ToolExecutor, on_startup: Callable[[], None] = lambda: None
) -> FileServer:
    """Return a server whose tools run the operations of `service` through `executor`."""

    @asynccontextmanager
    async def run_lifespan(_: FastMCP) -> AsyncIterator[dict[str, Any]]:
        on_startup()
        service.recover()
        service.prune_history()
        prune_task = asyncio.create_task(_prune_periodically(service))
        try:
            yield {}
        finally:
            prune_task.cancel()

    return FileServer(
        service.operations(),
        executor,
        name="filesystem-server",
        instructions=escape_surrogates(_build_instructions(service)),
        version=__version__,
        lifespan=run_lifespan,
        dereference_schemas=False,
    )


async def _prune_periodically(service: FileService) -> None:
    """An idle server must also delete the contents whose time has expired."""
    while True:
        await asyncio.sleep(_PRUNE_INTERVAL_SECONDS)
        service.prune_history()


def _build_instructions(service: FileService) -> str:
    scope = service.get_scope()
    operations = service.operations()
    sentences = [
        f"Only these directories are accessible: {', '.join(scope.roots)}."
        if scope.roots
        else "Any path is accessible.",
        f"Relative paths start at {scope.base_directory}." if scope.base_directory else "Pass absolute paths.",
    ]
    if service.options.deny:
        sentences.append(f"Paths that match these globs are denied: {', '.join(service.options.deny)}.")
    has_only_read_only_roots = bool(scope.roots) and set(scope.roots) == set(scope.read_only_roots)
    if has_only_read_only_roots or all(operation.effect == "read_only" for operation in operations):
        sentences.append("This server is read-only.")
    else:
        if scope.read_only_roots:
            sentences.append(f"These roots are read-only: {', '.join(scope.read_only_roots)}.")
        sentences.append("Files can be read and changed. A failed call has changed nothing, and says what to do next.")
        if scope.is_history_enabled and any(operation.name == "undo" for operation in operations):
            sentences.append("Each change returns a change_id for undo.")
    return " ".join(sentences)
