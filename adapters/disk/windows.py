"""The filesystem port on Windows. Every file is opened with all sharing modes, so a reader never blocks a change."""

import errno
import msvcrt
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

assert sys.platform == "win32"

from ...domain.files.paths import join_path
from ...domain.ports import Chunk, EntryKind, FileAttributes, FileStat
from ...domain.ports.filesystem import Writers
from ..os_errors import make_os_error
from . import fsync, windows_paths
from . import windows_api as api
from . import windows_metadata as metadata
from .base import BaseDiskFileSystem, DiskReader, check_regular_file
from .descriptor_io import read_fully, write_chunks
from .windows_api import translate_errors
from .windows_lock_file import WindowsLockFile
from .windows_paths import check_directory, to_checked_native_path, to_native_path
from .windows_renames import remove_entry, replace_entry
from .windows_security import summarize_access

_OTHER_UID = 1


class WindowsFileSystem(BaseDiskFileSystem):
    """Implements FileSystem."""

    has_windows_paths = True

    def split_path(self, path: str, base: str | None) -> tuple[str, list[str]]:
        return windows_paths.split_path(path, base)

    def stat(self, path: str) -> FileStat | None:
        with suppress(FileNotFoundError, NotADirectoryError), translate_errors():
            return metadata.to_file_stat(os.lstat(to_checked_native_path(path)))
        return None

    @translate_errors()
    def stat_access(self, path: str) -> FileStat | None:
        file_stat = self.stat(path)
        if file_stat is None:
            return None
        access = summarize_access(to_native_path(path))
        return file_stat._replace(
            uid=self._user_directories.uid if access.is_owned else _OTHER_UID,
            mode=file_stat.mode if access.is_writable_by_others else file_stat.mode & ~0o022,
        )

    @translate_errors()
    def readlink(self, path: str) -> str:
        return os.readlink(to_checked_native_path(path))

    @translate_errors()
    def list_entries(self, directory: str) -> list[tuple[str, EntryKind]]:
        check_directory(directory)
        with os.scandir(to_native_path(directory)) as entries:  # the listing includes each entry's status
            return [(each.name, metadata.get_kind(each.stat(follow_symlinks=False))) for each in entries]

    @translate_errors()
    def open(self, path: str) -> DiskReader:
        native_path = to_checked_native_path(path)
        descriptor = api.call_with_retries(lambda: _open_regular_file(native_path, api.GENERIC_READ))
        return DiskReader(descriptor, metadata.to_file_stat(os.fstat(descriptor)))

    def read_headers(self, directory: str, names: Iterable[str], size: int) -> Iterator[bytes | OSError]:
        try:
            with translate_errors():
                check_directory(directory)
        except OSError as error:  # it has changed since it was listed
            for _ in names:
                yield error
            return
        for name in names:
            header: bytes | OSError
            try:
                header = _read_header(join_path(directory, name), size)
            except OSError as error:
                header = error
            yield header

    @translate_errors()
    def is_writable(self, path: str) -> bool:
        native_path = to_checked_native_path(path)
        rights = (api.FILE_WRITE_DATA, api.FILE_APPEND_DATA) if os.path.isdir(native_path) else (api.FILE_WRITE_DATA,)
        return os.access(native_path, os.W_OK) and any(
            api.probe_access(native_path, right) != api.ERROR_ACCESS_DENIED for right in rights
        )

    def is_immutable(self, path: str) -> bool:
        return False

    def is_on_read_only_mount(self, path: str) -> bool:
        return False  # a write-protected volume is found only when it is written

    def get_writers(self, path: str) -> Writers:
        """Windows does not tell whether a writer appends. A program that lets others write is assumed to."""
        try:
            native_path = to_checked_native_path(path)
            share_mode = api.FILE_SHARE_ALL & ~api.FILE_SHARE_WRITE
            if api.probe_access(native_path, api.FILE_READ_DATA, share_mode) == api.ERROR_SHARING_VIOLATION:
                is_shared = api.probe_access(native_path, api.FILE_READ_DATA) != api.ERROR_SHARING_VIOLATION
                if is_shared:
                    return "appending"
            _check_deletable(native_path)
        except OSError as error:
            return "blocking" if error.winerror == api.ERROR_SHARING_VIOLATION else "unknown"
        return "none"

    def list_mount_points(self) -> Collection[str]:
        return ()  # a mounted volume is a junction, and so a symlink

    @translate_errors()
    def get_xattrs(self, path: str) -> Mapping[str, bytes]:
        return metadata.read_xattrs(to_checked_native_path(path))

    @translate_errors()
    def create_file(self, path: str, chunks: Iterable[Chunk], attributes: FileAttributes) -> None:
        native_path = to_checked_native_path(path)
        descriptor = api.open_descriptor(
            native_path,
            api.GENERIC_WRITE,
            api.CREATE_NEW,
            flags=metadata.get_creation_attributes(attributes) | api.FILE_FLAG_OPEN_REPARSE_POINT,
            security_attributes=metadata.make_security_attributes(attributes),
        )
        with _sync_and_close(descriptor):
            write_chunks(descriptor, 0, chunks)
            if not attributes.umask:
                metadata.apply_attributes(msvcrt.get_osfhandle(descriptor), native_path, attributes)

    @translate_errors()
    def symlink(self, target: str, path: str) -> None:
        os.symlink(target.replace("/", "\\"), to_checked_native_path(path))

    @translate_errors()
    def mkdir(self, path: str, attributes: FileAttributes) -> None:
        api.create_directory(to_checked_native_path(path), metadata.make_security_attributes(attributes))
        if not attributes.umask:
            self.set_attributes(path, attributes)

    @translate_errors()
    def set_attributes(self, path: str, attributes: FileAttributes) -> None:
        native_path = to_checked_native_path(path)
        with api.open_entry(native_path, api.FILE_WRITE_ATTRIBUTES) as handle:
            metadata.apply_attributes(handle, native_path, attributes)

    def change_mode(self, path: str, mode: int) -> None:
        self.set_attributes(path, FileAttributes(mode))

    @translate_errors()
    def link(self, source: str, path: str) -> None:
        native_source = to_checked_native_path(source)
        _check_deletable(native_source)  # or the new link could not be removed either
        os.link(native_source, to_checked_native_path(path))

    @translate_errors()
    def replace(self, source: str, path: str) -> None:
        replace_entry(to_checked_native_path(source), to_checked_native_path(path))

    @translate_errors()
    def remove(self, path: str) -> None:
        remove_entry(to_checked_native_path(path), is_directory=False)

    @translate_errors()
    def rmdir(self, path: str) -> None:
        remove_entry(to_checked_native_path(path), is_directory=True)

    def sync(self, paths: Sequence[str]) -> None:
        """Flush the directories. Each write has flushed its file, which may be read-only by now."""
        for native_path in filter(os.path.isdir, map(to_native_path, paths)):
            # Not every filesystem can flush a directory.
            with suppress(OSError), api.open_entry(native_path, api.FILE_WRITE_DATA) as handle:
                api.flush_file_buffers(handle)

    @translate_errors()
    def open_lock_file(self, path: str) -> WindowsLockFile:
        return WindowsLockFile(to_checked_native_path(path))

    @contextmanager
    def _open_for_update(self, path: str, is_append: bool) -> Iterator[int]:
        # Without FILE_WRITE_DATA, the system puts each write at the current end of the file.
        access = api.FILE_APPEND_DATA | api.FILE_READ_ATTRIBUTES | api.SYNCHRONIZE if is_append else api.GENERIC_WRITE
        with translate_errors():
            native_path = to_checked_native_path(path)
            descriptor = api.call_with_retries(lambda: _open_regular_file(native_path, access))
            with _sync_and_close(descriptor):
                yield descriptor


