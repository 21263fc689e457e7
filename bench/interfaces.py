"""Time each operation through the library, stdio and HTTP, at a typical input size and at ten times that size.

Each `iter_*_calls` generator creates its inputs in context.directory, and then yields the arguments of one timed call
per round. It is resumed with the reply, and verifies the outcome.
"""

import itertools
import shutil
import statistics
import textwrap
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import corpus
from bench.corpus import format_marker
from mcp_server_fs import Options, create_service
from tests.support.clients import HttpClient, StdioClient, parse_successful_reply
from tests.support.documents import make_pdf
from tests.support.servers import SERVER_COMMAND, start_http_server

ROUND_COUNT = 15
_MAX_CHARS = 10_000_000


class TimedReply(NamedTuple):
    elapsed_seconds: float
    reply: dict


class CaseContext(NamedTuple):
    directory: Path
    scale: int  # The multiplier of the typical input size.
    call_tool: Callable[..., TimedReply]  # For setup calls, whose time is not reported.


class Case(NamedTuple):
    tool_name: str
    typical_input: str
    iter_calls: Callable


class MedianTimes(NamedTuple):
    typical_input_ms: float
    large_input_ms: float


class InterfaceResult(NamedTuple):
    tool_name: str
    typical_input: str
    library: MedianTimes
    stdio: MedianTimes
    http: MedianTimes


def _create_text_file(context, text_kind):
    path = context.directory / "file.txt"
    path.write_bytes(corpus.insert_markers(corpus.TEXT_FACTORIES[text_kind](50_000 * context.scale)))
    return path


def _create_tree(context):
    root_path = context.directory / "tree"
    corpus.create_source_tree(root_path, 100 * context.scale, corpus.MB * context.scale)
    return root_path


def iter_read_file_calls(context):
    path = _create_text_file(context, "CJK")
    while True:
        reply = yield {"path": str(path), "max_chars": _MAX_CHARS}
        assert reply["content"] == path.read_text("utf-8")


def iter_read_image_calls(context):
    path = context.directory / "photo.png"
    content = corpus.make_photo("PNG", 300_000 * context.scale)
    path.write_bytes(content)
    while True:
        reply = yield {"path": str(path)}
        assert reply["size"] == len(content)


def iter_read_document_calls(context):
    path = context.directory / "report.pdf"
    while True:  # Each round has new content, so that the text is not cached.
        page_texts = [f"Page {index} of report {time.time_ns()}" for index in range(10 * context.scale)]
        path.write_bytes(make_pdf(*page_texts))
        reply = yield {"path": str(path), "max_chars": _MAX_CHARS}
        assert all(text in reply["content"] for text in page_texts)


def iter_write_file_calls(context):
    path = _create_text_file(context, "CJK")
    text = path.read_text("utf-8")
    for round_index in itertools.count():
        content = f"{round_index}{text}"
        yield {"path": str(path), "content": content}
        assert path.read_text("utf-8") == content


def iter_edit_file_calls(context):
    path = _create_text_file(context, "CRLF")
    for round_index in itertools.count():
        old_line = format_marker(0, round_index)
        new_line = format_marker(0, round_index + 1)
        yield {"path": str(path), "edits": [{"oldText": f"{old_line}\n", "newText": f"{new_line}\n"}]}
        assert f"{new_line}\r\n".encode() in path.read_bytes()


def iter_insert_file_calls(context):
    path = _create_text_file(context, "log")
    for round_index in itertools.count():
        yield {"path": str(path), "text": f"{round_index}\n", "line": 300}
        assert path.read_text().split("\n")[299] == str(round_index)


def iter_apply_patch_calls(context):
    paths = corpus.create_marked_modules(context.directory, 5 * context.scale)
    for round_index in itertools.count():
        yield {"patch": corpus.make_marker_patch(paths, round_index)}
        assert all(format_marker(0, round_index + 1).encode() in path.read_bytes() for path in paths)


def iter_replace_text_calls(context):
    paths = corpus.create_marked_modules(context.directory, 5 * context.scale)
    for round_index in itertools.count():
        yield corpus.make_marker_replacement(context.directory, round_index)
        assert all(format_marker(0, round_index + 1).encode() in path.read_bytes() for path in paths)


