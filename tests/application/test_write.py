"""write_file, and how every operation that modifies a file treats its metadata and version."""

import os

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, get_mode, snapshot_directory
from tests.support.platforms import requires_fifos, requires_posix_modes
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch
from tests.support.users import NOBODY_ID, requires_root, run_as_unprivileged_user

# Each of these functions changes a file that contains "old\n" so that it starts with "new".


def modify_with_write(service, path, **arguments):
    return service.write_file(path, "new\n", **arguments)


def modify_with_edit(service, path, **arguments):
    return service.edit_file(path, make_edits("old", "new"), **arguments)


def modify_with_insert(service, path, **arguments):
    return service.insert_file(path, "new", line=1, **arguments)


def modify_with_patch(service, path):
    return service.apply_patch(make_patch(f"*** Update File: {path}", "-old", "+new"))


for_each_modification = pytest.mark.parametrize(
    "modify_file", [modify_with_write, modify_with_edit, modify_with_insert, modify_with_patch]
)


def test_write_file_creates_parents_and_writes_exact_content(working_directory):
    path = f"{working_directory.as_posix()}/a/b/é.txt"
    result = core.write_file("a/b/é.txt", "\ufeffx\r\ny\n")
    assert snapshot_directory(working_directory) == {"a": None, "a/b": None, "a/b/é.txt": b"\xef\xbb\xbfx\r\ny\n"}
    assert result.metadata == {"summary": "write é.txt", "path": path}
    assert result.data["summary"] == {"files_written": 1, "bytes_written": 8}
    assert result.data["operations"] == [
        {"type": "write_file", "path": path, "status": "applied", "bytes_written": 8, "replaced": False}
    ]
    assert assert_success(core.write_file("a/b/é.txt", "é", encoding="cp1252"))["operations"][0]["replaced"]
    assert snapshot_directory(working_directory)["a/b/é.txt"] == b"\xe9"


@pytest.mark.parametrize(
    ("path", "arguments", "expected_kind", "expected_exception_type"),
    [
        ("file", {"overwrite": False}, "already_exists", "FileExistsError"),
        ("directory", {}, "is_a_directory", "IsADirectoryError"),
        ("new/", {}, "is_a_directory", "IsADirectoryError"),
        ("file/inner", {}, "not_a_directory", "NotADirectoryError"),
        pytest.param("fifo", {}, "not_a_file", "OSError", marks=requires_fifos),
        pytest.param("a/" + "x" * 256, {}, "invalid_path", "ValueError", id="name too long"),
        ("new", {"encoding": "ascii"}, "unencodable", "UnicodeEncodeError"),
    ],
)
def test_write_file_with_invalid_target_or_encoding_fails_without_changes(
    working_directory, path, arguments, expected_kind, expected_exception_type
):
    create_files(working_directory, {"file": "old", "directory": None})
    if path == "fifo":
        os.mkfifo("fifo")
    original_snapshot = snapshot_directory(working_directory)
    error = get_error_details(core.write_file(path, "é", **arguments))
    assert error["code"] == "WRITE_FILE_ERROR"
    assert error["kind"] == expected_kind
    assert error["exception_type"] == expected_exception_type
    assert error["path"] == path
    assert error["bytes_requested"] == 2
    assert snapshot_directory(working_directory) == original_snapshot


def test_write_file_resolves_unicode_equivalent_parent_and_basename():
    service = memory_service({"a\u00a0b/c\u00a0d": "old"})
    assert_success(service.write_file("a b/c d", "new"))
    assert service.fs.snapshot() == {"/a\u00a0b/c\u00a0d": b"new"}


def test_write_file_creates_and_replaces_file_with_maximum_name_length(working_directory):
    name = "x" * 255
    assert_success(core.write_file(name, "1"))
    assert_success(core.write_file(name, "2"))
    assert snapshot_directory(working_directory) == {name: b"2"}


@requires_posix_modes
def test_write_file_applies_umask_to_new_file_and_parent(working_directory):
    original_umask = os.umask(0o027)
    try:
        assert_success(core.write_file("d/f", ""))
    finally:
        os.umask(original_umask)
    assert snapshot_directory(working_directory) == {"d": None, "d/f": b""}
    assert get_mode("d") == 0o750
    assert get_mode("d/f") == 0o640


@for_each_modification
def test_modification_preserves_mode_and_xattrs(service, working_directory, modify_file):
    create_files(working_directory, {"f": "old\n"})
    os.chmod("f", 0o751)
    try:
        os.setxattr("f", "user.tag", b"value")
    except (AttributeError, OSError):
        pytest.skip("the filesystem does not support xattrs")
    assert_success(modify_file(service, "f"))
    assert get_mode("f") == 0o751
    assert os.getxattr("f", "user.tag") == b"value"