def _open_regular_file(native_path: str, access: int) -> int:
    """A symlink is rejected beforehand, because FILE_FLAG_OPEN_REPARSE_POINT would also bypass OneDrive's driver."""
    if api.get_file_attributes(native_path) & (stat.FILE_ATTRIBUTE_REPARSE_POINT | stat.FILE_ATTRIBUTE_DIRECTORY):
        status = os.lstat(native_path)
        if windows_paths.is_symlink(status):
            raise make_os_error(errno.ELOOP)
        check_regular_file(status.st_mode)
    return api.open_descriptor(native_path, access)


@translate_errors()
def _read_header(path: str, size: int) -> bytes:
    descriptor = _open_regular_file(to_native_path(path), api.GENERIC_READ)
    try:
        return read_fully(descriptor, size)
    finally:
        os.close(descriptor)


def _check_deletable(native_path: str) -> None:
    """Raise if a program keeps the file open without FILE_SHARE_DELETE."""

    def open_for_deletion() -> None:
        with api.open_entry(native_path, api.DELETE):
            pass

    api.call_with_retries(open_for_deletion)


@contextmanager
def _sync_and_close(descriptor: int) -> Iterator[None]:
    """Windows can flush only a file that is open for writing."""
    try:
        yield
        fsync.sync_descriptor(descriptor)
    finally:
        os.close(descriptor)
