"""move_file, copy_file and delete_file with glob."""

import errno
import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.files import glob_matches
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.files import create_files, get_mode, snapshot_directory
from tests.support.results import assert_success, get_error_details, get_error_kind, to_compact_json

for_move_and_copy = pytest.mark.parametrize("tool_name", ["move_file", "copy_file"])
for_each_tool = pytest.mark.parametrize("tool_name", ["move_file", "copy_file", "delete_file"])

DOWNLOADS = {"in/a.pdf": b"%PDF\0", "in/2026/mars é [1].pdf": "b", "in/2026/c.txt": "c", "in/~d.pdf": "d"}
PROJECT = {
    "in/.git/logs/HEAD": "log",
    "in/.gitignore": "__pycache__/\n",
    "in/app.py": "",
    "in/__pycache__/app.pyc": "a",
    "in/lib/__pycache__/__pycache__/lib.pyc": "b",
    "in/logs/today": "c",
}


def make_service(files, **options):
    return memory_service(files, Options(history_days=7, **options))


def snapshot_files(service):
    """Return the files outside the state and lock directories, by relative path."""
    return {path[1:]: data for path, data in service.fs.snapshot().items() if path.startswith(("/in/", "/out/"))}


def call_tool(service, tool_name, glob, **arguments):
    """Apply glob to the directory `in`. A move or a copy goes to `out`."""
    if tool_name == "delete_file":
        return service.delete_file("in", recursive=True, glob=glob, **arguments)
    return getattr(service, tool_name)("in", "out", glob=glob, **arguments)


@for_each_tool
def test_glob_changes_every_match_in_one_undoable_change(service, working_directory, tool_name):
    create_files(working_directory, DOWNLOADS)
    before = snapshot_directory(working_directory, include_modes=True)
    predicted = assert_success(call_tool(service, tool_name, "*.pdf", dry_run=True))
    assert snapshot_directory(working_directory, include_modes=True) == before
    reply = assert_success(call_tool(service, tool_name, "*.pdf"))
    assert reply["summary"] == predicted["summary"]
    assert list(reply["summary"].items())[-1] == ("matches", 3)
    assert [each | {"status": "applied"} for each in predicted["operations"]] == reply["operations"]
    matches = {"a.pdf": b"%PDF\0", "2026/mars é [1].pdf": b"b", "~d.pdf": b"d", "2026": None}
    assert snapshot_directory("out") == ({} if tool_name == "delete_file" else matches)
    remainder = {"2026": None, "2026/c.txt": b"c"}
    assert snapshot_directory("in") == (matches | remainder if tool_name == "copy_file" else remainder)
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_directory(working_directory, include_modes=True) == before


@pytest.mark.parametrize("glob", ["*.pdf", "/*.pdf", "2026", "*.{pdf,txt},!a.*", "2026/*", "2026/"])
def test_glob_selects_what_search_files_lists(glob):
    service = make_service(DOWNLOADS, roots=["/in"])
    listed_paths = assert_success(service.search_files(".", glob))["files"]
    reply = assert_success(service.delete_file(".", recursive=True, glob=glob))
    expected_paths = ["/in/" + path.removeprefix("./").rstrip("/") for path in listed_paths]
    assert [each["path"] for each in reply["operations"]] == expected_paths


def test_move_into_subdirectory_skips_matches_that_are_already_there():
    service = make_service({"in/a.pdf": "a", "in/pdf/b.pdf": "b"})
    assert assert_success(service.move_file("in", "in/pdf", glob="*.pdf"))["summary"]["matches"] == 1
    assert snapshot_files(service) == {"in/pdf/a.pdf": b"a", "in/pdf/b.pdf": b"b"}
    assert "already in destination" in get_error_details(service.move_file("in", "in/pdf", glob="*.pdf"))["message"]


def test_move_of_directories_skips_the_one_that_contains_destination():
    service = make_service({"in/a/f": "a", "in/old/g": "g"})
    reply = assert_success(service.move_file("in", "in/old/2026", glob="*/"))
    assert snapshot_files(service) == {"in/old/2026/a/f": b"a", "in/old/g": b"g"}
    assert "/in/old was skipped" in reply["warnings"][0]


def test_move_into_parent_directory_moves_every_match():
    service = make_service({"in/sub/a": "a", "in/sub/deep/b": "b"})
    assert_success(service.move_file("in/sub", "in", glob="*"))
    assert snapshot_files(service) == {"in/a": b"a", "in/deep/b": b"b"}


