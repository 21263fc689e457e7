"""A search that uses worker processes gives the replies of one that does not."""

import gzip
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from mcp_server_fs import Options
from mcp_server_fs.adapters import child_processes, process_pool
from mcp_server_fs.adapters.disk import DiskFileSystem
from mcp_server_fs.adapters.process_pool import ChildProcessPool
from mcp_server_fs.domain.files import parallel_search
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.platforms import requires_linux
from tests.support.servers import start_stdio_server
from tests.support.waiting import list_child_process_ids, wait_until, wait_until_process_ends

FILES = {
    **{f"d{index % 4}/f{index:02}.txt": f"line {index}\nneedle {index % 3}\nlast" for index in range(30)},
    "d1/binary.bin": b"needle\0",
    "d1/crlf.txt": b"\xef\xbb\xbfneedle 0\r\nlast\r\n",
    "d2/empty.txt": b"",
    "d2/latin1.txt": "café (1)\n".encode("latin-1"),
    "d2/large.log": b"filler\n" * 50_000 + b"needle 1\n",
    "d3/key.pem": b"needle in a denied file\n",
    "d3/old.log.gz": gzip.compress(b"needle 2\n"),
}


@pytest.fixture
def worker_results(monkeypatch):
    """What workers have returned. Slices are small, so that a few files need several."""
    results = []
    try_run = ChildProcessPool.try_run

    def record_result(pool, function, task):
        results.append(try_run(pool, function, task))
        return results[-1]

    monkeypatch.setattr(ChildProcessPool, "try_run", record_result)
    monkeypatch.setattr(parallel_search, "FILES_PER_SLICE", 3)
    monkeypatch.setattr(parallel_search, "MIN_FILES_TO_START_PROCESSES", 1)
    return results


@pytest.fixture
def make_ready_service(make_disk_service, working_directory, worker_results):
    create_files(working_directory, FILES)

    def make_service(process_count=2):
        service = make_disk_service(search_processes=process_count, deny=["*.pem"])
        wait_until(lambda: service.search_text(pattern="absent") and any(worker_results))
        worker_results.clear()
        return service

    return make_service


@pytest.fixture
def service_and_worker_id(make_ready_service):
    """A service with one worker, and that worker's process id. It requires Linux."""
    other_ids = set(list_child_process_ids(os.getpid()))
    service = make_ready_service(process_count=1)
    (worker_id,) = set(list_child_process_ids(os.getpid())) - other_ids
    return service, worker_id


def collect_pages(service, **arguments):
    pages = [service.search_text(**arguments).get_value()]
    while pages[-1]["truncated"]:
        pages.append(service.search_text(**arguments, cursor=pages[-1]["next_cursor"]).get_value())
    return pages


def list_matches(pages):
    return [(path, line) for page in pages for path, lines in page["matches"].items() for line in lines]


def test_search_with_workers_gives_same_replies(make_ready_service, make_disk_service, worker_results):
    parallel_service = make_ready_service()
    serial_service = make_disk_service(deny=["*.pem"])
    for arguments in (
        {"pattern": "needle"},
        {"pattern": "needle [12]$", "context": 1},
        {"pattern": "^last$", "output": "counts"},
        {"pattern": "NEEDLE 1", "ignore_case": True, "output": "files"},
        {"pattern": "café"},
        {"pattern": "café", "encoding": "latin-1"},
        {"pattern": " (1)$|^$^x"},
        {"pattern": r"line 28\|absent"},
        {"pattern": "needle", "glob": "*.txt,*.gz"},
    ):
        worker_results.clear()
        assert collect_pages(parallel_service, **arguments) == collect_pages(serial_service, **arguments)
        assert any(worker_results)


@pytest.mark.parametrize("max_chars", [500, 20_000])
def test_pages_of_search_with_workers_have_each_match_once(make_ready_service, make_disk_service, max_chars):
    expected_matches = list_matches(collect_pages(make_disk_service(deny=["*.pem"]), pattern="needle"))
    assert list_matches(collect_pages(make_ready_service(), pattern="needle", max_chars=max_chars)) == expected_matches


@pytest.mark.parametrize("check_count", [0, 3, 6, 9, 12])
def test_search_with_workers_resumes_after_deadline(make_ready_service, monkeypatch, check_count):
    service = make_ready_service()
    expected_matches = list_matches(collect_pages(service, pattern="needle"))

    def expire_after_checks(state):
        state.check_count = getattr(state, "check_count", 0) + 1
        return state.check_count > check_count

    monkeypatch.setattr(parallel_search.WalkState, "is_deadline_exceeded", expire_after_checks)
    pages = collect_pages(service, pattern="needle")
    assert len(pages) > 1
    assert list_matches(pages) == expected_matches


def test_slice_with_too_many_lines_is_searched_without_worker(make_ready_service, worker_results):
    reply = make_ready_service().search_text(pattern="filler", max_chars=10**7).get_value()
    assert len(reply["matches"]["d2/large.log"]) == 50_000
    assert None in worker_results


@requires_linux
def test_search_is_complete_after_workers_are_killed(service_and_worker_id, worker_results):
    service, worker_id = service_and_worker_id
    expected_reply = service.search_text(pattern="needle").data
    os.kill(worker_id, signal.SIGKILL)
    assert service.search_text(pattern="needle").data == expected_reply
    assert None in worker_results


