"""Each test fails if one guard of the transaction or access code is removed."""

import json
import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.digests import compute_digest
from mcp_server_fs.domain.limits import MAX_EDIT_WORK, MAX_REPLACEMENTS, MIB
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, get_mode
from tests.support.platforms import requires_posix_modes
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch
from tests.support.users import NOBODY_ID, requires_root

CHANGE_ID = "0" * 19


def make_journal(*entries):
    body = json.dumps({"swapping": False, "entries": entries})
    return json.dumps({"format": 1, "digest": compute_digest(body.encode())}) + "\n" + body


@requires_posix_modes
def test_copy_file_strips_setuid_and_setgid(service, working_directory):
    create_files(working_directory, {"program": "x"})
    os.chmod("program", 0o6755)
    assert_success(service.copy_file("program", "copy"))
    assert get_mode("copy") == 0o755


@pytest.mark.parametrize(
    "make_untrusted",
    [
        pytest.param(lambda path: os.chmod(path, 0o770), id="group-writable"),
        pytest.param(lambda path: os.chmod(path, 0o702), id="world-writable"),
        pytest.param(lambda path: os.chown(path, NOBODY_ID, NOBODY_ID), id="other owner", marks=requires_root),
    ],
)
@requires_posix_modes
def test_history_in_directory_that_another_user_can_write_is_not_used(service, state_directory, make_untrusted):
    change_id = assert_success(service.write_file("a", "text"))["change_id"]
    make_untrusted(state_directory / "history")
    assert assert_success(service.list_changes())["changes"] == []
    assert service.undo(change_id).failed
    assert assert_success(service.write_file("b", "text"))["change_id"] is None


@pytest.mark.parametrize("entry", [["put", "/a", "", "/victim", ""], ["remove", "/a", "", "", "/victim"]])
def test_recovery_does_not_delete_journal_path_without_temp_prefix(entry):
    service = memory_service({"/victim": "text", f"/.state/journal/{CHANGE_ID}.json": make_journal(entry)})
    [report] = service.recover()
    assert "damaged" in report
    assert service.fs.snapshot() == {"/victim": b"text"}


def test_recursive_delete_refuses_directory_that_contains_mount_point():
    service = memory_service()
    service.fs.mount("/tree/mounted")
    service.fs.seed({"/tree/mounted/a": "text"})
    assert get_error_kind(service.delete_file("/tree", recursive=True, permanent=True)) == "protected"
    assert service.fs.snapshot() == {"/tree/mounted/a": b"text"}


def test_patch_keeps_file_that_appears_in_directory_it_is_about_to_remove():
    service = memory_service({"/d/a": "a\n"})

    def create_file_before_first_rename(primitive, path):
        if primitive == "replace" and path.endswith(".old"):
            service.fs.before_call = None
            service.fs.seed({"/d/late": "late"})

    service.fs.before_call = create_file_before_first_rename
    assert (
        get_error_kind(service.apply_patch(make_patch("*** Delete File: /d/a", "*** Add File: /d\n+x"))) == "conflict"
    )
    assert service.fs.snapshot() == {"/d/a": b"a\n", "/d/late": b"late"}


@requires_posix_modes
def test_undo_fails_after_chmod(service):
    assert_success(service.write_file("a", "old"))
    change_id = assert_success(service.write_file("a", "new"))["change_id"]
    os.chmod("a", 0o700)
    assert get_error_kind(service.undo(change_id)) == "conflict"


def test_edit_file_rejects_edit_count_times_file_size_over_limit():
    file_size = 2 * MIB
    service = memory_service({"a": "x" * file_size})
    result = service.edit_file("a", make_edits("absent", "") * (MAX_EDIT_WORK // file_size + 1))
    assert get_error_kind(result) == "too_large"


def test_edit_file_counts_replacements_of_all_edits_against_limit():
    half = MAX_REPLACEMENTS // 2
    service = memory_service({"a": "x" * half + "y" * (half + 1)}, Options())
    edits = make_edits("x", "", replaceAll=True) + make_edits("y", "", replaceAll=True)
    assert get_error_kind(service.edit_file("a", edits)) == "too_large"
