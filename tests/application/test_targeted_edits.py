"""Edits by line numbers, by symbol and by notebook cell."""

import json

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits

SOURCE = "class A:\n    # Doc.\n    @cached\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n"


def edit_with_version(service, path, edits):
    return service.edit_file(path, edits, expected_version=service.read_file(path).data["version"])


def get_text(service):
    [data] = service.fs.snapshot().values()
    return data.decode()


def make_line_edit(start_line, end_line, new_text):
    return {"startLine": start_line, "endLine": end_line, "newText": new_text}


@pytest.mark.parametrize(
    ("old_text", "edits", "expected_text"),
    [
        ("a\nb\nc\n", [make_line_edit(1, 1, "x\ny\n"), make_line_edit(3, 3, "z")], "x\ny\nb\nz\n"),
        ("a\nb\nc\n", [make_line_edit(3, 3, ""), make_line_edit(1, 2, "x")], "x\n"),
        ("a\nb\nc\n", [*make_edits("a", "x\ny"), {"start_line": "2", "newText": "z", "oldText": ""}], "x\ny\nz\nc\n"),
        ("\ufeffa\r\nb\r\n", [make_line_edit(1, 1, "x\ny")], "\ufeffx\r\ny\r\nb\r\n"),
        ("a\nb", [make_line_edit(2, 2, "x")], "a\nx"),
    ],
)
def test_line_edits_replace_lines_of_expected_version(old_text, edits, expected_text):
    service = memory_service({"a": old_text})
    assert_success(edit_with_version(service, "a", edits))
    assert get_text(service) == expected_text


@pytest.mark.parametrize(
    ("edits", "expected_kind"),
    [
        ([make_line_edit(1, 2, "x"), make_line_edit(2, 2, "y")], "invalid_argument"),
        ([make_line_edit(2, 1, "x")], "invalid_argument"),
        ([make_line_edit(0, 0, "x")], "invalid_argument"),
        ([make_line_edit(1, 1, "x") | {"oldText": "a"}], "invalid_argument"),
        ([make_line_edit(2, 3, "x")], "bad_position"),
        ([make_line_edit(1, 1, "x"), *make_edits("missing", "y")], "no_match"),
    ],
)
def test_invalid_line_edits_fail_and_change_nothing(edits, expected_kind):
    service = memory_service({"a": "a\nb\n"})
    assert get_error_kind(edit_with_version(service, "a", edits)) == expected_kind
    assert get_text(service) == "a\nb\n"


def test_line_edit_requires_current_version():
    service = memory_service({"a": "a\n"})
    edits = [make_line_edit(1, 1, "x")]
    assert "expected_version" in get_error_details(service.edit_file("a", edits))["message"]
    assert get_error_kind(service.edit_file("a", edits, expected_version="0" * 24)) == "conflict"


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "new_text",
    ["    def g(self):\n        return 3\n", "def g(self):\n    return 3", "def g(self):\n        return 3"],
    ids=["indented", "dedented", "from_first_character"],
)
def test_symbol_edit_replaces_definition_at_its_indentation(new_text, line_ending):
    service = memory_service({"a.py": SOURCE.replace("\n", line_ending)})
    assert_success(service.call("edit_file", {"path": "a.py", "symbol": "A.g", "newText": new_text}))
    assert get_text(service) == SOURCE.replace("2", "3").replace("\n", line_ending)


def test_symbol_edit_with_result_of_symbol_read_changes_only_the_difference():
    service = memory_service({"a.py": SOURCE})
    content = service.read_file("a.py", symbol="f").data["content"]
    reply = assert_success(service.edit_file("a.py", [{"symbol": "f", "newText": content.replace("1", "5")}]))
    assert get_text(service) == SOURCE.replace("1", "5")
    assert reply["warnings"] == []
    assert reply["operations"][0]["changed_lines"] == ["5-5"]


def test_symbol_edit_that_drops_decorator_warns_and_can_be_undone():
    service = memory_service({"a.py": SOURCE}, Options(history_days=1))
    edits = [{"symbol": "f", "newText": "    def f(self): ...\n"}, {"symbol": "g", "newText": ""}]
    reply = assert_success(service.edit_file("a.py", edits))
    assert service.read_file("a.py").data["content"] == "class A:\n    def f(self): ...\n\n"
    assert "decorators" in reply["warnings"][0]
    assert_success(service.undo(reply["change_id"]))
    assert service.read_file("a.py").data["content"] == SOURCE


