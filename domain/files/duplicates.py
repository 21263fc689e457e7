"""Finds files with equal content. Only those of equal size are read, and to their end only if their headers match."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..digests import format_digest
from ..limits import KIB
from ..ports import FileSystem
from .entry_sorting import MeasuredEntry, get_sort_key
from .file_io import iter_file_chunks
from .paths import join_path
from .walker import Cursor
from .walks import Walk

_HEADER_BYTES = 4 * KIB


class DuplicateFile(NamedTuple):
    """A file whose `version` another file shares."""

    relative_path: str
    size: int
    version: str

    def get_cursor(self) -> Cursor:
        """Return the position at which a result that starts with this file resumes."""
        return Cursor(f"{self.version}:{self.relative_path}", -self.size)


def iter_duplicates(fs: FileSystem, walk: Walk, entries: list[MeasuredEntry], start: Cursor) -> Iterator[DuplicateFile]:
    """Yield the duplicates from `start` on, the largest first, with equal files adjacent, until the walk's deadline."""
    files = [entry for entry in entries if entry.kind == "file" and (not start.key or -entry.size >= start.number)]
    has_advanced = False
    for size, group in groupby(sorted(files, key=lambda file: -file.size), lambda file: file.size):
        relative_paths = [file.relative_path for file in group]
        if len(relative_paths) == 1:
            continue
        if has_advanced and walk.walker.is_deadline_exceeded():
            walk.walker.resume_cursor = Cursor("0", -size)  # this key precedes every version
            return
        has_advanced = True
        paths_by_version = _group_by_digest(fs, walk, relative_paths, _HEADER_BYTES)
        if size >= _HEADER_BYTES:
            candidates = [path for paths in paths_by_version.values() for path in paths]
            paths_by_version = _group_by_digest(fs, walk, candidates, size + 1)
        duplicates = [
            DuplicateFile(path, size, version) for version, paths in paths_by_version.items() for path in paths
        ]
        for duplicate in sorted(duplicates, key=DuplicateFile.get_cursor):
            if not start.key or get_sort_key(duplicate.get_cursor()) >= get_sort_key(start):
                yield duplicate


def _group_by_digest(fs: FileSystem, walk: Walk, relative_paths: list[str], max_bytes: int) -> dict[str, list[str]]:
    """Return the groups of two or more files whose first `max_bytes` bytes are equal."""
    paths_by_digest = defaultdict(list)
    for relative_path in relative_paths:
        hasher = hashlib.sha256()
        try:
            for chunk in iter_file_chunks(fs, join_path(walk.location.root_path, relative_path), 0, max_bytes):
                raise_if_cancelled()
                hasher.update(chunk)
        except OSError:
            walk.walker.skip_log.add_skipped("unreadable", relative_path)
        else:
            paths_by_digest[format_digest(hasher)].append(relative_path)
    return {digest: paths for digest, paths in paths_by_digest.items() if len(paths) > 1}
