"""What is particular to Windows: its paths, attributes, sharing modes and ACLs."""

import ctypes
import os
import stat
import subprocess
from contextlib import closing

import pytest

from mcp_server_fs.adapters.disk import DiskFileSystem
from mcp_server_fs.domain.ports import PRIVATE_DIRECTORY
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import requires_ntfs, requires_windows
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch
from tests.support.servers import run_server_command

pytestmark = requires_windows

DACL_SECURITY_INFORMATION = 4
UPDATE_PATCH = make_patch("*** Update File: a\n-old\n+new", "*** Update File: b\n-old\n+new")


def get_short_name(path):
    buffer = ctypes.create_unicode_buffer(1024)
    assert ctypes.windll.kernel32.GetShortPathNameW(str(path), buffer, len(buffer))
    if "~" not in (name := os.path.basename(buffer.value)):
        pytest.skip("this volume has no 8.3 names")
    return name


def get_attributes(path):
    return os.stat(path).st_file_attributes


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [
        ("a\\.\\b/../New.txt", "C:/base/a/New.txt"),
        ("c:\\x\\", "C:/x"),
        ("\\x", "C:/x"),
        ("C:x", "C:/base/x"),
        ("\\\\?\\C:\\x", "C:/x"),
        ("\\..\\..\\x", "C:/x"),
        ("a. .\\b ", "C:/base/a/b"),
        ("\\\\Host\\Share\\X", "//host/share/X"),
        ("\\\\?\\UNC\\host\\share\\x", "//host/share/x"),
    ],
)
def test_split_path_normalizes_as_windows_does(path, expected_path):
    anchor, names = DiskFileSystem().split_path(path, "C:/base")
    assert anchor + "/".join(names) == expected_path


@pytest.mark.parametrize(
    "spelling",
    ["{native}\\new\\a.txt", "{posix}/new/a.txt", "new\\a.txt", ".\\new\\a.txt", "file:///{posix}/new/a.txt"],
)
def test_write_file_creates_missing_path_in_each_notation(service, working_directory, spelling):
    path = spelling.format(native=working_directory, posix=working_directory.as_posix())
    assert get_error_kind(service.read_file(path)) == "not_found"
    assert_success(service.write_file(path, "x"))
    assert snapshot_directory(working_directory) == {"new": None, "new/a.txt": b"x"}


def test_read_file_accepts_quoted_path_and_git_bash_path(service, working_directory):
    create_files(working_directory, {"(a)/b": "x"})
    native_path = working_directory / "(a)" / "b"
    for path in (f'"{native_path}"', f"/{native_path.drive[0].lower()}{native_path.as_posix()[2:]}"):
        assert assert_success(service.read_file(path))["content"] == "x"


@pytest.mark.parametrize(
    "path", ["a?b", "new/a<b", "a|b/c", "file:stream", "file::$DATA", "NUL", "new/con.txt", "...", "a\tb", "x" * 256]
)
def test_write_file_rejects_illegal_name(service, working_directory, path):
    create_files(working_directory, {"file": "old"})
    assert get_error_kind(service.write_file(path, "x")) == "invalid_path"
    assert snapshot_directory(working_directory) == {"file": b"old"}


def test_destination_with_trailing_backslash_names_directory(service, working_directory):
    create_files(working_directory, {"a": "x"})
    for result in (service.move_file("a", "b\\"), service.copy_file("a", "b\\"), service.write_file("b\\", "x")):
        assert get_error_kind(result) == "is_a_directory"
    assert os.listdir() == ["a"]


@pytest.mark.parametrize(
    "rule", ["secrets\\k", "secrets\\*", ".\\secrets", "secrets\\", "{root}\\secrets", "{root}\\sec*\\k"]
)
@pytest.mark.parametrize("has_root", [False, True])
def test_deny_glob_with_backslashes_matches(make_disk_service, working_directory, rule, has_root):
    create_files(working_directory, {"secrets/k": "x", "other": "x"})
    service = make_disk_service(
        deny=[rule.format(root=working_directory)], roots=[working_directory] if has_root else None
    )
    assert get_error_kind(service.read_file("secrets/k")) == "denied"
    assert assert_success(service.search_files(".", "**/*"))["files"] == ["other"]


