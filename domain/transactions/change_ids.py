"""Change ids, which also name journals, undo records and temp files. They sort by time.

An id is 13 hex digits of microseconds since the epoch, and a nonce of 6 random hex digits. This is a stored format.
"""

from ..ports import FileSystem

ID_PATTERN = "[0-9a-f]{19}"
MIN_SHORT_ID_CHARS = 6  # the end of an id that is at least this long can stand for it

_TIMESTAMP_DIGITS = 13
_NONCE_DIGITS = 6


def generate_nonce() -> str:
    """Return the random part of a new id."""
    import secrets

    return secrets.token_hex(_NONCE_DIGITS // 2)


def generate_id(fs: FileSystem, nonce: str | None = None) -> str:
    """Return an id for the current time."""
    return f"{fs.now_ns() // 1000:0{_TIMESTAMP_DIGITS}x}{nonce or generate_nonce()}"


def get_nonce(change_id: str) -> str:
    """Return the random part of `change_id`."""
    return change_id[-_NONCE_DIGITS:]


def get_timestamp(change_id: str) -> float:
    """Return when `change_id` was generated, in seconds since the epoch."""
    return int(change_id[:_TIMESTAMP_DIGITS], 16) / 1e6
