"""Each test fails if one guard against a concurrent change, a crash or a leak is removed."""

import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.files.file_io import CHUNK_BYTES
from mcp_server_fs.domain.limits import MIB
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.files import create_files
from tests.support.mounts import mount_overlay
from tests.support.platforms import requires_fifos
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch

CHANGE_ID = "0" * 19


class SimulatedCrash(BaseException):
    """Stands for SIGKILL."""


def make_service(files=None, **options):
    return memory_service(files, Options(history_days=1, **options))


def run_before_call(fs, primitive, path_suffix, callback):
    """Run callback once, before the first call of primitive on a path that ends in path_suffix."""

    def intercept_call(called_primitive, path):
        if called_primitive == primitive and path.endswith(path_suffix):
            fs.before_call = None
            callback()

    fs.before_call = intercept_call


def run_after_planning(fs, callback):
    """A commit starts by creating a journal, a staged file or an undo record."""
    run_before_call(fs, "create_file", "", callback)


def crash_before_commit_point(service, make_change):
    """Apply every step of a journaled change, and leave its journal active."""

    def raise_crash(*_):
        service.fs.before_call = raise_crash
        raise SimulatedCrash

    run_before_call(service.fs, "replace", ".done", raise_crash)
    with pytest.raises(SimulatedCrash):
        make_change()
    service.fs.clear_faults()
    service.fs.cut_power(lambda: True)


# Appends and in-place writes


def test_insert_at_end_of_append_only_hard_link_does_not_change_other_name():
    class AppendOnlyFileSystem(MemoryFileSystem):
        def is_immutable(self, path):
            return path == "/a"

    service = make_service(AppendOnlyFileSystem({"/store": "text\n"}))
    service.fs.link("/store", "/a")
    assert get_error_kind(service.insert_file("/a", "more\n", at_end=True)) == "permission_denied"
    assert service.fs.snapshot()["/store"] == b"text\n"


def test_append_to_open_file_checks_expected_version():
    service = make_service({"/log": "one\n"})
    version = assert_success(service.read_file("/log"))["version"]
    service.fs.seed({"/log": "one\ntwo\n"})
    service.fs.hold_open("/log")
    assert get_error_kind(service.insert_file("/log", "x\n", at_end=True, expected_version=version)) == "conflict"


def test_append_to_large_open_binary_file_is_refused():
    service = make_service({"/database": bytes(2 * MIB)})
    service.fs.hold_open("/database")
    assert service.insert_file("/database", "x\n", at_end=True).failed
    assert service.fs.stat("/database").size == 2 * MIB


@pytest.mark.parametrize("later_content", [b"one\nours\ntheirs\n", b"one\nxyz\n"])
def test_recovery_of_append_keeps_lines_of_other_program(later_content):
    service = make_service({"/log": "one\n"})
    service.fs.hold_open("/log")
    crash_before_commit_point(service, lambda: service.insert_file("/log", "ours\n", at_end=True))
    service.fs.seed({"/log": later_content})
    service.recover()
    assert service.fs.snapshot() == {"/log": later_content}


def test_recovery_of_in_place_write_keeps_file_that_was_truncated_since():
    service = make_service({"/d/a": "old text\n"})
    service.fs.set_attributes("/d", FileAttributes(0o555))
    crash_before_commit_point(service, lambda: service.write_file("/d/a", "new text\n"))
    service.fs.seed({"/d/a": "new"})
    service.recover()
    assert service.fs.snapshot() == {"/d/a": b"new"}


# Changes by another program during a call


def test_change_whose_new_path_appears_after_planning_applies_no_step():
    service = make_service({"/a": "a\n"})
    renamed_paths = []

    def create_conflicting_file():
        service.fs.seed({"/b": "theirs"})
        run_before_call(service.fs, "replace", "/a", lambda: renamed_paths.append("/a"))

    run_after_planning(service.fs, create_conflicting_file)
    result = service.apply_patch(make_patch("*** Update File: /a\n-a\n+A", "*** Add File: /b\n+ours"))
    assert get_error_kind(result) == "conflict"
    assert renamed_paths == []


def test_move_does_not_replace_file_that_appears_between_two_renames():
    service = make_service({"/s/a": "a", "/s/b": "b", "/t": None})
    run_before_call(service.fs, "replace", "/t/a", lambda: service.fs.seed({"/t/b": "theirs"}))
    assert get_error_kind(service.move_file("/s", "/t", glob="*")) == "conflict"
    assert service.fs.snapshot() == {"/s/a": b"a", "/s/b": b"b", "/t/b": b"theirs"}


