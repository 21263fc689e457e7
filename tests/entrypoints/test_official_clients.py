"""The server with MCP Inspector and the MCP conformance suite."""

import json
import os

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.external_programs import require_node, run_program
from tests.support.files import create_files
from tests.support.platforms import requires_posix_shell
from tests.support.servers import start_http_server

INSPECTOR_COMMAND = ("npx", "--yes", "@modelcontextprotocol/inspector@2.12.0")
CONFORMANCE_COMMAND = ("npx", "--yes", "@modelcontextprotocol/conformance@0.1.16")
READ_FILE_FLAGS = ["--method", "tools/call", "--tool-name", "read_file", "--tool-arg", "path=a.txt"]
ROOT_NAME = "root with spaces"


@pytest.fixture(autouse=True)
def node_and_sample_root(working_directory):
    require_node(22, 19)
    create_files(working_directory, {f"{ROOT_NAME}/a.txt": "你好"})


def parse_file_content(inspector_output):
    """Return the file content from Inspector's output for a read_file call."""
    tool_result = json.loads(inspector_output)
    return json.loads(tool_result["content"][0]["text"])["content"]


@requires_posix_shell
def test_inspector_script_forwards_server_flags(request):
    env = os.environ | {"INSPECTOR_FLAGS": " ".join(["--cli", *READ_FILE_FLAGS]), "UV_NO_SYNC": "1"}
    script_path = request.config.rootpath / "scripts/inspector.sh"
    output = run_program("bash", script_path, "--transport", "stdio", "--root", ROOT_NAME, env=env)
    assert parse_file_content(output) == "你好"


@pytest.mark.parametrize("transport", ["sse", "http"])
def test_inspector_reads_file_and_lists_tools_over_http(transport):
    with start_http_server("--root", ROOT_NAME, transport=transport) as server:
        read_output = run_program(*INSPECTOR_COMMAND, "--cli", server.url, *READ_FILE_FLAGS)
        assert parse_file_content(read_output) == "你好"
        list_output = run_program(*INSPECTOR_COMMAND, "--cli", server.url, "--method", "tools/list", "--strict")
        assert len(json.loads(list_output)["tools"]) == len(memory_service().operations())


@pytest.mark.parametrize(
    "scenario", ["server-initialize", "ping", "tools-list", "dns-rebinding-protection", "server-sse-multiple-streams"]
)
def test_server_passes_conformance_scenario(scenario):
    with start_http_server() as server:
        assert ", 0 failed" in run_program(*CONFORMANCE_COMMAND, "server", "--url", server.url, "--scenario", scenario)
