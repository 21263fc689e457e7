"""Text replies of sorted listings, duplicates, searches in documents, binary reads and followed logs."""

import os
import re

import pytest

from mcp_server_fs import Options, create_service
from tests.application.test_text_replies import SOURCE, call_as_text, create_project
from tests.support.documents import make_pdf


def test_listing_by_size_has_totals_and_no_indentation():
    lines = call_as_text(create_project(), "list_directory", sort="size", depth=2).split("\n")
    assert lines == [f"src/ {len(SOURCE) + 10}", f"src/math.py {len(SOURCE)}", "src/util/ 10", "README.md 8"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires a FIFO")
def test_listing_by_time_gives_each_kind_of_entry_its_time(tmp_path):
    (tmp_path / "directory").mkdir()
    (tmp_path / "file").write_text("abc")
    (tmp_path / "link").symlink_to("a -> b")
    os.mkfifo(tmp_path / "pipe")
    text = call_as_text(create_service(Options(roots=[tmp_path])), "list_directory", sort="newest")
    entries = re.findall(r"^(.*) \d{4}-\d\d-\d\dT[\d:]+Z$", text, re.MULTILINE)
    assert sorted(entries) == ["directory/ 0", "file 3", 'link -> "a -> b"', "pipe (other)"]


def test_files_by_size_have_their_sizes():
    expected = f"src/\n  math.py {len(SOURCE)}\n  util/io.py 10\nREADME.md 8"
    assert call_as_text(create_project(), "search_files", sort="size") == expected


def test_recent_files_are_listed_without_a_pattern():
    expected = "README.md\nsrc/\n  math.py\n  util/io.py"
    assert call_as_text(create_project(), "search_files", modified_since="1970-01-02") == expected


def test_each_group_of_duplicates_has_a_header_with_its_size():
    text = call_as_text(create_project({"copy.py": SOURCE, "# a": "# Title\n"}), "search_files", duplicates=True)
    expected = f'# {len(SOURCE)} bytes\ncopy.py\nsrc/math.py\n# 8 bytes\n"# a"\nREADME.md'
    assert re.sub(r", version \w{8}", "", text) == expected


def test_search_without_duplicates_says_so():
    assert call_as_text(create_project(), "search_files", duplicates=True) == "# no duplicates"


def test_match_in_a_document_has_its_page():
    service = create_project({"a.pdf": make_pdf("first", "needle")})
    assert call_as_text(service, "search_text", pattern="needle", documents=True) == "a.pdf\n4:[page 2] needle"


@pytest.mark.parametrize("pattern", ["Title", "needle"])
def test_search_that_skips_a_document_names_the_argument_once(pattern):
    text = call_as_text(create_project({"a.pdf": make_pdf("needle")}), "search_text", pattern=pattern)
    assert "# skipped: 1 document" in text
    assert text.count("documents=true") == 1


def test_truncated_binary_read_counts_bytes():
    text = call_as_text(create_project({"a": bytes(9)}), "read_file", path="a", encoding="base64", max_chars=8)
    assert re.fullmatch(r"# 6 of 9 bytes, version \w{8}, truncated; repeat with offset=6\nAAAAAAAA", text)


def test_follow_cursor_in_a_header_returns_the_new_lines_and_reports_a_rotation():
    service = create_project({"app.log": "one\n"})
    text = call_as_text(service, "read_file", path="app.log", start_line=-1)
    cursor = re.fullmatch(r"# line 1 of 1, version \w{8}, follow_cursor (\w+)\none\n", text)[1]
    assert call_as_text(service, "read_file", path="app.log", follow_cursor=cursor).startswith("# 0 new lines, ")
    service.move_file("app.log", "app.log.1")
    service.write_file("app.log", "two\n")
    text = call_as_text(service, "read_file", path="app.log", follow_cursor=cursor)
    assert re.fullmatch(r"# 1 new line, follow_cursor \w+, rotation replaced, rotated_path app.log.1\ntwo\n", text)
