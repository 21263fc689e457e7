"""A commit that is one atomic system call, and so needs no journal and no backup. See `commit.py`."""

from collections.abc import Sequence
from contextlib import suppress

from ..files.paths import get_parent, join_path
from .changeset import ChangeStep
from .commit_base import Commit
from .journal import JournalEntry, get_changed_directories
from .rollback import remove_temp_files
from .temp_files import get_single_step_temp_name


def is_single_system_call(steps: Sequence[ChangeStep]) -> bool:
    """A tree or a copy does not qualify: it can be large, and only a journal lets a restart find its temp files."""
    if len(steps) > 1:
        return False
    [step] = steps
    if step.type == "put":
        is_copy = callable(step.new[0].body) and step.new[0].stat is not None
        return step.new[0].kind != "directory" and not is_copy and not step.is_in_place
    if step.type == "remove":
        return step.old[0].kind != "directory"
    return step.type not in ("append", "chmod")  # either can need a rollback


class SingleStepCommit(Commit):
    """For steps that satisfy `is_single_system_call`."""

    def _assign_temp_paths(self) -> list[JournalEntry]:
        [step] = self._steps
        temp_path = join_path(get_parent(step.path), get_single_step_temp_name(self._fs, self._change_id))
        return [JournalEntry(step.type, step.path, step.source, staged=temp_path if step.type == "put" else "")]

    def _stage_changes(self) -> None:
        [step] = self._steps
        self._current_path = step.path
        self._finish_staging(self._stage_content(0) if step.type == "put" else [], has_journal=False)

    def _apply_changes(self) -> None:
        [step] = self._steps
        if step.type == "put":
            self._apply_put(step, self._entries[0])
        elif step.type == "move":
            self._rename_to_unused_path(step.source, step.path)
        elif step.type == "mkdir":
            self._fs.mkdir(step.path, step.new[0].attributes)
        elif step.type == "rmdir":
            self._remove_empty_directory(step.path)
        else:
            self._fs.remove(step.path)

    def _abort_commit(self, error: BaseException, is_applying: bool) -> None:
        with suppress(OSError):  # a later change removes what cannot be removed now
            if self._undo_writer:
                self._undo_writer.discard_draft()
            remove_temp_files(self._fs, self._entries, None)

    def _clean_up(self) -> None:
        [step] = self._steps
        self._fs.sync(get_changed_directories(self._entries))
        self._finalize_undo_record()  # not synced: if a power failure reverts it, recovery finds the durable draft
        if not step.old:  # a replacing rename leaves no temp file
            remove_temp_files(self._fs, self._entries, None)
