"""edit_file, insert_file, and the diffs that they return."""

import os
import subprocess

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, get_mode, snapshot_directory
from tests.support.git import run_git
from tests.support.platforms import IS_WINDOWS, requires_posix_names, requires_sparse_files
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits


def edit_content(content, edits, **arguments):
    """Apply edits to a file with content, and return its new content as the same type: text or bytes."""
    service = memory_service({"f": content})
    assert_success(service.edit_file("f", edits, **arguments))
    new_content = service.fs.snapshot()["/f"]
    return new_content if isinstance(content, bytes) else new_content.decode()


def capture_edit_error(content, edits, **arguments):
    """Assert that applying edits to a file with content fails and changes nothing, and return the error details."""
    service = memory_service({"f": content})
    original_snapshot = service.fs.snapshot()
    error = get_error_details(service.edit_file("f", edits, **arguments))
    assert service.fs.snapshot() == original_snapshot
    return error


def test_edit_file_success_reply_has_documented_fields(working_directory):
    create_files(working_directory, {"a.py": "a\nb\nc\n"})
    result = core.edit_file("a.py", make_edits("a\nb\n", "a\nB\n"))
    assert result.metadata == {"summary": "edit a.py", "path": f"{working_directory.as_posix()}/a.py"}
    assert result.data == {
        "success": True,
        "dry_run": False,
        "summary": {"files_updated": 1, "edits_applied": 1},
        "operations": [
            {
                "type": "edit_file",
                "path": f"{working_directory.as_posix()}/a.py",
                "status": "applied",
                "edits_applied": 1,
                "changed_lines": ["2-2"],
            }
        ],
        "warnings": [],
        "version": core.read_file("a.py").data["version"],
    }


def test_edit_file_error_reply_has_documented_fields(working_directory):
    reply = core.edit_file("./missing", make_edits("a", "b") * 2, True).data
    assert reply["success"] is False
    assert reply["applied"] is False
    assert reply["error"]["code"] == "EDIT_FILE_ERROR"
    assert reply["error"]["details"] == {
        "path": "./missing",
        "reason": reply["error"]["message"],
        "exception_type": "FileNotFoundError",
        "kind": "not_found",
        "edits_requested": 2,
        "dry_run": True,
        "include_diff": False,
    }


@pytest.mark.parametrize(
    ("text", "edits", "expected_text"),
    [
        ("a\r\nb\r\n", make_edits("a\nb", "x\ny\nz"), "x\r\ny\r\nz\r\n"),
        ("a\r\nb\nc\r\n", make_edits("a\nb\nc\n", "a\nB\nc\n"), "a\r\nB\nc\r\n"),
        ("a\r\nb\n", make_edits("b", "b\nc"), "a\r\nb\nc\n"),
        ("a\r\nb\r\n", make_edits("\r\n", "\n", replaceAll=True), "a\nb\n"),
        ("a\nb\n", make_edits("\n", "\r\n", replaceAll=True), "a\r\nb\r\n"),
        ("\ufeffa\nb", make_edits("a\n", ""), "\ufeffb"),
        ("\ufeffa", make_edits("\ufeffa", "b"), "\ufeffb"),
        ("a\rb", make_edits("b", "c"), "a\rc"),
        ("", make_edits("", "new"), "new"),
        ("a.c abc", make_edits("a.c", r"\1$&"), r"\1$& abc"),
        ("a", make_edits("a", "b") + make_edits("b", "c"), "c"),
        ("x x x", make_edits("x", "y", occurrence=2), "x y x"),
        ("aaaa", make_edits("aa", "b", replaceAll="true"), "bb"),
        ("a", '[{"oldText": "a", "newText": "\\\\n"}]', "\\n"),
        ("a", {"oldText": "a", "newText": "[1]", "occurrence": None, "replaceAll": None}, "[1]"),
    ],
)
def test_edit_file_replaces_literal_text_and_preserves_bom_and_line_endings(text, edits, expected_text):
    assert edit_content(text, edits) == expected_text


@pytest.mark.parametrize(
    ("text", "old_text", "expected_lines"),
    [("x\ny\nx\n", "x", [1, 3]), ("aaa", "aa", [1, 1]), ("x\r\nx\n", "x\n", [1, 2])],
)
def test_edit_file_with_ambiguous_match_reports_line_numbers(text, old_text, expected_lines):
    error = capture_edit_error(text, make_edits(old_text, "z"))
    assert error["kind"] == "ambiguous"
    assert error["lines"] == expected_lines
    assert error["exception_type"] == "ValueError"


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_cause"),
    [
        ("    return total + 1", "pass", "tabs"),
        ("def add(total):\n  return total + 1", "pass", "indentation"),
        ("name = 'x'\nother = 2", "pass", "trailing_space"),
        ('say("hello there")', "pass", "punctuation"),
        ("other = 1", "other = 2", "already_applied"),
        ("def add(totals, extra):", "pass", "different"),
    ],
)
def test_edit_file_without_match_reports_cause_and_usable_closest_match(old_text, new_text, expected_cause):
    text = (
        "import os\r\n\r\ndef add(total):\r\n\treturn total + 1\r\nname = 'x'  \r\nother = 2\r\nsay(“hello there”)\r\n"
    )
    error = capture_edit_error(text, make_edits(old_text, new_text))
    assert error["kind"] == "no_match"
    assert error["cause"] == expected_cause
    closest_match = error["closest"]
    assert "".join(text.splitlines(keepends=True)[closest_match["line"] - 1 :]).startswith(closest_match["text"])
    assert "fixed" in edit_content(text, make_edits(closest_match["text"], "fixed"))


