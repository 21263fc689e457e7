"""Extended attributes, ACLs and flags on macOS, where `os` has no functions for them.

The ACL and the flags are carried as two more extended attributes, so that undo records store them too.
"""

import ctypes
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint32, c_void_p

assert sys.platform == "darwin"

_ACL_XATTR = "macos.acl"
_FLAGS_XATTR = "macos.flags"
_ACL_TYPE_EXTENDED = 0x100
_KEPT_FLAGS = stat.UF_HIDDEN | stat.UF_NODUMP  # the others forbid a replace, or describe how the content is stored

_libc = ctypes.CDLL(None)
_libc.flistxattr.argtypes = (c_int, c_void_p, c_size_t, c_int)
_libc.flistxattr.restype = c_ssize_t
_libc.fgetxattr.argtypes = (c_int, c_char_p, c_void_p, c_size_t, c_uint32, c_int)
_libc.fgetxattr.restype = c_ssize_t
_libc.fsetxattr.argtypes = (c_int, c_char_p, c_char_p, c_size_t, c_uint32, c_int)
_libc.fchflags.argtypes = (c_int, c_uint32)
_libc.acl_get_fd_np.restype = c_void_p
_libc.acl_set_fd_np.argtypes = (c_int, c_void_p, c_int)
_libc.acl_size.argtypes = (c_void_p,)
_libc.acl_size.restype = c_ssize_t
_libc.acl_copy_ext.argtypes = (c_void_p, c_void_p, c_ssize_t)
_libc.acl_copy_ext.restype = c_ssize_t
_libc.acl_copy_int.argtypes = (c_char_p,)
_libc.acl_copy_int.restype = c_void_p
_libc.acl_init.restype = c_void_p
_libc.acl_free.argtypes = (c_void_p,)


def read_xattrs(descriptor: int) -> dict[str, bytes]:
    """Return the extended attributes that the process can read, with the ACL and the flags."""
    names = _read_buffer(lambda buffer, size: _libc.flistxattr(descriptor, buffer, size, 0)) or b""
    values = {os.fsdecode(name): _read_xattr(descriptor, name) for name in names.split(b"\0") if name}
    with _free_on_exit(_libc.acl_get_fd_np(descriptor, _ACL_TYPE_EXTENDED)) as acl:
        if acl:
            values[_ACL_XATTR] = _read_buffer(
                lambda buffer, size: _libc.acl_copy_ext(buffer, acl, size) if buffer else _libc.acl_size(acl)
            )
    if flags := os.fstat(descriptor).st_flags & _KEPT_FLAGS:
        values[_FLAGS_XATTR] = str(flags).encode()
    return {name: value for name, value in values.items() if value is not None}


def write_xattrs(descriptor: int, xattrs: Mapping[str, bytes]) -> None:
    """Set `xattrs`, as far as the process is permitted to. The ACL is last, because it can forbid the rest."""
    for name, value in xattrs.items():
        if name == _FLAGS_XATTR:
            _libc.fchflags(descriptor, int(value))
        elif name != _ACL_XATTR:
            _libc.fsetxattr(descriptor, os.fsencode(name), value, len(value), 0, 0)
    # An empty ACL removes the entries that were inherited from the directory.
    with _free_on_exit(_libc.acl_copy_int(xattrs[_ACL_XATTR]) if _ACL_XATTR in xattrs else _libc.acl_init(0)) as acl:
        if acl:
            _libc.acl_set_fd_np(descriptor, acl, _ACL_TYPE_EXTENDED)


def _read_xattr(descriptor: int, name: bytes) -> bytes | None:
    return _read_buffer(lambda buffer, size: _libc.fgetxattr(descriptor, name, buffer, size, 0, 0))


def _read_buffer(fill_buffer: Callable[[object, int], int]) -> bytes | None:
    """Call `fill_buffer` without a buffer for the size, and then for the data. Return None if it fails."""
    size = fill_buffer(None, 0)
    if size < 0:
        return None
    buffer = ctypes.create_string_buffer(size)
    size = fill_buffer(buffer, size) if size else 0
    return buffer.raw[:size] if size >= 0 else None


@contextmanager
def _free_on_exit(acl: int | None) -> Iterator[int | None]:
    try:
        yield acl
    finally:
        if acl:
            _libc.acl_free(acl)
