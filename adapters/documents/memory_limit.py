"""Limits the memory of the current process. Windows and macOS enforce no resource limit, so a thread polls there."""

import os
import sys
import threading
import time

from .messages import MEMORY_EXIT_CODE

_POLL_SECONDS = 0.02

if sys.platform == "win32":
    import ctypes

    class _ProcessMemoryCounters(ctypes.Structure):
        _fields_ = (
            ("structure_size", ctypes.c_uint32),
            ("page_fault_count", ctypes.c_uint32),
            ("peak_working_set_size", ctypes.c_size_t),
            ("other_sizes", ctypes.c_size_t * 7),
        )

    def _get_peak_resident_bytes() -> int:
        counters = _ProcessMemoryCounters()
        current_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(current_process, ctypes.byref(counters), ctypes.sizeof(counters))
        return int(counters.peak_working_set_size)

else:
    import resource

    def _get_peak_resident_bytes() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in bytes on macOS


def limit_memory(max_bytes: int) -> None:
    """Above `max_bytes`, make an allocation fail or the process exit. A crash writes no core file."""
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "win32" or sys.platform == "darwin":
        threading.Thread(target=_exit_above_resident_size, args=(max_bytes,), daemon=True).start()
    else:
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        if soft_limit == resource.RLIM_INFINITY or soft_limit > max_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, hard_limit))


def _exit_above_resident_size(max_bytes: int) -> None:
    while _get_peak_resident_bytes() <= max_bytes:
        time.sleep(_POLL_SECONDS)
    os._exit(MEMORY_EXIT_CODE)
