"""undo, list_changes, and the retention of history."""

import os
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from mcp_server_fs import Options, core, create_service
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.files import create_files, snapshot_directory
from tests.support.platforms import requires_posix_modes
from tests.support.results import (
    assert_success,
    collect_pages,
    get_error_details,
    get_error_kind,
    make_edits,
    make_patch,
)

SECONDS_PER_DAY = 86400
PATCH = make_patch(
    "*** Update File: a\n-a\n+A",
    "*** Delete File: b",
    "*** Update File: c\n*** Move to: d/c",
    "*** Add File: n\n+n",
)


class AppliedPatch(NamedTuple):
    change_id: str
    original_snapshot: dict


def make_service_with_history(files=None, **options):
    return memory_service(files, Options(history_days=7, **options))


def list_change_ids(service, *args, **kwargs):
    return [change["change_id"] for change in assert_success(service.list_changes(*args, **kwargs))["changes"]]


def write_and_get_change_id(service, path, content):
    return assert_success(service.write_file(path, content))["change_id"]


def corrupt_pack(service, change_id, old_bytes, new_bytes):
    """Replace old_bytes with new_bytes in the undo record of change_id."""
    pack_path = f"/.state/history/{change_id}.undo"
    service.fs.seed({pack_path: service.fs.open(pack_path).read(0, 9999).replace(old_bytes, new_bytes)})


@pytest.fixture
def applied_patch(service, working_directory):
    """The change id of PATCH in the working directory, and the snapshot with modes from before it."""
    create_files(working_directory, {"a": "\ufeffa\r\n", "b": "b", "c": "c\n"})
    os.chmod("b", 0o741)
    original_snapshot = snapshot_directory(working_directory, include_modes=True)
    return AppliedPatch(assert_success(service.apply_patch(PATCH))["change_id"], original_snapshot)


