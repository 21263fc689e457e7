"""Concurrent edits to one file from several processes."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from mcp_server_fs import core
from tests.support.clients import parse_successful_reply
from tests.support.results import assert_success, make_edits
from tests.support.servers import start_stdio_server


def _add_lines(path, writer_index, edit_count, barrier):
    """Add edit_count unique lines to path: through a server if writer_index is odd, otherwise through the facade."""
    edit_lists = [make_edits("END\n", f"{writer_index}:{index}\nEND\n") for index in range(edit_count)]
    if writer_index % 2:
        with start_stdio_server() as client:
            barrier.wait()
            for edits in edit_lists:
                parse_successful_reply(client.call_tool("edit_file", path=path, edits=edits))
    else:
        barrier.wait()
        for edits in edit_lists:
            assert_success(core.edit_file(path, edits))


def count_lost_edits(directory, process_count, edit_count):
    """Have process_count processes each make edit_count edits to one file, and return how many edits it lacks."""
    path = Path(directory, "shared.txt")
    path.write_text("END\n")
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(process_count, context) as pool:
        barrier = manager.Barrier(process_count, timeout=120)
        futures = [
            pool.submit(_add_lines, str(path), writer_index, edit_count, barrier)
            for writer_index in range(process_count)
        ]
        for future in futures:
            future.result()
    expected_lines = {f"{writer_index}:{index}" for writer_index in range(process_count) for index in range(edit_count)}
    return len(expected_lines - set(path.read_text().splitlines()))