@pytest.mark.parametrize("path", ["secrets..\\k", "secrets \\k", "SECRETS.\\k", "secrets. "])
@pytest.mark.parametrize("files", [{}, {"secrets": None}], ids=["missing", "existing"])
def test_trailing_dots_and_spaces_do_not_bypass_deny_glob(make_disk_service, working_directory, path, files):
    create_files(working_directory, files)
    assert get_error_kind(make_disk_service(deny=["secrets"]).write_file(path, "x")) == "denied"
    assert snapshot_directory(working_directory) == files


def test_short_name_does_not_bypass_deny_glob(make_disk_service, working_directory):
    create_files(working_directory, {"production secrets/k": "x", "long file name.txt": "allowed"})
    service = make_disk_service(deny=["production secrets"])
    assert get_error_kind(service.read_file(get_short_name("production secrets") + "\\k")) == "denied"
    assert_success(service.write_file(get_short_name("long file name.txt"), "new"))
    assert (working_directory / "long file name.txt").read_text() == "new"


def test_search_files_matches_glob_with_backslashes(service, working_directory):
    create_files(working_directory, {"src/deep/a.py": "", "src/b.py": "", "c.py": ""})
    assert assert_success(service.search_files(".", "src\\*.py"))["files"] == ["src/b.py"]
    assert assert_success(service.search_files(".", "src\\**\\a.py"))["files"] == ["src/deep/a.py"]


def test_tree_with_read_only_files_is_copied_deleted_and_restored(service, working_directory, state_directory):
    create_files(working_directory, {"tree/objects/pack": "x"})
    os.chmod("tree/objects/pack", stat.S_IREAD)
    assert assert_success(service.copy_file("tree/objects/pack", "pack"))["warnings"] == []
    assert assert_success(service.copy_file("tree", "copy"))["warnings"] == []
    reply = assert_success(service.delete_file("tree", recursive=True))
    assert reply["warnings"] == []
    assert sorted(os.listdir()) == ["copy", "pack"]
    assert os.listdir(state_directory / "journal") == []
    assert_success(service.undo(reply["change_id"]))
    for path in ("pack", "copy/objects/pack", "tree/objects/pack"):
        assert get_attributes(path) & stat.FILE_ATTRIBUTE_READONLY


@pytest.mark.parametrize(
    "rename_file",
    [
        pytest.param(lambda service: service.move_file("Notes.txt", "notes.TXT"), id="move_file"),
        pytest.param(
            lambda service: service.apply_patch(make_patch("*** Update File: Notes.txt\n*** Move to: notes.TXT")),
            id="apply_patch",
        ),
    ],
)
def test_case_only_rename_is_applied_and_undone(service, working_directory, rename_file):
    create_files(working_directory, {"Notes.txt": "x\n"})
    reply = assert_success(rename_file(service))
    assert os.listdir() == ["notes.TXT"]
    assert_success(service.undo(reply["change_id"]))
    assert os.listdir() == ["Notes.txt"]


@pytest.mark.parametrize(
    "path",
    [
        "run.bat",
        "run.cmd",
        "字" * 100,
        pytest.param("new/" + "字" * 255, marks=requires_ntfs),
        "/".join(["d" * 50] * 8),
    ],
    ids=range(5),
)
def test_write_edit_and_undo_succeed_for_script_long_name_and_long_path(service, path):
    creation = assert_success(service.write_file(path, "old"))
    edit = assert_success(service.edit_file(path, make_edits("old", "new")))
    assert_success(service.undo(edit["change_id"]))
    assert assert_success(service.read_file(path))["content"] == "old"
    assert_success(service.undo(creation["change_id"]))
    assert os.listdir() == []


@pytest.mark.parametrize("open_mode", ["rb", "ab"])
@pytest.mark.parametrize(
    "make_change",
    [
        pytest.param(lambda service: service.write_file("b", "new"), id="write"),
        pytest.param(lambda service: service.apply_patch(UPDATE_PATCH, dry_run=True), id="dry run"),
        pytest.param(lambda service: service.apply_patch(UPDATE_PATCH), id="patch"),
        pytest.param(lambda service: service.move_file("b", "c"), id="move"),
        pytest.param(lambda service: service.delete_file("b", permanent=True), id="delete"),
    ],
)
def test_change_of_file_that_another_program_has_open_fails_as_in_use(
    service, working_directory, make_change, open_mode
):
    files = {"a": b"old\n", "b": b"old\n"}
    create_files(working_directory, files)
    with open("b", open_mode):
        error = get_error_details(make_change(service))
        assert error["kind"] == "in_use"
        assert " open" in error["message"]
        assert snapshot_directory(working_directory) == files