def test_undo_in_new_service_restores_files_and_is_itself_undoable(make_disk_service, working_directory, applied_patch):
    patched_snapshot = snapshot_directory(working_directory, include_modes=True)
    assert_success(make_disk_service().undo(applied_patch.change_id, dry_run=True))
    undo_reply = assert_success(make_disk_service().undo(applied_patch.change_id))
    assert snapshot_directory(working_directory, include_modes=True) == applied_patch.original_snapshot
    assert get_error_kind(make_disk_service().undo(applied_patch.change_id)) == "conflict"
    assert_success(make_disk_service().undo(undo_reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == patched_snapshot


@pytest.mark.parametrize("path", ["a", "b", "c", "d/c", "n"])
def test_undo_after_external_write_reports_conflict_and_changes_nothing(
    service, working_directory, applied_patch, path
):
    create_files(working_directory, {path: "external"})
    expected_snapshot = snapshot_directory(working_directory)
    error = get_error_details(service.undo(applied_patch.change_id))
    assert error["kind"] == "conflict"
    assert f"{working_directory.as_posix()}/{path}" in error["files"]
    assert snapshot_directory(working_directory) == expected_snapshot


def test_undo_preserves_created_directory_that_contains_other_files(service, working_directory, applied_patch):
    create_files(working_directory, {"d/other": "x"})
    assert_success(service.undo(applied_patch.change_id))
    assert set(snapshot_directory(working_directory)) == {"a", "b", "c", "d", "d/other"}


def test_undo_fails_when_backup_does_not_match_its_digest():
    service = make_service_with_history({"f": "original"})
    change_id = write_and_get_change_id(service, "f", "new")
    corrupt_pack(service, change_id, b"original", b"modified")
    error = get_error_details(service.undo(change_id))
    assert error["kind"] == "damaged_record"
    assert error["files"] == ["/f"]
    assert service.fs.snapshot() == {"/f": b"new"}


@pytest.mark.parametrize(
    ("old_bytes", "new_bytes", "expected_substring", "expected_directory"),
    [(b'"put"', b'"pot"', "damaged", "set-aside"), (b"history 2", b"history 3", "newer", "history")],
)
def test_undo_quarantines_corrupt_record_and_leaves_newer_record(
    old_bytes, new_bytes, expected_substring, expected_directory
):
    service = make_service_with_history({"f": "old"})
    change_id = write_and_get_change_id(service, "f", "new")
    corrupt_pack(service, change_id, old_bytes, new_bytes)
    assert expected_substring in get_error_details(service.undo(change_id))["message"]
    assert len(service.fs.list_entries(f"/.state/{expected_directory}")) == 1
    assert list_change_ids(service) == []
    assert service.fs.snapshot() == {"/f": b"new"}


@pytest.mark.parametrize("change_id", ["0" * 19, "../lock", "", pytest.param("x" * 9999, id="too long")])
def test_undo_with_unknown_change_id_returns_not_found(change_id):
    assert get_error_kind(make_service_with_history().undo(change_id)) == "not_found"


def test_list_changes_returns_newest_first_and_applies_path_and_limit():
    service = make_service_with_history()
    first_id = write_and_get_change_id(service, "d/a", "1")
    second_id = write_and_get_change_id(service, "d/b", "2")
    third_id = write_and_get_change_id(service, "c", "3")
    assert list_change_ids(service) == [third_id, second_id, first_id]
    assert list_change_ids(service, "d") == [second_id, first_id]
    assert list_change_ids(service, "d/a") == [first_id]
    assert list_change_ids(service, limit=1) == [third_id]

    pages = collect_pages(service.list_changes, "changes", limit=2)
    assert [len(page) for page in pages] == [2, 1]
    newest_change = pages[0][0]
    assert newest_change["tool"] == "write_file"
    assert newest_change["summary"] == "write c"
    assert newest_change["paths"] == ["/c"]


def test_history_drops_changes_older_than_history_days():
    service = make_service_with_history()
    write_and_get_change_id(service, "a", "1")
    service.fs.advance_clock(6 * SECONDS_PER_DAY)
    second_id = write_and_get_change_id(service, "a", "2")
    service.fs.advance_clock(2 * SECONDS_PER_DAY)
    third_id = write_and_get_change_id(service, "a", "3")
    assert list_change_ids(service) == [third_id, second_id]


def test_history_drops_changes_over_history_bytes():
    service = make_service_with_history(history_bytes=50_000)
    change_ids = [write_and_get_change_id(service, "a", str(digit) * 20_000) for digit in range(6)]
    assert list_change_ids(service) == [change_ids[5], change_ids[4]]
    write_and_get_change_id(service, "a", "x" * 50_000)
    largest_change_id = write_and_get_change_id(service, "a", "")
    assert list_change_ids(service) == [largest_change_id]


def test_undo_record_of_edit_stores_only_replaced_text():
    service = make_service_with_history({"f": "x" * 10**6 + "old"})
    change_id = assert_success(service.edit_file("f", make_edits("old", "new")))["change_id"]
    assert service.fs.stat(f"/.state/history/{change_id}.undo").size < 1000


@requires_posix_modes
def test_state_directory_entries_are_accessible_only_to_owner(state_directory, applied_patch):
    assert {entry.mode for entry in snapshot_directory(state_directory, include_modes=True).values()} == {0o600, 0o700}


def test_purge_history_deletes_every_record(service, state_directory, applied_patch):
    assert service.purge_history() == 1
    assert list_change_ids(service) == []
    assert os.listdir(state_directory / "history") == []


def test_facade_records_no_history(working_directory):
    assert "change_id" not in assert_success(core.write_file("f", "1"))
    assert list_change_ids(create_service(Options(history_days=1)), working_directory) == []


paths = st.sampled_from(["/a", "/b", "/d/a", "/d/e/b", "/v/a"])
contents = st.sampled_from(["x\n", "x\r\ny\r\n", "y\n", ""])


class ModelChange(NamedTuple):
    """A change in the model. Each dict maps a changed path to its content, or to None if it does not exist."""

    change_id: str
    old_contents: dict
    new_contents: dict


class FileServiceStateMachine(RuleBasedStateMachine):
    """Runs random operations on a service and on a dict that models its files, and compares the two."""

    def __init__(self):
        super().__init__()
        self.fs = MemoryFileSystem()
        self.fs.mount("/v")
        self.service = make_service_with_history(self.fs)
        self.model_files = {}
        self.model_changes = []

    def record_success(self, result, new_contents):
        """Assert that result succeeded, and apply new_contents to the model."""
        if change_id := assert_success(result).get("change_id"):
            old_contents = {path: self.model_files.get(path) for path in new_contents}
            self.model_changes.append(ModelChange(change_id, old_contents, new_contents))
        merged_files = self.model_files | new_contents
        self.model_files = {path: content for path, content in merged_files.items() if content is not None}

    @rule(path=paths, content=contents)
    def write_file(self, path, content):
        self.record_success(self.service.write_file(path, content), {path: content})

    @rule(path=paths)
    def edit_file(self, path):
        content = self.model_files.get(path, "")
        result = self.service.edit_file(path, make_edits("x", "yy"))
        if content.count("x") == 1:
            self.record_success(result, {path: content.replace("x", "yy")})
        else:
            assert result.failed, result.data

    @rule(path=paths)
    def insert_file(self, path):
        result = self.service.insert_file(path, "x", at_end=True)
        if path in self.model_files:
            self.record_success(result, {path: self.model_files[path] + "x"})
        else:
            assert result.failed, result.data

    @rule(path=paths)
    def delete_file(self, path):
        result = self.service.delete_file(path)
        if path in self.model_files:
            self.record_success(result, {path: None})
        else:
            assert result.failed, result.data

    @rule(source=paths, destination=paths, is_move=st.booleans())
    def move_or_copy_file(self, source, destination, is_move):
        operation = self.service.move_file if is_move else self.service.copy_file
        result = operation(source, destination, overwrite=True)
        if source in self.model_files and source != destination:
            new_contents = {destination: self.model_files[source]}
            if is_move:
                new_contents[source] = None
            self.record_success(result, new_contents)
        else:
            assert result.failed, result.data

    @rule(deleted_path=paths, added_path=paths)
    def apply_patch(self, deleted_path, added_path):
        patch = make_patch(f"*** Delete File: {deleted_path}", f"*** Add File: {added_path}", "+x")
        result = self.service.apply_patch(patch)
        can_add = added_path == deleted_path or added_path not in self.model_files
        if deleted_path in self.model_files and can_add:
            self.record_success(result, {deleted_path: None} | {added_path: "x\n"})
        else:
            assert result.failed, result.data

    @precondition(lambda self: self.model_changes)
    @rule(offset_from_end=st.integers(1, 4))
    def undo_recent_change(self, offset_from_end):
        change = self.model_changes[-min(offset_from_end, len(self.model_changes))]
        result = self.service.undo(change.change_id)
        if all(self.model_files.get(path) == content for path, content in change.new_contents.items()):
            self.record_success(result, change.old_contents)
        else:
            assert result.failed, result.data

    @rule()
    def cut_power_and_recover(self):
        self.fs.cut_power()
        self.service = make_service_with_history(self.fs)
        self.service.recover()

    @invariant()
    def check_files_match_model(self):
        files = {path: content.decode() for path, content in self.fs.snapshot().items() if ".mcp-fs-" not in path}
        assert files == self.model_files


TestRandomOperationsMatchModel = FileServiceStateMachine.TestCase
TestRandomOperationsMatchModel.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=40)
