"""A load test in which concurrent HTTP clients call one server on loopback. It reads /proc, so it requires Linux."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.support.clients import HttpClient, parse_successful_reply
from tests.support.files import create_files
from tests.support.results import make_edits, make_patch
from tests.support.servers import get_memory_bytes, start_http_server

_ROUND_COUNT = 5
_CALLS_PER_ITERATION = 10


class ResourceUsage(NamedTuple):
    resident_bytes: int
    descriptor_count: int


class LoadReport(NamedTuple):
    call_count: int
    edit_count: int  # Edits to the file that all clients share.
    lost_edit_count: int
    usage_by_round: list[ResourceUsage]


def _run_iteration(client, private_path, edit_id):
    """Make _CALLS_PER_ITERATION checked calls, one of which adds the line edit_id to the shared file."""

    def call(tool_name, **arguments):
        return parse_successful_reply(client.call_tool(tool_name, **arguments))

    call("write_file", path=private_path, content=f"{edit_id}\n" + "text\n" * 500)
    call("edit_file", path="shared.txt", edits=make_edits("END\n", f"{edit_id}\nEND\n"))
    insert_reply = call("insert_file", path=private_path, text="first\n", line=1)
    assert call("read_file", path=private_path)["content"].startswith(f"first\n{edit_id}\n")
    call("undo", change_id=insert_reply["change_id"])
    call("apply_patch", patch=make_patch(f"*** Update File: {private_path}", f"-{edit_id}", "+done"))
    assert call("search_text", path=private_path, pattern="^done$")["matches"] == {private_path: ["1:done"]}
    assert private_path in call("search_files", path=".", pattern="*.txt")["files"]
    assert call("get_file_info", path=private_path)["total_lines"] == 501
    assert call("read_file", path="shared.txt", type="lines", direction="backward", limit=1)["content"] == "END\n"


def _run_client(client, client_index, round_index, iteration_count):
    """Run iteration_count iterations, and return their edit ids."""
    edit_ids = [f"{client_index}:{round_index}:{index}" for index in range(iteration_count)]
    for edit_id in edit_ids:
        _run_iteration(client, f"private/{client_index}.txt", edit_id)
    return edit_ids


def _measure_idle_usage(pid):
    """Return the ResourceUsage of pid once its descriptor count is stable, so that closed connections are excluded."""
    previous_count = None
    while True:
        time.sleep(0.3)
        descriptor_count = len(os.listdir(f"/proc/{pid}/fd"))
        if descriptor_count == previous_count:
            return ResourceUsage(get_memory_bytes(pid, "VmRSS"), descriptor_count)
        previous_count = descriptor_count


def run_load_test(directory, client_count, call_count):
    """Make up to call_count calls from client_count clients, which reconnect in each round. Return a LoadReport."""
    root = Path(directory, "work")
    create_files(root, {"shared.txt": "END\n"})
    iteration_count = call_count // (client_count * _ROUND_COUNT * _CALLS_PER_ITERATION)
    edit_ids = set()
    usage_by_round = []
    with (
        start_http_server("--root", root, "--state-dir", Path(directory, "state")) as server,
        ThreadPoolExecutor(client_count) as pool,
    ):
        for round_index in range(_ROUND_COUNT):
            with ExitStack() as stack:
                clients = [stack.enter_context(HttpClient(server.url)) for _ in range(client_count)]
                futures = [
                    pool.submit(_run_client, client, client_index, round_index, iteration_count)
                    for client_index, client in enumerate(clients)
                ]
                for future in futures:
                    edit_ids.update(future.result())
            usage_by_round.append(_measure_idle_usage(server.process.pid))
        outcomes = [record["outcome"] for record in server.read_log() if "tool" in record]
    assert outcomes == ["ok"] * (len(edit_ids) * _CALLS_PER_ITERATION)
    lost_edit_ids = edit_ids - set((root / "shared.txt").read_text().splitlines())
    return LoadReport(
        call_count=len(outcomes),
        edit_count=len(edit_ids),
        lost_edit_count=len(lost_edit_ids),
        usage_by_round=usage_by_round,
    )
