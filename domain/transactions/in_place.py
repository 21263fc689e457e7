"""Writes into an existing file, and reverts such a write.

Unlike a rename, a write can be torn. The old and the new content are therefore both durable in the state directory
before it starts, so that a rollback can distinguish a torn write from another program's later one.
"""

from contextlib import closing

from ..files.file_io import iter_file_chunks
from ..files.file_tree import TreeEntry, hash_path
from ..files.paths import get_basename
from ..ports import FileAttributes, FileReader, FileSystem
from .journal import JournalEntry
from .state_directory import StateDirectory

_BLOCK_BYTES = 4096


def overwrite_content(fs: FileSystem, path: str, content: TreeEntry) -> None:
    """Give the file at `path` the body, the mode and any modification time of `content`."""
    fs.overwrite_file(path, 0, content.iter_chunks())
    fs.set_attributes(path, FileAttributes(content.attributes.mode, modified_ns=content.attributes.modified_ns))


def revert_overwrite(state: StateDirectory, entry: JournalEntry) -> list[str]:
    """Restore the old content, unless another program has written the file since. Return the reports."""
    fs = state.fs
    stat = fs.stat(entry.path)
    if not fs.stat(entry.backup):  # an earlier rollback quarantined it
        return []
    if stat and stat.kind == "file":
        if stat.mode == entry.mode and hash_path(fs, entry.path) == hash_path(fs, entry.backup):
            fs.sync([entry.path])  # an earlier rollback may have been interrupted before its sync
            return []
        if _is_torn_overwrite(fs, entry):
            fs.overwrite_file(entry.path, 0, iter_file_chunks(fs, entry.backup))
            fs.set_attributes(entry.path, FileAttributes(entry.mode))
            fs.sync([entry.path])
            return []
    return [state.quarantine_backup(entry.backup, get_basename(entry.path))]


def revert_append(fs: FileSystem, entry: JournalEntry, appended: bytes) -> list[str]:
    """Truncate the file, if only the `appended` bytes follow its old end. Return the reports."""
    stat = fs.stat(entry.path)
    if not stat or stat.kind != "file":
        return []
    if stat.size > entry.old_size:
        suffix = b"".join(iter_file_chunks(fs, entry.path, entry.old_size, len(appended) + 1))
        if len(suffix) > len(appended) or not _is_mixture(suffix, appended, b""):
            return [f"Another program has appended to {entry.path}, so it may keep the text of the interrupted append."]
        fs.overwrite_file(entry.path, entry.old_size, ())
    fs.sync([entry.path])
    return []


def _is_torn_overwrite(fs: FileSystem, entry: JournalEntry) -> bool:
    with (
        closing(fs.open(entry.path)) as current,
        closing(fs.open(entry.backup)) as old,
        closing(fs.open(entry.staged)) as new,
    ):
        return _is_torn_file(current, old, new)


def _is_torn_file(current: FileReader, old: FileReader, new: FileReader) -> bool:
    if not min(old.stat.size, new.stat.size) <= current.stat.size <= max(old.stat.size, new.stat.size):
        return False
    return all(
        _is_mixture(*(reader.read(offset, _BLOCK_BYTES) for reader in (current, old, new)))
        for offset in range(0, current.stat.size, _BLOCK_BYTES)
    )


def _is_mixture(data: bytes, first: bytes, second: bytes) -> bool:
    """Return whether each byte of `data` is that of `first`, that of `second`, or the zero of an unwritten block."""
    if first.startswith(data) or second.startswith(data):
        return True
    columns = zip(data, first.ljust(len(data), b"\0"), second.ljust(len(data), b"\0"), strict=False)
    return all(byte in (first_byte, second_byte) for byte, first_byte, second_byte in columns)
