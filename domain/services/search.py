"""Lists directories, and finds files and text. Results are lazy, and each item has a cursor to resume from."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from ..errors import FileError, to_file_error
from ..files.document_search import DocumentSelection, DocumentSource
from ..files.documents import DocumentExtractor
from ..files.duplicates import DuplicateFile, iter_duplicates
from ..files.entry_sorting import (
    MeasuredEntry,
    SortOrder,
    add_directory_totals,
    collect_entries,
    iter_measured_entries,
    sort_entries,
    try_stat,
)
from ..files.glob_selector import GlobSelector, parse_glob_list
from ..files.globs import compile_glob
from ..files.match_lines import ContextSize, LineBatch
from ..files.parallel_search import ParallelSearcher
from ..files.path_resolver import PathRequest, PathResolver
from ..files.paths import join_path
from ..files.search import MatchCount, TextSearcher
from ..files.text_query import TextQuery, compile_query
from ..files.walk_factory import WalkFactory
from ..files.walker import Cursor, TreeWalker
from ..files.walks import Location, Walk, iter_relative_paths
from ..ports import EntryKind, FileSystem, PatternEngine, PatternSpec
from ..ports.processes import ProcessPool

__all__ = [
    "ContextSize",
    "Cursor",
    "DuplicateFile",
    "FileQuery",
    "FoundPaths",
    "LineBatch",
    "ListedEntry",
    "MatchCount",
    "PatternSpec",
    "SearchService",
    "SortOrder",
    "Walk",
]

_MAX_FINITE_DEPTH = 100
_ENTRIES_PER_BATCH = 16


class ListedEntry(NamedTuple):
    """An entry of a listing. In the key of its `cursor`, a directory's relative path ends in a slash."""

    cursor: Cursor
    kind: EntryKind
    detail: int | str | None  # a size in bytes, or a symlink's target
    modified_ns: int | None = None


class FileQuery(NamedTuple):
    """Selects the files that match the list `glob`, or the directories if it ends in a slash."""

    glob: str
    ignore_case: bool
    include_ignored: bool
    modified_since: datetime | timedelta | None  # a time, or an age


class FoundPaths(NamedTuple):
    """Consecutive results of `find_files`. The lists are parallel."""

    relative_paths: list[str]
    sort_numbers: list[int] | None = None  # if the order is not by name
    sizes: list[int] | None = None  # if the order is by size

    def get_cursor(self, index: int) -> Cursor:
        """Return the position at which a result that starts with the path at `index` resumes."""
        return Cursor(self.relative_paths[index], self.sort_numbers[index] if self.sort_numbers else 0)


class Listing(NamedTuple):
    """The result of `list_entries`."""

    walk: Walk
    entries: Iterator[list[ListedEntry]]


class FoundFiles(NamedTuple):
    """The result of `find_files`."""

    walk: Walk
    batches: Iterator[FoundPaths]


class FoundDuplicates(NamedTuple):
    """The result of `find_duplicates`."""

    walk: Walk
    files: Iterator[DuplicateFile]


class FoundText(NamedTuple):
    """The result of `find_text`."""

    walk: Walk
    searcher: ParallelSearcher


