"""The net diff of several changes, and undoing them as one."""

import random

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import memory_service
from tests.support.files import create_files, snapshot_directory
from tests.support.git import run_git
from tests.support.results import assert_success, get_error_details, get_error_kind, make_edits

FILES = {"/p/a": "one\ntwo\n", "/p/b": "b\n", "/p/d/c": "c\n", "/p/d/e/f": "f\n", "/other/x": "x\n"}
NAMES = ["a", "b", "d", "d/c", "d/e", "d/e/f", "n", "n/m", "d/n", "a/z"]


def make_service(files=FILES):
    return memory_service(files, Options(roots=["/p", "/other"], history_days=1))


def get_change_id(result):
    return assert_success(result)["change_id"]


def get_net_diff(service, change_id, **options):
    return assert_success(service.list_changes(since=change_id, include_diff=True, **options))["diff"]["content"]


def make_random_change(service, rng):
    path, other_path = rng.sample(NAMES, 2)
    return rng.choice(
        [
            lambda: service.write_file(path, f"{rng.random()}\n"),
            lambda: service.insert_file(path, f"{rng.random()}\n", line=1),
            lambda: service.move_file(path, other_path, overwrite=True),
            lambda: service.move_file(path, other_path),
            lambda: service.copy_file(path, other_path, overwrite=True),
            lambda: service.delete_file(path, recursive=True),
            lambda: service.create_directory(path),
        ]
    )()


@pytest.mark.parametrize("seed", range(60))
def test_random_changes_give_applicable_net_diff_and_are_rewound_and_redone(seed):
    rng = random.Random(seed)
    service = make_service()
    original_snapshot = service.fs.snapshot(directories=True)
    first_id = get_change_id(service.write_file("b", "first\n"))
    for _ in range(12):
        make_random_change(service, rng)
    final_snapshot = service.fs.snapshot(directories=True)

    copy = make_service()
    assert_success(copy.apply_patch(get_net_diff(service, first_id)))
    assert copy.fs.snapshot() == service.fs.snapshot()

    assert_success(service.undo(first_id, include_later=True, dry_run=True))
    assert service.fs.snapshot(directories=True) == final_snapshot
    rewind_id = get_change_id(service.undo(first_id, include_later=True))
    assert service.fs.snapshot(directories=True) == original_snapshot
    assert_success(service.undo(rewind_id))
    assert service.fs.snapshot(directories=True) == final_snapshot


def test_net_diff_of_distant_edits_and_rename_is_minimal_and_git_applies_it(make_disk_service, working_directory):
    text = "".join(f"line {number}\n\n" for number in range(3000))
    create_files(working_directory, {"old.py": text, "image": b"\0\1"})
    service = make_disk_service(roots=["."])
    first_id = get_change_id(service.edit_file("old.py", make_edits("line 5\n", "five\n")))
    assert_success(service.move_file("old.py", "new.py"))
    assert_success(service.edit_file("new.py", make_edits("line 2900\n", "")))
    assert_success(service.write_file("temporary", "x"))
    assert_success(service.delete_file("temporary"))
    diff = get_net_diff(service, first_id)
    assert [line for line in diff.splitlines() if line[0] in "+-" and line[1] not in "+-"] == [
        "-line 5",
        "+five",
        "-line 2900",
    ]
    run_git(working_directory, "apply", "--reverse", stdin=diff.encode())
    assert snapshot_directory(working_directory) == {"old.py": text.encode(), "image": b"\0\1"}


def test_rewind_and_net_diff_leave_other_project_alone():
    service = make_service()
    first_id = get_change_id(service.write_file("a", "new\n"))
    other_id = get_change_id(service.write_file("/other/x", "changed\n"))
    assert "changed" not in get_net_diff(service, first_id)
    assert get_error_kind(service.undo(other_id, include_later=True)) == "invalid_argument"
    assert assert_success(service.undo(first_id, include_later=True))["summary"]["changes_undone"] == 1
    assert service.fs.snapshot()["/other/x"] == b"changed\n"


