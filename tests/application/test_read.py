"""read_file, read_multiple_files, and path resolution."""

import os
import time
import tracemalloc
import unicodedata

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.platforms import requires_fifos
from tests.support.results import assert_success, get_error_details, get_error_kind, to_compact_json


def read_content(content, **arguments):
    """Return the result of read_file on an in-memory file with content."""
    return memory_service({"f": content}).read_file("f", **arguments)


def test_read_file_success_reply_has_documented_fields(working_directory):
    create_files(working_directory, {"a.txt": "héllo\r\nworld\r\n"})
    result = core.read_file(working_directory / "a.txt")
    assert result.metadata == {"summary": "read a.txt", "path": f"{working_directory.as_posix()}/a.txt"}
    assert result.data == {
        "path": f"{working_directory.as_posix()}/a.txt",
        "size": 15,
        "size_formatted": "15.00 B",
        "total_chars": 14,
        "chars_read": 14,
        "version": result.data["version"],
        "content": "héllo\r\nworld\r\n",
        "truncated": False,
    }


@pytest.mark.parametrize(("size", "expected_text"), [(0, "0 B"), (1536, "1.50 KB"), (3 << 20, "3.00 MB")])
def test_read_file_formats_size_in_base_1024(size, expected_text):
    assert assert_success(read_content("x" * size))["size_formatted"] == expected_text


@pytest.mark.parametrize(
    ("arguments", "expected_content", "expected_line_range"),
    [
        ({"offset": 1, "limit": 2}, "2\r\n3\r3\f\u2028\n", "2-3"),
        ({"limit": 1}, "\ufeff1\n", "1-1"),
        ({"direction": "backward", "limit": 1}, "4", "4-4"),
        ({"direction": "backward", "offset": 3, "limit": 9}, "\ufeff1\n", "1-1"),
        ({"limit": 0}, "", None),
        ({"offset": 10**30}, "", None),
        ({"offset": "3", "line_numbers": "true", "limit": None}, "4\t4", "4-4"),
    ],
)
def test_read_file_by_lines_returns_requested_range(arguments, expected_content, expected_line_range):
    reply = assert_success(read_content("\ufeff1\n2\r\n3\r3\f\u2028\n4", type="lines", **arguments))
    assert reply["content"] == expected_content
    assert reply["line_range"] == expected_line_range
    assert reply["total_lines"] == 4


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("unit", ["chars", "lines"])
def test_read_file_following_next_offset_returns_each_character_once(unit, direction):
    text = "".join(f"line {number} é\r\n" for number in range(40))
    chunks = []
    offset = 0
    while offset is not None:
        reply = assert_success(read_content(text, type=unit, direction=direction, offset=offset, max_chars=50))
        chunks.append(reply["content"])
        offset = reply.get("next_offset")
        if offset:
            assert reply["returned_chars"] == len(reply["content"]) <= 50
    if direction == "backward":
        chunks.reverse()
    assert "".join(chunks) == text


def test_read_file_with_line_over_max_chars_returns_next_char_offset():
    reply = assert_success(read_content("ab\n0123456789\nz", type="lines", offset=1, max_chars=4))
    assert reply["content"] == "0123"
    assert reply["line_range"] == "2-2"
    assert reply["next_offset"] == 2
    assert reply["next_char_offset"] == 7
    assert reply["total_content_chars"] == 12


@pytest.mark.parametrize(
    ("parameter_name", "value"),
    [
        ("type", "words"),
        ("offset", -1),
        ("limit", 1.5),
        ("max_chars", 0),
        ("max_chars", 10**9),
        ("direction", []),
        ("encoding", "zlib"),
    ],
)
def test_read_file_with_invalid_argument_names_parameter_in_message(parameter_name, value):
    error = get_error_details(read_content("x", **{parameter_name: value}))
    assert error["error"] == "ValueError"
    assert "success" not in error
    assert parameter_name in error["message"]


