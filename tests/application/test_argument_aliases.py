"""A model's call may use the argument names of other file tools."""

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, make_edits


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_content"),
    [
        ("edit_file", {"file_path": "f", "old_string": "a", "new_string": "b", "replace_all": True}, b"b b\n"),
        ("edit_file", {"path": "f", "old_str": "a a", "new_str": ""}, b"\n"),
        ("edit_file", {"filePath": "f", "oldText": "a", "newText": "b", "occurrence": 2, "edits": None}, b"a b\n"),
        ("edit_file", {"path": "f", "edits": make_edits("a a", "c"), "old_string": "", "replace_all": False}, b"c\n"),
        ("write_file", {"file_path": "f", "path": "f", "file_text": "new"}, b"new"),
        ("insert_file", {"target_file": "f", "new_str": "top\n", "line_number": 1}, b"top\na a\n"),
    ],
)
def test_call_with_aliases_changes_file(tool, arguments, expected_content):
    service = memory_service({"f": "a a\n"})
    assert_success(service.call(tool, arguments))
    assert service.fs.snapshot()["/f"] == expected_content


def test_call_with_aliases_reads_lines():
    reply = assert_success(memory_service({"f": "a\nb\nc\n"}).call("read_file", {"file_path": "f", "startLine": 3}))
    assert reply["content"] == "c\n"


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"path": "f", "file_path": "g", "edits": make_edits("a", "b")}, "file_path is an alias of path"),
        ({"path": "f", "edits": make_edits("a", "b"), "replace_all": True}, "replaceAll inside an item of edits"),
        ({"path": "f", "old_string": "a"}, "newText"),
        ({"path": "f"}, "requires edits"),
    ],
)
def test_edit_call_with_conflicting_or_incomplete_aliases_changes_nothing(arguments, expected_message):
    service = memory_service({"f": "a"})
    assert expected_message in get_error_details(service.call("edit_file", arguments))["message"]
    assert service.fs.snapshot()["/f"] == b"a"


def test_failed_call_with_alias_reports_path():
    assert get_error_details(memory_service({"f": ""}).call("write_file", {"file_path": "f"}))["path"] == "f"
