"""Inodes, each with a volatile state and the durable state that survives a power failure.

A file's content is durable once the file is synced; until then, its size and each of its blocks can survive or
not. So can a changed mode. A directory update is atomic, and is durable once any directory that it affects is synced.
Updates of one name become durable in order; nothing else is ordered.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from ...domain.ports import EntryKind, FileStat
from ...domain.ports.filesystem import Writers

_inode_numbers = count(1)
_BLOCKS_PER_FILE = 3  # so that even a short file can be torn


class Inode:
    """A file, a directory or a symlink. A symlink's target is its `data`."""

    def __init__(self, kind: EntryKind, mode: int, uid: int, device: int, now_ns: int) -> None:
        self.kind = kind
        self.mode = mode
        self.durable_mode = mode
        self.uid = uid
        self.device = device
        self.number = next(_inode_numbers)
        self.link_count = 0
        self.writers: Writers = "none"
        self.modified_ns = now_ns
        self.changed_ns = now_ns
        self.xattrs: dict[str, bytes] = {}
        self.data = b""
        self.durable_data = b""
        self.children: dict[str, Inode] = {}
        self.durable_children: dict[str, Inode] = {}

    def stat(self) -> FileStat:
        """Return the volatile metadata."""
        return FileStat(
            kind=self.kind,
            size=len(self.data),
            mode=self.mode,
            uid=self.uid,
            gid=self.uid,
            link_count=self.link_count,
            device=self.device,
            inode=self.number,
            accessed_ns=self.modified_ns,
            modified_ns=self.modified_ns,
            changed_ns=self.changed_ns,
        )


class DirectoryEntry(NamedTuple):
    """A name in a directory."""

    directory: Inode
    name: str


DirectoryUpdate = dict[DirectoryEntry, Inode | None]  # the new inode of each entry; None removes the entry


class InodeStore:
    """The tree under `root`, and the directory updates that are not durable yet."""

    def __init__(self, root: Inode) -> None:
        self.root = root
        self._unsynced_updates: list[DirectoryUpdate] = []

    def apply_update(self, update: DirectoryUpdate) -> None:
        """Apply `update` to the volatile state."""
        for (directory, name), inode in update.items():
            if old_inode := directory.children.pop(name, None):
                old_inode.link_count -= 1
            if inode:
                directory.children[name] = inode
                inode.link_count += 1
        self._unsynced_updates.append(update)

    def sync(self, inode: Inode) -> None:
        """Make the mode durable, and a file's content or a directory's entries."""
        inode.durable_mode = inode.mode
        inode.durable_data = inode.data
        if inode.kind == "directory":
            self._flush_updates(lambda update: any(entry.directory is inode for entry in update))

    def sync_all(self) -> None:
        """Make everything durable."""
        self.cut_power(lambda: True)

    def cut_power(self, survives: Callable[[], bool]) -> None:
        """Revert to the durable state, plus each unsynced write for which `survives` returns True."""
        self._flush_updates(lambda _: survives())
        self._unsynced_updates = []
        visited: set[Inode] = set()
        stack = [self.root]
        while stack:
            inode = stack.pop()
            inode.link_count = inode.link_count + 1 if inode in visited else 1
            if inode not in visited:
                visited.add(inode)
                if inode.data is not inode.durable_data:
                    inode.durable_data = _tear_write(inode.durable_data, inode.data, survives)
                if inode.mode != inode.durable_mode and survives():
                    inode.durable_mode = inode.mode
                inode.mode = inode.durable_mode
                inode.data = inode.durable_data
                inode.children = dict(inode.durable_children)
                stack += inode.children.values()

    def iter_inodes(self) -> Iterator[tuple[str, Inode]]:
        """Yield every path but the root's, in sorted order, with its inode."""
        stack = [("", self.root)]
        while stack:
            path, inode = stack.pop()
            if path:
                yield path, inode
            stack += [(f"{path}/{name}", child) for name, child in sorted(inode.children.items(), reverse=True)]

    def _flush_updates(self, is_selected: Callable[[DirectoryUpdate], bool]) -> None:
        """Make the selected updates durable, and the earlier updates of the same names."""
        flushed_entries: set[DirectoryEntry] = set()
        flushed_updates = []
        remaining_updates = []
        for update in reversed(self._unsynced_updates):
            if is_selected(update) or not flushed_entries.isdisjoint(update):
                flushed_entries.update(update)
                flushed_updates.append(update)
            else:
                remaining_updates.append(update)
        self._unsynced_updates = remaining_updates[::-1]
        for update in reversed(flushed_updates):
            for (directory, name), inode in update.items():
                directory.durable_children.pop(name, None)
                if inode:
                    directory.durable_children[name] = inode


def _tear_write(old: bytes, new: bytes, survives: Callable[[], bool]) -> bytes:
    """Return a mixture of the blocks of `old` and `new`. A block that only the size covers is zeros."""
    size = len(new) if survives() else len(old)
    block_bytes = size // _BLOCKS_PER_FILE + 1
    blocks = []
    for offset in range(0, size, block_bytes):
        old_block = old[offset : offset + block_bytes].ljust(block_bytes, b"\0")
        new_block = new[offset : offset + block_bytes] if survives() else b""
        blocks.append(new_block + old_block[len(new_block) :])
    return b"".join(blocks)[:size]
