"""Reads and sets owners, modes and extended attributes on POSIX, through an open descriptor."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

assert sys.platform != "win32"

from ...domain.ports import EntryKind, FileAttributes, FileStat

if sys.platform == "darwin":
    from .macos_xattrs import read_xattrs, write_xattrs
else:
    from .linux_xattrs import read_xattrs, write_xattrs

__all__ = ["apply_attributes", "read_xattrs", "to_file_stat"]

_KIND_BY_FILE_TYPE: dict[int, EntryKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}
_STAT_BLOCK_BYTES = 512
_MIN_HOLE_BYTES = 4096
# FAT, FUSE and network filesystems may have no modes or times, and only a file's owner can set them.
_UNSUPPORTED_ERRNOS = {errno.EPERM, errno.EACCES, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


def to_file_stat(status: os.stat_result) -> FileStat:
    """Convert the result of `os.stat`."""
    kind = _KIND_BY_FILE_TYPE.get(stat.S_IFMT(status.st_mode), "other")
    return FileStat(
        kind,
        status.st_size,
        stat.S_IMODE(status.st_mode),
        status.st_uid,
        status.st_gid,
        status.st_nlink,
        status.st_dev,
        status.st_ino,
        status.st_atime_ns,
        status.st_mtime_ns,
        status.st_ctime_ns,
        status.st_blocks * _STAT_BLOCK_BYTES + _MIN_HOLE_BYTES <= status.st_size,
    )


def apply_attributes(descriptor: int, attributes: FileAttributes) -> None:
    """Set `attributes`. The order matters: chown clears setuid, and the mode may forbid setting the others."""
    mode = attributes.mode
    if attributes.owner:
        uid, gid = attributes.owner
        status = _change_owner(descriptor, uid, gid)
        if status.st_uid != uid:
            mode &= ~stat.S_ISUID
        if status.st_gid != gid:
            mode &= ~(stat.S_ISGID | 0o070) | (mode & 0o007) << 3  # the new group gets no more than others
    if attributes.xattrs is not None:
        write_xattrs(descriptor, attributes.xattrs)
    with _suppress_unsupported():
        os.chmod(descriptor, mode)
    if attributes.modified_ns is not None:
        with _suppress_unsupported():
            os.utime(descriptor, ns=(attributes.modified_ns, attributes.modified_ns))


@contextmanager
def _suppress_unsupported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise


def _change_owner(descriptor: int, uid: int, gid: int) -> os.stat_result:
    """Set the owner and the group, or only the group, as far as permitted. Return the resulting status."""
    for requested_uid in (uid, -1):
        with suppress(OSError):
            os.chown(descriptor, requested_uid, gid)
            break
    return os.fstat(descriptor)
