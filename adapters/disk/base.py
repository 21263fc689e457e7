"""The part of the filesystem port that needs only an open descriptor, and so is the same on every platform."""

import errno
import os
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from ...domain.ports import Chunk, FileStat, UserDirectories
from ..os_errors import make_os_error
from . import fsync
from .descriptor_io import read_fully, write_chunks, write_fully
from .user_directories import find_user_directories


class DiskReader:
    """Implements FileReader, and owns `descriptor`."""

    def __init__(self, descriptor: int, file_stat: FileStat) -> None:
        self._descriptor = descriptor
        self._offset = 0
        self.stat = file_stat

    def read(self, offset: int, size: int) -> bytes:
        if offset != self._offset:
            os.lseek(self._descriptor, offset, os.SEEK_SET)
        self._offset = -1  # unknown if the read fails
        data = read_fully(self._descriptor, size)
        self._offset = offset + len(data)
        return data

    def close(self) -> None:
        os.close(self._descriptor)


class BaseDiskFileSystem(ABC):
    """A subclass implements the rest of FileSystem for one platform."""

    def __init__(self) -> None:
        self._user_directories = find_user_directories()

    def get_user_directories(self) -> UserDirectories:
        return self._user_directories

    def now_ns(self) -> int:
        return time.time_ns()

    def overwrite_file(self, path: str, offset: int, chunks: Iterable[Chunk]) -> None:
        with self._open_for_update(path, is_append=False) as descriptor:
            os.lseek(descriptor, offset, os.SEEK_SET)
            os.ftruncate(descriptor, write_chunks(descriptor, offset, chunks))

    def append_file(self, path: str, data: bytes) -> None:
        with self._open_for_update(path, is_append=True) as descriptor:
            write_fully(descriptor, data)

    def run_concurrently(self, function: Callable[[str], None], paths: Sequence[str]) -> None:
        fsync.run_concurrently(function, paths)

    @abstractmethod
    @contextmanager
    def _open_for_update(self, path: str, is_append: bool) -> Iterator[int]:
        """Yield a descriptor that writes into the existing regular file at `path`."""


def check_regular_file(mode: int) -> None:
    """Raise unless the `st_mode` value `mode` is that of a regular file."""
    if stat.S_ISDIR(mode):
        raise make_os_error(errno.EISDIR)
    if stat.S_ISLNK(mode):
        raise make_os_error(errno.ELOOP)
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file")
