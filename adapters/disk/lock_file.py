"""Byte-range locks on one empty file. They belong to the open file, so the system releases them on any exit."""

import errno
import fcntl
import os
import struct
import sys
from contextlib import suppress

assert sys.platform != "win32"

if sys.platform == "darwin":
    _F_OFD_SETLK = 90

    def _pack_flock(lock_type: int, start: int, length: int) -> bytes:
        return struct.pack("qqihh", start, length, 0, lock_type, os.SEEK_SET)

else:
    _F_OFD_SETLK = 37

    def _pack_flock(lock_type: int, start: int, length: int) -> bytes:
        return struct.pack("hhqqi4x", lock_type, os.SEEK_SET, start, length, 0)


def _try_lock(descriptor: int, key: int, exclusive: bool) -> bool:
    try:
        fcntl.fcntl(descriptor, _F_OFD_SETLK, _pack_flock(fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK, key, 1))
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return False
        raise
    return True


def _unlock_all(descriptor: int) -> None:
    """A forked child may have a copy of the descriptor, in which case closing this one releases nothing."""
    fcntl.fcntl(descriptor, _F_OFD_SETLK, _pack_flock(fcntl.F_UNLCK, 0, 0))


class PosixLockFile:
    """Implements LockFile, and owns `descriptor`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def try_acquire(self, key: int, exclusive: bool) -> bool:
        return _try_lock(self._descriptor, key, exclusive)

    def close(self) -> None:
        with suppress(OSError):  # a filesystem without locks has none to release
            _unlock_all(self._descriptor)
        os.close(self._descriptor)
