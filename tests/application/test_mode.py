"""set_file_mode, and the undo of a mode."""

import os
import subprocess

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.memory_snapshots import snapshot_with_modes
from tests.support.mounts import mount, mount_exfat
from tests.support.platforms import requires_linux, requires_posix_modes, requires_windows
from tests.support.results import assert_success, get_error_kind
from tests.support.users import requires_root, run_as_unprivileged_user


@pytest.fixture
def fake():
    return memory_service({"/w/f": "old\n", "/w/d/g": "g\n"}, Options(history_days=1))


@pytest.mark.parametrize(
    ("old_mode", "mode", "expected_mode"),
    [
        (0o644, "755", 0o755),
        (0o644, 755, 0o755),
        (0o644, "0o600", 0o600),
        (0o644, "0000", 0),
        (0o644, "+x", 0o755),
        (0o600, "+x", 0o700),
        (0o444, "+w", 0o644),
        (0o666, "-w", 0o444),
        (0o666, "u+x, go-w", 0o744),
        (0o755, "go=", 0o700),
        (0o600, "a+rX", 0o644),
        (0o700, "a+rX", 0o755),
        (0o4755, "o-x", 0o754),
    ],
)
def test_set_file_mode_applies_mode_and_is_undoable_and_redoable(fake, old_mode, mode, expected_mode):
    fake.fs.set_attributes("/w/f", FileAttributes(old_mode))
    inode = fake.fs.stat("/w/f").inode
    reply = assert_success(fake.set_file_mode("/w/f", mode))
    assert reply["operations"][0]["old_mode"] == f"{old_mode:04o}"
    assert fake.fs.stat("/w/f").mode == expected_mode
    undo_reply = assert_success(fake.undo(reply["change_id"]))
    assert fake.fs.stat("/w/f").mode == old_mode
    assert_success(fake.undo(undo_reply["change_id"]))
    assert (fake.fs.stat("/w/f").mode, fake.fs.stat("/w/f").inode) == (expected_mode, inode)


@pytest.mark.parametrize("mode", ["4755", "2755", "u+s", "888", "rwx", "", 420, None])
def test_set_file_mode_rejects_invalid_and_setuid_modes(fake, mode):
    assert get_error_kind(fake.set_file_mode("/w/f", mode)) == "invalid_argument"


def test_dry_run_and_identical_mode_record_nothing(fake):
    original_snapshot = snapshot_with_modes(fake.fs)
    assert assert_success(fake.set_file_mode("/w/f", "+x", dry_run=True))["operations"][0]["mode"] == "0755"
    assert "already 0644" in assert_success(fake.set_file_mode("/w/f", "644"))["warnings"][0]
    assert snapshot_with_modes(fake.fs) == original_snapshot
    assert fake.list_changes().data["changes"] == []


def test_set_file_mode_warns_of_hard_links(fake):
    fake.fs.link("/w/f", "/w/link")
    assert "hard links" in assert_success(fake.set_file_mode("/w/f", "+x"))["warnings"][0]


def test_set_file_mode_fails_if_mode_changes_during_call(fake):
    def change_mode_once(primitive, _path):
        if primitive == "create_file":
            fake.fs.clear_faults()
            fake.fs.set_attributes("/w/f", FileAttributes(0o600))

    fake.fs.before_call = change_mode_once
    assert get_error_kind(fake.set_file_mode("/w/f", "+x")) == "conflict"
    assert fake.fs.stat("/w/f").mode == 0o600


@pytest.mark.parametrize("include_later", [False, True])
def test_undo_fails_if_another_program_changed_mode(fake, include_later):
    change_id = fake.set_file_mode("/w/f", "+x").data["change_id"]
    fake.fs.set_attributes("/w/f", FileAttributes(0o700))
    assert get_error_kind(fake.undo(change_id, include_later=include_later, path="/w")) == "conflict"


@pytest.mark.parametrize(("old_mode", "expected_mode"), [(0o755, 0o755), (0o4755, 0o666)])
def test_undo_after_another_write_restores_mode_unless_it_has_setuid(fake, old_mode, expected_mode):
    fake.fs.set_attributes("/w/f", FileAttributes(old_mode))
    change_id = fake.set_file_mode("/w/f", "666").data["change_id"]
    fake.fs.seed({"/w/f": "other\n"})
    assert fake.undo(change_id).failed == (old_mode != expected_mode)
    assert snapshot_with_modes(fake.fs)["/w/f"] == (b"other\n", expected_mode)


