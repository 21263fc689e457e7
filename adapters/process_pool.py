"""The process port over child processes, each with its own adapters for the disk and for patterns."""

import os
import threading
import time
import weakref
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, cast

from ..domain.ports.processes import ResultT, TaskFunction, TaskT
from .disk import DiskFileSystem
from .re2_patterns import Re2PatternEngine

if TYPE_CHECKING:
    from subprocess import Popen

IDLE_TIMEOUT_SECONDS = 300.0
TASK_TIMEOUT_SECONDS = 5.0  # a task limits its own time, so a process that exceeds this has stalled

_POLL_INTERVAL_SECONDS = 0.5


class ChildProcessPool:
    """Implements ProcessPool. The processes end with this object or its process, or once they have been idle."""

    def __init__(self, process_count: int, idle_timeout_seconds: float = IDLE_TIMEOUT_SECONDS) -> None:
        self.process_count = process_count
        self._owner = _get_identity()
        self._processes = _ProcessSet(idle_timeout_seconds)
        weakref.finalize(self, self._processes.close, os.getpid())

    def is_ready(self) -> bool:
        return self._processes.is_ready() and self._owner == _get_identity()

    def start_processes(self, function: TaskFunction[TaskT, ResultT], task: TaskT) -> None:
        if self._owner == _get_identity():
            self._processes.start_processes(self.process_count, (function, task))

    def try_run(self, function: TaskFunction[TaskT, ResultT], task: TaskT) -> ResultT | None:
        result: ResultT | None = self._processes.try_run((function, task)) if self.is_ready() else None
        return result


class _ProcessSet:
    """Each process has a thread that starts it, and stops it once it is unused or has stalled."""

    def __init__(self, idle_timeout_seconds: float) -> None:
        self._started_count = 0
        self._idle_timeout_seconds = idle_timeout_seconds
        self._idle_processes: list[Popen[bytes]] = []
        self._start_time_by_busy_process: dict[Popen[bytes], float] = {}
        self._ready_count = 0  # idle or busy
        self._changed = threading.Condition()
        self._is_closed = False
        self._last_use_time = 0.0

    def is_ready(self) -> bool:
        return self._ready_count > 0 and not self._is_closed

    def start_processes(self, process_count: int, request: object) -> None:
        with self._changed, suppress(RuntimeError):  # no thread can start
            while self._started_count < process_count and not self._is_closed:
                threading.Thread(
                    target=self._own_process, args=(request,), name="mcp-server-fs-pool", daemon=True
                ).start()
                self._started_count += 1

    def try_run(self, request: object) -> Any:
        with self._changed:
            self._changed.wait_for(lambda: self._idle_processes or not self.is_ready())
            if not self.is_ready():
                return None
            process = self._idle_processes.pop()
            self._start_time_by_busy_process[process] = time.monotonic()
        try:
            return _exchange_messages(process, request)
        except Exception:
            # Its pipes can contain part of a message, and the cause, such as a lack of memory, would affect another.
            self._is_closed = True
            return None
        finally:
            self._release_process(process)

    def close(self, owner_pid: int) -> None:
        if os.getpid() == owner_pid:
            self._is_closed = True

    def _own_process(self, request: object) -> None:
        """If the process fails, `_started_count` stays, so that it is not started again."""
        from .child_processes import start_child_process

        with suppress(OSError, EOFError), start_child_process(__name__, "run_worker") as process:
            _exchange_messages(process, request)
            with self._changed:
                self._ready_count += 1
                self._release_process(process)
            while not self._remove_if_unused(process):
                time.sleep(_POLL_INTERVAL_SECONDS)
                self._kill_if_stalled(process)
            process.kill()

    def _remove_if_unused(self, process: "Popen[bytes]") -> bool:
        with self._changed:
            is_expired = time.monotonic() > self._last_use_time + self._idle_timeout_seconds
            if process not in self._idle_processes or not (is_expired or self._is_closed):
                return False
            self._idle_processes.remove(process)
            self._ready_count -= 1
            self._started_count -= 1
            self._changed.notify_all()
            return True

    def _kill_if_stalled(self, process: "Popen[bytes]") -> None:
        """This closes its pipes, which unblocks `try_run`. Windows cannot read a pipe with a timeout."""
        start_time = self._start_time_by_busy_process.get(process)
        if start_time is not None and time.monotonic() > start_time + TASK_TIMEOUT_SECONDS:
            process.kill()

    def _release_process(self, process: "Popen[bytes]") -> None:
        with self._changed:
            self._last_use_time = time.monotonic()
            self._start_time_by_busy_process.pop(process, None)
            self._idle_processes.append(process)
            self._changed.notify_all()


def _exchange_messages(process: "Popen[bytes]", request: object) -> Any:
    from .child_processes import receive_message, send_message

    send_message(cast(IO[bytes], process.stdin), request)
    return receive_message(cast(IO[bytes], process.stdout))


def _get_identity() -> object:
    """A fork must not use its parent's pipes, nor a process that has changed its user those of the old user."""
    return [getattr(os, name)() for name in ("getpid", "geteuid", "getegid") if hasattr(os, name)]


def run_worker() -> None:
    """Answer each request until the parent ends. If a task raises, its result is None, and the parent repeats it."""
    from .child_processes import detach_descriptor, receive_messages, send_message

    output = detach_descriptor(1, "wb")
    fs = DiskFileSystem()
    patterns = Re2PatternEngine()

    def answer_request(request: tuple[TaskFunction[Any, Any], Any]) -> None:
        function, task = request
        result = None
        with suppress(Exception):
            result = function(fs, patterns, task)
        send_message(output, result)

    receive_messages(detach_descriptor(0, "rb"), answer_request)
