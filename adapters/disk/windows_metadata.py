"""A Windows entry's attributes, DACL and alternate data streams, which cross the port as extended attributes.

A staged file gets them when it is created, and one rename then replaces the old file. ReplaceFileW would copy them too,
but it renames twice, and a process that is killed in between leaves no file at the path.
"""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

assert sys.platform == "win32"

from ...domain.ports import EntryKind, FileAttributes, FileStat
from . import windows_api as api
from . import windows_security as security
from .windows_paths import is_symlink

_ATTRIBUTES_XATTR = "windows.attributes"
_DACL_XATTR = "windows.dacl"
_STREAM_XATTR_PREFIX = "windows.stream"

_SETTABLE_ATTRIBUTES = (
    stat.FILE_ATTRIBUTE_HIDDEN
    | stat.FILE_ATTRIBUTE_SYSTEM
    | stat.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
    | stat.FILE_ATTRIBUTE_TEMPORARY
)
_KEPT_ATTRIBUTES = _SETTABLE_ATTRIBUTES | stat.FILE_ATTRIBUTE_ENCRYPTED  # which can be set only on creation
_FILE_BASIC_INFO_CLASS = 0
_FILE_STREAM_INFO_CLASS = 7
_FILE_BASIC_INFO = struct.Struct("<4qI4x")  # four times, of which 0 keeps the current one, and the attributes
_FILE_STREAM_INFO = struct.Struct("<II16x")  # the offset of the next record and the size of the name, which follows
_STREAM_LIST_BYTES = 65536
_UNIX_EPOCH_FILETIME = 116_444_736_000_000_000


def get_kind(status: os.stat_result) -> EntryKind:
    """Return the kind of entry that `status` describes."""
    if is_symlink(status):
        return "symlink"
    if stat.S_ISDIR(status.st_mode):
        return "directory"
    return "file" if stat.S_ISREG(status.st_mode) else "other"


def to_file_stat(status: os.stat_result) -> FileStat:
    """Convert the result of `os.lstat` or `os.fstat`. Only the first marks `.bat` files executable, so neither does."""
    kind = get_kind(status)
    return FileStat(
        kind,
        status.st_size,
        mode=0o777 if kind == "directory" else status.st_mode & 0o666,
        uid=0,
        gid=0,
        link_count=status.st_nlink,
        device=status.st_dev,
        inode=status.st_ino,
        accessed_ns=status.st_atime_ns,
        modified_ns=status.st_mtime_ns,
        changed_ns=0,  # st_ctime is the creation time
    )


def read_xattrs(native_path: str) -> dict[str, bytes]:
    """Return the metadata that the filesystem has and the process can read."""
    xattrs = {}
    if attributes := api.get_file_attributes(native_path) & _KEPT_ATTRIBUTES:
        xattrs[_ATTRIBUTES_XATTR] = str(attributes).encode()
    with suppress(OSError):
        if dacl := security.read_explicit_dacl(native_path):
            xattrs[_DACL_XATTR] = dacl
    for stream_name in _iter_stream_names(native_path):
        with suppress(OSError), open(native_path + stream_name, "rb", opener=_open_stream) as stream:
            xattrs[_STREAM_XATTR_PREFIX + stream_name] = stream.read()
    return xattrs


def get_creation_attributes(attributes: FileAttributes) -> int:
    """Return the Win32 attributes to create a file with."""
    return int((attributes.xattrs or {}).get(_ATTRIBUTES_XATTR, 0))


def make_security_attributes(attributes: FileAttributes) -> object:
    """Return the security attributes to create an entry with, so that it is never more accessible than it should be."""
    if attributes.is_private:
        return security.make_security_attributes(security.make_private_descriptor())
    return security.make_security_attributes((attributes.xattrs or {}).get(_DACL_XATTR))


def apply_attributes(handle: int, native_path: str, attributes: FileAttributes) -> None:
    """Set the streams, and then the modification time and the attributes, which may make the file read-only."""
    _write_streams(native_path, attributes.xattrs or {})
    win32_attributes = api.get_file_attributes(native_path)
    if attributes.xattrs is not None:
        win32_attributes &= ~_SETTABLE_ATTRIBUTES
        win32_attributes |= get_creation_attributes(attributes) & _SETTABLE_ATTRIBUTES
    if not win32_attributes & stat.FILE_ATTRIBUTE_DIRECTORY:
        win32_attributes &= ~stat.FILE_ATTRIBUTE_READONLY
        win32_attributes |= 0 if attributes.mode & stat.S_IWUSR else stat.FILE_ATTRIBUTE_READONLY
    set_basic_information(handle, win32_attributes, attributes.modified_ns)


def set_basic_information(handle: int, win32_attributes: int, modified_ns: int | None = None) -> None:
    """Set the attributes of an open entry, and its modification time if one is given."""
    write_time = 0 if modified_ns is None else modified_ns // 100 + _UNIX_EPOCH_FILETIME
    information = _FILE_BASIC_INFO.pack(0, 0, write_time, 0, win32_attributes or stat.FILE_ATTRIBUTE_NORMAL)
    api.set_file_information(handle, _FILE_BASIC_INFO_CLASS, information, len(information))


def _iter_stream_names(native_path: str) -> Iterator[str]:
    """Yield names such as `:Zone.Identifier:$DATA`."""
    buffer = ctypes.create_string_buffer(_STREAM_LIST_BYTES)
    try:
        with api.open_entry(native_path, api.FILE_READ_ATTRIBUTES) as handle:
            api.get_file_information(handle, _FILE_STREAM_INFO_CLASS, buffer, len(buffer))
    except OSError:  # the filesystem or the entry has no streams
        return
    records = buffer.raw
    while records:
        next_offset, name_size = _FILE_STREAM_INFO.unpack_from(records)
        name = records[_FILE_STREAM_INFO.size :][:name_size].decode("utf-16-le", "surrogatepass")
        if name not in ("", "::$DATA"):
            yield name
        records = records[next_offset:] if next_offset else b""


def _write_streams(native_path: str, xattrs: Mapping[str, bytes]) -> None:
    for name, value in xattrs.items():
        if name.startswith(_STREAM_XATTR_PREFIX):
            stream_path = native_path + name.removeprefix(_STREAM_XATTR_PREFIX)
            # The destination of a copy may be on a filesystem without streams, or have an ACL that forbids writing.
            with (
                suppress(FileNotFoundError, PermissionError),
                api.translate_errors(),
                open(stream_path, "wb", opener=_open_stream) as stream,
            ):
                stream.write(value)
                stream.flush()
                os.fsync(stream.fileno())


def _open_stream(stream_path: str, flags: int) -> int:
    if flags & os.O_CREAT:
        return api.open_descriptor(stream_path, api.GENERIC_WRITE, api.OPEN_ALWAYS)
    return api.open_descriptor(stream_path, api.GENERIC_READ)
