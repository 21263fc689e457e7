"""The MCP interface on every transport: tool schemas, tool results and logging."""

import base64
import json
import os
import sys

import pytest
from fastmcp import FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server.middleware import Middleware
from mcp import MCPError

from mcp_server_fs import Options, create_mcp
from mcp_server_fs.testing import MemoryFileSystem, memory_server, memory_service
from tests.support.clients import parse_reply
from tests.support.fastmcp_sessions import call_tool, run_client_session
from tests.support.files import create_files, snapshot_directory
from tests.support.images import make_image, make_noise_image
from tests.support.results import make_edits, make_patch, to_compact_json
from tests.support.servers import start_http_server, start_stdio_server

CORE_TOOL_NAMES = ["read_file", "read_image", "write_file", "edit_file", "insert_file", "apply_patch"]
STATELESS_PROTOCOL_VERSION = "2026-07-28"
PNG_DATA = make_image("PNG")


@pytest.fixture(params=["stdio", "sse", "http"])
def transport(request):
    return request.param


@pytest.fixture
def client_target(transport, working_directory):
    """The argument that connects FastMCP's client to a server process in the working directory."""
    if transport == "stdio":
        arguments = ["-m", "mcp_server_fs"]
        yield StdioTransport(sys.executable, arguments, dict(os.environ), str(working_directory), keep_alive=False)
    else:
        with start_http_server(transport=transport) as server:
            yield server.url


@pytest.fixture(scope="module")
def tools_list_result():
    with start_stdio_server() as client:
        assert client.initialize_result["serverInfo"]["name"] == "filesystem-server"
        return client.send_request("tools/list")


@pytest.mark.parametrize("client_mode", ["legacy", "auto"])
def test_fastmcp_client_reads_and_modifies_files_on_disk(client_target, transport, working_directory, client_mode):
    create_files(working_directory, {"a.py": "x = 1\r\n", "image.png": PNG_DATA})
    arguments_by_tool = {
        "write_file": {"path": "中文.txt", "content": "你好\n"},
        "edit_file": {"path": "a.py", "edits": make_edits("x = 1\n", "x = 2\n")},
        "insert_file": {"path": "a.py", "text": "y = 3\n", "at_end": True},
        "apply_patch": {"patch": make_patch("*** Update File: a.py", "*** Move to: b.py", "-y = 3", "+y = 4")},
    }

    async def call_core_tools(client):
        # The stateless protocol version has no SSE transport, so there the client falls back to an older version.
        if transport != "sse":
            assert (client.protocol_version == STATELESS_PROTOCOL_VERSION) == (client_mode == "auto")
        for tool_name, arguments in arguments_by_tool.items():
            assert parse_reply(await client.call_tool_mcp(tool_name, arguments))["success"] is True
        read_result = await client.call_tool_mcp("read_file", {"path": "b.py"})
        assert parse_reply(read_result)["content"] == "x = 2\r\ny = 4\r\n"
        image_result = await client.call_tool_mcp("read_image", {"path": "image.png"})
        assert base64.b64decode(image_result.content[1].data) == PNG_DATA
        error_result = await client.call_tool_mcp("read_file", {"path": "a.py"})
        assert error_result.is_error is True
        assert parse_reply(error_result)["error"] == "FileNotFoundError"

    run_client_session(client_target, call_core_tools, mode=client_mode)
    assert snapshot_directory(working_directory) == {
        "b.py": b"x = 2\r\ny = 4\r\n",
        "image.png": PNG_DATA,
        "中文.txt": "你好\n".encode(),
    }


def test_tools_list_is_under_15000_characters_and_has_flat_schemas(tools_list_result):
    tools = tools_list_result["tools"]
    serialized_result = to_compact_json(tools_list_result)
    assert [tool["name"] for tool in tools] == [operation.name for operation in memory_service().operations()]
    model_visible_keys = ("name", "description", "inputSchema")
    assert len(to_compact_json([{key: tool[key] for key in model_visible_keys} for tool in tools])) < 15_000
    for key in ("$schema", "$ref", "anyOf", "outputSchema", "temp_dir"):
        assert f'"{key}"' not in serialized_result
    property_types = {schema["type"] for tool in tools for schema in tool["inputSchema"]["properties"].values()}
    assert property_types == {"string", "integer", "boolean", "array"}


def test_tool_annotations_match_tool_effects(tools_list_result):
    def get_tools_with_hint(hint):
        return {tool["name"] for tool in tools_list_result["tools"] if tool["annotations"][hint]}

    all_tools = {tool["name"] for tool in tools_list_result["tools"]}
    additive_tools = {"insert_file", "create_directory"}
    destructive_tools = {"write_file", "edit_file", "apply_patch", "move_file", "copy_file", "delete_file", "undo"}
    destructive_tools |= {"replace_text", "set_file_mode"}
    read_only_tools = all_tools - destructive_tools - additive_tools
    assert get_tools_with_hint("destructiveHint") == destructive_tools
    assert get_tools_with_hint("readOnlyHint") == read_only_tools
    assert get_tools_with_hint("idempotentHint") - read_only_tools == {
        "write_file",
        "create_directory",
        "delete_file",
        "set_file_mode",
    }


