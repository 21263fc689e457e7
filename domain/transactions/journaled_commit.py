"""A commit that a journal makes atomic. See `commit.py`."""

from collections.abc import Sequence
from contextlib import suppress

from ..errors import FileError, to_file_error
from ..files.file_tree import hash_tree, make_tree_entry, preserve_mtime, write_tree
from ..files.paths import get_parent, iter_ancestors, join_path
from ..ports import PRIVATE_FILE
from .changeset import ChangeStep, can_owner_change_entries
from .commit_base import NO_HARD_LINK_ERRNOS, Commit, make_conflict_error
from .in_place import overwrite_content, revert_append
from .journal import Journal, JournalEntry, JournalRecord, get_changed_directories, get_journal_directory
from .mode_change import apply_mode
from .rollback import RollbackResult, get_move_fingerprint, remove_temp_files, roll_back, sync_existing_directories
from .temp_files import get_backup_name, get_staged_name


class JournaledCommit(Commit):
    """Without a writable state directory there is no journal, but an error is still rolled back."""

    _journal: Journal | None = None
    _started_step_count = 0

    def _assign_temp_paths(self) -> list[JournalEntry]:
        transient_directories = get_transient_directories(self._steps)
        entries = []
        for index, step in enumerate(self._steps):
            if _writes_in_place(step):
                directory = get_journal_directory(self._state)
            else:
                directory = next(path for path in iter_ancestors(step.path) if path not in transient_directories)
            staged = get_staged_name(self._change_id, index) if step.type in ("put", "append") else ""
            backup = get_backup_name(self._change_id, index) if step.old else ""
            entries.append(
                JournalEntry(
                    "overwrite" if step.is_in_place else step.type,
                    step.path,
                    step.source,
                    staged=staged and join_path(directory, staged),
                    backup=backup and join_path(directory, backup),
                    mode=step.old_mode,
                    new_mode=step.new_mode,
                )
            )
        return entries

    def _stage_changes(self) -> None:
        self._open_journal()
        unsynced_paths: list[str] = []
        for index, step in enumerate(self._steps):
            self._current_path = step.path
            unsynced_paths += self._stage_step(index, step)
        self._current_path = None
        staged_paths = [entry.backup if entry.type == "rmdir" else entry.staged for entry in self._entries]
        unsynced_paths += dict.fromkeys(map(get_parent, filter(None, staged_paths)))
        if self._journal:
            unsynced_paths.append(self._journal.write_draft(JournalRecord(is_applying=True, entries=self._entries)))
        self._finish_staging(unsynced_paths, has_journal=self._journal is not None)
        if self._journal:
            self._journal.activate_draft()

    def _stage_step(self, index: int, step: ChangeStep) -> list[str]:
        """Return the paths to sync."""
        entry = self._entries[index]
        if _writes_in_place(step):
            return self._stage_in_place_write(index, step)
        if step.type == "put":
            return self._stage_content(index) + (self._create_backup(step, entry.backup) if step.old else [])
        if step.type == "rmdir":  # the backup is an empty replica, because not every directory can be renamed
            return write_tree(self._fs, entry.backup, [preserve_mtime(step.old[0])]).unsynced_paths
        if step.type == "move" and (stat := self._fs.stat(step.source)):
            self._entries[index] = entry._replace(inode=stat.inode, digest=get_move_fingerprint(stat))
        return []

    def _stage_in_place_write(self, index: int, step: ChangeStep) -> list[str]:
        [new] = step.new
        old_stat = step.old[0].stat if step.old else new.stat
        assert old_stat is not None
        entry = self._entries[index]._replace(mode=old_stat.mode, old_size=old_stat.size)
        if not self._journal:  # both contents are kept in memory instead
            new = new._replace(body=new.read())
            self._steps[index] = step._replace(new=[new], old=[each._replace(body=each.read()) for each in step.old])
            self._entries[index] = entry._replace(staged="", backup="", digest=hash_tree([new]))
            return []
        written = write_tree(self._fs, entry.staged, [new._replace(attributes=PRIVATE_FILE)])
        self._entries[index] = entry._replace(digest=written.digest)
        if not step.old:
            return [entry.staged]
        write_tree(self._fs, entry.backup, [step.old[0]._replace(attributes=PRIVATE_FILE)])
        return [entry.staged, entry.backup]

    def _apply_changes(self) -> None:
        # Before some steps, earlier ones must be durable, or a power failure could leave an entry in an unlinked
        # directory: a new directory before a move into it, and the renames out of a directory before its removal.
        unsynced_parents: list[str] = []
        has_unsynced_renames = False
        for step, entry in zip(self._steps, self._entries, strict=True):
            self._current_path = step.path
            self._started_step_count += 1
            if step.type == "move" and unsynced_parents:
                self._fs.sync(unsynced_parents)
                unsynced_parents = []
            if step.type == "rmdir" and has_unsynced_renames:
                sync_existing_directories(self._fs, get_changed_directories(self._entries))
                has_unsynced_renames = False
            self._apply_step(step, entry)
            if step.type == "mkdir":
                unsynced_parents.append(get_parent(step.path))
            has_unsynced_renames |= step.type in ("remove", "move")
        self._current_path = None
        if written_paths := [step.path for step in self._steps if _writes_in_place(step)]:
            self._fs.sync(written_paths)
        sync_existing_directories(self._fs, get_changed_directories(self._entries))
        if self._journal:
            self._journal.mark_done()

    def _apply_step(self, step: ChangeStep, entry: JournalEntry) -> None:
        if step.type == "mkdir":
            self._fs.mkdir(step.path, step.new[0].attributes)
        elif step.type == "rmdir":
            self._remove_empty_directory(step.path)
        elif step.type == "move":
            self._rename_to_unused_path(step.source, step.path)
        elif step.type == "remove":
            self._fs.replace(step.path, entry.backup)
        elif step.type == "append":
            self._fs.append_file(step.path, step.new[0].read())
        elif step.type == "chmod":
            apply_mode(self._fs, step.path, step.new_mode)
        elif step.is_in_place:
            [new] = step.new
            if entry.staged and (stat := self._fs.stat(entry.staged)):  # a copy's source may have changed since
                new = new._replace(body=make_tree_entry(self._fs, entry.staged, stat).body)
            overwrite_content(self._fs, step.path, new)
        else:
            self._apply_put(step, entry)

    def _abort_commit(self, error: BaseException, is_applying: bool) -> None:
        if is_applying:
            pairs = zip(self._steps, self._entries, strict=True)
            result = roll_back(
                self._state, [entry for step, entry in pairs if entry.staged or not _writes_in_place(step)]
            )
            if not self._journal:
                self._restore_from_memory(result)
            if result.errors_by_path:
                raise self._make_rollback_error(error, result) from error
        with suppress(OSError):  # a later change removes what cannot be removed now
            if self._undo_writer:
                self._undo_writer.discard_draft()
            if is_applying:
                sync_existing_directories(self._fs, get_changed_directories(self._entries))
            if self._journal:
                self._journal.mark_done()
            remove_temp_files(self._fs, self._entries, self._journal)
            if self._journal:
                self._journal.sync()  # a retry can have another format, and one change must not leave two journals

    def _restore_from_memory(self, result: RollbackResult) -> None:
        """Revert the in-place writes of a commit without a journal, and add any error to `result`."""
        for step, entry in zip(self._steps[: self._started_step_count], self._entries, strict=False):
            try:
                if step.is_in_place:
                    overwrite_content(self._fs, step.path, step.old[0])
                elif step.type == "append":
                    revert_append(self._fs, entry, step.new[0].read())
            except OSError as error:
                result.errors_by_path[step.path] = error

    def _clean_up(self) -> None:
        history_directories = self._finalize_undo_record()
        # A replacing rename has consumed its staged file.
        entries = [each._replace(staged="") if each.type == "put" and each.backup else each for each in self._entries]
        remove_temp_files(self._fs, entries, self._journal, history_directories)

    def _open_journal(self) -> None:
        journal = Journal.for_entries(self._state, self._change_id, self._entries)
        try:
            journal.write(JournalRecord(is_applying=False, entries=self._entries))
            self._journal = journal
        except OSError as error:
            with suppress(OSError):
                journal.remove()
            self._continue_without_undo(error, has_journal=False)

    def _create_backup(self, step: ChangeStep, backup_path: str) -> list[str]:
        """Hard-link the old file if possible, or else copy it. Return the paths to sync."""
        try:
            self._fs.link(step.path, backup_path)
        except FileNotFoundError:
            raise make_conflict_error(step.path) from None
        except OSError as error:
            if error.errno not in NO_HARD_LINK_ERRNOS:
                raise
            return write_tree(self._fs, backup_path, list(map(preserve_mtime, step.old))).unsynced_paths
        return []

    def _make_rollback_error(self, error: BaseException, result: RollbackResult) -> FileError:
        failed_paths = result.errors_by_path
        commit_message = to_file_error(error, self._current_path).message
        first_failed_path = next(iter(failed_paths))
        rollback_message = to_file_error(failed_paths[first_failed_path], first_failed_path).message
        remedy = "The next change retries it." if self._journal else "The old contents are in the listed backups."
        return FileError(
            "rollback_failed",
            f"{commit_message} The rollback also failed: {rollback_message} {remedy}",
            error=commit_message,
            rollback_error=rollback_message,
            files={each.path: "not_restored" if each.path in failed_paths else "unchanged" for each in self._entries},
            backups={each.path: each.backup for each in self._entries if each.path in failed_paths and each.backup},
        )


def get_transient_directories(steps: Sequence[ChangeStep]) -> set[str]:
    """Return the directories that cannot hold temp files, because they are missing or read-only at some point."""
    return {step.path for step in steps if _creates_or_revokes_access(step)}


def _creates_or_revokes_access(step: ChangeStep) -> bool:
    if step.type == "chmod":
        return not all(map(can_owner_change_entries, (step.old_mode, step.new_mode)))
    return step.type in ("mkdir", "rmdir")


def _writes_in_place(step: ChangeStep) -> bool:
    return step.is_in_place or step.type == "append"
