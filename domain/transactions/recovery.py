"""Finishes what processes that died during a commit left: it rolls back journals, and resolves draft undo records."""

import logging
from contextlib import suppress

from ..cancellation import ignore_cancellation
from ..errors import FileError, to_file_error
from ..files.access_policy import AccessPolicy
from .changeset import ChangeSet
from .history import HistoryStore
from .journal import Journal, get_changed_directories, list_unfinished_ids
from .locks import LockManager, LockSet, build_lock_set, locks_conflict
from .pack_format import read_record
from .rollback import remove_temp_files, roll_back, sync_existing_directories
from .state_directory import NewerFormatError, StateDirectory
from .undo_planner import plan_undo

logger = logging.getLogger("mcp_server_fs")


class Recovery:
    """Crash recovery for one state directory."""

    def __init__(self, state: StateDirectory, locks: LockManager, history: HistoryStore, policy: AccessPolicy) -> None:
        self._state = state
        self._locks = locks
        self._history = history
        self._policy = policy

    def find_incomplete_changes(self) -> list[str]:
        """Return the ids of the unfinished changes whose transaction is no longer running."""
        stopped_ids = {each for each in list_unfinished_ids(self._state) if not self._locks.is_running(each)}
        if not stopped_ids:
            return []
        # Listed again, because a transaction may have finished normally since the first listing.
        return [each for each in list_unfinished_ids(self._state) if each in stopped_ids]

    def recover_change(self, change_id: str, requested_locks: LockSet) -> list[str]:
        """Recover one change, and return the reports. A failure raises only if it affects `requested_locks`."""
        journal_locks: LockSet | None = None
        try:
            journal = Journal.find_existing(self._state, change_id)
            record = journal.read()
            entries = record.entries if record else ()
            paths = [path for entry in entries for path in (entry.path, entry.source) if path]
            journal_locks = build_lock_set(paths)
            if root := next(filter(None, map(self._policy.find_read_only_root, paths)), None):
                raise FileError(
                    "permission_denied", f"It affects the read-only root {root}. Start the service that made it."
                )
            # The transaction's own key is not locked, because that would make it appear to be running.
            with self._locks.acquire(journal_locks), ignore_cancellation():
                return self._recover_locked(change_id, journal)
        except NewerFormatError:
            return [
                f"The interrupted change {change_id} is in the format of a newer release. Start that to recover it."
            ]
        except ValueError:
            try:
                return journal.quarantine_file()
            except FileNotFoundError:
                return []
        except (OSError, FileError) as error:
            if journal_locks is None and isinstance(error, FileNotFoundError):
                return self.recover_change(change_id, requested_locks)  # another process has just marked it done
            message = f"The interrupted change {change_id} could not be recovered: {to_file_error(error).message}"
            logger.error("%s", message)
            if journal_locks is None or (locks_conflict(requested_locks, journal_locks) and not journal.is_done()):
                raise FileError("recovery_failed", f"{message} Its files cannot be changed until then.") from error
            return [message]

    def _recover_locked(self, change_id: str, journal: Journal) -> list[str]:
        fs = self._state.fs
        record = journal.read()  # again, because another process may have recovered it in the meantime
        reports = []
        if record and not journal.is_done():
            if record.is_applying:
                result = roll_back(self._state, record.entries)
                if result.errors_by_path:
                    raise next(iter(result.errors_by_path.values()))
                sync_existing_directories(fs, get_changed_directories(record.entries))
                logger.warning("Rolled back the interrupted change %s.", change_id)
                reports.append(f"An earlier change ({change_id}) was interrupted, and has been rolled back.")
                reports += result.reports
            self._history.delete_record(change_id)
            journal.mark_done()
        with suppress(FileNotFoundError):  # there is no draft, or another process has just resolved it
            self._resolve_draft(change_id)
        remove_temp_files(fs, record.entries if record else (), journal)
        return reports

    def _resolve_draft(self, change_id: str) -> None:
        """The change reached its commit point if its files are as it left them, which planning its undo tests."""
        fs = self._state.fs
        draft_path = self._history.get_draft_path(change_id)
        try:
            plan_undo(fs, draft_path, read_record(fs, draft_path), ChangeSet(fs))
        except (ValueError, FileError):
            fs.remove(draft_path)
        else:
            self._history.finalize_draft(change_id)
