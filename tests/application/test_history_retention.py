"""What the history retains and restores, and what a killed or cancelled change leaves."""

import os
import sys
import threading

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.cancellation import CancellationToken, current_token
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch

DAY_SECONDS = 86400
LARGE_TEXT = "line\n" * 20_000
OVERWRITES = {
    "write": lambda service, **options: service.write_file("large", "new", **options),
    "move": lambda service, **options: service.move_file("small", "large", overwrite=True, **options),
    "copy": lambda service, **options: service.copy_file("small", "large", overwrite=True, **options),
}


def make_service(files, **options):
    return memory_service(files, Options(history_days=7, **options))


def list_change_ids(service):
    return [change["change_id"] for change in assert_success(service.list_changes())["changes"]]


def run_until_killed(service, is_kill_point, make_change):
    def kill_at_point(primitive, path):
        if is_kill_point(primitive, path):
            service.fs.before_call = lambda *_: sys.exit()
            sys.exit()

    service.fs.before_call = kill_at_point
    with pytest.raises(SystemExit):
        make_change()
    service.fs.clear_faults()


@pytest.mark.parametrize("name", OVERWRITES)
def test_overwrite_of_file_larger_than_history_requires_permanent_and_evicts_nothing(name):
    service = make_service({"large": LARGE_TEXT}, history_bytes=50_000)
    change_id = assert_success(service.write_file("small", "new"))["change_id"]
    assert get_error_kind(OVERWRITES[name](service)) == "not_undoable"
    assert assert_success(OVERWRITES[name](service, permanent=True))["change_id"] is None
    assert service.fs.snapshot()["/large"] == b"new"
    assert list_change_ids(service) == [change_id]


def test_patch_that_exceeds_history_warns_and_small_edit_of_large_file_is_recorded():
    service = make_service({"large": LARGE_TEXT}, history_bytes=50_000)
    change_id = assert_success(service.insert_file("large", "x\n", line=1))["change_id"]
    assert (
        "cannot be undone" in assert_success(service.apply_patch(make_patch("*** Delete File: large")))["warnings"][0]
    )
    assert list_change_ids(service) == [change_id]


def test_newest_change_and_saved_diff_expire():
    service = make_service({"a": LARGE_TEXT})
    reply = assert_success(service.edit_file("a", make_edits("line", "x", replaceAll=True), include_diff=True))
    service.fs.advance_clock(DAY_SECONDS + 1)
    service.prune_history()
    assert list(service.fs.snapshot()) == ["/a"]
    assert list_change_ids(service) == [reply["change_id"]]
    service.fs.advance_clock(6 * DAY_SECONDS)
    assert list_change_ids(service) == []
    assert get_error_kind(service.undo(reply["change_id"])) == "not_found"
    service.prune_history()
    assert service.fs.list_entries("/.state/history") == []


def test_purge_history_deletes_saved_diffs_and_no_other_file():
    service = make_service({"a": LARGE_TEXT, "/tmp/mcp-server-fs/users.diff": ""})
    assert_success(service.edit_file("a", make_edits("line", "x", replaceAll=True), include_diff=True))
    assert memory_service(service.fs).purge_history() == 1
    assert list(service.fs.snapshot()) == ["/a", "/tmp/mcp-server-fs/users.diff"]


@pytest.mark.parametrize("primitive", ["sync", "replace", "link"])
def test_purge_history_during_change_does_not_fail_it(primitive):
    service = make_service({"a": "old\n", "b": "old\n"})
    purging_service = memory_service(service.fs)

    def purge_at_each_call(current_primitive, _path):
        if current_primitive == primitive:
            purging_service.purge_history()

    service.fs.before_call = purge_at_each_call
    patch = make_patch("*** Update File: a\n-old\n+new", "*** Update File: b\n-old\n+new")
    assert assert_success(service.apply_patch(patch))["warnings"] == []
    assert assert_success(service.write_file("c", ""))["warnings"] == []


@pytest.mark.parametrize(
    "make_change",
    [
        lambda service: service.edit_file("d/a", make_edits("old", "new")),
        lambda service: service.write_file("d/a", "new"),
        lambda service: service.delete_file("d", recursive=True),
    ],
    ids=["edit", "write", "delete"],
)
def test_undo_restores_modification_time(service, working_directory, make_change):
    create_files(working_directory, {"d/a": "old"})
    os.utime("d/a", ns=(10**18, 10**18))
    assert_success(service.undo(assert_success(make_change(service))["change_id"]))
    assert os.stat("d/a").st_mtime_ns == 10**18


@pytest.mark.parametrize("source", ["/d", "/d/inner/a"])
def test_undo_removes_copy_of_read_only_entry(source):
    service = make_service({"/d/inner/a": "text"})
    for path, mode in {"/d/inner/a": 0o444, "/d/inner": 0o555, "/d": 0o555}.items():
        service.fs.set_attributes(path, FileAttributes(mode))
    original_snapshot = service.fs.snapshot(directories=True)
    assert_success(service.undo(assert_success(service.copy_file(source, "/copy"))["change_id"]))
    assert service.fs.snapshot(directories=True) == original_snapshot


@pytest.mark.parametrize(
    ("primitive", "make_change"),
    [
        ("write", lambda service: service.copy_file("/d", "/copy")),
        ("write", lambda service: service.copy_file("/d/a", "/copy")),
        ("remove", lambda service: service.delete_file("/d", recursive=True, permanent=True)),
    ],
    ids=["copy directory", "copy file", "delete"],
)
def test_recover_removes_temp_tree_of_killed_change(primitive, make_change):
    service = make_service({"/d/a": "a", "/d/b": "b"})
    run_until_killed(service, lambda name, path: name == primitive and ".mcp-fs-" in path, lambda: make_change(service))
    assert ".mcp-fs-" in str(service.fs.snapshot())
    service.recover()
    assert ".mcp-fs-" not in str(service.fs.snapshot(directories=True))


@pytest.mark.parametrize(("killed_path", "expected_count"), [("/a", 0), (".undo", 1)])
def test_change_killed_near_its_rename_is_listed_only_if_applied(killed_path, expected_count):
    service = make_service({"a": "old"})
    run_until_killed(
        service,
        lambda name, path: name == "replace" and path.endswith(killed_path),
        lambda: service.write_file("a", "new"),
    )
    assert list_change_ids(service) == []
    service.recover()
    assert len(list_change_ids(service)) == expected_count
    assert service.fs.snapshot()["/a"] == (b"new" if expected_count else b"old")


def test_change_is_reported_as_applied_when_no_thread_can_start(service, working_directory, monkeypatch):
    def fail_to_start(_thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", fail_to_start)
    assert assert_success(service.write_file("a", "x" * 3_000_000))["change_id"]


def test_cancellation_stops_scan_of_tree_to_delete():
    service = make_service({f"/d/{index}/a": "" for index in range(100)})
    token = CancellationToken()
    listed_directories = []

    def cancel_at_third_directory(primitive, path):
        if primitive == "list_entries" and path.startswith("/d"):
            listed_directories.append(path)
            token.cancelled = len(listed_directories) >= 3

    service.fs.before_call = cancel_at_third_directory
    reset_token = current_token.set(token)
    try:
        assert get_error_kind(service.delete_file("/d", recursive=True)) == "cancelled"
    finally:
        current_token.reset(reset_token)
    assert len(listed_directories) == 3
