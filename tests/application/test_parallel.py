"""Concurrent changes from threads and processes."""

import dataclasses
import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.child_processes import SPAWN_CONTEXT, ServiceCall, pause_before_rename
from tests.support.files import create_files, snapshot_directory
from tests.support.parallel_edits import count_lost_edits
from tests.support.platforms import IS_WINE
from tests.support.results import assert_success, get_error_details, make_edits, make_patch


def test_edit_file_loses_no_update_across_threads(service, working_directory):
    create_files(working_directory, {"a": "END"})

    def add_number(number):
        assert_success(service.edit_file("a", make_edits("END", f"{number} END")))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(add_number, range(200)))
    expected_words = [*map(str, range(200)), "END"]
    assert sorted((working_directory / "a").read_text().split()) == sorted(expected_words)
    assert os.listdir(working_directory) == ["a"]


def test_edit_file_loses_no_update_across_processes(working_directory):
    # Under Wine, every system call of every process goes through one server process.
    counts = {"process_count": 4, "edit_count": 30} if IS_WINE else {"process_count": 8, "edit_count": 200}
    assert count_lost_edits(working_directory, **counts) == 0


def test_exactly_one_concurrent_write_with_same_expected_version_succeeds(service, working_directory):
    version = assert_success(service.write_file("a", "start"))["version"]
    contents = [str(number) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda content: service.write_file("a", content, expected_version=version), contents))
    written_contents = [content for content, result in zip(contents, results, strict=True) if not result.failed]
    assert written_contents == [(working_directory / "a").read_text()]


def test_concurrent_writes_succeed_when_they_create_same_parent_directory(service, working_directory):
    paths = [f"{index // 8}/deep/{index}" for index in range(80)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: assert_success(service.write_file(path, "x")), paths))
    assert list(snapshot_directory(working_directory).values()).count(b"x") == 80


def test_concurrent_patches_with_opposite_file_orders_are_serialized(disk_options, working_directory):
    create_files(working_directory, dict.fromkeys("abc", "END\n"))

    processes = []
    for file_order in ("abc", "cba", "bca"):
        # Each process has its own state directory, because locking must not depend on a shared one.
        options = dataclasses.replace(disk_options, state_dir=working_directory.parent / file_order)
        patch = make_patch(*(f"*** Update File: {name}\n+{file_order}\n END" for name in file_order))
        processes.append(SPAWN_CONTEXT.Process(target=ServiceCall(options, "apply_patch", (patch,)).run, args=[40]))
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    [common_content] = set(snapshot_directory(working_directory).values())
    assert common_content.count(b"\n") == 121


@pytest.mark.parametrize(
    "make_conflicting_change",
    [
        pytest.param(lambda service: service.write_file("a", "x"), id="write locked file"),
        pytest.param(lambda service: service.move_file("sub", "moved"), id="move parent of locked file"),
    ],
)
def test_running_transaction_causes_lock_timeout_and_is_not_rolled_back(
    make_disk_service, disk_options, working_directory, make_conflicting_change
):
    create_files(working_directory, {"a": "old\n", "sub/b": "old\n"})
    patch = make_patch(*(f"*** Update File: {path}\n-old\n+new" for path in ("a", "sub/b")))
    with pause_before_rename(ServiceCall(disk_options, "apply_patch", (patch,)), "b"):
        service = make_disk_service(lock_timeout=0.1)
        assert service.recover() == []
        assert assert_success(service.write_file("sub/unrelated", "x"))["warnings"] == []
        error = get_error_details(make_conflicting_change(service))
        assert error["kind"] == "lock_timeout"
        assert "0.1 seconds" in error["message"]
    assert snapshot_directory(working_directory) == {
        "a": b"new\n",
        "sub": None,
        "sub/b": b"new\n",
        "sub/unrelated": b"x",
    }


def test_write_file_fails_without_writing_when_lock_file_hits_descriptor_limit():
    service = memory_service({"a": "old"})

    def fail_to_open_lock_file(primitive, _path):
        if primitive == "open_lock_file":
            raise OSError(errno.EMFILE, "Too many open files")

    service.fs.before_call = fail_to_open_lock_file
    assert "Too many open files" in get_error_details(service.write_file("a", "new"))["message"]
    assert service.fs.snapshot() == {"/a": b"old"}
