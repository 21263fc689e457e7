"""Text replies leave out what they would repeat, and summarize long lists without misstating them."""

import re

import pytest

from tests.application.test_text_replies import SOURCE, call_as_text, create_project


def get_change_id(text):
    return re.search(r"change (\w{8})", text)[1]


def test_outline_of_one_file_omits_its_path_one_line_ranges_and_implied_kinds():
    service = create_project({"a.py": "LIMIT = 1\nclass A:\n    async def run(self):\n        pass\n"})
    lines = call_as_text(service, "read_outline", path="a.py").split("\n")
    assert lines[1:] == ["1 variable LIMIT", "2-4 class A", " 3-4 async def run(self)"]


def test_outline_keeps_a_kind_that_the_signature_does_not_imply():
    service = create_project({"a.c": "int fun(void) {\n}\n"})
    assert (
        call_as_text(service, "read_outline", glob="*.c,*.md")
        == "README.md\n1 # Title\na.c\n1-2 function int fun(void)"
    )


def test_search_in_one_file_omits_its_path():
    assert call_as_text(create_project(), "search_text", path="src/math.py", pattern="-a") == "6:    return -a"


@pytest.mark.parametrize("name", ["12:text", "2026-03.txt", "7 variable a"])
def test_name_that_starts_like_a_line_number_is_quoted_only_among_numbered_lines(name):
    service = create_project({name: "needle\n"})
    assert call_as_text(service, "search_text", pattern="needle") == f'"{name}"\n1:needle'
    assert f"{name} 7" in call_as_text(service, "list_directory").split("\n")


def test_directory_with_one_found_file_shares_its_line():
    service = create_project({"docs/api/conf.py": ""})
    assert call_as_text(service, "search_files", pattern="*.py") == "docs/api/conf.py\nsrc/\n  math.py\n  util/io.py"


def test_truncated_read_of_source_code_points_to_the_outline_in_under_100_characters():
    header = call_as_text(create_project({"a.py": SOURCE * 3000}), "read_file", path="a.py").partition("\n")[0]
    assert header.endswith("offset=10000 or use read_outline")
    assert len(header) < 100


def test_read_past_the_end_gives_the_line_count():
    assert call_as_text(create_project(), "read_file", path="src/math.py", start_line=9).startswith("# 0 of 6 lines,")


def test_directory_info_has_no_size():
    assert call_as_text(create_project(), "get_file_info", path="src").startswith("directory, mode ")


def test_write_of_identical_content_says_once_that_nothing_changed():
    text = call_as_text(create_project(), "write_file", path="src/math.py", content=SOURCE)
    assert re.fullmatch(r"Nothing was changed: [a-z ]+, version \w{8}", text)


@pytest.mark.parametrize("file_count", [20, 200])
def test_glob_move_in_one_directory_gives_the_total_and_some_examples(file_count):
    service = create_project({f"in/{index:03}.pdf": "" for index in range(file_count)})
    lines = call_as_text(service, "move_file", source="in", destination="out", glob="*.pdf").split("\n")
    assert lines[0].startswith(f"Moved {file_count} entries, change ")
    assert lines[1:] == ["in/000.pdf", "in/001.pdf", "in/002.pdf", f"# and {file_count - 3} more"]


def test_glob_delete_with_truncated_operations_gives_no_partial_directory_count():
    service = create_project({f"{name}/{index:02}.o": "" for name in "ab" for index in range(40)})
    lines = call_as_text(service, "delete_file", path=".", glob="*.o").split("\n")
    assert lines[0].startswith("Deleted 80 files")
    assert lines[1:] == ["a/00.o", "a/01.o", "a/02.o", "# and 77 more"]


def test_glob_copy_counts_the_entries_of_each_directory():
    service = create_project({f"{prefix}{index}.o": "" for prefix in ("", "#a/") for index in range(7)})
    lines = call_as_text(service, "copy_file", source=".", destination="out", glob="*.o").split("\n")
    assert sorted(lines[1:]) == ['"#a/" 7 entries', "./ 7 entries"]


def test_replace_counts_the_skipped_files_that_it_does_not_name():
    service = create_project({f"{index}.bin": b"\0negate" for index in range(25)})
    lines = call_as_text(service, "replace_text", path=".", pattern="negate", replacement="invert").split("\n")
    assert lines[1:3] == ["src/math.py 1", "# skipped 0.bin: binary"]
    assert lines[-1] == "# skipped 5 more"


def test_undo_marks_the_paths_that_it_deleted():
    service = create_project()
    change_id = get_change_id(call_as_text(service, "write_file", path="new.txt", content="x"))
    service.write_file("README.md", "x")
    lines = call_as_text(service, "undo", change_id=change_id, include_later=True).split("\n")
    assert sorted(lines[1:]) == ["README.md", "new.txt (deleted)"]


@pytest.mark.parametrize("has_rename", [False, True])
def test_review_has_git_headers_only_if_necessary_and_applies_as_a_patch(has_rename):
    service = create_project()
    change_id = get_change_id(call_as_text(service, "replace_text", path=".", pattern="o", replacement="0"))
    service.edit_file("src/math.py", [{"oldText": "-a", "newText": "0 - a"}])
    if has_rename:
        service.move_file("README.md", "README.txt")
    expected_files = service.fs.snapshot()
    diff = call_as_text(service, "list_changes", since=change_id, include_diff=True).partition("\n")[2]
    assert ("diff --git" in diff) == has_rename
    other_service = create_project()
    assert other_service.apply_patch(diff).error is None
    assert other_service.fs.snapshot() == expected_files


def test_mode_change_gives_both_modes():
    text = call_as_text(create_project(), "set_file_mode", path="README.md", mode="+x")
    assert re.fullmatch(r"Mode 0644 -> 0755, change \w{8}", text)
