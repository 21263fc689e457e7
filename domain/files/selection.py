"""The entries of a tree that a change applies to, which are those that `search_files` would list."""

from collections.abc import Iterator

from ..errors import FileError
from .walk_factory import FileWalk
from .walker import EntryBatch


def iter_all_batches(file_walk: FileWalk) -> Iterator[EntryBatch]:
    """Yield every batch of `file_walk`, or raise, because a change must not apply to only a part of the tree."""
    walker = file_walk.walk.walker
    for batch in file_walk.batches:
        yield batch
        if walker.is_deadline_exceeded():
            break
    else:
        if not walker.resume_cursor:
            return
    path = file_walk.walk.location.path
    raise FileError("timeout", f"{path} is too large to walk in time. Pass a narrower path or glob.")
