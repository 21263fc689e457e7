"""read_file with follow_cursor."""

import os
import shutil
from itertools import count, pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs import Options
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.results import assert_success, get_error_kind


class LogClient:
    """Follows a log from its current end. Each call uses a new service, as a different process would."""

    def __init__(self, create_service, path="app.log", **arguments):
        self._create_service = create_service
        self._arguments = {"path": path, **arguments}
        self.cursor = assert_success(create_service().read_file(start_line=-1, **self._arguments))["follow_cursor"]

    def read_page(self, **arguments):
        result = self._create_service().read_file(follow_cursor=self.cursor, **self._arguments, **arguments)
        reply = assert_success(result)
        self.cursor = reply["follow_cursor"]
        return reply

    def read_pages(self, max_chars):
        replies = [self.read_page(max_chars=max_chars)]
        while replies[-1]["truncated"]:
            replies.append(self.read_page(max_chars=max_chars))
        assert all(len(reply["content"]) <= max_chars for reply in replies)
        return replies


def append_bytes(data, path="app.log"):
    with open(path, "ab") as file:
        file.write(data)


def rotate_by_rename(rotated_path="app.log.1"):
    os.rename("app.log", rotated_path)
    Path("app.log").touch()


def rotate_by_copy(rotated_path="app.log.1"):
    shutil.copyfile("app.log", rotated_path)
    os.truncate("app.log", 0)


for_each_rotation = pytest.mark.parametrize(
    ("rotate_log", "rotation"), [(rotate_by_rename, "replaced"), (rotate_by_copy, "truncated")]
)


@pytest.fixture
def client(make_disk_service):
    """A LogClient at the end of app.log, which has two lines."""
    append_bytes(b"old 1\nold 2\n")
    return LogClient(make_disk_service)


@pytest.mark.parametrize(
    ("arguments", "has_cursor"),
    [
        ({"start_line": -5}, True),
        ({"direction": "backward", "limit": 1}, True),
        ({"direction": "backward", "type": "lines"}, True),
        ({"start_line": 1}, False),
        ({}, False),
    ],
)
def test_only_read_from_end_returns_cursor_and_can_be_repeated_with_it(arguments, has_cursor):
    service = memory_service({"a": "1\n"})
    reply = assert_success(service.read_file("a", **arguments))
    assert ("follow_cursor" in reply) == has_cursor
    if has_cursor:
        service.fs.append_file("/a", b"2\n3\n")
        assert service.read_file("a", **arguments, follow_cursor=reply["follow_cursor"]).data["content"] == "2\n3\n"


def test_line_that_is_half_written_at_first_read_is_returned_whole(make_disk_service):
    append_bytes(b"1\r\nhal")
    client = LogClient(make_disk_service)
    append_bytes(b"f\r")
    assert client.read_page()["content"] == ""
    append_bytes(b"\nnext")
    reply = client.read_page()
    assert (reply["content"], reply["lines_read"], reply["truncated"]) == ("half\r\n", 1, False)


@given(
    lines=st.lists(st.text("aé\u0a00\u0100😀\r", max_size=6), min_size=1, max_size=8),
    write_sizes=st.lists(st.integers(0, 9), max_size=12),
    encoding=st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "gb18030"]),
    max_chars=st.integers(2, 12),
)
def test_any_sequence_of_partial_writes_yields_each_character_once(lines, write_sizes, encoding, max_chars):
    text = "".join(line + "\n" for line in lines)
    remainder = text.encode(encoding)
    service = memory_service({"app.log": ""})
    client = LogClient(lambda: service, encoding=encoding)
    pages = []
    for size in [*write_sizes, len(remainder)]:
        service.fs.append_file("/app.log", remainder[:size])
        remainder = remainder[size:]
        pages += [reply["content"] for reply in client.read_pages(max_chars) if reply["content"]]
    assert "".join(pages) == text
    assert not any(page.endswith("\r") and later[0] == "\n" for page, later in pairwise(pages))
    if all(len(line) < max_chars for line in lines):
        assert all(page.endswith("\n") for page in pages)


@for_each_rotation
@pytest.mark.parametrize("rotated_path", ["app.log.1", "app.log-20270107", "app-2027-01-07.log"])
@pytest.mark.parametrize("max_chars", [7, 1000])
def test_rotation_is_reported_once_and_loses_no_line(client, rotate_log, rotation, rotated_path, max_chars):
    append_bytes(b"old 3\nold 4\n")
    rotate_log(rotated_path)
    append_bytes(b"new 1\n" * 9)  # longer than the old file
    first, *later = client.read_pages(max_chars)
    assert (first["rotation"], Path(first["rotated_path"]).name) == (rotation, rotated_path)
    assert "".join(reply["content"] for reply in [first, *later]) == "old 3\nold 4\n" + "new 1\n" * 9
    assert not any("rotation" in reply for reply in [*later, client.read_page()])


@for_each_rotation
def test_rotation_without_old_file_is_reported_with_hint(client, rotate_log, rotation):
    os.mkdir("archive")
    rotate_log("archive/app.log")
    append_bytes(b"new 1\n" * 9)
    reply = client.read_page()
    assert (reply["content"], reply["rotation"]) == ("new 1\n" * 9, rotation)
    assert "missing" in reply["hint"]


