"""Builds the errors that a system call would raise."""

import os


def make_os_error(error_number: int) -> OSError:
    """Return the OSError, or its subclass, for `error_number`."""
    return OSError(error_number, os.strerror(error_number))
