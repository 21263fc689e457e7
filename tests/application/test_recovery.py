"""Killed processes, full disks and an unwritable state directory, on the real disk."""

import errno
import multiprocessing
import os
import subprocess
import tempfile

import pytest

from tests.support.child_processes import ServiceCall, kill_before_rename
from tests.support.clients import parse_reply
from tests.support.crash_recovery import kill_during_patches, make_generation_patch, make_generation_snapshot
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import requires_fork, requires_linux
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch
from tests.support.servers import start_stdio_server
from tests.support.users import run_as_unprivileged_user

OLD_FILES = {"a": b"old\n", "b": b"old\n"}
PATCH = make_patch("*** Add File: new/c\n+c", "*** Update File: a\n-old\n+new", "*** Update File: b\n-old\n+new")


def run_in_child_process(callback):
    """Run callback in a forked process, and return its exit code."""
    process = multiprocessing.get_context("fork").Process(target=callback)
    process.start()
    process.join()
    return process.exitcode


@pytest.fixture
def incomplete_transaction(disk_options, working_directory):
    """The result of a crash during PATCH, after it replaced `a` and before it replaced `b`."""
    create_files(working_directory, OLD_FILES)
    kill_before_rename(ServiceCall(disk_options, "apply_patch", (PATCH,)), "b")
    snapshot = snapshot_directory(working_directory)
    assert snapshot["a"] == b"new\n"
    assert snapshot["b"] == b"old\n"


def test_server_start_rolls_back_incomplete_transaction(working_directory, state_directory, incomplete_transaction):
    with start_stdio_server("--state-dir", state_directory) as client:
        assert snapshot_directory(working_directory) == OLD_FILES
        assert parse_reply(client.call_tool("list_changes"))["changes"] == []


def test_edit_file_first_rolls_back_incomplete_transaction_and_warns(
    service, working_directory, incomplete_transaction
):
    assert "rolled back" in assert_success(service.edit_file("a", make_edits("old", "later")))["warnings"][0]
    assert snapshot_directory(working_directory) == OLD_FILES | {"a": b"later\n"}


def test_recover_preserves_files_modified_after_crash_and_quarantines_backup(
    service, working_directory, state_directory, incomplete_transaction
):
    external_changes = {"a": b"external\n", "b": b"external\n", "new": None, "new/c": b"also external"}
    create_files(working_directory, external_changes)
    assert "set-aside" in service.recover()[-1]
    assert snapshot_directory(working_directory) == external_changes
    assert list(snapshot_directory(state_directory / "set-aside").values()) == [b"old\n"]


def replace_in_journal(state_directory, old_bytes, new_bytes):
    [journal_path] = (state_directory / "journal").glob("*.json")
    journal_path.write_bytes(journal_path.read_bytes().replace(old_bytes, new_bytes))


def test_recover_quarantines_corrupt_journal_without_rollback(
    service, working_directory, state_directory, incomplete_transaction
):
    replace_in_journal(state_directory, b"/a", b"/x")
    original_snapshot = snapshot_directory(working_directory)
    [report] = service.recover()
    assert "damaged" in report
    assert snapshot_directory(working_directory) == original_snapshot
    assert len(snapshot_directory(state_directory / "set-aside")) == 1
    assert service.recover() == []


def test_recover_reports_newer_journal_and_moves_nothing(
    service, working_directory, state_directory, incomplete_transaction
):
    replace_in_journal(state_directory, b'"format": 1', b'"format": 3')
    original_snapshot = snapshot_directory(working_directory.parent)
    [report] = service.recover()
    assert "newer" in report
    assert snapshot_directory(working_directory.parent) == original_snapshot


def test_temp_file_of_killed_write_is_unlisted_and_removed_by_next_change(service, disk_options, working_directory):
    create_files(working_directory, OLD_FILES)
    kill_before_rename(ServiceCall(disk_options, "write_file", ("a", "new")), "a")
    assert len(snapshot_directory(working_directory)) == 3
    assert assert_success(service.search_files(".", "*"))["files"] == ["a", "b"]
    assert_success(service.write_file("b", "later"))
    assert snapshot_directory(working_directory) == OLD_FILES | {"b": b"later"}


def test_recovery_after_random_kills_leaves_no_partial_patch(tmp_path):
    report = kill_during_patches(tmp_path.resolve(), kill_count=10, file_count=300)
    assert report.kill_count == 10
    assert report.partial_after_recovery_count == 0


