"""The error for an oldText, an insert anchor or a hunk that is not in the file."""

import unicodedata

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, make_edits, make_patch

LINES = [f"    value_{number} = compute({number * 7919}, 'item')\n" for number in range(400)]


def edit_text(service, quotation):
    return service.edit_file("f", make_edits(quotation, ""))


def insert_after_text(service, quotation):
    return service.insert_file("f", "x", after=quotation)


def patch_text(service, quotation):
    removed_lines = [f"-{line}" for line in quotation.removesuffix("\n").split("\n")]
    return service.apply_patch(make_patch("*** Update File: f", *removed_lines))


each_operation = pytest.mark.parametrize("quote_text", [edit_text, insert_after_text, patch_text])


@each_operation
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("line_index", [20, 21, 55, 120, 319])
def test_long_quotation_with_one_changed_line_reports_that_line(quote_text, line_ending, line_index):
    quoted_lines = LINES.copy()
    quoted_lines[line_index] = LINES[line_index].replace("compute", "calculate")
    text = "".join(LINES).replace("\n", line_ending)
    error = get_error_details(quote_text(memory_service({"f": text}), "".join(quoted_lines[20:320])))
    actual_line = LINES[line_index].replace("\n", line_ending)
    assert error["cause"] == "different"
    assert error["first_difference"] == {
        "line": line_index + 1,
        "actual": actual_line,
        "expected": quoted_lines[line_index],
    }
    assert repr(actual_line) in error["message"]
    closest = error["closest"]
    assert actual_line in closest["text"]
    assert "".join(text.splitlines(keepends=True)[closest["line"] - 1 :]).startswith(closest["text"])
    assert len(str(error)) < 4000


@each_operation
@pytest.mark.parametrize("line_index", [22, 30, 200])
def test_quotation_with_omitted_line_reports_that_line(quote_text, line_index):
    quotation = "".join(LINES[20:line_index] + LINES[line_index + 1 : 300])
    error = get_error_details(quote_text(memory_service({"f": "".join(LINES)}), quotation))
    assert error["first_difference"]["line"] == line_index + 1


@each_operation
def test_quotation_that_differs_far_into_one_line_reports_that_part(quote_text):
    text = "".join(LINES).replace("\n", ";") + "\n"
    error = get_error_details(quote_text(memory_service({"f": text}), text.replace("value_333", "other_333")))
    assert "value_333" in error["first_difference"]["actual"]
    assert "other_333" in error["first_difference"]["expected"]
    assert "value_333" in error["closest"]["text"]


@each_operation
def test_quotation_that_continues_after_last_line_reports_end_of_file(quote_text):
    error = get_error_details(quote_text(memory_service({"f": "".join(LINES[:9])}), "".join(LINES[:10])))
    assert error["first_difference"] == {"line": 10, "actual": "", "expected": LINES[9]}


@each_operation
@pytest.mark.parametrize("preceding_line_count", [0, 100])
@pytest.mark.parametrize(
    ("actual_text", "quoted_text", "expected_cause"),
    [
        ('say("hi")\nend()\n', 'say(\\"hi\\")\nend()\n', "escaping"),
        ("say()\n\tend()\n", "say()\\n\\tend()\n", "escaping"),
        ("café 😀\n", "caf\\u00e9 \\ud83d\\ude00\n", "escaping"),
        ("if a < b && c:\n", "if a &lt; b &amp;&amp; c:\n", "html_entities"),
        ("<p>Salt &amp; pepper mill</p>\n", "<p>Salt & pepper mill</p>\n", "html_entities"),
        (unicodedata.normalize("NFD", "한국어 문서\n"), "한국어 문서\n", "unicode_form"),
        ("é\n", "e\u0301\n", "unicode_form"),
        ("a\u200bb\u200dc\n", "abc\n", "zero_width"),
        ("print\uff08\uff11\uff0c\uff12\uff09\n", "print(1,2)\n", "full_width"),
        ("\tpass\n", "    pass\n", "tabs"),
    ],
)
def test_miscopied_quotation_reports_cause(quote_text, preceding_line_count, actual_text, quoted_text, expected_cause):
    service = memory_service({"f": "".join(LINES[:100]) + actual_text + "last\n"})
    preceding_text = "".join(LINES[100 - preceding_line_count : 100])
    error = get_error_details(quote_text(service, preceding_text + quoted_text))
    assert error["cause"] == expected_cause
    assert error["first_difference"]["line"] == 101
    assert actual_text in error["closest"]["text"]


@each_operation
@pytest.mark.parametrize("prefix_format", ["{}\t", "{:6}\t", "{}: ", "{}:", "{} | ", "{:4}→"])
def test_quotation_with_line_numbers_reports_them_and_usable_closest_match(quote_text, prefix_format):
    service = memory_service({"f": "head\n" * 8 + "a:\n\n  b\ntail\n"})
    quotation = "".join(prefix_format.format(number) + line for number, line in enumerate(["a:\n", "\n", "  b\n"], 9))
    error = get_error_details(quote_text(service, quotation))
    assert error["cause"] == "line_numbers"
    assert_success(quote_text(service, error["closest"]["text"]))


@each_operation
def test_quotation_with_wrong_number_in_first_column_is_not_reported_as_line_numbers(quote_text):
    error = get_error_details(quote_text(memory_service({"f": "1\tapples\n2\toranges\n"}), "3\toranges\n"))
    assert error["cause"] == "different"


@each_operation
@pytest.mark.parametrize("text", ["a\rb\rc\r", "a\rb\rc\r\n"])
def test_quotation_of_file_with_cr_endings_reports_them(quote_text, text):
    error = get_error_details(quote_text(memory_service({"f": text}), "a\nb\n"))
    assert error["cause"] == "cr_line_endings"


def test_quotation_with_crlf_for_lf_file_reports_line_endings():
    error = get_error_details(edit_text(memory_service({"f": "one\ntwo\n"}), "one\r\ntwo"))
    assert error["cause"] == "line_endings"
    assert error["first_difference"] == {"line": 1, "actual": "one\n", "expected": "one\r\n"}
