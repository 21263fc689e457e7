"""Predicts whether the system will permit a step, without writing."""

import time
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import FileError, make_not_a_file_error
from ..files.file_tree import FileTree, TreeEntry
from ..files.paths import get_parent, iter_ancestors, join_path
from ..ports import FileStat, FileSystem

_STICKY_BIT = 0o1000
_ROOT_UID = 0
_WRITER_RETRY_DELAYS_SECONDS = (0.002, 0.01, 0.05)  # a program that is saving the file closes it soon


class _Mount(NamedTuple):
    mount_point: str | None
    device: int | None


class Preconditions:
    """The checks of one change. Each raises the FileError that the step would otherwise fail with."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs
        self._uid = fs.get_user_directories().uid
        self._writable_directories: dict[str, FileStat | None] = {}
        self._mount_by_directory: dict[str, _Mount] = {}

    def add_writable_directory(self, directory: str) -> None:
        """Record that an earlier step creates `directory`, or makes it writable."""
        self._writable_directories[directory] = None

    def check_directory_writable(self, directory: str) -> None:
        """Check that entries can be added to `directory`."""
        if directory not in self._writable_directories:
            if not self._fs.is_writable(directory):
                raise FileError("permission_denied", f"The directory {directory} is not writable for this user.")
            self._writable_directories[directory] = self._fs.stat(directory)

    def check_file_writable(self, path: str, entry: TreeEntry) -> None:
        """Reject a read-only file. A rename would otherwise bypass its permissions."""
        if entry.kind == "file" and not self._fs.is_writable(path):
            raise FileError("permission_denied", f"{path} is read-only for this user.")

    def check_mode_changeable(self, path: str, stat: FileStat) -> None:
        """Check that this user can chmod `path`."""
        if self._uid not in (stat.uid, _ROOT_UID):
            raise FileError("permission_denied", f"Only the owner of {path} can change its mode.")
        if self._fs.is_on_read_only_mount(path):
            raise FileError("permission_denied", f"{path} is on a read-only filesystem.")

    def check_unlinkable(self, path: str, stat: FileStat) -> None:
        """Check that the name `path` can be removed, renamed or replaced."""
        directory = get_parent(path)
        self.check_directory_writable(directory)
        directory_stat = self._writable_directories[directory]
        is_other_device = directory_stat and stat.kind == "directory" and stat.device != directory_stat.device
        if is_other_device or path in self._mount_points:
            raise FileError("protected", f"Another filesystem is mounted at {path}.")
        is_sticky = directory_stat and directory_stat.mode & _STICKY_BIT
        if directory_stat and is_sticky and self._uid not in (stat.uid, directory_stat.uid, _ROOT_UID):
            raise FileError("permission_denied", f"{path} belongs to another user, and its directory is sticky.")

    def check_not_immutable(self, path: str, stat: FileStat) -> None:
        """Reject a file or directory that is immutable or append-only."""
        if stat.kind in ("file", "directory") and self._fs.is_immutable(path):
            raise FileError("permission_denied", f"{path} has the immutable or the append-only flag.")

    def check_removable(self, path: str, tree: FileTree, *, can_chmod: bool = False) -> None:
        """Check every entry of the `tree` at `path`. With `can_chmod`, this user's own directories can be read-only."""
        for entry in tree:
            raise_if_cancelled()
            entry_path = join_path(path, entry.name)
            if entry.stat:
                self.check_unlinkable(entry_path, entry.stat)
                self.check_not_immutable(entry_path, entry.stat)
                if can_chmod and entry.kind == "directory" and entry.stat.uid == self._uid:
                    self._writable_directories[entry_path] = entry.stat

    def check_movable_by_copy(self, path: str, tree: FileTree) -> None:
        """Check that the `tree` at `path` can be copied and then removed, with nothing lost."""
        self.check_removable(path, tree)
        for entry in tree:
            if entry.kind == "other":
                raise make_not_a_file_error(join_path(path, entry.name), entry.kind)
        check_not_in_use(self._fs, get_file_paths(path, tree))

    def is_same_mount(self, source: str, path: str) -> bool:
        """Return whether a rename from `source` to `path`, whose parents may not exist yet, stays in one mount."""
        return self._find_mount(get_parent(source)) == self._find_mount(get_parent(path))

    @cached_property
    def _mount_points(self) -> Collection[str]:
        return self._fs.list_mount_points()

    def _find_mount(self, directory: str) -> _Mount:
        if directory not in self._mount_by_directory:
            directories = (directory, *iter_ancestors(directory))
            stats = filter(None, map(self._fs.stat, directories))
            self._mount_by_directory[directory] = _Mount(
                mount_point=next((each for each in directories if each in self._mount_points), None),
                device=next((stat.device for stat in stats if stat.kind == "directory"), None),
            )
        return self._mount_by_directory[directory]


def get_file_paths(root_path: str, tree: FileTree) -> list[str]:
    """Return the paths of the regular files of the `tree` at `root_path`."""
    return [join_path(root_path, entry.name) for entry in tree if entry.kind == "file"]


def check_not_in_use(fs: FileSystem, paths: Sequence[str]) -> None:
    """Raise if a process has one of `paths` open for writing, because its later writes would be lost.

    On Windows, a reader can prevent the change too.
    """
    for path in paths:
        delays = iter(_WRITER_RETRY_DELAYS_SECONDS)
        while (writers := fs.get_writers(path)) not in ("none", "unknown"):
            if writers == "blocking":
                raise FileError("in_use", f"Another program has {path} open. Close it there, and try again.")
            delay_seconds = next(delays, None)
            if delay_seconds is None:
                raise FileError(
                    "in_use",
                    f"A process has {path} open for writing, and this change would lose its later writes. Close it "
                    "there first. To add lines to a log, use insert_file with at_end=true.",
                )
            time.sleep(delay_seconds)