@for_move_and_copy
@pytest.mark.parametrize("nested_path", ["in/sub/sub/a", "in/sub/sub/a/b"])
def test_new_path_at_or_inside_another_match_is_refused_despite_overwrite(tool_name, nested_path):
    service = make_service({"in/sub/a": "outer", nested_path: "inner"})
    result = getattr(service, tool_name)("in/sub", "in", glob="*", overwrite=True)
    assert get_error_kind(result) == "already_exists"
    assert snapshot_files(service) == {"in/sub/a": b"outer", nested_path: b"inner"}


@for_move_and_copy
def test_matches_that_collide_through_symlink_in_destination_are_refused(service, working_directory, tool_name):
    create_files(working_directory, {"in/a/f": "a", "in/b/f": "b", "out/a": None})
    os.symlink("a", "out/b", target_is_directory=True)
    assert get_error_kind(call_tool(service, tool_name, "f", overwrite=True)) == "already_exists"
    assert os.listdir("out/a") == []


class CaseInsensitiveOutput(MemoryFileSystem):
    """Looks up the names in /out without regard to case."""

    def stat(self, path):
        return super().stat(path.lower() if path.startswith("/out/") else path)


@for_move_and_copy
@pytest.mark.parametrize("existing_name", ["other", "a.txt"])
def test_matches_that_differ_in_case_are_refused_where_destination_ignores_case(tool_name, existing_name):
    service = make_service(CaseInsensitiveOutput({"in/A.txt": "1", "in/a.txt": "2", f"out/{existing_name}": ""}))
    before = snapshot_files(service)
    for dry_run in (True, False):
        result = call_tool(service, tool_name, "*", overwrite=True, dry_run=dry_run)
        assert get_error_kind(result) == "already_exists"
    assert snapshot_files(service) == before


@for_move_and_copy
def test_existing_new_paths_are_all_reported_and_are_replaced_with_overwrite(tool_name):
    service = make_service({f"{directory}/{index}": directory for directory in ("in", "out") for index in range(12)})
    before = snapshot_files(service)
    details = get_error_details(call_tool(service, tool_name, "*"))
    assert (details["kind"], details["collision_count"]) == ("already_exists", 12)
    assert "and 2 more. Pass overwrite=true" in details["message"]
    reply = assert_success(call_tool(service, tool_name, "*", overwrite=True))
    assert set(snapshot_files(service).values()) == {b"in"}
    assert_success(service.undo(reply["change_id"]))
    assert snapshot_files(service) == before


@pytest.mark.parametrize(
    ("source", "destination", "glob", "expected_kind"),
    [
        ("in/a.pdf", "out", "*", "not_a_directory"),
        ("in", "in/a.pdf", "*.txt", "not_a_directory"),
        ("in", "in/", "*", "invalid_argument"),
        ("in", "out", "../*", "invalid_argument"),
        ("in", "out", "2026/", "already_exists"),
        ("missing", "out", "*", "not_found"),
    ],
)
def test_move_with_invalid_arguments_changes_nothing(source, destination, glob, expected_kind):
    service = make_service(DOWNLOADS | {"out/2026/kept": ""})
    before = snapshot_files(service)
    assert get_error_kind(service.move_file(source, destination, glob=glob, overwrite=True)) == expected_kind
    assert snapshot_files(service) == before


def test_wildcard_in_path_fails_with_message_that_names_glob():
    assert "as glob" in get_error_details(make_service(DOWNLOADS).delete_file("in/*.pdf"))["message"]


@pytest.mark.parametrize(
    ("glob", "expected_text"),
    [("*.pyc", "include_ignored=true"), ("__pycache__/", "include_ignored=true"), ("*.PY", "another case")],
)
def test_empty_selection_fails_with_its_cause(glob, expected_text):
    details = get_error_details(call_tool(make_service(PROJECT), "delete_file", glob))
    assert details["kind"] == "not_found"
    assert expected_text in details["message"]
    assert "regex" not in details["message"]


def test_glob_with_final_slash_deletes_outermost_directories_and_requires_recursive():
    service = make_service(PROJECT)
    assert get_error_kind(service.delete_file("in", glob="__pycache__/", include_ignored=True)) == "not_empty"
    reply = assert_success(call_tool(service, "delete_file", "__pycache__/", include_ignored=True))
    assert reply["summary"] == {"files_deleted": 2, "directories_deleted": 3, "bytes_deleted": 2, "matches": 2}
    assert set(snapshot_files(service)) == {path for path in PROJECT if "__pycache__" not in path}


def test_skipped_ignored_entries_are_reported_in_warning():
    [warning] = assert_success(call_tool(make_service(PROJECT), "copy_file", "*"))["warnings"]
    assert "__pycache__" in warning


