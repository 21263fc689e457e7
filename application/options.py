"""The configuration of a service."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..domain.limits import GIB, MAX_REPLY_CHARS

DEFAULT_REPLY_BYTES = 10_400_000  # the TypeScript SDK disconnects when its buffer exceeds 10 MiB
MIN_REPLY_BYTES = 2000
MAX_SEARCH_PROCESSES = 64


@dataclass(frozen=True)
class Options:
    """What a service can access, and what it records. An invalid value is a ValueError."""

    roots: Sequence[str | os.PathLike[str]] | None = None
    """Nothing outside these directories is accessible, and relative paths start at the first. None: unconfined."""
    deny: Sequence[str] = ()
    """Globs whose matches no operation can see."""
    read_only: bool = False
    """If true, no operation that changes files is enabled."""
    tools: Sequence[str] | None = None
    """The operations to enable. None: all of them."""
    state_dir: str | os.PathLike[str] | None = None
    """For journals and history. None: MCP_STATE_DIR, or the user's state directory."""
    temp_dir: str | os.PathLike[str] | None = None
    """For long diffs. None: `mcp-server-fs` in the system's temp directory."""
    history_days: float = 0
    """How long changes can be undone. 0 turns history off."""
    history_bytes: int = GIB
    """The maximum total size of the history. 0 turns history off."""
    lock_timeout: float = 30
    """How many seconds a change waits for another one."""
    walk_seconds: float = 20
    """After this many seconds, a listing or a search returns a partial result and a cursor."""
    max_reply_bytes: int = DEFAULT_REPLY_BYTES
    """Over MCP, the maximum size of the JSON-RPC message that answers a tool call."""
    max_chars: int | None = None
    """The default of every operation's `max_chars`. None: each operation's own default."""
    read_only_roots: Sequence[str | os.PathLike[str]] | None = None
    """Further roots, in which nothing can be changed. The innermost root decides. They confine, as `roots` do."""
    search_processes: int = 0
    """How many worker processes a text search of a large tree can start."""

    def __post_init__(self) -> None:
        if self.roots is not None:
            _check_list("roots", self.roots, "paths", (str, os.PathLike))
            if not self.roots:
                raise ValueError("roots is empty. Pass at least one directory, or None for no confinement.")
        if self.read_only_roots is not None:
            _check_list("read_only_roots", self.read_only_roots, "paths", (str, os.PathLike))
            if not (self.read_only_roots or self.roots):
                raise ValueError("read_only_roots is empty. Pass at least one directory, or None for no confinement.")
        _check_list("deny", self.deny, "globs", (str,))
        if self.tools is not None:
            _check_list("tools", self.tools, "tool names", (str,))
        if self.read_only not in (False, True):
            raise ValueError(f"read_only must be True or False, not {self.read_only!r}.")
        for name in ("state_dir", "temp_dir"):
            value = getattr(self, name)
            if value is not None and not _is_text(value, (str, os.PathLike)):
                raise ValueError(f"{name} must be a path or None, not {value!r}.")
        for name in ("history_days", "history_bytes", "lock_timeout", "walk_seconds"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value) or value < 0:
                raise ValueError(f"{name} must be a number, 0 or more, not {value!r}.")
        if self.max_chars is not None and (
            type(self.max_chars) is not int or not 1 <= self.max_chars <= MAX_REPLY_CHARS
        ):
            raise ValueError(f"max_chars must be from 1 to {MAX_REPLY_CHARS}, or None, not {self.max_chars!r}.")
        if type(self.search_processes) is not int or not 0 <= self.search_processes <= MAX_SEARCH_PROCESSES:
            raise ValueError(
                f"search_processes must be an integer from 0 to {MAX_SEARCH_PROCESSES}, not {self.search_processes!r}."
            )
        if not isinstance(self.max_reply_bytes, int) or self.max_reply_bytes < MIN_REPLY_BYTES:
            raise ValueError(
                f"max_reply_bytes must be an integer, {MIN_REPLY_BYTES} or more, not {self.max_reply_bytes!r}."
            )


def _is_text(value: object, types: tuple[type, ...]) -> bool:
    if not isinstance(value, types):
        return False
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    return isinstance(text, str) and text != "" and "\0" not in text


def _check_list(name: str, values: object, description: str, item_types: tuple[type, ...]) -> None:
    if isinstance(values, str | bytes) or not isinstance(values, Collection):
        raise ValueError(f"{name} must be a list of {description}, not {values!r}.")
    for value in values:
        if not _is_text(value, item_types):
            raise ValueError(f"{name} must be a list of {description}, but it contains {value!r}.")


SERVER_TEMP_DIRECTORY = "~/.mcp-server-fs"
SERVER_OPTIONS = Options(temp_dir=SERVER_TEMP_DIRECTORY, history_days=7)