@requires_fork
def test_apply_patch_and_undo_of_5000_files_succeed_with_256_descriptors(service, working_directory):
    file_count = 5000
    create_files(working_directory, make_generation_snapshot(0, file_count))

    def apply_and_undo_patch():
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        reply = assert_success(service.apply_patch(make_generation_patch(0, file_count)))
        assert snapshot_directory(working_directory) == make_generation_snapshot(1, file_count)
        assert_success(service.undo(reply["change_id"]))

    assert run_in_child_process(apply_and_undo_patch) == 0
    assert snapshot_directory(working_directory) == make_generation_snapshot(0, file_count)


def test_apply_patch_with_unwritable_state_directory_rolls_back_on_error_and_warns_on_success(world_writable_directory):
    root = world_writable_directory
    (root / "home").mkdir(0o555)
    options = {"roots": [root], "state_dir": root / "home/state", "history_days": 7}
    original_replace = os.replace

    def replace_or_fail(source, destination, **kwargs):
        if destination == "b":
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        original_replace(source, destination, **kwargs)

    def apply_patch_with_failing_rename(service):
        for name in OLD_FILES:
            service.write_file(name, "old\n")
        os.replace = replace_or_fail
        return service.apply_patch(PATCH)

    failed_result = run_as_unprivileged_user(apply_patch_with_failing_rename, **options)
    assert get_error_details(failed_result)["code"] == "PATCH_INTERNAL_ERROR"
    assert snapshot_directory(root) == OLD_FILES | {"home": None}

    reply = assert_success(run_as_unprivileged_user(lambda service: service.apply_patch(PATCH), **options))
    assert "Crash recovery and undo are off" in reply["warnings"][0]
    assert reply["change_id"] is None
    assert snapshot_directory(root)["b"] == b"new\n"


@pytest.fixture
def other_device_directory(working_directory):
    """An empty directory on a different filesystem from the working directory."""
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == working_directory.stat().st_dev:
        pytest.skip("/dev/shm is not a separate filesystem")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        yield directory


def test_apply_patch_and_move_file_across_filesystems_preserve_modes_and_are_undoable(
    service, working_directory, other_device_directory
):
    create_files(working_directory, OLD_FILES | {"directory/x": "x"})
    (working_directory / "a").chmod(0o751)
    original_snapshot = snapshot_directory(working_directory, include_modes=True)
    patch = make_patch(f"*** Update File: a\n*** Move to: {other_device_directory}/a", "*** Update File: b\n-old\n+new")
    patch_reply = assert_success(service.apply_patch(patch))
    move_reply = assert_success(service.move_file("directory", f"{other_device_directory}/directory"))
    assert snapshot_directory(working_directory) == {"b": b"new\n"}
    moved_entries = {path: original_snapshot[path] for path in ("a", "directory", "directory/x")}
    assert snapshot_directory(other_device_directory, include_modes=True) == moved_entries

    assert_success(service.undo(patch_reply["change_id"]))
    assert_success(service.undo(move_reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == original_snapshot
    assert snapshot_directory(other_device_directory) == {}


@pytest.fixture
def small_tmpfs(working_directory):
    """The mount point of an empty 256 KiB tmpfs."""
    mount_command = f"mount -t tmpfs -o size=256k tmpfs {working_directory}"
    if subprocess.run(mount_command, shell=True, capture_output=True).returncode:
        pytest.skip("the current user cannot mount a tmpfs")
    yield working_directory
    subprocess.run(["umount", "--lazy", working_directory], check=True)


@requires_linux
@pytest.mark.parametrize("is_state_on_tmpfs", [False, True])
def test_apply_patch_on_full_tmpfs_changes_nothing_until_space_suffices(
    make_disk_service, state_directory, small_tmpfs, is_state_on_tmpfs
):
    root = small_tmpfs / "files"
    create_files(root, dict.fromkeys(OLD_FILES, "old\n" + "x\n" * 6000))
    service = make_disk_service(roots=[root], state_dir=small_tmpfs / "state" if is_state_on_tmpfs else state_directory)
    original_snapshot = snapshot_directory(root)
    failure_count = 0
    with open(small_tmpfs / "filler", "wb", buffering=0) as filler_file:
        filler_size = filler_file.write(bytes(1 << 20))
        while (result := service.apply_patch(PATCH)).failed:
            assert get_error_kind(result) == "no_space"
            assert snapshot_directory(root) == original_snapshot
            failure_count += 1
            filler_size = filler_file.truncate(filler_size - 4096)
    assert failure_count >= 6
    new_content = b"new\n" + b"x\n" * 6000
    assert snapshot_directory(root) == {"a": new_content, "b": new_content, "new": None, "new/c": b"c\n"}
