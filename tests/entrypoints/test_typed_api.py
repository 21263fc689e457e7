"""The library as a typed program, an editor and `help` see it."""

import inspect
import pickle
import pydoc
import subprocess
import sys
import threading

import jedi
import pytest

from mcp_server_fs import Options, core
from mcp_server_fs.testing import MemoryFileSystem, memory_server, memory_service
from tests.support.clients import parse_reply
from tests.support.fastmcp_sessions import call_tool
from tests.support.results import assert_success

TYPED_PROGRAM = """\
from mcp_server_fs import core, create_service

content: str = core.read_file("a").get_value()["content"]
result: core.FileResult = create_service().write_file("a", "b")
print(result.data["any key"], result.error and result.error.kind == "no_space")
core.read_file("a").get_value()["contents"]
core.edit_file("a", []).get_value()["operations"][0]["changed_line"]
core.read_file("a", offset="1")
print(result.error and result.error.kind == "no_spaces")
"""


def test_mypy_rejects_only_misspelled_keys_kinds_and_wrong_argument_types(working_directory):
    (working_directory / "program.py").write_text(TYPED_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    error_line_numbers = [int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line]
    assert error_line_numbers == [6, 7, 8, 9], output


@pytest.mark.parametrize(
    ("code", "expected_names"),
    [
        ("from mcp_server_fs import ", {"create_service", "Options", "FileService"}),
        ("from mcp_server_fs import create_service\ncreate_service().", {"edit_file", "recover"}),
        ("from mcp_server_fs import Options\nOptions(", {"roots=", "history_days="}),
        ("from mcp_server_fs import core\ncore.", {"read_file", "FileResult"}),
    ],
)
def test_jedi_completes_public_names(code, expected_names):
    script = jedi.Script(code, environment=jedi.InterpreterEnvironment())
    assert expected_names <= {completion.name for completion in script.complete()}


def test_help_shows_signature_without_internal_metadata():
    text = pydoc.render_doc(core.edit_file)
    assert "dry_run: bool = False" in text
    assert "Annotated" not in text
    assert next(iter(inspect.signature(core.edit_file).parameters)) == "path"


def test_core_exports_every_operation_that_needs_no_history():
    operation_names = {operation.name for operation in memory_service().operations()}
    assert {name for name in core.__all__ if name.islower()} == operation_names - {"undo", "list_changes"}


def test_successful_result_has_value_and_no_error():
    result = memory_service({"a": "text"}).read_file("a")
    assert result.error is None
    assert result.get_value() is result.data


@pytest.mark.parametrize("tool", ["read_file", "delete_file"])
def test_failed_result_has_error_that_get_value_raises_after_pickling(tool):
    result = pickle.loads(pickle.dumps(memory_service().call(tool, {"path": "absent"})))
    assert result.failed
    assert result.error.kind == "not_found"
    assert result.error.message == "/absent does not exist."
    with pytest.raises(core.FileError, match="does not exist"):
        result.get_value()


@pytest.mark.parametrize(("tool", "arguments"), [("read_files", {}), (None, {}), ("read_file", ["a"])])
def test_call_with_unknown_tool_or_non_object_arguments_returns_failure(tool, arguments):
    assert memory_service().call(tool, arguments).error.kind == "invalid_argument"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("roots", "/srv"),
        ("roots", []),
        ("roots", [5]),
        ("roots", [""]),
        ("deny", ".env"),
        ("deny", [None]),
        ("read_only", "false"),
        ("tools", "read_file"),
        ("state_dir", 5),
        ("temp_dir", b"/tmp"),
        ("history_days", -1),
        ("history_days", "7"),
        ("history_bytes", None),
        ("lock_timeout", float("nan")),
        ("walk_seconds", True),
    ],
)
def test_options_reject_invalid_value_and_name_field(name, value):
    with pytest.raises(ValueError, match=name):
        Options(**{name: value})


def test_memory_server_reports_disabled_tool_as_command_does():
    result = call_tool(memory_server(options=Options(read_only=True)), "write_file", path="a", content="")
    assert parse_reply(result)["error"]["details"]["kind"] == "disabled"


@pytest.mark.parametrize("shares_filesystem", [False, True])
def test_fakes_block_each_other_only_if_they_share_filesystem(shares_filesystem):
    first_service = memory_service({"a": "old"})
    second_fs = first_service.fs if shares_filesystem else MemoryFileSystem({"a": "old"})
    second_service = memory_service(second_fs, Options(lock_timeout=0))
    results = []

    def write_while_first_holds_lock(primitive, _path):
        if primitive == "replace":
            thread = threading.Thread(target=lambda: results.append(second_service.write_file("a", "second")))
            thread.start()
            thread.join()

    first_service.fs.before_call = write_while_first_holds_lock
    assert_success(first_service.write_file("a", "first"))
    assert [result.failed for result in results] == [shares_filesystem]


def test_bom_only_file_has_no_lines_in_any_tool():
    service = memory_service({"a": "\ufeff"})
    assert service.read_file("a", type="lines").data["total_lines"] == 0
    assert service.get_file_info("a").data["total_lines"] == 0
    assert service.insert_file("a", "x", line=9).error.details["total_lines"] == 0