def test_edit_does_not_revert_chmod_after_planning():
    service = make_service({"/a": "a"})
    run_after_planning(service.fs, lambda: service.fs.set_attributes("/a", FileAttributes(0o600)))
    assert get_error_kind(service.edit_file("/a", make_edits("a", "b"))) == "conflict"
    assert service.fs.stat("/a").mode == 0o600


def test_edit_detects_write_while_large_file_is_compared():
    service = make_service({"/a": "a" + "x" * CHUNK_BYTES})
    fs = service.fs
    # The comparison opens the file, reads it, and then calls stat.
    run_after_planning(
        fs,
        lambda: run_before_call(
            fs, "open", "/a", lambda: run_before_call(fs, "stat", "/a", lambda: fs.seed({"/a": "theirs"}))
        ),
    )
    assert get_error_kind(service.edit_file("/a", make_edits("a", "b"))) == "conflict"
    assert fs.snapshot() == {"/a": b"theirs"}


@pytest.mark.parametrize("late_path", ["/d/a", "/d/new"])
def test_recursive_delete_keeps_tree_that_is_written_after_planning(late_path):
    service = make_service({"/d/a": "a"})
    run_after_planning(service.fs, lambda: service.fs.seed({late_path: "theirs"}))
    assert get_error_kind(service.delete_file("/d", recursive=True)) == "conflict"
    assert service.fs.snapshot()[late_path] == b"theirs"


def test_recursive_delete_does_not_empty_filesystem_that_is_mounted_during_commit():
    class BindMountFileSystem(MemoryFileSystem):
        def list_mount_points(self):
            return [path.removesuffix("/a") for path in self.snapshot()]  # a mount moves with its parent

    service = make_service(BindMountFileSystem({"/d/m": None}))
    run_before_call(service.fs, "replace", ".old", lambda: service.fs.seed({"/d/m/a": "theirs"}))
    assert assert_success(service.delete_file("/d", recursive=True))["warnings"]
    assert list(service.fs.snapshot().values()) == [b"theirs"]


def test_move_to_other_filesystem_refuses_file_that_is_open_for_writing():
    service = make_service({"/d/log": "line\n"})
    service.fs.mount("/other")
    service.fs.hold_open("/d/log")
    assert get_error_kind(service.move_file("/d", "/other/d")) == "in_use"


def test_move_of_overlayfs_lower_directory_refuses_file_that_is_open_for_writing(service, working_directory):
    create_files(working_directory, {"lower/d/log": "line\n"})
    with mount_overlay(working_directory), open("merged/d/log", "a"):
        assert get_error_kind(service.move_file("merged/d", "merged/e")) == "in_use"


def test_move_of_directory_waits_for_change_inside_it():
    service = make_service({"/d/a": "a"}, lock_timeout=0.01)
    results = []
    run_after_planning(service.fs, lambda: results.append(service.move_file("/d", "/e")))
    assert_success(service.write_file("/d/a", "b"))
    assert list(map(get_error_kind, results)) == ["lock_timeout"]


def test_write_through_symlink_that_is_retargeted_before_locking_locks_new_target():
    service = make_service({"/a": "a", "/b": "b"}, lock_timeout=0.01)
    fs = service.fs
    fs.symlink("a", "/link")
    results = []

    def retarget_symlink():
        fs.remove("/link")
        fs.symlink("b", "/link")
        run_after_planning(fs, lambda: results.append(service.write_file("/b", "concurrent")))

    run_before_call(fs, "open_lock_file", "", retarget_symlink)
    assert_success(service.write_file("/link", "new"))
    assert list(map(get_error_kind, results)) == ["lock_timeout"]


# Recovery and clean-up


def test_recovery_of_move_keeps_file_that_was_created_at_source():
    service = make_service({"/a": "moved"})
    crash_before_commit_point(service, lambda: service.move_file("/a", "/new/b"))
    service.fs.seed({"/a": "theirs"})
    service.recover()
    assert service.fs.snapshot() == {"/a": b"theirs", "/new/b": b"moved"}


