"""Options.read_only_roots and --read-only-root."""

import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.entrypoints.settings import load_settings
from mcp_server_fs.testing import MemoryFileSystem, memory_server, memory_service
from tests.support.child_processes import ServiceCall, kill_before_rename
from tests.support.clients import parse_reply
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import requires_fork
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits, make_patch
from tests.support.servers import start_stdio_server

FILES = {"app/conf": "old\n", "app/data/log/a": "old\n", "app/data/log/spool/b": "old\n", "var/c": "old\n", "other": ""}
OPTIONS = Options(roots=["/app", "/app/data/log/spool"], read_only_roots=["/app/data/log", "/var"], history_days=7)

# Each affects the read-only root /app/data/log.
REFUSED_CALLS = [
    ("write_file", {"path": "data/log/a", "content": "new"}),
    ("write_file", {"path": "data/log/new/file", "content": "00", "encoding": "hex"}),
    ("write_file", {"path": "data/log/spool/../a", "content": "new"}),
    ("write_file", {"path": "file_link", "content": "new"}),
    ("write_file", {"path": "directory_link/new", "content": "new"}),
    ("edit_file", {"path": "data/log/a", "edits": make_edits("old", "new"), "dry_run": True}),
    ("insert_file", {"path": "data/log/a", "text": "new\n", "at_end": True}),
    ("apply_patch", {"patch": make_patch("*** Update File: conf\n-old\n+new", "*** Delete File: data/log/a")}),
    ("replace_text", {"path": ".", "pattern": "old", "replacement": "new"}),
    ("create_directory", {"path": "data/log/new"}),
    ("set_file_mode", {"path": "file_link", "mode": "600"}),
    ("move_file", {"source": "data/log/a", "destination": "moved"}),
    ("move_file", {"source": "conf", "destination": "data/log/moved"}),
    ("move_file", {"source": "data", "destination": "moved"}),
    ("move_file", {"source": "data", "destination": "moved", "glob": "*"}),
    ("copy_file", {"source": "conf", "destination": "data/log/a", "overwrite": True}),
    ("copy_file", {"source": ".", "destination": "directory_link", "glob": "conf"}),
    ("delete_file", {"path": "data/log/a", "permanent": True}),
    ("delete_file", {"path": "data/log", "recursive": True}),
    ("delete_file", {"path": "data", "recursive": True}),
    ("delete_file", {"path": ".", "glob": "conf,a"}),
]


@pytest.fixture
def memory():
    """A service with OPTIONS on FILES, and two symlinks from a writable root into a read-only one."""
    service = memory_service(FILES, OPTIONS)
    service.fs.symlink("data/log/a", "/app/file_link")
    service.fs.symlink("data/log", "/app/directory_link")
    return service


def snapshot_roots(service):
    entries = service.fs.snapshot(directories=True).items()
    return {path: (data, service.fs.stat(path).mode) for path, data in entries if path.startswith(("/app", "/var"))}


def test_refused_calls_cover_every_tool_that_changes_files_except_undo(memory):
    tool_names = {operation.name for operation in memory.operations() if operation.effect != "read_only"}
    assert tool_names == {tool_name for tool_name, _ in REFUSED_CALLS} | {"undo"}


@pytest.mark.parametrize(("tool_name", "arguments"), REFUSED_CALLS)
def test_change_that_affects_read_only_root_is_refused(memory, tool_name, arguments):
    before = snapshot_roots(memory)
    details = get_error_details(memory.call(tool_name, arguments))
    assert details["kind"] == "permission_denied"
    assert "the read-only root /app/data/log. Writable roots: /app, " in details["message"]
    assert snapshot_roots(memory) == before


def test_append_to_open_log_in_read_only_root_is_refused(memory):
    memory.fs.hold_open("/var/c")
    assert get_error_kind(memory.insert_file("/var/c", "new\n", at_end=True)) == "permission_denied"


def test_read_only_root_can_be_read_and_copied_and_other_paths_can_be_changed(memory):
    assert assert_success(memory.read_file("/var/c"))["content"] == "old\n"
    assert_success(memory.copy_file("/var", "backup"))
    assert_success(memory.write_file("data/log/spool/new/file", "new"))
    assert_success(memory.write_file("data/logs", "new"))
    assert_success(memory.delete_file("directory_link"))


