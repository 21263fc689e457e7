"""The main loop of a worker process. It has no path: it reads a task's file by asking the server for bytes."""

import faulthandler
import io
import os
import queue
import threading
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ...domain.errors import FileError, MissingExtraError
from ...domain.limits import KIB
from ..child_processes import detach_descriptor, receive_messages, send_message
from .memory_limit import limit_memory
from .messages import END, MEMORY_EXIT_CODE, ReadRequest, Result, Task

_READ_BUFFER_BYTES = 256 * KIB
_MAX_REASON_CHARS = 200
_EXTRA_BY_MODULE = {"pypdfium2": "documents", "anydoc": "documents", "xlrd": "documents", "pi_heif": "heic"}


class _Connection:
    def __init__(self) -> None:
        self._output = detach_descriptor(1, "wb")
        self._input = detach_descriptor(0, "rb")
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._receive_until_server_ends, daemon=True).start()

    def send_message(self, message: object) -> None:
        send_message(self._output, message)

    def receive_message(self) -> Any:
        return self._messages.get()

    def _receive_until_server_ends(self) -> None:
        try:
            receive_messages(self._input, self._messages.put)
        except MemoryError:
            os._exit(MEMORY_EXIT_CODE)
        finally:
            os._exit(0)


class _RemoteFile(io.RawIOBase):
    def __init__(self, connection: _Connection, size: int) -> None:
        self._connection = connection
        self._size = size
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = max(0, offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._offset, os.SEEK_END: self._size}[whence])
        return self._offset

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._size - self._offset, 16 * _READ_BUFFER_BYTES)
        if size <= 0:
            return 0
        self._connection.send_message(ReadRequest(self._offset, size))
        data = self._connection.receive_message()
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


def run_worker(timeout_seconds: float, memory_bytes: int) -> None:
    """Answer the server until it ends."""
    connection = _Connection()
    limit_memory(memory_bytes)
    replies: Iterator[object] = iter(())
    while True:
        if isinstance(request := connection.receive_message(), Task):
            replies = _iter_replies(request, connection)
        # If the server ends while a parser holds the GIL, only this watchdog, which needs none, can end the process.
        faulthandler.dump_traceback_later(timeout_seconds + 2, exit=True)
        try:
            connection.send_message(next(replies, END))
        except MemoryError:
            os._exit(MEMORY_EXIT_CODE)
        faulthandler.cancel_dump_traceback_later()


def _iter_replies(task: Task, connection: _Connection) -> Iterator[Result | FileError]:
    module_name, _, function_name = task.name.partition(":")
    file = io.BufferedReader(_RemoteFile(connection, task.file_size), _READ_BUFFER_BYTES)
    try:
        yield from map(Result, getattr(import_module(module_name), function_name)(file, *task.arguments))
    except MemoryError:
        raise
    except Exception as error:  # parsers raise many exception types for invalid data
        yield _translate_error(error)


def _translate_error(error: Exception) -> FileError:
    if isinstance(error, FileError):
        return error
    if isinstance(error, ImportError) and error.name in _EXTRA_BY_MODULE:
        return MissingExtraError(_EXTRA_BY_MODULE[error.name], error.name)
    reason = " ".join(str(error).split())[:_MAX_REASON_CHARS].rstrip(".") or type(error).__name__
    if isinstance(error, ImportError):
        return FileError("format_unsupported", f"This Python installation cannot load the file's parser: {reason}.")
    return FileError("invalid", f"The file is damaged or incomplete: {reason}.")
