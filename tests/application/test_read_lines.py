"""read_file: line bounds, line numbers, hints and invalid bytes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details

FIVE_LINES = "a\nb\nc\nd\ne"


def read_content(content, **arguments):
    return memory_service({"f": content}).read_file("f", **arguments)


@pytest.mark.parametrize(
    ("arguments", "expected_content", "expected_line_range"),
    [
        ({"start_line": 2, "end_line": 3}, "b\nc\n", "2-3"),
        ({"start_line": 4}, "d\ne", "4-5"),
        ({"end_line": 1}, "a\n", "1-1"),
        ({"start_line": -2}, "d\ne", "4-5"),
        ({"start_line": -99, "end_line": 99}, FIVE_LINES, "1-5"),
        ({"start_line": -3, "end_line": -2}, "c\nd\n", "3-4"),
        ({"start_line": 5, "end_line": -1}, "e", "5-5"),
        ({"start_line": 2, "limit": 2}, "b\nc\n", "2-3"),
        ({"start_line": 0, "end_line": "2", "offset": 0, "limit": 0}, "a\nb\n", "1-2"),
        ({"start_line": 6}, "", None),
        ({"start_line": -1, "end_line": 2}, "", None),
    ],
)
def test_read_file_with_line_bounds_returns_inclusive_range(arguments, expected_content, expected_line_range):
    reply = assert_success(read_content(FIVE_LINES, **arguments))
    assert reply["content"] == expected_content
    assert reply["line_range"] == expected_line_range
    assert not reply["truncated"]


@pytest.mark.parametrize(
    "arguments", [{"end_line": 2}, {"offset": 1}, {"direction": "backward"}, {"end_line": 4, "limit": 1}]
)
def test_read_file_with_contradictory_line_bounds_names_start_line(arguments):
    error = get_error_details(read_content(FIVE_LINES, start_line=3, **arguments))
    assert error["kind"] == "invalid_argument"
    assert "start_line" in error["message"]


def test_read_file_truncated_with_negative_start_line_continues_at_absolute_line():
    reply = assert_success(read_content(FIVE_LINES, start_line=-4, max_chars=4))
    assert reply["content"] == "b\nc\n"
    assert reply["next_start_line"] == 4
    assert "start_line=4" in reply["message"]


@given(
    lines=st.lists(st.text("aé", max_size=5), max_size=30),
    unit=st.sampled_from(["chars", "lines"]),
    direction=st.sampled_from(["forward", "backward"]),
    max_chars=st.integers(9, 40),
)
def test_read_file_with_line_numbers_pages_within_max_chars(lines, unit, direction, max_chars):
    text = "\n".join(lines)
    service = memory_service({"f": text})
    pages = []
    offset = 0
    while offset is not None:
        reply = assert_success(service.read_file("f", unit, offset, None, direction, max_chars, line_numbers=True))
        assert len(reply["content"]) <= max_chars
        assert all(part in lines[int(number) - 1] for number, part in re.findall(r"(\d+)\t(.*)", reply["content"]))
        pages.append(re.sub(r"\d+\t", "", reply["content"]))
        offset = reply.get("next_offset")
    assert "".join(pages if direction == "forward" else pages[::-1]) == text


def test_read_file_with_line_numbers_truncates_overlong_line_within_max_chars():
    reply = assert_success(read_content("0123456789\n", start_line=1, line_numbers=True, max_chars=6))
    assert reply["content"] == "1\t0123"
    assert reply["next_char_offset"] == 4


def test_read_file_with_max_chars_below_line_number_prefix_names_minimum():
    assert "at least 3" in get_error_details(read_content("a", line_numbers=True, max_chars=2))["message"]


@pytest.mark.parametrize(
    "arguments", [{"offset": 1}, {"limit": 5}, {"max_chars": 2}, {"direction": "backward", "limit": 2}]
)
def test_read_file_by_chars_inside_line_names_start_line(arguments):
    assert "start_line" in assert_success(read_content("abc\ndef\nghi", **arguments))["hint"]


@pytest.mark.parametrize("content", ["%PDF-1.4\n1 0 obj\n", "member.txt\0\0\0"])
def test_read_file_of_document_that_is_valid_utf8_names_read_document(content):
    assert "read_document" in assert_success(read_content(content))["hint"]


@pytest.mark.parametrize(
    "arguments", [{}, {"offset": 4, "limit": 4}, {"offset": 8}, {"offset": 99}, {"type": "lines", "max_chars": 2}]
)
def test_read_file_at_line_boundaries_or_by_lines_has_no_hint(arguments):
    assert "hint" not in assert_success(read_content("abc\ndef\nghi", **arguments))


def test_reads_that_return_nuls_name_encoding():
    service = memory_service({"f": "text\n".encode("utf-16-le")})
    assert "`encoding`" in assert_success(service.read_file("f"))["hint"]
    assert "`encoding`" in assert_success(service.read_multiple_files(["f"]))["files"][0]["hint"]
    assert "hint" not in assert_success(service.read_file("f", encoding="utf-16-le"))


@pytest.mark.parametrize("unit", ["chars", "lines"])
def test_read_file_with_errors_replace_returns_text_around_cut_character(unit):
    content = b"ok\n\xe4\xb8\nend\n"
    assert 'errors="replace"' in get_error_details(read_content(content, type=unit))["message"]
    assert assert_success(read_content(content, type=unit, errors="replace"))["content"] == "ok\n\ufffd\nend\n"