def test_git_directory_is_selected_only_by_glob_that_names_it():
    service = make_service(PROJECT)
    assert_success(call_tool(service, "delete_file", "logs/", include_ignored=True))
    assert set(PROJECT) - set(snapshot_files(service)) == {"in/logs/today"}
    assert_success(call_tool(service, "delete_file", ".git/", include_ignored=True))
    assert "in/.git/logs/HEAD" not in snapshot_files(service)


def test_directory_that_contains_excluded_entry_is_refused():
    service = make_service({"in/build/a.o": "", "in/build/.keep": "", "in/vendor/build/b.o": ""})
    assert get_error_kind(call_tool(service, "delete_file", "build/,!.keep")) == "invalid_argument"
    assert_success(call_tool(service, "delete_file", "build/,!vendor/"))
    assert set(snapshot_files(service)) == {"in/vendor/build/b.o"}


@for_each_tool
def test_matching_symlink_is_changed_itself_and_never_followed(service, working_directory, tool_name):
    create_files(working_directory, {"in": None, "target/a.pdf": "a"})
    os.symlink("../target", "in/link.pdf", target_is_directory=True)
    assert assert_success(call_tool(service, tool_name, "*.pdf"))["summary"]["matches"] == 1
    assert snapshot_directory("target") == {"a.pdf": b"a"}
    assert os.path.islink("in/link.pdf") == (tool_name == "copy_file")
    assert os.path.islink("out/link.pdf") == (tool_name != "delete_file")


@for_move_and_copy
def test_symlink_does_not_overwrite_its_own_target(service, working_directory, tool_name):
    create_files(working_directory, {"in": None, "out/a": "content"})
    os.symlink("../out/a", "in/a")
    assert get_error_kind(call_tool(service, tool_name, "*", overwrite=True)) == "invalid_argument"
    assert snapshot_directory("out") == {"a": b"content"}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@for_move_and_copy
def test_new_directory_is_as_private_as_its_counterpart(service, working_directory, tool_name):
    create_files(working_directory, {"in/private/sub/key": "k"})
    os.chmod("in/private", 0o700)
    assert_success(call_tool(service, tool_name, "key"))
    assert (get_mode("out/private"), get_mode("out/private/sub")) == (0o700, get_mode("in/private/sub"))


@for_each_tool
def test_denied_entries_are_neither_changed_nor_named(tool_name):
    service = make_service({"in/a": "a", "in/sub/secret.pem": "s"}, deny=["*.pem"])
    replies = [call_tool(service, tool_name, glob).data for glob in ("*.pem", "sub/", "*")]
    assert replies[-1]["summary"]["matches"] == 1
    assert "secret" not in to_compact_json(replies)
    assert [path for path in snapshot_files(service) if "secret" in path] == ["in/sub/secret.pem"]


@for_each_tool
def test_failure_on_last_match_restores_the_others(tool_name):
    service = make_service({"in/a": "a", "in/sub/b": "b", "in/z": "z"})
    before = snapshot_files(service)
    renamed_paths = []

    def fail_on_last_match(primitive, path):
        if primitive in ("replace", "link") and path.startswith(("/in/", "/out/")):
            renamed_paths.append(path)
            if len(renamed_paths) == len(before):
                raise OSError(errno.EIO, "Input/output error")

    service.fs.before_call = fail_on_last_match
    assert get_error_kind(call_tool(service, tool_name, "*")) == "io_error"
    assert snapshot_files(service) == before


def test_match_that_becomes_directory_before_lock_is_a_conflict():
    service = make_service({"in/a": "a", "in/b": "b"})

    def replace_match(primitive, _path):
        if primitive == "open_lock_file":
            service.fs.before_call = None
            service.fs.remove("/in/b")
            service.fs.seed({"in/b/new": "new"})

    service.fs.before_call = replace_match
    assert get_error_kind(call_tool(service, "delete_file", "*")) == "conflict"
    assert snapshot_files(service) == {"in/a": b"a", "in/b/new": b"new"}


def test_more_matches_than_limit_are_refused(monkeypatch):
    monkeypatch.setattr(glob_matches, "MAX_GLOB_MATCHES", 2)
    assert get_error_kind(call_tool(make_service(DOWNLOADS), "delete_file", "*.pdf")) == "too_large"


@for_each_tool
def test_reply_is_bounded_and_system_calls_are_linear_in_match_count(tool_name):
    def count_system_calls(file_count):
        service = make_service({f"in/{index % 3}/{index}.pdf": "x" for index in range(file_count)})
        primitives = []
        service.fs.before_call = lambda primitive, _path: primitives.append(primitive)
        reply = assert_success(call_tool(service, tool_name, "*.pdf"))
        assert (reply["summary"]["matches"], len(reply["operations"]), reply["truncated"]) == (file_count, 50, True)
        return len(primitives)

    assert count_system_calls(300) <= 5 * count_system_calls(60)
