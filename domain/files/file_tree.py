"""A file, a symlink or a directory tree as one flat list, which can be hashed, written, compared and removed."""

import errno
import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..digests import format_digest
from ..errors import FileError
from ..limits import MAX_TREE_ENTRIES, MIB
from ..ports import Chunk, EntryKind, FileAttributes, FileStat, FileSystem
from .file_io import CHUNK_BYTES, iter_file_chunks, read_all
from .paths import join_path

_MIN_THREADED_HASH_BYTES = 2 * MIB
_SINGLE_FILE_PREFIX = "\0file\0"


class TreeEntry(NamedTuple):
    """One entry of a FileTree."""

    name: str  # relative to the first entry, whose own name is empty
    kind: EntryKind
    size: int
    body: bytes | Callable[[], Iterable[Chunk]]  # a file's content, or a symlink's target
    attributes: FileAttributes
    stat: FileStat | None = None  # set if the entry was found on the filesystem

    def iter_chunks(self) -> Iterable[Chunk]:
        """Return the body in chunks."""
        return (self.body,) if isinstance(self.body, bytes) else self.body()

    def read(self) -> bytes:
        """Return the whole body."""
        return b"".join(self.iter_chunks())


FileTree = Sequence[TreeEntry]  # a directory precedes its entries


class WrittenTree(NamedTuple):
    """The result of `write_tree`."""

    digest: str
    unsynced_paths: list[str]


def make_file_tree(data: bytes, attributes: FileAttributes) -> FileTree:
    """Return the tree of one regular file."""
    return [TreeEntry("", "file", len(data), data, attributes)]


def preserve_mtime(entry: TreeEntry) -> TreeEntry:
    """Return `entry` such that writing it reproduces its modification time."""
    modified_ns = entry.stat.modified_ns if entry.stat else None
    return entry._replace(attributes=entry.attributes._replace(modified_ns=modified_ns))


def load_file(fs: FileSystem, path: str, max_bytes: int, xattrs: Mapping[str, bytes] | None = None) -> TreeEntry:
    """Return the regular file at `path`, with its content in memory. Pass `xattrs` if they were just read."""
    with closing(fs.open(path)) as reader:
        data = read_all(reader, max_bytes)
    return TreeEntry("", "file", len(data), data, _read_attributes(fs, path, reader.stat, xattrs), reader.stat)


def make_tree_entry(
    fs: FileSystem, path: str, stat: FileStat, name: str = "", *, with_xattrs: bool = True
) -> TreeEntry:
    """Return the entry at `path`. A file's content is read only on demand."""
    attributes = _read_attributes(fs, path, stat, None if with_xattrs else {})
    if stat.kind == "file":
        return TreeEntry(name, "file", stat.size, partial(iter_file_chunks, fs, path), attributes, stat)
    body = fs.readlink(path).encode(errors="surrogateescape") if stat.kind == "symlink" else b""
    return TreeEntry(name, stat.kind, len(body), body, attributes, stat)


def scan_tree(
    fs: FileSystem,
    root_path: str,
    root_stat: FileStat,
    max_entries: int = MAX_TREE_ENTRIES,
    is_excluded: Callable[[str], bool] | None = None,
    *,
    with_xattrs: bool = True,
) -> FileTree:
    """Return everything at `root_path`, in a fixed order, without the paths that `is_excluded` selects.

    Only a tree that will be written needs its xattrs.
    """
    entries: list[TreeEntry] = []
    pending_names = [""]
    while pending_names:
        raise_if_cancelled()
        name = pending_names.pop()
        path = join_path(root_path, name)
        if is_excluded and is_excluded(path):
            continue
        if stat := fs.stat(path) if name else root_stat:
            entries.append(make_tree_entry(fs, path, stat, name, with_xattrs=with_xattrs))
            if stat.kind == "directory":
                prefix = f"{name}/" if name else ""
                pending_names += [prefix + child for child, _ in sorted(fs.list_entries(path), reverse=True)]
        if len(entries) + len(pending_names) > max_entries:
            message = f"{root_path} contains more than {max_entries:,} entries. Pass its subdirectories one at a time."
            raise FileError("too_large", message)
    return entries


def _read_attributes(fs: FileSystem, path: str, stat: FileStat, xattrs: Mapping[str, bytes] | None) -> FileAttributes:
    if xattrs is None and stat.kind in ("file", "directory"):
        xattrs = fs.get_xattrs(path)
    return FileAttributes(stat.mode, owner=(stat.uid, stat.gid), xattrs=xattrs, is_sparse=stat.is_sparse)


class TreeHasher:
    """Computes one digest of a tree's names, kinds and bodies. For a single file, that is its version."""

    def __init__(self) -> None:
        self._entry_records: list[str] = []

    def iter_and_hash(self, entry: TreeEntry) -> Iterator[Chunk]:
        """Yield the body of `entry`. It is part of the digest once the iterator is exhausted."""
        hasher = hashlib.sha256()
        for chunk in entry.iter_chunks():
            # Hashing releases the GIL, and takes as long as writing.
            worker = (
                _try_start_thread(partial(hasher.update, chunk)) if len(chunk) >= _MIN_THREADED_HASH_BYTES else None
            )
            for start in range(0, len(chunk), MIB):
                yield memoryview(chunk)[start : start + MIB]
            if worker:
                worker.join()
            else:
                hasher.update(chunk)  # after the write, so that it overlaps with writeback
        self._entry_records.append(f"{entry.name}\0{entry.kind}\0{format_digest(hasher)}")

    def get_digest(self) -> str:
        """Return the digest of the entries hashed so far."""
        listing = "\0".join(self._entry_records)
        if listing.startswith(_SINGLE_FILE_PREFIX):
            return listing.removeprefix(_SINGLE_FILE_PREFIX)
        return format_digest(hashlib.sha256(listing.encode(errors="surrogateescape")))