def test_root_that_is_both_writable_and_read_only_is_read_only():
    service = memory_service(FILES, Options(roots=["/var", "/app"], read_only_roots=["/app/../var/"]))
    assert get_error_kind(service.write_file("c", "new")) == "permission_denied"


def test_read_only_root_inside_writable_exception_is_read_only():
    options = Options(roots=["/app/data"], read_only_roots=["/app", "/app/data/log"])
    service = memory_service(FILES, options)
    assert_success(service.write_file("new", ""))
    assert get_error_kind(service.write_file("log/new", "")) == "permission_denied"


def test_missing_read_only_root_is_not_created_by_move():
    service = memory_service(FILES, Options(roots=["/app"], read_only_roots=["/app/new/log"]))
    assert get_error_kind(service.move_file("data", "new")) == "permission_denied"


def test_only_read_only_roots_confine_the_service():
    service = memory_service(FILES, Options(read_only_roots=["/var"]))
    assert_success(service.read_file("c"))
    assert get_error_kind(service.read_file("/other")) == "outside_roots"
    assert "No root is writable" in get_error_details(service.write_file("c", ""))["message"]


@pytest.mark.parametrize("read_only_roots", ["/var", [], [""], ["/missing"], ["/other"]])
def test_invalid_read_only_roots_raise_value_error(read_only_roots):
    with pytest.raises(ValueError, match="root"):
        memory_service(FILES, Options(read_only_roots=read_only_roots))


@pytest.mark.parametrize("arguments", [{}, {"include_later": True, "path": "/var"}])
def test_undo_of_other_services_change_in_read_only_root_is_refused(arguments):
    fs = MemoryFileSystem(FILES)
    change_id = memory_service(fs, Options(history_days=7)).write_file("/var/c", "new").data["change_id"]
    assert get_error_kind(memory_service(fs, OPTIONS).undo(change_id, **arguments)) == "permission_denied"
    assert fs.snapshot()["/var/c"] == b"new"


@requires_fork
def test_recovery_leaves_change_in_read_only_root_to_service_that_can_write(
    make_disk_service, disk_options, working_directory
):
    create_files(working_directory, {"log/a": "old\n", "log/b": "old\n"})
    patch = make_patch("*** Update File: log/a\n-old\n+new", "*** Update File: log/b\n-old\n+new")
    kill_before_rename(ServiceCall(disk_options, "apply_patch", (patch,)), "b")
    interrupted = snapshot_directory("log")
    service = make_disk_service(roots=["."], read_only_roots=["log"])
    assert "read-only root" in service.recover()[0]
    assert_success(service.write_file("unrelated", ""))
    assert snapshot_directory("log") == interrupted
    make_disk_service().recover()
    assert snapshot_directory("log") == {"a": b"old\n", "b": b"old\n"}


def test_instructions_name_read_only_roots():
    assert "These roots are read-only: /app/data/log, /var." in memory_server(FILES, OPTIONS).instructions
    assert "This server is read-only." in memory_server(FILES, Options(read_only_roots=["/var"])).instructions


def test_implicit_env_file_sets_neither_roots_nor_temp_dir_beside_read_only_roots(working_directory):
    create_files(working_directory, {".env": "MCP_READ_ONLY_ROOTS=/\nMCP_ROOTS=/a/b\nMCP_TEMP_DIR=/a/diffs"})
    settings = load_settings([], {"MCP_READ_ONLY_ROOTS": f"/a{os.pathsep}/c"})
    assert settings.option_values == {"read_only_roots": ["/a", "/c"]}
    assert "read_only_roots" not in load_settings([], {}).option_values


def test_server_with_read_only_root_flag_refuses_write(working_directory):
    create_files(working_directory, {"log": None})
    with start_stdio_server("--root", ".", "--read-only-root", "log") as client:
        assert parse_reply(client.call_tool("write_file", path="a", content=""))["success"]
        assert client.call_tool("write_file", path="log/a", content="")["isError"]
    assert snapshot_directory(working_directory) == {"a": b"", "log": None}
