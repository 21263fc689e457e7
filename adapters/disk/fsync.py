"""Flushes writes to the storage device."""

import _thread
import errno
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue

_MAX_THREADS = 4
_PATHS_PER_THREAD = 2  # starting a thread takes about as long as a sync on a fast device


def start_writeback(descriptor: int, offset: int, size: int) -> None:
    """Start writing a range without waiting. On this advice, Linux writes dirty pages and keeps them cached."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(descriptor, offset, size, os.POSIX_FADV_DONTNEED)


def sync_descriptor(descriptor: int) -> None:
    """Write the file or directory to the device, and wait for that."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the filesystem does not support syncing
            raise


def run_concurrently(function: Callable[[str], None], paths: Sequence[str]) -> None:
    """Call `function` on each path, on several threads, and raise the first error once all have stopped.

    The system serves concurrent syncs with one flush of the device, or one commit of the filesystem's journal.
    """
    pending_paths = iter(list(paths))  # advancing a list iterator is atomic
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()  # one for each thread

    def process_paths() -> None:
        try:
            for path in pending_paths:
                function(path)
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    thread_count = 1
    with suppress(RuntimeError):  # no thread can start, so the calling thread does the remaining work
        while thread_count < min(_MAX_THREADS, len(paths) / _PATHS_PER_THREAD):
            _thread.start_new_thread(process_paths, ())  # unlike Thread.start, it does not wait for the scheduler
            thread_count += 1
    process_paths()
    errors = [error for _ in range(thread_count) if (error := outcomes.get()) is not None]
    if errors:
        raise errors[0]
