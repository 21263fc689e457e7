"""The disk adapter's concurrent loop."""

import _thread

import pytest

from mcp_server_fs.adapters.disk import DiskFileSystem

PATHS = [str(index) for index in range(40)]


@pytest.mark.parametrize("failing_path", ["0", "20", "39"])
def test_run_concurrently_raises_index_error_of_function(failing_path):
    def fail_on_one_path(path):
        if path == failing_path:
            raise IndexError(path)

    with pytest.raises(IndexError):
        DiskFileSystem().run_concurrently(fail_on_one_path, PATHS)


def test_run_concurrently_processes_each_path_once_when_no_thread_can_start(monkeypatch):
    def fail_to_start(_function, _arguments):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(_thread, "start_new_thread", fail_to_start)
    processed_paths = []
    DiskFileSystem().run_concurrently(processed_paths.append, PATHS)
    assert processed_paths == PATHS
