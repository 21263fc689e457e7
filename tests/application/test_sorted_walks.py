"""Sorted listings, modified_since and duplicates."""

import os
import time

import pytest

from mcp_server_fs import Options, core
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.files import create_files
from tests.support.results import assert_success, collect_pages, get_error_kind

TREE = {
    "/.gitignore": "*.o\n",
    "/big/a.txt": "a" * 100,
    "/big/deep/b.txt": "b" * 200,
    "/big/deep/ignored.o": "o" * 1000,
    "/big.txt": "c" * 150,
    "/empty": None,
}


class RecordingFileSystem(MemoryFileSystem):
    def __init__(self, files):
        super().__init__(files)
        self.opened_paths = []

    def open(self, path):
        self.opened_paths.append(path)
        return super().open(path)


def set_modification_times(time_by_path):
    for path, timestamp in time_by_path.items():
        os.utime(path, (timestamp, timestamp))


def test_list_directory_by_size_gives_directories_totals_that_include_ignored_files():
    service = memory_service(TREE)
    expected = [
        ["big", "directory", 1300],
        ["big/deep", "directory", 1200],
        ["big.txt", "file", 150],
        ["big/a.txt", "file", 100],
        [".gitignore", "file", 4],
        ["empty", "directory", 0],
    ]
    assert assert_success(service.list_directory("/", 2, sort="size"))["entries"] == expected
    pages = collect_pages(service.list_directory, "entries", path="/", depth=2, sort="size", max_chars=1)
    assert pages == [[entry] for entry in expected]


def test_directory_total_excludes_denied_files():
    service = memory_service({"/d/a.txt": "a", "/d/key.pem": "secret"}, Options(deny=["*.pem"]))
    assert assert_success(service.list_directory("/", sort="size"))["entries"] == [["d", "directory", 1]]


def test_list_directory_by_newest_gives_directory_time_of_its_newest_file(working_directory):
    create_files(working_directory, {"old/deep/a": "aa", "new/deep/b": "b", "new/c": "c", "middle": "mmm"})
    set_modification_times({"old/deep/a": 86400, "new/c": 86400, "middle": 2 * 86400, "new/deep/b": 3 * 86400})
    assert assert_success(core.list_directory(sort="newest"))["entries"] == [
        ["new", "directory", 2, "1970-01-04T00:00:00Z"],
        ["middle", "file", 3, "1970-01-03T00:00:00Z"],
        ["old", "directory", 2, "1970-01-02T00:00:00Z"],
    ]


@pytest.mark.parametrize("sort", ["name", "size"])
def test_list_directory_shows_symlink_target_and_does_not_follow_it(sort):
    service = memory_service({"/d/a": "a", "/other/b": "b" * 50})
    service.fs.symlink("../other", "/d/link")
    assert ["link", "symlink", "../other"] in assert_success(service.list_directory("/d", sort=sort))["entries"]
    assert ["d", "directory", 1] in service.list_directory("/", sort="size").data["entries"]


def test_search_files_by_size_returns_largest_first_with_sizes():
    service = memory_service(TREE)
    reply = assert_success(service.search_files("/", "*.txt", sort="size"))
    assert reply["files"] == ["big/deep/b.txt", "big.txt", "big/a.txt"]
    assert reply["sizes"] == [200, 150, 100]
    assert service.search_files("/", "*/", sort="size").data["sizes"] == [1300, 1200, 0]


@pytest.mark.parametrize("sort", ["name", "newest"])
@pytest.mark.parametrize(
    ("modified_since", "expected_files"),
    [
        ("30m", []),
        ("24h", ["a"]),
        ("2 weeks", ["a", "b"]),
        ("2001-09-09T01:46:40Z", ["a", "b", "c"]),
        ("2001-09-09T03:46:41+02:00", ["a", "b"]),
        ("2001-09-01", ["a", "b", "c"]),
    ],
)
def test_search_files_selects_files_modified_since(working_directory, sort, modified_since, expected_files):
    create_files(working_directory, dict.fromkeys("abc", ""))
    set_modification_times({"a": time.time() - 3600, "b": time.time() - 3 * 86400, "c": 10**9})
    assert assert_success(core.search_files(modified_since=modified_since, sort=sort))["files"] == expected_files


@pytest.mark.parametrize("modified_since", ["24", "3M", "soon", "2024-13-01", 24])
def test_search_files_rejects_invalid_modified_since(modified_since):
    assert get_error_kind(memory_service().search_files("/", "*", modified_since=modified_since)) == "invalid_argument"


def test_search_files_groups_duplicates_and_opens_only_files_of_equal_size():
    large = "x" * 10_000
    files = {"/a": large + "1", "/d/a": large + "1", "/b": large + "2", "/s1": "s", "/s2": "s", "/t": "t", "/u": "uu"}
    fs = RecordingFileSystem(files)
    fs.symlink("s", "/link")
    service = memory_service(fs)
    groups = assert_success(service.search_files("/", duplicates=True))["duplicates"]
    assert "/u" not in fs.opened_paths
    assert groups == [
        {"size": 10_001, "version": service.get_file_info("/a").data["version"], "files": ["a", "d/a"]},
        {"size": 1, "version": service.get_file_info("/s1").data["version"], "files": ["s1", "s2"]},
    ]


@pytest.mark.parametrize(("max_chars", "walk_seconds"), [(300, 20), (20_000, 1e-9)])
def test_duplicates_pages_contain_every_file_once(max_chars, walk_seconds):
    files = {f"/{size}{letter}{copy}": letter * size for size in range(4) for letter in "ab" for copy in range(3)}
    service = memory_service(files, Options(walk_seconds=walk_seconds))
    pages = collect_pages(service.search_files, "duplicates", path="/", duplicates=True, max_chars=max_chars)
    assert len(pages) > 1
    assert sorted("/" + path for page in pages for group in page for path in group["files"]) == sorted(files)
