"""What macOS adds to the POSIX adapter: firmlinks, and a separate flush of the device's cache."""

import errno
import fcntl
import sys
from collections.abc import Sequence
from contextlib import suppress

assert sys.platform != "win32"

from ...domain.files.paths import is_within, join_path
from ...domain.ports import EntryKind, FileStat
from ..os_errors import make_os_error
from .posix import PosixFileSystem

_F_FULLFSYNC = 51
# The kernel resolves these names to any file, by its inode number or by the rest of the path.
_ALIAS_DIRECTORIES = ("/.vol", "/.nofollow", "/.resolve")


class MacosFileSystem(PosixFileSystem):
    """Implements FileSystem.

    A firmlink makes `/Users` and `/System/Volumes/Data/Users` one directory. The second is reported as a symlink to the
    first, so that each file has one resolved path for roots, deny globs and locks.
    """

    def __init__(self, firmlink_table: str = "/usr/share/firmlinks", data_volume: str = "/System/Volumes/Data") -> None:
        super().__init__()
        self._firmlink_targets: dict[str, str] = {}  # by case-folded path in the data volume
        with suppress(FileNotFoundError), open(firmlink_table, encoding="utf-8") as file:
            for line in file:
                target, _, relative_path = line.rstrip("\n").partition("\t")
                if relative_path:
                    self._firmlink_targets[join_path(data_volume, relative_path).casefold()] = target
        self._alias_prefixes = tuple(f"{path}/" for path in (*self._firmlink_targets, *_ALIAS_DIRECTORIES))

    def stat(self, path: str) -> FileStat | None:
        stat = super().stat(path)
        return stat._replace(kind="symlink") if stat and path.casefold() in self._firmlink_targets else stat

    def readlink(self, path: str) -> str:
        return self._firmlink_targets.get(path.casefold()) or super().readlink(path)

    def list_entries(self, directory: str) -> list[tuple[str, EntryKind]]:
        entries = super().list_entries(directory)
        if not any(is_within(path, directory.casefold()) for path in self._firmlink_targets):
            return entries
        return [
            (name, "symlink" if join_path(directory, name).casefold() in self._firmlink_targets else kind)
            for name, kind in entries
        ]

    def sync(self, paths: Sequence[str]) -> None:
        """fsync stops at the device's cache. One F_FULLFSYNC flushes everything that reached it before."""
        super().sync(paths)
        flushed_devices = set()
        for path in paths:
            stat = self.stat(path)
            if stat and stat.device not in flushed_devices:
                with suppress(PermissionError), self._open_scoped(path) as descriptor:
                    flushed_devices.add(stat.device)
                    with suppress(OSError):  # not every filesystem supports it
                        fcntl.fcntl(descriptor, _F_FULLFSYNC)

    def _open_directory(self, directory: str) -> int:
        if f"{directory.casefold()}/".startswith(self._alias_prefixes):
            raise make_os_error(errno.ELOOP)
        return super()._open_directory(directory)
