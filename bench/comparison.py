"""Time this server and a baseline alternately on the same workloads. Results are verified outside the timed interval.

Each `prepare_*` function creates the files of a workload in directory, and returns its Runners.
"""

import base64
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bench import corpus
from bench.corpus import MB, format_marker
from tests.support.clients import StdioClient, get_successful_text, parse_successful_reply
from tests.support.servers import SERVER_COMMAND, get_memory_bytes

REFERENCE_PACKAGE = "@modelcontextprotocol/server-filesystem"
REFERENCE_VERSION = "2026.8.31"
REFERENCE_BASELINE = "reference"
REQUIRED_PROGRAMS = ("node", "npm", "rg")
_SEARCH_REGEX = r"def \w+_(handler|callback)\("
_MINIMAL_SERVER_SCRIPT = (
    "import fastmcp; app = fastmcp.FastMCP(); app.tool(lambda: 1, name='one'); app.run(show_banner=False)"
)


class Runners(NamedTuple):
    """Each function takes a client and a round index, runs the workload once, and returns the elapsed seconds."""

    run_server: Callable[[StdioClient, int], float]
    run_baseline: Callable[[StdioClient, int], float]


class Workload(NamedTuple):
    name: str
    prepare: Callable[..., Runners]
    round_count: int = 21
    baseline: str = REFERENCE_BASELINE


class ComparisonResult(NamedTuple):
    name: str
    baseline: str
    server_ms: float
    baseline_ms: float
    speedup: float  # The median, over the rounds, of the baseline's time divided by the server's.
    server_peak_mb: float
    server_growth_mb: float
    baseline_peak_mb: float | None


class _CommandResult(NamedTuple):
    elapsed_seconds: float
    stdout: bytes


def _time_command(*command):
    start_time = time.perf_counter()
    stdout = subprocess.run(command, capture_output=True, check=True).stdout
    return _CommandResult(time.perf_counter() - start_time, stdout)


def _create_small_files(directory, max_bytes):
    """Create 100 source files in directory, each with up to max_bytes and one marker, and return their paths."""
    directory.mkdir()
    source_files = [file for file in corpus.load_source_files() if len(file.content) > max_bytes]
    paths = [directory / f"{index}.py" for index in range(100)]
    for path, file in zip(paths, source_files[:100], strict=True):
        path.write_bytes(corpus.insert_markers(corpus.truncate_to_lines(file.content, max_bytes)))
    return paths


def _ensure_shared_tree(directory):
    """Return the source tree that the search workloads share. The first call creates it next to directory."""
    root_path = directory.parent / "tree"
    if not root_path.exists():
        corpus.create_source_tree(root_path, 12_000, 230 * MB)
    return root_path


def prepare_edit(text_kind, byte_count, edit_count, directory):
    content = corpus.insert_markers(corpus.TEXT_FACTORIES[text_kind](byte_count), edit_count)

    def make_runner(path, normalize_content, **extra_arguments):
        path.write_bytes(content)

        def run_edit(client, round_index):
            edits = corpus.make_marker_edits(round_index, edit_count)
            reply = get_successful_text(client.call_tool("edit_file", path=str(path), edits=edits, **extra_arguments))
            expected = content
            for index, edit in enumerate(edits):
                expected = expected.replace(format_marker(index, 0).encode(), edit["newText"].encode())
            assert normalize_content(path.read_bytes()) == normalize_content(expected)
            if edit_count > 1:
                assert f"+{format_marker(0, round_index + 1)}" in reply
            return client.elapsed_seconds

        return run_edit

    return Runners(
        make_runner(directory / "server", bytes, include_diff=edit_count > 1),
        # The reference server converts CRLF to LF, so its check ignores CR.
        make_runner(directory / "baseline", lambda data: data.replace(b"\r", b"")),
    )


