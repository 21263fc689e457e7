"""Walks a tree in git's path order, without following symlinks, and can stop and resume at any entry.

An entry's relative path starts at the root of the walk, and a directory's ends in a slash. These sort in walk order.
"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..cancellation import raise_if_cancelled, report_progress
from ..ports import EntryKind, FileSystem
from .access_policy import AccessPolicy
from .gitignore import (
    GIT_DIRECTORY,
    GITIGNORE,
    IgnoreLoader,
    IgnoreStack,
    filter_applicable_rules,
    ignores_all_entries,
    is_ignored,
)
from .glob_selector import GlobSelector
from .paths import add_trailing_slash, join_path

SkipReason = Literal[
    "ignored", "binary", "unreadable", "not_regular", "line_too_long", "line_timeout", "document", "document_error"
]
ExampleKind = SkipReason | Literal["symlink", "not_utf8", "no_text_layer"]

_MAX_EXAMPLES = 20


class Cursor(NamedTuple):
    """A position in a sorted result."""

    key: str = ""  # a relative path, or a change id
    number: int = 0  # refines the position, such as a line number or a byte offset


class EntryBatch(NamedTuple):
    """Entries of one directory that are consecutive in the walk."""

    directory: str
    relative_path: str
    names: list[str]
    kinds: dict[str, EntryKind]


class SkipLog:
    """Records what a walk omitted, so that an empty result can be explained."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # by SkipReason
        self.examples: defaultdict[ExampleKind, list[str]] = defaultdict(list)  # the first relative paths
        self.document_error: str | None = None  # the message of the first one

    def add_skipped(self, reason: SkipReason, relative_path: str) -> None:
        """Count an entry that was omitted."""
        self.counts[reason] += 1
        self.add_example(reason, relative_path)

    def add_log(self, other: "SkipLog") -> None:
        """Add what a later part of the walk omitted."""
        self.counts += other.counts
        for kind, relative_paths in other.examples.items():
            for relative_path in relative_paths:
                self.add_example(kind, relative_path)

    def add_example(self, kind: ExampleKind, relative_path: str) -> None:
        """Record an entry that may hide a match, without counting it."""
        paths = self.examples[kind]
        if len(paths) < _MAX_EXAMPLES and relative_path not in paths:
            paths.append(relative_path)


class _Subdirectory(NamedTuple):
    name: str
    selector: GlobSelector


class _DirectoryFrame(NamedTuple):
    directory: str
    relative_path: str
    selector: GlobSelector
    inherited_rules: IgnoreStack  # for subdirectories
    applicable_rules: IgnoreStack  # the subset that may match this directory's entries
    kinds: dict[str, EntryKind]
    sort_keys: Iterator[str]  # the remaining names, with a slash after each directory's


class WalkState:
    """The deadline of a walk from the relative path `start` on, and what the walk has omitted."""

    def __init__(self, start: str, timeout_seconds: float) -> None:
        self._start = start
        self._deadline = time.monotonic() + timeout_seconds
        self._entry_count = 0
        self.timeout_seconds = timeout_seconds
        self.skip_log = SkipLog()
        self.resume_cursor: Cursor | None = None

    def is_deadline_exceeded(self) -> bool:
        """Return whether the timeout has expired. Also reports progress, and raises if the call is cancelled."""
        raise_if_cancelled()
        report_progress(self._entry_count)
        return time.monotonic() > self._deadline

    def stop_if_expired(self, relative_path: str) -> bool:
        """End the walk before `relative_path` if it timed out, but never at `start`, so that each call advances."""
        should_stop = self.is_deadline_exceeded() and relative_path > self._start
        if should_stop:
            # The walk can be ahead of the work on its entries, so the earliest stop counts.
            self.resume_cursor = min(self.resume_cursor or Cursor(relative_path), Cursor(relative_path))
        return should_stop