def test_edit_file_without_match_in_long_line_returns_bounded_error():
    text = "a," * 500_000 + "needle_in_here(1)" + ",b" * 500_000
    error = capture_edit_error(text, make_edits("needle_in_here(2)", ""))
    assert "needle_in_here(1)" in error["closest"]["text"]
    assert len(str(error)) < 4000


def test_edit_file_applies_no_edit_when_later_edit_fails():
    assert capture_edit_error("a b", make_edits("a", "x") + make_edits("a", "y"))["edit_index"] == 1


@pytest.mark.parametrize(
    ("edits", "expected_substring"),
    [
        ([], "empty"),
        (None, "array"),
        ("[{", "JSON"),
        (["a"], "edits[0]"),
        ([{"oldTxt": "a", "newText": "b"}], "Did you mean oldText"),
        ([{"oldText": "a"}], "newText"),
        (make_edits("a", 5), "newText"),
        (make_edits("a", "\ud800"), "U+D800"),
        (make_edits("", "b"), "empty"),
        (make_edits("a", "b", occurrence=-1), "occurrence"),
        (make_edits("a", "b", occurrence=2), "only 1"),
        (make_edits("a", "b", occurrence=1, replaceAll=True), "both"),
        (make_edits("a", "a") * 10_001, "10,000"),
    ],
)
def test_edit_file_with_invalid_edits_names_cause_in_message(edits, expected_substring):
    assert expected_substring in capture_edit_error("a", edits)["message"]


def test_edit_file_with_identical_result_warns_and_does_not_write(service, working_directory):
    create_files(working_directory, {"f": "a\r\n"})
    original_inode = os.stat("f").st_ino
    reply = assert_success(service.edit_file("f", make_edits("a\n", "a\n")))
    assert "Nothing was changed" in reply["warnings"][0]
    assert reply["change_id"] is None
    assert os.stat("f").st_ino == original_inode


@pytest.mark.parametrize(
    ("file_codec", "encoding"),
    [("gbk", "gbk"), ("utf-16-be", "utf-16"), ("utf-16-le", "utf-16"), ("utf-8", "utf-8-sig")],
)
def test_edit_file_with_encoding_preserves_codec_and_bom(file_codec, encoding):
    bom = "" if file_codec == "gbk" else "\ufeff"
    new_content = edit_content(f"{bom}中\r\n文".encode(file_codec), make_edits("中\n", "字\n\n"), encoding=encoding)
    assert new_content == f"{bom}字\r\n\r\n文".encode(file_codec)


def test_edit_file_rejects_text_that_does_not_round_trip_through_encoding():
    assert capture_edit_error(b"caf\xe9 x", make_edits("x", "y"))["exception_type"] == "UnicodeDecodeError"
    assert capture_edit_error(b"x", make_edits("x", "中"), encoding="cp1252")["kind"] == "unencodable"
    assert (
        capture_edit_error(b'\x1b$@$"$$\x1b(B', make_edits("あ", "x"), encoding="iso2022_jp")["kind"]
        == "lossy_encoding"
    )


@requires_sparse_files
def test_edit_file_rejects_oversized_file_without_reading_it(working_directory):
    with open("sparse", "wb") as file:
        file.truncate(1 << 40)
    assert get_error_kind(core.edit_file("sparse", make_edits("a", "b"))) == "too_large"


