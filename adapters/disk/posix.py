"""The filesystem port on POSIX. Each system call is made relative to a descriptor of its directory."""

import errno
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from stat import S_ISREG

assert sys.platform != "win32"

from ...domain.files.paths import get_basename, get_parent
from ...domain.ports import Chunk, EntryKind, FileAttributes, FileStat
from ...domain.ports.filesystem import Writers
from . import file_usage, fsync, metadata
from .base import BaseDiskFileSystem, DiskReader, check_regular_file
from .descriptor_io import read_fully, write_chunks, write_sparse_chunks
from .directory_descriptors import DirectoryOpener
from .lock_file import PosixLockFile

READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_UPDATE_FLAGS = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_CREATE_FLAGS = os.O_WRONLY | os.O_NOFOLLOW | os.O_CREAT | os.O_EXCL


class _DirFdPath:
    """A path as the `name` and `dir_fd` arguments of a system call. It reuses the descriptor of a `sibling`."""

    __slots__ = ("_directory", "_owns_descriptor", "dir_fd", "name")

    def __init__(self, open_directory: Callable[[str], int], path: str, sibling: "_DirFdPath | None" = None) -> None:
        self._directory: str = get_parent(path)
        self._owns_descriptor = sibling is None or sibling._directory != self._directory
        self.dir_fd: int = sibling.dir_fd if sibling and not self._owns_descriptor else open_directory(self._directory)
        self.name = get_basename(path) or "/"

    def __enter__(self) -> "_DirFdPath":
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns_descriptor:
            os.close(self.dir_fd)


class _ScopedDescriptor:
    """Closes `descriptor` on exit. It is used for most system calls, and is cheaper than a generator."""

    __slots__ = ("_descriptor",)

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> int:
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