def iter_read_multiple_files_calls(context):
    paths = sorted(_create_tree(context).rglob("*.py"))[: 10 * context.scale]
    while True:
        reply = yield {"paths": [str(path) for path in paths], "max_chars": _MAX_CHARS}
        assert [file["content"].encode() for file in reply["files"]] == [path.read_bytes() for path in paths]


def iter_get_file_info_calls(context):
    path = _create_text_file(context, "CRLF")
    while True:
        reply = yield {"path": str(path)}
        assert reply["total_lines"] == path.read_bytes().count(b"\n")


def iter_list_directory_calls(context):
    root_path = _create_tree(context)
    while True:
        reply = yield {"path": str(root_path), "depth": 20, "include_ignored": True, "max_chars": _MAX_CHARS}
        assert len(reply["entries"]) == len(list(root_path.rglob("*")))


def iter_search_files_calls(context):
    root_path = _create_tree(context)
    while True:
        reply = yield {"path": str(root_path), "pattern": "*.py", "max_chars": _MAX_CHARS}
        assert len(reply["files"]) == 100 * context.scale


def iter_search_text_calls(context):
    root_path = _create_tree(context)
    expected_file_count = sum(b"import sys" in path.read_bytes() for path in root_path.rglob("*.py"))
    while True:
        reply = yield {"path": str(root_path), "pattern": "import sys", "max_chars": _MAX_CHARS}
        assert len(reply["matches"]) == expected_file_count


def iter_read_outline_calls(context):
    path = context.directory / "module.py"
    source = Path(textwrap.__file__).read_text("utf-8") * context.scale
    for round_index in itertools.count():
        path.write_text(f"{source}def function_{round_index}(): ...\n", "utf-8")
        reply = yield {"path": str(path), "max_chars": _MAX_CHARS}
        [definitions] = reply["outlines"].values()
        assert f"function_{round_index}" in definitions[-1]


def iter_create_directory_calls(context):
    for round_index in itertools.count():
        path = context.directory.joinpath(*[str(round_index)] * context.scale)
        yield {"path": str(path)}
        assert path.is_dir()


def iter_move_file_calls(context):
    source = _create_tree(context)
    for round_index in itertools.count():
        destination = context.directory / str(round_index)
        yield {"source": str(source), "destination": str(destination)}
        assert list(context.directory.iterdir()) == [destination]
        source = destination


def iter_copy_file_calls(context, **extra_arguments):
    source = _create_tree(context)
    destination = context.directory / "copy"
    while True:
        yield {"source": str(source), "destination": str(destination), **extra_arguments}
        assert len(list(destination.rglob("*.py"))) == 100 * context.scale
        shutil.rmtree(destination)


def iter_delete_file_calls(context):
    while True:
        yield {"path": str(_create_tree(context)), "recursive": True}
        assert not any(context.directory.iterdir())


def iter_move_glob_calls(context):
    source = _create_tree(context)
    for round_index in itertools.count():
        destination = context.directory / str(round_index)
        yield {"source": str(source), "destination": str(destination), "glob": "*.py"}
        assert len(list(destination.rglob("*.py"))) == 100 * context.scale
        assert not any(source.rglob("*.py"))
        source = destination


def iter_delete_glob_calls(context):
    while True:
        root_path = _create_tree(context)
        yield {"path": str(root_path), "glob": "*.py"}
        assert not any(root_path.rglob("*.py"))


def iter_set_file_mode_calls(context):
    path = _create_text_file(context, "source")
    for mode in itertools.cycle([0o755, 0o644]):
        yield {"path": str(path), "mode": f"{mode:o}"}
        assert path.stat().st_mode & 0o777 == mode


def iter_undo_calls(context):
    path = _create_text_file(context, "source")
    original_content = path.read_bytes()
    while True:
        write_reply = context.call_tool("write_file", path=str(path), content="replacement").reply
        yield {"change_id": write_reply["change_id"]}
        assert path.read_bytes() == original_content


