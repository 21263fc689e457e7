"""The history and undo commands, and the options that choose the form of replies."""

import asyncio
import os
import re

import pytest
from fastmcp import Client

from mcp_server_fs import Options
from mcp_server_fs.entrypoints.server import app
from mcp_server_fs.testing import MemoryFileSystem, memory_server
from tests.support.servers import run_server_command, start_stdio_server


def test_person_reviews_and_reverts_changes_of_only_the_current_project(service, working_directory, state_directory):
    (working_directory / "a.txt").write_bytes(b"one\n")
    other_path = working_directory.parent / "other.txt"
    service.edit_file("a.txt", [{"oldText": "one", "newText": "two"}])
    service.write_file(other_path, "another project\n")
    service.write_file("b.txt", "new\n")
    flags = ("--state-dir", state_directory)

    lines = run_server_command("history", *flags).stdout.splitlines()
    assert [line.split()[2:] for line in lines] == [["write_file", "b.txt"], ["edit_file", "a.txt"]]
    diff = run_server_command("history", "--diff", "a.txt", *flags).stdout
    assert diff.endswith("-one\n+two\n")
    assert "b.txt" not in diff

    oldest_id = lines[-1].split()[0]
    assert run_server_command("undo", oldest_id, "--include-later", "--dry-run", *flags).stdout.startswith("Dry run")
    assert sorted(os.listdir()) == ["a.txt", "b.txt"]
    assert run_server_command("undo", oldest_id, "--include-later", *flags).stdout.startswith("Undid 2 changes")
    assert os.listdir() == ["a.txt"]
    assert (working_directory / "a.txt").read_bytes() == b"one\n"
    assert other_path.exists()


def test_undo_command_fails_if_another_program_changed_the_file(service, working_directory, state_directory):
    change_id = service.write_file("a.txt", "one\n").data["change_id"]
    (working_directory / "a.txt").write_bytes(b"other\n")
    process = run_server_command("undo", change_id, "--state-dir", state_directory)
    assert process.returncode == 1
    assert "conflict: " in process.stderr
    assert (working_directory / "a.txt").read_bytes() == b"other\n"


@pytest.mark.parametrize(
    ("arguments", "expected_substring"),
    [
        (["undo"], "requires the ID"),
        (["history", "a", "b"], "'b'"),
        (["--diff"], "only to the history command"),
        (["--reply-format", "xml"], "json or text"),
        (["--max-chars", "0"], "positive integer"),
    ],
)
def test_invalid_command_line_is_one_error_line(working_directory, arguments, expected_substring):
    process = run_server_command(*arguments)
    assert process.returncode == 1
    assert expected_substring in process.stderr


def test_text_format_over_stdio_uses_max_chars_and_fits_max_reply_bytes(working_directory):
    (working_directory / "a.txt").write_bytes(b'"' * 50_000)
    with start_stdio_server("--reply-format", "text", "--max-chars", "300", "--max-reply-bytes", "5000") as client:
        default_reply = client.call_tool("read_file", path="a.txt")
        large_text = client.call_tool("read_file", path="a.txt", max_chars=50_000)["content"][0]["text"]
        write_text = client.call_tool("insert_file", path="a.txt", text="x\n" * 9000, line=1, include_diff=True)
        assert client.call_tool("read_file", path="missing")["isError"]
    assert default_reply["content"][0]["text"].partition("\n")[2] == '"' * 300
    header, _, content = large_text.partition("\n")
    assert 1000 < len(content) < 2500
    assert f"offset={len(content)}" in header
    assert re.match(
        r"# cut to fit .*\nChanged lines 1-9000, version \w+, change \w+\n", write_text["content"][0]["text"]
    )


def test_memory_server_answers_in_text():
    async def list_root():
        async with Client(memory_server({"/data/a": "x"}, reply_format="text")) as client:
            return (await client.call_tool("list_directory", {"path": "/data"})).content[0].text

    assert asyncio.run(list_root()) == "# in /data\na 1"
    with pytest.raises(ValueError, match="reply_format"):
        memory_server(reply_format="xml")


def test_idle_server_deletes_expired_history(monkeypatch):
    monkeypatch.setattr(app, "_PRUNE_INTERVAL_SECONDS", 0.01)
    fs = MemoryFileSystem({"/data/a": "old"})

    def count_records():
        return len(fs.list_entries("/state/history"))

    async def wait_until_pruned():
        async with Client(memory_server(fs, Options(state_dir="/state", history_days=7))) as client:
            await client.call_tool("write_file", {"path": "/data/a", "content": "new"})
            assert count_records() == 1
            fs.advance_clock(8 * 86400)
            while count_records():
                await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(wait_until_pruned(), 30))
