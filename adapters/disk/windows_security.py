"""Reads and builds Windows security descriptors. They are handled as bytes, in the self-relative format."""

import ctypes
import struct
import sys
from collections.abc import Iterator
from ctypes import byref, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from functools import cache
from typing import NamedTuple

assert sys.platform == "win32"

from . import windows_api as api

_OWNER_SECURITY_INFORMATION = 0x1
_DACL_SECURITY_INFORMATION = 0x4
_SE_DACL_PRESENT = 0x4
_SE_DACL_PROTECTED = 0x1000  # the entry inherits nothing from its directory
_SE_SELF_RELATIVE = 0x8000
_ACCESS_ALLOWED_ACE_TYPE = 0
_INHERITABLE_ACE = 0x1 | 0x2  # by files and by subdirectories
_INHERITED_ACE = 0x10
_FILE_ALL_ACCESS = 0x1F01FF
# Adding and deleting entries, DELETE, WRITE_DAC, WRITE_OWNER, GENERIC_ALL and GENERIC_WRITE.
_WRITE_RIGHTS = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000
_TOKEN_QUERY = 0x8
_TOKEN_USER = 1
_CURRENT_PROCESS = -1
_ERROR_INSUFFICIENT_BUFFER = 122
_APP_PACKAGE_AUTHORITY = 15  # such a SID only lets a sandboxed program use the access that its user has

_DESCRIPTOR_HEADER = struct.Struct("<BxHIIII")  # revision, control, and the offsets of owner, group, SACL and DACL
_ACL_HEADER = struct.Struct("<BxHHxx")  # revision, size and ACE count
_ACE_HEADER = struct.Struct("<BBHI")  # type, flags, size and access mask; the SID follows

_get_file_security = api.bind_function(api.advapi32.GetFileSecurityW, LPCWSTR, DWORD, c_void_p, DWORD, c_void_p)
_open_process_token = api.bind_function(api.advapi32.OpenProcessToken, HANDLE, DWORD, c_void_p)
_get_token_information = api.bind_function(
    api.advapi32.GetTokenInformation, HANDLE, ctypes.c_int, c_void_p, DWORD, c_void_p
)


def _make_sid(authority: int, *subauthorities: int) -> bytes:
    return struct.pack(f"<BB5xB{len(subauthorities)}I", 1, len(subauthorities), authority, *subauthorities)


_SYSTEM = _make_sid(5, 18)
_ADMINISTRATORS = _make_sid(5, 32, 544)
_CREATOR_OWNER = _make_sid(3, 0)
_OWNER_RIGHTS = _make_sid(3, 4)


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", ctypes.c_char_p), ("inherits_handle", BOOL))


class _Ace(NamedTuple):
    type: int
    flags: int
    access_mask: int
    sid: bytes


class AccessSummary(NamedTuple):
    """Who controls an entry. Like root on POSIX, the system and the administrators do not count as other users."""

    is_owned: bool
    is_writable_by_others: bool


def summarize_access(native_path: str) -> AccessSummary:
    """Return who controls the entry at `native_path`."""
    descriptor = _read_descriptor(native_path, _OWNER_SECURITY_INFORMATION | _DACL_SECURITY_INFORMATION)
    _, _, owner_offset, _, _, dacl_offset = _DESCRIPTOR_HEADER.unpack_from(descriptor)
    trusted_sids = (_get_user_sid(), _SYSTEM, _ADMINISTRATORS, _CREATOR_OWNER, _OWNER_RIGHTS)
    has_other_writer = any(
        ace.type == _ACCESS_ALLOWED_ACE_TYPE
        and ace.access_mask & _WRITE_RIGHTS
        and ace.sid not in trusted_sids
        and ace.sid[7] != _APP_PACKAGE_AUTHORITY
        for ace in _iter_aces(descriptor)
    )
    return AccessSummary(
        is_owned=bool(owner_offset) and _read_sid(descriptor, owner_offset) in trusted_sids,
        is_writable_by_others=has_other_writer or not dacl_offset,  # without a DACL, everyone has every right
    )


def read_explicit_dacl(native_path: str) -> bytes | None:
    """Return a descriptor with the entry's DACL, or None if a new entry would inherit the same one."""
    descriptor = _read_descriptor(native_path, _DACL_SECURITY_INFORMATION)
    control = _DESCRIPTOR_HEADER.unpack_from(descriptor)[1]
    is_explicit = control & _SE_DACL_PROTECTED or any(not ace.flags & _INHERITED_ACE for ace in _iter_aces(descriptor))
    return descriptor if is_explicit else None


def make_private_descriptor() -> bytes:
    """Return the descriptor of a directory that only this user, the system and the administrators can access."""
    sids = (_get_user_sid(), _SYSTEM, _ADMINISTRATORS)
    aces = b"".join(
        _ACE_HEADER.pack(_ACCESS_ALLOWED_ACE_TYPE, _INHERITABLE_ACE, _ACE_HEADER.size + len(sid), _FILE_ALL_ACCESS)
        + sid
        for sid in sids
    )
    control = _SE_SELF_RELATIVE | _SE_DACL_PRESENT | _SE_DACL_PROTECTED
    header = _DESCRIPTOR_HEADER.pack(1, control, 0, 0, 0, _DESCRIPTOR_HEADER.size)
    return header + _ACL_HEADER.pack(2, _ACL_HEADER.size + len(aces), len(sids)) + aces


def make_security_attributes(descriptor: bytes | None) -> object:
    """Return the argument that gives a new entry `descriptor`, or with None the DACL that it inherits."""
    return byref(_SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False))


def _read_descriptor(native_path: str, parts: int) -> bytes:
    size = DWORD(512)
    while True:
        buffer = ctypes.create_string_buffer(size.value)
        try:
            _get_file_security(native_path, parts, buffer, len(buffer), byref(size))
        except OSError as error:
            if error.winerror != _ERROR_INSUFFICIENT_BUFFER:
                raise
        else:
            return buffer.raw


def _iter_aces(descriptor: bytes) -> Iterator[_Ace]:
    offset = _DESCRIPTOR_HEADER.unpack_from(descriptor)[-1]
    ace_count = _ACL_HEADER.unpack_from(descriptor, offset)[-1] if offset else 0
    offset += _ACL_HEADER.size
    for _ in range(ace_count):
        ace_type, flags, size, access_mask = _ACE_HEADER.unpack_from(descriptor, offset)
        yield _Ace(ace_type, flags, access_mask, _read_sid(descriptor, offset + _ACE_HEADER.size))
        offset += size


def _read_sid(data: bytes, offset: int) -> bytes:
    subauthority_count = data[offset + 1]
    return data[offset : offset + 8 + 4 * subauthority_count]


@cache
def _get_user_sid() -> bytes:
    token = HANDLE()
    _open_process_token(_CURRENT_PROCESS, _TOKEN_QUERY, byref(token))
    buffer = ctypes.create_string_buffer(256)
    try:
        _get_token_information(token, _TOKEN_USER, buffer, len(buffer), byref(DWORD()))
    finally:
        api.close_handle(token)
    [sid_address] = struct.unpack_from("P", buffer)  # it points into the buffer
    return _read_sid(buffer.raw, sid_address - ctypes.addressof(buffer))
