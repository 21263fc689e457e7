"""The contract of the filesystem port. Every adapter runs these tests, so the fake behaves as the disk does."""

import errno
import os
from typing import NamedTuple

import pytest
from pyfakefs.fake_filesystem_unittest import Patcher

from mcp_server_fs.adapters.disk import DiskFileSystem
from mcp_server_fs.adapters.memory import MemoryFileSystem
from mcp_server_fs.domain.ports import NEW_DIRECTORY, NEW_FILE, FileAttributes, FileSystem
from tests.support.platforms import IS_WINE, requires_linux, requires_posix_modes


class Backend(NamedTuple):
    fs: FileSystem
    root_path: str


@pytest.fixture(
    params=["memory", "disk", *(pytest.param(name, marks=requires_linux) for name in ("posix", "pyfakefs"))]
)
def backend(request, tmp_path):
    """An adapter, and an empty directory in it."""
    original_umask = os.umask(0o022)
    if request.param == "memory":
        yield Backend(MemoryFileSystem({"/base": None}), "/base")
    elif request.param == "disk":
        yield Backend(DiskFileSystem(), tmp_path.resolve().as_posix())
    elif request.param == "posix":  # what Linux uses without openat2
        from mcp_server_fs.adapters.disk.posix import PosixFileSystem

        yield Backend(PosixFileSystem(), tmp_path.resolve().as_posix())
    else:
        with Patcher() as patcher:
            patcher.fs.create_dir("/base")
            yield Backend(DiskFileSystem(), "/base")
    os.umask(original_umask)


@pytest.fixture
def root_path(backend):
    return backend.root_path


@pytest.fixture
def fs(backend, root_path):
    """The adapter, with `directory/file` in root_path."""
    backend.fs.mkdir(f"{root_path}/directory", NEW_DIRECTORY)
    backend.fs.create_file(f"{root_path}/directory/file", [b"hello ", memoryview(b"world")], FileAttributes(0o644))
    return backend.fs


@pytest.fixture
def symlink(fs, root_path):
    """The path of a symlink to `directory`."""
    fs.symlink("directory", f"{root_path}/symlink")
    return f"{root_path}/symlink"


def read_bytes(fs, path, offset=0, size=99):
    reader = fs.open(path)
    try:
        return reader.read(offset, size)
    finally:
        reader.close()


def capture_errno(function, *arguments):
    """Assert that function(*arguments) raises OSError, and return its errno."""
    with pytest.raises(OSError) as exception_info:
        function(*arguments)
    return exception_info.value.errno


def test_stat_describes_file_and_directory(fs, root_path):
    file_stat = fs.stat(f"{root_path}/directory/file")
    assert file_stat.kind == "file"
    assert file_stat.size == 11
    assert file_stat.mode == (0o666 if fs.has_windows_paths else 0o644)
    assert file_stat.link_count == 1
    assert fs.stat(f"{root_path}/directory").kind == "directory"
    anchor, _ = fs.split_path(root_path, None)
    assert fs.stat(anchor).kind == "directory"


def test_symlink_is_described_listed_and_removed_without_being_followed(fs, root_path, symlink):
    assert fs.stat(symlink).kind == "symlink"
    assert fs.readlink(symlink) == "directory"
    assert ("symlink", "symlink") in fs.list_entries(root_path)
    assert capture_errno(fs.open, symlink) == errno.ELOOP
    assert capture_errno(fs.create_file, symlink, [b"x"], NEW_FILE) in (errno.EEXIST, errno.ELOOP)
    assert capture_errno(fs.mkdir, symlink, NEW_DIRECTORY) == errno.EEXIST
    assert capture_errno(fs.symlink, "x", symlink) == errno.EEXIST
    assert capture_errno(fs.link, f"{root_path}/directory/file", symlink) == errno.EEXIST
    fs.remove(symlink)
    assert fs.list_entries(root_path) == [("directory", "directory")]


@pytest.mark.parametrize("relative_path", ["missing", "missing/x", "directory/file/x"])
def test_stat_returns_none_for_missing_path(fs, root_path, relative_path):
    assert fs.stat(f"{root_path}/{relative_path}") is None


def test_read_returns_available_bytes_at_any_offset(fs, root_path):
    path = f"{root_path}/directory/file"
    assert read_bytes(fs, path, offset=0, size=5) == b"hello"
    assert read_bytes(fs, path, offset=6, size=99) == b"world"
    assert read_bytes(fs, path, offset=11, size=1) == b""
    assert read_bytes(fs, path, offset=0, size=0) == b""


@pytest.mark.skipif(IS_WINE, reason="Wine cannot rename over an open file")
def test_open_reader_returns_old_content_after_replace(fs, root_path):
    path = f"{root_path}/directory/file"
    reader = fs.open(path)
    fs.create_file(f"{root_path}/new", [b"new"], NEW_FILE)
    fs.replace(f"{root_path}/new", path)
    assert reader.read(0, 99) == b"hello world"
    assert read_bytes(fs, path) == b"new"
    assert fs.stat(f"{root_path}/new") is None
    reader.close()


def test_open_rejects_missing_path_and_directory(fs, root_path):
    assert capture_errno(fs.open, f"{root_path}/missing") == errno.ENOENT
    assert capture_errno(fs.open, f"{root_path}/directory") == errno.EISDIR


def test_list_entries_returns_names_and_kinds_and_rejects_file(fs, root_path):
    assert fs.list_entries(root_path) == [("directory", "directory")]
    assert fs.list_entries(f"{root_path}/directory") == [("file", "file")]
    assert capture_errno(fs.list_entries, f"{root_path}/directory/file") == errno.ENOTDIR