def test_recovery_of_move_leaves_other_file_at_destination():
    service = make_service({"/a": "moved", "/theirs": "other content"})
    crash_before_commit_point(service, lambda: service.move_file("/a", "/new/b"))
    service.fs.replace("/theirs", "/new/b")
    service.recover()
    assert service.fs.snapshot() == {"/new/b": b"other content"}


def test_recovery_that_fails_for_later_step_keeps_backup_of_earlier_step():
    service = make_service({"/a": "a", "/b": "b"})
    crash_before_commit_point(service, lambda: service.move_file("/a", "/b", overwrite=True))
    service.fs.deny("/a")
    service.recover()
    service.fs.clear_faults()
    service.recover()
    assert service.fs.snapshot() == {"/a": b"a", "/b": b"b"}


def test_file_of_change_that_cannot_be_recovered_is_not_changed():
    service = make_service({"/d/a": "a\n", "/d/b": "b\n"})
    patch = make_patch("*** Update File: /d/a\n-a\n+A", "*** Update File: /d/b\n-b\n+B")
    crash_before_commit_point(service, lambda: service.apply_patch(patch))
    service.fs.deny("/d/b")
    assert get_error_kind(service.write_file("/d/a", "later")) == "recovery_failed"
    assert_success(service.write_file("/unrelated", "text"))


def test_recovery_of_chmod_keeps_mode_that_was_set_since():
    service = make_service({"/a": "a"})
    crash_before_commit_point(service, lambda: service.set_file_mode("/a", "755"))
    service.fs.set_attributes("/a", FileAttributes(0o600))
    service.recover()
    assert service.fs.stat("/a").mode == 0o600


def test_service_without_history_keeps_records_of_other_services():
    service = make_service()
    change_id = assert_success(service.write_file("/a", "a"))["change_id"]
    assert_success(memory_service(service.fs).write_file("/b", "b"))
    assert_success(service.undo(change_id))


def test_delete_of_file_as_large_as_history_is_undoable():
    service = make_service({"/a": "x" * 10_000}, history_bytes=10_000)
    change_id = assert_success(service.delete_file("/a"))["change_id"]
    service.fs.advance_clock(3600)
    assert_success(service.write_file("/b", "this change prunes the history", permanent=True))
    assert_success(service.undo(change_id))
    assert service.fs.snapshot()["/a"] == b"x" * 10_000


def test_change_keeps_temp_file_of_other_user():
    temp_path = f"/d/.mcp-fs-{CHANGE_ID}-u4242.tmp"
    service = make_service({temp_path: "in progress"})
    assert_success(service.write_file("/d/a", "a"))
    assert temp_path in service.fs.snapshot()


def test_purge_keeps_file_whose_name_resembles_saved_diff():
    files = {f"/diffs/{CHANGE_ID}-notes.diff": b"text"}
    service = make_service(files, temp_dir="/diffs")
    service.purge_history()
    assert service.fs.snapshot() == files


# Undo


def test_undo_does_not_follow_symlink_that_replaced_directory():
    service = make_service({"/d/a": "text", "/other": None})
    change_id = assert_success(service.delete_file("/d/a"))["change_id"]
    service.fs.replace("/d", "/renamed")
    service.fs.symlink("/other", "/d")
    assert get_error_kind(service.undo(change_id)) == "conflict"
    assert service.fs.list_entries("/other") == []


def test_rewind_refuses_to_restore_entry_inside_file():
    service = make_service({"/p/d/a": "a"})
    change_id = assert_success(service.delete_file("/p/d/a"))["change_id"]
    assert_success(service.delete_file("/p/d", permanent=True))
    assert_success(service.write_file("/p/d", "first", permanent=True))
    assert_success(service.write_file("/p/d", "second"))
    assert get_error_kind(service.undo(change_id, include_later=True, path="/p")) == "conflict"
    assert service.fs.snapshot() == {"/p/d": b"second"}


def test_rewind_dry_run_refuses_in_place_write_to_read_only_file():
    service = make_service({"/p/a": "old"})
    change_id = assert_success(service.write_file("/p/a", "new"))["change_id"]
    assert_success(service.set_file_mode("/p/a", "444"))
    service.fs.set_attributes("/p", FileAttributes(0o555))
    assert get_error_kind(service.undo(change_id, include_later=True, path="/p", dry_run=True)) == "permission_denied"


