"""Extended attributes on Linux, where they also hold the ACLs."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

_ACL_XATTR = "system.posix_acl_access"
_CONTENT_SIGNATURE_XATTRS = ("security.ima", "security.evm")


def read_xattrs(descriptor: int) -> dict[str, bytes]:
    """Return the extended attributes that the process can read."""
    xattrs: dict[str, bytes] = {}
    if sys.platform == "linux":
        for name in os.listxattr(descriptor):
            with suppress(OSError):
                xattrs[name] = os.getxattr(descriptor, name)
    return xattrs


def write_xattrs(descriptor: int, xattrs: Mapping[str, bytes]) -> None:
    """Set `xattrs`, as far as the process is permitted to."""
    if sys.platform == "linux":
        with suppress(OSError):
            if _ACL_XATTR not in xattrs and _ACL_XATTR in os.listxattr(descriptor):  # inherited from the directory
                os.removexattr(descriptor, _ACL_XATTR)
        for name, value in xattrs.items():
            if name not in _CONTENT_SIGNATURE_XATTRS:
                with suppress(OSError):
                    os.setxattr(descriptor, name, value)
