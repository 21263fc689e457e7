"""Starts a walk from a path as a caller passed it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import make_not_a_file_error
from ..ports import FileSystem, PatternEngine
from .access_policy import AccessPolicy
from .gitignore import IgnoreLoader
from .glob_selector import GlobSelector, parse_glob_list
from .path_resolver import PathRequest, PathResolver
from .paths import get_basename, get_parent, is_anchor, is_within, make_relative
from .walk_explainer import WalkExplainer
from .walker import EntryBatch, TreeWalker
from .walks import Location, Walk


class FileWalk(NamedTuple):
    """A walk, and the files that it selects."""

    walk: Walk
    batches: Iterator[EntryBatch]


class WalkFactory:
    """Each walk stops after `timeout_seconds`, with a cursor."""

    def __init__(
        self,
        fs: FileSystem,
        policy: AccessPolicy,
        resolver: PathResolver,
        patterns: PatternEngine,
        timeout_seconds: float,
    ) -> None:
        self._fs = fs
        self._policy = policy
        self._resolver = resolver
        self._timeout_seconds = timeout_seconds
        self._ignore_loader = IgnoreLoader(fs, policy, patterns)
        self.explainer = WalkExplainer(resolver, self.create_walker)

    def walk_files(self, raw_path: str, glob: str | None, *, include_ignored: bool, start: str) -> FileWalk:
        """Select one file, even if it is ignored, or those files of a directory that match `glob`."""
        location = self.locate_entry(raw_path)
        selector = parse_glob_list(glob or "*", location.root_path).compile_selector()
        walker = self.create_walker(selector, include_ignored, start)
        if location.kind == "directory":
            return FileWalk(Walk(location, walker, include_ignored, glob), walker.iter_batches(location.root_path))
        if location.kind != "file":
            raise make_not_a_file_error(location.path, location.kind)
        name = get_basename(location.path)
        batch = EntryBatch(location.root_path, "", [name], {name: "file"})
        return FileWalk(Walk(location, walker, include_ignored), iter([batch]))

    def locate_entry(self, raw_path: str) -> Location:
        """Resolve the directory or the file that a walk starts from."""
        resolved = self._resolver.resolve_path(PathRequest(raw_path))
        kind = self._resolver.require_existing(resolved).kind
        root_path = resolved.path if kind == "directory" else get_parent(resolved.path)
        # Where possible, paths are relative to the base directory, so that the other tools accept them unchanged.
        try:
            base = self._resolver.get_base_directory()
        except OSError:  # the working directory was deleted
            base = root_path
        if not is_within(root_path, base) or (is_anchor(base) and not self._policy.roots):
            base = root_path
        prefix = "" if base == root_path else make_relative(root_path, base) + "/"
        return Location(resolved.path, kind, root_path, base, prefix)

    def create_walker(
        self, selector: GlobSelector, include_ignored: bool, start: str, timeout_seconds: float | None = None
    ) -> TreeWalker:
        """Return a walker that resumes at the relative path `start`."""
        ignore_loader = None if include_ignored else self._ignore_loader
        return TreeWalker(
            self._fs, self._policy, ignore_loader, selector, start, timeout_seconds or self._timeout_seconds
        )
