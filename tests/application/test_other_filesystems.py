"""Overlayfs, bind mounts, exFAT, and filesystems that lack a system call."""

import errno
import os
import subprocess

import pytest

from tests.support.files import create_files, snapshot_directory
from tests.support.mounts import mount, mount_exfat, mount_overlay
from tests.support.platforms import requires_linux, requires_posix_modes, requires_sparse_files
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch

TREE = {"tree/a": "a\n", "tree/inner/b": "b\n", "tree/empty": None}


@pytest.fixture
def overlay_directory(tmp_path):
    create_files(tmp_path / "lower", TREE)
    (tmp_path / "lower/tree/inner").chmod(0o750)
    (tmp_path / "lower/tree/symlink").symlink_to("a")
    with mount_overlay(tmp_path.resolve()) as directory:
        yield directory


@pytest.fixture
def exfat_directory(tmp_path):
    with mount_exfat(tmp_path.resolve()) as directory:
        create_files(directory, {"Project/Main.py": "one\ntwo\n", "Project/a": "a\n", "Project/b": "b\n"})
        yield directory / "Project"


@pytest.fixture
def exfat_service(make_disk_service, exfat_directory):
    return make_disk_service(roots=[exfat_directory])


@pytest.mark.parametrize(
    ("make_change", "expected_names"),
    [
        (lambda service: service.delete_file("tree", recursive=True), []),
        (lambda service: service.move_file("tree", "new/moved"), ["new"]),
    ],
    ids=["delete", "move"],
)
def test_lower_layer_directory_is_changed_and_undone(make_disk_service, overlay_directory, make_change, expected_names):
    service = make_disk_service(roots=[overlay_directory])
    original_snapshot = snapshot_directory(overlay_directory, include_modes=True)
    reply = assert_success(make_change(service))
    assert reply["warnings"] == []
    assert os.listdir(overlay_directory) == expected_names
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(overlay_directory, include_modes=True) == original_snapshot


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("mounted_name", ["inner", "a"])
def test_recursive_delete_stops_at_bind_mount_of_same_device(service, working_directory, mounted_name, dry_run):
    create_files(working_directory / "with space", TREE)
    create_files(working_directory / "other", TREE)
    tree = working_directory / "with space/tree"
    original_snapshot = snapshot_directory(working_directory)
    with mount(tree / mounted_name, "--bind", working_directory / "other/tree" / mounted_name):
        for path in (tree, tree / mounted_name):
            assert get_error_kind(service.delete_file(path, recursive=True, dry_run=dry_run)) == "protected"
        assert get_error_kind(service.move_file(tree, "/dev/shm/absent", dry_run=dry_run)) == "protected"
    assert snapshot_directory(working_directory) == original_snapshot


@requires_linux
@pytest.mark.parametrize("flag", ["i", "a"])
def test_recursive_delete_of_tree_with_immutable_file_fails_before_any_change(service, working_directory, flag):
    create_files(working_directory, TREE)
    original_snapshot = snapshot_directory(working_directory)
    if subprocess.run(["chattr", f"+{flag}", "tree/inner/b"], capture_output=True).returncode:
        pytest.skip("this user or filesystem cannot set the flag")
    try:
        assert get_error_kind(service.delete_file("tree", recursive=True)) == "permission_denied"
        assert snapshot_directory(working_directory) == original_snapshot
    finally:
        subprocess.run(["chattr", "-R", f"-{flag}", working_directory], check=True)


def test_patch_that_updates_one_file_under_two_spellings_applies_both_hunks(exfat_service, exfat_directory):
    patch = make_patch("*** Update File: Main.py\n-one\n+1", "*** Update File: main.py\n-two\n+2")
    assert_success(exfat_service.apply_patch(patch))
    assert snapshot_directory(exfat_directory)["Main.py"] == b"1\n2\n"


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "sections",
    [
        ["*** Update File: a\n*** Move to: X", "*** Update File: b\n*** Move to: x"],
        ["*** Add File: d/É\n+1", "*** Add File: d/é\n+2"],
        ["*** Update File: a\n*** Move to: B"],
    ],
)
def test_patch_whose_names_collide_by_case_changes_nothing(exfat_service, exfat_directory, sections, dry_run):
    original_snapshot = snapshot_directory(exfat_directory)
    assert get_error_kind(exfat_service.apply_patch(make_patch(*sections), dry_run)) == "already_exists"
    assert snapshot_directory(exfat_directory) == original_snapshot


