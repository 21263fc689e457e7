"""The Win32 functions that `os` lacks. Each raises OSError if it fails."""

import ctypes
import errno
import msvcrt
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from typing import Any, TypeVar

assert sys.platform == "win32"

FILE_READ_DATA = 0x1
FILE_WRITE_DATA = 0x2  # on a directory, adding a file
FILE_APPEND_DATA = 0x4  # on a directory, adding a subdirectory
FILE_READ_ATTRIBUTES = 0x80
FILE_WRITE_ATTRIBUTES = 0x100
DELETE = 0x10000
SYNCHRONIZE = 0x100000
GENERIC_WRITE = 0x40000000
GENERIC_READ = 0x80000000

FILE_SHARE_WRITE = 0x2
FILE_SHARE_ALL = 0x7

CREATE_NEW = 1
OPEN_EXISTING = 3
OPEN_ALWAYS = 4

FILE_FLAG_OPEN_REPARSE_POINT = 0x00200000  # opens a symlink itself
FILE_FLAG_BACKUP_SEMANTICS = 0x02000000  # permits opening a directory

ERROR_ACCESS_DENIED = 5
ERROR_SHARING_VIOLATION = 32
ERROR_LOCK_VIOLATION = 33

_INVALID_HANDLE_VALUE = c_void_p(-1).value
_INVALID_FILE_ATTRIBUTES = 0xFFFFFFFF
_RETRY_DELAYS_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)

# The errors for which Python's own errno is too vague.
_ERRNO_BY_WINERROR = {
    19: errno.EROFS,  # ERROR_WRITE_PROTECT
    21: errno.ENOENT,  # ERROR_NOT_READY: a drive without a medium
    ERROR_SHARING_VIOLATION: errno.ETXTBSY,
    ERROR_LOCK_VIOLATION: errno.ETXTBSY,
    39: errno.ENOSPC,  # ERROR_HANDLE_DISK_FULL
    123: errno.ENOENT,  # ERROR_INVALID_NAME: no entry can have this name
    206: errno.ENAMETOOLONG,  # ERROR_FILENAME_EXCED_RANGE
    1224: errno.ETXTBSY,  # ERROR_USER_MAPPED_FILE
    1295: errno.ENOSPC,  # ERROR_DISK_QUOTA_EXCEEDED
    1314: errno.EPERM,  # ERROR_PRIVILEGE_NOT_HELD: creating a symlink
}

IN_USE_MESSAGE = "Another program has it open. Close it there, and try again"

_Result = TypeVar("_Result")

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)


def bind_function(function: Any, *argument_types: Any, result_type: Any = BOOL, failure: object = 0) -> Any:
    """Declare the types of a DLL's `function`, and make it raise when it returns `failure`."""

    def check_result(result: object, *_: object) -> object:
        if result == failure:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    function.argtypes = argument_types
    function.restype = result_type
    function.errcheck = check_result
    return function


create_file = bind_function(
    kernel32.CreateFileW,
    *(LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE),
    result_type=HANDLE,
    failure=_INVALID_HANDLE_VALUE,
)
close_handle = bind_function(kernel32.CloseHandle, HANDLE)
create_directory = bind_function(kernel32.CreateDirectoryW, LPCWSTR, c_void_p)
flush_file_buffers = bind_function(kernel32.FlushFileBuffers, HANDLE)
get_file_attributes = bind_function(
    kernel32.GetFileAttributesW, LPCWSTR, result_type=DWORD, failure=_INVALID_FILE_ATTRIBUTES
)
get_file_information = bind_function(kernel32.GetFileInformationByHandleEx, HANDLE, ctypes.c_int, c_void_p, DWORD)
set_file_information = bind_function(kernel32.SetFileInformationByHandle, HANDLE, ctypes.c_int, c_void_p, DWORD)
find_first_file = bind_function(
    kernel32.FindFirstFileW, LPCWSTR, c_void_p, result_type=HANDLE, failure=_INVALID_HANDLE_VALUE
)
find_close = bind_function(kernel32.FindClose, HANDLE)
lock_file = bind_function(kernel32.LockFileEx, HANDLE, DWORD, DWORD, DWORD, DWORD, c_void_p)
unlock_file = bind_function(kernel32.UnlockFileEx, HANDLE, DWORD, DWORD, DWORD, c_void_p)


def open_descriptor(
    native_path: str, access: int, disposition: int = OPEN_EXISTING, flags: int = 0, security_attributes: object = None
) -> int:
    """Open a file in binary mode. Unlike with `os.open`, it can be renamed or deleted while it is open."""
    handle = create_file(native_path, access, FILE_SHARE_ALL, security_attributes, disposition, flags, None)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


@contextmanager
def open_entry(native_path: str, access: int, share_mode: int = FILE_SHARE_ALL) -> Iterator[int]:
    """Yield a handle of an existing entry of any kind."""
    flags = FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS
    handle = create_file(native_path, access, share_mode, None, OPEN_EXISTING, flags, None)
    try:
        yield handle
    finally:
        close_handle(handle)


def probe_access(native_path: str, access: int, share_mode: int = FILE_SHARE_ALL) -> int:
    """Return the Win32 error that opening the entry gives, or 0."""
    try:
        with open_entry(native_path, access, share_mode):
            return 0
    except OSError as error:
        return error.winerror


def call_with_retries(
    function: Callable[[], _Result], winerrors: tuple[int, ...] = (ERROR_SHARING_VIOLATION,)
) -> _Result:
    """Repeat `function` while it fails with one of `winerrors`. A virus scanner or an indexer holds a file briefly."""
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        try:
            return function()
        except OSError as error:
            if error.winerror not in winerrors:
                raise
        time.sleep(delay_seconds)
    return function()


@contextmanager
def translate_errors() -> Iterator[None]:
    """Give an OSError the errno that the port specifies. It is also a decorator."""
    try:
        yield
    except OSError as error:
        error_number = _ERRNO_BY_WINERROR.get(error.winerror)
        if error_number == errno.ETXTBSY:
            raise OSError(error_number, IN_USE_MESSAGE) from error
        if error.winerror:
            raise OSError(error_number or error.errno, (error.strerror or "").rstrip(". ")) from error
        raise
