"""apply_patch with the output of `git diff` and `diff -u`."""

import os
import shutil
import subprocess

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.external_programs import require_program
from tests.support.files import create_files, snapshot_directory
from tests.support.git import run_git
from tests.support.git_differential import PREFIX_SETTINGS
from tests.support.results import assert_success, get_error_details

LONG_TEXT = "".join(f"line {number}\n" for number in range(30))
INITIAL_FILES = {
    "a.txt": LONG_TEXT,
    "b.txt": LONG_TEXT.upper(),
    "crlf": "a\r\nb\r\n",
    "unterminated": "a\nb",
    "dir/x": "x\n",
    "empty": "",
    "bom": "\ufeffa\n",
    "a/a.txt": "nested\n",
    "b/empty": "",
    "a.txt ": LONG_TEXT + "padded\n",
}

# Each of these functions modifies INITIAL_FILES in the current directory.


def edit_with_lines_that_resemble_headers():
    create_files(".", {"a.txt": LONG_TEXT.replace("line 2\n", "-- two\n++ 2\n")})


def add_files():
    create_files(".", {"new/deep/n": "n", "new_empty": ""})


def delete_files():
    os.remove("a.txt")
    os.remove("empty")


def rename_file():
    os.rename("a.txt", "dir/moved file")


def rename_and_edit_file():
    os.remove("a.txt")
    create_files(".", {"c.txt": LONG_TEXT + "more\n"})


def copy_and_edit_file():
    create_files(".", {"a.txt": LONG_TEXT + "1\n", "copy.txt": LONG_TEXT + "2\n"})


def exchange_file_names():
    os.rename("a.txt", "temp")
    os.rename("b.txt", "a.txt")
    os.rename("temp", "b.txt")


def change_mode():
    os.chmod("a.txt", 0o755)


def add_executable_file():
    create_files(".", {"run": "#!/bin/sh\n"})
    os.chmod("run", 0o755)


def add_files_with_special_names():
    create_files(".", {'é "q"\t.txt': "1\n", "with space": "2\n", "b/a b/c": "", os.fsdecode(b"\xff"): "3\n"})


def change_files_in_directories_named_like_prefixes():
    os.remove("a/a.txt")
    os.remove("b/empty")
    create_files(".", {"a/new": "1\n", "b/new": "2\n", "w/new": "3\n", "i/empty": ""})


def change_files_with_names_that_resemble_path_syntax():
    create_files(".", {"~/x": "1\n", "$HOME/x": "2\n", " x": "3\n", "x\\y": "4\n", "empty ": "", "'x'": "5\n"})
    create_files(".", {"a.txt ": LONG_TEXT.replace("line 2\n", "") + "padded\n"})
    os.rename("b.txt", "~/moved")


def convert_to_lf():
    create_files(".", {"crlf": "a\nb\n"})


def convert_to_crlf():
    create_files(".", {"a.txt": LONG_TEXT.replace("\n", "\r\n")})


def edit_crlf_file():
    create_files(".", {"crlf": "a\r\nc\r\nb\r\n"})


def add_and_remove_final_newline():
    create_files(".", {"unterminated": "a\nb\n", "dir/x": "x"})


def remove_bom():
    create_files(".", {"bom": "a\n"})


def truncate_file_and_fill_empty_file():
    create_files(".", {"a.txt": "", "empty": "x\n"})


def create_symlinks():
    os.symlink("a.txt", "symlink")
    os.remove("unterminated")
    os.symlink("dir", "unterminated")


def replace_file_with_directory():
    os.remove("unterminated")
    create_files(".", {"unterminated/inner": "i\n"})


def replace_directory_with_file():
    shutil.rmtree("dir")
    create_files(".", {"dir": "now a file\n"})