class TreeWalker(WalkState):
    """Yields the entries that `selector` selects, from the relative path `start` on.

    `ignore_loader` is None to include ignored entries. After `timeout_seconds`, the walk sets `resume_cursor` and ends.
    """

    def __init__(
        self,
        fs: FileSystem,
        policy: AccessPolicy,
        ignore_loader: IgnoreLoader | None,
        selector: GlobSelector,
        start: str,
        timeout_seconds: float,
    ) -> None:
        super().__init__(start, timeout_seconds)
        self._fs = fs
        self._policy = policy
        self._ignore_loader = ignore_loader
        self._selector = selector
        self.has_selected_entry = False

    def iter_batches(self, root_path: str, *, include_directories: bool = False) -> Iterator[EntryBatch]:
        """Walk `root_path`."""
        rules = self._ignore_loader.load_ancestor_rules(root_path) if self._ignore_loader else ()
        stack = [self._open_frame(root_path, "", self._selector, rules)]
        while stack and not self.resume_cursor:
            frame = stack[-1]
            names: list[str] = []
            subdirectory = self._advance_to_subdirectory(frame, include_directories, names)
            if names:
                self.has_selected_entry = True
                yield EntryBatch(frame.directory, frame.relative_path, names, frame.kinds)
            if subdirectory is None:
                stack.pop()
            elif not self.resume_cursor:
                name, selector = subdirectory
                directory = join_path(frame.directory, name)
                relative_path = f"{frame.relative_path}{name}/"
                try:
                    stack.append(self._open_frame(directory, relative_path, selector, frame.inherited_rules))
                except OSError:
                    self.skip_log.add_skipped("unreadable", relative_path)

    def _advance_to_subdirectory(
        self, frame: _DirectoryFrame, include_directories: bool, names: list[str]
    ) -> _Subdirectory | None:
        """Return the next subdirectory to enter, and append the selected names up to it to `names`."""
        prefix = add_trailing_slash(frame.directory)
        rules = frame.applicable_rules
        for key in frame.sort_keys:
            is_directory = key[-1] == "/"
            name = key[:-1] if is_directory else key
            if rules and is_ignored(rules, prefix + name, is_directory):
                self.skip_log.add_skipped("ignored", frame.relative_path + key)
            elif not is_directory:
                names.append(name)
            elif self.stop_if_expired(frame.relative_path + key):
                break
            else:
                is_after_start = frame.relative_path + key >= self._start
                if include_directories and is_after_start and frame.selector.matches_directory(name):
                    names.append(name)
                if selector := frame.selector.enter_directory(name):
                    return _Subdirectory(name, selector)
        return None

    def _open_frame(
        self, directory: str, relative_path: str, selector: GlobSelector, rules: IgnoreStack
    ) -> _DirectoryFrame:
        kinds = dict(self._fs.list_entries(directory))
        self._entry_count += len(kinds)
        if self._ignore_loader:
            is_repository = kinds.pop(GIT_DIRECTORY, None) is not None
            rules = self._ignore_loader.load_directory_rules(directory, rules, is_repository, GITIGNORE in kinds)
            if not relative_path and not is_repository and ignores_all_entries(rules, directory, kinds):
                rules = ()  # the caller named this directory, so it asks for its content
        matches_glob = selector.get_file_matcher()
        if "symlink" in kinds.values():
            symlink_names = [name for name, kind in kinds.items() if kind == "symlink"]
            for name in sorted(self._policy.select_allowed_names(directory, symlink_names)):
                if selector.enter_directory(name):
                    self.skip_log.add_example("symlink", relative_path + name)
        names = [name for name, kind in kinds.items() if kind == "directory" or matches_glob(name)]
        names = self._policy.select_allowed_names(directory, names)
        sort_keys = [name + "/" if kinds[name] == "directory" else name for name in names]
        sort_keys.sort()
        if self._start.startswith(relative_path):
            start_name, slash, _ = self._start[len(relative_path) :].partition("/")
            del sort_keys[: bisect_left(sort_keys, start_name + slash)]
        applicable_rules = filter_applicable_rules(rules, directory, names) if rules and len(names) > 1 else rules
        return _DirectoryFrame(directory, relative_path, selector, rules, applicable_rules, kinds, iter(sort_keys))
