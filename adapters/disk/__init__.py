"""The real filesystem, with every platform-specific file call. `DiskFileSystem` is this platform's adapter."""

import sys

if sys.platform == "win32":
    from .windows import WindowsFileSystem as DiskFileSystem
elif sys.platform == "darwin":
    from .macos import MacosFileSystem as DiskFileSystem
elif sys.platform == "linux":
    try:
        from .linux import LinuxFileSystem as DiskFileSystem
    except ImportError:  # Python was built without ctypes, as is common on embedded systems
        from .posix import PosixFileSystem as DiskFileSystem  # type: ignore[assignment]
else:
    from .posix import PosixFileSystem as DiskFileSystem

__all__ = ["DiskFileSystem"]