@pytest.mark.parametrize(
    "diff_command",
    [
        ["diff", "--cached", "-B", "-C"],
        ["diff", "--cached", "-U0"],
        ["format-patch", "-1", "--stdout"],
        *(PREFIX_SETTINGS[name].diff_arguments for name in ("mnemonic", "none", "custom", "nested")),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    "modify_files",
    [
        edit_with_lines_that_resemble_headers,
        add_files,
        delete_files,
        rename_file,
        rename_and_edit_file,
        copy_and_edit_file,
        exchange_file_names,
        change_mode,
        add_executable_file,
        add_files_with_special_names,
        change_files_in_directories_named_like_prefixes,
        change_files_with_names_that_resemble_path_syntax,
        convert_to_lf,
        convert_to_crlf,
        edit_crlf_file,
        add_and_remove_final_newline,
        remove_bom,
        truncate_file_and_fill_empty_file,
        create_symlinks,
        replace_file_with_directory,
        replace_directory_with_file,
    ],
)
def test_apply_patch_of_git_diff_reproduces_git_tree_and_is_undoable(
    service, working_directory, monkeypatch, modify_files, diff_command
):
    monkeypatch.setenv("HOME", str(working_directory.parent / "home"))
    create_files(working_directory, INITIAL_FILES)
    run_git(working_directory, "init")
    run_git(working_directory, "add", "-A")
    run_git(working_directory, "commit", "-m", "old")
    initial_commit = run_git(working_directory, "rev-parse", "HEAD").strip()
    initial_snapshot = snapshot_directory(working_directory, include_modes=True)

    modify_files()
    run_git(working_directory, "add", "-A")
    expected_tree_hash = run_git(working_directory, "write-tree")
    if diff_command[0] == "format-patch":
        run_git(working_directory, "commit", "-m", "new\n\n- a list\n--- in the message")
    diff = run_git(working_directory, *diff_command).decode()
    run_git(working_directory, "reset", "--hard", initial_commit)

    reply = assert_success(service.apply_patch(diff))
    run_git(working_directory, "add", "-A")
    assert run_git(working_directory, "write-tree") == expected_tree_hash
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == initial_snapshot


def test_apply_patch_of_recursive_diff_reproduces_new_directory(service, working_directory):
    parent = working_directory.parent
    old_files = {"f": "1\n2\n", "deleted": "x\n"}
    create_files(working_directory, old_files)
    create_files(parent / "a", old_files)
    create_files(parent / "b", {"f": "1\n3\n", "new": "n\n"})
    diff = subprocess.run([require_program("diff"), "-ruN", "a", "b"], cwd=parent, capture_output=True).stdout.decode()
    assert_success(service.apply_patch(diff))
    assert snapshot_directory(working_directory) == snapshot_directory(parent / "b")


@pytest.mark.parametrize(
    "patch",
    [
        pytest.param(
            "--- f.orig\t2020-01-01\n+++ f\t2020-01-02\n@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n",
            id="timestamps and unprefixed blank line",
        ),
        pytest.param("--- f\n+++ f.new\n@@ -3 +3 @@\n-b\n+B\n", id="different new name"),
        pytest.param("--- a/f\n+++ b/f\n@@ -40,1 +40,9 @@\n a\n \n-b\n+B\n", id="wrong line numbers"),
        pytest.param("--- a/f\n+++ b/f\n@@ ... @@\n-b\n+B", id="no line numbers"),
        pytest.param("Here is the fix:\n```diff\n--- /f\n+++ /f\n@@\n-b\n+B\n```\n", id="prose and code fence"),
    ],
)
def test_apply_patch_accepts_nonstandard_diff_and_preserves_line_endings(patch):
    service = memory_service({"f": "a\r\n\r\nb\r\n"})
    assert_success(service.apply_patch(patch))
    assert service.fs.snapshot() == {"/f": b"a\r\n\r\nB\r\n"}


@pytest.mark.parametrize("diff_flags", [[], ["--binary"]], ids=["summary only", "with binary data"])
def test_apply_patch_rejects_binary_diff(service, working_directory, diff_flags):
    run_git(working_directory, "init")
    create_files(working_directory, {"image": b"\0\1\2"})
    run_git(working_directory, "add", "-A")
    error = get_error_details(service.apply_patch(run_git(working_directory, "diff", "--cached", *diff_flags).decode()))
    assert error["code"] == "PATCH_BINARY_FILE_NOT_SUPPORTED"
    assert error["path"] == "image"


def test_apply_patch_rejects_deletion_when_file_content_differs():
    result = memory_service({"f": "a\nb\n"}).apply_patch("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n")
    assert get_error_details(result)["code"] == "PATCH_CONTEXT_NOT_FOUND"


@pytest.mark.parametrize(
    "flags",
    [
        ["--base=HEAD~"],
        ["--signature=Sent by me\n- twice"],
        ["--no-signature"],
        ["--attach"],
        ["--base=HEAD~", "--no-signature"],
    ],
    ids=" ".join,
)
def test_apply_patch_ignores_format_patch_trailers(service, working_directory, flags):
    run_git(working_directory, "init")
    for text in ("a\n", "b\n"):
        create_files(working_directory, {"f": text})
        run_git(working_directory, "add", "-A")
        run_git(working_directory, "commit", "-m", text)
    patch = run_git(working_directory, "format-patch", "-1", "--stdout", *flags).decode()
    create_files(working_directory, {"f": "a\n"})
    assert assert_success(service.apply_patch(patch))["warnings"] == []
    assert snapshot_directory(working_directory) == {"f": b"b\n"}


@pytest.mark.parametrize(
    ("label_suffix", "files", "expected_path"),
    [(" \t", ["f", "f "], "/f "), (" ", ["f", "f "], "/f "), (" ", ["f"], "/f"), (" \t", ["f"], None)],
)
def test_apply_patch_ignores_trailing_space_of_name_only_if_it_can_be_padding(label_suffix, files, expected_path):
    service = memory_service({f"./{name}": "a\n" for name in files})
    result = service.apply_patch(f"--- a/f{label_suffix}\n+++ b/f{label_suffix}\n@@ -1 +1 @@\n-a\n+b\n")
    assert result.failed == (expected_path is None)
    changed_paths = [path for path, content in service.fs.snapshot().items() if content != b"a\n"]
    assert changed_paths == ([expected_path] if expected_path else [])


def test_apply_patch_rejects_addition_when_prefixes_cannot_be_separated_from_name():
    patch = "diff --git old-f new-f\nnew file mode 100644\n--- /dev/null\n+++ new-f\n@@ -0,0 +1 @@\n+a\n"
    assert "default prefixes" in get_error_details(memory_service({}).apply_patch(patch))["message"]


CONFIG_TEXT = "[db]\nname = x\nhost = old\nport = 1\nuser = y\n"
NAME_LINES = "--- a/f\n+++ b/f\n"
GIT_HEADER = "diff --git a/f b/f\nindex 1234567..89abcde 100644\n"


@pytest.mark.parametrize(
    "patch",
    [
        NAME_LINES + "@@ -1,5 +1,5 @@\n [db]\n name = x\n-host = old\n+host = ne",
        NAME_LINES + "@@ -1,5 +1,5 @@\n [db]\n name = x\n-host = old\n",
        GIT_HEADER + NAME_LINES + "@@ -1,5 +1,5 @@\n [db]\n name = x\n-host = old\n+host = new\n",
        NAME_LINES + "@@ -5 +5,4 @@\n user = y\n+one\n+tw",
        "--- /dev/null\n+++ b/g\n@@ -0,0 +1,3 @@\n+one\n+tw",
        "diff --git a/g b/g\nnew file mode 100644\nindex 0000000..89abcde\n",
        "diff --git a/f b/g\nsimilarity index 80%\nrename from f\nrename to g\n",
    ],
)
def test_apply_patch_rejects_truncated_diff(patch):
    service = memory_service({"f": CONFIG_TEXT})
    error = get_error_details(service.apply_patch(patch))
    assert error["code"] == "PATCH_PARSE_ERROR"
    assert "truncated" in error["message"]
    assert service.fs.snapshot() == {"/f": CONFIG_TEXT.encode()}


@pytest.mark.parametrize(
    ("hunk", "expected_warning_count"),
    [
        ("@@ -2,9 +2,9 @@\n name = x\n-host = old\n+host = new", 0),
        ("@@ -2,1 +2,1 @@\n name = x\n-host = old\n+host = new", 0),
        ("@@ -2,4 +2,4 @@\n name = x\n-host = old\n+host = new\n port = 1", 0),
        ("@@ -2,4 +2,5 @@\n name = x\n-host = old\n+host = new\n```", 0),
        ("@@ -2,4 +2,4 @@\n name = x\n-host = old\n+host = new\n", 1),
        ("@@ -2,3 +2,5 @@\n name = x\n-host = old\n+host = new\n port = 1\n", 1),
    ],
)
def test_apply_patch_accepts_complete_hunk_with_wrong_counts(hunk, expected_warning_count):
    service = memory_service({"f": CONFIG_TEXT})
    assert len(assert_success(service.apply_patch(NAME_LINES + hunk))["warnings"]) == expected_warning_count
    assert service.fs.snapshot() == {"/f": CONFIG_TEXT.replace("old", "new").encode()}


def test_apply_patch_rejects_deletion_of_empty_file_that_now_has_content():
    service = memory_service({"f": "new work\n"})
    result = service.apply_patch("diff --git a/f b/f\ndeleted file mode 100644\nindex e69de29..0000000\n")
    assert get_error_details(result)["code"] == "PATCH_CONTEXT_NOT_FOUND"
    assert service.fs.snapshot() == {"/f": b"new work\n"}


@pytest.mark.parametrize(
    ("text", "hunk"),
    [
        ("a\nb\nc\n", "@@ -1,2 +1,3 @@\n+top\n a\n b\n"),
        ("a\nb\nc\n", "@@ -2,2 +2,3 @@\n b\n c\n+end\n"),
        ("a\r\n", "@@ -1 +1,2 @@\n a\r\n+end\r\n"),
        ("x\na\nx\na\n", "@@ -1,2 +1 @@\n-x\n a\n"),
        ("a\nx\nb\na\nx\n", "@@ -4,2 +4 @@\n a\n-x\n"),
        ("", "@@ -0,0 +1,2 @@\n+a\n+b\n"),
    ],
)
def test_apply_patch_rejects_second_application_of_hunk_at_start_or_end(text, hunk):
    service = memory_service({"f": text})
    assert assert_success(service.apply_patch(NAME_LINES + hunk))["warnings"] == []
    snapshot = service.fs.snapshot()
    assert get_error_details(service.apply_patch(NAME_LINES + hunk))["cause"] == "already_applied"
    assert service.fs.snapshot() == snapshot


@pytest.mark.parametrize(
    ("hunk", "expected_text"),
    [("@@ -2,2 +2 @@\n }\n-b\n", "a\n}\nc\n}\n"), ("@@ -1 +1,2 @@\n+x\n b\n", "a\n}\nx\nb\nc\n}\n")],
)
def test_apply_patch_accepts_hunk_with_one_sided_context_in_middle_of_file(hunk, expected_text):
    service = memory_service({"f": "a\n}\nb\nc\n}\n"})
    assert assert_success(service.apply_patch(NAME_LINES + hunk))["warnings"] == []
    assert service.fs.snapshot() == {"/f": expected_text.encode()}


@pytest.mark.parametrize(
    "header", [NAME_LINES, "--- f\n+++ f\n", "--- old/f\n+++ new/f\n", "diff --git a/f b/f\n" + NAME_LINES]
)
def test_apply_patch_creates_missing_file_from_hunk_without_old_lines(header):
    service = memory_service({})
    reply = assert_success(service.apply_patch(header + "@@ -0,0 +1,2 @@\n+a\n+b\n"))
    assert reply["summary"]["files_added"] == 1
    assert service.fs.snapshot() == {"/f": b"a\nb\n"}


def test_apply_patch_does_not_create_file_when_index_line_shows_old_content():
    result = memory_service({}).apply_patch(GIT_HEADER + NAME_LINES + "@@ -0,0 +1 @@\n+a\n")
    assert get_error_details(result)["code"] == "PATCH_TARGET_NOT_FOUND"


@pytest.mark.parametrize("counts", ["-1,2 +1,2", "-1,1 +1,1", "-1,9 +1,9"])
def test_apply_patch_does_not_mistake_removed_underline_for_mail_trailer(counts):
    service = memory_service({"f": f"Title\n{'-' * 30}\n"})
    assert_success(service.apply_patch(f"{NAME_LINES}@@ {counts} @@\n Title\n{'-' * 31}\n+=====\n"))
    assert service.fs.snapshot() == {"/f": b"Title\n=====\n"}


@pytest.mark.parametrize("old_text", [CONFIG_TEXT, CONFIG_TEXT.rstrip()], ids=["final newline", "no final newline"])
def test_apply_patch_of_git_diff_truncated_at_any_offset_never_applies_part_of_hunk(working_directory, old_text):
    new_text = CONFIG_TEXT.replace("name = x", "name = z").replace("user = y", "user = somebody")
    run_git(working_directory, "init")
    create_files(working_directory, {"f": old_text})
    run_git(working_directory, "add", "-A")
    create_files(working_directory, {"f": new_text})
    diff = run_git(working_directory, "diff").decode()
    accepted_lengths = []
    for length in range(len(diff) + 1):
        service = memory_service({"f": old_text})
        if not service.apply_patch(diff[:length]).failed:
            accepted_lengths.append(length)
        assert service.fs.snapshot()["/f"].decode() in (old_text, new_text), diff[:length]
    assert accepted_lengths == [len(diff) - 1, len(diff)]
