"""Files that a rename cannot replace: open logs, bind mounts, read-only directories and other users' files."""

import os
import subprocess
import sys
import threading

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, get_mode, snapshot_directory
from tests.support.mounts import mount
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch
from tests.support.users import NOBODY_ID, requires_root, run_as_unprivileged_user

requires_leases = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has read leases")

LOGGER = """
import sys
with open("log", "a", buffering=1) as file:
    print(flush=True)
    for number in range(20000):
        file.write(f"logged {number}\\n")
    sys.stdin.read()
    file.write("last\\n")
"""
REWRITES = {
    "write": lambda service, **options: service.write_file("f", "new\n"),
    "edit": lambda service, **options: service.edit_file("f", make_edits("old", "new"), **options),
    "patch": lambda service, **options: service.apply_patch(make_patch("*** Update File: f\n-old\n+new"), **options),
    "copy": lambda service, **options: service.copy_file("source", "f", overwrite=True, **options),
}
REMOVALS = {
    "move over": lambda service, **options: service.move_file("source", "f", overwrite=True, **options),
    "delete": lambda service, **options: service.delete_file("f", **options),
}
FILES = {"f": b"old\n", "source": b"new\n"}


@requires_leases
def test_insert_at_end_loses_no_line_of_concurrent_logger(service, working_directory):
    with subprocess.Popen([sys.executable, "-c", LOGGER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as logger:
        logger.stdout.readline()
        for number in range(20):
            assert_success(service.insert_file("log", f"inserted {number}\n", at_end=True))
    expected = [f"logged {number}" for number in range(20000)] + [f"inserted {number}" for number in range(20)]
    assert sorted((working_directory / "log").read_text().splitlines()) == sorted([*expected, "last"])


def test_insert_at_end_of_large_open_log_reads_bounded_size_and_keeps_line_ending(monkeypatch):
    service = memory_service({"log": "line\r\n" * 1_000_000}, Options(history_days=1))
    service.fs.hold_open("log")
    reader_class = type(service.fs.open("/log"))
    original_read = reader_class.read
    read_sizes = []

    def record_read(reader, offset, size):
        data = original_read(reader, offset, size)
        read_sizes.append(len(data))
        return data

    monkeypatch.setattr(reader_class, "read", record_read)
    reply = assert_success(service.insert_file("log", "added\n", at_end=True))
    assert sum(read_sizes) < 200_000
    assert service.fs.snapshot()["/log"].endswith(b"line\r\nadded\r\n")
    assert get_error_kind(service.undo(reply["change_id"])) == "in_use"
    service.fs.hold_open("log", "none")
    assert_success(service.undo(reply["change_id"]))
    assert service.fs.snapshot()["/log"] == b"line\r\n" * 1_000_000


def test_append_to_small_open_file_returns_version_and_undo_keeps_later_lines():
    service = memory_service({"log": "a\n".encode("utf-16")}, Options(history_days=1))
    service.fs.hold_open("log")
    reply = assert_success(service.insert_file("log", "b\n", at_end=True, encoding="utf-16"))
    assert service.fs.snapshot()["/log"] == "a\nb\n".encode("utf-16")
    assert reply["version"] == service.get_file_info("log").data["version"]
    assert reply["operations"][0]["changed_lines"] == ["2-2"]
    service.fs.seed({"log": "a\nb\nc\n".encode("utf-16")})
    service.fs.hold_open("log", "none")
    assert get_error_kind(service.undo(reply["change_id"])) == "conflict"


@requires_leases
def test_insert_at_end_is_refused_when_writer_would_overwrite_it(service):
    with open("log", "w"):
        assert get_error_kind(service.insert_file("log", "x\n", at_end=True)) == "in_use"


@requires_leases
@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("name", REWRITES | REMOVALS)
def test_change_of_file_that_is_open_for_writing_is_refused(service, working_directory, name, dry_run):
    create_files(working_directory, FILES)
    with open("f", "a"):
        assert get_error_kind((REWRITES | REMOVALS)[name](service, dry_run=dry_run)) == "in_use"
    assert snapshot_directory(working_directory) == FILES


@requires_leases
def test_open_reader_rename_and_permanent_delete_are_not_refused(service, working_directory):
    create_files(working_directory, FILES)
    with open("f"):
        assert_success(REWRITES["edit"](service))
    with open("f", "a"):
        assert_success(service.move_file("f", "f.1"))
        assert_success(service.delete_file("f.1", permanent=True))


@requires_leases
def test_lease_break_signal_does_not_kill_process(working_directory):
    create_files(working_directory, FILES)
    script = (
        "from mcp_server_fs.adapters.disk import DiskFileSystem as D; import os; d = D(); p = os.path.abspath('f')\n"
    )
    with subprocess.Popen([sys.executable, "-c", script + "for _ in range(3000): d.get_writers(p)"]) as prober:
        finished = threading.Event()
        threading.Thread(target=lambda: (prober.wait(), finished.set())).start()
        while not finished.is_set():
            os.close(os.open("f", os.O_WRONLY | os.O_APPEND))
            finished.wait(0.0001)
    assert prober.returncode == 0


@pytest.mark.parametrize("name", REWRITES)
def test_bind_mounted_file_is_changed_and_undone(service, working_directory, tmp_path, name):
    create_files(working_directory, FILES)
    create_files(tmp_path, {"host": "old\n"})
    with mount(working_directory / "f", "--bind", tmp_path / "host"):
        for remove in REMOVALS.values():
            assert get_error_kind(remove(service, dry_run=True)) == "protected"
        reply = assert_success(REWRITES[name](service))
        assert (tmp_path / "host").read_text() == "new\n"
        assert_success(service.undo(reply["change_id"]))
        assert (tmp_path / "host").read_text() == "old\n"


@requires_root
@pytest.mark.parametrize("has_state_directory", [True, False])
@pytest.mark.parametrize("name", REWRITES)
@pytest.mark.parametrize(
    ("directory_mode", "owner_id", "file_mode"),
    [(0o555, NOBODY_ID, 0o644), (0o1777, 0, 0o666), (0o777, 0, 0o666), (0o777, NOBODY_ID, 0o640)],
    ids=["read-only directory", "sticky directory", "other owner", "other group"],
)
def test_change_by_unprivileged_user_keeps_owner_group_and_mode(
    world_writable_directory, directory_mode, owner_id, file_mode, name, has_state_directory
):
    root = world_writable_directory / "root"
    create_files(root, FILES)
    os.chown(root / "f", owner_id, 12345)
    os.chmod(root / "f", file_mode)
    os.chmod(root, directory_mode)
    state_directory = world_writable_directory / "state" if has_state_directory else "/proc/state"
    options = {"roots": [root], "state_dir": state_directory, "history_days": 1}

    reply = assert_success(run_as_unprivileged_user(REWRITES[name], **options))
    assert snapshot_directory(root) == FILES | {"f": b"new\n"}
    if has_state_directory:
        assert reply["warnings"] == []
        assert_success(run_as_unprivileged_user(lambda service: service.undo(reply["change_id"]), **options))
        assert snapshot_directory(root) == FILES
    assert os.stat(root / "f").st_uid == owner_id
    assert os.stat(root / "f").st_gid == 12345
    assert get_mode(root / "f") == file_mode


@requires_root
@pytest.mark.parametrize("dry_run", [False, True])
def test_removal_of_other_users_file_in_sticky_directory_fails_before_any_change(world_writable_directory, dry_run):
    root = world_writable_directory / "root"
    create_files(root, {"tree/own": "x", "tree/sticky/other": "x"})
    os.chmod(root, 0o777)
    os.chmod(root / "tree", 0o777)
    os.chmod(root / "tree/sticky", 0o1777)
    original_snapshot = snapshot_directory(root)
    result = run_as_unprivileged_user(
        lambda service: service.delete_file("tree", recursive=True, permanent=True, dry_run=dry_run), roots=[root]
    )
    assert get_error_kind(result) == "permission_denied"
    assert snapshot_directory(root) == original_snapshot


def test_hard_linked_file_in_read_only_directory_is_not_written_in_place():
    service = memory_service({"/store/f": "old\n", "/d": None})
    service.fs.link("/store/f", "/d/f")
    service.fs.set_attributes("/d", FileAttributes(0o555))
    assert get_error_kind(service.write_file("/d/f", "new\n")) == "permission_denied"


def test_in_place_write_without_state_directory_is_reverted_on_full_disk():
    service = memory_service({"/d/f": "old\n", "/.state": None})
    service.fs.set_attributes("/d", FileAttributes(0o555))
    service.fs.deny("/.state")
    service.fs.fill_disk(2)
    assert get_error_kind(service.write_file("/d/f", "much longer text\n")) == "no_space"
    assert service.fs.snapshot() == {"/d/f": b"old\n"}


def test_recovery_keeps_file_that_was_rewritten_after_interrupted_in_place_write():
    service = memory_service({"/d/f": "old text\n"})
    service.fs.set_attributes("/d", FileAttributes(0o555))

    def crash_from_truncate_on(primitive, path):
        if path == "/d/f" and primitive == "truncate":
            service.fs.before_call = lambda *_: sys.exit()
            sys.exit()

    service.fs.before_call = crash_from_truncate_on
    with pytest.raises(SystemExit):
        service.write_file("/d/f", "new text\n")
    service.fs.clear_faults()
    service.fs.seed({"/d/f": "external\n"})
    assert "set-aside" in service.recover()[-1]
    assert service.fs.snapshot() == {"/d/f": b"external\n"}