@requires_root
@for_each_modification
def test_modification_by_root_preserves_owner_and_setuid_bit(service, working_directory, modify_file):
    create_files(working_directory, {"f": "old\n"})
    os.chown("f", NOBODY_ID, NOBODY_ID)
    os.chmod("f", 0o4755)
    assert_success(modify_file(service, "f"))
    assert os.stat("f").st_uid == NOBODY_ID
    assert os.stat("f").st_gid == NOBODY_ID
    assert get_mode("f") == 0o4755


@requires_root
def test_write_file_by_other_user_keeps_owner_and_clears_setuid_and_setgid_bits(world_writable_directory):
    path = world_writable_directory / "f"
    path.write_text("old\n")
    path.chmod(0o6777)
    assert run_as_unprivileged_user(lambda service: service.write_file(path, "new")).data["success"]
    assert path.stat().st_uid == 0
    assert path.read_bytes() == b"new"
    assert get_mode(path) == 0o777


@for_each_modification
def test_modification_of_read_only_file_fails_in_writable_directory(world_writable_directory, modify_file):
    path = world_writable_directory / "f"
    path.write_text("old\n")
    path.chmod(0o444)
    result = run_as_unprivileged_user(lambda service: modify_file(service, path))
    assert get_error_kind(result) == "permission_denied"
    assert snapshot_directory(world_writable_directory) == {"f": b"old\n"}


def test_edit_file_dry_run_reports_permission_error():
    service = memory_service({"d/f": "old"})
    service.fs.deny("d")
    assert get_error_details(modify_with_edit(service, "d/f", dry_run=True))["exception_type"] == "PermissionError"


@for_each_modification
def test_modification_of_symlink_changes_its_target(service, working_directory, modify_file):
    create_files(working_directory, {"target": "old\n"})
    os.symlink("target", "symlink")
    assert (
        assert_success(modify_file(service, "symlink"))["operations"][0]["path"]
        == f"{working_directory.as_posix()}/target"
    )
    snapshot = snapshot_directory(working_directory)
    assert snapshot["symlink"] == "target"
    assert snapshot["target"].startswith(b"new")


@for_each_modification
def test_modification_of_hard_linked_file_warns_and_leaves_other_link_unchanged(
    service, working_directory, modify_file
):
    create_files(working_directory, {"f": "old\n"})
    os.link("f", "other")
    assert "hard links" in assert_success(modify_file(service, "f"))["warnings"][0]
    assert snapshot_directory(working_directory)["other"] == b"old\n"


@pytest.mark.parametrize("modify_file", [modify_with_write, modify_with_edit, modify_with_insert])
def test_expected_version_conflicts_after_content_change_but_not_mtime_change(service, working_directory, modify_file):
    create_files(working_directory, {"f": "old\n"})
    old_version = assert_success(service.read_file("f", limit=1))["version"]

    create_files(working_directory, {"f": "old\nexternal\n"})
    assert get_error_kind(modify_file(service, "f", expected_version=old_version)) == "conflict"
    os.remove("f")
    assert get_error_kind(modify_file(service, "f", expected_version=old_version)) == "conflict"

    create_files(working_directory, {"f": "old\n"})
    os.utime("f", (0, 0))
    new_version = assert_success(modify_file(service, "f", expected_version=old_version))["version"]
    assert new_version == assert_success(service.read_file("f"))["version"]
    assert new_version != old_version


def test_write_file_over_large_file_checks_version_and_is_undoable(service, working_directory):
    large_content = b"x" * (17 << 20)
    create_files(working_directory, {"f": large_content})
    version = assert_success(service.get_file_info("f"))["version"]
    reply = assert_success(service.write_file("f", "small", expected_version=version))
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory) == {"f": large_content}


@for_each_modification
def test_modification_reports_conflict_when_file_is_written_externally_during_staging(modify_file):
    service = memory_service({"f": "old\n"})

    def write_before_temp_file_sync(primitive, path):
        if primitive == "sync" and path.startswith("/.mcp-fs"):
            service.fs.seed({"f": "odd\n"})  # The size is unchanged.

    service.fs.before_call = write_before_temp_file_sync
    assert get_error_kind(modify_file(service, "f")) == "conflict"
    assert service.fs.snapshot() == {"/f": b"odd\n"}


def test_write_file_reports_conflict_when_new_path_is_created_externally_before_commit():
    service = memory_service()

    def create_file_before_link(primitive, _path):
        if primitive == "link":
            service.fs.seed({"f": "external"})

    service.fs.before_call = create_file_before_link
    assert get_error_kind(service.write_file("f", "new")) == "conflict"
    assert service.fs.snapshot() == {"/f": b"external"}
