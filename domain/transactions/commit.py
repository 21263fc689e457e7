"""The commit protocol, which is the only code that changes a user's files.

A commit has three phases. Staging writes temp files. Applying changes the real entries, by renames where possible.
Clean-up removes the temp files.

Invariants:
1. New content is complete and durable under a temp name before any real entry gets it.
2. A commit that is not one atomic system call has a durable journal before it creates any temp file. Before any real
   entry changes, the backups are durable and the journal records that applying has started.
3. The journal is marked done only when every step is durable. That is the commit point. Without a journal, the commit
   point is the one system call.
4. Backups are removed only after the done mark is durable, and the journal is removed last.
5. Nothing is applied if any file differs from what the plan saw, or is open for writing.
6. Cancellation is ignored once applying has started, and nothing after the commit point fails the commit.
7. An undo record is durable before applying starts, and enters the history only after the commit point.

Some obstacles appear only when a step is tried. The commit is then rolled back, and repeated with equivalent steps.
"""

import errno
from collections.abc import Sequence

from ..errors import to_file_error
from ..files.file_tree import FileTree, preserve_mtime, scan_tree
from ..files.paths import get_parent, join_path
from ..ports import FileSystem
from ..ports.filesystem import OpenDestinationError
from .changeset import ChangeSet, ChangeStep, is_case_only_rename
from .commit_base import CommitRequest, CommitResult, OwnerNotKeptError, StepError
from .journaled_commit import JournaledCommit, get_transient_directories
from .preconditions import Preconditions
from .single_step_commit import SingleStepCommit, is_single_system_call
from .state_directory import StateDirectory
from .temp_files import get_staged_name
from .undo_writer import UndoRecordWriter

_OWNER_WRITE_BIT = 0o200


def commit_changes(
    state: StateDirectory, change_id: str, changes: ChangeSet, undo_writer: UndoRecordWriter | None
) -> CommitResult:
    """Apply `changes`, whose locks the caller holds. An error other than `rollback_failed` means nothing changed."""
    request = CommitRequest(state, change_id, changes.unshared_paths, undo_writer)
    steps = _split_case_only_renames(state.fs, change_id, changes.steps)
    has_avoided_renames = False
    while True:
        commit_class = SingleStepCommit if is_single_system_call(steps) else JournaledCommit
        try:
            return commit_class(request, steps).run()
        except OwnerNotKeptError as error:
            steps = [step._replace(is_in_place=True) if step.path in error.paths else step for step in steps]
        except StepError as error:
            if isinstance(error.os_error, OpenDestinationError) and any(map(_is_replacing_rename, steps)):
                steps = _split_replacing_renames(steps)
            elif error.os_error.errno == errno.EXDEV and not has_avoided_renames:
                steps = _avoid_cross_device_renames(state.fs, steps)
                has_avoided_renames = True
            elif error.os_error.errno == errno.EACCES and (new_steps := _add_write_permission(steps)) != steps:
                steps = new_steps
            else:
                raise to_file_error(error.os_error, error.path) from error.os_error


def _is_replacing_rename(step: ChangeStep) -> bool:
    return step.type == "put" and bool(step.old) and not step.is_in_place


def _split_replacing_renames(steps: Sequence[ChangeStep]) -> list[ChangeStep]:
    """Remove each old file first. On FAT and network drives, Windows can rename an open file, but not replace it."""
    split_steps = []
    for step in steps:
        if _is_replacing_rename(step):
            split_steps += [ChangeStep("remove", step.path, old=step.old), step._replace(old=())]
        else:
            split_steps.append(step)
    return split_steps


def _add_write_permission(steps: Sequence[ChangeStep]) -> list[ChangeStep]:
    """Make each read-only directory writable while it is renamed to another parent, which changes its `..` entry."""
    transient_directories = get_transient_directories(steps)
    new_steps = []
    for step in steps:
        tree = step.new or step.old
        is_renamed_directory = step.type in ("put", "remove") and tree[0].kind == "directory"
        if (
            not is_renamed_directory
            or tree[0].attributes.mode & _OWNER_WRITE_BIT
            or get_parent(step.path) not in transient_directories
        ):
            new_steps.append(step)
            continue
        mode = tree[0].attributes.mode
        writable_mode = mode | _OWNER_WRITE_BIT
        writable_tree = [tree[0]._replace(attributes=tree[0].attributes._replace(mode=writable_mode)), *tree[1:]]
        if step.type == "put":
            new_steps.append(step._replace(new=writable_tree))
            new_steps.append(ChangeStep("chmod", step.path, old_mode=writable_mode, new_mode=mode))
        else:
            new_steps.append(ChangeStep("chmod", step.path, old_mode=mode, new_mode=writable_mode))
            new_steps.append(step._replace(old=writable_tree))
    return new_steps


def _split_case_only_renames(fs: FileSystem, change_id: str, steps: Sequence[ChangeStep]) -> list[ChangeStep]:
    """Rename through a temp name, because some filesystems ignore a rename of an entry to itself."""
    split_steps: list[ChangeStep] = []
    for step in steps:
        if step.type == "move" and is_case_only_rename(fs, step.source, step.path):
            temp_path = join_path(get_parent(step.source), get_staged_name(change_id, len(split_steps)))
            split_steps += [step._replace(path=temp_path), step._replace(source=temp_path)]
        else:
            split_steps.append(step)
    return split_steps


def _avoid_cross_device_renames(fs: FileSystem, steps: Sequence[ChangeStep]) -> list[ChangeStep]:
    """Move by copying, and remove entry by entry. Overlayfs cannot rename a directory of its lower layer at all."""
    new_steps = []
    for step in steps:
        if step.type == "move" and (stat := fs.stat(step.source)):
            tree = scan_tree(fs, step.source, stat)
            Preconditions(fs).check_movable_by_copy(step.source, tree)
            new_steps.append(ChangeStep("put", step.path, new=list(map(preserve_mtime, tree))))
            new_steps += _remove_each_entry(step.source, tree)
        elif step.type == "remove":
            new_steps += _remove_each_entry(step.path, step.old)
        else:
            new_steps.append(step)
    return new_steps


def _remove_each_entry(root_path: str, tree: FileTree) -> list[ChangeStep]:
    steps = [
        ChangeStep(
            "rmdir" if entry.kind == "directory" else "remove",
            join_path(root_path, entry.name),
            old=[entry._replace(name="")],
        )
        for entry in reversed(tree)
    ]
    return sorted(steps, key=lambda step: step.type == "rmdir")
