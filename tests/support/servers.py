"""The server command, run as a subprocess. Each `env` argument is added to the current environment."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.clients import StdioClient

SERVER_COMMAND = [sys.executable, "-m", "mcp_server_fs"]


def start_stdio_server(*flags, env=None, **popen_options):
    """Start the server with flags, and return a StdioClient to use as a context manager."""
    return StdioClient([*SERVER_COMMAND, *map(str, flags)], env=os.environ | (env or {}), **popen_options)


def run_server_command(*flags, env=None):
    """Run the command with empty stdin until it exits, and return the CompletedProcess."""
    return subprocess.run(
        [*SERVER_COMMAND, *map(str, flags)],
        input="",
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=60,
    )


class HttpServer:
    """A server process that writes its log to log_path. The constructor waits until it listens."""

    def __init__(self, process, log_path):
        self.process = process
        self._log_path = log_path
        self.url = self._wait_for_url()

    def read_log(self):
        """Return the complete log lines so far, each parsed as JSON."""
        return [json.loads(line) for line in self._log_path.read_text("utf-8").split("\n")[:-1]]

    def _wait_for_url(self):
        deadline = time.monotonic() + 60
        while True:
            for record in self.read_log():
                if "listening" in record:
                    return record["listening"]
            assert self.process.poll() is None, self._log_path.read_text("utf-8")
            assert time.monotonic() < deadline, self._log_path.read_text("utf-8")
            time.sleep(0.02)


@contextmanager
def start_http_server(*flags, transport="http", env=None):
    """Start the server with flags on a free loopback port, and yield an HttpServer."""
    if "MCP_TOKEN" not in (env or {}) and sys.platform != "linux":
        pytest.skip("only Linux can identify a connecting user, so the server requires a token")
    with tempfile.TemporaryDirectory() as directory, open(Path(directory, "log"), "wb") as log_file:
        command = [*SERVER_COMMAND, "--transport", transport, "--port", "0", *map(str, flags)]
        process = subprocess.Popen(command, stderr=log_file, env=os.environ | (env or {}))
        try:
            yield HttpServer(process, Path(log_file.name))
        finally:
            process.terminate()
            process.wait()


def get_memory_bytes(pid, field_name):
    """Return a memory field of /proc/<pid>/status in bytes: VmRSS is the resident size, and VmHWM is its peak."""
    lines = Path(f"/proc/{pid}/status").read_text("utf-8").splitlines()
    line = next(line for line in lines if line.startswith(f"{field_name}:"))
    return int(line.split()[1]) * 1024
