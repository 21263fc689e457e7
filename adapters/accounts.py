"""The account port."""

import sys
from contextlib import suppress

from ..domain.ports.accounts import Ownership


class SystemAccountDatabase:
    """Implements AccountDatabase for the disk."""

    def get_ownership(self, uid: int, gid: int) -> Ownership | None:
        if sys.platform == "win32":
            return None
        import grp
        import pwd

        owner = str(uid)
        group = str(gid)
        with suppress(KeyError):
            owner = pwd.getpwuid(uid).pw_name
        with suppress(KeyError):
            group = grp.getgrgid(gid).gr_name
        return Ownership(owner, group)


class NumericAccountDatabase:
    """Implements AccountDatabase for a filesystem whose ids are not this machine's."""

    def get_ownership(self, uid: int, gid: int) -> Ownership:
        return Ownership(str(uid), str(gid))
