"""The undo history: one pack per change in `history/`, bounded by age and total size."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..errors import FileError
from ..files.file_tree import remove_tree
from ..files.paths import join_path
from .change_ids import ID_PATTERN, get_timestamp
from .diff_store import DiffStore
from .journal import DRAFT_RECORD_EXTENSION, JOURNAL_DIRECTORY, get_journal_directory, list_unfinished_ids
from .locks import LockManager
from .pack_format import UndoRecord, read_record
from .state_directory import QUARANTINE_DIRECTORY, NewerFormatError, StateDirectory

BackgroundRunner = Callable[[Callable[[], None]], None]

_DIRECTORY_NAME = "history"
# Release 0.3 quarantines a `.pack` of a newer format, and ignores other names. Its drafts end in `.tmp`.
_PACK_EXTENSION = ".undo"
_FORMAT_1_PACK_EXTENSION = ".pack"
_FILE_NAME = re.compile(rf"(?P<change_id>{ID_PATTERN})\.(?P<extension>undo|pack|tmp)")
_MIN_FILE_BYTES = 4096  # what even the shortest pack occupies on disk
_PRUNE_INTERVAL_SECONDS = 300
_SECONDS_PER_DAY = 86400


class RetentionPolicy(NamedTuple):
    """How long, and up to what total size, undo records are retained."""

    days: float
    max_bytes: int

    @property
    def enabled(self) -> bool:
        """Whether changes are recorded at all."""
        return self.days > 0 and self.max_bytes > 0


class StoredRecord(NamedTuple):
    """An undo record, and the pack that holds its backups."""

    change_id: str
    record: UndoRecord
    pack_path: str


class HistoryStore:
    """Lists, reads, prunes and purges undo records. Saved diffs, which also quote old content, go with them."""

    def __init__(
        self,
        state: StateDirectory,
        locks: LockManager,
        retention: RetentionPolicy,
        diff_store: DiffStore,
        run_in_background: BackgroundRunner,
    ) -> None:
        self.state = state
        self.retention = retention
        self._directory = join_path(state.path, _DIRECTORY_NAME)
        self._fs = state.fs
        self._locks = locks
        self.diff_store = diff_store
        self._run_in_background = run_in_background
        self._prune_lock = threading.Lock()
        self._last_prune_time = 0.0
        self._bytes_since_prune = 0

    def ensure_directories(self) -> None:
        """Create the directories for a draft and its pack if necessary, and raise unless they are private."""
        self.state.ensure_subdirectory(_DIRECTORY_NAME)
        self.state.ensure_subdirectory(JOURNAL_DIRECTORY)

    def get_draft_path(self, change_id: str) -> str:
        """Return the path of a pack until its commit point. It is among the journals, where recovery looks."""
        return join_path(get_journal_directory(self.state), change_id + DRAFT_RECORD_EXTENSION)

    def finalize_draft(self, change_id: str) -> str:
        """Move a draft into the history, and return the directory to sync."""
        self._fs.replace(self.get_draft_path(change_id), join_path(self._directory, change_id + _PACK_EXTENSION))
        return self._directory

    def list_change_ids(self) -> list[str]:
        """Return the id of every committed change that has not expired, newest first."""
        # Format 1 packs precede their commit point.
        unfinished_ids = list_unfinished_ids(self.state)
        change_ids = [
            match["change_id"]
            for match in filter(None, map(_FILE_NAME.fullmatch, self.state.list_names(_DIRECTORY_NAME)))
            if match["extension"] == "undo"
            or (match["extension"] == "pack" and match["change_id"] not in unfinished_ids)
        ]
        min_timestamp = self._get_min_timestamp()
        return sorted((each for each in change_ids if get_timestamp(each) >= min_timestamp), reverse=True)

    def read_record(self, change_id: str) -> StoredRecord | None:
        """Return a change's record, or None if there is none. A damaged pack is quarantined, and raises."""
        if not re.fullmatch(ID_PATTERN, change_id) or get_timestamp(change_id) < self._get_min_timestamp():
            return None
        pack_path = next(filter(self._fs.stat, self._get_pack_paths(change_id)), None)
        if pack_path is None:
            return None
        self.state.ensure_subdirectory(_DIRECTORY_NAME)
        try:
            return StoredRecord(change_id, read_record(self._fs, pack_path), pack_path)
        except FileNotFoundError:
            return None
        except NewerFormatError:
            message = f"The undo record of change {change_id} was written by a newer release. Use that to undo it."
            raise FileError("damaged_record", message) from None
        except ValueError:
            reason = f"The undo record of change {change_id} is damaged, and was not used."
            raise FileError("damaged_record", self.state.quarantine_entry(pack_path, reason)) from None

    def delete_record(self, change_id: str) -> None:
        """Delete a change's pack or its draft, if either exists."""
        for path in (self.get_draft_path(change_id), *self._get_pack_paths(change_id)):
            with suppress(FileNotFoundError, NotADirectoryError):
                self._fs.remove(path)

    def record_added_bytes(self, byte_count: int) -> None:
        """Account for a new pack."""
        self._bytes_since_prune += max(byte_count, _MIN_FILE_BYTES)

    def prune_if_due(self) -> None:
        """Start deleting expired records and diffs in the background, unless that was done recently."""
        if self._is_prune_due() and not self._prune_lock.locked():
            with suppress(RuntimeError):  # no thread can start, so it stays due
                self._run_in_background(self._prune_while_due)

    def purge_records(self) -> int:
        """Delete every record, quarantined file and saved diff, and return the number of changes deleted."""
        change_count = 0
        for subdirectory in (_DIRECTORY_NAME, QUARANTINE_DIRECTORY):
            for name in self.state.list_names(subdirectory):
                match = _FILE_NAME.fullmatch(name) if subdirectory == _DIRECTORY_NAME else None
                is_draft = match is not None and match["extension"] == "tmp"
                if not (match and is_draft and self._locks.is_running(match["change_id"])):
                    remove_tree(self._fs, join_path(self.state.path, f"{subdirectory}/{name}"))
                    change_count += bool(match and not is_draft)
        self.diff_store.delete_diffs(only_expired=False)
        return change_count

    def _get_pack_paths(self, change_id: str) -> list[str]:
        return [join_path(self._directory, change_id + each) for each in (_PACK_EXTENSION, _FORMAT_1_PACK_EXTENSION)]

    def _get_min_timestamp(self) -> float:
        return self._fs.now_ns() / 1e9 - self.retention.days * _SECONDS_PER_DAY

    def _is_prune_due(self) -> bool:
        is_overdue = self._fs.now_ns() / 1e9 > self._last_prune_time + _PRUNE_INTERVAL_SECONDS
        return is_overdue or self._bytes_since_prune > self.retention.max_bytes // 16

    def _prune_while_due(self) -> None:
        with self._prune_lock, suppress(OSError):
            while self._is_prune_due():
                self._bytes_since_prune = 0
                self._last_prune_time = self._fs.now_ns() / 1e9
                self.diff_store.delete_diffs(only_expired=True)
                if self.retention.enabled:  # otherwise the records are those of other services
                    self._delete_expired_records()

    def _delete_expired_records(self) -> None:
        min_timestamp = self._get_min_timestamp()
        total_bytes = 0
        for name in sorted(self.state.list_names(_DIRECTORY_NAME), reverse=True):
            path = join_path(self._directory, name)
            match = _FILE_NAME.fullmatch(name)
            stat = match and self._fs.stat(path)
            if not match or not stat:
                continue
            is_expired = True
            if match["extension"] != "tmp":
                is_newest = not total_bytes  # its backups fit, so only the pack's own overhead can exceed the limit
                total_bytes += max(stat.size, _MIN_FILE_BYTES)
                exceeds_size = total_bytes > self.retention.max_bytes and not is_newest
                is_expired = exceeds_size or get_timestamp(match["change_id"]) < min_timestamp
            if is_expired and not self._locks.is_running(match["change_id"]):
                with suppress(FileNotFoundError):
                    self._fs.remove(path)
