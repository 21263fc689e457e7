"""Waits for a condition, and inspects processes on Linux."""

import time
from pathlib import Path

_TIMEOUT_SECONDS = 60


def wait_until(predicate):
    """Return the first true result of predicate. It hardly sleeps, because the phases of a commit are short."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"The condition was not met within {_TIMEOUT_SECONDS} seconds."
        time.sleep(0)
    return result


def _read_state_and_parent_id(process_id):
    try:
        state, parent_id = Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2].split()[:2]
    except (OSError, ValueError):
        return "Z", 0
    return state, int(parent_id)


def wait_until_process_ends(process_id):
    wait_until(lambda: _read_state_and_parent_id(process_id)[0] == "Z")


def list_child_process_ids(parent_id):
    process_ids = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
    return [each for each in process_ids if _read_state_and_parent_id(each)[1] == parent_id]
