"""Finds what prevents replacing a file: its writers, its flags, or a mount on it."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache

from ...domain.ports.filesystem import Writers

if sys.platform == "linux":
    import fcntl
    import signal
    import struct

    _FS_IOC_GETFLAGS = 0x80006601 | struct.calcsize("l") << 16
    _FS_IMMUTABLE_OR_APPEND_FL = 0x10 | 0x20
    _OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")

    def get_writers(descriptor: int, path: str) -> Writers:
        """Test the file that `descriptor` has open for reading. Closing the descriptor ends the lease."""
        try:
            # If a process opens the file during the lease, the kernel sends SIGIO, which kills by default.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except BlockingIOError:  # a read lease is refused while the file is open for writing
            return _find_writers(path) or _get_invisible_writers(descriptor)
        except PermissionError:  # only the owner can take a lease
            return _find_writers(path) or "unknown"
        except OSError:
            return "unknown"
        return "none"

    def is_immutable(descriptor: int) -> bool:
        """Return whether the file is immutable or append-only."""
        [flags] = struct.unpack_from("i", fcntl.ioctl(descriptor, _FS_IOC_GETFLAGS, bytes(8)))
        return bool(flags & _FS_IMMUTABLE_OR_APPEND_FL)

    def list_mount_points() -> Collection[str]:
        """Return this process's mount points. A bind mount can have the device of its parent."""
        return _parse_mount_points(_read_mountinfo())

    def _read_mountinfo() -> bytes:
        with suppress(OSError), open("/proc/self/mountinfo", "rb", buffering=0) as file:
            return file.read()
        return b""

    @lru_cache(maxsize=1)  # every change asks, and mounts rarely change
    def _parse_mount_points(mountinfo: bytes) -> frozenset[str]:
        fields = (line.split(b" ", 5)[4] for line in mountinfo.split(b"\n") if line)
        return frozenset(
            os.fsdecode(_OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), each)) for each in fields
        )

    def _get_invisible_writers(descriptor: int) -> Writers:
        """Classify a refused lease whose writer is not in /proc: it is another user's, or in another container."""
        device = os.fstat(descriptor).st_dev
        device_field = b" %d:%d " % (os.major(device), os.minor(device))
        # A network filesystem also refuses a lease when its server has granted no delegation.
        is_remote = any(
            device_field in line and re.search(rb" - (nfs|cifs|smb)", line) for line in _read_mountinfo().split(b"\n")
        )
        return "unknown" if is_remote else "appending"

    def _find_writers(path: str) -> Writers | None:
        """Return how the processes that this user can inspect have `path` open for writing, if any has."""
        all_flags = [flags for flags in _iter_open_flags(path) if flags & os.O_ACCMODE != os.O_RDONLY]
        if not all_flags:
            return None
        return "appending" if all(flags & os.O_APPEND for flags in all_flags) else "positional"

    def _iter_open_flags(path: str) -> Iterator[int]:
        for pid in filter(str.isdigit, _try_list_directory("/proc")):
            for number in _try_list_directory(f"/proc/{pid}/fd"):
                with suppress(OSError):  # the descriptor was closed meanwhile
                    if os.readlink(f"/proc/{pid}/fd/{number}") == path:
                        with open(f"/proc/{pid}/fdinfo/{number}") as file:
                            yield from (int(line.split()[1], 8) for line in file if line.startswith("flags:"))

    def _try_list_directory(directory: str) -> list[str]:
        try:
            return os.listdir(directory)
        except OSError:
            return []

else:

    def get_writers(descriptor: int, path: str) -> Writers:
        """Other systems have no leases."""
        return "unknown"

    def is_immutable(descriptor: int) -> bool:
        """Return whether the file is immutable or append-only, according to the BSD flags."""
        flags = stat.UF_IMMUTABLE | stat.SF_IMMUTABLE | stat.UF_APPEND | stat.SF_APPEND
        return bool(getattr(os.fstat(descriptor), "st_flags", 0) & flags)

    def list_mount_points() -> Collection[str]:
        """Other systems have no bind mounts, so a mount has its own device."""
        return set()
