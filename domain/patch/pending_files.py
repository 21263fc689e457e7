"""The files of a patch before and after its sections, and the change set and diff that follow from the two."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..errors import FileError, to_file_error
from ..files.file_tree import FileTree, TreeEntry, scan_tree
from ..files.paths import iter_ancestors, join_path
from ..ports import FileSystem
from ..text.revision import Revision, Span, compose_spans
from ..text.unified_diff import DiffSide, format_git_diff, get_git_mode
from ..transactions.changeset import ChangeSet
from .model import make_patch_error


class PendingFile(NamedTuple):
    """A file or symlink as the sections so far leave it."""

    entry: TreeEntry
    origin: str | None = None  # the path that it was loaded from
    passes: tuple[Sequence[Span], ...] = ()  # the edits since then


class _FileDiff(NamedTuple):
    old_path: str | None
    new_path: str | None
    revision: Revision
    is_copy: bool = False


class PendingFiles:
    """`original` holds what is on the filesystem, and `changed` what the patch leaves. None is no entry."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs
        self.original: dict[str, TreeEntry | None] = {}
        self.changed: dict[str, PendingFile | None] = {}
        self.raw_paths: dict[str, str] = {}  # how the patch spells each path

    def will_be_empty(self, directory: str) -> bool:
        """Return whether `directory` contains files, and the patch removes all of them."""
        try:
            tree = self._scan_directory(directory)
        except FileError:
            return False
        paths = [join_path(directory, entry.name) for entry in tree if entry.kind != "directory"]
        return bool(paths) and all(self.changed.get(path, True) is None for path in paths)

    def check_parent_conflicts(self) -> None:
        """Raise if a new file is inside a path at which the patch leaves a file."""
        for path, file in self.changed.items():
            if file and not self.original.get(path):
                for ancestor in filter(self.changed.get, iter_ancestors(path)):
                    message = f"The patch leaves a file at {ancestor}, where it requires a directory."
                    raise attach_path(make_patch_error("INVALID_PATH", message), self.raw_paths[path])

    def add_steps(self, changes: ChangeSet) -> None:
        """Add the steps to `changes`. Removals come first, so that a file can replace a directory, and the reverse."""
        final_files = {path: file for path, file in self.changed.items() if file}
        removed = {
            path: entry for path, file in self.changed.items() if not file and (entry := self.original.get(path))
        }
        origin_by_renamed_path = {}
        for path, file in final_files.items():
            origin = file.origin or ""
            is_unedited = file.entry is removed.get(origin)
            if is_unedited and not self.original.get(path) and origin not in iter_ancestors(path):
                origin_by_renamed_path[path] = origin
                del removed[origin]
        path = ""
        try:
            for path, entry in removed.items():
                changes.remove_tree(path, [entry])
            for path, origin in origin_by_renamed_path.items():
                changes.move_entry(origin, path)
            for path, file in final_files.items():
                if path not in origin_by_renamed_path:
                    self._add_put_step(changes, path, file)
        except (FileError, OSError) as error:
            raise attach_path(error, self.raw_paths[path]) from None

    def format_diff(self, shorten_path: Callable[[str], str]) -> str:
        """Return the net effect of the patch in git's format."""
        diffs = []
        for old_path, new_path, revision, is_copy in self._iter_file_diffs():
            old_side = None
            new_side = None
            if old_path and (old_entry := self.original[old_path]):
                old_side = DiffSide(shorten_path(old_path), get_git_mode(old_entry.kind, old_entry.attributes.mode))
            if new_path and (new_file := self.changed[new_path]):
                new_side = DiffSide(
                    shorten_path(new_path), get_git_mode(new_file.entry.kind, new_file.entry.attributes.mode)
                )
            diffs.append(format_git_diff(revision, old_side, new_side, is_copy))
        return "".join(diffs)

    def _iter_file_diffs(self) -> Iterator[_FileDiff]:
        """A moved file is always a rename, even onto a path that was occupied, so that its content is not read."""
        new_path_by_origin = {
            file.origin: path
            for path, file in reversed(self.changed.items())
            if file and file.origin and self._is_removed_or_replaced(file.origin)
        }
        for path, file in self.changed.items():
            if file is None:
                continue
            old = None if path in new_path_by_origin else self.original.get(path)
            if old and old.kind == file.entry.kind and file.origin in (None, path):
                yield _FileDiff(path, path, self._build_revision(path, file))
                continue
            if old and old.kind != "directory":
                yield _FileDiff(path, None, Revision.from_texts(old.read(), b""))
            if file.origin:
                is_copy = new_path_by_origin.get(file.origin) != path
                yield _FileDiff(file.origin, path, self._build_revision(file.origin, file), is_copy)
            else:
                yield _FileDiff(None, path, Revision.from_texts(b"", file.entry.read()))
        for path, file in self.changed.items():
            if file is None and path not in new_path_by_origin and (old := self.original.get(path)):
                yield _FileDiff(path, None, Revision.from_texts(old.read(), b""))

    def _is_removed_or_replaced(self, path: str) -> bool:
        """Return whether the file that was at `path` is no longer there."""
        file = self.changed.get(path)
        return path in self.changed and (file is None or file.origin != path)

    def _build_revision(self, old_path: str, file: PendingFile) -> Revision:
        if file.origin == old_path and not file.passes:
            return Revision(b"", [], [])
        old_entry = self.original[old_path]
        old_data = old_entry.read() if old_entry else b""
        if file.origin == old_path:
            return Revision.from_passes(old_data, file.entry.read(), file.passes)
        return Revision.from_texts(old_data, file.entry.read())

    def _scan_directory(self, directory: str) -> FileTree:
        stat = self._fs.stat(directory)
        return scan_tree(self._fs, directory, stat, max_entries=10 * len(self.changed) + 100) if stat else ()

    def _add_put_step(self, changes: ChangeSet, path: str, file: PendingFile) -> None:
        old = self.original.get(path)
        new = file.entry
        if old is None or old.kind == "directory":
            for entry in reversed(self._scan_directory(path) if old else ()):
                if entry.kind == "directory":
                    changes.remove_empty_directory(join_path(path, entry.name))
            changes.put_tree(path, [new])
        elif (old.kind, old.body, old.attributes) != (new.kind, new.body, new.attributes):
            spans = compose_spans(file.passes) if file.origin == path and old.kind == "file" else None
            changes.put_tree(path, [new], [old], spans)


def attach_path(error: Exception, raw_path: str) -> FileError:
    """Translate `error`, and name `raw_path` in its details and its message."""
    file_error = to_file_error(error).with_path(raw_path)
    if raw_path not in file_error.message:
        file_error.message = f"{raw_path}: {file_error.message}"
    return file_error
