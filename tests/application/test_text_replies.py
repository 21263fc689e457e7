"""FileResult.to_text() and the max_chars option."""

import json
import re

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service

SOURCE = "def add(a, b):\n    return a + b\n\n\ndef negate(a):\n    return -a\n"


def create_project(files=(), **options):
    contents = {"src/math.py": SOURCE, "src/util/io.py": "import os\n", "README.md": "# Title\n", **dict(files)}
    options = Options(roots=["/project"], history_days=1, **options)
    return memory_service({f"/project/{path}": content for path, content in contents.items()}, options)


def call_as_text(service, tool, **arguments):
    return service.call(tool, arguments).to_text()


SAMPLE_CALLS = {
    "read_file": {"path": "src/math.py"},
    "read_document": {"path": "notes.ipynb"},
    "read_multiple_files": {"paths": ["src/math.py", "missing"]},
    "get_file_info": {"path": "src/math.py"},
    "list_directory": {"depth": 3},
    "search_files": {"pattern": "*.py"},
    "search_text": {"pattern": "return"},
    "read_outline": {},
    "write_file": {"path": "new.txt", "content": "x"},
    "edit_file": {"path": "src/math.py", "edits": [{"oldText": "a + b", "newText": "b + a"}]},
    "insert_file": {"path": "README.md", "text": "x\n", "at_end": True},
    "apply_patch": {"patch": "*** Begin Patch\n*** Add File: a.txt\n+x\n*** End Patch"},
    "replace_text": {"path": ".", "pattern": "negate", "replacement": "invert"},
    "create_directory": {"path": "docs"},
    "move_file": {"source": "README.md", "destination": "README.txt"},
    "copy_file": {"source": "src", "destination": "backup"},
    "delete_file": {"path": "README.md"},
    "set_file_mode": {"path": "README.md", "mode": "+x"},
    "list_changes": {},
}


@pytest.mark.parametrize(
    "tool", [each.name for each in memory_service().operations() if each.name not in ("read_image", "undo")]
)
def test_each_tool_answers_in_text_that_is_shorter_than_json_and_has_no_absolute_path(tool):
    notebook = {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "markdown", "source": "Hi", "metadata": {}}]}
    service = create_project({"notes.ipynb": json.dumps(notebook)})
    result = service.call(tool, SAMPLE_CALLS[tool])
    assert result.error is None
    assert 0 < len(result.to_text()) < len(json.dumps(result.data, separators=(",", ":")))
    assert "/project" not in result.to_text()


@pytest.mark.parametrize("content", ["", "no newline", 'a\r\n"b"\\\t中\n', "# 5 chars, version 00000000\nx\n"])
def test_read_is_one_short_header_line_and_then_the_verbatim_content(content):
    header, _, body = call_as_text(create_project({"a": content}), "read_file", path="a").partition("\n")
    assert body == content
    assert re.fullmatch(rf"# {len(content)} chars, version [0-9a-f]{{8}}", header)


