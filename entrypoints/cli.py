"""The `mcp-server-fs` command. Slow imports happen only after the settings have been validated."""

import gc
import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from .settings import SettingError, Settings, load_settings

if TYPE_CHECKING:
    from ..application.service import FileService

_MCP_EXTRA_MODULES = ("fastmcp", "dotenv")
_HISTORY_OPTIONS = ("state_dir", "temp_dir", "lock_timeout")
# Only servers expire history: a command does not know how long they were told to retain it.
_UNLIMITED_RETENTION = {"history_days": float("inf"), "history_bytes": sys.maxsize}
_MAX_DEFAULT_SEARCH_PROCESSES = 4  # with more, the walk is the bottleneck
_FASTMCP_DEFAULTS = {"FASTMCP_TELEMETRY_MODE": "off", "PY_KEY_VALUE_DISABLE_BEARTYPE": "true"}


def main() -> None:
    """Run the command that `sys.argv` specifies."""
    gc.disable()  # start-up creates many objects and little garbage; the server enables it again
    try:
        settings = load_settings(sys.argv[1:], os.environ)
        if settings.command == "serve":
            _start_server(settings)
        else:
            _run_history_command(settings)
    except SettingError as error:
        sys.exit(f"mcp-server-fs: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _MCP_EXTRA_MODULES:
            raise
        sys.exit(
            "mcp-server-fs: the server requires the `mcp` extra: "
            "pip install '/path/to/ai-device-fs[mcp]', or `uv run --extra mcp` in a checkout"
        )
    except KeyboardInterrupt:
        sys.exit(130)


def _build_service(option_values: Mapping[str, Any]) -> "FileService":
    from dataclasses import replace

    from ..application.options import SERVER_OPTIONS
    from .container import create_service

    try:
        return create_service(replace(SERVER_OPTIONS, **option_values))
    except (ValueError, OSError) as error:
        raise SettingError(str(error)) from None


def _run_history_command(settings: Settings) -> None:
    from .history_commands import run_history_command

    # The options that restrict an agent do not apply to a person, so a root that is missing cannot prevent a purge.
    option_values = {name: value for name, value in settings.option_values.items() if name in _HISTORY_OPTIONS}
    gc.enable()
    run_history_command(_build_service(option_values | _UNLIMITED_RETENTION), settings)


def get_default_search_processes() -> int:
    """Return the default of --search-processes. On one core, a worker would only add overhead."""
    core_count = os.cpu_count() or 1
    if sys.platform == "linux":
        core_count = len(os.sched_getaffinity(0))
    return min(core_count, _MAX_DEFAULT_SEARCH_PROCESSES) if core_count > 1 else 0


def _start_server(settings: Settings) -> None:
    if not find_spec("fastmcp"):
        raise ModuleNotFoundError(name="fastmcp")
    from .server.listener import open_listener

    listener = None if settings.transport == "stdio" else open_listener(settings)
    service = _build_service({"search_processes": get_default_search_processes(), **settings.option_values})
    os.environ["FASTMCP_ENV_FILE"] = ""  # otherwise importing FastMCP reads ./.env
    for name, value in _FASTMCP_DEFAULTS.items():
        os.environ.setdefault(name, value)
    from .server.runner import run_server

    run_server(service, settings, listener)