def test_insert_file_appends_to_log_that_another_program_has_open(service, working_directory):
    with open("log", "ab", buffering=0) as log_file:
        log_file.write(b"one\n")
        assert_success(service.insert_file("log", "two\n", at_end=True))
        log_file.write(b"three\n")
    assert snapshot_directory(working_directory) == {"log": b"one\ntwo\nthree\n"}


@pytest.mark.parametrize(
    "make_change",
    [
        pytest.param(lambda service: service.edit_file("b", make_edits("old", "new")), id="edit"),
        pytest.param(lambda service: service.apply_patch(UPDATE_PATCH), id="patch"),
    ],
)
def test_own_reader_does_not_block_change(service, working_directory, make_change):
    create_files(working_directory, {"a": "old\n", "b": "old\n"})
    with closing(DiskFileSystem().open(f"{working_directory.as_posix()}/b")) as reader:
        reply = assert_success(make_change(service))
        assert reader.read(0, 99) == b"old\n"
    assert reply["warnings"] == []
    assert (working_directory / "b").read_bytes() == b"new\n"
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory) == {"a": b"old\n", "b": b"old\n"}


@pytest.mark.parametrize("attributes", [0, stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM])
def test_edit_and_undone_delete_keep_attributes(service, working_directory, attributes):
    create_files(working_directory, {"a": "old"})
    assert ctypes.windll.kernel32.SetFileAttributesW("a", attributes | stat.FILE_ATTRIBUTE_ARCHIVE)
    expected_attributes = get_attributes("a")
    assert expected_attributes & attributes == attributes
    assert_success(service.edit_file("a", make_edits("old", "new")))
    assert get_attributes("a") == expected_attributes
    assert_success(service.undo(assert_success(service.delete_file("a"))["change_id"]))
    assert get_attributes("a") == expected_attributes


@requires_ntfs
def test_edit_file_keeps_alternate_data_stream_and_acl(service, working_directory):
    create_files(working_directory, {"file": "old", "file:Zone.Identifier": "zone"})
    subprocess.run(["icacls", "file", "/inheritance:d", "/grant", "*S-1-5-32-546:R"], check=True)
    expected_acl = subprocess.check_output(["icacls", "file"])
    assert_success(service.edit_file("file", make_edits("old", "new")))
    assert (working_directory / "file:Zone.Identifier").read_text() == "zone"
    assert subprocess.check_output(["icacls", "file"]) == expected_acl


def test_private_directory_is_owned_and_not_writable_by_others(working_directory):
    fs = DiskFileSystem()
    fs.mkdir(path := f"{working_directory.as_posix()}/private", PRIVATE_DIRECTORY)
    assert fs.stat_access(path).uid == fs.get_user_directories().uid
    assert fs.stat_access(path).mode == 0o755


def test_state_directory_that_everyone_can_write_to_is_not_used(service, state_directory):
    descriptor = ctypes.c_void_p()
    assert ctypes.windll.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        "D:P(A;OICI;FA;;;WD)", 1, ctypes.byref(descriptor), None
    )
    for directory in (state_directory, state_directory / "journal", state_directory / "history"):
        directory.mkdir()
        assert ctypes.windll.advapi32.SetFileSecurityW(str(directory), DACL_SECURITY_INFORMATION, descriptor)
    reply = assert_success(service.write_file("a", "x"))
    assert reply["change_id"] is None
    assert "other users can write to it" in reply["warnings"][0]


def test_purge_succeeds_with_piped_output_and_cjk_state_directory(make_disk_service, working_directory):
    state_directory = working_directory.parent / "状态"
    assert_success(make_disk_service(state_dir=state_directory).write_file("a", "x"))
    process = run_server_command("purge", "--state-dir", state_directory)
    assert process.returncode == 0, process.stderr
    assert os.listdir(state_directory / "history") == []