@pytest.mark.parametrize(
    "calls",
    [
        [("set_file_mode", "/w/f", "000"), ("set_file_mode", "/w/d", "700")],
        [("write_file", "/w/f", "new\n"), ("set_file_mode", "/w/f", "-w")],
        [("set_file_mode", "/w/f", "+x"), ("write_file", "/w/f", "new\n")],
        [("set_file_mode", "/w/f", "+x"), ("move_file", "/w/f", "/w/moved")],
        [("set_file_mode", "/w/f", "+x"), ("delete_file", "/w/f")],
        [("write_file", "/w/d/g", "new\n"), ("write_file", "/w/d/n", "n"), ("set_file_mode", "/w/d", "555")],
        [("write_file", "/w/new/deep/n", "n"), ("set_file_mode", "/w/new/deep", "555")],
        [("set_file_mode", "/w/d", "555"), ("move_file", "/w/d", "/w/moved")],
    ],
)
def test_rewind_and_its_undo_restore_modes_and_contents(fake, calls):
    snapshots = [snapshot_with_modes(fake.fs)]
    change_ids = [assert_success(getattr(fake, name)(*arguments))["change_id"] for name, *arguments in calls]
    snapshots.append(snapshot_with_modes(fake.fs))
    reply = assert_success(fake.undo(change_ids[0], include_later=True, path="/w"))
    for index in range(3):
        assert (snapshot_with_modes(fake.fs), reply["warnings"]) == (snapshots[index % 2], [])
        reply = assert_success(fake.undo(reply["change_id"]))


def test_net_diff_shows_executable_bit(fake):
    change_id = fake.set_file_mode("/w/f", "+x").data["change_id"]
    assert_success(fake.set_file_mode("/w/d/g", "600"))
    diff = assert_success(fake.list_changes(since=change_id, include_diff=True))["diff"]["content"]
    assert diff == "diff --git a/w/f b/w/f\nold mode 100644\nnew mode 100755\n"


@requires_posix_modes
def test_set_file_mode_through_symlink_keeps_open_file_and_modification_time(service, working_directory):
    path = working_directory / "f"
    (working_directory / "link").symlink_to("f")
    with open(path, "w") as file:
        modified_ns = path.stat().st_mtime_ns
        assert_success(service.set_file_mode("link", "750"))
        assert (os.fstat(file.fileno()).st_mode & 0o777, path.stat().st_mtime_ns) == (0o750, modified_ns)


@requires_root
@pytest.mark.parametrize("dry_run", [False, True])
def test_set_file_mode_of_another_user_is_denied(world_writable_directory, dry_run):
    create_files(world_writable_directory, {"f": "f"})
    result = run_as_unprivileged_user(
        lambda service: service.set_file_mode(world_writable_directory / "f", "+x", dry_run=dry_run),
        state_dir=world_writable_directory / "state",
    )
    assert get_error_kind(result) == "permission_denied"


@pytest.mark.parametrize("name", ["file", "directory"])
def test_owner_sets_and_undoes_mode_of_unreadable_entry(world_writable_directory, name):
    path = world_writable_directory / name

    def change_and_undo(service):
        path.touch() if name == "file" else path.mkdir()
        path.chmod(0)
        change_id = service.set_file_mode(path, "u+rw").data.get("change_id", "")
        changed_mode = path.stat().st_mode & 0o777
        service.undo(change_id)
        return changed_mode, path.stat().st_mode & 0o777

    modes = run_as_unprivileged_user(change_and_undo, state_dir=world_writable_directory / "state", history_days=1)
    assert modes == (0o600, 0)


@pytest.mark.parametrize("dry_run", [False, True])
def test_set_file_mode_on_read_only_mount_is_denied(service, working_directory, dry_run):
    create_files(working_directory, {"source/f": "f", "mounted": None})
    with mount(working_directory / "mounted", "--bind", "-o", "ro", working_directory / "source"):
        assert get_error_kind(service.set_file_mode("mounted/f", "+x", dry_run=dry_run)) == "permission_denied"


@requires_linux
@pytest.mark.parametrize("dry_run", [False, True])
def test_set_file_mode_of_immutable_file_is_denied(service, working_directory, dry_run):
    create_files(working_directory, {"f": "f"})
    if subprocess.run(["chattr", "+i", "f"], capture_output=True).returncode:
        pytest.skip("this user or filesystem cannot set the flag")
    try:
        assert get_error_kind(service.set_file_mode("f", "+x", dry_run=dry_run)) == "permission_denied"
    finally:
        subprocess.run(["chattr", "-i", "f"], check=True)


def test_set_file_mode_fails_on_filesystem_that_ignores_it(service, tmp_path):
    with mount_exfat(tmp_path.resolve()) as directory:
        create_files(directory, {"f": "f"})
        assert get_error_kind(service.set_file_mode(directory / "f", "600")) == "io_error"
    assert service.list_changes().data["changes"] == []


@requires_windows
def test_set_file_mode_on_windows_sets_only_read_only_attribute(service, working_directory):
    create_files(working_directory, {"f": "f"})
    reply = assert_success(service.set_file_mode("f", "500"))
    assert (reply["operations"][0]["mode"], os.access("f", os.W_OK)) == ("0444", False)
    assert "read-only attribute" in reply["warnings"][0]
    assert_success(service.undo(reply["change_id"]))
    assert os.access("f", os.W_OK)
