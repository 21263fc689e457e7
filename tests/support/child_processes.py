"""Changes that run in a spawned process, and are killed or paused at an exact step."""

import multiprocessing
import signal
from contextlib import contextmanager
from typing import NamedTuple

from mcp_server_fs import Options, create_service
from mcp_server_fs.adapters.disk import DiskFileSystem
from tests.support.platforms import IS_WINDOWS
from tests.support.results import assert_success

SPAWN_CONTEXT = multiprocessing.get_context("spawn")
# On Windows, Process.kill calls TerminateProcess, which multiprocessing reports as SIGTERM.
KILLED_EXIT_CODE = -signal.SIGTERM if IS_WINDOWS else -signal.SIGKILL


class ServiceCall(NamedTuple):
    """A call of one method of a service that has `options`."""

    options: Options
    method_name: str
    arguments: tuple

    def run(self, repeat_count=1):
        service = create_service(self.options)
        for _ in range(repeat_count):
            assert_success(getattr(service, self.method_name)(*self.arguments))


def _run_with_pause(call, file_name, connection):
    original_replace = DiskFileSystem.replace

    def replace_with_pause(fs, source, path):
        if path.endswith(f"/{file_name}"):
            connection.send("paused")
            connection.recv()
        original_replace(fs, source, path)

    DiskFileSystem.replace = replace_with_pause
    call.run()


def _start_until_rename(call, file_name):
    """Return the paused process, and the connection that resumes it."""
    connection, child_connection = SPAWN_CONTEXT.Pipe()
    process = SPAWN_CONTEXT.Process(target=_run_with_pause, args=(call, file_name, child_connection))
    process.start()
    child_connection.close()
    assert connection.recv() == "paused"
    return process, connection


@contextmanager
def pause_before_rename(call, file_name):
    """Run call in a child process, which waits just before it renames a file to file_name until the context exits."""
    process, connection = _start_until_rename(call, file_name)
    try:
        yield
    finally:
        connection.send("resume")
        process.join()
    assert process.exitcode == 0


def kill_before_rename(call, file_name):
    """Run call in a child process, and kill that just before it renames a file to file_name."""
    process, connection = _start_until_rename(call, file_name)
    with connection:
        process.kill()
        process.join()
    assert process.exitcode == KILLED_EXIT_CODE
