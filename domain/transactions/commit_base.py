"""The sequence of a commit's phases, and the work that does not depend on a journal. See `commit.py`."""

import errno
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ..cancellation import ignore_cancellation, raise_if_cancelled
from ..errors import FileError, to_file_error
from ..files.access_policy import normalize_case
from ..files.file_tree import is_unchanged, write_tree
from ..files.paths import get_basename, get_parent, iter_ancestors
from .changeset import ChangeStep, can_write_in_place
from .journal import JournalEntry
from .preconditions import check_not_in_use
from .state_directory import StateDirectory
from .undo_writer import UndoRecordWriter

NO_HARD_LINK_ERRNOS = {
    errno.EPERM,
    errno.EACCES,
    errno.EMLINK,
    errno.EINVAL,
    errno.ENOSYS,
    errno.ENOTSUP,
    errno.EOPNOTSUPP,
}


class CommitRequest(NamedTuple):
    """What all attempts of one commit share."""

    state: StateDirectory
    change_id: str
    unshared_paths: Sequence[str]
    undo_writer: UndoRecordWriter | None


class CommitResult(NamedTuple):
    """The outcome of a successful commit."""

    digests: dict[str, str]  # of each tree that was put, by path
    warnings: list[str]
    is_undoable: bool


class StepError(Exception):
    """A system call on `path` failed, and the commit was rolled back."""

    def __init__(self, os_error: OSError, path: str | None) -> None:
        self.os_error = os_error
        self.path = path


class OwnerNotKeptError(Exception):
    """The staged files of `paths` could not get the owner or the group of the old files. Nothing was applied."""

    def __init__(self, paths: set[str]) -> None:
        self.paths = paths


