"""The private directory that contains journals, history and the lock file."""

import errno
import logging
from contextlib import suppress

from ..files.file_tree import scan_tree, write_tree
from ..files.paths import get_basename, get_parent, is_anchor, join_path
from ..ports import PRIVATE_DIRECTORY, FileSystem
from .change_ids import generate_id

QUARANTINE_DIRECTORY = "set-aside"

_GROUP_OR_OTHER_WRITABLE = 0o022
_MAX_LABEL_CHARS = 50

logger = logging.getLogger("mcp_server_fs")


class NewerFormatError(Exception):
    """A stored record is in the format of a newer release. It must stay where that release finds it."""


def ensure_owned_directory(fs: FileSystem, path: str, *, private: bool = True) -> str:
    """Create `path` if necessary, and return it. Raise if another user owns it or, with `private`, can write to it."""
    stat = fs.stat_access(path)
    if stat is None:
        missing = [path]
        while not is_anchor(get_parent(missing[-1])) and not fs.stat(get_parent(missing[-1])):
            missing.append(get_parent(missing[-1]))
        for directory in reversed(missing):
            with suppress(FileExistsError):
                fs.mkdir(directory, PRIVATE_DIRECTORY)
        fs.sync([get_parent(directory) for directory in missing])
        stat = fs.stat_access(path)
    if not stat or stat.kind != "directory" or stat.uid != fs.get_user_directories().uid:
        raise PermissionError(errno.EACCES, "it is not a directory that this user owns")
    if private and stat.mode & _GROUP_OR_OTHER_WRITABLE:
        raise PermissionError(errno.EACCES, "other users can write to it")
    return path


class StateDirectory:
    """Access to the subdirectories of `path`. Nothing is created until it is needed."""

    def __init__(self, fs: FileSystem, path: str) -> None:
        self.fs = fs
        self.path = path

    def ensure_subdirectory(self, name: str) -> str:
        """Return the path of a private subdirectory, creating it if necessary."""
        return ensure_owned_directory(self.fs, join_path(self.path, name))

    def list_names(self, subdirectory: str) -> list[str]:
        """Return the names in `subdirectory`, or none if it is missing or cannot be trusted."""
        try:
            names = [name for name, _ in self.fs.list_entries(join_path(self.path, subdirectory))]
            if names:
                self.ensure_subdirectory(subdirectory)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP):
                raise
            return []
        return names

    def quarantine_backup(self, backup_path: str, file_name: str) -> str:
        """Quarantine the old content of a file that a rollback must not restore, and return the report."""
        reason = "A file was written after a change to it was interrupted, so its old content was not restored."
        return self.quarantine_entry(backup_path, reason, file_name)

    def quarantine_entry(self, path: str, reason: str, label: str = "") -> str:
        """Move `path` to where a person can inspect it, and return a report that starts with `reason`."""
        directory = self.ensure_subdirectory(QUARANTINE_DIRECTORY)
        name = f"{generate_id(self.fs)}-{(label or get_basename(path))[-_MAX_LABEL_CHARS:]}"
        destination = join_path(directory, name)
        try:
            self.fs.replace(path, destination)
            self.fs.sync([directory, get_parent(path)])
        except OSError as error:
            stat = self.fs.stat(path)
            if error.errno != errno.EXDEV or not stat:
                raise
            written = write_tree(self.fs, destination, scan_tree(self.fs, path, stat))
            self.fs.sync([*written.unsynced_paths, directory])
        logger.warning("%s It was moved to %r.", reason, destination)
        return f"{reason} It was moved to {directory}."
