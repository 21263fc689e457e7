"""The one error type, and the translation of other exceptions into it."""

import errno
from typing import Any, Literal

ErrorKind = Literal[
    # The call
    "invalid_argument",
    "invalid_path",
    "too_large",
    "bad_position",
    "bad_patch",
    "contradiction",
    # The text
    "no_match",
    "ambiguous",
    "undecodable",
    "unencodable",
    "lossy_encoding",
    "binary",
    "unsafe_content",
    # The entry
    "not_found",
    "already_exists",
    "is_a_directory",
    "not_a_directory",
    "not_a_file",
    "not_empty",
    "link_loop",
    # The image
    "empty",
    "invalid",
    "format_unsupported",
    "animated_unsupported",
    "too_many_pixels",
    # Access
    "permission_denied",
    "outside_roots",
    "denied",
    "disabled",
    "protected",
    # Concurrency and time
    "conflict",
    "in_use",
    "lock_timeout",
    "timeout",
    "cancelled",
    # History
    "not_undoable",
    "damaged_record",
    # The system
    "no_space",
    "io_error",
    "rollback_failed",
    "recovery_failed",
    "missing_extra",
    "internal",
]

_KIND_BY_ERRNO: dict[int | None, ErrorKind] = {
    errno.ENOENT: "not_found",
    errno.EEXIST: "already_exists",
    errno.EISDIR: "is_a_directory",
    errno.ENOTDIR: "not_a_directory",
    errno.ENOTEMPTY: "not_empty",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.ETXTBSY: "in_use",
    errno.ENOSPC: "no_space",
    errno.EDQUOT: "no_space",
    errno.ENAMETOOLONG: "invalid_path",
    errno.EILSEQ: "invalid_path",
}


class FileError(Exception):
    """A failed operation.

    `kind` is stable, for programs. `message` names the cause and the next step, for models. `details` go into the
    reply. `code` is the public code of a patch or image error, and `exception_type` names a translated exception.
    """

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        code: str | None = None,
        exception_type: str | None = None,
        **details: Any,
    ) -> None:
        super().__init__(kind, message)
        self.kind: ErrorKind = kind
        self.message = message
        self.code = code
        self.exception_type = exception_type
        self.details = details

    def __str__(self) -> str:
        return self.message

    def with_path(self, path: str) -> "FileError":
        """Add `path` to the details, unless they have one, and return this error."""
        self.details.setdefault("path", path)
        return self


class MissingExtraError(FileError):
    """An adapter needs the library `module_name`, which the optional dependency group `extra` installs."""

    def __init__(self, extra: str, module_name: str | None) -> None:
        super().__init__(
            "missing_extra",
            f"This call requires {module_name}, from the `{extra}` extra: pip install '/path/to/ai-device-fs[{extra}]'",
        )
        self.args = (extra, module_name)  # pickle passes these to __init__


def to_file_error(error: BaseException, path: str | None = None) -> FileError:
    """Translate any exception that occurred on `path`.

    An OSError's own filename is omitted, because it may name a temp file or a denied entry.
    """
    if isinstance(error, FileError):
        return error
    type_name = type(error).__name__
    path_suffix = f": {path}" if path else ""
    kind: ErrorKind
    if isinstance(error, OSError) and error.errno == errno.ELOOP:  # paths reach the port resolved
        kind = "conflict"
        message = f"A symlink appeared in the path during the call{path_suffix}."
    elif isinstance(error, OSError):
        kind = _KIND_BY_ERRNO.get(error.errno, "io_error")
        message = f"{error.strerror or error}{path_suffix}."
    elif isinstance(error, MemoryError):
        kind = "too_large"
        message = f"There is not enough memory for this call{path_suffix}."
    else:
        kind = "internal"
        message = f"Unexpected {type_name}: {error}"
    return FileError(kind, message, exception_type=type_name)


def make_argument_error(message: str, **details: Any) -> FileError:
    """Return the error for an invalid argument."""
    return FileError("invalid_argument", message, **details)


def make_limit_error(quantity_name: str, amount: int, limit: int, advice: str = "") -> FileError:
    """Return the error for an `amount` that exceeds `limit`."""
    return FileError(
        "too_large", f"{quantity_name} is {amount:,}; the limit is {limit:,}. {advice}".rstrip(), limit=limit
    )


def make_not_a_file_error(path: str, entry_kind: str) -> FileError:
    """Return the error for a `path` that must be a regular file, but is of `entry_kind`."""
    if entry_kind == "directory":
        return FileError("is_a_directory", f"{path} is a directory. Pass the path of a file.")
    return FileError("not_a_file", f"{path} is not a regular file: it is a symlink, FIFO, device or socket.")
