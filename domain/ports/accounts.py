"""The account port."""

from typing import NamedTuple, Protocol


class Ownership(NamedTuple):
    """The user and the group of an entry. Each is a name, or a number if it has none."""

    owner: str
    group: str


class AccountDatabase(Protocol):
    """Names users and groups."""

    def get_ownership(self, uid: int, gid: int) -> Ownership | None:
        """Return None on a system whose entries have no uid and gid."""
