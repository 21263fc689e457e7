"""Derives the inverse of a recorded change."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ..digests import compute_digest
from ..errors import ErrorKind, FileError
from ..files.file_io import iter_chunk_range
from ..files.file_tree import FileTree, TreeEntry, hash_tree
from ..limits import MAX_TEXT_BYTES
from ..ports import EntryKind, FileAttributes, FileSystem
from ..text.revision import Span
from .changeset import ChangeSet, StepType, is_case_only_rename
from .pack_format import StoredStep, UndoRecord, get_step_paths, is_backup_intact, restore_backup

_MAX_LISTED_PATHS = 20
_SETUID_AND_SETGID_BITS = 0o6000


class UndoTarget(Protocol):
    """What receives the inverse steps: a ChangeSet, which documents these methods, or a VirtualTree."""

    def get_planned_kind(self, path: str) -> EntryKind | None: ...

    def load_tree(self, path: str) -> FileTree: ...

    def load_entry(self, path: str) -> TreeEntry | None: ...

    def will_be_empty(self, directory: str) -> bool: ...

    def create_directory(self, path: str, attributes: FileAttributes) -> None: ...

    def put_tree(
        self,
        path: str,
        new: FileTree,
        old: FileTree = (),
        spans: Sequence[Span] | None = None,
        *,
        is_own_copy: bool = False,
    ) -> None: ...

    def change_mode(self, path: str, mode: int) -> None: ...

    def remove_tree(self, path: str, old: FileTree, *, is_own_copy: bool) -> None: ...

    def remove_empty_directory(self, directory: str) -> None: ...

    def move_entry(self, source: str, path: str) -> None: ...


def plan_undo(fs: FileSystem, pack_path: str, record: UndoRecord, changes: ChangeSet) -> None:
    """Add the inverse of each step of `record` to `changes`, or raise if any of its paths has changed since."""
    changed_paths = invert_steps(fs, pack_path, record["steps"], changes)
    if changed_paths or not changes.steps:
        raise make_undo_error(
            "conflict",
            "Unless it was undone already, undo the later changes first, or pass include_later=true. Changed since",
            changed_paths or get_step_paths(record["steps"]),
        )


def invert_steps(
    fs: FileSystem, pack_path: str, steps: Sequence[StoredStep], target: UndoTarget, *, strict: bool = True
) -> list[str]:
    """Apply the inverse of `steps` to `target`, and return the paths that are no longer as the steps left them.

    Without `strict`, later changes to a path matter only if its old content cannot be derived.
    """
    damaged_paths = [
        step["path"] for step in steps if "backup" in step and not is_backup_intact(fs, pack_path, step["backup"])
    ]
    if damaged_paths:
        raise make_undo_error("damaged_record", "The backup does not match its digest for", damaged_paths)
    inverter = _StepInverter(fs, pack_path, target, strict)
    method_by_type: dict[StepType, Callable[[StoredStep], bool]] = {
        "put": inverter.invert_put,
        "remove": inverter.invert_remove,
        "rmdir": inverter.invert_remove,
        "append": inverter.invert_append,
        "chmod": inverter.invert_chmod,
        "move": inverter.invert_move,
        "mkdir": inverter.invert_mkdir,
    }
    return get_step_paths([step for step in reversed(steps) if not method_by_type[step["op"]](step)])


def make_undo_error(kind: ErrorKind, text: str, paths: list[str]) -> FileError:
    """Return the error for an undo that `paths` prevent."""
    listed_paths = paths[:_MAX_LISTED_PATHS]
    remainder = f" and {len(paths) - len(listed_paths)} more" if len(paths) > len(listed_paths) else ""
    return FileError(kind, f"Nothing was undone. {text}: {', '.join(listed_paths)}{remainder}.", files=listed_paths)


class _StepInverter:
    """Each method applies a step's inverse, or returns False if its path is no longer as the step left it."""

    def __init__(self, fs: FileSystem, pack_path: str, target: UndoTarget, strict: bool) -> None:
        self._fs = fs
        self._pack_path = pack_path
        self._target = target
        self._strict = strict

    def invert_put(self, step: StoredStep) -> bool:
        path = step["path"]
        backup = step.get("backup")
        current = self._target.load_tree(path)
        # An in-place write makes the kernel clear setuid and setgid.
        expected_modes = (step["mode"], step["mode"] & ~_SETUID_AND_SETGID_BITS)
        if self._strict and not (current and current[0].attributes.mode in expected_modes):
            return False
        is_edit = backup is not None and backup["spans"] is not None
        if (self._strict or is_edit) and hash_tree(current) != step["digest"]:
            return False
        if backup:
            restored = restore_backup(self._fs, self._pack_path, backup, current)
            self._target.put_tree(path, restored.tree, current, restored.spans, is_own_copy=True)
        else:
            self._target.remove_tree(path, current, is_own_copy=True)
        return True

    def invert_append(self, step: StoredStep) -> bool:
        tree = self._target.load_tree(step["path"])
        if not tree or tree[0].kind != "file" or tree[0].size < step["size"]:
            return False
        [current] = tree
        old_size = current.size - step["size"]
        if compute_digest(b"".join(iter_chunk_range(current.iter_chunks(), old_size, current.size))) != step["digest"]:
            return False
        restored = current._replace(
            size=old_size,
            body=lambda: iter_chunk_range(current.iter_chunks(), 0, old_size),
            attributes=current.attributes._replace(modified_ns=step["modified_ns"]),
            stat=None,
        )
        spans = [Span(old_size, current.size, old_size, old_size)] if current.size <= MAX_TEXT_BYTES else None
        self._target.put_tree(step["path"], [restored], tree, spans)
        return True

    def invert_chmod(self, step: StoredStep) -> bool:
        current = self._target.load_entry(step["path"])
        if not current or current.kind not in ("file", "directory"):
            return not self._strict
        # Content that was written since must not gain setuid or setgid.
        modified_ns = current.stat.modified_ns if current.stat else current.attributes.modified_ns
        is_written_since = current.kind == "file" and modified_ns != step["modified_ns"]
        is_unsafe = is_written_since and step["old_mode"] & _SETUID_AND_SETGID_BITS
        if self._strict and (current.attributes.mode != step["mode"] or is_unsafe):
            return False
        self._target.change_mode(step["path"], step["old_mode"])
        return True

    def invert_remove(self, step: StoredStep) -> bool:
        kind = self._target.get_planned_kind(step["path"])
        tree = restore_backup(self._fs, self._pack_path, step["backup"], ()).tree
        if step["op"] == "rmdir" and kind in (None, "directory"):
            self._target.create_directory(step["path"], tree[0].attributes)
        elif kind is None or not self._strict:
            self._target.put_tree(step["path"], tree)
        else:
            return False
        return True

    def invert_move(self, step: StoredStep) -> bool:
        source = step["source"]
        path = step["path"]
        if not self._target.get_planned_kind(path):
            return False
        if self._target.get_planned_kind(source) and not is_case_only_rename(self._fs, path, source):
            return False
        if self._strict and step["digest"] and hash_tree(self._target.load_tree(path)) != step["digest"]:
            return False
        self._target.move_entry(path, source)
        return True

    def invert_mkdir(self, step: StoredStep) -> bool:
        """A directory that has gained other entries is kept."""
        path = step["path"]
        if self._target.get_planned_kind(path) == "directory" and self._target.will_be_empty(path):
            self._target.remove_empty_directory(path)
        return True
