"""apply_patch with the `*** Begin Patch` format."""

import os
import re
import textwrap

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, get_mode, snapshot_directory
from tests.support.git import run_git
from tests.support.platforms import IS_WINDOWS
from tests.support.results import assert_success, get_error_details, make_patch

TWO_CLASSES = "class A:\n    def f():\n        x = 1\n\nclass B:\n    def f():\n        x = 1\n"


def make_update_patch(*hunk_lines):
    """Return a patch that updates the file `f`."""
    return make_patch("*** Update File: f", *hunk_lines)


def test_apply_patch_success_reply_has_documented_fields(working_directory):
    create_files(working_directory, {"f": "a\n", "deleted": "x\n", "old": "m\n"})
    os.chmod("old", 0o750)
    patch = make_patch(
        "*** Add File: d/n\n+n",
        "*** Update File: f\n@@\n-a\n+b",
        "*** Delete File: deleted",
        "*** Update File: old\n*** Move to: new\n@@\n-m\n+M",
    )
    dry_run_reply = assert_success(core.apply_patch(patch, dry_run=True))
    assert {operation["status"] for operation in dry_run_reply["operations"]} == {"dry_run_ok"}

    result = core.apply_patch(patch)
    assert result.metadata == {
        "paths": ["d/n", "f", "deleted", "old", "new"],
        "summary": "Add d/n; Update f; Delete deleted; Move old -> new",
    }
    assert result.data["summary"] == {
        "files_added": 1,
        "files_updated": 1,
        "files_deleted": 1,
        "files_moved": 1,
        "hunks_applied": 2,
    }
    operations = result.data["operations"]
    assert [operation["type"] for operation in operations] == ["add_file", "update_file", "delete_file", "move_file"]
    expected_paths = [f"{working_directory.as_posix()}/{path}" for path in ("d/n", "f", "deleted", "old")]
    assert [operation["path"] for operation in operations] == expected_paths
    assert [operation["hunks"] for operation in operations] == [0, 1, 0, 1]
    assert [operation.get("new_path") for operation in operations] == [
        None,
        None,
        None,
        f"{working_directory.as_posix()}/new",
    ]
    assert snapshot_directory(working_directory) == {"d": None, "d/n": b"n\n", "f": b"b\n", "new": b"M\n"}
    assert IS_WINDOWS or get_mode("new") == 0o750


