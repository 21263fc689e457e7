"""Runs tasks in reusable worker processes, so that a parser that crashes, hangs or exhausts memory ends only itself."""

import os
import queue
import subprocess
import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import IO, Any, cast

from ...domain.errors import FileError
from ...domain.limits import GIB, MIB
from ...domain.ports import FileReader
from ..child_processes import receive_messages, send_message, start_child_process
from .messages import END, MEMORY_EXIT_CODE, NEXT, ReadRequest, Task

MAX_PARSE_SECONDS = 20.0
MAX_PARSER_MEMORY_BYTES = GIB
MAX_WORKERS = 2
IDLE_TIMEOUT_SECONDS = 60.0

_POLL_SECONDS = 0.05


class WorkerPool:
    """At most MAX_WORKERS tasks run at once. Each has `timeout_seconds` in total, and `memory_bytes`."""

    def __init__(
        self,
        timeout_seconds: float = MAX_PARSE_SECONDS,
        memory_bytes: int = MAX_PARSER_MEMORY_BYTES,
        idle_timeout_seconds: float = IDLE_TIMEOUT_SECONDS,
    ) -> None:
        self._timeout_seconds = timeout_seconds
        self._memory_bytes = memory_bytes
        self._idle_timeout_seconds = idle_timeout_seconds
        self._owner_pid = os.getpid()
        self._semaphore = threading.Semaphore(MAX_WORKERS)
        self._idle_workers: list[_Worker] = []
        weakref.finalize(self, _stop_workers, self._idle_workers, self._owner_pid)

    def is_inherited(self) -> bool:
        """Return whether this process is a fork of the one that owns the workers."""
        return os.getpid() != self._owner_pid

    def iter_results(
        self, task_name: str, arguments: tuple[object, ...], reader: FileReader, checkpoint: Callable[[], None]
    ) -> Generator[Any, None, None]:
        """Yield what the generator function `task_name` yields. The caller must exhaust or close the result."""
        while not self._semaphore.acquire(timeout=_POLL_SECONDS):
            checkpoint()
        try:
            worker = self._acquire_worker()
            try:
                yield from worker.iter_results(Task(task_name, arguments, reader.stat.size), reader, checkpoint)
            finally:
                if worker.is_reusable:
                    worker.start_idle_timeout(self._idle_timeout_seconds)
                    self._idle_workers.append(worker)
                else:
                    worker.stop_process()
        finally:
            self._semaphore.release()

    def _acquire_worker(self) -> "_Worker":
        with suppress(IndexError):
            while not (worker := self._idle_workers.pop()).cancel_idle_timeout():
                worker.stop_process()
            return worker
        return _Worker(self._timeout_seconds, self._memory_bytes)


class _Worker:
    def __init__(self, timeout_seconds: float, memory_bytes: int) -> None:
        self._timeout_seconds = timeout_seconds
        self._memory_bytes = memory_bytes
        self._process = _start_process(timeout_seconds, memory_bytes)
        self._input = cast(IO[bytes], self._process.stdin)
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._idle_timer: threading.Timer | None = None
        self.is_reusable = True
        threading.Thread(target=self._receive_messages, name="mcp-server-fs-parser", daemon=True).start()

    def iter_results(
        self, task: Task, reader: FileReader, checkpoint: Callable[[], None]
    ) -> Generator[Any, None, None]:
        """The time that the caller spends between two results does not count toward the timeout."""
        request: object = task
        remaining_seconds = self._timeout_seconds
        while True:
            deadline = time.monotonic() + remaining_seconds
            self.is_reusable = False  # until it has answered
            while isinstance(reply := self._exchange_messages(request, deadline, checkpoint), ReadRequest):
                request = reader.read(*reply)
            self.is_reusable = True
            remaining_seconds = deadline - time.monotonic()
            if isinstance(reply, FileError):
                raise reply
            if reply == END:
                return
            yield reply.value
            request = NEXT

    def start_idle_timeout(self, timeout_seconds: float) -> None:
        self._idle_timer = threading.Timer(timeout_seconds, self.stop_process)
        self._idle_timer.daemon = True
        self._idle_timer.start()

    def cancel_idle_timeout(self) -> bool:
        """Return whether the process is still running."""
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer.join()
        return self._process.poll() is None

    def stop_process(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._input.close()

    def _receive_messages(self) -> None:
        with cast(IO[bytes], self._process.stdout) as output:
            receive_messages(output, self._messages.put)
        self._messages.put(None)

    def _exchange_messages(self, request: object, deadline: float, checkpoint: Callable[[], None]) -> Any:
        with suppress(OSError):  # if the process has ended, the receiving thread reports that
            send_message(self._input, request)
        while time.monotonic() < deadline:
            checkpoint()
            with suppress(queue.Empty):
                if (reply := self._messages.get(timeout=_POLL_SECONDS)) is None:
                    raise self._make_exit_error()
                return reply
        raise FileError(
            "timeout",
            f"Parsing the file exceeded the limit of {self._timeout_seconds:g} seconds. "
            "If it is large, select a part with `pages` or `end_line`.",
        )

    def _make_exit_error(self) -> FileError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        limit = f"the memory limit of {self._memory_bytes // MIB:,} MiB"
        if self._process.returncode == MEMORY_EXIT_CODE:
            return FileError("too_large", f"Parsing the file exceeded {limit}.")
        message = f"The parser crashed (exit code {self._process.returncode}): the file is damaged, or exceeds {limit}."
        return FileError("invalid", message)


def _stop_workers(workers: list[_Worker], owner_pid: int) -> None:
    while workers and os.getpid() == owner_pid:
        workers.pop().stop_process()


def _start_process(timeout_seconds: float, memory_bytes: int) -> "subprocess.Popen[bytes]":
    try:
        return start_child_process(f"{__package__}.worker", "run_worker", timeout_seconds, memory_bytes)
    except OSError as error:
        raise FileError("io_error", f"The parser process cannot start: {error.strerror}.") from None