def _try_start_thread(function: Callable[[], None]) -> threading.Thread | None:
    thread = threading.Thread(target=function)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def hash_tree(tree: FileTree) -> str:
    """Return the digest of `tree`."""
    hasher = TreeHasher()
    for entry in tree:
        for _ in hasher.iter_and_hash(entry):
            raise_if_cancelled()
    return hasher.get_digest()


def hash_path(fs: FileSystem, path: str) -> str | None:
    """Return the digest of the tree at `path`, or None if it does not exist."""
    stat = fs.stat(path)
    return hash_tree(scan_tree(fs, path, stat, with_xattrs=False)) if stat else None


def write_tree(fs: FileSystem, root_path: str, tree: FileTree) -> WrittenTree:
    """Create `tree` at `root_path`, which must not exist."""
    hasher = TreeHasher()
    for entry in tree:
        path = join_path(root_path, entry.name)
        chunks = _iter_until_cancelled(hasher.iter_and_hash(entry))
        if entry.kind == "file":
            fs.create_file(path, chunks, entry.attributes)
            continue
        body = b"".join(chunks)
        if entry.kind == "symlink":
            fs.symlink(body.decode(errors="surrogateescape"), path)
        elif entry.kind == "directory":
            # Windows sets the ACL, which is among the xattrs, on creation, so that the entries inherit it.
            fs.mkdir(path, FileAttributes(0o700, umask=True, xattrs=entry.attributes.xattrs))
        else:
            raise FileError("not_a_file", f"{entry.name or 'It'} is a FIFO, device or socket, and cannot be copied.")
    for entry in reversed(tree):  # last, because a directory's mode may forbid creating its entries
        if entry.kind == "directory":
            fs.set_attributes(join_path(root_path, entry.name), entry.attributes)
    unsynced_paths = [join_path(root_path, entry.name) for entry in tree if entry.kind != "symlink"]
    return WrittenTree(hasher.get_digest(), unsynced_paths)


def _iter_until_cancelled(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        raise_if_cancelled()
        yield chunk


def remove_tree(fs: FileSystem, root_path: str) -> None:
    """Delete whatever is at `root_path`, if anything."""
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            fs.remove(root_path)
    except OSError:  # the errno for unlinking a directory differs between systems
        stat = fs.stat(root_path)
        if stat and stat.kind != "directory":
            raise
        if stat:
            _remove_directory_tree(fs, root_path)


def _remove_directory_tree(fs: FileSystem, root_path: str) -> None:
    mount_points = fs.list_mount_points()
    directories = [root_path]
    for directory in directories:
        if directory in mount_points:
            raise OSError(errno.EBUSY, "Another filesystem is mounted inside it")
        if not fs.is_writable(directory):
            fs.set_attributes(directory, FileAttributes(0o700))
        for name, kind in fs.list_entries(directory):
            if kind == "directory":
                directories.append(join_path(directory, name))
            else:
                fs.remove(join_path(directory, name))
    for directory in reversed(directories):
        fs.rmdir(directory)


def is_unchanged(fs: FileSystem, root_path: str, expected_tree: FileTree) -> bool:
    """Return whether `root_path` still holds `expected_tree`.

    Content that was loaded is compared byte by byte, so that neither a `touch` nor a restored mtime misleads.
    """
    root_entry = expected_tree[0]
    if root_entry.kind == "file" and isinstance(root_entry.body, bytes):
        return _has_content(fs, root_path, root_entry.body, root_entry.attributes.mode)
    stat = fs.stat(root_path)
    if stat is None:
        return False
    current_tree = scan_tree(fs, root_path, stat, with_xattrs=False)
    return list(map(_get_entry_fingerprint, current_tree)) == list(map(_get_entry_fingerprint, expected_tree))


def _has_content(fs: FileSystem, path: str, data: bytes, mode: int) -> bool:
    try:
        reader = fs.open(path)
    except (FileNotFoundError, IsADirectoryError):
        return False
    with closing(reader):
        if reader.stat.size != len(data) or reader.stat.mode != mode:
            return False
        for offset in range(0, len(data), CHUNK_BYTES):
            if not data.startswith(reader.read(offset, min(CHUNK_BYTES, len(data) - offset)), offset):
                return False
    # A large file may have been written while it was compared.
    return len(data) <= CHUNK_BYTES or _get_stat_fingerprint(fs.stat(path)) == _get_stat_fingerprint(reader.stat)


def _get_stat_fingerprint(stat: FileStat | None) -> tuple[int, ...]:
    """The inode number is omitted, because on FUSE it can change at any time."""
    return (stat.size, stat.modified_ns, stat.mode) if stat else ()


def _get_entry_fingerprint(entry: TreeEntry) -> tuple[object, ...]:
    return entry.name, entry.kind, _get_stat_fingerprint(entry.stat) if entry.kind != "directory" else ()
