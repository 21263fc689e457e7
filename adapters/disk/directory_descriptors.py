"""Opens a directory without following symlinks, so that one system call can be made relative to it."""

import errno
import os
import stat
import sys

assert sys.platform != "win32"

from ..os_errors import make_os_error

_SEARCH_FLAGS: int = (getattr(os, "O_PATH", 0) or getattr(os, "O_SEARCH", 0)) | os.O_DIRECTORY


class DirectoryOpener:
    """Uses /proc where it exists, and otherwise opens one component at a time."""

    def __init__(self) -> None:
        self._has_procfs = os.path.isdir("/proc/self/fd")

    def open_directory(self, directory: str) -> int:
        """Return a descriptor that the caller must close."""
        if self._has_procfs:  # two system calls, however deep the directory is
            try:
                descriptor = os.open(directory, _SEARCH_FLAGS)
            except OSError:
                return _open_components(directory)  # the error may concern a symlink's target, and must not leak
            try:
                if os.readlink(f"/proc/self/fd/{descriptor}") == directory:
                    return descriptor
            except OSError:
                pass
            os.close(descriptor)
        return _open_components(directory)


def _open_components(directory: str) -> int:
    descriptor = os.open("/", _SEARCH_FLAGS)
    for name in filter(None, directory.split("/")):
        parent_descriptor = descriptor
        try:
            descriptor = os.open(name, _SEARCH_FLAGS | os.O_NOFOLLOW, dir_fd=parent_descriptor)
        except NotADirectoryError:
            if not stat.S_ISREG(os.stat(name, dir_fd=parent_descriptor, follow_symlinks=False).st_mode):
                raise make_os_error(errno.ELOOP) from None
            raise
        finally:
            os.close(parent_descriptor)
    return descriptor
