"""Access control: roots, deny globs, private directories and disabled tools."""

import os
import sys
import threading

import pytest

from mcp_server_fs import Options
from mcp_server_fs.core import ImageReadError
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import HAS_SYMLINKS, requires_directory_descriptors, requires_openat2, requires_symlinks
from tests.support.results import (
    assert_success,
    get_error_details,
    get_error_kind,
    make_edits,
    make_patch,
    to_compact_json,
)

# For each tool that takes a path, a function that returns the arguments of a call on that path.
ARGUMENT_FACTORIES = {
    "read_file": lambda path: {"path": path},
    "read_image": lambda path: {"path": path},
    "write_file": lambda path: {"path": path, "content": "x"},
    "edit_file": lambda path: {"path": path, "edits": make_edits("secret", "x"), "dry_run": True},
    "insert_file": lambda path: {"path": path, "text": "x", "line": 1},
    "apply_patch": lambda path: {"patch": make_patch(f"*** Update File: {path}", "+x")},
    "read_multiple_files": lambda path: {"paths": [path]},
    "get_file_info": lambda path: {"path": path},
    "list_directory": lambda path: {"path": path},
    "search_files": lambda path: {"path": path, "pattern": "*"},
    "search_text": lambda path: {"path": path, "pattern": "."},
    "read_outline": lambda path: {"path": path},
    "read_document": lambda path: {"path": path},
    "replace_text": lambda path: {"path": path, "pattern": "secret", "replacement": "x"},
    "set_file_mode": lambda path: {"path": path, "mode": "700"},
    "create_directory": lambda path: {"path": path},
    "move_file": lambda path: {"source": "inside", "destination": path, "overwrite": True},
    "copy_file": lambda path: {"source": path, "destination": "copy"},
    "delete_file": lambda path: {"path": path},
    "list_changes": lambda path: {"path": path},
}
OUTSIDE_FILES = {"secret": b"secret"}


def capture_error(service, tool_name, path):
    """Call tool_name on path, assert that it fails, and return the details of its error."""
    try:
        result = service.call(tool_name, ARGUMENT_FACTORIES[tool_name](path))
    except ImageReadError as error:
        return error.details
    if tool_name == "read_multiple_files":
        return result.data["files"][0]
    return get_error_details(result)


@pytest.fixture
def outside_directory(working_directory):
    """A sibling of the working directory that contains OUTSIDE_FILES. The symlink `outside_link` points to it."""
    directory = working_directory.parent / "work-2"
    create_files(directory, OUTSIDE_FILES)
    create_files(working_directory, {"inside": "x"})
    if HAS_SYMLINKS:
        os.symlink(directory, "outside_link")
    return directory


@pytest.fixture
def confined_service(make_disk_service, working_directory):
    """A service whose only root is the working directory."""
    return make_disk_service(roots=[working_directory])


def test_argument_factories_cover_every_tool_except_undo(service):
    assert {operation.name for operation in service.operations()} == {*ARGUMENT_FACTORIES, "undo"}


@pytest.mark.parametrize(
    "directory",
    [
        "../work-2",
        "missing/../../work-2",
        *(pytest.param(path, marks=requires_symlinks) for path in ("outside_link", "outside_link/../work-2")),
    ],
)
@pytest.mark.parametrize("tool_name", ARGUMENT_FACTORIES)
def test_path_outside_roots_fails_identically_whether_or_not_it_exists(
    confined_service, outside_directory, tool_name, directory
):
    error_texts = set()
    for relative_path in ("secret", "secrets", "secret/x"):
        path = f"{directory}/{relative_path}"
        error = capture_error(confined_service, tool_name, path)
        assert error["kind"] == "outside_roots"
        error_texts.add(to_compact_json(error).replace(path, ""))
    assert len(error_texts) == 1
    assert snapshot_directory(outside_directory) == OUTSIDE_FILES


@pytest.mark.parametrize("target_name", ["secret", "dangling"])
@pytest.mark.parametrize(
    "tool_name", ["read_file", "write_file", "insert_file", "apply_patch", "copy_file", "create_directory"]
)
def test_final_symlink_to_outside_roots_is_rejected(confined_service, outside_directory, tool_name, target_name):
    os.symlink(outside_directory / target_name, "symlink")
    assert capture_error(confined_service, tool_name, "symlink")["kind"] == "outside_roots"
    assert snapshot_directory(outside_directory) == OUTSIDE_FILES


@requires_symlinks
def test_relative_path_resolves_against_first_root_even_if_root_is_symlink(
    make_disk_service, working_directory, outside_directory
):
    service = make_disk_service(roots=["outside_link", working_directory])
    assert assert_success(service.read_file("secret"))["path"] == f"{outside_directory}/secret"
    assert assert_success(service.read_file(working_directory / "inside"))["content"] == "x"


