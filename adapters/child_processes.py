"""Starts a Python process that runs this package's code, and exchanges pickled messages with it on a pair of pipes."""

import errno
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any


def start_child_process(module_name: str, function_name: str, *arguments: float) -> "subprocess.Popen[bytes]":
    """Call a function in a new interpreter, which inherits no descriptor.

    `multiprocessing` would import the program's __main__, and a fork would inherit locks that other threads hold.
    """
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError(errno.ENOEXEC, "sys.executable is not a Python interpreter")
    options = ["-I", "-B"] if sys.dont_write_bytecode else ["-I"]
    code = (
        f"import sys; sys.path[:] = sys.argv[1:]; from {module_name} import {function_name} as run; run(*{arguments})"
    )
    return subprocess.Popen(
        [sys.executable, *options, "-c", code, *_get_import_paths()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.path.dirname(sys.executable),
        env={name: value for name, value in os.environ.items() if not name.startswith("MCP_")},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def detach_descriptor(descriptor: int, mode: str) -> IO[bytes]:
    """Move a standard stream to a private descriptor, so that a library's output cannot corrupt a message."""
    pipe = os.fdopen(os.dup(descriptor), mode)
    with open(os.devnull, mode) as null_device:
        os.dup2(null_device.fileno(), descriptor)
    return pipe


def send_message(pipe: IO[bytes], message: object) -> None:
    """Write `message` to `pipe`."""
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def receive_message(pipe: IO[bytes]) -> Any:
    """Return the next message. If the other process has closed `pipe` or ended, raise EOFError."""
    try:
        return pickle.load(pipe)
    except (OSError, pickle.UnpicklingError) as error:
        raise EOFError from error


def receive_messages(pipe: IO[bytes], handle_message: Callable[[Any], None]) -> None:
    """Call `handle_message` with each message, until the other process closes `pipe` or ends."""
    with suppress(EOFError):
        while True:
            handle_message(receive_message(pipe))


def _get_import_paths() -> list[str]:
    """Return sys.path without the working directory, which a model can write to, unless this package is in it."""
    package_name = __name__.partition(".")[0]
    installation_directory = os.path.dirname(sys.modules[package_name].__path__[0])
    working_directory = None
    with suppress(OSError):
        working_directory = os.path.realpath(os.getcwd())
    paths = [path for path in sys.path if os.path.isabs(path) and os.path.realpath(path) != working_directory]
    return paths if installation_directory in paths else [*paths, installation_directory]
