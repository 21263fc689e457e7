"""A walk as a caller requested it, and the form of the paths in its reply."""

from collections.abc import Iterator
from typing import NamedTuple

from ..ports import EntryKind
from .walker import TreeWalker


class Location(NamedTuple):
    """The directory or the file that a caller named."""

    path: str
    kind: EntryKind
    root_path: str  # `path`, or its parent if it is not a directory
    base: str  # what the paths in a reply are relative to
    prefix: str  # `root_path` relative to `base`

    def format_path(self, relative_path: str) -> str:
        """Convert a path relative to `root_path` to one for a reply. A leading ~ would mean a home directory."""
        path = self.prefix + relative_path
        return "./" + path if path.startswith("~") else path


class Walk(NamedTuple):
    """A walk of a directory or of one file."""

    location: Location
    walker: TreeWalker
    include_ignored: bool
    glob: str | None = None


def iter_relative_paths(walker: TreeWalker, root_path: str, only_directories: bool) -> Iterator[list[str]]:
    """Yield the relative paths of the selected files, or of the selected directories, in batches."""
    for batch in walker.iter_batches(root_path, include_directories=only_directories):
        if not only_directories:
            yield [batch.relative_path + name for name in batch.names]
        elif paths := [f"{batch.relative_path}{name}/" for name in batch.names if batch.kinds[name] == "directory"]:
            yield paths