class SearchService:
    """Reading takes no lock."""

    def __init__(
        self,
        fs: FileSystem,
        resolver: PathResolver,
        walks: WalkFactory,
        patterns: PatternEngine,
        extractor: DocumentExtractor,
        processes: ProcessPool,
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._walks = walks
        self._patterns = patterns
        self._extractor = extractor
        self._processes = processes

    def list_entries(
        self, raw_path: str, depth: int, *, sort: SortOrder, include_ignored: bool, start: Cursor
    ) -> Listing:
        """List `depth` levels of a directory."""
        location = self._locate_directory(raw_path)
        globs = ["**"] if depth > _MAX_FINITE_DEPTH else ["/*" * level for level in range(1, depth + 1)]
        selector = GlobSelector(compile_glob(globs))
        walker = self._walks.create_walker(selector, include_ignored, start.key if sort == "name" else "")
        walk = Walk(location, walker, include_ignored)
        if sort == "name":
            return Listing(walk, self._iter_entries_by_name(walker, location.root_path))
        return Listing(walk, self._iter_sorted_entries(walk, sort, start))

    def find_files(self, raw_path: str, query: FileQuery, *, sort: SortOrder, start: Cursor) -> FoundFiles:
        """Find the files that `query` selects."""
        walk, batches = self._select_files(raw_path, query, start.key if sort == "name" else "")
        if sort == "name" and query.modified_since is None:
            return FoundFiles(walk, batches)
        entries = self._measure_files(walk, batches, query)
        if sort == "name":
            return FoundFiles(walk, (FoundPaths([entry.relative_path]) for entry in entries))
        collected = collect_entries(entries, walk.walker)
        ordered = sort_entries(self._add_totals(walk, collected) if sort == "size" else collected, sort, start)
        found = FoundPaths(
            relative_paths=[entry.relative_path for entry in ordered],
            sort_numbers=[entry.get_cursor(sort).number for entry in ordered],
            sizes=[entry.size for entry in ordered] if sort == "size" else None,
        )
        return FoundFiles(walk, iter([found]))

    def find_duplicates(self, raw_path: str, query: FileQuery, *, start: Cursor) -> FoundDuplicates:
        """Find the files that `query` selects whose content equals that of another of them."""
        walk, batches = self._select_files(raw_path, query, "")
        entries = collect_entries(self._measure_files(walk, batches, query), walk.walker)
        return FoundDuplicates(walk, iter_duplicates(self._fs, walk, entries, start))

    def compile_query(self, spec: PatternSpec, encoding: str) -> TextQuery:
        """Return the query for `find_text`."""
        return compile_query(self._patterns, spec, encoding)

    def find_text(
        self,
        raw_path: str,
        query: TextQuery,
        *,
        glob: str | None,
        include_ignored: bool,
        documents: bool,
        start: Cursor,
    ) -> FoundText:
        """Search one file, even if it is ignored or binary, or those files of a directory that match `glob`."""
        walk, batches = self._walks.walk_files(raw_path, glob, include_ignored=include_ignored, start=start.key)
        is_file = walk.location.kind == "file"
        if is_file:
            self._fs.open(walk.location.path).close()  # an unreadable file that was named explicitly is an error
        selection = DocumentSelection.for_walk(walk, include_all=documents)
        source = DocumentSource(self._fs, self._extractor, walk.walker.skip_log, selection)
        searcher = TextSearcher(self._fs, walk.walker, query, start, source, include_binary=is_file)
        return FoundText(walk, ParallelSearcher(searcher, walk.walker, batches, selection, self._processes))

    def get_warnings(self, walk: Walk, *, is_empty: bool) -> list[str]:
        """Name the files of which `walk` searched only a part, and if its result `is_empty`, the likely causes."""
        return self._walks.explainer.get_warnings(walk, is_empty=is_empty)

    def _locate_directory(self, raw_path: str) -> Location:
        location = self._walks.locate_entry(raw_path)
        if location.kind != "directory":
            message = f"{location.path} is not a directory. Use read_file or get_file_info."
            raise FileError("not_a_directory", message, path=location.path)
        return location

    def _select_files(self, raw_path: str, query: FileQuery, start: str) -> FoundFiles:
        location = self._locate_directory(raw_path)
        globs = parse_glob_list(query.glob, location.root_path)
        selector = globs.compile_selector(
            ignore_case=query.ignore_case, include_content=not globs.names_only_directories
        )
        walker = self._walks.create_walker(selector, query.include_ignored, start)
        path_batches = iter_relative_paths(walker, location.root_path, globs.names_only_directories)
        return FoundFiles(Walk(location, walker, query.include_ignored, query.glob), map(FoundPaths, path_batches))

    def _measure_files(self, walk: Walk, batches: Iterator[FoundPaths], query: FileQuery) -> Iterator[MeasuredEntry]:
        """Yield the entries of `batches` that `query.modified_since` selects."""
        relative_paths = chain.from_iterable(batch.relative_paths for batch in batches)
        entries = iter_measured_entries(self._fs, walk.location.root_path, relative_paths)
        since = query.modified_since
        if since is None:
            return entries
        timestamp = (
            since.timestamp() if isinstance(since, datetime) else self._fs.now_ns() / 1e9 - since.total_seconds()
        )
        return (entry for entry in entries if entry.modified_ns / 1e9 >= timestamp)

    def _add_totals(self, walk: Walk, entries: list[MeasuredEntry]) -> list[MeasuredEntry]:
        """A total includes ignored files, because they take space."""
        walker = self._walks.create_walker(GlobSelector(compile_glob(["**"])), True, "")
        entries = add_directory_totals(self._fs, walk.location.root_path, entries, walker)
        if unreadable_count := walker.skip_log.counts["unreadable"]:  # it also saw those that `walk` counted
            counts = walk.walker.skip_log.counts
            counts["unreadable"] = max(counts["unreadable"], unreadable_count)
        return entries

    def _iter_entries_by_name(self, walker: TreeWalker, root_path: str) -> Iterator[list[ListedEntry]]:
        for batch in walker.iter_batches(root_path, include_directories=True):
            for start in range(0, len(batch.names), _ENTRIES_PER_BATCH):  # only those that may fit are examined
                entries = []
                for name in batch.names[start : start + _ENTRIES_PER_BATCH]:
                    kind = batch.kinds[name]
                    cursor = Cursor(batch.relative_path + name + "/" * (kind == "directory"))
                    entries.append(ListedEntry(cursor, kind, self._read_detail(join_path(batch.directory, name), kind)))
                yield entries

    def _iter_sorted_entries(self, walk: Walk, sort: SortOrder, start: Cursor) -> Iterator[list[ListedEntry]]:
        root_path = walk.location.root_path
        relative_paths = (
            batch.relative_path + name + "/" * (batch.kinds[name] == "directory")
            for batch in walk.walker.iter_batches(root_path, include_directories=True)
            for name in batch.names
        )
        entries = collect_entries(iter_measured_entries(self._fs, root_path, relative_paths), walk.walker)
        for entry in sort_entries(self._add_totals(walk, entries), sort, start):
            path = join_path(root_path, entry.relative_path)
            detail = entry.size if entry.kind in ("file", "directory") else self._read_detail(path, entry.kind)
            modified_ns = entry.modified_ns if sort == "newest" else None
            yield [ListedEntry(entry.get_cursor(sort), entry.kind, detail, modified_ns)]

    def _read_detail(self, path: str, kind: EntryKind) -> int | str | None:
        if kind == "symlink" and not self._leads_to_denied_path(path):
            with suppress(OSError):
                return self._fs.readlink(path)
        stat = try_stat(self._fs, path) if kind == "file" else None
        return stat.size if stat else None

    def _leads_to_denied_path(self, symlink_path: str) -> bool:
        """A listing does not name a denied entry, even as a target."""
        try:
            self._resolver.resolve_path(PathRequest(symlink_path))
        except (FileError, OSError) as error:
            return to_file_error(error).kind == "denied"
        return False
