"""When the Linux adapter calls openat2, and when it must not."""

import os
import subprocess
import sys

import pytest
from pyfakefs.fake_filesystem_unittest import Patcher

from mcp_server_fs.adapters.disk import DiskFileSystem
from mcp_server_fs.domain.ports import NEW_FILE
from tests.support.platforms import requires_openat2

pytestmark = requires_openat2

# Like the filters of Android and systemd, this one kills the process for system call 437.
KILLING_FILTER_SCRIPT = """
import ctypes, struct
instructions = [(0x20, 0, 0, 0), (0x15, 0, 1, 437), (0x06, 0, 0, 0x80000000), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert prctl(22, ctypes.c_ulong(2), struct.pack("HP", len(instructions), ctypes.addressof(code))) == 0

from mcp_server_fs import core
from mcp_server_fs.adapters.disk import linux
linux._CONTAINER_MARKERS = ()
core.write_file("a.txt", "text")
print(core.read_file("a.txt").data["content"])
"""


def test_service_works_under_seccomp_filter_that_kills_for_openat2(working_directory):
    process = subprocess.run([sys.executable, "-c", KILLING_FILTER_SCRIPT], capture_output=True, text=True)
    assert process.stdout == "text\n", process


def test_service_works_in_python_built_without_ctypes(working_directory):
    script = (
        "import sys; sys.modules['_ctypes'] = None; from mcp_server_fs import core; "
        "core.write_file('a.txt', 'text'); print(core.read_file('a.txt').data['content'])"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "text\n", process


def test_adapter_that_predates_pyfakefs_does_not_reach_real_disk(working_directory):
    fs = DiskFileSystem()
    assert fs.stat(str(working_directory))
    with Patcher() as patcher:
        patcher.fs.create_dir(working_directory)
        fs.create_file(f"{working_directory}/a", [b"x"], NEW_FILE)
        assert fs.stat(f"{working_directory}/a").size == 1
    assert os.listdir(working_directory) == []


def test_path_with_nul_does_not_open_its_prefix(working_directory):
    (working_directory / "a").write_bytes(b"x")
    with pytest.raises(ValueError, match="null"):
        DiskFileSystem().stat(f"{working_directory}/a\0b")


def test_path_longer_than_path_max_is_opened_by_components(working_directory, monkeypatch):
    name = "d" * 200
    for _ in range(25):
        os.mkdir(name)
        monkeypatch.chdir(name)
    open("a", "w").close()
    assert DiskFileSystem().stat(f"{working_directory}/{f'{name}/' * 25}a").kind == "file"


def test_descriptor_is_not_inherited(working_directory):
    descriptor = DiskFileSystem()._open_directory(str(working_directory))
    try:
        assert not os.get_inheritable(descriptor)
    finally:
        os.close(descriptor)
