"""The real service, or a complete MCP server, on a filesystem in memory. Nothing here accesses the disk."""

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from dependency_injector import providers

from mcp_server_fs.adapters.memory import MemoryFileSystem
from mcp_server_fs.application.options import SERVER_OPTIONS, Options
from mcp_server_fs.application.service import FileService
from mcp_server_fs.entrypoints.container import Container

if TYPE_CHECKING:
    from fastmcp import FastMCP

__all__ = ["MemoryFileSystem", "MemoryService", "memory_server", "memory_service"]

Files = Mapping[str, str | bytes | None] | MemoryFileSystem


class _Wiring(threading.local):
    """One container for each thread, because copying its providers takes longer than building a service."""

    def __init__(self) -> None:
        # Background work runs at once, which is deterministic.
        self._container = Container(run_in_background=providers.Object(lambda function: function()))
        self._singletons = list(self._container.traverse([providers.BaseSingleton]))

    def build_domain_services(self, options: Options, fs: MemoryFileSystem) -> Mapping[type, Any]:
        """Return services that share no object with those of another call."""
        try:
            with self._container.options.override(options), self._container.filesystem.override(fs):
                return self._container.domain_services()
        finally:
            for singleton in self._singletons:
                singleton.reset()


_wiring = _Wiring()


class MemoryService(FileService):
    """A FileService whose `fs` lets a test inspect the files and inject faults."""

    def __init__(self, options: Options, domain_services: Mapping[type, Any], fs: MemoryFileSystem) -> None:
        super().__init__(options, domain_services)
        self.fs = fs


def memory_service(files: Files | None = None, options: Options | None = None) -> MemoryService:
    """Return a service on `files`, which maps paths to contents or is a MemoryFileSystem to share.

    As in `core`, history is off unless `options` turn it on.
    """
    fs = files if isinstance(files, MemoryFileSystem) else MemoryFileSystem(files)
    options = options or Options()
    return MemoryService(options, _wiring.build_domain_services(options, fs), fs)


def memory_server(
    files: Files | None = None, options: Options | None = None, *, reply_format: Literal["json", "text"] = "json"
) -> "FastMCP":
    """Return a server for `fastmcp.Client`. As in the real server, history is on by default."""
    from mcp_server_fs.entrypoints.server.app import create_mcp

    return create_mcp(memory_service(files, options or SERVER_OPTIONS), reply_format=reply_format)
