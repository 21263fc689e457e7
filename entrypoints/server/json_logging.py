"""Logs one JSON object per line to stderr. JSON escaping prevents a file name from forging a line."""

import json
import logging
import os
import stat
import threading
import time
from contextlib import suppress

from ...application.replies import format_timestamp

logger = logging.getLogger("mcp_server_fs")

_LIBRARY_LOGGERS = ("fastmcp", "mcp", "uvicorn", "sse_starlette")
_MAX_LIBRARY_MESSAGE_CHARS = 60
_MAX_TRACEBACK_FRAMES = 5
_STDERR = 2
_MAX_BUFFERED_LINES = 1000
_BATCH_SECONDS = 0.02  # waking the writer for each line would slow every call
_FLUSH_TIMEOUT_SECONDS = 0.5


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {"time": format_timestamp(record.created), "level": record.levelname.lower()}
        if record.name.startswith("mcp_server_fs"):
            line |= getattr(record, "log_fields", None) or {"message": record.getMessage()}
        else:  # a library's arguments can quote a request, and therefore a file's content
            line |= {"logger": record.name, "message": str(record.msg).partition("\n")[0][:_MAX_LIBRARY_MESSAGE_CHARS]}
        if record.exc_info and record.exc_info[1]:
            line["exception"] = _summarize_exception(record.exc_info[1])
        return json.dumps(line)


class _BackgroundHandler(logging.Handler):
    """Writes on its own thread, because a client may never read stderr. Lines that overflow the buffer are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._condition = threading.Condition()
        self._entries: list[logging.LogRecord | str] = []
        self._unwritten_count = 0  # includes the batch that is being written
        self._dropped_count = 0
        threading.Thread(target=self._write_batches, name="mcp-server-fs-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        # Formatting is left to the thread, unless the record could keep a request or a file in memory.
        entry = self.format(record) if record.exc_info or record.args else record
        with self._condition:
            if self._unwritten_count >= _MAX_BUFFERED_LINES:
                self._dropped_count += 1
                return
            self._entries.append(entry)
            self._unwritten_count += 1
            if len(self._entries) == 1:
                self._condition.notify_all()

    def flush(self) -> None:
        with self._condition:
            self._condition.wait_for(lambda: not self._unwritten_count, _FLUSH_TIMEOUT_SECONDS)

    def _write_batches(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._entries)
            time.sleep(_BATCH_SECONDS)
            with self._condition:
                entries = self._entries
                self._entries = []
            lines = [entry if isinstance(entry, str) else self.format(entry) for entry in entries]
            # `sys.stderr` is not used: a blocked write would hold its lock, which the interpreter needs to exit.
            with suppress(OSError), open(_STDERR, "wb", closefd=False) as stream:
                stream.write("\n".join([*lines, ""]).encode())
            with self._condition:
                self._unwritten_count -= len(entries)
                dropped_count = self._dropped_count
                self._dropped_count = 0
                self._condition.notify_all()
            if dropped_count:
                logger.error("dropped", extra={"log_fields": {"dropped_lines": dropped_count}})


def _is_stderr_regular_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(_STDERR).st_mode)
    except OSError:
        return False


def configure_logging(level: str) -> None:
    """Send this package's records from `level` up, and the libraries' errors, to stderr."""
    handler = logging.StreamHandler() if _is_stderr_regular_file() else _BackgroundHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    # No line has these fields. The logging HOWTO documents this way to skip collecting them.
    logging._srcfile = None
    logging.logThreads = False
    logging.logProcesses = False
    logging.logMultiprocessing = False
    logging.captureWarnings(True)  # otherwise they are written to stderr directly
    logger.setLevel(level.upper())
    for name in _LIBRARY_LOGGERS:
        library_logger = logging.getLogger(name)
        library_logger.handlers.clear()
        library_logger.propagate = True
        library_logger.setLevel(logging.WARNING if level == "debug" else logging.ERROR)


def _summarize_exception(error: BaseException) -> list[str]:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-_MAX_TRACEBACK_FRAMES:]
    return [type(error).__name__, *(f"{frame.filename}:{frame.lineno}" for frame in frames)]
