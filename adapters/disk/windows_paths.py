"""Converts between the paths that Windows users write, port paths, and the paths that system calls get."""

import ctypes
import errno
import ntpath
import os
import stat
import sys
from contextlib import suppress
from ctypes.wintypes import WIN32_FIND_DATAW

assert sys.platform == "win32"

from ...domain.files.paths import get_parent, is_anchor, iter_ancestors, join_path
from ..os_errors import make_os_error
from . import windows_api as api

_MAX_NAME_CODE_UNITS = 255
_LINK_REPARSE_TAGS = (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)


def split_path(path: str, base: str | None) -> tuple[str, list[str]]:
    """Implement `FileSystem.split_path`. Each name is the one that Windows would open, in the caller's letter case."""
    path = ntpath.expanduser(path).replace("/", "\\")
    if path[:8].upper() == "\\\\?\\UNC\\":
        path = "\\\\" + path[8:]
    elif path.startswith("\\\\?\\") and path[5:6] == ":":
        path = path[4:]
    drive, remainder = ntpath.splitdrive(ntpath.join((base or os.getcwd()).replace("/", "\\"), path))
    if len(drive) == 2 and not remainder.startswith("\\"):  # relative to another drive's working directory
        remainder = f"{ntpath.abspath(drive)[2:]}\\{remainder}"
    anchor = _get_anchor(drive)
    names: list[str] = []
    for name in remainder.split("\\"):
        if name == "..":  # Windows resolves it before any symlink
            del names[-1:]
        elif name not in ("", "."):
            is_plain = "~" not in name and name[-1] not in ". "
            names.append(name if is_plain else _resolve_alias(anchor + "/".join(names), name))
    return anchor, names


def to_native_path(path: str) -> str:
    """Return the extended-length form of a port path. Windows does not normalize it, or limit it to 260 characters."""
    if path.find(":", 2) >= 0:  # it would name an alternate data stream
        raise make_os_error(errno.ENOENT)
    if len(path) * 2 > _MAX_NAME_CODE_UNITS and any(map(_is_too_long, path.split("/"))):
        raise make_os_error(errno.ENAMETOOLONG)
    path = path.replace("/", "\\")
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path


def to_checked_native_path(path: str) -> str:
    """Return the native form of `path`, whose directories must not be symlinks."""
    check_directory(get_parent(path))
    return to_native_path(path)


def check_directory(directory: str) -> None:
    """Raise unless `directory` and its ancestors are real directories. Win32 has no calls relative to a directory."""
    for path in reversed([directory, *iter_ancestors(directory)]):
        if is_anchor(path):
            continue
        native_path = to_native_path(path)
        try:
            attributes = api.get_file_attributes(native_path)
        except PermissionError:  # a user can traverse a directory whose attributes are not readable
            continue
        if attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT and is_symlink(os.lstat(native_path)):
            raise make_os_error(errno.ELOOP)
        if not attributes & stat.FILE_ATTRIBUTE_DIRECTORY:
            raise make_os_error(errno.ENOTDIR)


def is_symlink(status: os.stat_result) -> bool:
    """Return whether `status` describes a symlink or a junction. Other reparse points, such as OneDrive's, are not."""
    return status.st_reparse_tag in _LINK_REPARSE_TAGS


def _get_anchor(drive: str) -> str:
    if len(drive) == 2 and drive[0].isascii() and drive[0].isalpha():
        return drive.upper() + "/"
    host, _, share = drive[2:].partition("\\")
    if host in ("", ".", "?") or not share or "\\" in share:
        raise OSError(errno.EILSEQ, "An absolute path starts with a drive letter or \\\\host\\share, not with a device")
    return f"//{host}/{share}/".lower()


def _is_too_long(name: str) -> bool:
    return len(name.encode("utf-16-le", "surrogatepass")) > 2 * _MAX_NAME_CODE_UNITS


def _resolve_alias(directory: str, name: str) -> str:
    """Strip trailing dots and spaces, and expand an 8.3 name. Otherwise `.env.` or `ENV~1` would bypass a deny glob."""
    if name[-1] in ". " and not _has_entry(directory, name):
        name = name.rstrip(". ") or name
    if "~" not in name or not _has_entry(directory, name):
        return name
    find_data = WIN32_FIND_DATAW()
    api.find_close(api.find_first_file(to_native_path(join_path(directory, name)), ctypes.byref(find_data)))
    long_name = str(find_data.cFileName)
    return name if long_name.lower() == name.lower() else long_name


def _has_entry(directory: str, name: str) -> bool:
    with suppress(FileNotFoundError):
        return os.path.lexists(to_native_path(join_path(directory, name)))
    return False
