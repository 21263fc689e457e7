"""The examples in the documentation run, and its reference sections match the code."""

import inspect
import json
import re
import sys
from pathlib import Path

import pytest

from mcp_server_fs.testing import memory_service
from tests.support.clients import StdioClient
from tests.support.external_programs import require_program, run_program
from tests.support.results import assert_success
from tests.support.servers import run_server_command

PROJECT_ROOT = Path(__file__).parent.parent
PAGE_PATHS = {path.name: path for path in [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))]}


def read_page(page_name):
    return PAGE_PATHS[page_name].read_text("utf-8")


def find_code_blocks(language, page_names=PAGE_PATHS):
    """Return a pytest parameter for each fenced block of language in page_names."""
    return [
        pytest.param(code, id=page_name)
        for page_name in page_names
        for code in re.findall(rf"^```{language}\n(.*?)^```", read_page(page_name), re.M | re.S)
    ]


def format_signature(service, tool_name):
    """Return the signature of a tool as the reference shows it: without annotations or temp_dir."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(getattr(service, tool_name)).parameters.values()
        if parameter.name != "temp_dir"
    ]
    return f"{tool_name}{inspect.Signature(parameters)}"


@pytest.mark.parametrize("code", find_code_blocks("python"))
def test_python_example_runs_without_error(working_directory, code):
    run_program(sys.executable, "-c", code)


@pytest.mark.parametrize("patch", find_code_blocks("diff"))
def test_patch_example_produces_documented_file(patch):
    template = "class {}:\n    def area(self):\n        return {}\n\n\n"
    service = memory_service({"shapes.py": template.format("Line", 0) + template.format("Square", 0), "old.txt": ""})
    assert_success(service.apply_patch(patch))
    expected = template.format("Line", 0) + template.format("Square", "self.side**2")
    assert service.fs.snapshot()["/geometry/shapes.py"].decode() == expected


@pytest.mark.parametrize("config", find_code_blocks("json", ["README.md"]))
def test_readme_client_configuration_starts_server(working_directory, config, monkeypatch):
    monkeypatch.setenv("UV_NO_SYNC", "1")
    (working_directory / "a.txt").write_bytes(b"x")
    config = config.replace("/path/to/ai-device-fs", PROJECT_ROOT.as_posix())
    config = config.replace("/path/to/your/files", working_directory.as_posix())
    server_config = json.loads(config)["mcpServers"]["filesystem"]
    with StdioClient([require_program(server_config["command"]), *server_config["args"]], cwd="/") as client:
        assert client.call_tool("list_directory", path=".")["content"][0]["text"] == "a.txt 1"


def test_tool_reference_lists_signature_of_every_tool():
    service = memory_service()
    documented_signatures = re.findall(r"^## `(.*)`$", "".join(map(read_page, PAGE_PATHS)), re.M)
    actual_signatures = [format_signature(service, operation.name) for operation in service.operations()]
    assert sorted(documented_signatures) == sorted(actual_signatures)


def test_server_reference_lists_every_flag_and_environment_variable():
    setting_pattern = r"--[a-z-]+[a-z]|MCP_[A-Z_]+"
    documented_settings = set(re.findall(setting_pattern, read_page("server.md").partition("## Transports")[0]))
    help_text = run_server_command("--help", env={"COLUMNS": "999"}).stdout
    assert documented_settings == set(re.findall(setting_pattern, help_text)) - {"--help", "--version"}


@pytest.mark.parametrize("page_name", PAGE_PATHS)
def test_relative_links_point_to_existing_files_and_headings(page_name):
    for target_name, fragment in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_page(page_name)):
        target_text = (PAGE_PATHS[page_name].parent / (target_name or page_name)).read_text("utf-8")
        if fragment:
            headings = re.findall(r"^#+ (.*)", target_text, re.M)
            assert fragment in [heading.lower().replace(" ", "-") for heading in headings]