def test_names_that_differ_by_case_coexist_where_filesystem_distinguishes_them(service, working_directory):
    create_files(working_directory, {"a": "a"})
    if os.path.exists("A"):
        pytest.skip("this filesystem ignores case")
    assert_success(service.apply_patch(make_patch("*** Add File: X\n+1", "*** Add File: x\n+2")))
    assert snapshot_directory(working_directory) == {"a": b"a", "X": b"1\n", "x": b"2\n"}


def test_edit_under_other_case_keeps_name_and_is_undoable(exfat_service, exfat_directory):
    original_snapshot = snapshot_directory(exfat_directory)
    reply = assert_success(exfat_service.edit_file(f"{exfat_directory.parent}/PROJECT/MAIN.PY", make_edits("one", "1")))
    assert reply["operations"][0]["path"] == str(exfat_directory / "Main.py")
    assert snapshot_directory(exfat_directory) == original_snapshot | {"Main.py": b"1\ntwo\n"}
    assert_success(exfat_service.undo(reply["change_id"]))
    assert snapshot_directory(exfat_directory) == original_snapshot


@pytest.mark.parametrize(
    "make_change",
    [
        lambda service: service.move_file("Main.py", "main.py"),
        lambda service: service.apply_patch(make_patch("*** Update File: Main.py\n*** Move to: main.py")),
        lambda service: service.apply_patch(make_patch("*** Update File: Main.py\n*** Move to: main.py\n-one\n+1")),
        lambda service: service.apply_patch(make_patch("*** Delete File: Main.py", "*** Add File: main.py\n+new")),
    ],
    ids=["move", "patch", "patch with hunk", "delete and add"],
)
def test_case_only_rename_is_applied_and_undone(exfat_service, exfat_directory, make_change):
    reply = assert_success(make_change(exfat_service))
    assert sorted(os.listdir(exfat_directory)) == ["a", "b", "main.py"]
    assert_success(exfat_service.undo(reply["change_id"]))
    assert sorted(os.listdir(exfat_directory)) == ["Main.py", "a", "b"]


def test_copy_onto_own_other_spelling_is_refused(exfat_service):
    assert get_error_kind(exfat_service.copy_file("a", "A", overwrite=True)) == "invalid_argument"


def test_root_configured_in_other_case_is_served(make_disk_service, exfat_directory):
    service = make_disk_service(roots=[exfat_directory.parent / "project"])
    assert assert_success(service.read_file(exfat_directory / "a"))["content"] == "a\n"
    assert assert_success(service.read_file(exfat_directory.parent / "PROJECT/a"))["content"] == "a\n"


def test_sibling_of_root_in_other_case_stays_outside(make_disk_service, working_directory):
    create_files(working_directory, {"root/a": "inside", "ROOT/a": "outside"})
    if len(os.listdir()) == 1:
        pytest.skip("this filesystem ignores case")
    assert get_error_kind(make_disk_service(roots=["root"]).read_file("../ROOT/a")) == "outside_roots"


@requires_posix_modes
def test_change_succeeds_when_chmod_and_locks_are_unsupported(service, working_directory, monkeypatch):
    from mcp_server_fs.adapters.disk.lock_file import PosixLockFile

    def make_failing_call(error_number):
        def raise_error(*_):
            raise OSError(error_number, os.strerror(error_number))

        return raise_error

    create_files(working_directory, {"a": "old"})
    monkeypatch.setattr(os, "chmod", make_failing_call(errno.EOPNOTSUPP))
    monkeypatch.setattr(PosixLockFile, "try_acquire", make_failing_call(errno.ENOLCK))
    assert_success(service.write_file("a", "new"))
    assert snapshot_directory(working_directory) == {"a": b"new"}


@requires_sparse_files
def test_copy_file_and_undo_of_delete_keep_holes(service, working_directory):
    with open("sparse", "wb") as file:
        file.write(b"start")
        file.seek(5_000_001)
        file.write(b"middle")
        file.truncate(20_000_000)
    assert_success(service.copy_file("sparse", "copy"))
    assert_success(service.undo(assert_success(service.delete_file("copy"))["change_id"]))
    assert (working_directory / "copy").read_bytes() == (working_directory / "sparse").read_bytes()
    assert os.stat("copy").st_blocks <= os.stat("sparse").st_blocks + 16
