"""What Linux adds to the POSIX adapter: openat2, which opens a path and refuses its symlinks in one system call."""

import ctypes
import errno
import os
import re
import struct
import sys
from contextlib import suppress
from functools import cache
from types import BuiltinFunctionType

assert sys.platform == "linux"

from ...domain.ports import FileStat
from ..os_errors import make_os_error
from . import metadata
from .posix import READ_FLAGS, PosixFileSystem

_SYS_OPENAT2 = 437
_AT_FDCWD = -100
_RESOLVE_NO_SYMLINKS = 0x04
_OPEN_HOW = struct.Struct("QQQ")  # flags, mode, resolve
_CONTAINER_MARKERS = ("/.dockerenv", "/run/.containerenv")
# The portable code repeats an interrupted call, and opens a path that exceeds PATH_MAX one component at a time.
_FALLBACK_ERRNOS = (errno.EINTR, errno.ENAMETOOLONG)

_syscall = ctypes.CDLL(None, use_errno=True).syscall
_syscall.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t)


class LinuxFileSystem(PosixFileSystem):
    """Implements FileSystem. Without openat2, which is in Linux 5.6 and later, it behaves as its base class."""

    def stat(self, path: str) -> FileStat | None:
        try:
            descriptor = _try_openat2(path, os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if descriptor is None:
            return super().stat(path)
        try:
            return metadata.to_file_stat(os.fstat(descriptor))
        finally:
            os.close(descriptor)

    def _open_directory(self, directory: str) -> int:
        descriptor = _try_openat2(directory, os.O_PATH | os.O_DIRECTORY)
        return super()._open_directory(directory) if descriptor is None else descriptor

    def _open_listing(self, directory: str) -> int:
        descriptor = _try_openat2(f"{directory}/.", os.O_RDONLY | os.O_DIRECTORY | os.O_LARGEFILE)
        return super()._open_listing(directory) if descriptor is None else descriptor

    def _open_descriptor(self, path: str, flags: int = READ_FLAGS, mode: int = 0) -> int:
        descriptor = _try_openat2(path, flags | os.O_LARGEFILE, mode)
        return super()._open_descriptor(path, flags, mode) if descriptor is None else descriptor


def _try_openat2(path: str, flags: int, mode: int = 0) -> int | None:
    """Return a descriptor, or None if the portable code must open `path`."""
    # If a test has replaced `os`, as pyfakefs does, a direct system call would reach the real disk.
    if not isinstance(os.open, BuiltinFunctionType) or "\0" in path or not is_openat2_available():
        return None
    descriptor = _call_openat2(path, flags, mode)
    if descriptor >= 0:
        return descriptor
    if ctypes.get_errno() in _FALLBACK_ERRNOS:
        return None
    raise make_os_error(ctypes.get_errno())


def _call_openat2(path: str, flags: int, mode: int) -> int:
    how = _OPEN_HOW.pack(flags | os.O_CLOEXEC, mode, _RESOLVE_NO_SYMLINKS)
    descriptor: int = _syscall(_SYS_OPENAT2, _AT_FDCWD, os.fsencode(path), how, len(how))
    return descriptor


@cache
def is_openat2_available() -> bool:
    """Return whether this process can call openat2.

    The seccomp filters of Android and systemd kill a process for a call that they do not list. A container's returns
    an error.
    """
    with suppress(OSError), open("/proc/self/status", "rb") as file:
        if re.search(rb"^Seccomp:\s*[12]", file.read(), re.MULTILINE) and not any(
            map(os.path.exists, _CONTAINER_MARKERS)
        ):
            return False
        descriptor = _call_openat2("/", os.O_PATH, 0)
        if descriptor >= 0:
            os.close(descriptor)
            return True
    return False
