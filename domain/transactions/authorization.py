"""Authorizes a change set. Its own paths were resolved, and so are allowed; the entries inside them may not be."""

from collections.abc import Iterable, Sequence

from ..errors import FileError
from ..files.access_policy import AccessPolicy, normalize_case
from ..files.file_tree import FileTree, TreeEntry, scan_tree
from ..files.paths import is_anchor, is_within, join_path
from ..ports import FileStat, FileSystem
from .changeset import ChangeStep


class Authorizer:
    """Rejects steps that affect a read-only root, a protected directory or a denied entry."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy, home_directory: str) -> None:
        self._fs = fs
        self._policy = policy
        self._protected_directories = [normalize_case(directory) for directory in (home_directory, *policy.roots)]

    def authorize_steps(self, steps: Sequence[ChangeStep]) -> None:
        """Raise unless every step is permitted."""
        for step in steps:
            if step.type == "mkdir":
                self._check_not_missing_root(step.path)
                self._check_not_read_only(step.path)
                continue
            for path in filter(None, (step.source, step.path)):
                self.check_not_protected(path)
            if self._policy.has_deny_globs:
                self._check_not_denied(step.path, (*step.old, *step.new))
                if step.source and (stat := self._fs.stat(step.source)):
                    self._check_not_denied(step.path, self.scan_allowed_tree(step.source, stat))

    def scan_allowed_tree(self, root_path: str, stat: FileStat) -> FileTree:
        """Scan a tree to move or delete. It raises before it enters a denied entry, so no later error can name one."""

        def raise_if_denied(path: str) -> bool:
            if self._policy.matches_deny_glob(path):
                raise _make_denied_error(root_path)
            return False

        return scan_tree(self._fs, root_path, stat, is_excluded=raise_if_denied)

    def check_not_protected(self, path: str) -> None:
        """Raise if `path` is, or contains, a root, the home directory or a private directory, or is read-only."""
        self._check_not_read_only(path)
        normalized_path = normalize_case(path)
        if is_anchor(path) or any(is_within(directory, normalized_path) for directory in self._protected_directories):
            message = (
                f"{path} is, or contains, a root or the home directory, and cannot be moved, deleted or given a mode."
            )
            raise FileError("protected", message)
        if self._policy.contains_private_directory(path):
            message = f"{path} contains a private directory of this service. Pass its other entries one at a time."
            raise FileError("protected", message)

    def _check_not_read_only(self, path: str) -> None:
        if root := self._policy.find_read_only_root(path):
            relation = "contains" if path != root and is_within(root, path) else "is in"
            writable_roots = [each for each in self._policy.roots if each not in self._policy.read_only_roots]
            advice = f"Writable roots: {', '.join(writable_roots)}." if writable_roots else "No root is writable."
            raise FileError("permission_denied", f"{path} {relation} the read-only root {root}. {advice}")

    def _check_not_missing_root(self, directory: str) -> None:
        """Creating the mount point of an unplugged drive would put its files on another disk."""
        if self._policy.is_root_ancestor(directory):
            raise FileError(
                "not_found", f"{directory} does not exist, and a root is never created. Is its drive mounted?"
            )

    def _check_not_denied(self, root_path: str, entries: Iterable[TreeEntry]) -> None:
        if any(self._policy.matches_deny_glob(join_path(root_path, entry.name)) for entry in entries):
            raise _make_denied_error(root_path)


def _make_denied_error(root_path: str) -> FileError:
    return FileError("denied", f"The change would affect entries in {root_path} that match a deny glob.")
