"""Changes that succeed for root whatever the modes and owners are, made by another user."""

import os

import pytest

from tests.support.files import create_files, get_mode
from tests.support.results import assert_success
from tests.support.users import requires_root, run_as_unprivileged_user


def run_in_directory(directory, callback):
    return run_as_unprivileged_user(callback, roots=[directory], state_dir=directory / "state", history_days=1)


@pytest.mark.parametrize("include_later", [False, True])
def test_copy_of_read_only_directory_into_missing_parents_is_undone_and_redone(world_writable_directory, include_later):
    create_files(world_writable_directory, {"source/a": "text"})
    os.chmod(world_writable_directory / "source", 0o555)

    def copy_undo_and_redo(service):
        change_id = assert_success(service.copy_file("source", "new/deep/copy"))["change_id"]
        assert get_mode(world_writable_directory / "new/deep/copy") == 0o555
        change_id = assert_success(service.undo(change_id, include_later=include_later))["change_id"]
        assert not os.path.exists(world_writable_directory / "new")
        return service.undo(change_id).data

    assert run_in_directory(world_writable_directory, copy_undo_and_redo)["warnings"] == []
    assert get_mode(world_writable_directory / "new/deep/copy") == 0o555
    assert (world_writable_directory / "new/deep/copy/a").read_text() == "text"


@requires_root
def test_undo_of_delete_warns_when_owner_cannot_be_restored(world_writable_directory):
    create_files(world_writable_directory, {"a": "text"})
    os.chmod(world_writable_directory / "a", 0o666)
    reply = run_in_directory(
        world_writable_directory, lambda service: service.undo(service.delete_file("a").data["change_id"]).data
    )
    [warning] = reply["warnings"]
    assert "owner or group" in warning
