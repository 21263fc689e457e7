"""The service with the POSIX adapter, on pyfakefs' emulation of a macOS volume, which ignores case."""

import os
from types import SimpleNamespace

import pytest
from pyfakefs.fake_filesystem import OSType
from pyfakefs.fake_filesystem_unittest import Patcher

from mcp_server_fs import Options, create_service
from mcp_server_fs.adapters.disk import linux_xattrs
from tests.support.platforms import requires_linux
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch

pytestmark = requires_linux


@pytest.fixture
def service(monkeypatch):
    """A service whose root contains Notes.txt and the denied file .env."""
    monkeypatch.setattr(linux_xattrs, "sys", SimpleNamespace(platform="darwin"))  # the emulation has no xattrs
    with Patcher() as patcher:
        patcher.fs.os = OSType.MACOS
        patcher.fs.create_file("/work/Notes.txt", contents=b"one\r\ntwo\r\n")
        patcher.fs.create_file("/work/.env", contents=b"secret")
        yield create_service(Options(roots=["/work"], deny=[".env"], state_dir="/work-state", history_days=1))


def test_edit_patch_and_undo_succeed_on_emulated_platform(service):
    assert_success(service.edit_file("Notes.txt", make_edits("two", "2\n3")))
    assert_success(service.write_file("old", "x"))
    # The patch adds no file, because pyfakefs resets a file's mode at each os.open.
    patch = make_patch("*** Update File: Notes.txt", "-one", "+1", "*** Update File: old", "*** Move to: sub/new")
    reply = assert_success(service.apply_patch(patch))
    assert assert_success(service.read_file("/work/Notes.txt"))["content"] == "1\r\n2\r\n3\r\n"
    assert_success(service.undo(reply["change_id"]))
    assert assert_success(service.list_directory("."))["entries"] == [["Notes.txt", "file", 11], ["old", "file", 1]]


def test_read_file_rejects_denied_name_in_other_case_and_state_directory(service):
    assert get_error_kind(service.read_file(".ENV")) == "denied"
    assert get_error_kind(service.read_file("../work-state/lock")) in ("outside_roots", "denied")


def test_move_file_performs_undoable_case_only_rename(service):
    reply = assert_success(service.move_file("Notes.txt", "notes.txt"))
    assert sorted(os.listdir("/work")) == [".env", "notes.txt"]
    assert_success(service.undo(reply["change_id"]))
    assert sorted(os.listdir("/work")) == [".env", "Notes.txt"]