@requires_linux
def test_search_is_complete_after_worker_stalls(service_and_worker_id, monkeypatch):
    service, worker_id = service_and_worker_id
    expected_reply = service.search_text(pattern="needle").data
    monkeypatch.setattr(process_pool, "TASK_TIMEOUT_SECONDS", 0)
    os.kill(worker_id, signal.SIGSTOP)
    assert service.search_text(pattern="needle").data == expected_reply
    wait_until_process_ends(worker_id)


def test_unreceived_result_does_not_reach_next_search(make_ready_service, monkeypatch):
    service = make_ready_service(process_count=1)
    expected_reply = service.search_text(pattern="last").data

    def raise_memory_error(_pipe):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(child_processes, "receive_message", raise_memory_error)
        service.search_text(pattern="needle")
    assert service.search_text(pattern="last").data == expected_reply


def call_before_listing(monkeypatch, directory_name, callback):
    list_entries = DiskFileSystem.list_entries

    def list_entries_after_callback(fs, directory):
        if directory.endswith(f"/{directory_name}"):
            callback()
        return list_entries(fs, directory)

    monkeypatch.setattr(DiskFileSystem, "list_entries", list_entries_after_callback)


def expire_deadline_at_directory(monkeypatch, directory_name):
    def expire_deadline():
        monkeypatch.setattr(parallel_search.WalkState, "is_deadline_exceeded", lambda _: True)

    call_before_listing(monkeypatch, directory_name, expire_deadline)


def test_slow_walk_does_not_delay_first_results(make_disk_service, working_directory, monkeypatch):
    create_files(working_directory, {**{f"a/{index:02}": "needle" for index in range(40)}, "b/c/file": "needle"})
    expire_deadline_at_directory(monkeypatch, "b")
    reply = make_disk_service(search_processes=2).search_text(pattern="needle", output="files").data
    assert reply["truncated"]
    assert "a/00" in reply["files"]


def test_results_of_workers_are_kept_at_deadline(make_ready_service, working_directory, monkeypatch):
    service = make_ready_service()
    expected_paths = service.search_text(pattern="needle", output="files").data["files"]
    create_files(working_directory, {"e/f/file": "needle"})
    expire_deadline_at_directory(monkeypatch, "e")
    reply = service.search_text(pattern="needle", output="files").data
    assert reply["truncated"]
    assert reply["files"] == expected_paths[: len(reply["files"])]
    assert len(expected_paths) - len(reply["files"]) < parallel_search.FILES_PER_SLICE


@pytest.mark.parametrize("process_count", [0, 2])
def test_directory_deleted_after_listing_is_skipped(make_disk_service, working_directory, monkeypatch, process_count):
    create_files(working_directory, {"a/b/file": "other", "a/z": "other", "c": "needle"})
    call_before_listing(monkeypatch, "b", lambda: shutil.rmtree(working_directory / "a"))
    reply = make_disk_service(search_processes=process_count).search_text(pattern="needle").get_value()
    assert reply["matches"] == {"c": ["1:needle"]}
    assert reply["skipped"] == {"unreadable": 2}


def test_search_is_complete_if_no_process_can_start(make_disk_service, working_directory, worker_results, monkeypatch):
    create_files(working_directory, FILES)
    monkeypatch.setattr(sys, "executable", str(working_directory / "missing"))
    expected_reply = make_disk_service().search_text(pattern="needle").data
    assert make_disk_service(search_processes=2).search_text(pattern="needle").data == expected_reply


def test_fake_starts_no_process(worker_results, monkeypatch):
    monkeypatch.delattr(ChildProcessPool, "start_processes")
    assert memory_service(FILES, Options(search_processes=2)).search_text(pattern="line 29").data["matches"]


def get_process_id(_fs, _patterns, _task):
    return os.getpid()


def test_idle_workers_end_and_start_again(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    pool = ChildProcessPool(1, idle_timeout_seconds=0.5)
    process_ids = []
    for _ in range(2):
        process_ids.append(
            wait_until(lambda: pool.start_processes(get_process_id, None) or pool.try_run(get_process_id, None))
        )
        wait_until(lambda: not pool.is_ready())
    assert len({os.getpid(), *process_ids}) == 3


@requires_linux
def test_server_starts_workers_only_for_large_tree_and_they_end_with_it(working_directory):
    file_count = parallel_search.MIN_FILES_TO_START_PROCESSES + parallel_search.FILES_PER_SLICE
    create_files(working_directory, {"small/a": "x", **{f"large/{index}": "x" for index in range(file_count)}})
    with start_stdio_server("--search-processes", "2") as client:
        client.call_tool("search_text", path="small", pattern="absent")
        assert list_child_process_ids(client.process.pid) == []
        client.call_tool("search_text", path="large", pattern="absent")
        wait_until(lambda: len(list_child_process_ids(client.process.pid)) == 2)
        worker_ids = list_child_process_ids(client.process.pid)
        client.process.kill()
    for worker_id in worker_ids:
        wait_until_process_ends(worker_id)


@pytest.mark.parametrize("value", [-1, 65, True, 1.5, None])
def test_invalid_search_processes_option_is_rejected(value):
    with pytest.raises(ValueError, match="search_processes"):
        Options(search_processes=value)