@pytest.mark.parametrize(
    "path",
    [
        None,
        5,
        "",
        "a\0b",
        pytest.param("x" * 5000, id="path too long"),
        pytest.param("x" * 300, id="name too long"),
        "\ud800",
        b"bytes",
    ],
)
def test_read_file_with_invalid_path_returns_value_error(working_directory, path):
    assert get_error_details(core.read_file(path))["error"] == "ValueError"


def test_read_file_with_undecodable_text_reports_byte_offset_and_suggests_encoding():
    content = "ab中文".encode("gbk")
    error = get_error_details(read_content(content))
    assert error["error"] == "UnicodeDecodeError"
    assert error["byte_offset"] == 2
    assert error["path"] == "/f"
    assert "`encoding`" in error["message"]
    assert assert_success(read_content(content, encoding="gbk"))["content"] == "ab中文"


@pytest.mark.parametrize("file_codec", ["utf-16-le", "utf-16-be"])
def test_read_file_as_utf16_preserves_bom(file_codec):
    result = read_content("\ufeffa\r\nb".encode(file_codec), encoding="utf-16", type="lines", limit=1)
    assert assert_success(result)["content"] == "\ufeffa\r\n"


@requires_fifos
def test_read_file_rejects_special_file_directory_and_symlink_loop(working_directory):
    os.mkfifo("fifo")
    os.symlink("loop", "loop")
    for path in ("fifo", ".", "/dev/zero"):
        assert get_error_details(core.read_file(path))["error"] == "NotAFileError"
    assert get_error_details(core.read_file("loop"))["error"] == "OSError"


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="/proc is not mounted")
def test_read_file_returns_content_when_stat_reports_size_zero():
    reply = assert_success(core.read_file("/proc/self/status"))
    assert reply["content"].startswith("Name:")
    assert reply["size"] == len(reply["content"])


def test_read_file_expands_tilde_and_symlinks_but_not_environment_variables(working_directory, monkeypatch):
    create_files(working_directory, {"target/a": "x", "$HOME": "literal"})
    os.symlink("target", "symlink")
    monkeypatch.setenv("HOME", str(working_directory))
    assert (
        assert_success(core.read_file("~/symlink/../symlink/a"))["path"] == f"{working_directory.as_posix()}/target/a"
    )
    assert assert_success(core.read_file("$HOME"))["content"] == "literal"


@pytest.mark.parametrize(
    ("stored_path", "requested_path"),
    [(unicodedata.normalize("NFD", "café/é.txt"), "café/é.txt"), ("Shot 1\u202fPM", "Shot 1 PM")],
)
def test_read_file_resolves_unique_unicode_equivalent_name(stored_path, requested_path):
    assert assert_success(memory_service({stored_path: "x"}).read_file(requested_path))["path"] == f"/{stored_path}"


def test_read_file_fails_when_several_names_are_unicode_equivalent():
    assert get_error_kind(memory_service({"a\u202fb": "", "a\u00a0b": ""}).read_file("a b")) == "not_found"


def test_read_file_with_missing_path_suggests_similar_names():
    error = get_error_details(memory_service({"src/Readme.md": "", "src/other": ""}).read_file("src/README.md"))
    assert error["error"] == "FileNotFoundError"
    assert error["path"] == "/src/README.md"
    assert error["suggestions"] == ["Readme.md"]


def test_read_file_range_of_large_file_uses_bounded_memory(working_directory):
    line = "x" * 60 + "é\n"
    with open("log", "wb") as file:
        for _ in range(64):
            file.write(line.encode() * 16384)
    tracemalloc.start()
    try:
        tail_reply = assert_success(core.read_file("log", type="lines", direction="backward"))
        middle_reply = assert_success(core.read_file("log", offset=len(line) * 500_000, limit=len(line)))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert tail_reply["line_range"].endswith(f"-{64 * 16384}")
    assert middle_reply["content"] == line
    assert peak_bytes < 8 << 20


