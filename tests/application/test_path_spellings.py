"""Paths as models and people type them: the intended entry, or an error with the corrected path. Never junk."""

import os
import shutil
import sys
import unicodedata

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch

FILES = {"/w/lib/a.py": "a", "/w/Work Notes/a.md": "a", "/w/app/(auth)/a": "a", "/home/user/a": "a"}
NFD_NAME = unicodedata.normalize("NFD", "café.txt")


def make_service(files=FILES):
    return memory_service(files, Options(roots=["/w", "/home/user"], history_days=1))


@pytest.mark.parametrize(
    ("raw_path", "expected_path"),
    [
        ("file:///w/Work%20Notes/b%C3%A9.md", "/w/Work Notes/bé.md"),
        ("file://localhost/w/new/b.md", "/w/new/b.md"),
        ("lib\\b.py", "/w/lib/b.py"),
        (".\\lib\\b.py", "/w/lib/b.py"),
        ("/w/lib\\b.py", "/w/lib/b.py"),
        ("app\\(auth)\\b", "/w/app/(auth)/b"),
        ("app/\\(auth\\)/b", "/w/app/(auth)/b"),
        ("plan.md\n", "/w/plan.md"),
        ("plan.md\\n", "/w/plan.md"),
        (" /w/lib/b.py\r\n", "/w/lib/b.py"),
        ('"/w/Work Notes/b.md"', "/w/Work Notes/b.md"),
        ("'Work Notes'/b.md", "/w/Work Notes/b.md"),
        ("`lib/b.py`", "/w/lib/b.py"),
        ("Work\\ Notes/b.md", "/w/Work Notes/b.md"),
        ("$HOME/b", "/home/user/b"),
        ("${HOME}/b", "/home/user/b"),
        # These are honest names.
        ("routes/$slug/page.tsx", "/w/routes/$slug/page.tsx"),
        ("$slug.tsx", "/w/$slug.tsx"),
        ('it\'s 100% "done".txt', '/w/it\'s 100% "done".txt'),
        ("{{cookiecutter.name}}/a", "/w/{{cookiecutter.name}}/a"),
        ("./$HOME/b", "/w/$HOME/b"),
        ("./lib\\b.py", "/w/lib\\b.py"),
        ("lib/./b ", "/w/lib/b "),
    ],
)
def test_write_file_creates_intended_file_that_same_spelling_reads_and_undo_removes(raw_path, expected_path):
    service = make_service()
    reply = assert_success(service.write_file(raw_path, "new"))
    assert set(service.fs.snapshot()) - set(FILES) == {expected_path}
    assert assert_success(service.read_file(raw_path))["path"] == expected_path
    assert assert_success(service.read_file(expected_path))["content"] == "new"
    assert_success(service.undo(reply["change_id"]))
    assert set(service.fs.snapshot()) == set(FILES)


@pytest.mark.parametrize(
    ("raw_path", "expected_hint"),
    [
        ("D:\\notes\\todo.md", "notes/todo.md"),
        ("C:/notes/todo.md", "notes/todo.md"),
        ("new\\b.py", "/w/new/b.py"),
        ("New\\ Notes/b.md", "/w/New Notes/b.md"),
        ("${workspaceRoot}/b", "./${workspaceRoot}/b"),
        ("$PROJECT/b", "./$PROJECT/b"),
        ("$(pwd)/b", "./$(pwd)/b"),
        ("file://server/share/b", "file:///"),
    ],
)
@pytest.mark.parametrize("tool", ["write_file", "create_directory", "copy_file"])
def test_creation_with_unresolvable_spelling_fails_with_corrected_path(tool, raw_path, expected_hint):
    service = make_service()
    arguments = {"write_file": (raw_path, ""), "create_directory": (raw_path,), "copy_file": ("lib/a.py", raw_path)}
    details = get_error_details(getattr(service, tool)(*arguments[tool]))
    assert details["kind"] == "invalid_path"
    assert expected_hint in details["message"]
    assert service.fs.snapshot(directories=True) == make_service().fs.snapshot(directories=True)