def test_undo_does_not_move_directory_that_contains_root():
    fs = MemoryFileSystem({"/a/project/file": "text"})
    change_id = assert_success(make_service(fs).move_file("/a", "/b"))["change_id"]
    assert get_error_kind(make_service(fs, roots=["/", "/b/project"]).undo(change_id)) == "protected"


# Entries


@requires_fifos
@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_overwrite_of_fifo_is_refused(service, working_directory, tool):
    create_files(working_directory, {"a": "a"})
    os.mkfifo("fifo")
    result = service.call(tool, {"source": "a", "destination": "fifo", "overwrite": True})
    assert get_error_kind(result) == "not_a_file"


def test_delete_of_read_only_file_is_refused():
    service = make_service({"/a": "a"})
    service.fs.set_attributes("/a", FileAttributes(0o444))
    assert get_error_kind(service.delete_file("/a")) == "permission_denied"


def test_delete_is_refused_when_undo_record_does_not_fit_on_disk():
    service = make_service({"/a": "x" * 10_000})
    service.fs.fill_disk(1000)
    assert get_error_kind(service.delete_file("/a")) == "not_undoable"


def test_move_of_symlink_over_symlink_that_it_leads_through_is_refused():
    service = make_service({"/file": "text"})
    service.fs.symlink("file", "/inner")
    service.fs.symlink("inner", "/outer")
    assert get_error_kind(service.move_file("/outer", "/inner", overwrite=True)) == "invalid_argument"


def test_copy_file_drops_security_xattrs_and_keeps_others():
    service = make_service()
    xattrs = {"security.capability": b"privileged", "user.tag": b"tag"}
    service.fs.create_file("/program", [b"x"], FileAttributes(0o755, xattrs=xattrs))
    assert_success(service.copy_file("/program", "/copy"))
    assert service.fs.get_xattrs("/copy") == {"user.tag": b"tag"}


# Access


@pytest.mark.parametrize("path", ["/d/.mcp-fs-1.old", "/d/.MCP-FS-2.old/a"])
def test_backup_of_running_change_is_denied(path):
    assert get_error_kind(make_service({path: "secret"}).read_file(path)) == "denied"


def test_symlink_loop_outside_roots_is_reported_like_missing_file():
    service = make_service({"/root": None, "/outside": None}, roots=["/root"])
    service.fs.symlink("loop", "/outside/loop")
    assert get_error_kind(service.read_file("/outside/loop")) == "outside_roots"


def test_missing_root_suggests_no_sibling(make_disk_service, working_directory):
    create_files(working_directory, {"present": None, "projects": None})
    service = make_disk_service(roots=["present", "project"])
    assert "projects" not in str(get_error_details(service.read_file("../project/a")))


def test_path_that_leaves_roots_and_returns_is_refused():
    service = make_service({"/root/a": "a", "/outside": None}, roots=["/root"])
    assert get_error_kind(service.read_file("/outside/../root/a")) == "outside_roots"


def test_deny_glob_applies_to_path_as_it_is_spelled_through_symlink():
    service = make_service({"/real/key": "secret"}, deny=["link*/key"])
    service.fs.symlink("real", "/link")
    assert get_error_kind(service.read_file("/link/key")) == "denied"


@pytest.mark.parametrize("root", ["/app{1,2}", "/{{name}}", "/app[1]*"])
def test_anchored_deny_glob_applies_in_root_whose_name_has_metacharacters(root):
    files = {f"{root}/secrets/key": "secret"}
    service = make_service(files, roots=[root], deny=["/secrets"])
    assert get_error_kind(service.read_file("secrets/key")) == "denied"


def test_default_state_directory_is_denied_to_service_with_another(service):
    assert get_error_kind(service.list_directory(os.environ["MCP_STATE_DIR"])) == "denied"


def test_saved_diff_is_private_to_user():
    service = make_service({"/a": "secret\n" * 5000}, temp_dir="/diffs")
    assert_success(service.edit_file("/a", make_edits("secret", "x", replaceAll=True), include_diff=True))
    [(name, _)] = service.fs.list_entries("/diffs")
    assert service.fs.stat(f"/diffs/{name}").mode == 0o600


def test_tilde_in_symlink_target_is_not_home_directory():
    service = make_service({"/home/user/a": "home", "/d/~/a": "literal"})
    service.fs.symlink("~/a", "/d/link")
    assert assert_success(service.read_file("/d/link"))["content"] == "literal"
