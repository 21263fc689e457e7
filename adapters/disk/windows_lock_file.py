"""Byte-range locks on one empty file, on Windows. They belong to the handle, so they end with the process."""

import ctypes
import struct
import sys
from contextlib import suppress

assert sys.platform == "win32"

from . import windows_api as api

_LOCKFILE_FAIL_IMMEDIATELY = 0x1
_LOCKFILE_EXCLUSIVE_LOCK = 0x2
_OVERLAPPED = struct.Struct("PPQP")  # the third field is the offset


class WindowsLockFile:
    """Implements LockFile."""

    def __init__(self, native_path: str) -> None:
        access = api.GENERIC_READ | api.GENERIC_WRITE
        self._handle = api.create_file(native_path, access, api.FILE_SHARE_ALL, None, api.OPEN_ALWAYS, 0, None)
        self._locked_keys: list[int] = []

    def try_acquire(self, key: int, exclusive: bool) -> bool:
        flags = _LOCKFILE_FAIL_IMMEDIATELY | (_LOCKFILE_EXCLUSIVE_LOCK if exclusive else 0)
        try:
            api.lock_file(self._handle, flags, 0, 1, 0, _make_overlapped(key))
        except OSError as error:
            if error.winerror == api.ERROR_LOCK_VIOLATION:
                return False
            raise
        self._locked_keys.append(key)
        return True

    def close(self) -> None:
        for key in self._locked_keys:  # closing the handle releases them too, but not necessarily at once
            with suppress(OSError):
                api.unlock_file(self._handle, 0, 1, 0, _make_overlapped(key))
        api.close_handle(self._handle)


def _make_overlapped(offset: int) -> object:
    return ctypes.create_string_buffer(_OVERLAPPED.pack(0, 0, offset, 0))