@pytest.mark.parametrize(
    ("file_name", "text"),
    [("a.js", "function f() {} function g() {}\n"), ("a.json", '{"f": 1}'), ("a.py", "def f(:\n    pass\n")],
)
def test_symbol_edit_with_uncertain_bounds_fails_as_ambiguous(file_name, text):
    service = memory_service({file_name: text})
    assert get_error_kind(service.edit_file(file_name, [{"symbol": "f", "newText": "x"}])) == "ambiguous"


def test_symbol_edit_with_version_repairs_definition_that_does_not_parse():
    service = memory_service({"a.py": "def f(:\n    pass\ndef g(): ...\n"})
    assert_success(edit_with_version(service, "a.py", [{"symbol": "f", "newText": "def f(): ..."}]))
    assert get_text(service) == "def f(): ...\ndef g(): ...\n"


def format_notebook(source, **json_options):
    code_cell = {
        "cell_type": "code",
        "execution_count": 1,
        "metadata": {"source": 1.50},
        "outputs": [],
        "source": source,
    }
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["é x = 1"]}, code_cell]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, **json_options)


@pytest.mark.parametrize(
    "json_options", [{"indent": 1, "ensure_ascii": False}, {"indent": 2}, {"separators": (",", ":")}], ids=str
)
@pytest.mark.parametrize(
    ("old_source", "edit", "expected_source"),
    [
        (["x = 1\n", "y"], {"oldText": "x = 1\ny", "newText": 'x = "ü"\nz\ny'}, ['x = "ü"\n', "z\n", "y"]),
        (["x = 1"], {"newText": "a\nb\n"}, ["a\n", "b\n"]),
        (["x = 1"], {"newText": ""}, []),
        ([], {"newText": "a\nb"}, ["a\n", "b"]),
        ("x = 1\nx", {"oldText": "x", "newText": "y", "replaceAll": True}, "y = 1\ny"),
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_cell_edit_changes_only_source_in_style_of_notebook(
    old_source, edit, expected_source, json_options, line_ending
):
    service = memory_service({"a.ipynb": format_notebook(old_source, **json_options).replace("\n", line_ending)})
    assert assert_success(service.edit_file("a.ipynb", [edit | {"cell": 2}]))["warnings"] == []
    assert get_text(service) == format_notebook(expected_source, **json_options).replace("\n", line_ending)


@pytest.mark.parametrize(
    ("text", "expected_kind"), [(format_notebook([]), "bad_position"), ("x = {1}", "invalid_argument")]
)
def test_cell_edit_without_such_cell_fails(text, expected_kind):
    result = memory_service({"a.ipynb": text}).edit_file("a.ipynb", [{"cell": 3, "newText": "x"}])
    assert get_error_kind(result) == expected_kind


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"edits": make_edits("y = 2", "y = 2\nz = 3")}),
        ("edit_file", {"edits": make_edits('"outputs": [], ', ""), "dry_run": True}),
        ("insert_file", {"text": "z = 3", "at_end": True}),
        ("write_file", {"content": "y = 2\n"}),
    ],
)
def test_change_that_invalidates_notebook_is_refused_unless_forced(tool, arguments):
    service = memory_service({"a.ipynb": format_notebook(["y = 2"])})
    assert get_error_kind(service.call(tool, {"path": "a.ipynb", **arguments})) == "unsafe_content"
    assert_success(service.call(tool, {"path": "a.ipynb", "force": True, **arguments}))


def test_edit_of_already_invalid_notebook_is_applied():
    service = memory_service({"a.ipynb": "{a"})
    assert_success(service.edit_file("a.ipynb", make_edits("a", "b")))
    assert get_text(service) == "{b"


@pytest.mark.parametrize(
    "text",
    ['{"nbformat": 3, "worksheets": []}', format_notebook([]).replace("markdown", "future")],
    ids=["old", "future"],
)
def test_write_of_notebook_in_another_format_version_is_applied(text):
    assert_success(memory_service().write_file("a.ipynb", text))