@pytest.mark.parametrize(
    "reformat_patch",
    [
        pytest.param(lambda patch: patch.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda patch: f"\n\n{patch}\n\n", id="surrounding blank lines"),
        pytest.param(lambda patch: f"```diff\n{patch}```", id="code fence"),
        pytest.param(lambda patch: f"apply_patch <<'EOF'\n{patch}EOF\n", id="heredoc"),
        pytest.param(
            lambda patch: patch.replace("*** ", "  *** ").replace("Patch\n", "Patch  \n"), id="padded markers"
        ),
        pytest.param(lambda patch: "\ufeff" + patch.rstrip(), id="BOM and no final newline"),
        pytest.param(lambda patch: re.sub(r"(\*\*\* .*)", r"\1 ***", patch), id="closing asterisks"),
        pytest.param(lambda patch: patch.replace("-a", "@@ ... @@\n-a"), id="elided line numbers"),
        pytest.param(lambda patch: patch.replace("-a", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a"), id="name lines"),
        pytest.param(
            lambda patch: patch.replace("-a", "diff --git a/f b/f\nindex 12..34\n--- a/f\n+++ b/f\n-a"), id="git header"
        ),
        pytest.param(lambda patch: patch.replace("*** Update File: f", "--- a/f\n+++ b/f\n@@"), id="enclosed diff"),
        pytest.param(lambda patch: patch.replace("+b", "+x") + "\n" + patch.replace("-a", "-x"), id="two envelopes"),
    ],
)
def test_apply_patch_accepts_common_formatting_variations(reformat_patch):
    service = memory_service({"f": "a\n"})
    assert_success(service.apply_patch(reformat_patch(make_update_patch("-a", "+b"))))
    assert service.fs.snapshot() == {"/f": b"b\n"}


@pytest.mark.parametrize(
    ("text", "hunk_lines", "expected_text"),
    [
        ("max = 1\nx = 1\n", ["-x = 1", "+x = 2"], "max = 1\nx = 2\n"),
        ("a\n\nb\n", ["@@", " a", "", "-b", "+c"], "a\n\nc\n"),
        ("\ufeffa\r\nb\nc", ["-a", "+A", " b", "-c", "+C", "+D"], "\ufeffA\r\nb\nC\nD"),
        ("a\n", ["-a", "+b", "\\ No newline at end of file"], "b"),
        ("x\ny\nx\n", ["-x", "+z", "*** End of File"], "x\ny\nz\n"),
        ("x\ny\nx\n", ["@@ -3,1 +3,1 @@ y", "-x", "+z"], "x\ny\nz\n"),
        ("x\ny\nx\n", ["-y", "+Y", "@@", "-x", "+z"], "x\nY\nz\n"),
        ("a\nb\n", ["-b", "+B", "@@", "-a", "+A"], "A\nB\n"),
        ("-- x\n", ["--- x", "+++ y"], "++ y\n"),
        ("a\nb\n", ["+c"], "a\nb\nc\n"),
        ("a\nb\n", ["@@ a", "+c"], "a\nc\nb\n"),
        ("a\nb\n", ["@@ -1,0 +2 @@", "+c"], "a\nc\nb\n"),
        ("*** End Patch\n@@\nx\n", ["@@", " *** End Patch", " @@", "-x"], "*** End Patch\n@@\n"),
        (TWO_CLASSES, ["@@ class A:", "-        x = 1", "+        x = 2"], TWO_CLASSES.replace("1", "2", 1)),
        (TWO_CLASSES, ["@@ class B:", "@@ def f():", "-        x = 1", "+        x = 2"], TWO_CLASSES[:-2] + "2\n"),
    ],
)
def test_apply_patch_applies_exactly_matching_hunks_without_warning(text, hunk_lines, expected_text):
    service = memory_service({"f": text})
    reply = assert_success(service.apply_patch(make_update_patch(*hunk_lines)))
    assert reply["warnings"] == []
    assert service.fs.snapshot()["/f"].decode() == expected_text


def test_apply_patch_with_fuzzy_match_warns_and_preserves_context_lines():
    service = memory_service({"f": "say “hi”  \nx — y\n"})
    reply = assert_success(service.apply_patch(make_update_patch(' say "hi"', "-x - y", "+z")))
    assert "matched only" in reply["warnings"][0]
    assert service.fs.snapshot()["/f"].decode() == "say “hi”  \nz\n"


@pytest.mark.parametrize(
    ("text", "hunk_lines", "expected_code", "expected_hunk_index"),
    [
        ("max = 1\n", ["-x = 1"], "PATCH_CONTEXT_NOT_FOUND", 0),
        ("  a\n", ["-a"], "PATCH_CONTEXT_NOT_FOUND", 0),
        ("a\n", ["-a", "+b", "@@", "-b", "+c"], "PATCH_CONTEXT_NOT_FOUND", 1),
        ("a\n", ["@@ missing", "-a"], "PATCH_CONTEXT_NOT_FOUND", 0),
        ("x\ny\nx\n", ["-x"], "PATCH_CONTEXT_AMBIGUOUS", 0),
        ("x\ny\nx\n", ["@@ -2 +2 @@", "-x"], "PATCH_CONTEXT_AMBIGUOUS", 0),
        (TWO_CLASSES, ["@@ def f():", "-        x = 1"], "PATCH_CONTEXT_AMBIGUOUS", 0),
        ("a\nb\n", ["-a", "-b", "@@", "-b"], "PATCH_INVALID_OPERATION", 1),
    ],
)
def test_apply_patch_rejects_unmatched_ambiguous_or_overlapping_hunk(
    text, hunk_lines, expected_code, expected_hunk_index
):
    service = memory_service({"f": text})
    result = service.apply_patch(make_update_patch(*hunk_lines))
    error = get_error_details(result)
    assert error["code"] == expected_code
    assert error["path"] == "f"
    assert error["hunk_index"] == expected_hunk_index
    assert result.metadata == {"error_code": expected_code}
    assert service.fs.snapshot()["/f"].decode() == text


def test_apply_patch_with_unmatched_hunk_reports_cause_and_closest_match():
    service = memory_service({"f": "one\n\tsecond line\nthree\n"})
    error = get_error_details(service.apply_patch(make_update_patch(" one", "-    second line")))
    assert error["cause"] == "tabs"
    assert error["closest"] == {"line": 1, "text": "one\n\tsecond line\n"}


@pytest.mark.parametrize(
    ("section_lines", "expected_code", "expected_path"),
    [
        (["*** Add File: n", "+a", "b"], "PATCH_ADD_CONTAINS_INVALID_LINE", "n"),
        (["*** Update File: f"], "PATCH_PARSE_ERROR", "f"),
        (["*** Add File: f", "+a"], "PATCH_TARGET_ALREADY_EXISTS", "f"),
        (["*** Update File: f", "*** Move to: binary"], "PATCH_MOVE_TARGET_EXISTS", "binary"),
        (["*** Delete File: missing"], "PATCH_TARGET_NOT_FOUND", "missing"),
        (["*** Delete File: directory"], "PATCH_DELETE_NON_FILE", "directory"),
        (["*** Update File: directory", "+a"], "PATCH_UPDATE_NON_FILE", "directory"),
        (["*** Delete File: binary"], "PATCH_BINARY_FILE_NOT_SUPPORTED", "binary"),
        (["*** Update File: latin1", "+a"], "PATCH_BINARY_FILE_NOT_SUPPORTED", "latin1"),
        (["*** Delete File: f", "*** Update File: f", "+a"], "PATCH_INVALID_OPERATION", "f"),
        (["*** Add File: f/x", "+a"], "PATCH_INVALID_PATH", "f/x"),
        (["*** Add File: first/x", "+a"], "PATCH_INVALID_PATH", "first/x"),
        (["*** Add File: a\0b", "+a"], "PATCH_INVALID_PATH", "a\0b"),
        (["*** Update File: loop", "+a"], "PATCH_INVALID_PATH", "loop"),
    ],
)
def test_apply_patch_with_one_invalid_section_changes_no_file(
    working_directory, section_lines, expected_code, expected_path
):
    create_files(working_directory, {"f": "a\n", "directory": None, "binary": b"a\0", "latin1": b"\xe9\n"})
    os.symlink("loop", "loop")
    original_snapshot = snapshot_directory(working_directory)
    for dry_run in (True, False):
        error = get_error_details(core.apply_patch(make_patch("*** Add File: first", "+1", *section_lines), dry_run))
        assert error["code"] == expected_code
        assert error["path"] == expected_path
    assert snapshot_directory(working_directory) == original_snapshot


@pytest.mark.parametrize(
    ("patch", "expected_code"),
    [
        (" \n", "PATCH_EMPTY"),
        ("hello", "PATCH_PARSE_ERROR"),
        (make_patch(), "PATCH_PARSE_ERROR"),
        ("*** Begin Patch\n*** Delete File: f\n", "PATCH_PARSE_ERROR"),
    ],
)
def test_apply_patch_with_malformed_text_reports_line_number(patch, expected_code):
    error = get_error_details(memory_service({"f": ""}).apply_patch(patch))
    assert error["code"] == expected_code
    assert error["line"] > 0


def test_apply_patch_with_fully_indented_text_reports_indentation():
    patch = textwrap.indent(make_update_patch("-old", "+new"), "  ")
    error = get_error_details(memory_service({"f": "old\n"}).apply_patch(patch))
    assert error["code"] == "PATCH_PARSE_ERROR"
    assert "indented" in error["message"]


def test_apply_patch_applies_sections_for_same_path_in_order():
    service = memory_service({"f": "a\n", "x": "x\n", "y": "y\n"})
    patch = make_patch(
        "*** Delete File: f",
        "*** Add File: f\n+b",
        "*** Update File: f\n-b\n+c",
        "*** Update File: x\n*** Move to: temp",
        "*** Update File: y\n*** Move to: x",
        "*** Update File: temp\n*** Move to: y",
    )
    assert_success(service.apply_patch(patch))
    assert service.fs.snapshot() == {"/f": b"c\n", "/x": b"y\n", "/y": b"x\n"}


def test_apply_patch_deletes_and_moves_symlink_instead_of_its_target(working_directory):
    create_files(working_directory, {"target": "x\n"})
    os.symlink("target", "one")
    os.symlink("target", "two")
    assert_success(core.apply_patch(make_patch("*** Delete File: one", "*** Update File: two", "*** Move to: three")))
    assert snapshot_directory(working_directory) == {"target": b"x\n", "three": "target"}


def test_apply_patch_on_full_disk_reports_no_space_and_changes_nothing():
    service = memory_service({"f": "a\n"})
    service.fs.fill_disk()
    error = get_error_details(service.apply_patch(make_patch("*** Update File: f\n-a\n+b", "*** Add File: d/n\n+n")))
    assert error["code"] == "PATCH_INTERNAL_ERROR"
    assert error["kind"] == "no_space"
    assert "No space" in error["error"]
    assert service.fs.snapshot(directories=True) == {"/f": b"a\n"}


def test_apply_patch_dry_run_returns_diff_that_git_applies(working_directory):
    create_files(working_directory, {"f": "a\n", "deleted": "x\n", "old": "m\n"})
    run_git(working_directory, "init")
    patch = make_patch(
        "*** Add File: n",
        "*** Update File: f\n+b",
        "*** Delete File: deleted",
        "*** Update File: old\n*** Move to: d/new",
    )
    reply = assert_success(core.apply_patch(patch, dry_run=True, include_diff=True))
    run_git(working_directory, "apply", stdin=reply["diff"]["content"].encode())
    assert snapshot_directory(working_directory) == {"n": b"", "f": b"a\nb\n", "d": None, "d/new": b"m\n"}


def test_apply_patch_accepts_diff_headers_in_every_kind_of_section():
    service = memory_service({"f": "a\n", "g": "g\n", "deleted": "x\n"})
    patch = make_patch(
        "*** Add File: n\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+n",
        "*** Delete File: deleted\n--- a/deleted\n+++ /dev/null\n@@ -1 +0,0 @@\n-x",
        "*** Update File: f\n--- f\n+++ f\n@@\n-a\n+b",
        "--- a/g\n+++ b/g\n@@\n-g\n+G",
    )
    assert_success(service.apply_patch(patch))
    assert service.fs.snapshot() == {"/f": b"b\n", "/g": b"G\n", "/n": b"n\n"}


def test_apply_patch_with_unterminated_second_envelope_changes_nothing():
    service = memory_service({"f": "a\n"})
    result = service.apply_patch(make_update_patch("-a", "+b") + "*** Begin Patch\n*** Add File: n\n+n")
    assert "truncated" in get_error_details(result)["message"]
    assert service.fs.snapshot() == {"/f": b"a\n"}


@pytest.mark.parametrize("padding", [" ", "    "])
def test_apply_patch_moves_file_when_header_is_padded_and_hunk_has_only_context(padding):
    service = memory_service({"f": "- a\n"})
    assert_success(service.apply_patch(make_patch(f"{padding}*** Update File: f", "*** Move to: g", "@@", " - a")))
    assert service.fs.snapshot() == {"/g": b"- a\n"}


@pytest.mark.parametrize(
    "hunk_lines", [[" a", "+x"], ["+x", " b"], ["+x"], ["@@ a", "+x"], ["+w", " a", "+x"], ["-a", "+a", "+x"]]
)
def test_apply_patch_warns_only_when_result_of_hunk_is_already_there(hunk_lines):
    service = memory_service({"f": "a\r\nb\r\n"})
    patch = make_update_patch(*hunk_lines)
    assert assert_success(service.apply_patch(patch))["warnings"] == []
    [warning] = assert_success(service.apply_patch(patch))["warnings"]
    assert warning.startswith("f: hunk 1 added lines that were already there")
    assert service.fs.snapshot()["/f"].count(b"x\r\n") == 2


@pytest.mark.parametrize(
    ("sections", "expected_files"),
    [
        (["a>c"], {"b": b"\xff", "c": b"\0", "text": b"t\n"}),
        (["b>c", "a>b"], {"b": b"\0", "c": b"\xff", "text": b"t\n"}),
        (["a>c", "b>a", "c>b"], {"a": b"\xff", "b": b"\0", "text": b"t\n"}),
        (["*** Delete File: text", "a>text"], {"b": b"\xff", "text": b"\0"}),
        (["a>c", "*** Add File: a\n+n"], {"a": b"n\n", "b": b"\xff", "c": b"\0", "text": b"t\n"}),
        (["text>c", "*** Update File: c\n+u"], {"a": b"\0", "b": b"\xff", "c": b"t\nu\n"}),
    ],
)
def test_apply_patch_moves_binary_files_and_returns_diff_that_git_applies(
    service, working_directory, sections, expected_files
):
    original_files = {"a": b"\0", "b": b"\xff", "text": b"t\n"}
    create_files(working_directory, original_files)
    patch = make_patch(*(re.sub("(.*)>", r"*** Update File: \1\n*** Move to: ", section) for section in sections))
    reply = assert_success(service.apply_patch(patch, include_diff=True))
    assert snapshot_directory(working_directory) == expected_files
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory) == original_files

    reapplied_reply = assert_success(service.apply_patch(reply["diff"]["content"]))
    assert snapshot_directory(working_directory) == expected_files
    assert_success(service.undo(reapplied_reply["change_id"]))
    run_git(working_directory, "init")
    run_git(working_directory, "apply", stdin=reply["diff"]["content"].encode())
    assert snapshot_directory(working_directory) == expected_files


def test_apply_patch_rejects_hunk_for_binary_file_that_earlier_section_moved():
    service = memory_service({"a": b"\0\n"})
    result = service.apply_patch(make_patch("*** Update File: a\n*** Move to: b", "*** Update File: b\n+x"))
    assert get_error_details(result)["code"] == "PATCH_BINARY_FILE_NOT_SUPPORTED"
