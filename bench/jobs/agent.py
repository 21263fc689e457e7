"""The client that the job scripts share, and the records that describe a job."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.clients import get_successful_text

# Replies are counted with this root, so that the name of the temp directory does not affect the figures.
_COUNTED_ROOT = "/home/user/project"


class Exchange(NamedTuple):
    tool_name: str
    arguments: str  # Compact JSON.
    reply: str


class Agent:
    """Records each call to one server. A script may use only its task, and what the replies have told it."""

    def __init__(self, client, root_path):
        self._client = client
        self.root_path = root_path
        self.exchanges = []
        self.change_ids = []
        self.file_names = []
        self.content_by_path = {}
        self.inverse_calls = []  # For a server without undo: the arguments that revert each change.
        self.diffs = []

    def call_tool(self, tool_name, /, **arguments):
        """Return the text of a successful reply."""
        reply = get_successful_text(self._client.call_tool(tool_name, **arguments))
        counted_reply = reply.replace(str(self.root_path), _COUNTED_ROOT)
        self.exchanges.append(Exchange(tool_name, format_compact_json(arguments), counted_reply))
        return reply

    def call_json_tool(self, tool_name, /, **arguments):
        """Return a JSON reply of release 0.3.0, and remember its change id and its diff."""
        reply = json.loads(self.call_tool(tool_name, **arguments))
        assert not reply.get("truncated"), reply
        if "change_id" in reply:
            self.change_ids.append(reply["change_id"])
        if "diff" in reply:
            diff = reply["diff"]["content"]
            if reply["diff"]["truncated"]:
                diff += self.call_json_tool("read_file", path=reply["diff"]["temp_file"], offset=len(diff))["content"]
            self.diffs.append(diff)
        return reply

    def call_changing_tool(self, tool_name, /, **arguments):
        """Remember the change id in a text reply of this server."""
        self.change_ids.append(re.search(r"change (\w+)", self.call_tool(tool_name, **arguments))[1])


class Scripts(NamedTuple):
    """For each server, a function that takes an Agent and returns the answer, or None if it cannot do the job."""

    current: Callable[[Agent], Any]
    previous: Callable[[Agent], Any] | None = None
    reference: Callable[[Agent], Any] | None = None


class Job(NamedTuple):
    name: str
    scripts: Scripts
    check_result: Callable[[Path, Any], None]  # Takes the root and the answer.


class Scenario(NamedTuple):
    """Jobs that one agent does in order, in one directory."""

    create_files: Callable[[Path], None]
    jobs: list[Job]


def format_compact_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_files(root_path, content_by_path):
    for relative_path, content in content_by_path.items():
        path = root_path / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def read_files(root_path):
    """Return the content of each file in root_path, by relative path."""
    paths = (path for path in root_path.rglob("*") if path.is_file())
    return {path.relative_to(root_path).as_posix(): path.read_bytes() for path in paths}


def list_files_with_reference(agent, path="."):
    """Return the names of the files in a directory, from the reference server."""
    return re.findall(r"^\[FILE\] (.+)", agent.call_tool("list_directory", path=path), re.MULTILINE)
