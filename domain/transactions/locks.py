"""Locks on paths, between threads and between processes, with no lock file in the user's directories.

Each path maps to an integer key. A transaction locks its paths exclusively and their ancestors shared, so unrelated
files never wait for each other, and moving a directory waits for the transactions inside it. Keys are acquired in
ascending order, which rules out deadlock. Two paths with the same key only wait for each other.

The key functions are shared between processes: releases that run side by side must agree on them.
"""

import errno
import threading
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from ..cancellation import raise_if_cancelled
from ..errors import FileError
from ..files.access_policy import normalize_case
from ..files.paths import get_parent, is_anchor, join_path
from ..ports import FileSystem, LockFile
from .change_ids import get_nonce
from .state_directory import ensure_owned_directory

LockSet = dict[int, bool]  # for each key, whether its lock is exclusive

_MAX_LOCK_KEYS = 1024  # the kernel stores locks in a list, so beyond this, whole directories are locked
_FIRST_TRANSACTION_KEY = 1 << 32
_EXCLUSIVE = -1
_TRANSIENT_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_NO_LOCK_SUPPORT_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
_CANCELLATION_POLL_SECONDS = 0.05
_MIN_POLL_SECONDS = 0.0002
_MAX_POLL_SECONDS = 0.004


def get_path_key(path: str) -> int:
    """Return the lock key of `path`."""
    return zlib.crc32(normalize_case(path).encode(errors="surrogateescape"))


def get_transaction_key(nonce: str) -> int:
    """Return the key that a transaction holds for as long as it runs."""
    return _FIRST_TRANSACTION_KEY + int(nonce, 16)


def build_lock_set(paths: Iterable[str]) -> LockSet:
    """Return exclusive locks on `paths`, and shared locks on their ancestors."""
    exclusive_paths = set(paths)
    while len(exclusive_paths) > _MAX_LOCK_KEYS:
        max_depth = max(path.count("/") for path in exclusive_paths)
        exclusive_paths = {get_parent(path) if path.count("/") == max_depth else path for path in exclusive_paths}
    ancestors = set()
    for path in exclusive_paths:
        while not is_anchor(path) and (path := get_parent(path)) not in ancestors:
            ancestors.add(path)
    return dict.fromkeys(map(get_path_key, ancestors), False) | dict.fromkeys(map(get_path_key, exclusive_paths), True)


def locks_conflict(first: LockSet, second: LockSet) -> bool:
    """Return whether the two sets cannot be held at the same time."""
    return any(key in second and (exclusive or second[key]) for key, exclusive in first.items())


class LockTable:
    """The locks that the threads of one process hold on one filesystem.

    Threads exclude each other here even where no lock file can be created. Conflicting requests are granted in FIFO
    order, because otherwise later ones can overtake a request until it times out.
    """

    def __init__(self) -> None:
        self.reset_locks()

    def reset_locks(self) -> None:
        """Forget every lock. A forked child calls this, because the threads that held them are not in it."""
        self._mutex = threading.Lock()
        self._holder_counts: dict[int, int] = {}  # the number of shared holders, or _EXCLUSIVE
        self._queue: dict[threading.Event, LockSet] = {}  # FIFO; an event is set when it is granted

    def try_acquire(self, locks: LockSet, deadline: float) -> bool:
        """Acquire all of `locks` by the monotonic time `deadline`, or none, and return which."""
        with self._mutex:
            if self._try_grant(locks, self._queue.values()):
                return True
            granted = threading.Event()
            self._queue[granted] = locks
        is_acquired = False
        try:
            while not is_acquired and _can_wait(deadline):
                is_acquired = granted.wait(min(deadline - time.monotonic(), _CANCELLATION_POLL_SECONDS))
        finally:
            if not is_acquired:
                self._withdraw_request(granted, locks)
        return is_acquired

    def release(self, locks: LockSet) -> None:
        """Release `locks`, and wake only the threads that can now proceed."""
        with self._mutex:
            for key in locks:
                if (count := self._holder_counts.pop(key, 0)) > 1:
                    self._holder_counts[key] = count - 1
            self._grant_queued_requests()

    def _withdraw_request(self, granted: threading.Event, locks: LockSet) -> None:
        with self._mutex:
            self._queue.pop(granted, None)
            self._grant_queued_requests()
        if granted.is_set():  # after the wait had ended
            self.release(locks)

    def _grant_queued_requests(self) -> None:
        blocked_requests: list[LockSet] = []
        for granted, locks in list(self._queue.items()):
            if self._try_grant(locks, blocked_requests):
                del self._queue[granted]
                granted.set()
            else:
                blocked_requests.append(locks)

    def _try_grant(self, locks: LockSet, earlier_requests: Iterable[LockSet]) -> bool:
        if not self._are_free(locks) or any(locks_conflict(locks, each) for each in earlier_requests):
            return False
        for key, exclusive in locks.items():
            self._holder_counts[key] = _EXCLUSIVE if exclusive else self._holder_counts.get(key, 0) + 1
        return True

    def _are_free(self, locks: LockSet) -> bool:
        counts = self._holder_counts
        return not counts or not any(key in counts and (locks[key] or counts[key] == _EXCLUSIVE) for key in locks)


