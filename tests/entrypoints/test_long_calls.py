"""Progress notifications, cancellation and shutdown during long calls."""

import asyncio
import signal
import sys
import threading
import time

import pytest

from mcp_server_fs.testing import MemoryFileSystem, memory_server
from tests.support.clients import encode_message, parse_reply
from tests.support.crash_recovery import make_generation_patch, make_generation_snapshot
from tests.support.fastmcp_sessions import run_client_session
from tests.support.files import create_files, get_inode, snapshot_directory
from tests.support.platforms import IS_WINE
from tests.support.servers import start_stdio_server
from tests.support.waiting import wait_until

TIMEOUT_SECONDS = 60


def test_long_search_reports_progress_allows_other_calls_and_stops_on_cancellation():
    directory_count = 300
    fs = MemoryFileSystem({f"directory{index}/file": "text" for index in range(directory_count)})
    listed_paths = []

    def delay_listing(primitive, path):
        if primitive == "list_entries" and "directory" in path:
            listed_paths.append(path)
            time.sleep(0.02)

    async def start_and_cancel_search(client):
        progress_event = asyncio.Event()

        async def handle_progress(*_):
            progress_event.set()

        search_arguments = {"path": "/", "pattern": "x"}
        search_task = asyncio.create_task(client.call_tool_mcp("search_text", search_arguments, handle_progress))
        await asyncio.wait_for(progress_event.wait(), 30)
        read_result = await client.call_tool_mcp("read_file", {"path": "directory0/file"})
        assert parse_reply(read_result)["content"] == "text"
        assert not search_task.done()
        search_task.cancel()
        previous_count = None
        while previous_count != len(listed_paths):
            previous_count = len(listed_paths)
            await asyncio.sleep(0.3)

    fs.before_call = delay_listing
    run_client_session(memory_server(fs), start_and_cancel_search)
    assert 0 < len(listed_paths) < directory_count


def test_blocked_writes_to_one_file_do_not_delay_write_to_another():
    fs = MemoryFileSystem({"blocked": "", "other": ""})
    blocked_event = threading.Event()
    resume_event = threading.Event()

    def block_rename(primitive, path):
        if primitive == "replace" and path == "/blocked":
            blocked_event.set()
            resume_event.wait(TIMEOUT_SECONDS)

    async def write_both_files(client):
        def start_write(path):
            return asyncio.create_task(client.call_tool_mcp("write_file", {"path": path, "content": "new"}))

        blocked_tasks = [start_write("blocked") for _ in range(60)]
        await asyncio.to_thread(blocked_event.wait, TIMEOUT_SECONDS)
        await start_write("other")
        snapshot_while_blocked = fs.snapshot()
        resume_event.set()
        blocked_results = await asyncio.gather(*blocked_tasks)
        assert snapshot_while_blocked["/blocked"] == b""
        assert snapshot_while_blocked["/other"] == b"new"
        assert not any(result.is_error for result in blocked_results)

    fs.before_call = block_rename
    run_client_session(memory_server(fs), write_both_files)


@pytest.mark.parametrize("phase", ["staging", "rename"])
@pytest.mark.parametrize("interruption", ["cancel", "close stdin", *([] if sys.platform == "win32" else ["SIGTERM"])])
def test_interrupted_patch_is_completed_or_rolled_back(working_directory, state_directory, interruption, phase):
    file_count = 200 if IS_WINE else 1500  # each file takes many times longer under Wine
    request_id = 77
    old_snapshot = make_generation_snapshot(0, file_count)
    new_snapshot = make_generation_snapshot(1, file_count)
    create_files(working_directory, old_snapshot)
    first_file = working_directory / "file0"
    original_inode = get_inode(first_file)

    def has_reached_phase():
        if get_inode(first_file) != original_inode:
            return True
        return phase == "staging" and any(working_directory.glob(".mcp-fs-*"))

    def is_journal_empty():
        return not any((state_directory / "journal").iterdir())

    with start_stdio_server("--state-dir", state_directory) as client:
        params = {"name": "apply_patch", "arguments": {"patch": make_generation_patch(0, file_count)}}
        client.send_line(encode_message("tools/call", params, request_id))
        # Drain stdout, so that the server does not block while it writes the response.
        threading.Thread(target=client.process.stdout.read, daemon=True).start()
        wait_until(has_reached_phase)
        if interruption == "SIGTERM":
            client.process.send_signal(signal.SIGTERM)
        elif interruption == "cancel":
            client.send_notification("notifications/cancelled", {"requestId": request_id})
            wait_until(is_journal_empty)
            client.process.stdin.close()
        else:
            client.process.stdin.close()
        assert client.process.wait(TIMEOUT_SECONDS) == 0

    allowed_snapshots = [new_snapshot] if phase == "rename" else [old_snapshot, new_snapshot]
    assert snapshot_directory(working_directory) in allowed_snapshots
    assert is_journal_empty()