class PosixFileSystem(BaseDiskFileSystem):
    """Implements FileSystem."""

    has_windows_paths = False

    def __init__(self) -> None:
        super().__init__()
        self._opener = DirectoryOpener()

    def split_path(self, path: str, base: str | None) -> tuple[str, list[str]]:
        if path[0] == "~":
            path = os.path.expanduser(path)
        if path[0] != "/":
            path = f"{base or _get_working_directory()}/{path}"
        return "/", [name for name in path.split("/") if name and name != "."]

    def stat(self, path: str) -> FileStat | None:
        try:
            with _DirFdPath(self._open_directory, path) as entry:
                return metadata.to_file_stat(os.stat(entry.name, dir_fd=entry.dir_fd, follow_symlinks=False))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stat_access(self, path: str) -> FileStat | None:
        return self.stat(path)

    def readlink(self, path: str) -> str:
        with _DirFdPath(self._open_directory, path) as entry:
            return os.readlink(entry.name, dir_fd=entry.dir_fd)

    def list_entries(self, directory: str) -> list[tuple[str, EntryKind]]:
        descriptor = self._open_listing(directory)
        try:
            with os.scandir(descriptor) as entries:
                return [
                    (each.name, "file" if each.is_file(follow_symlinks=False) else _get_kind(each)) for each in entries
                ]
        finally:
            os.close(descriptor)

    def open(self, path: str) -> DiskReader:
        # Checked before opening, because opening a device can have side effects. A plain lstat follows the symlinks
        # among the directories, so any other outcome is established again without it.
        if not _is_regular_file(path):
            with _DirFdPath(self._open_directory, path) as entry:
                check_regular_file(os.stat(entry.name, dir_fd=entry.dir_fd, follow_symlinks=False).st_mode)
        descriptor = self._open_descriptor(path)
        reader = DiskReader(descriptor, metadata.to_file_stat(os.fstat(descriptor)))
        if reader.stat.kind != "file":
            reader.close()
            raise OSError(errno.EINVAL, "Not a regular file")
        return reader

    def read_headers(self, directory: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        try:
            dir_fd = self._open_directory(directory)
        except OSError as error:  # it has changed since it was listed
            for _ in names:
                yield error
            return
        try:
            for name in names:
                header: bytes | OSError
                try:
                    descriptor = os.open(name, READ_FLAGS, dir_fd=dir_fd)
                    try:
                        header = read_fully(descriptor, size)
                    finally:
                        os.close(descriptor)
                except OSError as error:
                    header = error
                yield header
        finally:
            os.close(dir_fd)

    def is_writable(self, path: str) -> bool:
        with _DirFdPath(self._open_directory, path) as entry:
            effective_ids = os.access in os.supports_effective_ids
            return os.access(entry.name, os.W_OK, dir_fd=entry.dir_fd, effective_ids=effective_ids)

    def is_immutable(self, path: str) -> bool:
        try:
            with self._open_scoped(path) as descriptor:
                return file_usage.is_immutable(descriptor)
        except OSError:
            return False

    def is_on_read_only_mount(self, path: str) -> bool:
        try:
            return bool(os.statvfs(path).f_flag & os.ST_RDONLY)
        except OSError:
            return False

    def get_writers(self, path: str) -> Writers:
        try:
            with self._open_scoped(path) as descriptor:
                return file_usage.get_writers(descriptor, path)
        except BlockingIOError:  # a file server, such as Samba, holds a write lease for a client
            return "positional"
        except OSError:
            return "unknown"

    def list_mount_points(self) -> Collection[str]:
        return file_usage.list_mount_points()

    def get_xattrs(self, path: str) -> Mapping[str, bytes]:
        try:
            with self._open_scoped(path) as descriptor:
                return metadata.read_xattrs(descriptor)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EISDIR):
                raise
            return {}

    def create_file(self, path: str, chunks: Iterable[Chunk], attributes: FileAttributes) -> None:
        # No other user can open the file until it has its final owner and mode.
        with self._open_scoped(path, _CREATE_FLAGS, attributes.mode if attributes.umask else 0o600) as descriptor:
            if attributes.is_sparse:
                write_sparse_chunks(descriptor, chunks)
            else:
                write_chunks(descriptor, 0, chunks)
            if not attributes.umask:
                metadata.apply_attributes(descriptor, attributes)

    def symlink(self, target: str, path: str) -> None:
        with _DirFdPath(self._open_directory, path) as entry:
            os.symlink(target, entry.name, dir_fd=entry.dir_fd)

    def mkdir(self, path: str, attributes: FileAttributes) -> None:
        with _DirFdPath(self._open_directory, path) as entry:
            os.mkdir(entry.name, attributes.mode if attributes.umask else 0o700, dir_fd=entry.dir_fd)
        if not attributes.umask:
            self.set_attributes(path, attributes)

    def set_attributes(self, path: str, attributes: FileAttributes) -> None:
        with self._open_scoped(path) as descriptor:
            metadata.apply_attributes(descriptor, attributes)

    def change_mode(self, path: str, mode: int) -> None:
        try:
            with self._open_scoped(path) as descriptor:
                os.chmod(descriptor, mode)
        except PermissionError as error:  # the owner can chmod an entry that it cannot open
            with _DirFdPath(self._open_directory, path) as entry:
                try:
                    os.chmod(entry.name, mode, dir_fd=entry.dir_fd, follow_symlinks=False)
                except (NotImplementedError, ValueError):  # it has become a symlink, or glibc is older than 2.32
                    raise error from None

    def link(self, source: str, path: str) -> None:
        with _DirFdPath(self._open_directory, source) as old, _DirFdPath(self._open_directory, path, old) as new:
            os.link(old.name, new.name, src_dir_fd=old.dir_fd, dst_dir_fd=new.dir_fd, follow_symlinks=False)

    def replace(self, source: str, path: str) -> None:
        with _DirFdPath(self._open_directory, source) as old, _DirFdPath(self._open_directory, path, old) as new:
            os.replace(old.name, new.name, src_dir_fd=old.dir_fd, dst_dir_fd=new.dir_fd)

    def remove(self, path: str) -> None:
        with _DirFdPath(self._open_directory, path) as entry:
            os.unlink(entry.name, dir_fd=entry.dir_fd)

    def rmdir(self, path: str) -> None:
        with _DirFdPath(self._open_directory, path) as entry:
            os.rmdir(entry.name, dir_fd=entry.dir_fd)

    def sync(self, paths: Sequence[str]) -> None:
        self.run_concurrently(self._sync_path, paths)

    def open_lock_file(self, path: str) -> PosixLockFile:
        return PosixLockFile(self._open_descriptor(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600))

    def _open_directory(self, directory: str) -> int:
        return self._opener.open_directory(directory)

    def _open_listing(self, directory: str) -> int:
        with _ScopedDescriptor(self._open_directory(directory)) as dir_fd:
            return os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=dir_fd)

    def _open_descriptor(self, path: str, flags: int = READ_FLAGS, mode: int = 0) -> int:
        with _DirFdPath(self._open_directory, path) as entry:
            return os.open(entry.name, flags, mode, dir_fd=entry.dir_fd)

    def _open_scoped(self, path: str, flags: int = READ_FLAGS, mode: int = 0) -> _ScopedDescriptor:
        return _ScopedDescriptor(self._open_descriptor(path, flags, mode))

    @contextmanager
    def _open_for_update(self, path: str, is_append: bool) -> Iterator[int]:
        with self._open_scoped(path, _UPDATE_FLAGS | (os.O_APPEND if is_append else 0)) as descriptor:
            check_regular_file(os.fstat(descriptor).st_mode)
            yield descriptor

    def _sync_path(self, path: str) -> None:
        try:
            descriptor = self._open_descriptor(path)
        except PermissionError:  # it is writable but not readable
            os.sync()
            return
        try:
            fsync.sync_descriptor(descriptor)
        finally:
            os.close(descriptor)


def _is_regular_file(path: str) -> bool:
    try:
        return S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return False


def _get_kind(entry: "os.DirEntry[str]") -> EntryKind:
    if entry.is_symlink():
        return "symlink"
    return "directory" if entry.is_dir() else "other"


def _get_working_directory() -> str:
    """If it was deleted, Linux still has its path, at which a directory may have been created again."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        if not os.path.islink("/proc/self/cwd"):
            raise
        return os.readlink("/proc/self/cwd").removesuffix(" (deleted)")