@pytest.mark.parametrize("name", ["lib\\a.py", "$HOME", "'quoted'", "a ", "D:\\x"])
def test_existing_entry_is_taken_literally(name):
    service = make_service(FILES | {f"/w/{name}": "literal"})
    assert assert_success(service.read_file(name))["content"] == "literal"
    assert_success(service.delete_file(name))
    assert set(service.fs.snapshot()) == set(FILES)


def test_delete_file_does_not_guess_and_names_corrected_path():
    assert "/w/lib/a.py" in get_error_details(make_service().delete_file("lib/a.py "))["message"]


@pytest.mark.parametrize("raw_path", ["file:///etc/passwd", "'/etc/passwd'", "..\\etc\\passwd"])
def test_corrected_path_is_confined(raw_path):
    assert get_error_kind(make_service(FILES | {"/etc/passwd": "x"}).read_file(raw_path)) == "outside_roots"


@pytest.mark.parametrize(
    ("stored_name", "typed_name"),
    [("Bob’s notes.txt", "Bob's notes.txt"), ("it's.txt", "it’s.txt"), ("2024年报告v2.txt", "2024 年报告 v2.txt")],
)
def test_read_resolves_loose_equivalent_and_write_creates_no_second_entry(stored_name, typed_name):
    service = make_service(FILES | {f"/w/{stored_name}": "text"})
    assert assert_success(service.read_file(typed_name))["content"] == "text"
    details = get_error_details(service.write_file(typed_name, "new"))
    assert details["kind"] == "already_exists"
    assert stored_name in details["message"]
    assert_success(service.write_file(f"./{typed_name}", "new"))


def test_write_under_other_normalization_replaces_existing_file():
    service = memory_service({NFD_NAME: "old", "a": ""})
    assert_success(service.write_file("café.txt", "new"))
    assert get_error_kind(service.copy_file("a", "café.txt")) == "already_exists"
    assert get_error_kind(service.apply_patch(make_patch("*** Add File: café.txt\n+x"))) == "already_exists"
    assert service.fs.snapshot() == {f"/{NFD_NAME}": b"new", "/a": b""}
    assert_success(service.move_file(NFD_NAME, "café.txt"))
    assert service.fs.snapshot() == {"/café.txt": b"new", "/a": b""}


def test_path_under_directory_named_tilde_never_reaches_home_directory():
    service = make_service({"/w/~/.config": "project", "/home/user/.config": "home"})
    assert_success(service.delete_file("~/.config"))
    assert get_error_kind(service.delete_file("~/.config")) == "invalid_path"
    assert service.fs.snapshot() == {"/home/user/.config": b"home"}


def test_byte_escapes_distinguish_names_that_are_not_utf8():
    service = memory_service({"a\udcfe": "first"} | {"a\udcff": "second"})
    assert_success(service.delete_file("a\\xff", permanent=True))
    assert service.fs.snapshot() == {"/a\udcfe": b"first"}


@pytest.mark.parametrize("target", ["f", "/f", "middle"])
def test_move_of_symlink_over_its_own_target_is_refused(target):
    service = memory_service({"f": "content"})
    service.fs.symlink("f", "/middle")
    service.fs.symlink(target, "/symlink")
    assert get_error_kind(service.move_file("symlink", "f", overwrite=True)) == "invalid_argument"
    assert service.fs.snapshot()["/f"] == b"content"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps the path of a deleted working directory")
def test_tools_work_after_working_directory_is_deleted_and_created_again(service, working_directory):
    shutil.rmtree(working_directory)
    create_files(working_directory, {"a": "old\n"})
    with pytest.raises(FileNotFoundError):
        os.getcwd()
    assert assert_success(service.list_directory(working_directory))["entries"] == [["a", "file", 4]]
    assert assert_success(service.search_text(working_directory, "old"))["matches"] == {"a": ["1:old"]}
    assert (
        "+new" in assert_success(service.edit_file("a", make_edits("old", "new"), include_diff=True))["diff"]["content"]
    )
