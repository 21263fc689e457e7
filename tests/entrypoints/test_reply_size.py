"""max_reply_bytes bounds every message, and nothing is lost by it."""

import base64
import io
import json
import urllib.request

import pytest
from PIL import Image

from mcp_server_fs import Options
from mcp_server_fs.testing import MemoryFileSystem, memory_server
from tests.support.clients import HTTP_HEADERS, encode_message, parse_reply
from tests.support.fastmcp_sessions import call_tool
from tests.support.files import create_files
from tests.support.images import make_noise_image
from tests.support.results import make_edits, make_patch
from tests.support.servers import start_http_server, start_stdio_server

MAX_REPLY_BYTES = 8000
TEXT = "".join(f'{index} 中文 "quoted" \\ \x1b 😀\n' for index in range(1500))
FILE_NAMES = [f"文件{index:03}.txt" for index in range(400)]


@pytest.fixture(scope="module")
def root_path(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def call_bounded_tool(root_path):
    """A function that calls a tool over stdio, checks the size of the raw response, and returns its result."""
    files = {f"many/{name}": "match\n" for name in FILE_NAMES}
    create_files(root_path, files | {"text": TEXT, "noise.png": make_noise_image("PNG", 300)})
    with start_stdio_server("--root", root_path, env={"MCP_MAX_REPLY_BYTES": str(MAX_REPLY_BYTES)}) as client:

        def call_and_check_size(tool_name, **arguments):
            client.send_line(encode_message("tools/call", {"name": tool_name, "arguments": arguments}, "request-1"))
            line = client.process.stdout.readline()
            assert len(line) <= MAX_REPLY_BYTES
            return json.loads(line)["result"]

        yield call_and_check_size


@pytest.mark.parametrize("arguments", [{}, {"max_chars": "10000000"}, {"type": "lines"}])
def test_read_file_pages_reassemble_whole_file(call_bounded_tool, arguments):
    pages = []
    reply = {"truncated": True, "next_offset": 0}
    while reply["truncated"]:
        reply = parse_reply(call_bounded_tool("read_file", path="text", offset=reply["next_offset"], **arguments))
        pages.append(reply["content"])
    assert "".join(pages) == TEXT
    assert len(pages[0]) > MAX_REPLY_BYTES / 4


@pytest.mark.parametrize(
    ("tool_name", "arguments"),
    [("list_directory", {}), ("search_files", {"pattern": "*.txt"}), ("search_text", {"pattern": "match"})],
)
def test_listing_and_search_pages_name_each_file_once(call_bounded_tool, tool_name, arguments):
    pages = []
    reply = {"truncated": True, "next_cursor": None}
    while reply["truncated"]:
        result = call_bounded_tool(tool_name, path="many", cursor=reply["next_cursor"], **arguments)
        reply = parse_reply(result)
        pages.append(result["content"][0]["text"])
    assert len(pages) > 1
    assert {"".join(pages).count(name) for name in FILE_NAMES} == {1}


def test_read_multiple_files_gives_index_of_first_omitted_path(call_bounded_tool):
    reply = parse_reply(call_bounded_tool("read_multiple_files", paths=[f"many/{name}" for name in FILE_NAMES]))
    assert reply["next_index"] == len(reply["files"]) > 1


def test_listing_whose_first_entry_does_not_fit_fails_as_too_large():
    directory = "/".join(["d" * 200] * 10)
    server = memory_server({f"{directory}/file": ""}, Options(max_reply_bytes=2000))
    assert parse_reply(call_tool(server, "list_directory", path=directory))["kind"] == "too_large"


@pytest.mark.parametrize("arguments", [{}, {"max_dimension": 200}, {"crop": [0, 0, 150, 150]}])
def test_read_image_scales_image_and_says_so(call_bounded_tool, arguments):
    text_block, image_block = call_bounded_tool("read_image", path="noise.png", **arguments)["content"]
    assert "max_reply_bytes" in text_block["text"]
    assert 40 < Image.open(io.BytesIO(base64.b64decode(image_block["data"]))).width < 150


def test_long_diff_is_shortened_and_edit_is_applied_once(call_bounded_tool, root_path):
    create_files(root_path, {"edited": "中\n" * 1000})
    edits = make_edits("中", "中中", replaceAll=True)
    reply = parse_reply(call_bounded_tool("edit_file", path="edited", edits=edits, include_diff=True))
    assert reply["success"]
    assert reply["diff"]["truncated"]
    assert "max_reply_bytes" in reply["shortened"]
    assert (root_path / "edited").read_bytes() == ("中中\n" * 1000).encode()


def test_shortened_patch_reply_keeps_change_id_for_undo(call_bounded_tool, root_path):
    patch = make_patch(*(f"*** Add File: added/{name}\n+text" for name in FILE_NAMES[:150]))
    reply = parse_reply(call_bounded_tool("apply_patch", patch=patch))
    assert 0 < len(reply["operations"]) < len(list((root_path / "added").iterdir())) == 150
    assert parse_reply(call_bounded_tool("undo", change_id=reply["change_id"]))["success"]


def test_shortened_error_keeps_kind(call_bounded_tool):
    result = call_bounded_tool("write_file", path="😀" * 4000, content="")
    assert result["isError"]
    assert parse_reply(result)["error"]["details"]["kind"] == "invalid_path"


def test_list_changes_of_memory_server_is_paged():
    server = memory_server(MemoryFileSystem(), Options(history_days=7, max_reply_bytes=2000))
    for name in FILE_NAMES[:15]:
        call_tool(server, "write_file", path=name, content="")
    first_page = parse_reply(call_tool(server, "list_changes"))
    second_page = parse_reply(call_tool(server, "list_changes", cursor=first_page["next_cursor"]))
    assert second_page["changes"][0]["paths"] == [f"/{FILE_NAMES[14 - len(first_page['changes'])]}"]


def test_stateless_http_reply_fits_although_it_escapes_non_ascii_text(working_directory):
    create_files(working_directory, {"text": TEXT})
    version = "2026-07-28"
    metadata = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
    body = encode_message("tools/call", {"name": "read_file", "arguments": {"path": "text"}, "_meta": metadata}, 1)
    headers = HTTP_HEADERS | {"Mcp-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "read_file"}
    with start_http_server("--max-reply-bytes", MAX_REPLY_BYTES, env={"MCP_TOKEN": "token"}) as server:
        request = urllib.request.Request(server.url, body, headers | {"Authorization": "Bearer token"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            assert MAX_REPLY_BYTES * 0.7 < len(response.read()) <= MAX_REPLY_BYTES
