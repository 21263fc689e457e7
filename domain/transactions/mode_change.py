"""Changes the mode of an existing entry, and reverts such a change. Both are durable when they return.

Later steps can depend on a directory's mode, so a power failure must not keep them and lose it.
"""

from ..errors import FileError
from ..ports import FileSystem
from .journal import JournalEntry


def apply_mode(fs: FileSystem, path: str, mode: int) -> None:
    """Give `path` this `mode`, or raise. FAT and some network filesystems report success and ignore it."""
    fs.change_mode(path, mode)
    stat = fs.stat(path)
    if stat and stat.mode != mode:
        raise FileError("io_error", f"The filesystem of {path} cannot store mode {mode:04o}. Nothing was changed.")
    fs.sync([path])


def revert_mode(fs: FileSystem, entry: JournalEntry) -> None:
    """Restore the old mode, unless another program has set a third one since."""
    stat = fs.stat(entry.path)
    if not stat or stat.kind not in ("file", "directory"):
        return
    fs.sync([entry.path])  # a directory's reverted entries, or the mode that an interrupted rollback restored
    if stat.mode == entry.new_mode:
        fs.change_mode(entry.path, entry.mode)
        fs.sync([entry.path])
