"""File tools that an AI agent can be trusted with. Start from `core`, `create_service`, `create_mcp` or `testing`."""

# Nothing is imported here, because `python -m` runs this file while the working directory is on the import path.
__version__ = "0.4.0"
__all__ = ["FileService", "Options", "create_mcp", "create_service"]

TYPE_CHECKING: bool = False  # without the annotation, editors treat the next block as unreachable
if TYPE_CHECKING:
    from mcp_server_fs.application.options import Options
    from mcp_server_fs.application.service import FileService
    from mcp_server_fs.entrypoints.container import create_service
    from mcp_server_fs.entrypoints.server.app import create_mcp
else:
    _MODULE_BY_NAME = {
        "FileService": "application.service",
        "Options": "application.options",
        "create_service": "entrypoints.container",
        "create_mcp": "entrypoints.server.app",
    }

    def __getattr__(name):
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
