"""Finds the user's home, state, lock and temp directories."""

import os
import sys

from ...domain.ports import UserDirectories

_APPLICATION_NAME = "mcp-server-fs"


def find_user_directories() -> UserDirectories:
    """Return the directories that this platform's conventions and the environment specify."""
    import tempfile

    home = os.path.expanduser("~")
    try:
        temp = tempfile.gettempdir()
    except FileNotFoundError:  # no directory is writable, which must not prevent reads
        temp = "/tmp"
    if sys.platform == "win32":
        uid = 0
        state = os.path.join(os.environ.get("LOCALAPPDATA") or home, _APPLICATION_NAME)
        locks = state
    else:
        uid = os.geteuid()
        state_home = os.environ.get("XDG_STATE_HOME", "")
        if not os.path.isabs(state_home):
            state_home = home + ("/Library/Application Support" if sys.platform == "darwin" else "/.local/state")
        state = f"{state_home}/{_APPLICATION_NAME}"
        locks = f"/tmp/{_APPLICATION_NAME}-{uid}"
    return UserDirectories(uid=uid, home=home, state=os.environ.get("MCP_STATE_DIR") or state, locks=locks, temp=temp)