def test_read_file_result_is_one_compact_json_block_with_metadata():
    result = call_tool(memory_server({"é.txt": "中"}), "read_file", path="é.txt", limit=None)
    [block] = result.content
    assert block.text == to_compact_json(json.loads(block.text))
    assert '"content":"中"' in block.text
    assert result.structured_content is None
    assert result.meta["summary"] == "read é.txt"
    assert result.meta["path"] == "/é.txt"


def test_read_image_result_contains_base64_only_in_image_block():
    result = call_tool(memory_server({"a.png": PNG_DATA}), "read_image", path="a.png")
    text_block, image_block = result.content
    expected_metadata = {
        "path": "/a.png",
        "mime_type": "image/png",
        "format": "PNG",
        "width": 40,
        "height": 20,
        "animated": False,
        "size": len(PNG_DATA),
    }
    assert expected_metadata.items() <= result.meta.items()
    assert image_block.mime_type == "image/png"
    assert result.structured_content is None
    assert image_block.data[:20] not in text_block.text + to_compact_json(result.meta)


def test_read_image_result_suggests_max_dimension_only_for_large_image():
    server = memory_server({"large.png": make_noise_image("PNG", 1200), "small.png": PNG_DATA})
    assert "max_dimension" in call_tool(server, "read_image", path="large.png").content[0].text
    assert "max_dimension" not in call_tool(server, "read_image", path="small.png").content[0].text


def test_read_image_result_does_not_suggest_max_dimension_to_call_that_passed_it():
    server = memory_server({"large.png": make_noise_image("PNG", 1200)})
    text = call_tool(server, "read_image", path="large.png", max_dimension=2000).content[0].text
    assert "max_dimension" not in text
    assert "max_bytes=3932160" in text
    result = call_tool(server, "read_image", path="large.png", max_dimension=2000, max_bytes=3932160)
    assert "pass" not in result.content[0].text


def test_read_image_of_missing_file_returns_structured_error():
    result = call_tool(memory_server(), "read_image", path="missing.png")
    assert result.is_error is True
    reply = parse_reply(result)
    assert reply["success"] is False
    assert reply["error"]["code"] == "IMAGE_NOT_FOUND"


@pytest.mark.parametrize(
    ("unknown_argument", "expected_substring"),
    [({"host": None}, "host"), ({"host": ""}, "host"), ({"dryRun": True}, "dry_run"), ({"temp_dir": "/x"}, "temp_dir")],
)
def test_call_with_unknown_argument_fails_before_any_io(unknown_argument, expected_substring):
    fs = MemoryFileSystem({"a": "old"})
    called_primitives = []

    async def call_edit_file(client):
        fs.before_call = lambda primitive, _path: called_primitives.append(primitive)
        arguments = {"path": "a", "edits": make_edits("old", "new"), **unknown_argument}
        return await client.call_tool_mcp("edit_file", arguments)

    result = run_client_session(memory_server(fs), call_edit_file)
    assert result.is_error is True
    assert called_primitives == []
    assert expected_substring in parse_reply(result)["error"]["message"]


def test_every_tool_returns_invalid_argument_for_wrong_argument_types(tools_list_result):
    async def call_every_tool(client):
        for tool in tools_list_result["tools"]:
            for value in ({"nested": [1]}, -1.5, [[]]):
                arguments = dict.fromkeys(tool["inputSchema"]["properties"], value)
                result = await client.call_tool_mcp(tool["name"], arguments)
                assert result.is_error
                reply = parse_reply(result)
                error_details = reply["error"]["details"] if isinstance(reply["error"], dict) else reply
                assert error_details["kind"] == "invalid_argument"

    run_client_session(memory_server(), call_every_tool)


