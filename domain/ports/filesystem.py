"""The filesystem port.

Paths cross the filesystem port absolute, `/`-separated and resolved. No primitive follows a symlink: a symlink among
a path's directories is an OSError with ELOOP. A path that passed the access policy therefore cannot be redirected.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

EntryKind = Literal["file", "directory", "symlink", "other"]
Chunk = bytes | memoryview

# How a file is open for writing. A positional writer has its own offset, so it overwrites what others append.
# "blocking" is a Windows program that only reads it, but forbids renaming or deleting it.
Writers = Literal["none", "appending", "positional", "blocking", "unknown"]


class OpenDestinationError(OSError):
    """`replace` cannot replace a file because it is open, although that file can be renamed."""


class FileStat(NamedTuple):
    """The result of `lstat`."""

    kind: EntryKind
    size: int
    mode: int  # permission bits only
    uid: int
    gid: int
    link_count: int
    device: int
    inode: int
    accessed_ns: int
    modified_ns: int
    changed_ns: int  # updated by every write, and settable by no caller; 0 where the system has no such time
    is_sparse: bool = False


class FileAttributes(NamedTuple):
    """The metadata of a new entry. `owner` and `xattrs` are set as far as the process is permitted to."""

    mode: int
    umask: bool = False  # whether the umask applies to `mode`
    owner: tuple[int, int] | None = None  # uid and gid
    xattrs: Mapping[str, bytes] | None = None
    modified_ns: int | None = None
    is_sparse: bool = False  # whether blocks of zeros are written as holes
    is_private: bool = False  # on Windows, whether it gets an ACL for this user alone instead of an inherited one


NEW_FILE = FileAttributes(0o666, umask=True)
NEW_DIRECTORY = FileAttributes(0o777, umask=True)
PRIVATE_FILE = FileAttributes(0o600, umask=True)
PRIVATE_DIRECTORY = FileAttributes(0o700, umask=True, is_private=True)


class UserDirectories(NamedTuple):
    """The current user, and that user's standard directories."""

    uid: int
    home: str
    state: str
    locks: str  # the same for all of the user's processes, whatever their environment
    temp: str


class FileReader(Protocol):
    """A regular file that is open for reading."""

    @property
    def stat(self) -> FileStat:
        """The file's metadata when it was opened."""

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, or fewer only at the end of the file."""

    def close(self) -> None:
        """Release the file."""


class LockFile(Protocol):
    """Locks on integer keys. They exclude every other LockFile of the same path, and end with the process."""

    def try_acquire(self, key: int, exclusive: bool) -> bool:
        """Lock `key` without waiting, and return whether that succeeded."""

    def close(self) -> None:
        """Release every key."""


class FileSystem(Protocol):
    """Primitives only. A failure is an OSError with an errno. Nothing is durable until it is passed to `sync`."""

    has_windows_paths: bool  # whether paths have drives, a backslash separates names, and some names are illegal

    def get_user_directories(self) -> UserDirectories:
        """Return the current user's directories, as native paths."""

    def now_ns(self) -> int:
        """Return the time on the clock that the filesystem's timestamps use."""

    def split_path(self, path: str, base: str | None) -> tuple[str, list[str]]:
        """Split a native path into an anchor (`/`, `C:/`) and names. `base` defaults to the working directory."""

    def stat(self, path: str) -> FileStat | None:
        """Return the metadata of the entry itself, or None if it does not exist."""

    def stat_access(self, path: str) -> FileStat | None:
        """Like `stat`. On Windows, `uid` and the write bits of `mode` also reflect the owner and the ACL."""

    def readlink(self, path: str) -> str:
        """Return the target of the symlink at `path`."""

    def list_entries(self, directory: str) -> list[tuple[str, EntryKind]]:
        """Return the name and kind of each entry, in any order."""

    def open(self, path: str) -> FileReader:
        """Open a regular file. Any other kind of entry is an error, without blocking."""

    def read_headers(self, directory: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        """Yield the first `size` bytes of each file, or its error. A search spends most of its time here."""

    def is_writable(self, path: str) -> bool:
        """Return whether the process has write permission on `path`."""

    def is_immutable(self, path: str) -> bool:
        """Return whether a flag, such as `chattr +i` or `+a`, forbids replacing or removing `path`."""

    def is_on_read_only_mount(self, path: str) -> bool:
        """Return whether the filesystem of `path` is mounted read-only."""

    def get_writers(self, path: str) -> Writers:
        """Return how any process has the regular file at `path` open for writing."""

    def list_mount_points(self) -> Collection[str]:
        """Return the mounted directories and files. One whose device differs from its parent's can be omitted."""

    def get_xattrs(self, path: str) -> Mapping[str, bytes]:
        """Return the extended attributes that the process can read, with ACLs, flags and alternate data streams."""

    def create_file(self, path: str, chunks: Iterable[Chunk], attributes: FileAttributes) -> None:
        """Write a file that does not exist yet. A failure may leave a partial file."""

    def overwrite_file(self, path: str, offset: int, chunks: Iterable[Chunk]) -> None:
        """Write `chunks` into an existing file at `offset`, and truncate it after them. It is not atomic."""

    def append_file(self, path: str, data: bytes) -> None:
        """Write `data` at the end of an existing file, without overwriting what another process appends."""

    def symlink(self, target: str, path: str) -> None:
        """Create a symlink to `target` at `path`."""

    def mkdir(self, path: str, attributes: FileAttributes) -> None:
        """Create one directory."""

    def set_attributes(self, path: str, attributes: FileAttributes) -> None:
        """Apply `attributes` to an existing file or directory."""

    def change_mode(self, path: str, mode: int) -> None:
        """Set the mode of a file or directory, also an unreadable one. A filesystem without modes may ignore it."""

    def link(self, source: str, path: str) -> None:
        """Create a hard link to `source` at `path`, which must not exist."""

    def replace(self, source: str, path: str) -> None:
        """Rename `source` atomically, replacing any file at `path`."""

    def remove(self, path: str) -> None:
        """Unlink an entry that is not a directory."""

    def rmdir(self, path: str) -> None:
        """Remove an empty directory."""

    def sync(self, paths: Sequence[str]) -> None:
        """Make the content of these files and the entries of these directories durable, in any order."""

    def run_concurrently(self, function: Callable[[str], None], paths: Sequence[str]) -> None:
        """Call `function` on each path, in any order, so that their waits for the storage device can overlap."""

    def open_lock_file(self, path: str) -> LockFile:
        """Open the lock file at `path`, creating it if necessary."""