def test_rewind_refuses_change_that_crosses_path():
    service = make_service()
    first_id = get_change_id(service.write_file("a", "new\n"))
    assert_success(service.move_file("b", "/other/b"))
    assert get_error_details(service.undo(first_id, include_later=True))["files"] == ["/other/b"]


def test_rewind_requires_path_when_base_directory_is_home():
    service = memory_service({"/home/user/p/a": "old"}, Options(roots=["~"], history_days=1))
    change_id = get_change_id(service.write_file("p/a", "new"))
    assert get_error_kind(service.undo(change_id, include_later=True)) == "invalid_argument"
    assert_success(service.undo(change_id, include_later=True, path="p"))


@pytest.mark.parametrize("is_between_changes", [False, True])
def test_external_change_prevents_rewind_and_is_reported_by_review(is_between_changes):
    service = make_service()
    first_id = get_change_id(service.edit_file("a", make_edits("one", "1")))
    assert_success(service.write_file("b", "ours\n"))
    service.fs.seed({"/p/a": "1\ntwo\nexternal\n", "/p/b": "external\n"})
    if is_between_changes:
        assert_success(service.edit_file("a", make_edits("two", "2")))
    snapshot = service.fs.snapshot()
    assert get_error_kind(service.undo(first_id, include_later=True)) == "conflict"
    assert service.fs.snapshot() == snapshot
    reply = assert_success(service.list_changes(since=first_id, include_diff=True))
    assert reply["diff"]["content"].endswith("@@ -1 +1 @@\n-b\n+external\n")
    assert reply["warnings"][0].endswith(": a.")


def test_net_diff_shows_no_denied_file_and_no_binary_content():
    service = memory_service({"/p/image": b"\0old"}, Options(roots=["/p"], deny=["*.pem"], history_days=1))
    first_id = get_change_id(service.copy_file("image", "d/copy"))
    assert_success(service.copy_file("d", "e"))
    service.fs.seed({"/p/e/key.pem": "secret\n"})
    diff = get_net_diff(service, first_id)
    assert "Binary files /dev/null and d/copy differ" in diff
    assert "pem" not in diff


def test_short_change_id_and_version_are_accepted():
    service = make_service()
    reply = assert_success(service.write_file("a", "new\n"))
    assert get_error_kind(service.write_file("a", "x", expected_version=reply["version"][:3])) == "conflict"
    assert_success(service.write_file("a", "newer\n", expected_version=reply["version"][:8]))
    assert get_error_kind(service.undo(reply["change_id"][-2:])) == "not_found"
    assert_success(service.undo(reply["change_id"][-8:], include_later=True))
    assert service.fs.snapshot()["/p/a"] == b"one\ntwo\n"


def test_rewind_of_swapped_files_restores_modification_times():
    service = memory_service({"/p/a": "first", "/p/b": "second"}, Options(history_days=1))
    expected_times = [service.fs.stat(path).modified_ns for path in ("/p/a", "/p/b")]
    change_id = assert_success(service.move_file("/p/a", "/p/temp"))["change_id"]
    assert_success(service.move_file("/p/b", "/p/a"))
    assert_success(service.move_file("/p/temp", "/p/b"))
    assert_success(service.undo(change_id, include_later=True, path="/p"))
    assert [service.fs.stat(path).modified_ns for path in ("/p/a", "/p/b")] == expected_times


def test_net_diff_of_symlink_replaced_by_file_is_applied_by_git(make_disk_service, working_directory):
    create_files(working_directory, {"file": "text\n"})
    (working_directory / "link").symlink_to("target")
    expected = snapshot_directory(working_directory)
    service = make_disk_service(roots=["."])
    diff = get_net_diff(service, get_change_id(service.move_file("file", "link", overwrite=True)))
    run_git(working_directory, "apply", "--reverse", stdin=diff.encode())
    assert snapshot_directory(working_directory) == expected
