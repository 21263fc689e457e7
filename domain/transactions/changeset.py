"""A change as a list of steps. Each step is validated against the state that the earlier steps will produce.

Every check that needs no write is made here, so a dry run makes all of them.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..errors import FileError
from ..files.access_policy import normalize_case
from ..files.file_tree import FileTree, TreeEntry, load_file, make_file_tree, make_tree_entry, scan_tree
from ..files.paths import get_parent, is_anchor, iter_ancestors, join_path
from ..files.stored_names import StoredNames
from ..limits import MAX_TEXT_BYTES
from ..ports import NEW_DIRECTORY, PRIVATE_FILE, EntryKind, FileAttributes, FileStat, FileSystem
from ..text.revision import Span
from .preconditions import Preconditions, get_file_paths

StepType = Literal["mkdir", "rmdir", "put", "remove", "move", "append", "chmod"]  # the values are a stored format

_OWNER_WRITE_AND_SEARCH_BITS = 0o300


class ChangeStep(NamedTuple):
    """One operation on `path`."""

    type: StepType
    path: str
    new: FileTree = ()  # for an append, only the added bytes, with the `stat` of the file during planning
    old: FileTree = ()  # what was at `path` during planning
    source: str = ""  # for a move
    spans: Sequence[Span] | None = None  # for a put: how the new content differs from the old
    is_in_place: bool = False  # for a put: whether it writes into the old file, instead of renaming over it
    old_mode: int = 0  # for a chmod
    new_mode: int = 0  # for a chmod


class ChangeSet:
    """Collects and validates the steps of one change."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs
        self._preconditions = Preconditions(fs)
        self.steps: list[ChangeStep] = []
        self.warnings: list[str] = []
        self.unshared_paths: list[str] = []  # the files that no process may have open for writing at the commit
        self._planned_kinds: dict[str, EntryKind | None] = {}  # of the paths that the steps create or remove
        self._new_paths: dict[str, str] = {}  # by their case-folded form
        self._removed_paths: dict[str, str] = {}  # likewise
        self._prepared_directories: set[str] = set()

    def get_planned_kind(self, path: str) -> EntryKind | None:
        """Return the kind of entry that will be at `path` after the steps so far, or None."""
        if path in self._planned_kinds:
            return self._planned_kinds[path]
        if self._planned_kinds and any(ancestor in self._planned_kinds for ancestor in iter_ancestors(path)):
            return None
        stat = self._fs.stat(path)
        removed_path = self._removed_paths.get(normalize_case(path))
        if not stat or (removed_path and is_case_only_rename(self._fs, removed_path, path)):
            return None
        return stat.kind

    def load_tree(self, path: str) -> FileTree:
        """Return what is at `path` now, if anything. A file is loaded if it is not too large."""
        stat = self._fs.stat(path)
        if stat and stat.kind == "file" and stat.size <= MAX_TEXT_BYTES:
            return [load_file(self._fs, path, MAX_TEXT_BYTES)]
        return scan_tree(self._fs, path, stat) if stat else ()

    def load_entry(self, path: str) -> TreeEntry | None:
        """Return the entry that is at `path` now, without reading its content or its entries."""
        stat = self._fs.stat(path)
        return make_tree_entry(self._fs, path, stat) if stat else None

    def will_be_empty(self, directory: str) -> bool:
        """Return whether the steps so far remove every entry of `directory`."""
        entries = self._fs.list_entries(directory)
        return all(self.get_planned_kind(join_path(directory, name)) is None for name, _ in entries)

    def create_directory(self, path: str, attributes: FileAttributes = NEW_DIRECTORY) -> None:
        """Create `path` and its missing ancestors. An existing directory is left as it is."""
        missing = []
        existing_path = path
        while (kind := self.get_planned_kind(existing_path)) is None and not is_anchor(existing_path):
            missing.append(existing_path)
            existing_path = get_parent(existing_path)
        if kind != "directory":
            raise FileError("not_a_directory", f"{existing_path} is not a directory, so nothing can be created in it.")
        if missing:
            self._preconditions.check_directory_writable(existing_path)
        for directory in reversed(missing):
            entry = TreeEntry("", "directory", 0, b"", attributes if directory == path else NEW_DIRECTORY)
            self._add_new_path(directory)
            self._add_step(ChangeStep("mkdir", directory, new=[entry]), "directory")
            self._preconditions.add_writable_directory(directory)

    def put_tree(
        self,
        path: str,
        new: FileTree,
        old: FileTree = (),
        spans: Sequence[Span] | None = None,
        *,
        is_own_copy: bool = False,
    ) -> None:
        """Create `new` at `path`, or replace the file or symlink `old`, which can be read-only if `is_own_copy`."""
        is_in_place = False
        if old and old[0].stat:
            is_mode_restored = is_own_copy and new[0].attributes.mode != old[0].attributes.mode
            if not is_mode_restored:
                self.check_file_writable(path, old[0])
            is_in_place = self._plan_replacement(path, old[0].stat, new[0])
            if is_in_place and is_mode_restored:
                self.check_file_writable(path, old[0])
            self.unshared_paths += get_file_paths(path, old)
        else:
            self._prepare_parent(path)
            for entry in new:
                self._add_new_path(join_path(path, entry.name))
        self._add_step(ChangeStep("put", path, new, old, spans=spans, is_in_place=is_in_place), new[0].kind)

    def append_data(self, path: str, stat: FileStat, data: bytes) -> None:
        """Add `data` to the end of the file that `stat` describes, whatever other processes append meanwhile."""
        [entry] = make_file_tree(data, PRIVATE_FILE)
        self.check_file_writable(path, entry)
        self._add_step(ChangeStep("append", path, new=[entry._replace(stat=stat)]), "file")

    def change_mode(self, path: str, mode: int) -> None:
        """Set the mode of the file or directory at `path`, which no earlier step may have replaced."""
        if stat := self._fs.stat(path):
            self._preconditions.check_mode_changeable(path, stat)
            self._preconditions.check_not_immutable(path, stat)
            if stat.kind == "file" and stat.link_count > 1:
                self.warnings.append(f"{path} has other hard links, which share its mode.")
            if stat.kind == "directory" and can_owner_change_entries(mode):
                self._preconditions.add_writable_directory(path)
            self.steps.append(ChangeStep("chmod", path, old_mode=stat.mode, new_mode=mode))

    def remove_tree(self, path: str, old: FileTree, *, is_own_copy: bool = False, allow_in_use: bool = False) -> None:
        """Remove `old`, the tree at `path`. What an undone change created `is_own_copy`, and can be read-only."""
        if not is_own_copy:
            self.check_file_writable(path, old[0])
        self._preconditions.check_removable(path, old, can_chmod=is_own_copy)
        if not allow_in_use:
            self.unshared_paths += get_file_paths(path, old)
        self._removed_paths[normalize_case(path)] = path
        self._add_step(ChangeStep("remove", path, old=old), None)

    def remove_empty_directory(self, directory: str) -> None:
        """Remove a directory whose entries the earlier steps all remove."""
        if stat := self._fs.stat(directory):
            self._preconditions.check_unlinkable(directory, stat)
            self._removed_paths[normalize_case(directory)] = directory
            self._add_step(ChangeStep("rmdir", directory, old=[make_tree_entry(self._fs, directory, stat)]), None)

    def move_entry(self, source: str, path: str) -> None:
        """Rename `source` to `path`, where the earlier steps must leave no other entry."""
        if stat := self._fs.stat(source):
            self._preconditions.check_unlinkable(source, stat)
            self._preconditions.check_not_immutable(source, stat)
            if not self._preconditions.is_same_mount(source, path):
                tree = scan_tree(self._fs, source, stat)
                self._preconditions.check_movable_by_copy(source, tree)
                for entry in tree:
                    self._add_new_path(join_path(path, entry.name))
            elif stat.kind == "directory" and get_parent(source) != get_parent(path):
                self._preconditions.check_directory_writable(source)  # its `..` entry changes
        self._prepare_parent(path)
        self._add_new_path(path)
        self._add_step(ChangeStep("move", path, source=source), self.get_planned_kind(source))
        self._planned_kinds[source] = None

    def check_file_writable(self, path: str, entry: TreeEntry) -> None:
        """Raise if `entry`, which is at `path`, is a read-only file."""
        self._preconditions.check_file_writable(path, entry)

    def _plan_replacement(self, path: str, old_stat: FileStat, new: TreeEntry) -> bool:
        """Return whether the file must be written in place, because no rename can replace it."""
        self._preconditions.check_not_immutable(path, old_stat)
        if new.attributes.owner and new.attributes.mode != old_stat.mode:
            self._preconditions.check_mode_changeable(path, old_stat)
        try:
            self._preconditions.check_unlinkable(path, old_stat)
        except FileError as error:
            if not can_write_in_place(old_stat, new):
                error.message += " It cannot be written in place: only a regular file with no other hard link can."
                raise
            return True
        if old_stat.link_count > 1:
            self.warnings.append(f"{path} had other hard links, which keep the old content.")
        return False

    def _add_step(self, step: ChangeStep, resulting_kind: EntryKind | None) -> None:
        self.steps.append(step)
        self._planned_kinds[step.path] = resulting_kind
        self._prepared_directories.discard(step.path)

    def _add_new_path(self, path: str) -> None:
        other_path = self._new_paths.setdefault(normalize_case(path), path)
        if other_path != path and StoredNames(self._fs).ignores_case(get_parent(path)):
            message = f"{other_path} and {path} would be the same entry, because this filesystem ignores case."
            raise FileError("already_exists", message)

    def _prepare_parent(self, path: str) -> None:
        directory = get_parent(path)
        if directory not in self._prepared_directories:
            self.create_directory(directory)
            self._preconditions.check_directory_writable(directory)
            self._prepared_directories.add(directory)


def can_write_in_place(old_stat: FileStat, new: TreeEntry) -> bool:
    """A hard-linked file is never written in place, because package stores share inodes between projects."""
    return old_stat.kind == new.kind == "file" and old_stat.link_count <= 1


def can_owner_change_entries(directory_mode: int) -> bool:
    """Return whether `directory_mode` lets the owner add and remove entries."""
    return directory_mode & _OWNER_WRITE_AND_SEARCH_BITS == _OWNER_WRITE_AND_SEARCH_BITS


def is_case_only_rename(fs: FileSystem, source: str, path: str) -> bool:
    """Return whether `path` exists only because the filesystem ignores how it differs from the stored `source`."""
    if source == path or normalize_case(source) != normalize_case(path):
        return False
    return StoredNames(fs).get_stored_path(path) == source
