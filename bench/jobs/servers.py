"""Install the servers that do the jobs, and start them."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from bench.comparison import install_reference_server
from bench.environments import install_package
from tests.support.clients import StdioClient
from tests.support.servers import SERVER_COMMAND

PREVIOUS_RELEASE_COMMIT = "488a7ba"  # 0.3.0
REQUIRED_PROGRAMS = ("git", "node", "npm", "tar", "uv")


class Commands(NamedTuple):
    """Each starts a server, given one more argument: its root. The fields are those of Scripts."""

    current: list[str]
    previous: list[str]
    reference: list[str]


def install_previous_release(directory):
    """Install release 0.3.0 from this repository's history in directory, and return the command that starts it."""
    directory.mkdir()
    archive = subprocess.check_output(["git", "archive", PREVIOUS_RELEASE_COMMIT], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    return [str(install_package(f"{directory}[mcp]", directory) / "mcp-server-fs")]


def install_servers(directory):
    return Commands(
        current=[*SERVER_COMMAND, "--reply-format", "text", "--root"],
        previous=[*install_previous_release(directory / "previous"), "--root"],
        reference=install_reference_server(directory / "reference"),
    )


def start_server(command, root_path):
    """Return a StdioClient to use as a context manager. The server has a history of its own."""
    environment = os.environ | {"MCP_STATE_DIR": f"{root_path}-state"}
    return StdioClient([*command, str(root_path)], env=environment)
