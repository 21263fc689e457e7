"""Adds the steps that move, copy or delete one entry to a change set."""

from typing import Literal, NamedTuple

from ..errors import FileError, make_argument_error, make_not_a_file_error
from ..files.access_policy import AccessPolicy
from ..files.file_tree import FileTree, TreeEntry, make_tree_entry, scan_tree
from ..files.path_resolver import PathRequest, PathResolver, ResolvedPath
from ..files.paths import get_basename, is_within, join_path
from ..files.stored_names import StoredNames
from ..ports import FileAttributes, FileStat, FileSystem
from .authorization import Authorizer
from .changeset import ChangeSet
from .transaction import CommitInfo, Transaction, UndoMode
from .undo_writer import make_not_undoable_error

EntryVerb = Literal["move", "copy", "delete"]
TransferVerb = Literal["move", "copy"]


class EntryOptions(NamedTuple):
    """The options of a move, a copy or a delete."""

    permanent: bool
    dry_run: bool
    overwrite: bool = False
    recursive: bool = False


class TreeCounts(NamedTuple):
    """The size of a tree. `file_count` includes symlinks."""

    file_count: int = 0
    directory_count: int = 0
    byte_count: int = 0


class PlannedEntry(NamedTuple):
    """One entry of a change. A move has no `counts`, and a delete has no `new_path`."""

    path: str
    new_path: str = ""
    replaced: bool = False
    counts: TreeCounts = TreeCounts()


class ChangedEntries(NamedTuple):
    """The result of a move, a copy or a delete. `path` is the one entry, or the directory that a glob applied to."""

    path: str
    entries: list[PlannedEntry]
    commit: CommitInfo

    def sum_counts(self) -> TreeCounts:
        """Return the total size of `entries`."""
        return TreeCounts(*map(sum, zip(*(entry.counts for entry in self.entries), strict=True)))