@for_each_rotation
def test_several_rotations_between_calls_are_read_in_order(client, rotate_log, rotation):
    append_bytes(b"unrelated\n", "app-2.log")
    for generation in (3, 2, 1):
        append_bytes(b"before %d\n" % generation)
        rotate_log(f"app.log.{generation}")
    append_bytes(b"new\n")
    replies = client.read_pages(10)
    assert replies[0]["rotation"] == rotation
    assert [reply["content"] for reply in replies] == ["before 3\n", "before 2\n", "before 1\n", "new\n"]


@pytest.mark.parametrize("is_copied", [False, True])
@pytest.mark.parametrize("call_index", range(20))
def test_rotation_during_call_neither_loses_nor_repeats_lines(call_index, is_copied):
    fs = MemoryFileSystem({"app.log": "old\n"})
    service = memory_service(fs)
    client = LogClient(lambda: service)
    fs.append_file("/app.log", b"1\n")
    fs.replace("/app.log", "/app.log.1")
    fs.seed({"app.log": "2\n"})
    call_indexes = count()

    def rotate_log():
        fs.before_call = None
        fs.replace("/app.log.1", "/app.log.2")
        if is_copied:
            fs.seed({"app.log.1": "2\n"})
        else:
            fs.replace("/app.log", "/app.log.1")
        fs.seed({"app.log": "3\n"})

    fs.before_call = lambda *_: next(call_indexes) == call_index and rotate_log()
    first_content = client.read_page()["content"]
    if fs.before_call:
        rotate_log()
    assert first_content + client.read_page()["content"] == "1\n2\n3\n"


def test_renamed_file_is_followed_until_new_file_has_line(client):
    os.rename("app.log", "saved")
    append_bytes(b"late 1\n", "saved")
    assert client.read_page()["content"] == "late 1\n"
    Path("app.log").touch()
    append_bytes(b"late 2\nunterminated", "saved")
    assert client.read_page()["content"] == "late 2\n"
    append_bytes(b"new\n")
    assert client.read_page()["content"] == "unterminated\nnew\n"
    assert client.read_page()["content"] == ""


def test_line_that_spans_copy_and_truncation_is_joined(client):
    append_bytes("café\n".encode()[:4])
    rotate_by_copy()
    assert client.read_page()["content"] == ""
    append_bytes("café\n".encode()[4:])
    assert client.read_page()["content"] == "café\n"


def test_nuls_from_writer_without_append_mode_are_skipped_after_truncation(client):
    rotate_by_copy()
    append_bytes(b"\0" * 12 + b"new\n")
    assert client.read_page()["content"] == "new\n"


def test_rename_is_detected_when_new_file_has_same_first_lines(client):
    append_bytes(b"old 3\n")
    rotate_by_rename()
    append_bytes(b"old 1\nold 2\n")
    assert client.read_page()["content"] == "old 3\nold 1\nold 2\n"


def test_atomic_rewrite_that_only_adds_lines_is_no_rotation(client, service):
    assert_success(service.write_file("app.log", "old 1\nold 2\nadded\n"))
    reply = client.read_page()
    assert (reply["content"], reply.get("rotation")) == ("added\n", None)


def test_denied_rotated_file_is_not_read_or_named():
    fs = MemoryFileSystem({"app.log": "old\n"})
    client = LogClient(lambda: memory_service(fs, Options(deny=["*.1"])))
    fs.replace("/app.log", "/app.log.1")
    fs.append_file("/app.log.1", b"secret\n")
    fs.seed({"app.log": "new\n"})
    reply = client.read_page()
    assert (reply["content"], reply["rotation"], reply.get("rotated_path")) == ("new\n", "replaced", None)


def test_invalid_bytes_fail_unless_errors_is_replace(client, service):
    append_bytes(b"a\xff\n")
    details = service.read_file("app.log", follow_cursor=client.cursor).data
    assert (details["kind"], details["byte_offset"]) == ("undecodable", 13)
    assert client.read_page(errors="replace")["content"] == "a\ufffd\n"


@pytest.mark.parametrize(
    "arguments",
    [{"follow_cursor": "12"}, {"start_line": 1}, {"offset": 1}, {"line_numbers": True}, {"encoding": "hex"}],
)
def test_malformed_cursor_or_other_range_is_invalid(client, service, arguments):
    assert (
        get_error_kind(service.read_file("app.log", **{"follow_cursor": client.cursor} | arguments))
        == "invalid_argument"
    )


def test_deleted_log_is_not_found(client, service):
    os.remove("app.log")
    assert get_error_kind(service.read_file("app.log", follow_cursor=client.cursor)) == "not_found"


def test_text_reply_has_cursor_and_rotation_in_header(client, service):
    rotate_by_rename()
    append_bytes(b"new\n")
    result = service.read_file("app.log", follow_cursor=client.cursor)
    header, _, content = result.to_text().partition("\n")
    assert f"follow_cursor {result.data['follow_cursor']}, rotation replaced" in header
    assert content == "new\n"
