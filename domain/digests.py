"""Truncated SHA-256 digests. A file's `version` is the digest of its content. The algorithm is a stored format."""

import hashlib

from .errors import FileError

SHORT_VERSION_CHARS = 8  # the start of a version that is at least this long can stand for it

_DIGEST_HEX_DIGITS = 24  # 96 bits: most replies contain one, and each character costs tokens


def format_digest(hasher: "hashlib._Hash") -> str:
    """Return the truncated digest of what the SHA-256 `hasher` has consumed."""
    return hasher.hexdigest()[:_DIGEST_HEX_DIGITS]


def compute_digest(data: bytes) -> str:
    """Return the truncated digest of `data`."""
    return format_digest(hashlib.sha256(data))


def check_version(expected_version: str, current_version: str | None) -> None:
    """Raise unless the versions are equal. `current_version` is None for a missing file.

    The error omits `current_version`, so that a caller must read the file before overwriting it.
    """
    is_short_form = (
        current_version
        and len(expected_version) >= SHORT_VERSION_CHARS
        and current_version.startswith(expected_version)
    )
    if current_version != expected_version and not is_short_form:
        event = "has changed" if current_version else "has been deleted"
        raise FileError("conflict", f"The file {event} since expected_version. Read it again, and repeat the change.")