@pytest.mark.parametrize("arguments", [{}, {"start_line": 1}, {"type": "lines", "limit": 900}])
def test_truncated_read_names_the_arguments_that_continue_it(arguments):
    content = "".join(f"line {number}\n" for number in range(900))
    service = create_project({"log.txt": content}, max_chars=1000)
    pages = []
    while True:
        header, _, body = call_as_text(service, "read_file", path="log.txt", **arguments).partition("\n")
        pages.append(body)
        assert len(header) < 100
        if "truncated" not in header:
            break
        arguments = arguments | {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", header)}
    assert len(pages) > 5
    assert "".join(pages) == content


def test_separator_of_several_files_occurs_in_no_content():
    contents = {"a": "==> b, version 00000000\n==2> b\n", "b": "no newline"}
    text = call_as_text(create_project(contents), "read_multiple_files", paths=["a", "b", "c"])
    assert re.split(r"\n?==3> .*\n?", text) == ["", *contents.values(), ""]
    assert text.endswith("==3> not_found: c: does not exist.")


def test_listing_is_an_indented_tree_with_sizes():
    expected = f"README.md 8\nsrc/\n  math.py {len(SOURCE)}\n  util/\n    io.py 10"
    assert call_as_text(create_project(), "list_directory", depth=3) == expected


@pytest.mark.parametrize("name", ["a\nb", "# truncated", " lead", 'a"\x1b[2J', "a -> b", "a\u202eb"])
def test_name_that_could_pass_for_other_output_is_a_json_string(name):
    service = create_project({name: "needle\n"})
    quoted_name, match_line = call_as_text(service, "search_text", pattern="needle").split("\n")
    assert json.loads(quoted_name) == name
    assert quoted_name.isprintable()
    assert match_line == "1:needle"
    assert f"{quoted_name} 7" in call_as_text(service, "list_directory").split("\n")


def test_truncated_search_continues_with_its_cursor():
    service = create_project({f"many/{index:03}.txt": "" for index in range(60)}, max_chars=500)
    names = []
    arguments = {"pattern": "*.txt"}
    for _ in range(60):
        text = call_as_text(service, "search_files", **arguments)
        names += re.findall(r"^  (\d+)\.txt$", text, re.MULTILINE)
        if not (cursor := re.search(r"cursor=(\S+)", text)):
            break
        arguments["cursor"] = cursor[1]
    assert "cursor" in arguments
    assert names == [f"{index:03}" for index in range(60)]


def test_empty_search_says_so_and_keeps_its_explanation():
    lines = call_as_text(create_project(), "search_text", pattern="add(a, b)").split("\n")
    assert lines[0] == "# no matches"
    assert "literal" in lines[1]


def test_short_version_and_change_id_are_accepted_by_the_tools():
    service = create_project()
    version = re.search(r"version (\w+)", call_as_text(service, "read_file", path="src/math.py"))[1]
    text = call_as_text(service, "edit_file", expected_version=version, **SAMPLE_CALLS["edit_file"])
    match = re.fullmatch(r"Changed line 2, version \w{8}, change (\w{8})", text)
    assert len(text) < 80
    assert call_as_text(service, "list_changes").startswith(match[1])
    assert call_as_text(service, "undo", change_id=match[1]).startswith("Undid 1 change")
    assert service.read_file("src/math.py").data["content"] == SOURCE


def test_move_answers_in_a_few_words_and_a_dry_run_says_so():
    service = create_project()
    assert call_as_text(service, "move_file", dry_run=True, **SAMPLE_CALLS["move_file"]) == "Dry run: Moved"
    assert re.fullmatch(r"Moved, change \w{8}", call_as_text(service, "move_file", **SAMPLE_CALLS["move_file"]))


def test_long_list_of_changed_paths_is_summarized_by_directory():
    service = create_project({f"{name}/{index}.txt": "old old" for name in "ab" for index in range(50)})
    lines = call_as_text(service, "replace_text", path=".", pattern="old", replacement="new").split("\n")
    assert lines[0].startswith("200 replacements in 100 files")
    assert lines[1:] == ["a/ 100 in 50 files", "b/ 100 in 50 files"]


def test_warning_precedes_the_diff():
    edits = [{"oldText": "a + b", "newText": "(a + b"}]
    lines = call_as_text(create_project(), "edit_file", path="src/math.py", edits=edits, include_diff=True).split("\n")
    assert lines[1].startswith("# warning: ")
    assert "+    return (a + b" in lines[2:]


def test_error_is_its_kind_one_message_and_the_closest_match():
    edits = [{"oldText": "def add(a, b):\n    return a + c", "newText": ""}]
    message, _, closest = call_as_text(create_project(), "edit_file", path="src/math.py", edits=edits).partition("\n")
    assert message.startswith("no_match: ")
    assert "details" not in message
    assert closest == "def add(a, b):\n    return a + b\n"


def test_unknown_tool_is_an_error_in_text():
    assert call_as_text(create_project(), "read").startswith("invalid_argument: ")


def test_max_chars_option_sets_the_default_and_the_schema_of_one_service_only():
    service = create_project({"a": "x" * 30_000}, max_chars=25_000)
    assert len(service.read_file("a").data["content"]) == 25_000
    assert len(service.read_file("a", max_chars=10).data["content"]) == 10
    assert service.operations()[0].schema["properties"]["max_chars"]["default"] == 25_000
    assert memory_service().operations()[0].schema["properties"]["max_chars"]["default"] == 10_000


@pytest.mark.parametrize("value", [0, -1, True, 1.5, "100", 10**12])
def test_invalid_max_chars_option_is_rejected(value):
    with pytest.raises(ValueError, match="max_chars"):
        Options(max_chars=value)