def prepare_write(text_kind, byte_count, directory):
    text = corpus.TEXT_FACTORIES[text_kind](byte_count).decode()

    def run_write(path, client, round_index):
        content = f"{round_index}{text}"
        get_successful_text(client.call_tool("write_file", path=str(path), content=content))
        assert path.read_bytes() == content.encode()
        return client.elapsed_seconds

    return Runners(partial(run_write, directory / "server"), partial(run_write, directory / "baseline"))


def patch_markers(client, paths, round_index):
    return client.call_tool("apply_patch", patch=corpus.make_marker_patch(paths, round_index))


def replace_markers(client, paths, round_index):
    return client.call_tool("replace_text", **corpus.make_marker_replacement(paths[0].parent, round_index))


def prepare_multi_file_edit(change_markers, file_count, suffix, directory):
    """This server changes the files in one call, change_markers. The baseline takes one edit_file for each."""
    server_paths = corpus.create_marked_modules(directory / "server", file_count, suffix)
    baseline_paths = corpus.create_marked_modules(directory / "baseline", file_count, suffix)

    def run_server(client, round_index):
        get_successful_text(change_markers(client, server_paths, round_index))
        return client.elapsed_seconds

    def run_baseline(client, round_index):
        edits = corpus.make_marker_edits(round_index)
        total_seconds = 0
        for path in baseline_paths:
            get_successful_text(client.call_tool("edit_file", path=str(path), edits=edits))
            total_seconds += client.elapsed_seconds
        assert [path.read_bytes() for path in server_paths] == [path.read_bytes() for path in baseline_paths]
        return total_seconds

    return Runners(run_server, run_baseline)


def prepare_image_read(image_format, byte_count, directory):
    path = directory / f"photo.{image_format.lower()}"
    content = corpus.make_photo(image_format, byte_count)

    def run_read(tool_name, client, _round_index):
        path.write_bytes(content)  # Rewriting the file invalidates any cache in the server.
        result = client.call_tool(tool_name, path=str(path))
        assert base64.b64decode(result["content"][-1]["data"]) == content
        return client.elapsed_seconds

    return Runners(partial(run_read, "read_image"), partial(run_read, "read_media_file"))


def prepare_multi_file_read(directory):
    paths = _create_small_files(directory / "files", 2000)
    raw_paths = [str(path) for path in paths]
    expected_texts = [path.read_text("utf-8") for path in paths]

    def run_server(client, _round_index):
        reply = parse_successful_reply(client.call_tool("read_multiple_files", paths=raw_paths, max_chars=1_000_000))
        assert [file["content"] for file in reply["files"]] == expected_texts
        return client.elapsed_seconds

    def run_baseline(client, _round_index):
        reply = get_successful_text(client.call_tool("read_multiple_files", paths=raw_paths))
        assert all(text in reply for text in expected_texts)
        return client.elapsed_seconds

    return Runners(run_server, run_baseline)


def prepare_small_read(directory):
    path = directory / "small.py"
    content = corpus.make_source_text(4096)
    path.write_bytes(content)

    def run_server(client, _round_index):
        assert parse_successful_reply(client.call_tool("read_file", path=str(path)))["content"] == content.decode()
        return client.elapsed_seconds

    def run_baseline(client, _round_index):
        assert get_successful_text(client.call_tool("read_text_file", path=str(path))) == content.decode()
        return client.elapsed_seconds

    return Runners(run_server, run_baseline)


def prepare_glob(directory):
    root_path = _ensure_shared_tree(directory)
    arguments = {"path": str(root_path), "pattern": "**/*util*.py"}
    expected_paths = sorted(str(path) for path in root_path.glob(arguments["pattern"]))

    def run_server(client, _round_index):
        reply = parse_successful_reply(client.call_tool("search_files", **arguments, max_chars=1_000_000))
        assert sorted(f"{reply['base']}/{relative_path}" for relative_path in reply["files"]) == expected_paths
        return client.elapsed_seconds

    def run_baseline(client, _round_index):
        reply = get_successful_text(client.call_tool("search_files", **arguments))
        assert sorted(reply.splitlines()) == expected_paths
        return client.elapsed_seconds

    return Runners(run_server, run_baseline)


