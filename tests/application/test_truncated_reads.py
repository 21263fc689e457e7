"""A write of a truncated read over its whole file is rejected, and a deliberate rewrite is not."""

import json

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_kind

TEXTS = {
    "code": "".join(f"def get_{index}():\n    return value + {index}\n\n" for index in range(700)),
    "CRLF and CJK": "".join(f"第{index}行 value 的内容\r\n" for index in range(1500)),
    "one line": json.dumps({f"key{index}": "value" for index in range(1500)}),
    "identical lines": "value = 1\n" * 2600,
    "barely truncated": "".join(f"value {index:03}\n" for index in range(1010)),
}
READ_ARGUMENTS = [
    {},
    {"direction": "backward"},
    {"type": "lines"},
    {"type": "lines", "direction": "backward"},
    {"start_line": 1, "max_chars": 2000},
    None,  # read_multiple_files
]
TRANSFORMS = {
    "unchanged": lambda text: text,
    "one replacement": lambda text: text.replace("value", "amount", 1),
    "replacement in every line": lambda text: text.replace("value", "total_amount"),
    "added lines": lambda text: "# header\n" * 5 + text + "\n# footer\n",
}


def read_truncated(service, arguments):
    if arguments is None:
        reply = assert_success(service.read_multiple_files(["f"], max_chars=9000))["files"][0]
    else:
        reply = assert_success(service.read_file("f", **arguments))
    assert reply["truncated"]
    return reply["content"]


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("arguments", READ_ARGUMENTS, ids=str)
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_write_of_truncated_read_is_rejected_and_write_of_whole_text_is_applied(text, arguments, transform):
    service = memory_service({"f": text})
    content = transform(read_truncated(service, arguments))
    assert get_error_kind(service.write_file("f", content)) == "unsafe_content"
    assert service.fs.snapshot()["/f"] == text.encode()
    assert_success(service.write_file("f", transform(text)))


def test_core_write_of_truncated_read_requires_force(working_directory):
    core.write_file("f", TEXTS["code"])
    reply = core.read_file("f").data
    content = reply["content"].replace("get_1(", "get_one(")
    assert get_error_kind(core.write_file("./f", content, expected_version=reply["version"])) == "unsafe_content"
    assert_success(core.write_file("f", content, force=True))


def test_write_of_first_pages_is_rejected():
    service = memory_service({"f": TEXTS["code"] * 3})
    content = "".join(read_truncated(service, {"offset": offset}) for offset in range(0, 50_000, 10_000))
    assert get_error_kind(service.write_file("f", content)) == "unsafe_content"


def test_write_of_truncated_read_of_file_too_large_to_load_is_rejected():
    service = memory_service({"f": TEXTS["code"] * 700})
    assert get_error_kind(service.write_file("f", read_truncated(service, {}))) == "unsafe_content"


@pytest.mark.parametrize(
    "content",
    ["", "pass\n", TEXTS["code"][:500], "".join(f"class Shape{index}:\n    pass\n" for index in range(450))],
    ids=["empty", "short", "header only", "similar size"],
)
def test_deliberate_rewrite_after_truncated_read_is_applied(content):
    service = memory_service({"f": TEXTS["code"]})
    read_truncated(service, {})
    assert_success(service.write_file("f", content))


def test_write_that_removes_end_after_reading_remainder_is_applied():
    service = memory_service({"f": TEXTS["code"]})
    first_page = read_truncated(service, {})
    assert_success(service.read_file("f", offset=10_000, max_chars=100_000))
    assert get_error_kind(service.write_file("f", first_page)) == "unsafe_content"
    assert_success(service.write_file("f", TEXTS["code"].partition("def get_300")[0]))


def test_write_of_range_selected_by_limit_or_to_other_file_is_applied():
    service = memory_service({"f": TEXTS["code"], "g": TEXTS["code"]})
    assert_success(service.write_file("excerpt", read_truncated(service, {})))
    assert_success(service.write_file("g", assert_success(service.read_file("g", start_line=-100))["content"]))