def test_read_headers_continues_after_missing_file(fs, root_path):
    error, header = fs.read_headers(f"{root_path}/directory", ["missing", "file"], 5)
    assert error.errno == errno.ENOENT
    assert header == b"hello"


def test_read_headers_yields_error_for_each_name_in_missing_directory(fs, root_path):
    assert [error.errno for error in fs.read_headers(f"{root_path}/missing", ["a", "b"], 5)] == [errno.ENOENT] * 2


def test_read_headers_does_not_follow_symlink_to_directory(fs, symlink):
    assert [error.errno for error in fs.read_headers(symlink, ["file"], 5)] == [errno.ELOOP]


@pytest.mark.parametrize(
    "call_primitive",
    [
        pytest.param(lambda fs, symlink: fs.stat(f"{symlink}/file"), id="stat"),
        pytest.param(lambda fs, symlink: fs.open(f"{symlink}/file"), id="open"),
        pytest.param(lambda fs, symlink: fs.list_entries(symlink), id="list_entries"),
        pytest.param(lambda fs, symlink: fs.create_file(f"{symlink}/new", [], NEW_FILE), id="create"),
        pytest.param(lambda fs, symlink: fs.mkdir(f"{symlink}/new", NEW_DIRECTORY), id="mkdir"),
        pytest.param(lambda fs, symlink: fs.remove(f"{symlink}/file"), id="remove"),
        pytest.param(lambda fs, symlink: fs.replace(f"{symlink}/file", f"{symlink}/new"), id="replace"),
        pytest.param(lambda fs, symlink: fs.link(f"{symlink}/file", f"{symlink}/new"), id="link"),
    ],
)
def test_primitive_fails_with_eloop_when_parent_is_symlink(fs, root_path, symlink, call_primitive):
    assert capture_errno(call_primitive, fs, symlink) == errno.ELOOP
    assert fs.list_entries(f"{root_path}/directory") == [("file", "file")]


def test_creating_entry_fails_when_path_exists(fs, root_path):
    path = f"{root_path}/directory/file"
    assert capture_errno(fs.create_file, path, [b"x"], NEW_FILE) == errno.EEXIST
    assert capture_errno(fs.mkdir, path, NEW_DIRECTORY) == errno.EEXIST
    assert capture_errno(fs.link, f"{root_path}/directory/file", path) == errno.EEXIST


@requires_posix_modes
def test_create_and_mkdir_apply_explicit_attributes_regardless_of_umask(fs, root_path):
    fs.create_file(f"{root_path}/new_file", [b"x"], FileAttributes(0o767, modified_ns=10**18))
    fs.mkdir(f"{root_path}/new_directory", FileAttributes(0o777))
    assert fs.stat(f"{root_path}/new_file").mode == 0o767
    assert fs.stat(f"{root_path}/new_file").modified_ns == 10**18
    assert fs.stat(f"{root_path}/new_directory").mode == 0o777


def test_hard_link_retains_content_after_source_is_removed(fs, root_path):
    fs.link(f"{root_path}/directory/file", f"{root_path}/hard_link")
    assert fs.stat(f"{root_path}/hard_link").link_count == 2
    fs.remove(f"{root_path}/directory/file")
    assert read_bytes(fs, f"{root_path}/hard_link") == b"hello world"


def test_replace_moves_directory_contents_and_rmdir_requires_empty_directory(fs, root_path):
    assert capture_errno(fs.rmdir, f"{root_path}/directory") == errno.ENOTEMPTY
    fs.replace(f"{root_path}/directory", f"{root_path}/moved")
    fs.sync([root_path, f"{root_path}/moved/file"])
    fs.remove(f"{root_path}/moved/file")
    fs.rmdir(f"{root_path}/moved")
    assert fs.list_entries(root_path) == []


def test_split_path_preserves_parent_components_and_expands_only_tilde(fs):
    if fs.has_windows_paths:
        pytest.skip("Windows resolves .. before symlinks")
    assert fs.split_path("a/./../b//c/", "/base") == ("/", ["base", "a", "..", "b", "c"])
    assert fs.split_path("$HOME", "/") == ("/", ["$HOME"])
    _, components = fs.split_path("~/x", "/base")
    assert "/" + "/".join(components) == f"{fs.get_user_directories().home.rstrip('/')}/x"


@pytest.mark.parametrize("backend", ["memory", "disk"], indirect=True)  # pyfakefs does not implement locks.
def test_try_acquire_fails_while_another_lock_file_holds_conflicting_lock(fs, root_path):
    exclusive = True
    shared = False
    first_lock_file = fs.open_lock_file(f"{root_path}/lock")
    second_lock_file = fs.open_lock_file(f"{root_path}/lock")
    assert first_lock_file.try_acquire(1, exclusive) is True
    assert first_lock_file.try_acquire(2, shared) is True
    assert second_lock_file.try_acquire(1, shared) is False
    assert second_lock_file.try_acquire(2, exclusive) is False
    assert second_lock_file.try_acquire(2, shared) is True
    assert second_lock_file.try_acquire(3, exclusive) is True
    first_lock_file.close()
    assert second_lock_file.try_acquire(1, exclusive)
    second_lock_file.close()


@requires_posix_modes
def test_change_mode_sets_mode_of_unreadable_file(fs, root_path):
    path = f"{root_path}/directory/file"
    for mode in (0, 0o750):
        fs.change_mode(path, mode)
        assert fs.stat(path).mode == mode
    assert not fs.is_on_read_only_mount(path)
