"""The stdio transport: framing, invalid input, and each kind of stream."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest

from mcp_server_fs.testing import memory_server
from tests.support.clients import INITIALIZE_PARAMS, StdioClient, encode_message, parse_reply
from tests.support.files import create_files
from tests.support.servers import SERVER_COMMAND, start_stdio_server

TIMEOUT_SECONDS = 60
INITIALIZE_LINE = encode_message("initialize", INITIALIZE_PARAMS, 0)
# The real server on a filesystem that stalls when /slow is opened, until /resume is opened.
SLOW_DISK_SCRIPT = """
import threading
from mcp_server_fs.entrypoints.server.runner import run_server
from mcp_server_fs.entrypoints.settings import Settings
from mcp_server_fs.testing import memory_service

resume_event = threading.Event()

def stall_access(primitive, path):
    if path == "/slow":
        resume_event.wait()
    elif path == "/resume":
        resume_event.set()

service = memory_service({"slow": "slow", "fast": "fast"})
service.fs.before_call = stall_access
run_server(service, Settings(), None)
"""
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such standard stream.")


def encode_call(request_id, tool_name, **arguments):
    return encode_message("tools/call", {"name": tool_name, "arguments": arguments}, request_id)


def parse_results(output):
    return {message["id"]: message["result"] for message in map(json.loads, output.splitlines())}


@pytest.mark.parametrize("stdin_kind", ["file", "pipe"])
@pytest.mark.parametrize("stdout_kind", ["file", "pipe"])
def test_server_answers_every_request_before_end_of_input(working_directory, stdin_kind, stdout_kind):
    content = "中\n" * 400_000
    create_files(working_directory, {"large": content})
    lines = [
        INITIALIZE_LINE,
        b"",
        *(encode_call(index, "read_file", path="large", max_chars=10**6) for index in (1, 2)),
    ]
    lines.append(encode_call(3, "write_file", path="copy", content=content))
    requests = b"\xef\xbb\xbf" + b"\r\n".join(lines)
    create_files(working_directory, {"requests": requests})
    with open("requests", "rb") as input_file, open("responses", "w+b") as output_file:
        input_option = {"stdin": input_file} if stdin_kind == "file" else {"input": requests}
        stdout = output_file if stdout_kind == "file" else subprocess.PIPE
        process = subprocess.run(SERVER_COMMAND, stdout=stdout, timeout=TIMEOUT_SECONDS, check=True, **input_option)
        output_file.seek(0)
        results = parse_results(process.stdout or output_file.read())
    assert parse_reply(results[1])["content"] == parse_reply(results[2])["content"] == content
    assert parse_reply(results[3])["success"]
    assert (working_directory / "copy").read_bytes() == content.encode()


@requires_posix
def test_server_on_terminal_answers_and_exits_at_end_of_input(working_directory):
    controller, terminal = os.openpty()
    with subprocess.Popen(SERVER_COMMAND, stdin=terminal, stdout=terminal) as process, open(controller, "rb") as screen:
        os.write(controller, encode_message("ping", {}, 1) + b"\n")
        screen.readline()  # the terminal's echo
        response = screen.readline()
        os.write(controller, b"\x04")
        assert process.wait(TIMEOUT_SECONDS) == 0
        assert os.get_blocking(terminal)
        os.close(terminal)
    assert parse_results(response) == {1: {}}


@requires_posix
def test_server_on_one_socket_answers_and_restores_blocking_mode(working_directory):
    client_socket, server_socket = socket.socketpair()
    with client_socket, server_socket, client_socket.makefile("rb") as responses:
        client_socket.sendall(encode_message("ping", {}, 1) + b"\n")
        client_socket.shutdown(socket.SHUT_WR)
        subprocess.run(SERVER_COMMAND, stdin=server_socket, stdout=server_socket, timeout=TIMEOUT_SECONDS, check=True)
        assert parse_results(responses.readline()) == {1: {}}
        assert os.get_blocking(server_socket.fileno())


def test_invalid_lines_get_json_rpc_errors_and_session_continues(working_directory):
    write_request = encode_call(7, "write_file", path="a", content="?")
    cases = [
        (b"not json", -32700, None),
        (write_request[:-5], -32700, None),
        (b"[" * 100_000, -32700, None),
        (write_request.replace(b"?", b"\xff"), -32700, 7),
        (write_request.replace(b"?", rb"\ud83d"), -32700, 7),
        (b"[]", -32600, None),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"1.0","id":"a","method":"ping"}', -32600, "a"),
    ]
    with start_stdio_server() as client:
        for line, expected_code, expected_id in cases:
            client.send_line(line)
            response = json.loads(client.process.stdout.readline())
            assert (response["error"]["code"], response["id"]) == (expected_code, expected_id)
        assert client.send_request("ping") == {}
    assert os.listdir(working_directory) == []


def test_server_keeps_reading_while_client_does_not_read_large_replies(working_directory):
    content = "x" * 2_000_000
    create_files(working_directory, {"large": content})
    with start_stdio_server() as client:
        for index in range(3):
            client.send_line(encode_call(f"read {index}", "read_file", path="large", max_chars=len(content)))
            client.send_line(encode_call(f"write {index}", "write_file", path=f"copy{index}", content=content))
        results = parse_results(b"".join(client.process.stdout.readline() for _ in range(6)))
    assert [parse_reply(results[f"read {index}"])["content"] for index in range(3)] == [content] * 3


def test_stalled_disk_does_not_block_ping_cancellation_or_other_calls(working_directory):
    with StdioClient([sys.executable, "-c", SLOW_DISK_SCRIPT]) as client:
        client.send_line(encode_call("cancelled", "read_file", path="slow"))
        client.send_line(encode_call("resumed", "read_file", path="slow"))
        assert client.send_request("ping") == {}
        assert parse_reply(client.call_tool("read_file", path="fast"))["content"] == "fast"
        client.send_notification("notifications/cancelled", {"requestId": "cancelled"})
        assert client.send_request("ping") == {}
        client.send_line(encode_call("resume", "read_file", path="resume"))
        client.process.stdin.close()
        assert parse_results(client.process.stdout.read()).keys() == {"resumed", "resume"}


def test_server_exits_cleanly_after_client_closes_stdout(working_directory):
    with start_stdio_server() as client:
        client.process.stdout.close()
        client.send_line(encode_message("ping", {}, 9))
        client.process.stdin.close()
        assert client.process.wait(TIMEOUT_SECONDS) == 0


def test_fastmcp_has_private_attributes_that_file_server_uses():
    from fastmcp import FastMCP

    server = FastMCP()
    assert {"_mcp_server", "_lifespan_manager", "_extensions"} <= set(dir(server))
    assert server.local_provider._components == {}


def test_listing_and_calling_tools_does_not_import_fastmcp_session_store(working_directory):
    log_path = working_directory / "imports.log"
    with log_path.open("wb") as log, start_stdio_server(stderr=log, env={"PYTHONPROFILEIMPORTTIME": "1"}) as client:
        assert client.send_request("tools/list")["tools"]
        assert not client.call_tool("list_directory")["isError"]
    imported_modules = log_path.read_text("utf-8")
    assert "fastmcp.server" in imported_modules
    assert "key_value.aio.stores" not in imported_modules


def test_direct_tool_listing_equals_that_of_fastmcp():
    from fastmcp import Client
    from fastmcp.server.middleware import Middleware

    async def list_tools(server):
        async with Client(server) as client:
            return await client.list_tools()

    customized_server = memory_server()
    customized_server.add_middleware(Middleware())
    assert asyncio.run(list_tools(memory_server())) == asyncio.run(list_tools(customized_server))


def test_tool_with_failing_auth_check_is_neither_listed_nor_called():
    from fastmcp import Client
    from mcp import MCPError

    async def list_and_call_tool():
        server = memory_server({"a.txt": "text"})
        (await server.get_tool("read_file")).auth = lambda _: False
        async with Client(server) as client:
            assert "read_file" not in [tool.name for tool in await client.list_tools()]
            with pytest.raises(MCPError, match="Unknown tool"):
                await client.call_tool("read_file", {"path": "a.txt"})

    asyncio.run(list_and_call_tool())
