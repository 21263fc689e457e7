"""Names a commit's temp files, and removes orphaned ones. The names are a stored format.

A single-step commit has no journal, so the name of its temp file identifies the transaction and the user.
"""

import re
import time
from contextlib import suppress

from ..files.access_policy import TEMP_PREFIX
from ..files.file_tree import remove_tree
from ..files.paths import join_path
from ..ports import FileSystem
from .change_ids import ID_PATTERN
from .locks import LockManager

_SINGLE_STEP_TEMP_NAME = re.compile(rf"{re.escape(TEMP_PREFIX)}(?P<change_id>{ID_PATTERN})-u(?P<uid>\d+)\.tmp")
_CLEANUP_INTERVAL_FACTOR = 200  # so that listing takes at most 0.5% of the time
_MIN_THROTTLED_ENTRIES = 33
_MAX_THROTTLED_DIRECTORIES = 1024


def get_single_step_temp_name(fs: FileSystem, change_id: str) -> str:
    """Return the name of the one temp file of a commit without a journal."""
    return f"{TEMP_PREFIX}{change_id}-u{fs.get_user_directories().uid}.tmp"


def get_staged_name(change_id: str, step_index: int) -> str:
    """Return the name for the new content of a journaled step."""
    return f"{TEMP_PREFIX}{change_id}-{step_index}.new"


def get_backup_name(change_id: str, step_index: int) -> str:
    """Return the name for the old content of a journaled step."""
    return f"{TEMP_PREFIX}{change_id}-{step_index}.old"


class OrphanCleaner:
    """Removes the temp files that this user's killed single-step commits left."""

    def __init__(self, fs: FileSystem, locks: LockManager) -> None:
        self._fs = fs
        self._locks = locks
        self._next_cleanup_times: dict[str, float] = {}

    def remove_orphaned_temp_files(self, directory: str) -> None:
        """Clean `directory`. A large one is cleaned less often, because listing it is slow."""
        start_time = time.monotonic()
        if start_time < self._next_cleanup_times.get(directory, 0):
            return
        try:
            entries = self._fs.list_entries(directory)
        except OSError:
            return
        listing_seconds = time.monotonic() - start_time
        for name, _ in entries:
            if name.startswith(TEMP_PREFIX) and self._is_orphan(name):
                with suppress(OSError):
                    remove_tree(self._fs, join_path(directory, name))
        if len(self._next_cleanup_times) > _MAX_THROTTLED_DIRECTORIES:
            self._next_cleanup_times.clear()
        if len(entries) >= _MIN_THROTTLED_ENTRIES:
            self._next_cleanup_times[directory] = start_time + listing_seconds * _CLEANUP_INTERVAL_FACTOR

    def _is_orphan(self, name: str) -> bool:
        match = _SINGLE_STEP_TEMP_NAME.fullmatch(name)
        if not match or int(match["uid"]) != self._fs.get_user_directories().uid:
            return False
        return not self._locks.is_running(match["change_id"])
