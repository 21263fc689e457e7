"""Renames and deletes on Windows, where an open handle or the read-only attribute can prevent either."""

import errno
import ntpath
import os
import stat
import struct
import sys
from contextlib import suppress

assert sys.platform == "win32"

from ...domain.ports.filesystem import OpenDestinationError
from . import windows_api as api
from .windows_metadata import set_basic_information

_FILE_RENAME_INFO_EX_CLASS = 22
_POSIX_RENAME_FLAGS = 0x1 | 0x2  # FILE_RENAME_FLAG_REPLACE_IF_EXISTS and FILE_RENAME_FLAG_POSIX_SEMANTICS
_FILE_RENAME_INFO = struct.Struct("IPI")  # flags, root directory and the size of the name, which follows


def replace_entry(source: str, destination: str) -> None:
    """Rename atomically. Both paths are native."""
    try:
        api.call_with_retries(
            lambda: _rename_once(source, destination), (api.ERROR_ACCESS_DENIED, api.ERROR_SHARING_VIOLATION)
        )
    except OSError as error:
        if error.winerror != api.ERROR_ACCESS_DENIED or not _is_rename_permitted(source, destination):
            raise
        # Windows reports an open destination, and an open file inside a source directory, as a denial of access.
        if api.probe_access(destination, api.DELETE) == 0:
            raise OpenDestinationError(errno.ETXTBSY, api.IN_USE_MESSAGE) from error
        raise OSError(errno.ETXTBSY, api.IN_USE_MESSAGE) from error


def remove_entry(native_path: str, *, is_directory: bool) -> None:
    """Delete an entry, even if it is read-only."""

    def remove() -> None:
        api.call_with_retries(lambda: os.rmdir(native_path) if is_directory else os.unlink(native_path))

    try:
        remove()
    except PermissionError:
        attributes = api.get_file_attributes(native_path)
        if not attributes & stat.FILE_ATTRIBUTE_READONLY:
            raise
        with api.open_entry(native_path, api.FILE_WRITE_ATTRIBUTES) as handle:
            set_basic_information(handle, attributes & ~stat.FILE_ATTRIBUTE_READONLY)
            try:
                remove()
            finally:
                with suppress(OSError):  # the file's other hard links share the attribute
                    set_basic_information(handle, attributes)


def _rename_once(source: str, destination: str) -> None:
    try:
        os.replace(source, destination)
    except OSError as error:
        if error.winerror != api.ERROR_ACCESS_DENIED or not _try_posix_rename(source, destination):
            raise


def _try_posix_rename(source: str, destination: str) -> bool:
    """On NTFS, this replaces a file that is open with FILE_SHARE_DELETE, as this adapter's readers have it."""
    name = destination.encode("utf-16-le", "surrogatepass")
    information = _FILE_RENAME_INFO.pack(_POSIX_RENAME_FLAGS, 0, len(name)) + name + bytes(4)
    try:
        with api.open_entry(source, api.DELETE) as handle:
            api.set_file_information(handle, _FILE_RENAME_INFO_EX_CLASS, information, len(information))
    except OSError:
        return False
    return True


def _is_rename_permitted(source: str, destination: str) -> bool:
    add_right = api.FILE_APPEND_DATA if os.path.isdir(source) else api.FILE_WRITE_DATA
    return api.ERROR_ACCESS_DENIED not in (
        api.probe_access(source, api.DELETE),
        api.probe_access(destination, api.DELETE),
        api.probe_access(ntpath.dirname(destination), add_right),
    )
