"""The filesystem port in memory, with POSIX semantics for one unprivileged user."""

import errno
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from ...domain.files.paths import get_basename, get_parent, is_within, join_path
from ...domain.limits import MAX_NAME_BYTES
from ...domain.ports import NEW_DIRECTORY, NEW_FILE, Chunk, EntryKind, FileAttributes, FileStat, UserDirectories
from ...domain.ports.filesystem import Writers
from ..os_errors import make_os_error
from .inode_store import DirectoryEntry, Inode, InodeStore

_USER_DIRECTORIES = UserDirectories(uid=1000, home="/home/user", state="/.state", locks="/.state", temp="/tmp")
_UMASK = 0o022
_READ_BIT = 0o400
_WRITE_BIT = 0o200
_SEARCH_BIT = 0o100


class _MemoryReader:
    def __init__(self, inode: Inode) -> None:
        self._inode = inode
        self.stat = inode.stat()

    def read(self, offset: int, size: int) -> bytes:
        return self._inode.data[offset : offset + size]

    def close(self) -> None:
        """It holds no resource."""


class _MemoryLockFile:
    def __init__(self, locks_by_holder: "dict[_MemoryLockFile, dict[int, bool]]", mutex: "threading.RLock") -> None:
        self._locks_by_holder = locks_by_holder
        self._mutex = mutex

    def try_acquire(self, key: int, exclusive: bool) -> bool:
        with self._mutex:
            for holder, locks in self._locks_by_holder.items():
                if holder is not self and key in locks and (exclusive or locks[key]):
                    return False
            self._locks_by_holder.setdefault(self, {})[key] = exclusive
            return True

    def close(self) -> None:
        with self._mutex:
            self._locks_by_holder.pop(self, None)


