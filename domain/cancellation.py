"""Cancellation and progress reporting for the running call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import FileError


class CancellationToken:
    """Shared between a call and its caller. The caller sets `cancelled`, and reads `progress`."""

    cancelled = False
    progress = 0


current_token: ContextVar[CancellationToken | None] = ContextVar("cancellation_token", default=None)


def raise_if_cancelled() -> None:
    """Raise if the caller has cancelled. Call it wherever long work can stop safely."""
    token = current_token.get()
    if token and token.cancelled:
        raise FileError("cancelled", "The call was cancelled, and changed nothing.")


@contextmanager
def ignore_cancellation() -> Iterator[None]:
    """Run work that must finish, such as a rollback, even if the call is cancelled."""
    reset_token = current_token.set(None)
    try:
        yield
    finally:
        current_token.reset(reset_token)


def report_progress(progress: int) -> None:
    """Advance the progress counter of the running call. It never decreases."""
    token = current_token.get()
    if token and progress > token.progress:
        token.progress = progress