def iter_list_changes_calls(context):
    change_count = 5 * context.scale
    for index in range(change_count):
        context.call_tool("write_file", path=str(context.directory / "file.txt"), content=str(index))
    while True:
        reply = yield {"limit": change_count}
        assert len(reply["changes"]) == change_count


CASES = [
    Case("read_file", "50 KB of CJK", iter_read_file_calls),
    Case("read_image", "300 KB PNG", iter_read_image_calls),
    Case("read_document", "PDF of 10 short pages", iter_read_document_calls),
    Case("write_file", "50 KB of CJK", iter_write_file_calls),
    Case("edit_file", "50 KB, CRLF", iter_edit_file_calls),
    Case("insert_file", "50 KB log", iter_insert_file_calls),
    Case("apply_patch", "5 files", iter_apply_patch_calls),
    Case("replace_text", "5 files", iter_replace_text_calls),
    Case("read_multiple_files", "10 files", iter_read_multiple_files_calls),
    Case("get_file_info", "50 KB", iter_get_file_info_calls),
    Case("list_directory", "100 files", iter_list_directory_calls),
    Case("search_files", "100 files", iter_search_files_calls),
    Case("search_text", "100 files, 1 MB", iter_search_text_calls),
    Case("read_outline", "20 KB of Python", iter_read_outline_calls),
    Case("create_directory", "1 level", iter_create_directory_calls),
    Case("move_file", "100 files, 1 MB", iter_move_file_calls),
    Case("copy_file", "100 files, 1 MB", iter_copy_file_calls),
    Case("delete_file", "100 files, 1 MB", iter_delete_file_calls),
    Case("move_file", "`glob`, 100 matches", iter_move_glob_calls),
    Case("copy_file", "`glob`, 100 matches", partial(iter_copy_file_calls, glob="*.py")),
    Case("delete_file", "`glob`, 100 matches", iter_delete_glob_calls),
    Case("set_file_mode", "50 KB", iter_set_file_mode_calls),
    Case("undo", "50 KB", iter_undo_calls),
    Case("list_changes", "5 changes", iter_list_changes_calls),
]


def _call_library(service, tool_name, /, **arguments):
    start_time = time.perf_counter()
    result = getattr(service, tool_name)(**arguments)
    elapsed_seconds = time.perf_counter() - start_time
    if tool_name == "read_image":
        return TimedReply(elapsed_seconds, result.info._asdict())
    assert not result.failed, result.data
    return TimedReply(elapsed_seconds, result.data)


def _call_server(client, tool_name, /, **arguments):
    result = client.call_tool(tool_name, **arguments)
    reply = result["_meta"] if tool_name == "read_image" else parse_successful_reply(result)
    return TimedReply(client.elapsed_seconds, reply)


def _measure_median_ms(case, context):
    context.directory.mkdir()
    calls = case.iter_calls(context)
    arguments = next(calls)
    times = []
    for _ in range(ROUND_COUNT):
        timed_reply = context.call_tool(case.tool_name, **arguments)
        times.append(timed_reply.elapsed_seconds)
        arguments = calls.send(timed_reply.reply)
    shutil.rmtree(context.directory)
    return statistics.median(times) * 1e3


def _measure_both_sizes(case, directory, call_tool):
    return MedianTimes(
        typical_input_ms=_measure_median_ms(case, CaseContext(directory, scale=1, call_tool=call_tool)),
        large_input_ms=_measure_median_ms(case, CaseContext(directory, scale=10, call_tool=call_tool)),
    )


def iter_results(directory):
    """Yield an InterfaceResult for each case."""
    service = create_service(Options(history_days=7))
    case_directory = directory / "case"
    with (
        StdioClient(SERVER_COMMAND) as stdio_client,
        start_http_server() as http_server,
        HttpClient(http_server.url) as http_client,
    ):
        for case in CASES:
            yield InterfaceResult(
                tool_name=case.tool_name,
                typical_input=case.typical_input,
                library=_measure_both_sizes(case, case_directory, partial(_call_library, service)),
                stdio=_measure_both_sizes(case, case_directory, partial(_call_server, stdio_client)),
                http=_measure_both_sizes(case, case_directory, partial(_call_server, http_client)),
            )
