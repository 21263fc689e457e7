"""Measure the facade, and the lower bounds that the disk, the transport and the image decoder impose."""

import io
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

from PIL import Image

from bench import corpus
from bench.corpus import MB
from mcp_server_fs import core
from tests.support.clients import StdioClient, parse_successful_reply
from tests.support.servers import SERVER_COMMAND, get_memory_bytes

_IMPORT_SCRIPT = """
import time
start_time = time.perf_counter()
from mcp_server_fs import core
{statement}
print(time.perf_counter() - start_time)
"""


class Measurement(NamedTuple):
    name: str
    value: float
    unit: str


def _measure_medians_ms(round_count, *functions):
    """Call each function with each round index, and return the median time of each function.

    The functions alternate, so that a change in the machine's speed affects them equally.
    """
    times_by_function = [[] for _ in functions]
    for round_index in range(round_count):
        for function, times in zip(functions, times_by_function, strict=True):
            start_time = time.perf_counter()
            function(round_index)
            times.append(time.perf_counter() - start_time)
    return [statistics.median(times) * 1e3 for times in times_by_function]


def _write_atomically(path, content, _round_index):
    """Replace path durably, with no lock, journal or history."""
    with open(f"{path}.tmp", "wb", buffering=0) as file:
        file.write(content)
        os.fsync(file.fileno())
    os.replace(f"{path}.tmp", path)
    directory_fd = os.open(path.parent, os.O_RDONLY)
    os.fsync(directory_fd)
    os.close(directory_fd)


def _decode_image(content, _round_index):
    """Decode content at the lowest resolution that its format supports."""
    with Image.open(io.BytesIO(content)) as image:
        image.draft("L", (1, 1))
        image.load()


def measure_import():
    for name, statement in {"import core": "pass", "import core and load the operations": "core.read_file"}.items():
        command = [sys.executable, "-c", _IMPORT_SCRIPT.format(statement=statement)]
        times = [float(subprocess.check_output(command)) for _ in range(9)]
        yield Measurement(name, statistics.median(times) * 1e3, "ms")


def measure_facade(directory):
    path = directory / "small.txt"  # Its syntax is not checked.
    content = corpus.insert_markers(corpus.make_source_text(10_000))

    def run_read(_round_index):
        assert core.read_file(path).data["size"] == 4096

    def run_edit(round_index):
        assert not core.edit_file(path, corpus.make_marker_edits(round_index)).failed

    path.write_bytes(content[:4096])
    [read_ms] = _measure_medians_ms(5000, run_read)
    yield Measurement("facade: read 4 KB", read_ms * 1e3, "µs")

    path.write_bytes(content)
    edit_ms, write_ms = _measure_medians_ms(500, run_edit, partial(_write_atomically, directory / "baseline", content))
    yield Measurement("facade: edit 10 KB", edit_ms, "ms")
    yield Measurement("atomic write of 10 KB with fsync, without this library", write_ms, "ms")


def measure_transport():
    content = corpus.make_source_text(MB).decode()
    ping_times = []
    rejection_times = []
    with StdioClient(SERVER_COMMAND) as client:
        for _ in range(500):
            client.send_request("ping")
            ping_times.append(client.elapsed_seconds)
        for _ in range(20):
            # The `host` argument is invalid, so the call fails before any file access.
            assert client.call_tool("write_file", path="x", content=content, host="")["isError"]
            rejection_times.append(client.elapsed_seconds)
    yield Measurement("stdio: ping, handled by the MCP SDK alone", statistics.median(ping_times) * 1e3, "ms")
    yield Measurement(
        "stdio: 1 MB write rejected for an invalid argument", statistics.median(rejection_times) * 1e3, "ms"
    )


def measure_image_decoding():
    for image_format, size_mb in {"PNG": 3, "JPEG": 2.5}.items():
        content = corpus.make_photo(image_format, size_mb * MB)
        [decode_ms] = _measure_medians_ms(11, partial(_decode_image, content))
        yield Measurement(f"Pillow: fastest decoding of the {size_mb} MB {image_format}", decode_ms, "ms")


def measure_range_read_memory(directory):
    path = directory / "large.log"
    chunk = corpus.make_log_text(10 * MB)
    with path.open("wb") as file:
        file.writelines([chunk] * 100)
    with StdioClient(SERVER_COMMAND) as client:
        idle_bytes = get_memory_bytes(client.process.pid, "VmRSS")
        for unit, offset in {"lines": 6_000_000, "chars": 500 * MB}.items():
            for direction in ("forward", "backward"):
                result = client.call_tool("read_file", path=str(path), type=unit, offset=offset, direction=direction)
                assert parse_successful_reply(result)["content"].encode() in chunk * 2
        peak_bytes = get_memory_bytes(client.process.pid, "VmHWM")
    path.unlink()
    yield Measurement("memory growth for four range reads of a 1 GB log", (peak_bytes - idle_bytes) / MB, "MB")


def iter_results(directory):
    """Yield every Measurement."""
    yield from measure_import()
    yield from measure_facade(directory)
    yield from measure_transport()
    yield from measure_image_decoding()
    yield from measure_range_read_memory(directory)
