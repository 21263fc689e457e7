"""The macOS adapter's own logic, on any POSIX disk. A table in the test's directory declares the firmlink."""

import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.container import Container
from tests.support.files import create_files
from tests.support.results import assert_success, get_error_kind, make_patch

fcntl = pytest.importorskip("fcntl", reason="Windows cannot import the POSIX adapter")

F_FULLFSYNC = 51


@pytest.fixture
def service(working_directory, state_directory):
    """A service that denies Users/secret by its absolute path. Data/Users is the other path of Users."""
    from mcp_server_fs.adapters.disk.macos import MacosFileSystem

    table = f"{working_directory}/Users\tUsers\n"
    for directory in ("Users", "Data/Users"):
        create_files(working_directory / directory, {"secret": "secret", "notes": directory})
    create_files(working_directory, {"firmlinks": table})
    return Container(
        options=Options(deny=[f"{working_directory}/Users/secret"], state_dir=state_directory, history_days=1),
        filesystem=MacosFileSystem(f"{working_directory}/firmlinks", f"{working_directory}/Data"),
    ).service()


@pytest.mark.parametrize("path", ["Data/Users/secret", "Data/../Data/Users/secret"])
def test_read_file_through_data_volume_is_denied_by_absolute_glob(service, path):
    assert get_error_kind(service.read_file(path)) == "denied"


def test_read_file_through_data_volume_resolves_to_firmlink(service):
    assert assert_success(service.read_file("Data/Users/notes"))["content"] == "Users"


def test_search_files_does_not_enter_firmlinked_directory_of_data_volume(service):
    assert assert_success(service.search_files("Data", "**/secret"))["files"] == []


def test_apply_patch_flushes_device_as_often_for_100_files_as_for_2(service, working_directory, monkeypatch):
    create_files(working_directory, {f"file{index}": "0\n" for index in range(100)})
    commands = []
    original_fcntl = fcntl.fcntl

    def record_command(descriptor, command, *arguments):
        commands.append(command)
        return os.fsync(descriptor) if command == F_FULLFSYNC else original_fcntl(descriptor, command, *arguments)

    def count_flushes(file_count):
        commands.clear()
        patch = make_patch(*(f"*** Update File: file{index}\n+1\n 0" for index in range(file_count)))
        assert_success(service.apply_patch(patch))
        return commands.count(F_FULLFSYNC)

    monkeypatch.setattr(fcntl, "fcntl", record_command)
    count_flushes(2)  # it creates the state directory
    assert count_flushes(100) == count_flushes(2) == 7
