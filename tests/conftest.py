"""Fixtures and Hypothesis settings that all tests share."""

import dataclasses
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mcp_server_fs import Options, create_service
from tests.support.platforms import HAS_SYMLINKS, NO_SYMLINKS_REASON

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PROPERTY_EXAMPLES", 200)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    """Isolate the tests and their subprocesses from the user's settings, state directory and git configuration."""
    with pytest.MonkeyPatch.context() as monkeypatch, tempfile.TemporaryDirectory() as directory:
        for name in list(os.environ):
            if name.startswith(("MCP_", "FASTMCP_", "GIT_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("XDG_STATE_HOME", directory)
        monkeypatch.setenv("MCP_STATE_DIR", f"{directory}/state")
        monkeypatch.setenv("MCP_TEMP_DIR", f"{directory}/diffs")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        monkeypatch.setenv("LOCALAPPDATA", directory)
        yield


@pytest.fixture(autouse=True)
def skip_on_unsupported_symlink(request, monkeypatch):
    """Where symlinks cannot be created, skip a test at the point where it creates one."""
    if not HAS_SYMLINKS:
        if "tmp_path" in request.fixturenames:
            request.getfixturevalue("tmp_path")  # pytest tries to create a symlink to it
        for owner, name in ((os, "symlink"), (Path, "symlink_to")):
            monkeypatch.setattr(owner, name, lambda *_, **__: pytest.skip(NO_SYMLINKS_REASON))


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty directory named `work` on the real disk, which is the current directory during the test."""
    directory = tmp_path.resolve() / "work"
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def state_directory(working_directory):
    """The default state directory of make_disk_service. It does not exist until a service creates it."""
    return working_directory.parent / "state"


@pytest.fixture
def disk_options(working_directory, state_directory):
    """The Options of a service on the real disk, with history enabled."""
    return Options(state_dir=state_directory, temp_dir=working_directory.parent / "diffs", history_days=7)


@pytest.fixture
def make_disk_service(disk_options):
    """A factory of services on the real disk, with history enabled. Its keyword arguments are fields of Options."""

    def make_service(**options):
        return create_service(dataclasses.replace(disk_options, **options))

    return make_service


@pytest.fixture
def service(make_disk_service):
    """A service on the real disk, with history enabled and no roots."""
    return make_disk_service()


@pytest.fixture
def world_writable_directory():
    """An empty directory that every user can traverse and write to."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory).resolve()