@pytest.mark.parametrize("delay_seconds", [0, 0.3], ids=["uncached", "cached"])
def test_read_file_detects_rewrite_with_same_size_and_mtime(working_directory, delay_seconds):
    create_files(working_directory, {"log": "aaaaaaa\n" * 100_000})
    original_stat = os.stat("log")
    time.sleep(delay_seconds)
    old_reply = assert_success(core.read_file("log", type="lines", direction="backward", limit=1))
    with open("log", "r+b") as file:
        file.write(b"b\nb\nb\nb\n" * 100_000)
    os.utime("log", ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    time.sleep(delay_seconds)
    new_reply = assert_success(core.read_file("log", type="lines", direction="backward", limit=1))
    assert old_reply["total_lines"] == 100_000
    assert new_reply["total_lines"] == 400_000
    assert new_reply["content"] == "b\n"
    assert old_reply["version"] != new_reply["version"]


def test_read_file_second_page_of_large_file_does_not_rescan_file():
    service = memory_service({"log": "aaaaaaa\n" * 500_000})
    service.fs.advance_clock(5)
    assert_success(service.read_file("log", type="lines", limit=1))
    original_open = service.fs.open
    requested_sizes = []

    def open_and_record_reads(path):
        reader = original_open(path)
        original_read = reader.read

        def read_and_record_size(offset, size):
            requested_sizes.append(size)
            return original_read(offset, size)

        reader.read = read_and_record_size
        return reader

    service.fs.open = open_and_record_reads
    reply = assert_success(service.read_file("log", type="lines", offset=250_000, limit=2))
    assert reply["line_range"] == "250001-250002"
    assert 0 < sum(requested_sizes) < 300_000


class TestReadMultipleFiles:
    def test_read_multiple_files_reports_errors_per_file(self):
        service = memory_service({"a": "1", "undecodable": b"\xff", "c": "3"})
        files = assert_success(service.read_multiple_files(["a", "missing", "undecodable", "/", "c"]))["files"]
        outcomes = [file.get("content") or file["error"] for file in files]
        assert outcomes == ["1", "FileNotFoundError", "UnicodeDecodeError", "NotAFileError", "3"]
        assert files[0]["version"] == assert_success(service.read_file("a"))["version"]

    def test_read_multiple_files_divides_remaining_chars_among_long_files(self):
        texts = {"long": 'a"\n' * 20_000, "short": "s", "medium": "m" * 7000, "longer": "中" * 90_000}
        service = memory_service(texts)
        reply = assert_success(service.read_multiple_files(list(texts)))
        assert [file["truncated"] for file in reply["files"]] == [True, False, True, True]
        assert 18_500 < len(to_compact_json(reply)) <= 20_000
        for file, text in zip(reply["files"], texts.values(), strict=True):
            next_offset = file.get("next_offset", len(text))
            remainder = assert_success(service.read_file(file["path"], offset=next_offset, max_chars=10**6))["content"]
            assert file["content"] + remainder == text

    def test_read_multiple_files_returns_next_index_when_max_chars_is_reached(self):
        texts = {f"f{index}": "x" * 900 for index in range(100)}
        reply = assert_success(memory_service(texts).read_multiple_files(list(texts)))
        assert reply["truncated"]
        assert reply["next_index"] == len(reply["files"]) > 15
        assert len(to_compact_json(reply)) <= 20_000

    @pytest.mark.parametrize("paths", ['["[id].js"]', "[id].js", ("[id].js",)], ids=["JSON", "single path", "tuple"])
    def test_read_multiple_files_coerces_paths_to_list(self, paths):
        reply = assert_success(memory_service({"[id].js": "x"}).read_multiple_files(paths))
        assert reply["files"][0]["content"] == "x"

    @pytest.mark.parametrize("paths", [[], [1], ["a"] * 1001, None], ids=["empty", "integer", "too many", "None"])
    def test_read_multiple_files_rejects_invalid_paths(self, paths):
        assert get_error_details(memory_service().read_multiple_files(paths))["error"] == "ValueError"