def prepare_text_search(pattern, directory):
    root_path = _ensure_shared_tree(directory)
    server_locations = []  # The "path:line_number" of each match in the server's latest reply.

    def run_server(client, _round_index):
        result = client.call_tool("search_text", path=str(root_path), pattern=pattern, max_chars=10_000_000)
        reply = parse_successful_reply(result)
        server_locations[:] = [
            f"{reply['base']}/{relative_path}:{line.partition(':')[0]}"
            for relative_path, lines in reply["matches"].items()
            for line in lines
        ]
        return client.elapsed_seconds

    def run_ripgrep(_client, _round_index):
        result = _time_command("rg", "--line-number", pattern, root_path)
        locations = [":".join(line.decode().split(":")[:2]) for line in result.stdout.split(b"\n")[:-1]]
        assert sorted(locations) == sorted(server_locations)
        return result.elapsed_seconds

    return Runners(run_server, run_ripgrep)


def prepare_first_text_search(pattern, directory):
    """Like prepare_text_search, but each search is a new server's first, whose worker processes are not yet running."""
    runners = prepare_text_search(pattern, directory)

    def run_server(_client, round_index):
        with StdioClient(SERVER_COMMAND, cwd=directory) as client:
            return runners.run_server(client, round_index)

    return runners._replace(run_server=run_server)


def prepare_log_read(directory, *, is_cached):
    """Read 100 lines of a log: the last ones with a cold line count cache, or earlier ones if is_cached."""
    path = directory / "large.log"
    content = corpus.make_log_text(200 * MB)
    path.write_bytes(content)
    line_count = content.count(b"\n")
    expected_text = b"".join(content[-20_000:].splitlines(keepends=True)[-100:]).decode()
    time.sleep(0.2)  # The server does not cache the line counts of a recently modified file.

    def run_server(client, round_index):
        if is_cached:
            offset = round_index * 5 * corpus.LOG_PERIOD_LINES
        else:
            offset = 0
            path.touch()
        result = client.call_tool(
            "read_file", path=str(path), type="lines", direction="backward", offset=offset, limit=100
        )
        reply = parse_successful_reply(result)
        assert reply["content"] == expected_text
        assert reply["line_range"] == f"{line_count - offset - 99}-{line_count - offset}"
        return client.elapsed_seconds

    def run_wc(_client, _round_index):
        result = _time_command("wc", "-l", path)
        assert int(result.stdout.split()[0]) == line_count
        return result.elapsed_seconds

    def run_reference(client, _round_index):
        assert expected_text.endswith(get_successful_text(client.call_tool("read_text_file", path=str(path), tail=100)))
        return client.elapsed_seconds

    return Runners(run_server, run_reference if is_cached else run_wc)


def prepare_startup(directory):
    def run_startup(command, _client, _round_index):
        start_time = time.perf_counter()
        with StdioClient(command, cwd=directory) as client:
            assert client.send_request("tools/list")["tools"]
            return time.perf_counter() - start_time

    minimal_server_command = [sys.executable, "-c", _MINIMAL_SERVER_SCRIPT]
    return Runners(partial(run_startup, SERVER_COMMAND), partial(run_startup, minimal_server_command))