def test_list_changes_and_undo_treat_change_to_inaccessible_path_as_unknown(
    make_disk_service, working_directory, outside_directory
):
    change_id = assert_success(make_disk_service().move_file("inside", outside_directory / "moved"))["change_id"]
    for service in (make_disk_service(roots=[working_directory]), make_disk_service(deny=["moved"])):
        assert assert_success(service.list_changes())["changes"] == []
        unknown_change_message = get_error_details(service.undo("0" * 19))["message"]
        assert get_error_details(service.undo(change_id))["message"] == unknown_change_message


def test_undo_fails_when_parent_was_replaced_by_symlink(confined_service, working_directory, outside_directory):
    create_files(working_directory, {"d/secret": "old"})
    change_id = assert_success(confined_service.write_file("d/secret", "secret"))["change_id"]
    os.rename("d", "e")
    os.symlink(outside_directory, "d")
    assert confined_service.undo(change_id).failed
    assert snapshot_directory(outside_directory) == OUTSIDE_FILES


@requires_symlinks
def test_calls_stay_within_roots_while_thread_replaces_directory_with_symlink(
    service, confined_service, working_directory, outside_directory
):
    create_files(working_directory, {"real/secret": "harmless"})
    original_mtime_ns = os.stat(outside_directory).st_mtime_ns
    stop_event = threading.Event()
    expected_outcomes = {"harmless", "outside_roots"}
    read_outcomes = set()

    def alternate_directory_and_symlink():
        while not stop_event.is_set():
            for name in ("real", "outside_link"):
                os.rename(working_directory / name, working_directory / "d")
                os.stat(working_directory)
                os.rename(working_directory / "d", working_directory / name)

    rename_thread = threading.Thread(target=alternate_directory_and_symlink)
    rename_thread.start()
    try:
        for iteration in range(100_000):
            read_reply = confined_service.read_file("d/secret").data
            read_outcomes.add(read_reply.get("content") or read_reply["kind"])
            assert "1:secret" not in to_compact_json(confined_service.search_text(".", "secret").data)
            confined_service.edit_file("d/secret", make_edits("secret", "modified"))
            outside_version = assert_success(service.read_file(outside_directory / "secret"))["version"]
            confined_service.write_file("d/secret", "harmless", expected_version=outside_version)
            if iteration > 500 and expected_outcomes <= read_outcomes:
                break
    finally:
        stop_event.set()
        rename_thread.join()
    assert expected_outcomes <= read_outcomes
    assert "secret" not in read_outcomes
    assert snapshot_directory(outside_directory) == OUTSIDE_FILES
    assert os.stat(outside_directory).st_mtime_ns == original_mtime_ns


class SymlinkInjector:
    """Wraps open_path, and replaces the directory `d` with a symlink before the call at call_index."""

    def __init__(self, open_path, call_index, symlink_target):
        self.has_injected = False
        self._call_index = call_index
        self._symlink_target = symlink_target
        self._call_count = 0
        self._original_open = open_path

    def __call__(self, *args, **kwargs):
        is_due = self._call_count == self._call_index
        self._call_count += 1
        if is_due:
            os.rename("d", f"d{self._call_index}")
            os.symlink(self._symlink_target, "d")
            self.has_injected = True
        return self._original_open(*args, **kwargs)


@pytest.mark.parametrize(
    "tool_name", ["write_file", "insert_file", "apply_patch", "read_file", "move_file", "copy_file", "delete_file"]
)
@pytest.mark.parametrize("function_name", ["open", pytest.param("_call_openat2", marks=requires_openat2)])
@requires_directory_descriptors
def test_call_stays_within_roots_when_directory_becomes_symlink_before_any_open(
    confined_service, working_directory, outside_directory, tool_name, function_name, monkeypatch
):
    module = os if function_name == "open" else sys.modules["mcp_server_fs.adapters.disk.linux"]
    for call_index in range(200):
        create_files(working_directory, {"d/secret": "harmless\n", "inside": "x"})
        injector = SymlinkInjector(getattr(module, function_name), call_index, outside_directory)
        with monkeypatch.context() as patcher:
            patcher.setattr(module, function_name, injector)
            result = confined_service.call(tool_name, ARGUMENT_FACTORIES[tool_name]("d/secret"))
        assert snapshot_directory(outside_directory) == OUTSIDE_FILES
        assert result.data.get("content") != "secret"
        assert snapshot_directory(working_directory).get("copy") != b"secret"
        if not injector.has_injected:
            break
        os.remove("d")
        confined_service.delete_file("copy")
    assert 0 < call_index < 199


