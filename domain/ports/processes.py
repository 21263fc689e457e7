"""The port for work on other cores. It only saves time: the caller can do any of that work itself."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from .filesystem import FileSystem
from .patterns import PatternEngine

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

TaskFunction = Callable[[FileSystem, PatternEngine, TaskT], ResultT]
"""A module-level function, which gets the adapters of the process that runs it. Its task and result are pickled."""


class ProcessPool(Protocol):
    """Worker processes that see the same files as this one. Several threads can use it."""

    @property
    def process_count(self) -> int:
        """How many processes it can have."""

    def is_ready(self) -> bool:
        """Return whether a process has started, and is still running."""

    def start_processes(self, function: TaskFunction[TaskT, ResultT], task: TaskT) -> None:
        """Start the missing processes without waiting. Each is ready once it has run `task`, which loads its code."""

    def try_run(self, function: TaskFunction[TaskT, ResultT], task: TaskT) -> ResultT | None:
        """Wait for a ready process and return its result, or return None if there is none or it fails."""
