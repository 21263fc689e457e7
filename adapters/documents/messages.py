"""What a server and its worker process send each other, pickled, on a pair of pipes.

The server sends a Task, and then NEXT for each further result. The worker answers each with a Result, a FileError or
END. Before it answers, it can send ReadRequests, to each of which the server replies with bytes.
"""

from typing import Any, NamedTuple

NEXT = "next"
END = "end"
MEMORY_EXIT_CODE = 86


class Task(NamedTuple):
    """A call of a generator function, whose first argument is the file. It replaces any unfinished task."""

    name: str  # module:function
    arguments: tuple[object, ...]
    file_size: int


class ReadRequest(NamedTuple):
    """A request for a part of the task's file."""

    offset: int
    size: int


class Result(NamedTuple):
    """A value that the task yielded."""

    value: Any