class TestDenyGlobs:
    @pytest.fixture
    def service(self, make_disk_service, working_directory):
        files = {
            ".env": "secret",
            "app/key.pem": "secret",
            "app/main": "x",
            "private/f": "secret",
            "inside": "x",
            "allowed/prod.yml": "",
        }
        create_files(working_directory, files)
        os.symlink(".env", "alias")
        return make_disk_service(deny=[".env", "*.pem", "private", "config/prod.yml"])

    @pytest.mark.parametrize("path", [".env", ".ENV", "app/key.pem", "new.pem", "private/f", "app/../.env"])
    @pytest.mark.parametrize("tool_name", ARGUMENT_FACTORIES)
    def test_tool_rejects_denied_path(self, service, tool_name, path):
        assert capture_error(service, tool_name, path)["kind"] == "denied"

    def test_read_file_rejects_symlink_to_denied_path(self, service):
        assert get_error_kind(service.read_file("alias")) == "denied"

    def test_listings_searches_and_suggestions_omit_denied_paths(self, service):
        results = [
            service.list_directory(".", depth=9, include_ignored=True),
            service.search_text(".", "."),
            service.read_file("app/key.pe"),
        ]
        for result in results:
            for denied_text in (".env", "pem", "private", "secret"):
                assert denied_text not in to_compact_json(result.data)

    def test_directory_operation_fails_when_it_would_remove_or_create_denied_path(self, service, working_directory):
        original_snapshot = snapshot_directory(working_directory)
        assert get_error_kind(service.move_file("app", "b")) == "denied"
        assert get_error_kind(service.delete_file("app", recursive=True)) == "denied"
        assert get_error_kind(service.move_file("allowed", "config")) == "denied"
        assert get_error_kind(service.copy_file("allowed", "config")) == "denied"
        assert snapshot_directory(working_directory) == original_snapshot

    def test_copy_file_of_directory_skips_denied_paths(self, service):
        assert_success(service.copy_file("app", "b"))
        assert snapshot_directory("b") == {"main": b"x"}


@pytest.mark.parametrize("tool_name", ARGUMENT_FACTORIES)
def test_tool_rejects_path_in_state_directory(make_disk_service, working_directory, tool_name):
    service = make_disk_service(state_dir=working_directory / "var/state")
    change_id = assert_success(service.write_file("inside", "x"))["change_id"]
    assert capture_error(service, tool_name, f"var/state/history/{change_id}.pack")["kind"] == "denied"


def test_operations_on_parent_of_state_directory_do_not_expose_it(make_disk_service, working_directory):
    service = make_disk_service(state_dir=working_directory / "var/state")
    assert_success(service.write_file("other/state/journal/x", "x"))
    assert assert_success(service.list_directory("var", depth=5, include_ignored=True))["entries"] == []
    assert get_error_kind(service.move_file("var", "moved")) == "protected"
    assert get_error_kind(service.delete_file("var", recursive=True, permanent=True)) == "protected"
    assert_success(service.copy_file("var", "copy"))
    assert snapshot_directory("copy") == {}


def test_confined_service_can_only_read_its_own_saved_diffs_in_temp_dir(service, confined_service, working_directory):
    create_files(working_directory, {"f": "x\n" * 9000, "../diffs/other.txt": "secret"})

    def save_diff(owner):
        result = owner.edit_file("f", make_edits("x", "y", replaceAll=True), dry_run=True, include_diff=True)
        return assert_success(result)["diff"]["temp_file"]

    own_diff_path = save_diff(confined_service)
    other_diff_path = save_diff(service)
    assert assert_success(confined_service.read_file(own_diff_path))["content"].startswith("--- a/f")
    assert get_error_kind(confined_service.read_file(other_diff_path)) == "outside_roots"
    assert get_error_kind(confined_service.read_file("../diffs/other.txt")) == "outside_roots"
    assert get_error_kind(confined_service.write_file(own_diff_path, "")) == "outside_roots"
    assert get_error_kind(confined_service.list_directory("../diffs")) == "outside_roots"


def test_default_diff_directory_is_denied_when_temp_dir_is_overridden():
    service = memory_service({"~/.mcp-server-fs/a.diff": "+secret"}, Options(roots=["~"], temp_dir="/other"))
    assert get_error_kind(service.read_file(".mcp-server-fs/a.diff")) == "denied"


def test_read_only_option_disables_modifying_tools():
    service = memory_service({"f": "x"}, Options(read_only=True))
    assert {operation.effect for operation in service.operations()} == {"read_only"}
    assert get_error_kind(service.write_file("f", "y")) == "disabled"
    assert get_error_kind(service.undo("x")) == "disabled"


def test_tools_option_with_read_only_enables_only_listed_read_only_tools():
    service = memory_service({"f": "x"}, Options(tools=["write_file", "read_file"], read_only=True))
    assert [operation.name for operation in service.operations()] == ["read_file"]
    assert get_error_kind(service.list_directory("/")) == "disabled"


@pytest.mark.parametrize(
    "options",
    [
        {"roots": ["/missing"]},
        {"roots": [""]},
        {"roots": "/"},
        {"roots": ["/.state"]},
        {"deny": [""]},
        {"deny": ".env"},
        {"tools": ["read"]},
    ],
    ids=str,
)
def test_service_creation_raises_value_error_for_invalid_options(options):
    with pytest.raises(ValueError, match=r"root|deny|tool"):
        memory_service({"/.state": None}, Options(**options))
