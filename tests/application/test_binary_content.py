"""read_file and write_file with encoding="base64" and "hex"."""

import base64
import random

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits

ALL_BYTES = bytes(range(256))
DECODERS = {"base64": base64.b64decode, "hex": bytes.fromhex}

for_each_encoding = pytest.mark.parametrize("encoding", DECODERS)


@for_each_encoding
@pytest.mark.parametrize("data", [b"", b"\r\n", ALL_BYTES], ids=["empty", "crlf", "all_bytes"])
def test_binary_read_and_write_reproduce_bytes_and_version(encoding, data):
    service = memory_service({"a": data})
    reply = assert_success(service.read_file("a", encoding=encoding))
    assert (DECODERS[encoding](reply["content"]), reply["bytes_read"]) == (data, len(data))
    written = assert_success(service.write_file("new/b", reply["content"], encoding=encoding.upper()))
    assert service.fs.snapshot()["/new/b"] == data
    assert (written["version"], written["summary"]["bytes_written"]) == (reply["version"], len(data))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"offset": 254}, "feff"),
        ({"offset": 1, "limit": 2}, "0102"),
        ({"limit": 1, "direction": "backward"}, "ff"),
        ({"offset": 999}, ""),
    ],
)
def test_range_of_binary_read_counts_bytes(arguments, expected):
    assert memory_service({"a": ALL_BYTES}).read_file("a", encoding="hex", **arguments).data["content"] == expected


@for_each_encoding
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_following_next_offset_returns_each_byte_once(encoding, direction):
    service = memory_service({"a": ALL_BYTES})
    pages = []
    offset = 0
    while offset is not None:
        reply = assert_success(service.read_file("a", "chars", offset, None, direction, 35, encoding=encoding))
        assert len(reply["content"]) <= 35
        pages.append(DECODERS[encoding](reply["content"]))
        offset = reply.get("next_offset")
    assert b"".join(pages if direction == "forward" else pages[::-1]) == ALL_BYTES


@pytest.mark.parametrize("arguments", [{"start_line": 1}, {"type": "lines"}, {"line_numbers": True}, {"max_chars": 3}])
def test_binary_read_by_lines_or_below_one_group_is_invalid(arguments):
    result = memory_service({"a": ALL_BYTES}).read_file("a", encoding="base64", **arguments)
    assert get_error_kind(result) == "invalid_argument"


def test_text_read_of_binary_file_names_binary_encodings():
    assert 'encoding="base64"' in get_error_details(memory_service({"a": ALL_BYTES}).read_file("a"))["message"]


@pytest.mark.parametrize(("encoding", "content"), [("hex", "00 FF\r\n0a"), ("base64", "AP\r\n8K\n")])
def test_binary_write_ignores_whitespace_and_is_undoable(encoding, content):
    service = memory_service({"a": "old"}, Options(history_days=7))
    reply = assert_success(service.write_file("a", content, encoding=encoding))
    assert service.fs.snapshot()["/a"] == b"\0\xff\n"
    assert_success(service.undo(reply["change_id"]))
    assert service.fs.snapshot()["/a"] == b"old"


@pytest.mark.parametrize(
    ("encoding", "content"),
    [
        ("hex", "abc"),
        ("hex", "0x00"),
        ("base64", "AAA"),
        ("base64", "AA…AA"),
        ("base64", "AA==AA=="),
        ("base64", "a-_b"),
    ],
)
def test_invalid_binary_content_is_refused(encoding, content):
    service = memory_service({"a": "old"})
    assert get_error_kind(service.write_file("a", content, encoding=encoding)) == "invalid_argument"
    assert service.fs.snapshot()["/a"] == b"old"


@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.py", "a.ipynb", "a.txt"])
def test_content_checks_accept_any_bytes(name):
    service = memory_service({name: "%PDF-1.7\r\n" * 20})
    assert assert_success(service.write_file(name, ALL_BYTES.hex(), encoding="hex"))["warnings"] == []


@for_each_encoding
def test_write_of_truncated_binary_read_requires_force(encoding):
    service = memory_service({"a": random.Random(0).randbytes(20_000)})
    page = assert_success(service.read_file("a", encoding=encoding))["content"]
    assert get_error_kind(service.write_file("a", page, encoding=encoding)) == "unsafe_content"
    assert_success(service.write_file("a", page, encoding=encoding, force=True))


def test_edit_with_binary_encoding_is_invalid():
    result = memory_service({"a": "00"}).edit_file("a", make_edits("00", "01"), encoding="hex")
    assert get_error_kind(result) == "invalid_argument"
