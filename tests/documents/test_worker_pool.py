"""The isolation of parsers in worker processes."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mcp_server_fs.adapters.documents.worker_pool import WorkerPool
from mcp_server_fs.core import FileError
from mcp_server_fs.testing import MemoryFileSystem
from tests.support.documents import make_pdf
from tests.support.waiting import wait_until_process_ends

requires_proc = pytest.mark.skipif(sys.platform != "linux", reason="It inspects the worker in /proc.")


@pytest.fixture(autouse=True)
def importable_tasks(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)


def iter_results(pool, function_name, checkpoint=lambda: None):
    with closing(MemoryFileSystem({"/file": "content"}).open("/file")) as reader:
        yield from pool.iter_results(f"worker_tasks:{function_name}", (), reader, checkpoint)


def run_task(pool, function_name):
    return list(iter_results(pool, function_name))


def test_worker_is_reused_after_finished_and_abandoned_tasks():
    pool = WorkerPool()
    [process_id] = run_task(pool, "get_process_id")
    with closing(iter_results(pool, "sleep_forever")) as results:
        assert next(results) == process_id
    assert run_task(pool, "get_process_id") == [process_id] != [os.getpid()]


def test_task_that_uses_standard_streams_does_not_corrupt_messages():
    assert run_task(WorkerPool(), "print_and_read_file") == ["content"]


@pytest.mark.parametrize(
    ("function_name", "expected_kind", "expected_message"),
    [
        ("exit_process", "invalid", "crashed"),
        ("allocate_memory", "too_large", "memory limit of 200 MiB"),
        ("import_missing_library", "missing_extra", "`documents` extra"),
    ],
)
def test_failed_task_raises_file_error_and_next_task_succeeds(function_name, expected_kind, expected_message):
    pool = WorkerPool(memory_bytes=200 * 2**20)
    with pytest.raises(FileError, match=expected_message) as caught:
        run_task(pool, function_name)
    assert caught.value.kind == expected_kind
    assert run_task(pool, "print_and_read_file") == ["content"]


def test_task_that_never_returns_times_out():
    with pytest.raises(FileError, match=r"limit of 0\.5 seconds") as caught:
        run_task(WorkerPool(timeout_seconds=0.5), "hold_interpreter_lock")
    assert caught.value.kind == "timeout"


def test_cancellation_ends_worker():
    pool = WorkerPool()
    process_ids = []

    def raise_after_first_result():
        if process_ids:
            raise FileError("cancelled", "cancelled")

    with pytest.raises(FileError, match="cancelled"):
        for process_id in iter_results(pool, "hold_interpreter_lock", raise_after_first_result):
            process_ids.append(process_id)
    wait_until_process_ends(process_ids[0])
    assert run_task(pool, "get_process_id") != process_ids


@requires_proc
def test_idle_worker_ends_and_is_replaced():
    pool = WorkerPool(idle_timeout_seconds=0.01)
    [process_id] = run_task(pool, "get_process_id")
    wait_until_process_ends(process_id)
    assert run_task(pool, "print_and_read_file") == ["content"]


@requires_proc
def test_worker_inherits_no_descriptor(working_directory):
    pool = WorkerPool()
    with open("lock", "w") as lock_file:
        os.set_inheritable(lock_file.fileno(), True)
        [process_id] = run_task(pool, "get_process_id")
    targets = {os.readlink(path) for path in Path(f"/proc/{process_id}/fd").iterdir()}
    assert {target for target in targets if not target.startswith("pipe:")} == {os.devnull}


@requires_proc
@pytest.mark.parametrize("function_name", ["sleep_forever", "hold_interpreter_lock"])
def test_busy_worker_ends_when_its_parent_exits_without_cleanup(function_name):
    program = f"""
import os, sys, threading
sys.path.append({str(Path(__file__).parent)!r})
from mcp_server_fs.adapters.documents.worker_pool import WorkerPool
from mcp_server_fs.testing import MemoryFileSystem
reader = MemoryFileSystem({{"/file": ""}}).open("/file")
for process_id in WorkerPool(3).iter_results("worker_tasks:{function_name}", (), reader, lambda: None):
    print(process_id, flush=True)
    threading.Timer(0.1, os._exit, [0]).start()
"""
    wait_until_process_ends(int(subprocess.check_output([sys.executable, "-c", program])))


def test_worker_imports_neither_main_module_nor_modules_in_working_directory(working_directory):
    (working_directory / "a.pdf").write_bytes(make_pdf("hello"))
    (working_directory / "pypdfium2.py").write_text("raise SystemExit(1)")
    (working_directory / "program.py").write_text(
        "from mcp_server_fs import core\n"
        "open('runs', 'a').write('run')\n"
        "print(core.read_document('a.pdf').data['content'], end='')\n"
    )
    assert subprocess.check_output([sys.executable, "program.py"], text=True) == "--- page 1 ---\nhello\n"
    assert (working_directory / "runs").read_text() == "run"
