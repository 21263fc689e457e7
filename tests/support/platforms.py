"""What this platform lacks, as markers that skip a test with the reason."""

import ctypes
import os
import sys
import tempfile

import pytest

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")


def _can_create_symlinks():
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "symlink")
        try:
            os.symlink("target", path)
        except OSError:
            return False
        return os.path.islink(path)  # Wine reports success, and creates nothing


HAS_SYMLINKS = _can_create_symlinks()
NO_SYMLINKS_REASON = "Wine has no symlinks, and Windows needs Developer Mode for them"

requires_symlinks = pytest.mark.skipif(not HAS_SYMLINKS, reason=NO_SYMLINKS_REASON)
requires_posix_modes = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no permission bits or umask")
requires_posix_names = pytest.mark.skipif(IS_WINDOWS, reason="Windows does not permit these file names")
requires_posix_signals = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no signals or resource limits")
requires_fork = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no fork")
requires_fifos = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no FIFOs or device files")
requires_sparse_files = pytest.mark.skipif(IS_WINDOWS, reason="Windows writes real zeros when a file is extended")
requires_case_sensitivity = pytest.mark.skipif(sys.platform != "linux", reason="this filesystem ignores case")
requires_deletable_working_directory = pytest.mark.skipif(IS_WINDOWS, reason="Windows locks the working directory")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="this test uses /proc or a Linux system call")
requires_windows = pytest.mark.skipif(not IS_WINDOWS, reason="this test calls the Windows API")
requires_ntfs = pytest.mark.skipif(not IS_WINDOWS or IS_WINE, reason="only NTFS has this feature, and Wine lacks it")
requires_posix_shell = pytest.mark.skipif(IS_WINDOWS, reason="this test runs a shell script")
requires_directory_descriptors = pytest.mark.skipif(IS_WINDOWS, reason="Win32 has no calls relative to a directory")


def _has_openat2():
    if sys.platform != "linux":
        return False
    from mcp_server_fs.adapters.disk.linux import is_openat2_available

    return is_openat2_available()


requires_openat2 = pytest.mark.skipif(not _has_openat2(), reason="This process cannot call Linux's openat2")
