"""Orders the entries of a walk by size or by modification time. A directory has the totals of its files."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ..errors import FileError
from ..ports import EntryKind, FileStat, FileSystem
from .paths import join_path
from .walker import Cursor, TreeWalker

SortOrder = Literal["name", "newest", "size"]

_STATS_PER_DEADLINE_CHECK = 1024


class MeasuredEntry(NamedTuple):
    """An entry of a walk. A directory's `relative_path` ends in a slash."""

    relative_path: str
    kind: EntryKind
    size: int
    modified_ns: int

    def get_cursor(self, sort: SortOrder) -> Cursor:
        """Return the position of this entry in the order `sort`."""
        return Cursor(self.relative_path, {"name": 0, "newest": -self.modified_ns, "size": -self.size}[sort])


def try_stat(fs: FileSystem, path: str) -> FileStat | None:
    """Return None for an entry that is missing or inaccessible."""
    try:
        return fs.stat(path)
    except OSError:
        return None


def iter_measured_entries(fs: FileSystem, root_path: str, relative_paths: Iterable[str]) -> Iterator[MeasuredEntry]:
    """Yield each entry that still exists, with its own size and time."""
    for relative_path in relative_paths:
        if stat := try_stat(fs, join_path(root_path, relative_path.removesuffix("/"))):
            yield MeasuredEntry(relative_path, stat.kind, stat.size, stat.modified_ns)


def collect_entries(entries: Iterable[MeasuredEntry], walker: TreeWalker) -> list[MeasuredEntry]:
    """Return all `entries`, or raise if `walker`, from which they come, times out: a part cannot be sorted."""
    return list(_iter_before_deadline(entries, walker))


def add_directory_totals(
    fs: FileSystem, root_path: str, entries: list[MeasuredEntry], walker: TreeWalker
) -> list[MeasuredEntry]:
    """Give each directory the total size and the latest time of the files below it. `walker` selects every file.

    `entries` is in walk order. A directory without files keeps its own time.
    """
    sizes = {entry.relative_path: 0 for entry in entries if entry.kind == "directory"}
    times: dict[str, int] = {}
    outer_path = None
    for directory_path in sizes:
        if outer_path and directory_path.startswith(outer_path):
            continue
        outer_path = directory_path
        for file in _iter_before_deadline(_iter_files_below(fs, root_path, outer_path, walker), walker):
            ancestor_path = file.relative_path
            while ancestor_path != outer_path:
                ancestor_path = ancestor_path[: ancestor_path.rindex("/", 0, -1) + 1]
                if ancestor_path in sizes:
                    sizes[ancestor_path] += file.size
                    times[ancestor_path] = max(file.modified_ns, times.get(ancestor_path, file.modified_ns))
    return [
        entry._replace(
            size=sizes.get(entry.relative_path, entry.size),
            modified_ns=times.get(entry.relative_path, entry.modified_ns),
        )
        for entry in entries
    ]


def sort_entries(entries: list[MeasuredEntry], sort: SortOrder, start: Cursor) -> list[MeasuredEntry]:
    """Return the entries from `start` on, the largest or the newest first."""

    def get_entry_key(entry: MeasuredEntry) -> tuple[int, str]:
        return get_sort_key(entry.get_cursor(sort))

    if start.key:
        entries = [entry for entry in entries if get_entry_key(entry) >= get_sort_key(start)]
    return sorted(entries, key=get_entry_key)


def get_sort_key(cursor: Cursor) -> tuple[int, str]:
    """In a sorted result, the number of a cursor precedes its key."""
    return cursor.number, cursor.key


def _iter_files_below(
    fs: FileSystem, root_path: str, relative_path: str, walker: TreeWalker
) -> Iterator[MeasuredEntry]:
    try:
        for batch in walker.iter_batches(join_path(root_path, relative_path.removesuffix("/"))):
            prefix = relative_path + batch.relative_path
            file_paths = (prefix + name for name in batch.names if batch.kinds[name] == "file")
            yield from iter_measured_entries(fs, root_path, file_paths)
    except OSError:
        walker.skip_log.add_skipped("unreadable", relative_path)


def _iter_before_deadline(entries: Iterable[MeasuredEntry], walker: TreeWalker) -> Iterator[MeasuredEntry]:
    for count, entry in enumerate(entries, 1):
        if not count % _STATS_PER_DEADLINE_CHECK and walker.stop_if_expired(entry.relative_path):
            break
        yield entry
    if walker.resume_cursor:
        raise FileError("timeout", 'The tree is too large to sort in time. Pass a narrower path, or sort="name".')