class Commit(ABC):
    """One attempt to apply `steps`."""

    def __init__(self, request: CommitRequest, steps: Sequence[ChangeStep]) -> None:
        self._state = request.state
        self._fs = request.state.fs
        self._change_id = request.change_id
        self._unshared_paths = request.unshared_paths
        self._undo_writer = request.undo_writer
        self._steps = list(steps)
        self._entries = self._assign_temp_paths()
        self._warnings: list[str] = []
        self._paths_with_lost_owner: set[str] = set()
        self._current_path: str | None = None  # for error messages

    def run(self) -> CommitResult:
        """Stage, apply and clean up, or else roll back and raise."""
        is_applying = False
        try:
            self._stage_changes()
            raise_if_cancelled()
            self._check_conflicts()
            is_applying = True
            with ignore_cancellation():
                self._apply_changes()
        except BaseException as error:
            with ignore_cancellation():
                self._abort_commit(error, is_applying)
            if isinstance(error, OSError):
                raise StepError(error, self._current_path) from None
            raise
        try:
            with ignore_cancellation():
                self._clean_up()
        except Exception as error:
            self._warnings.append(
                f"The change was applied, but syncing or removing its temp files failed: {to_file_error(error)} "
                "The next change or server start tries again."
            )
        digests = {entry.path: entry.digest for entry in self._entries if entry.type in ("put", "overwrite")}
        return CommitResult(digests, self._warnings, self._undo_writer is not None)

    @abstractmethod
    def _assign_temp_paths(self) -> list[JournalEntry]: ...

    @abstractmethod
    def _stage_changes(self) -> None: ...

    @abstractmethod
    def _apply_changes(self) -> None: ...

    @abstractmethod
    def _abort_commit(self, error: BaseException, is_applying: bool) -> None: ...

    @abstractmethod
    def _clean_up(self) -> None: ...

    def _stage_content(self, index: int) -> list[str]:
        """Write the new tree of a put that renames, and return the paths to sync."""
        step = self._steps[index]
        entry = self._entries[index]
        written = write_tree(self._fs, entry.staged, step.new)
        staged_stat = self._fs.stat(entry.staged)
        self._entries[index] = entry._replace(digest=written.digest, mode=staged_stat.mode if staged_stat else 0)
        old_stat = step.old[0].stat if step.old else None
        owner = step.new[0].attributes.owner
        if owner and staged_stat and owner != (staged_stat.uid, staged_stat.gid):
            if old_stat and (old_stat.uid, old_stat.gid) == owner and can_write_in_place(old_stat, step.new[0]):
                self._paths_with_lost_owner.add(step.path)
            else:
                self._warnings.append(f"{step.path} was written, but this user could not keep its owner or group.")
        return written.unsynced_paths

    def _finish_staging(self, unsynced_paths: list[str], has_journal: bool) -> None:
        """Write the undo record, and make it and `unsynced_paths` durable."""
        if self._paths_with_lost_owner:
            raise OwnerNotKeptError(self._paths_with_lost_owner)
        if self._undo_writer:
            try:
                draft_path = self._undo_writer.write_draft(self._get_resulting_entries())
                unsynced_paths = [*unsynced_paths, draft_path]
                if not has_journal:  # otherwise the next write of the journal syncs this directory
                    unsynced_paths.append(get_parent(draft_path))
            except OSError as error:
                self._undo_writer.discard_draft()
                self._continue_without_undo(error, has_journal)
        self._fs.sync(unsynced_paths)

    def _get_resulting_entries(self) -> dict[str, JournalEntry]:
        """Return the entry of each step that writes content, with the mode that the step leaves."""
        final_modes = {step.path: step.new[0].attributes.mode for step in self._steps if step.is_in_place}
        final_modes |= {step.path: step.new_mode for step in self._steps if step.type == "chmod"}
        return {
            step.path: entry._replace(mode=final_modes.get(step.path, entry.mode))
            for step, entry in zip(self._steps, self._entries, strict=True)
            if step.type in ("put", "append")
        }

    def _continue_without_undo(self, error: OSError, has_journal: bool) -> None:
        if self._undo_writer:
            self._undo_writer.raise_if_required(error)
        self._undo_writer = None
        if has_journal:
            self._warnings.append(f"This change cannot be undone: its undo record was not saved ({error.strerror}).")
        else:
            self._warnings.append(
                f"Crash recovery and undo are off for this change: the state directory {self._state.path} "
                f"cannot be written ({error.strerror})."
            )

    def _finalize_undo_record(self) -> list[str]:
        """Move the undo record into the history, and return the directories to sync."""
        return [self._undo_writer.finalize_draft()] if self._undo_writer else []

    def _check_conflicts(self) -> None:
        check_not_in_use(self._fs, self._unshared_paths)
        removed_paths = {
            normalize_case(step.source or step.path) for step in self._steps if step.type in ("remove", "rmdir", "move")
        }
        written_paths = {step.path for step in self._steps if step.type == "put"}
        for step in self._steps:
            self._current_path = step.path
            if step.type in ("rmdir", "append"):
                continue  # the system call checks that the directory is empty, and an append overwrites nothing
            if step.type == "chmod":
                stat = self._fs.stat(step.path)
                is_as_planned = step.path in written_paths or (stat is not None and stat.mode == step.old_mode)
            elif step.old:
                is_as_planned = is_unchanged(self._fs, step.path, step.old)
            else:
                path = normalize_case(step.path)
                is_removed_earlier = not removed_paths.isdisjoint((path, *iter_ancestors(path)))
                is_as_planned = is_removed_earlier or not self._fs.stat(step.path)
            if not is_as_planned:
                raise make_conflict_error(step.path)

    def _apply_put(self, step: ChangeStep, entry: JournalEntry) -> None:
        if step.old:
            self._fs.replace(entry.staged, step.path)
        elif step.new[0].kind != "file" or not self._try_link(entry):
            self._rename_to_unused_path(entry.staged, step.path)

    def _remove_empty_directory(self, path: str) -> None:
        try:
            self._fs.rmdir(path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            raise make_conflict_error(path) from None

    def _rename_to_unused_path(self, source: str, path: str) -> None:
        """On a filesystem that ignores case, an earlier step can have created `path` under another spelling."""
        if self._fs.stat(path):
            # FUSE caches lookups, so it can still report a spelling of an entry that was just renamed.
            listed_names = {normalize_case(name) for name, _ in self._fs.list_entries(get_parent(path))}
            if normalize_case(get_basename(path)) in listed_names:
                raise make_conflict_error(path)
        self._fs.replace(source, path)

    def _try_link(self, entry: JournalEntry) -> bool:
        """Unlike a rename, a hard link cannot overwrite a file that another program has just created."""
        try:
            self._fs.link(entry.staged, entry.path)
        except FileExistsError:
            raise make_conflict_error(entry.path) from None
        except OSError as error:
            if error.errno not in NO_HARD_LINK_ERRNOS:
                raise
            return False
        return True


def make_conflict_error(path: str) -> FileError:
    """Return the error for a `path` that is not as the plan saw it."""
    return FileError("conflict", f"Another program changed {path} during the call. Read it again, and retry.")
