"""Reads lines from stdin and writes bytes to stdout, without blocking the event loop.

The loop itself watches a POSIX pipe or socket, so a call needs no thread switch. A file, a terminal and every stream on
Windows get a thread.
"""

import asyncio
import io
import os
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Protocol

from ...domain.limits import MIB

_READ_BYTES = MIB // 4

LineCallback = Callable[[bytearray | None], object]
"""Takes each line, and then None at the end of the input."""


class Output(Protocol):
    """Writes in order. Data is discarded once the client has closed its end."""

    def write(self, data: bytes) -> None:
        """Queue `data`, and return at once."""

    async def wait_until_written(self) -> None:
        """Wait until all queued data is written."""


def is_stdin_regular_file() -> bool:
    """Return whether stdin is a file, whose end therefore does not mean that a client has gone."""
    return stat.S_ISREG(os.fstat(0).st_mode)


@contextmanager
def open_standard_streams(on_line: LineCallback) -> Iterator[Output]:
    """Pass the lines of stdin to `on_line`, on the event loop, and yield stdout."""
    with _open_stream(0, "r") as stdin, _open_stream(1, "w") as stdout:
        with suppress(OSError):
            os.dup2(2, 1)  # whatever a library prints must not corrupt a message
        reader = _LineReader(stdin, on_line)
        if _is_pollable(stdin):
            asyncio.get_running_loop().add_reader(stdin.fileno(), reader.read_available_lines)
        else:
            reader.start_thread()
        yield _PolledOutput(stdout) if _is_pollable(stdout) else _ThreadedOutput(stdout)


def _is_pollable(stream: io.FileIO) -> bool:
    mode = os.fstat(stream.fileno()).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


@contextmanager
def _open_stream(descriptor: int, mode: str) -> Iterator[io.FileIO]:
    """Yield a duplicate of `descriptor`. It is never closed, because a thread may still be blocked on it."""
    stream = io.FileIO(os.dup(descriptor), mode, closefd=False)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # with the default of 64 KiB, a large message takes many context switches
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, MIB)
    if sys.platform != "win32" and _is_pollable(stream) and os.get_blocking(stream.fileno()):
        os.set_blocking(stream.fileno(), False)
        try:
            yield stream
        finally:
            os.set_blocking(stream.fileno(), True)  # other processes can share the pipe
    else:
        yield stream


class _LineReader:
    def __init__(self, stream: io.FileIO, on_line: LineCallback) -> None:
        self._stream = stream
        self._on_line = on_line
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray(_READ_BYTES)
        self._partial_line = bytearray()

    def read_available_lines(self) -> None:
        if not self._read_block(self._on_line):
            self._loop.remove_reader(self._stream.fileno())

    def start_thread(self) -> None:
        def read_until_end() -> None:
            with suppress(RuntimeError):  # the event loop has closed
                while self._read_block(lambda line: self._loop.call_soon_threadsafe(self._on_line, line)):
                    pass

        threading.Thread(target=read_until_end, name="mcp-server-fs-stdin", daemon=True).start()

    def _read_block(self, on_line: LineCallback) -> bool:
        """Read once, pass on each line that is now complete, and return False at the end of the input."""
        try:
            byte_count = self._stream.readinto(self._buffer)
        except OSError:  # such as a terminal that hung up
            byte_count = 0
        if byte_count is None:
            return True
        if byte_count == 0:
            on_line(self._partial_line)
            on_line(None)
            return False
        view = memoryview(self._buffer)
        start = 0
        while (end := self._buffer.find(b"\n", start, byte_count)) >= 0:
            self._partial_line += view[start:end]
            on_line(self._partial_line)
            self._partial_line = bytearray()
            start = end + 1
        self._partial_line += view[start:byte_count]
        return True


class _PolledOutput:
    def __init__(self, stream: io.FileIO) -> None:
        self._stream = stream
        self._loop = asyncio.get_running_loop()
        self._backlog: deque[memoryview] = deque()
        self._is_drained = asyncio.Event()
        self._is_drained.set()

    def write(self, data: bytes) -> None:
        self._backlog.append(memoryview(data))
        if self._is_drained.is_set() and not self._write_backlog():
            self._is_drained.clear()
            self._loop.add_writer(self._stream.fileno(), self._resume_writing)

    async def wait_until_written(self) -> None:
        await self._is_drained.wait()

    def _resume_writing(self) -> None:
        if self._write_backlog():
            self._loop.remove_writer(self._stream.fileno())
            self._is_drained.set()

    def _write_backlog(self) -> bool:
        """Write as much as the pipe accepts, and return whether that was everything."""
        while self._backlog:
            data = self._backlog.popleft()
            with suppress(OSError):
                byte_count = self._stream.write(data) or 0
                if byte_count < len(data):
                    self._backlog.appendleft(data[byte_count:])
                    return False
        return True


class _ThreadedOutput:
    def __init__(self, stream: io.FileIO) -> None:
        self._stream = stream
        self._executor = ThreadPoolExecutor(1, "mcp-server-fs-stdout")

    def write(self, data: bytes) -> None:
        self._executor.submit(self._write_all, memoryview(data))

    async def wait_until_written(self) -> None:
        await asyncio.wrap_future(self._executor.submit(self._write_all, memoryview(b"")))

    def _write_all(self, data: memoryview) -> None:
        with suppress(OSError):
            while data:
                data = data[self._stream.write(data) or 0 :]
