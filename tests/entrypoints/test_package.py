"""Installation and import of the package, its facade, and its in-memory fake."""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from mcp_server_fs import Options, core
from mcp_server_fs.testing import memory_service
from tests.support.clients import StdioClient, parse_reply
from tests.support.external_programs import require_program, run_program
from tests.support.files import create_files, snapshot_directory
from tests.support.git import run_git
from tests.support.images import make_image
from tests.support.platforms import IS_WINDOWS
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch

BASE_INSTALL_SCRIPT = """
import importlib.util, os, sys
from mcp_server_fs import core

assert not any(map(importlib.util.find_spec, ["fastmcp", "mcp", "pydantic", "dotenv", "re2", "domain", "adapters"]))
assert os.path.exists(os.path.join(os.path.dirname(core.__file__), "py.typed"))
assert core.write_file("a.txt", "one\\n").data["success"]
assert core.edit_file("a.txt", [{"oldText": "one", "newText": "1"}]).data["success"]
assert core.insert_file("a.txt", "2\\n", at_end=True).data["success"]
assert core.apply_patch("*** Begin Patch\\n*** Update File: a.txt\\n+3\\n*** End Patch").data["success"]
assert core.read_file("a.txt").data["content"] == "1\\n2\\n3\\n"
assert core.read_image("a.png").info.width == 40
assert "[search]" in core.search_text(".", "1").data["message"]
"""


@pytest.fixture(scope="module")
def source_repository(request, tmp_path_factory):
    """A git repository with a copy of the packaged files, including their uncommitted changes."""
    require_program("uv")
    project_root = request.config.rootpath
    repository = tmp_path_factory.mktemp("repository")
    for name in ("domain", "application", "adapters", "entrypoints"):
        shutil.copytree(project_root / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(project_root / name, repository)
    run_git(repository, "init")
    run_git(repository, "add", ".")
    run_git(repository, "commit", "-m", "Add the sources")
    return repository


def install_in_virtualenv(virtualenv_directory, requirement):
    """Create a virtual environment, install requirement in it, and return its `bin` directory."""
    run_program("uv", "venv", "--python", sys.executable, virtualenv_directory)
    run_program("uv", "pip", "install", "--python", virtualenv_directory, requirement)
    return virtualenv_directory / ("Scripts" if IS_WINDOWS else "bin")


def test_wheel_without_extras_runs_core_operations_and_names_missing_extras(
    source_repository, working_directory, tmp_path
):
    run_program("uv", "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", source_repository)
    bin_directory = install_in_virtualenv(tmp_path / "base", next((tmp_path / "dist").glob("*.whl")))
    create_files(working_directory, {"a.png": make_image("PNG")})
    run_program(bin_directory / "python", "-c", BASE_INSTALL_SCRIPT)
    process = subprocess.run([bin_directory / "mcp-server-fs"], input="", capture_output=True, text=True)
    [error_line] = process.stderr.splitlines()
    assert process.returncode == 1
    assert "[mcp]" in error_line


def test_install_from_git_url_with_mcp_extra_starts_server(source_repository, working_directory, tmp_path):
    bin_directory = install_in_virtualenv(tmp_path / "full", f"ai-device-fs[mcp] @ git+{source_repository.as_uri()}")
    create_files(working_directory, {"a": "text", "email.py": "raise SystemExit"})
    with StdioClient([bin_directory / "mcp-server-fs", "--transport", "stdio"]) as client:
        assert parse_reply(client.call_tool("search_text", path=".", pattern="text"))["matches"] == {"a": ["1:text"]}


def test_importing_core_has_no_side_effects_and_imports_no_dependencies(working_directory):
    create_files(working_directory, {".env": "FROM_ENV_FILE=1"})
    script = "import os, sys; from mcp_server_fs.core import *; print(*sys.modules, *os.environ)"
    env = dict.fromkeys(["HOME", "TMPDIR", "XDG_STATE_HOME", "MCP_STATE_DIR"], str(working_directory))
    env["SYSTEMROOT"] = os.environ.get("SYSTEMROOT", "")  # Python cannot start without it on Windows
    printed_names = set(run_program(sys.executable, "-c", script, env=env).split())
    assert "mcp_server_fs.application" in printed_names
    assert "FROM_ENV_FILE" not in printed_names
    assert not printed_names & {"PIL", "dependency_injector", "fastmcp", "dotenv", "re2", "tempfile"}
    assert list(snapshot_directory(working_directory)) == [".env"]


def test_facade_functions_results_and_errors_are_picklable_in_process_pool(working_directory):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert isinstance(pool.submit(core.write_file, working_directory / "a", "x").result(), core.FileResult)
        error = pool.submit(core.read_image, working_directory / "a").exception()
    assert pickle.loads(pickle.dumps(error)).code == "IMAGE_INVALID"


def test_facade_does_not_expose_undo():
    assert not hasattr(core, "undo")


def test_memory_service_performs_no_disk_io():
    def run_operations():
        service = memory_service({"a.txt": "old\n" * 9000, "a.png": make_image("PNG")}, Options(history_days=1))
        reply = assert_success(service.edit_file("a.txt", make_edits("old", "new", replaceAll=True), include_diff=True))
        assert_success(service.read_file(reply["diff"]["temp_file"]))
        assert_success(service.undo(reply["change_id"]))
        assert_success(service.apply_patch(make_patch("*** Delete File: a.txt", "*** Add File: ~/b", "+b")))
        assert_success(service.search_text("/", "b"))
        service.read_image("a.png", max_dimension=5)

    run_operations()  # Complete the lazy imports, which read the disk.
    io_events = []
    audited_thread_ids = {threading.get_ident()}

    def record_io_event(event, _arguments):
        if threading.get_ident() in audited_thread_ids and event.startswith(("open", "os.", "fcntl")):
            io_events.append(event)

    sys.addaudithook(record_io_event)
    run_operations()
    os.listdir()  # This shows that the hook records events.
    audited_thread_ids.clear()  # An audit hook cannot be removed.
    assert io_events == ["os.listdir"]


def test_memory_filesystem_injects_faults_until_clear_faults():
    service = memory_service({"a": "old", "unreadable/b": "b"})
    service.fs.deny("unreadable")
    service.fs.fill_disk()
    assert get_error_kind(service.read_file("unreadable/b")) == "permission_denied"
    assert get_error_kind(service.write_file("a", "new")) == "no_space"
    assert service.fs.snapshot() == {"/a": b"old", "/unreadable/b": b"b"}
    service.fs.clear_faults()
    assert_success(service.write_file("a", "new"))