def test_reply_spells_each_non_utf8_byte_of_name_as_hex_escape():
    server = memory_server(dict.fromkeys(["caf\udce9", "caf\udce8", "caf\ufffd"], ""))
    entries = parse_reply(call_tool(server, "list_directory", path="/"))["entries"]
    assert {name for name, *_ in entries} == {r"caf\xe8", r"caf\xe9", "caf\ufffd"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems require Unicode file names.")
def test_server_lists_reads_and_edits_file_with_non_utf8_name(working_directory):
    create_files(working_directory, {os.fsdecode(b"caf\xe9.txt"): "inside"})
    with start_stdio_server() as client:
        [[name, *_]] = parse_reply(client.call_tool("list_directory", path="."))["entries"]
        assert parse_reply(client.call_tool("read_file", path=name))["content"] == "inside"
        edit_result = client.call_tool("edit_file", path=name, edits=make_edits("in", "out"), include_diff=True)
        assert parse_reply(edit_result)["success"]
        assert len(parse_reply(client.call_tool("list_changes", path="."))["changes"]) == 1


def test_root_read_only_and_tools_flags_are_advertised_and_enforced(working_directory):
    flags = ("--root", working_directory, "--read-only", "--tools", ",".join(CORE_TOOL_NAMES))
    with start_stdio_server(*flags) as client:
        assert working_directory.as_posix() in client.initialize_result["instructions"]
        assert "read-only" in client.initialize_result["instructions"]
        assert [tool["name"] for tool in client.send_request("tools/list")["tools"]] == ["read_file", "read_image"]
        write_reply = parse_reply(client.call_tool("write_file", path="a", content=""))
        assert write_reply["error"]["details"]["kind"] == "disabled"
        assert parse_reply(client.call_tool("read_file", path="../x"))["kind"] == "outside_roots"
    assert snapshot_directory(working_directory) == {}


def test_server_mounted_in_another_app_serves_namespaced_tools():
    app = FastMCP("device")
    app.mount(create_mcp(memory_service({"a": "mounted"})), namespace="fs")
    assert parse_reply(call_tool(app, "fs_read_file", path="a"))["content"] == "mounted"


def test_server_logs_one_record_per_call_without_file_content(working_directory):
    async def write_and_edit_file(client):
        await client.call_tool_mcp("write_file", {"path": "a\nb", "content": "SECRET"})
        await client.call_tool_mcp("edit_file", {"path": "a\nb", "edits": make_edits("SECRET!", "")})

    with start_http_server("--log-level", "debug") as server:
        run_client_session(server.url, write_and_edit_file)
        log_records = server.read_log()
    assert "SECRET" not in str(log_records)
    call_records = [record for record in log_records if "tool" in record]
    assert [record["tool"] for record in call_records] == ["write_file", "edit_file"]
    assert [record["outcome"] for record in call_records] == ["ok", "no_match"]
    assert call_records[0]["paths"] == [f"{working_directory}/a\nb"]
    assert all(record["ms"] > 0 for record in call_records)


def test_server_start_prunes_only_expired_changes():
    service = memory_service(options=Options(history_days=7))
    service.write_file("a", "expired")
    service.fs.advance_clock(4 * 86400)
    recent_id = service.write_file("a", "recent").data["change_id"]
    service.fs.advance_clock(4 * 86400)
    changes = parse_reply(call_tool(memory_server(service.fs), "list_changes"))["changes"]
    assert [change["change_id"] for change in changes] == [recent_id]


@pytest.mark.parametrize("client_mode", ["legacy", "auto"])
def test_server_declares_only_tools_and_rejects_unknown_tool_as_invalid_params(client_target, client_mode):
    async def call_unknown_tool(client):
        assert client.server_capabilities.model_dump(exclude_none=True) == {"tools": {"list_changed": False}}
        with pytest.raises(MCPError, match="Did you mean read_file") as exception_info:
            await client.call_tool_mcp("readFile", {})
        assert exception_info.value.error.code == -32602

    run_client_session(client_target, call_unknown_tool, mode=client_mode)


def test_middleware_added_by_embedder_sees_calls_of_enabled_and_disabled_tools():
    tool_names = []

    class RecordingMiddleware(Middleware):
        async def on_call_tool(self, context, call_next):
            tool_names.append(context.message.name)
            return await call_next(context)

    server = memory_server({"a": "text"}, Options(read_only=True))
    server.add_middleware(RecordingMiddleware())
    assert parse_reply(call_tool(server, "read_file", path="a"))["content"] == "text"
    assert parse_reply(call_tool(server, "delete_file", path="a"))["error"]["details"]["kind"] == "disabled"
    assert tool_names == ["read_file", "delete_file"]


@pytest.mark.parametrize(
    "hide_tool",
    [
        pytest.param(lambda server: server.disable(names={"delete_file"}), id="disabled"),
        pytest.param(lambda server: server.local_provider.disable(names={"delete_file"}), id="disabled in provider"),
        pytest.param(lambda server: server.local_provider.remove_tool("delete_file"), id="removed"),
    ],
)
def test_tool_hidden_by_embedder_is_unknown(hide_tool):
    server = memory_server({"a": "text"})
    hide_tool(server)

    async def call_hidden_tool(client):
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool_mcp("delete_file", {"path": "a"})

    run_client_session(server, call_hidden_tool)


def test_tool_and_resource_added_by_embedder_are_served():
    server = memory_server()
    server.tool(lambda: "pong", name="send_ping")
    server.resource("device://name", name="name")(lambda: "sensor")

    async def use_added_components(client):
        assert client.server_capabilities.resources is not None
        assert (await client.call_tool_mcp("send_ping", {})).content[0].text == "pong"

    run_client_session(server, use_added_components)