WORKLOADS = [
    *(Workload(f"one edit in 1 MB, {kind}", partial(prepare_edit, kind, MB, 1)) for kind in corpus.TEXT_FACTORIES),
    *(
        Workload(f"50 edits in 1 MB with diff, {kind}", partial(prepare_edit, kind, MB, 50), round_count=11)
        for kind in corpus.TEXT_FACTORIES
    ),
    Workload("one edit in 20 MB", partial(prepare_edit, "source", 20 * MB, 1), round_count=7),
    *(Workload(f"write 1 MB, {kind}", partial(prepare_write, kind, MB)) for kind in ("source", "CJK")),
    *(
        Workload(name + note, partial(prepare_multi_file_edit, change_markers, file_count, suffix), round_count=11)
        for name, change_markers, file_count in (
            ("edit 100 files", patch_markers, 100),
            ("replace_text in 200 files", replace_markers, 200),
        )
        # The reference server checks no syntax.
        for note, suffix in (("", ".txt"), (", with the syntax check", ".py"))
    ),
    Workload("read a 3 MB PNG", partial(prepare_image_read, "PNG", 3 * MB)),
    Workload("read a 2.5 MB JPEG", partial(prepare_image_read, "JPEG", 2.5 * MB)),
    Workload("read 100 small files", prepare_multi_file_read, round_count=101),
    Workload("glob over 12,000 files", prepare_glob, round_count=7),
    Workload("regex search in 230 MB", partial(prepare_text_search, _SEARCH_REGEX), round_count=11, baseline="ripgrep"),
    Workload("literal search in 230 MB", partial(prepare_text_search, "deadlock"), round_count=11, baseline="ripgrep"),
    Workload(
        "literal search in 230 MB, first call",
        partial(prepare_first_text_search, "deadlock"),
        round_count=7,
        baseline="ripgrep",
    ),
    Workload(
        "tail of 200 MB, first call", partial(prepare_log_read, is_cached=False), round_count=11, baseline="wc -l"
    ),
    Workload("100 lines of 200 MB, later calls", partial(prepare_log_read, is_cached=True), round_count=81),
    Workload("read 4 KB", prepare_small_read, round_count=1001),
    Workload("edit 10 KB", partial(prepare_edit, "source", 10_000, 1), round_count=501),
    Workload("startup to tools/list", prepare_startup, baseline="minimal FastMCP"),
]


def install_reference_server(directory):
    """Install the reference server in directory, and return the command that starts it."""
    package = f"{REFERENCE_PACKAGE}@{REFERENCE_VERSION}"
    subprocess.run(["npm", "install", "--silent", "--prefix", directory, package], check=True)
    return ["node", str(directory / "node_modules" / REFERENCE_PACKAGE / "dist/index.js")]


def measure_workload(workload, directory, reference_command):
    """Return a ComparisonResult. Both servers are new processes, so that peak memory belongs to this workload."""
    runners = workload.prepare(directory)
    warmup_count = workload.round_count // 4
    server_times = []
    baseline_times = []
    with (
        StdioClient(SERVER_COMMAND, cwd=directory) as server,
        StdioClient([*reference_command, str(directory.parent)]) as reference,
    ):
        idle_bytes = get_memory_bytes(server.process.pid, "VmRSS")
        for round_index in range(warmup_count + workload.round_count):
            server_seconds = runners.run_server(server, round_index)
            baseline_seconds = runners.run_baseline(reference, round_index)
            if round_index >= warmup_count:
                server_times.append(server_seconds)
                baseline_times.append(baseline_seconds)
        server_peak_bytes = get_memory_bytes(server.process.pid, "VmHWM")
        reference_peak_bytes = get_memory_bytes(reference.process.pid, "VmHWM")
    speedups = [
        baseline_seconds / server_seconds
        for baseline_seconds, server_seconds in zip(baseline_times, server_times, strict=True)
    ]
    return ComparisonResult(
        name=workload.name,
        baseline=workload.baseline,
        server_ms=statistics.median(server_times) * 1e3,
        baseline_ms=statistics.median(baseline_times) * 1e3,
        speedup=statistics.median(speedups),
        server_peak_mb=server_peak_bytes / MB,
        server_growth_mb=max(0, server_peak_bytes - idle_bytes) / MB,
        baseline_peak_mb=reference_peak_bytes / MB if workload.baseline == REFERENCE_BASELINE else None,
    )


def iter_results(directory):
    """Yield a ComparisonResult for each workload."""
    reference_command = install_reference_server(directory)
    for index, workload in enumerate(WORKLOADS):
        workload_directory = directory / str(index)
        workload_directory.mkdir()
        yield measure_workload(workload, workload_directory, reference_command)
        shutil.rmtree(workload_directory)
