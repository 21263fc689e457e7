"""Execution as an unprivileged user, because permission checks do not apply to root."""

import multiprocessing
import os

import pytest

from mcp_server_fs import Options, create_service
from tests.support.platforms import IS_WINDOWS

NOBODY_ID = 65534

requires_root = pytest.mark.skipif(IS_WINDOWS or os.geteuid() != 0, reason="only root can switch to another user")


def run_as_unprivileged_user(callback, **options):
    """Return callback(service) from a forked process that is not root. The service is created with options."""
    if IS_WINDOWS:
        pytest.skip("Windows has no fork, setuid or permission bits")
    # Import these before the fork: the unprivileged user may be unable to read the interpreter's directories.
    import difflib  # noqa: F401
    import encodings.idna  # noqa: F401
    import secrets  # noqa: F401

    import pathspec.patterns.gitignore.spec  # noqa: F401
    import re2  # noqa: F401

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run_callback():
        if os.geteuid() == 0:
            os.setgroups([])
            os.setgid(NOBODY_ID)
            os.setuid(NOBODY_ID)
        sender.send(callback(create_service(Options(**options))))

    process = context.Process(target=run_callback)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        process.join()