class EntryPlanner:
    """Each method validates its arguments against the filesystem, and writes nothing."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy, resolver: PathResolver, authorizer: Authorizer) -> None:
        self._fs = fs
        self._policy = policy
        self._resolver = resolver
        self._authorizer = authorizer

    def plan_transfer(
        self,
        verb: TransferVerb,
        changes: ChangeSet,
        source: ResolvedPath,
        destination: ResolvedPath,
        options: EntryOptions,
    ) -> PlannedEntry:
        """Move or copy `source` to `destination`."""
        plan_entry = self._plan_move if verb == "move" else self._plan_copy
        return plan_entry(changes, source, destination, options)

    def plan_delete(self, changes: ChangeSet, resolved: ResolvedPath, options: EntryOptions) -> PlannedEntry:
        """Delete a file, a symlink or a directory."""
        path = resolved.path
        stat = self._require_existing(resolved)
        self._authorizer.check_not_protected(path)
        if stat.kind == "directory" and not options.recursive and self._fs.list_entries(path):
            raise FileError("not_empty", f"{path} is not empty. Pass recursive=true to delete its entries too.")
        tree = self._authorizer.scan_allowed_tree(path, stat)
        if not options.permanent and any(entry.kind == "other" for entry in tree):
            raise make_not_undoable_error("a FIFO, device or socket cannot be recorded")
        changes.remove_tree(path, tree, allow_in_use=options.permanent)
        return PlannedEntry(path, counts=_count_entries(tree))

    def _plan_move(
        self, changes: ChangeSet, source: ResolvedPath, destination: ResolvedPath, options: EntryOptions
    ) -> PlannedEntry:
        """Move a file, a symlink or a directory. Only a file or a symlink can be overwritten."""
        stat = self._require_existing(source)
        self._authorizer.check_not_protected(source.path)
        if self._policy.has_deny_globs:
            self._authorizer.scan_allowed_tree(source.path, stat)
        new_path = destination.path
        replaced: FileTree = ()
        if new_path == source.path and destination.respelled_path:
            new_path = destination.respelled_path
        else:
            replaced = self._check_destination(source, destination, options.overwrite)
        if replaced:
            changes.remove_tree(new_path, replaced)
        changes.move_entry(source.path, new_path)
        return PlannedEntry(source.path, new_path, bool(replaced))

    def _plan_copy(
        self, changes: ChangeSet, source: ResolvedPath, destination: ResolvedPath, options: EntryOptions
    ) -> PlannedEntry:
        """Copy a file, or a directory without its denied entries. An overwritten file keeps its attributes."""
        stat = self._require_existing(source)
        replaced = self._check_destination(source, destination, options.overwrite)
        tree = list(map(_prepare_copy, scan_tree(self._fs, source.path, stat, is_excluded=self._policy.is_denied)))
        if special_entry := next((entry for entry in tree if entry.kind == "other"), None):
            raise make_not_a_file_error(join_path(source.path, special_entry.name), special_entry.kind)
        if replaced and replaced[0].kind == tree[0].kind == "file":
            new_entry = tree[0]._replace(
                attributes=replaced[0].attributes._replace(is_sparse=tree[0].attributes.is_sparse)
            )
            changes.put_tree(destination.path, [new_entry], replaced)
        else:
            if replaced:
                changes.remove_tree(destination.path, replaced)
            changes.put_tree(destination.path, tree)
        return PlannedEntry(source.path, destination.path, bool(replaced), _count_entries(tree))

    def _require_existing(self, resolved: ResolvedPath) -> FileStat:
        if not resolved.stat and "*" in resolved.raw_path:
            message = (
                f"{resolved.path} does not exist. For a pattern, pass the directory here, and the pattern as glob."
            )
            raise FileError("not_found", message)
        return self._resolver.require_existing(resolved)

    def _check_destination(self, source: ResolvedPath, destination: ResolvedPath, overwrite: bool) -> FileTree:
        """Return the entry that a move or a copy replaces, if any."""
        path = destination.path
        if source.path == path:
            raise make_argument_error(f"source and destination are both {source.path}.")
        if is_within(path, source.path):
            raise make_argument_error(f"destination is inside source, {source.path}.")
        is_directory = destination.stat is not None and destination.stat.kind == "directory"
        if is_directory or (destination.raw_path.endswith("/") and source.stat and source.stat.kind != "directory"):
            suggestion = join_path(path, get_basename(source.path))
            message = f"{path} names a directory, which is never replaced. To put the entry in it, pass {suggestion}."
            raise FileError("already_exists" if is_directory else "is_a_directory", message)
        if not destination.stat:
            return ()
        if not overwrite:
            raise FileError("already_exists", f"{path} exists. Pass overwrite=true to replace it.")
        if destination.stat.kind == "other":
            raise make_not_a_file_error(path, destination.stat.kind)
        self._check_not_own_target(source, destination)
        return [make_tree_entry(self._fs, path, destination.stat)]

    def _check_not_own_target(self, source: ResolvedPath, destination: ResolvedPath) -> None:
        """A symlink that replaced its own target would leave a symlink loop, and no content."""
        if not source.stat or source.stat.kind != "symlink":
            return
        try:
            target = self._resolver.resolve_path(PathRequest.for_write(source.path), StoredNames(self._fs))
        except FileError:  # it is a loop already, or its target is not accessible
            return
        if destination.path in (target.path, *target.followed_symlinks):
            raise make_argument_error(f"source is a symlink to destination, {destination.path}, which would be lost.")


def _prepare_copy(entry: TreeEntry) -> TreeEntry:
    """The copy is this user's, so it gets no setuid bit or capabilities. An ACL may restrict access, and stays."""
    xattrs = {
        name: value for name, value in (entry.attributes.xattrs or {}).items() if not name.startswith("security.")
    }
    return entry._replace(
        attributes=FileAttributes(entry.attributes.mode & 0o777, xattrs=xattrs, is_sparse=entry.attributes.is_sparse)
    )


def _count_entries(tree: FileTree) -> TreeCounts:
    directory_count = sum(entry.kind == "directory" for entry in tree)
    return TreeCounts(len(tree) - directory_count, directory_count, sum(entry.size for entry in tree))


def commit_entries(transaction: Transaction, verb: EntryVerb, summary: str, options: EntryOptions) -> CommitInfo:
    """Commit the planned entries. Unless it is `permanent`, a delete must be undoable."""
    undo_mode: UndoMode = "required" if verb == "delete" else "overwrite"
    return transaction.commit(f"{verb}_file", summary, "off" if options.permanent else undo_mode)