class MemoryFileSystem:
    """`files` maps a path to its text or bytes, or to None for an empty directory. Relative paths start at `/`."""

    has_windows_paths = False

    def __init__(self, files: Mapping[str, str | bytes | None] | None = None) -> None:
        self.before_call: Callable[[str, str], None] | None = None
        """Called with each primitive's name and path before it runs. What it raises, the primitive raises."""
        self._mutex = threading.RLock()
        self._last_time_ns = 0
        self._clock_offset_ns = 0
        self._store = InodeStore(Inode("directory", 0o755, _USER_DIRECTORIES.uid, 1, self.now_ns()))
        self._capacity_bytes: int | None = None
        self._denied_paths: set[str] = set()
        self._locks_by_path: dict[str, dict[_MemoryLockFile, dict[int, bool]]] = {}
        self.seed(files or {})

    # Set-up, inspection and fault injection

    def seed(self, files: Mapping[str, str | bytes | None]) -> None:
        """Write `files` in place and durably, as another program would. Injected faults do not apply."""
        with self._mutex:
            for raw_path, content in files.items():
                inode = self._store.root
                _, names = self.split_path(raw_path, None)
                for count, name in enumerate(names, 1):
                    if name not in inode.children and count == len(names) and content is not None:
                        self._add_inode(DirectoryEntry(inode, name), "file", NEW_FILE)
                    elif name not in inode.children:
                        self._add_inode(DirectoryEntry(inode, name), "directory", NEW_DIRECTORY)
                    inode = inode.children[name]
                if content is not None:
                    self._set_data(inode, content.encode() if isinstance(content, str) else content)
            self._store.sync_all()

    def snapshot(self, *, directories: bool = False) -> dict[str, bytes | None]:
        """Return every file's content and every symlink's target by absolute path, without the state directory."""
        with self._mutex:
            return {
                path: None if inode.kind == "directory" else inode.data
                for path, inode in self._store.iter_inodes()
                if not is_within(path, _USER_DIRECTORIES.state) and (directories or inode.kind != "directory")
            }

    def fill_disk(self, free_bytes: int = 0) -> None:
        """Limit the capacity, so that only `free_bytes` more can be written."""
        self._capacity_bytes = self._count_used_bytes() + free_bytes

    def deny(self, path: str) -> None:
        """Deny permission to read or write this file, or anything in this directory."""
        self._denied_paths = self._denied_paths | {self._make_absolute(path)}

    def clear_faults(self) -> None:
        """Revert `fill_disk`, `deny` and `before_call`."""
        self._capacity_bytes = None
        self._denied_paths = set()
        self.before_call = None

    def mount(self, path: str) -> None:
        """Create an empty directory that is another filesystem."""
        self.seed({path: None})
        inode = self._find_inode(self._make_absolute(path))
        inode.device = inode.number

    def hold_open(self, path: str, writers: Writers = "appending") -> None:
        """Act as if another program had this file open for writing. "none" closes it."""
        self._find_inode(self._make_absolute(path)).writers = writers

    def advance_clock(self, seconds: float) -> None:
        """Move the filesystem's clock forward."""
        self._clock_offset_ns += int(seconds * 1e9)

    def cut_power(self, survives: Callable[[], bool] = lambda: False) -> None:
        """Release all locks, and lose each unsynced write for which `survives` returns False."""
        with self._mutex:
            self._store.cut_power(survives)
            self._locks_by_path = {}

    # The FileSystem port

    def get_user_directories(self) -> UserDirectories:
        return _USER_DIRECTORIES

    def now_ns(self) -> int:
        with self._mutex:
            self._last_time_ns = max(self._last_time_ns + 1000, time.time_ns() + self._clock_offset_ns)
            return self._last_time_ns

    def split_path(self, path: str, base: str | None) -> tuple[str, list[str]]:
        if path.partition("/")[0] == "~":
            path = _USER_DIRECTORIES.home + path[1:]
        absolute_path = path if path.startswith("/") else f"{base or ''}/{path}"
        return "/", [name for name in absolute_path.split("/") if name not in ("", ".")]

    def stat(self, path: str) -> FileStat | None:
        with self._enter_call("stat", path):
            try:
                return self._find_inode(path).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None

    def stat_access(self, path: str) -> FileStat | None:
        return self.stat(path)

    def readlink(self, path: str) -> str:
        with self._enter_call("readlink", path):
            inode = self._find_inode(path)
            if inode.kind != "symlink":
                raise make_os_error(errno.EINVAL)
            return inode.data.decode(errors="surrogateescape")

    def list_entries(self, directory: str) -> list[tuple[str, EntryKind]]:
        with self._enter_call("list_entries", directory):
            inode = self._find_directory(directory)
            self._check_permission(directory, inode, _READ_BIT)
            return [(name, child.kind) for name, child in inode.children.items()]

    def open(self, path: str) -> _MemoryReader:
        with self._enter_call("open", path):
            return _MemoryReader(self._find_file(path, _READ_BIT))

    def read_headers(self, directory: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        for name in names:
            try:
                yield self.open(join_path(directory, name)).read(0, size)
            except OSError as error:
                yield error

    def is_writable(self, path: str) -> bool:
        with self._enter_call("is_writable", path):
            try:
                self._check_permission(path, self._find_inode(path), _WRITE_BIT)
            except (FileNotFoundError, PermissionError):
                return False
            return True

    def is_immutable(self, path: str) -> bool:
        return False

    def is_on_read_only_mount(self, path: str) -> bool:
        return False

    def get_writers(self, path: str) -> Writers:
        with self._enter_call("get_writers", path):
            try:
                return self._find_inode(path).writers
            except (FileNotFoundError, NotADirectoryError):
                return "unknown"

    def list_mount_points(self) -> Collection[str]:
        return ()  # each mount has its own device

    def get_xattrs(self, path: str) -> Mapping[str, bytes]:
        with self._enter_call("get_xattrs", path):
            return dict(self._find_inode(path).xattrs)

    def create_file(self, path: str, chunks: Iterable[Chunk], attributes: FileAttributes) -> None:
        with self._enter_call("create_file", path):
            inode = self._add_inode(self._find_unused_entry(path), "file", attributes)
        data = b"".join(chunks)
        with self._enter_call("write", path):
            inode.data = data[: self._get_free_bytes()]
            if len(inode.data) < len(data):
                raise make_os_error(errno.ENOSPC)

    def overwrite_file(self, path: str, offset: int, chunks: Iterable[Chunk]) -> None:
        with self._enter_call("overwrite_file", path):
            inode = self._find_file(path, _WRITE_BIT)
        data = b"".join(chunks)
        self._write_in_two_parts(path, inode, offset, data)
        with self._enter_call("truncate", path):
            self._set_data(inode, inode.data[: offset + len(data)])

    def append_file(self, path: str, data: bytes) -> None:
        with self._enter_call("append_file", path):
            inode = self._find_file(path, _WRITE_BIT)
        self._write_in_two_parts(path, inode, len(inode.data), data)

    def symlink(self, target: str, path: str) -> None:
        with self._enter_call("symlink", path):
            inode = self._add_inode(self._find_unused_entry(path), "symlink", FileAttributes(0o777))
            inode.data = target.encode(errors="surrogateescape")
            self._store.sync(inode)

    def mkdir(self, path: str, attributes: FileAttributes) -> None:
        with self._enter_call("mkdir", path):
            self._add_inode(self._find_unused_entry(path), "directory", attributes)

    def set_attributes(self, path: str, attributes: FileAttributes) -> None:
        with self._enter_call("set_attributes", path):
            _apply_attributes(self._find_inode(path), attributes)

    def change_mode(self, path: str, mode: int) -> None:
        with self._enter_call("change_mode", path):
            inode = self._find_inode(path)
            if inode.kind == "symlink":
                raise make_os_error(errno.ELOOP)
            if path in self._denied_paths:
                raise make_os_error(errno.EACCES)
            inode.mode = mode

    def link(self, source: str, path: str) -> None:
        with self._enter_call("link", path):
            inode = self._find_inode(source)
            entry = self._find_unused_entry(path)
            if inode.kind == "directory":
                raise make_os_error(errno.EPERM)
            if inode.device != entry.directory.device:
                raise make_os_error(errno.EXDEV)
            self._store.apply_update({entry: inode})

    def replace(self, source: str, path: str) -> None:
        with self._enter_call("replace", path):
            inode = self._find_inode(source)
            old_entry = self._find_writable_entry(source)
            new_entry = self._find_writable_entry(path)
            replaced = new_entry.directory.children.get(new_entry.name)
            if inode.device != new_entry.directory.device:
                raise make_os_error(errno.EXDEV)
            if replaced is inode:
                return  # POSIX keeps both names
            if is_within(path, source):
                raise make_os_error(errno.EINVAL)
            if replaced and (replaced.kind == "directory") != (inode.kind == "directory"):
                raise make_os_error(errno.EISDIR if replaced.kind == "directory" else errno.ENOTDIR)
            if replaced and replaced.children:
                raise make_os_error(errno.ENOTEMPTY)
            if inode.kind == "directory" and old_entry.directory is not new_entry.directory:
                self._check_permission(source, inode, _WRITE_BIT)  # its `..` entry changes
            self._store.apply_update({old_entry: None, new_entry: inode})

    def remove(self, path: str) -> None:
        with self._enter_call("remove", path):
            if self._find_inode(path).kind == "directory":
                raise make_os_error(errno.EISDIR)
            self._store.apply_update({self._find_writable_entry(path): None})

    def rmdir(self, path: str) -> None:
        with self._enter_call("rmdir", path):
            if self._find_directory(path).children:
                raise make_os_error(errno.ENOTEMPTY)
            self._store.apply_update({self._find_writable_entry(path): None})

    def sync(self, paths: Sequence[str]) -> None:
        for path in paths:
            with self._enter_call("sync", path):
                self._store.sync(self._find_inode(path))

    def run_concurrently(self, function: Callable[[str], None], paths: Sequence[str]) -> None:
        for path in paths:
            function(path)

    def open_lock_file(self, path: str) -> _MemoryLockFile:
        with self._enter_call("open_lock_file", path):
            self._find_writable_entry(path)
            return _MemoryLockFile(self._locks_by_path.setdefault(path, {}), self._mutex)

    def _enter_call(self, primitive: str, path: str) -> "threading.RLock":
        """Run `before_call`, and return the mutex to hold during the primitive."""
        if self.before_call:
            self.before_call(primitive, path)
        return self._mutex

    def _make_absolute(self, path: str) -> str:
        anchor, names = self.split_path(path, None)
        return anchor + "/".join(names)

    def _count_used_bytes(self) -> int:
        return sum(len(inode.data) for inode in {inode for _, inode in self._store.iter_inodes()})

    def _get_free_bytes(self) -> int | None:
        return None if self._capacity_bytes is None else max(0, self._capacity_bytes - self._count_used_bytes())

    def _write_in_two_parts(self, path: str, inode: Inode, offset: int, data: bytes) -> None:
        """A fault or a crash between the parts leaves a partial write."""
        for part in (data[: len(data) // 2], data[len(data) // 2 :]):
            with self._enter_call("write", path):
                free_bytes = self._get_free_bytes()
                max_size = None if free_bytes is None else len(inode.data) + free_bytes
                self._set_data(inode, (inode.data[:offset] + part + inode.data[offset + len(part) :])[:max_size])
                offset += len(part)
                if len(inode.data) < offset:
                    raise make_os_error(errno.ENOSPC)

    def _set_data(self, inode: Inode, data: bytes) -> None:
        inode.data = data
        inode.modified_ns = self.now_ns()
        inode.changed_ns = inode.modified_ns

    def _check_permission(self, path: str, inode: Inode, permission_bit: int) -> None:
        if not inode.mode & permission_bit or path in self._denied_paths:
            raise make_os_error(errno.EACCES)

    def _find_inode(self, path: str) -> Inode:
        inode = self._store.root
        current_path = ""
        for name in filter(None, path.split("/")):
            if len(name.encode(errors="surrogateescape")) > MAX_NAME_BYTES:
                raise make_os_error(errno.ENAMETOOLONG)
            self._check_permission(current_path or "/", _require_directory(inode), _SEARCH_BIT)
            if name not in inode.children:
                raise make_os_error(errno.ENOENT)
            inode = inode.children[name]
            current_path += f"/{name}"
        return inode

    def _find_directory(self, path: str) -> Inode:
        return _require_directory(self._find_inode(path))

    def _find_file(self, path: str, permission_bit: int) -> Inode:
        inode = self._find_inode(path)
        if inode.kind != "file":
            raise make_os_error(errno.EISDIR if inode.kind == "directory" else errno.ELOOP)
        self._check_permission(path, inode, permission_bit)
        return inode

    def _find_writable_entry(self, path: str) -> DirectoryEntry:
        if path in self._denied_paths:
            raise make_os_error(errno.EACCES)
        directory = self._find_directory(get_parent(path))
        self._check_permission(get_parent(path), directory, _WRITE_BIT)
        return DirectoryEntry(directory, get_basename(path))

    def _find_unused_entry(self, path: str) -> DirectoryEntry:
        if get_basename(path) in self._find_directory(get_parent(path)).children:
            raise make_os_error(errno.EEXIST)
        return self._find_writable_entry(path)

    def _add_inode(self, entry: DirectoryEntry, kind: EntryKind, attributes: FileAttributes) -> Inode:
        inode = Inode(kind, 0, _USER_DIRECTORIES.uid, entry.directory.device, self.now_ns())
        _apply_attributes(inode, attributes)
        inode.durable_mode = inode.mode
        self._store.apply_update({entry: inode})
        return inode


def _require_directory(inode: Inode) -> Inode:
    if inode.kind != "directory":
        raise make_os_error(errno.ELOOP if inode.kind == "symlink" else errno.ENOTDIR)
    return inode


def _apply_attributes(inode: Inode, attributes: FileAttributes) -> None:
    inode.mode = attributes.mode & ~_UMASK if attributes.umask else attributes.mode
    inode.xattrs.update(attributes.xattrs or {})
    inode.modified_ns = attributes.modified_ns or inode.modified_ns
