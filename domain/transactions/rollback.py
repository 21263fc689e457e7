"""Reverts an incomplete commit, and removes a finished commit's temp files.

A rollback uses renames and rewrites existing blocks, so it works on a full disk. It can be interrupted
and repeated any number of times.
"""

import errno
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..files.access_policy import is_temp_name
from ..files.file_io import iter_file_chunks
from ..files.file_tree import hash_path, remove_tree
from ..files.paths import get_basename, get_parent, iter_ancestors
from ..ports import FileStat, FileSystem
from .in_place import revert_append, revert_overwrite
from .journal import Journal, JournalEntry, get_temp_paths
from .mode_change import revert_mode
from .state_directory import StateDirectory


class RollbackResult(NamedTuple):
    """The outcome of `roll_back`."""

    reports: list[str]
    errors_by_path: dict[str, OSError]  # the paths that could not be restored


def roll_back(state: StateDirectory, entries: Sequence[JournalEntry]) -> RollbackResult:
    """Revert the steps of `entries` that were applied. A file that has been written since is left as it is."""
    reverter = _StepReverter(state)
    errors_by_path: dict[str, OSError] = {}
    blocked_paths: set[str] = set()
    for entry in reversed(entries):
        # An earlier step on a failed path must wait, or it would mistake that path's content for another program's.
        has_failed_ancestor = errors_by_path and any(path in errors_by_path for path in iter_ancestors(entry.path))
        if entry.path in blocked_paths or has_failed_ancestor:
            errors_by_path.setdefault(entry.path, next(iter(errors_by_path.values())))
            continue
        try:
            reverter.revert_entry(entry)
        except OSError as error:
            errors_by_path[entry.path] = error
            blocked_paths.update([entry.path, entry.source, *iter_ancestors(entry.path)])
    return RollbackResult(reverter.reports, errors_by_path)


def get_move_fingerprint(stat: FileStat) -> str:
    """Return what identifies a moved entry on a filesystem whose inode numbers change."""
    return f"{stat.kind}:{stat.size}:{stat.modified_ns}"


def sync_existing_directories(fs: FileSystem, directories: Sequence[str]) -> None:
    """Sync those of `directories` that exist."""
    fs.sync([directory for directory in directories if (stat := fs.stat(directory)) and stat.kind == "directory"])


def remove_temp_files(
    fs: FileSystem, entries: Sequence[JournalEntry], journal: Journal | None, unsynced_directories: Sequence[str] = ()
) -> None:
    """Remove the temp files of `entries`, and then the `journal`, which must be marked done.

    With a journal, `unsynced_directories` are synced in the same batch as those of the temp files.
    """
    if journal:
        journal.sync()  # otherwise a power failure could restore a journal whose backups are gone
    temp_paths = get_temp_paths(entries)
    fs.run_concurrently(partial(remove_tree, fs), temp_paths)
    if journal:
        sync_existing_directories(fs, [*dict.fromkeys(map(get_parent, temp_paths)), *unsynced_directories])
        journal.remove()


class _StepReverter:
    def __init__(self, state: StateDirectory) -> None:
        self._state = state
        self._fs = state.fs
        self.reports: list[str] = []

    def revert_entry(self, entry: JournalEntry) -> None:
        if entry.type == "mkdir":
            self._revert_mkdir(entry)
        elif entry.type == "rmdir":
            self._revert_rmdir(entry)
        elif entry.type == "overwrite":
            self.reports += revert_overwrite(self._state, entry)
        elif entry.type == "append":
            self.reports += revert_append(self._fs, entry, b"".join(iter_file_chunks(self._fs, entry.staged)))
        elif entry.type == "chmod":
            revert_mode(self._fs, entry)
        elif entry.type == "move":
            self._revert_move(entry)
        elif entry.type == "put" and not entry.backup:
            self._revert_creation(entry)
        elif self._fs.stat(entry.backup) and not (entry.staged and self._fs.stat(entry.staged)):
            self._restore_backup(entry)

    def _revert_mkdir(self, entry: JournalEntry) -> None:
        stat = self._fs.stat(entry.path)
        if stat and stat.kind == "directory" and not self._fs.list_entries(entry.path):
            # Otherwise a power failure could return the entries that were moved out to an unlinked directory.
            self._fs.sync([entry.path])
            self._fs.rmdir(entry.path)

    def _revert_rmdir(self, entry: JournalEntry) -> None:
        if not self._fs.stat(entry.path) and self._fs.stat(entry.backup):
            self._try_rename(entry.backup, entry.path)
        # Otherwise a power failure could leave the restored entries in the backup, which is then deleted.
        sync_existing_directories(self._fs, [get_parent(entry.path)])

    def _revert_move(self, entry: JournalEntry) -> None:
        stat = self._fs.stat(entry.path)
        if not stat:
            return
        if is_temp_name(get_basename(entry.path)) or is_temp_name(get_basename(entry.source)):
            # Half of a case-only rename. Reverting both halves is right whether or not they were applied.
            self._try_rename(entry.path, entry.source)
        elif not self._fs.stat(entry.source) and (
            stat.inode == entry.inode or get_move_fingerprint(stat) == entry.digest
        ):
            self._try_rename(entry.path, entry.source)

    def _revert_creation(self, entry: JournalEntry) -> None:
        staged = self._fs.stat(entry.staged)
        current = self._fs.stat(entry.path)
        if current and (not staged or staged.inode == current.inode) and self._has_new_content(entry):
            if staged:
                self._fs.remove(entry.path)
            else:
                self._fs.replace(entry.path, entry.staged)

    def _restore_backup(self, entry: JournalEntry) -> None:
        current_digest = hash_path(self._fs, entry.path)
        expected_digest = entry.digest if entry.type == "put" else None
        if current_digest == expected_digest and self._try_rename(entry.backup, entry.path):
            return
        if current_digest != hash_path(self._fs, entry.backup):
            self.reports.append(self._state.quarantine_backup(entry.backup, get_basename(entry.path)))

    def _has_new_content(self, entry: JournalEntry) -> bool:
        return bool(entry.digest) and hash_path(self._fs, entry.path) == entry.digest

    def _try_rename(self, source: str, path: str) -> bool:
        """Return False if the parent of `path` no longer exists."""
        try:
            self._fs.replace(source, path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                raise
            return False
        return True
