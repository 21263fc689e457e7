"""create_directory, move_file, copy_file and delete_file."""

import os

import pytest

from mcp_server_fs import Options, core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import HAS_SYMLINKS, requires_fifos, requires_symlinks
from tests.support.results import assert_success, get_error_details, get_error_kind

for_move_and_copy = pytest.mark.parametrize("tool_name", ["move_file", "copy_file"])


@pytest.fixture
def sample_tree(working_directory):
    """The snapshot, with modes, of a tree that has a binary file, an empty directory and a symlink."""
    create_files(working_directory, {"d/run": b"\0\xff", "d/sub/empty": None, "f": "f", "g": "g"})
    os.chmod("d/run", 0o751)
    os.chmod("d/sub", 0o710)
    if HAS_SYMLINKS:
        os.symlink("../f", "d/symlink")
    return snapshot_directory(working_directory, include_modes=True)


def test_create_directory_creates_missing_parents_and_is_idempotent(service):
    assert assert_success(service.create_directory("a/b"))["summary"] == {"directories_created": 2}
    assert not assert_success(service.create_directory("a/b"))["operations"][0]["created"]


def test_create_directory_fails_when_path_or_parent_is_file(service, working_directory):
    create_files(working_directory, {"f": ""})
    assert get_error_kind(service.create_directory("f")) == "already_exists"
    assert get_error_kind(service.create_directory("f/x")) == "not_a_directory"


@for_move_and_copy
def test_move_or_copy_of_directory_preserves_tree_and_is_undoable(service, working_directory, sample_tree, tool_name):
    source_snapshot = snapshot_directory("d", include_modes=True)
    reply = assert_success(getattr(service, tool_name)("d", "new/destination"))
    assert snapshot_directory("new/destination", include_modes=True) == source_snapshot
    assert os.path.exists("d") == (tool_name == "copy_file")
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == sample_tree


@for_move_and_copy
def test_move_or_copy_onto_file_requires_overwrite_and_is_undoable(service, working_directory, sample_tree, tool_name):
    operation = getattr(service, tool_name)
    assert get_error_kind(operation("f", "g")) == "already_exists"
    reply = assert_success(operation("f", "g", overwrite=True))
    assert snapshot_directory(working_directory)["g"] == b"f"
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == sample_tree


@for_move_and_copy
@pytest.mark.parametrize(
    ("source", "destination", "expected_kind"),
    [
        ("missing", "x", "not_found"),
        ("f", "f", "invalid_argument"),
        ("d", "d/sub/x", "invalid_argument"),
        ("f", "d", "already_exists"),
        ("f", "new/", "is_a_directory"),
        ("f", "g/x", "not_a_directory"),
    ],
)
def test_move_or_copy_with_invalid_paths_fails_without_changes(
    service, working_directory, sample_tree, tool_name, source, destination, expected_kind
):
    error = get_error_details(getattr(service, tool_name)(source, destination, overwrite=True))
    assert error["code"] == f"{tool_name.upper()}_ERROR"
    assert error["kind"] == expected_kind
    assert error["destination"] == destination
    assert snapshot_directory(working_directory, include_modes=True) == sample_tree


@requires_symlinks
def test_copy_file_follows_symlink_but_move_file_and_delete_file_do_not(service, working_directory, sample_tree):
    assert_success(service.copy_file("d/symlink", "copy"))
    assert_success(service.move_file("d/symlink", "moved"))
    snapshot = snapshot_directory(working_directory)
    assert snapshot["copy"] == b"f"
    assert snapshot["moved"] == "../f"
    os.symlink("d", "directory_symlink")
    assert_success(service.delete_file("directory_symlink", recursive=True))
    assert os.path.exists("d/run")


def test_move_file_onto_hard_link_of_source_removes_source(service, working_directory):
    create_files(working_directory, {"a": "x"})
    os.link("a", "b")
    assert_success(service.move_file("a", "b", overwrite=True))
    assert snapshot_directory(working_directory) == {"b": b"x"}


def test_delete_file_of_directory_requires_recursive_and_undo_restores_it(service, working_directory, sample_tree):
    assert get_error_kind(service.delete_file("d")) == "not_empty"
    dry_run_reply = assert_success(service.delete_file("d", recursive=True, dry_run=True))
    file_counts = {"files_deleted": 2, "bytes_deleted": 6} if HAS_SYMLINKS else {"files_deleted": 1, "bytes_deleted": 2}
    assert dry_run_reply["summary"] == file_counts | {"directories_deleted": 3}
    reply = assert_success(service.delete_file("d", recursive=True))
    assert snapshot_directory(working_directory) == {"f": b"f", "g": b"g"}
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == sample_tree


@pytest.mark.parametrize(
    "options", [{"history_days": 0}, {"history_bytes": 5}, {"state_dir": f"{__file__}/state"}], ids=str
)
def test_delete_file_requires_permanent_when_it_is_not_undoable(make_disk_service, working_directory, options):
    create_files(working_directory, {"f": "secret"})
    service = make_disk_service(**options)
    assert "permanent=true" in get_error_details(service.delete_file("f"))["message"]
    assert snapshot_directory(working_directory) == {"f": b"secret"}
    assert assert_success(service.delete_file("f", permanent=True)).get("change_id") is None
    assert not any(b"secret" in content for content in snapshot_directory(working_directory.parent).values() if content)


@requires_fifos
def test_fifo_can_be_moved_but_not_copied_or_recorded_in_history(service, working_directory):
    os.mkfifo("fifo")
    assert_success(service.move_file("fifo", "d/fifo"))
    assert get_error_kind(service.copy_file("d", "e")) == "not_a_file"
    assert get_error_kind(service.delete_file("d", recursive=True)) == "not_undoable"
    assert_success(core.delete_file("d", recursive=True, permanent=True))
    assert snapshot_directory(working_directory) == {}


@pytest.mark.parametrize(
    ("path", "roots"),
    [("/", None), ("~", None), ("/home", None), ("/home/user/x/..", None), ("/a", ["/a"]), ("/a/b", ["/a", "/a/b/c"])],
)
def test_delete_file_and_move_file_reject_protected_directory(path, roots):
    service = memory_service({"/home/user/x/f": "", "/a/b/c/f": ""}, Options(roots=roots))
    assert get_error_kind(service.delete_file(path, recursive=True, permanent=True)) == "protected"
    assert get_error_kind(service.move_file(path, "/a/destination")) == "protected"


def test_copy_of_unreadable_directory_names_source():
    service = memory_service({"/data/private/a.txt": "x"})
    service.fs.deny("/data/private")
    error = service.copy_file("/data", "/backup").error
    assert error.kind == "permission_denied"
    assert "/data" in error.message
