"""get_file_info."""

import os

import pytest

from mcp_server_fs import core
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files
from tests.support.results import assert_success


@pytest.mark.parametrize(
    ("content", "expected_fields"),
    [
        pytest.param(
            "\ufeffa\r\nb",
            {"total_lines": 2, "line_endings": "crlf", "bom": True, "final_newline": False, "utf8": True},
            id="BOM and CRLF",
        ),
        pytest.param(
            "a\nb\r\n",
            {"total_lines": 2, "line_endings": "mixed", "bom": False, "final_newline": True},
            id="mixed line endings",
        ),
        pytest.param("x" * (2**18 - 1) + "\r\n", {"total_lines": 1, "line_endings": "crlf"}, id="CRLF across blocks"),
        pytest.param("", {"total_lines": 0, "line_endings": "none", "size": 0}, id="empty"),
        pytest.param(b"caf\xe9", {"utf8": False, "binary": False}, id="Latin-1"),
        pytest.param(b"\0\1", {"binary": True, "size": 2}, id="binary"),
    ],
)
def test_get_file_info_reports_text_statistics(content, expected_fields):
    reply = assert_success(memory_service({"f": content}).get_file_info("f"))
    assert expected_fields.items() <= reply.items()


def test_get_file_info_reports_kind_mode_mtime_and_symlink_target(working_directory):
    create_files(working_directory, {"f": ""})
    os.chmod("f", 0o640)
    os.utime("f", (0, 86400))
    os.symlink("missing", "symlink")
    file_info = assert_success(core.get_file_info("f"))
    assert file_info["kind"] == "file"
    assert file_info["mode"] == "0640"
    assert file_info["modified"] == "1970-01-02T00:00:00Z"
    symlink_info = assert_success(core.get_file_info("symlink"))
    assert symlink_info["kind"] == "symlink"
    assert symlink_info["link_target"] == "missing"
    assert assert_success(core.get_file_info("."))["kind"] == "directory"
