"""Jobs of a device's operator: search gzipped logs, make a script executable, and follow a log across a rotation."""

import gzip
import re

from bench.corpus import make_log_text
from bench.jobs.agent import Job, Scenario, Scripts, write_files

ERROR_LINE = "2027-01-01T01:00:00 ERROR worker-2 disk quota exceeded"
SCRIPT_NAME = "backup.sh"
LOG_NAME = "app.log"
OLD_LINE_NUMBERS = range(1000)
LINE_NUMBERS_BEFORE_ROTATION = range(1000, 1008)
LINE_NUMBERS_AFTER_ROTATION = range(1008, 1015)
_REFERENCE_TAIL_LINES = 20


# Find the errors in the rotated logs.


def create_compressed_logs(root_path):
    contents = [make_log_text(200_000)] * 5
    contents[3] += f"{ERROR_LINE}\n".encode()
    write_files(root_path, {f"{LOG_NAME}.{index}.gz": gzip.compress(each) for index, each in enumerate(contents)})


def search_logs_with_current(agent):
    return agent.call_tool("search_text", pattern="ERROR", glob="*.gz")


def check_log_search(_root_path, answer):
    assert re.fullmatch(rf"{LOG_NAME}.3.gz\n\d+:{ERROR_LINE}", answer)


# Make SCRIPT_NAME executable.


def create_script(root_path):
    write_files(root_path, {SCRIPT_NAME: b"#!/bin/sh\ntar czf /backup/etc.tgz /etc\n"})
    (root_path / SCRIPT_NAME).chmod(0o644)


def set_mode_with_current(agent):
    agent.call_tool("set_file_mode", path=SCRIPT_NAME, mode="+x")


def check_mode(root_path, _answer):
    assert (root_path / SCRIPT_NAME).stat().st_mode & 0o777 == 0o755


# Note where LOG_NAME ends, and later return every line that was written since. It is rotated in between.


def _format_log_lines(numbers):
    return "".join(f"2027-01-01T00:00:00 INFO request {number} handled status=200\n" for number in numbers)


def create_log(root_path):
    (root_path / LOG_NAME).write_text(_format_log_lines(OLD_LINE_NUMBERS))


def rotate_log(root_path):
    path = root_path / LOG_NAME
    with path.open("a") as log_file:
        log_file.write(_format_log_lines(LINE_NUMBERS_BEFORE_ROTATION))
    path.rename(root_path / f"{LOG_NAME}.1")
    path.write_text(_format_log_lines(LINE_NUMBERS_AFTER_ROTATION))


def follow_with_current(agent):
    cursor = re.search(r"follow_cursor[ =]([\w.-]+)", agent.call_tool("read_file", path=LOG_NAME, start_line=-1))[1]
    rotate_log(agent.root_path)
    return agent.call_tool("read_file", path=LOG_NAME, follow_cursor=cursor).partition("\n")[2]


def follow_with_previous(agent):
    """The lower line count reveals the rotation. The agent assumes the usual name of the rotated file."""
    reply = agent.call_json_tool("read_file", path=LOG_NAME, type="lines", direction="backward", limit=1)
    line_count = reply["total_lines"]
    rotate_log(agent.root_path)
    assert agent.call_json_tool("read_file", path=LOG_NAME, type="lines", offset=line_count)["total_lines"] < line_count
    old_text = agent.call_json_tool("read_file", path=f"{LOG_NAME}.1", type="lines", offset=line_count)["content"]
    return old_text + agent.call_json_tool("read_file", path=LOG_NAME)["content"]


def follow_with_reference(agent):
    """A short tail without the last known line reveals the rotation. The agent assumes the usual name, too."""
    last_line = agent.call_tool("read_text_file", path=LOG_NAME, tail=2)  # It counts the empty text after the last LF.
    rotate_log(agent.root_path)
    new_text = agent.call_tool("read_text_file", path=LOG_NAME, tail=_REFERENCE_TAIL_LINES)
    assert last_line not in new_text
    old_text = agent.call_tool("read_text_file", path=f"{LOG_NAME}.1", tail=_REFERENCE_TAIL_LINES)
    return old_text.partition(last_line)[2] + new_text


def check_followed_lines(_root_path, answer):
    assert answer == _format_log_lines([*LINE_NUMBERS_BEFORE_ROTATION, *LINE_NUMBERS_AFTER_ROTATION])


SCENARIOS = [
    Scenario(create_compressed_logs, [Job("search gzipped logs", Scripts(search_logs_with_current), check_log_search)]),
    Scenario(create_script, [Job("make a script executable", Scripts(set_mode_with_current), check_mode)]),
    Scenario(
        create_log,
        [
            Job(
                "follow a log across a rotation",
                Scripts(follow_with_current, follow_with_previous, follow_with_reference),
                check_followed_lines,
            )
        ],
    ),
]