class LockManager:
    """Locks keys in `table` and in the lock file of each of `directories`.

    Processes that share any one of the directories exclude each other.
    """

    def __init__(self, fs: FileSystem, table: LockTable, directories: Sequence[str], timeout_seconds: float) -> None:
        self._fs = fs
        self._table = table
        self._directories = sorted(set(directories))
        self._verified_directories: set[str] = set()
        self._timeout_seconds = timeout_seconds

    def acquire(self, locks: LockSet) -> ExitStack:
        """Wait for `locks`, and return a context manager that releases them."""
        handle = self._try_acquire(locks, self._timeout_seconds)
        if handle is None:
            message = f"Another change held the lock on these files for {self._timeout_seconds:g} seconds. Try again."
            raise FileError("lock_timeout", message)
        return handle

    def is_running(self, change_id: str) -> bool:
        """Return whether some process is still executing the transaction `change_id`."""
        handle = self._try_acquire({get_transaction_key(get_nonce(change_id)): False}, 0)
        if handle:
            handle.close()
        return handle is None

    def _try_acquire(self, locks: LockSet, timeout_seconds: float) -> ExitStack | None:
        deadline = time.monotonic() + timeout_seconds
        if not self._table.try_acquire(locks, deadline):
            return None
        with ExitStack() as handle:
            handle.callback(self._table.release, locks)
            sorted_locks = sorted(locks.items())
            for lock_file in filter(None, map(self._open_lock_file, self._directories)):
                handle.callback(lock_file.close)
                if not _acquire_in_file(lock_file, sorted_locks, deadline):
                    return None
            return handle.pop_all()

    def _open_lock_file(self, directory: str) -> LockFile | None:
        for _ in range(2):  # the directory may have been deleted since it was verified
            try:
                if directory not in self._verified_directories:
                    self._verified_directories.add(ensure_owned_directory(self._fs, directory))
                return self._fs.open_lock_file(join_path(directory, "lock"))
            except OSError as error:
                if error.errno in _TRANSIENT_ERRNOS:  # other processes can still open this lock file
                    raise
                self._verified_directories.discard(directory)
        return None


def _can_wait(deadline: float) -> bool:
    if time.monotonic() >= deadline:
        return False
    raise_if_cancelled()
    return True


def _acquire_in_file(lock_file: LockFile, sorted_locks: list[tuple[int, bool]], deadline: float) -> bool:
    """Return False on a timeout. A filesystem without locks, such as some NFS mounts, is skipped."""
    try:
        return all(
            lock_file.try_acquire(key, exclusive) or _poll_lock(lock_file, key, exclusive, deadline)
            for key, exclusive in sorted_locks
        )
    except OSError as error:
        if error.errno not in _NO_LOCK_SUPPORT_ERRNOS:
            raise
        return True


def _poll_lock(lock_file: LockFile, key: int, exclusive: bool, deadline: float) -> bool:
    """Poll, because the system's blocking lock has no timeout."""
    delay_seconds = _MIN_POLL_SECONDS
    while _can_wait(deadline):
        time.sleep(delay_seconds)
        if lock_file.try_acquire(key, exclusive):
            return True
        delay_seconds = min(delay_seconds * 1.5, _MAX_POLL_SECONDS)
    return False
