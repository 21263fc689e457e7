"""Changes that cross a mount point, or are on a filesystem that ignores case."""

import pytest

from tests.support.files import create_files, snapshot_directory
from tests.support.mounts import mount, mount_exfat
from tests.support.results import assert_success, get_error_kind, make_patch


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("delete_file", {"path": "tree"}), ("move_file", {"source": "tree", "destination": "moved"})],
)
def test_glob_that_matches_inside_bind_mount_is_refused(service, working_directory, tool, arguments, dry_run):
    create_files(working_directory, {"tree/a.log": "a", "tree/mounted": None, "volume/deep/b.log": "b"})
    with mount(working_directory / "tree/mounted", "--bind", working_directory / "volume"):
        arguments = {**arguments, "dry_run": dry_run}
        assert get_error_kind(service.call(tool, {**arguments, "glob": "*.log"})) == "protected"
        assert_success(service.call(tool, {**arguments, "glob": "*.log,!mounted"}))
        assert snapshot_directory("volume") == {"deep": None, "deep/b.log": b"b"}
        assert_success(service.delete_file("tree/mounted", glob="*.log"))


@pytest.mark.parametrize("dry_run", [False, True])
def test_move_of_names_that_differ_by_case_to_exfat_is_refused(service, working_directory, tmp_path, dry_run):
    create_files(working_directory, {"tree/x": "1", "tree/X": "2"})
    with mount_exfat(tmp_path) as exfat_directory:
        create_files(exfat_directory, {"existing": ""})  # a dry run detects that case is ignored from an existing name
        result = service.move_file("tree", exfat_directory / "tree", dry_run=dry_run)
    assert get_error_kind(result) == "already_exists"


@pytest.mark.parametrize(
    "make_change",
    [
        pytest.param(lambda service: service.move_file("a", "A"), id="file"),
        pytest.param(lambda service: service.move_file("d", "D"), id="directory"),
        pytest.param(lambda service: service.move_file("empty", "Empty"), id="empty directory"),
        pytest.param(
            lambda service: service.apply_patch(make_patch("*** Delete File: a", "*** Add File: A\n+new")), id="patch"
        ),
    ],
)
def test_case_only_rename_on_exfat_is_rewound_and_redone(make_disk_service, tmp_path, make_change):
    with mount_exfat(tmp_path) as directory:
        create_files(directory, {"a": "a\n", "d/b": "b\n", "empty": None})
        service = make_disk_service(roots=[directory])
        old_snapshot = snapshot_directory(directory)
        change_id = assert_success(make_change(service))["change_id"]
        new_snapshot = snapshot_directory(directory)
        change_id = assert_success(service.undo(change_id, include_later=True))["change_id"]
        assert snapshot_directory(directory) == old_snapshot
        assert_success(service.undo(change_id))
        assert snapshot_directory(directory) == new_snapshot


def test_delete_under_other_case_right_after_edit_on_exfat_is_not_conflict(make_disk_service, tmp_path):
    with mount_exfat(tmp_path) as directory:
        create_files(directory, {"a": "old\n"})
        service = make_disk_service(roots=[directory])
        assert_success(service.write_file("a", "a longer text\n"))
        assert_success(service.delete_file("A"))
        assert snapshot_directory(directory) == {}