class TestInsertFile:
    @pytest.mark.parametrize(
        ("text", "position", "expected_text"),
        [
            ("a\r\nb\r\n", {"line": 2}, "a\r\nX\r\nb\r\n"),
            ("a\r\nb", {"line": "3"}, "a\r\nb\r\nX\r\n"),
            ("a\nb", {"at_end": True, "before": "", "after": "", "line": None}, "a\nbX\n"),
            ("\ufeffa", {"line": 1}, "\ufeffX\na"),
            ("", {"line": 1}, "X\n"),
            ("a b\n", {"after": "a"}, "aX\n b\n"),
            ("a\r\nb\r\n", {"after": "a\n"}, "a\r\nX\r\nb\r\n"),
            ("a a", {"before": "a", "occurrence": 2}, "a X\na"),
        ],
    )
    def test_insert_file_inserts_text_at_requested_position(self, text, position, expected_text):
        service = memory_service({"f": text})
        reply = assert_success(service.insert_file("f", "X\n", **position))
        assert service.fs.snapshot()["/f"].decode() == expected_text
        assert reply["summary"] == {"files_updated": 1, "insertions_applied": 1, "inserted_chars": 2}
        assert reply["operations"][0]["mode"] == next(iter(position))

    @pytest.mark.parametrize(
        ("position", "expected_kind"),
        [
            ({}, "invalid_argument"),
            ({"line": 1, "at_end": True}, "invalid_argument"),
            ({"line": 0}, "invalid_argument"),
            ({"line": 4}, "bad_position"),
            ({"after": "a"}, "ambiguous"),
            ({"before": "zzz"}, "no_match"),
        ],
    )
    def test_insert_file_with_invalid_position_fails_and_echoes_arguments(self, position, expected_kind):
        error = get_error_details(memory_service({"f": "a\na\n"}).insert_file("f", "xy", **position))
        assert error["code"] == "INSERT_FILE_ERROR"
        assert error["kind"] == expected_kind
        assert error["exception_type"] == "ValueError"
        expected_fields = {"line": None, "before": None, "after": None, "at_end": False, "inserted_chars": 2} | position
        assert expected_fields.items() <= error.items()


class TestIncludeDiff:
    # Replacing every line of LONG_TEXT gives a diff that exceeds the inline limit of 10,000 characters.
    LONG_TEXT = "x\n" * 9000

    def replace_every_line(self, service, **arguments):
        edits = make_edits("x", "y", replaceAll=True)
        return assert_success(service.edit_file("f", edits, include_diff=True, **arguments))

    def test_dry_run_returns_diff_and_writes_nothing(self, service, working_directory):
        create_files(working_directory, {"f": "a\nb\n"})
        reply = assert_success(service.edit_file("f", make_edits("b", "B"), dry_run=True, include_diff=True))
        expected_diff = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+B\n"
        assert reply["diff"] == {"content": expected_diff, "truncated": False, "total_chars": len(expected_diff)}
        assert reply["operations"][0]["status"] == "dry_run_ok"
        assert reply["version"] == assert_success(service.read_file("f"))["version"]
        assert snapshot_directory(working_directory.parent) == {"work": None, "work/f": b"a\nb\n"}

    @pytest.mark.parametrize(
        "name",
        [
            "a b.txt",
            "é.txt",
            *(pytest.param(name, marks=requires_posix_names) for name in ('quote".txt', "new\n+++ line")),
        ],
    )
    @pytest.mark.parametrize("command", [["git", "apply"], ["patch", "-p1", "--binary"]], ids=["git", "patch"])
    def test_diff_of_file_with_special_name_applies_with_external_tool(self, service, working_directory, name, command):
        create_files(working_directory, {name: "a\r\nb"})
        run_git(working_directory, "init")
        reply = assert_success(service.edit_file(name, make_edits("b", "B"), dry_run=True, include_diff=True))
        subprocess.run(command, input=reply["diff"]["content"].encode(), check=True, capture_output=True)
        assert snapshot_directory(working_directory) == {name: b"a\r\nB"}

    def test_long_diff_is_truncated_and_saved_to_private_file(self, working_directory):
        create_files(working_directory, {"f": self.LONG_TEXT})
        diff = self.replace_every_line(core, temp_dir=working_directory / "out/deep")["diff"]
        saved_diff = assert_success(core.read_file(diff["temp_file"], max_chars=10**6))["content"]
        assert len(diff["content"]) == 10_000
        assert diff["content"] == saved_diff[:10_000]
        assert diff["total_chars"] == len(saved_diff)
        assert os.path.dirname(diff["temp_file"]) == f"{working_directory.as_posix()}/out/deep"
        assert IS_WINDOWS or get_mode(diff["temp_file"]) == 0o600

    def test_edit_file_succeeds_with_warning_when_long_diff_cannot_be_saved(self, working_directory):
        create_files(working_directory, {"f": self.LONG_TEXT})
        reply = self.replace_every_line(core, temp_dir="f")
        assert "temp_file" not in reply["diff"]
        assert "could not be saved" in reply["warnings"][0]

    def test_saving_diff_removes_expired_diffs_but_not_unrelated_files(self):
        unrelated_files = {
            "/tmp/mcp-server-fs/user.diff": b"",
            "/tmp/mcp-server-fs/0000000000000000000-00000000.diff": b"",
        }
        service = memory_service({"f": self.LONG_TEXT} | unrelated_files)
        expired_path = self.replace_every_line(service, dry_run=True)["diff"]["temp_file"]
        service.fs.advance_clock(25 * 3600)
        recent_path = self.replace_every_line(service, dry_run=True)["diff"]["temp_file"]
        assert expired_path != recent_path
        assert set(service.fs.snapshot()) == {"/f", recent_path, *unrelated_files}
