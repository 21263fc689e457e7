"""A guard protects what its author meant, or the service refuses to start."""

import os

import pytest

from mcp_server_fs import Options
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.files import create_files
from tests.support.results import assert_success, get_error_details, get_error_kind


def make_filesystem():
    fs = MemoryFileSystem(
        {"/home/user/.ssh/key": "secret", "/srv/app[1]/secrets/key": "secret", "/srv/app[1]/open": ""}
    )
    fs.symlink("/srv/app[1]", "/alias")
    fs.symlink("secrets", "/srv/app[1]/config")
    return fs


@pytest.mark.parametrize(
    "rule",
    [
        "/secrets",
        "/secrets/*",
        "/alias/secrets",
        "/alias/secrets/k*",
        "./secrets/",
        "../../alias/secrets",
        "config/key",
        "secrets\\key",
        ".env, secrets",
        "'secrets'",
        "\u201csecrets\u201d",
        "{/secrets,/other}",
        "{other, /alias/secrets}/key",
    ],
)
def test_deny_rule_protects_intended_file_and_no_other(rule):
    service = memory_service(make_filesystem(), Options(roots=["/alias"], deny=[rule]))
    assert get_error_kind(service.read_file("secrets/key")) == "denied"
    assert get_error_kind(service.read_file("config/key")) == "denied"
    assert assert_success(service.search_files(".", "key"))["files"] == []
    assert_success(service.read_file("open"))


@pytest.mark.parametrize("rule", ["~/.ssh", "~/.ssh/*", "~/.ssh/**", "{~/.ssh,~/.aws}"])
@pytest.mark.parametrize("extra_files", [{}, {"~/other": ""}, {"~/.ssh/key": "", "~/.mcp-server-fs": None}], ids=str)
def test_deny_rule_with_tilde_protects_home_directory(rule, extra_files):
    fs = make_filesystem()
    fs.seed({f"./{path}": content for path, content in extra_files.items()})
    service = memory_service(fs, Options(deny=[rule]))
    assert get_error_kind(service.read_file("/home/user/.ssh/key")) == "denied"


def test_deny_rule_with_leading_slash_and_no_root_protects_top_of_working_directory(
    make_disk_service, working_directory
):
    create_files(working_directory, {"secrets/key": "secret", "nested/secrets/key": "text"})
    service = make_disk_service(deny=["/secrets"])
    assert get_error_kind(service.read_file("secrets/key")) == "denied"
    assert_success(service.read_file("nested/secrets/key"))


@pytest.mark.parametrize(
    "rule", ["$HOME/.ssh", "${HOME}/.ssh", "%USERPROFILE%\\.ssh", "!public", "*/../key", "file:///srv", "{a,$HOME/b}"]
)
def test_deny_rule_that_would_protect_nothing_is_rejected(rule):
    with pytest.raises(ValueError, match="would match nothing"):
        memory_service(options=Options(deny=[rule]))


@pytest.mark.parametrize("name", ["a.mcp-fs-1.pem", ".mcp-fs-1.pem"])
def test_delete_of_directory_with_denied_file_that_resembles_temp_file_is_refused(name):
    service = memory_service({f"/d/{name}": "secret"}, Options(deny=["*.pem"]))
    assert get_error_kind(service.delete_file("/d", recursive=True, permanent=True)) == "denied"


@pytest.mark.parametrize("tool", ["delete_file", "move_file"])
def test_error_names_no_path_inside_denied_directory(tool):
    service = memory_service({"/d/private/customer/a": "x"}, Options(deny=["private"], history_days=1))
    service.fs.mount("/other")
    service.fs.deny("/d/private/customer")
    arguments = (
        {"path": "/d", "recursive": True} if tool == "delete_file" else {"source": "/d", "destination": "/other/d"}
    )
    details = get_error_details(service.call(tool, arguments))
    assert details["kind"] == "denied"
    assert "private" not in str(details)


def test_missing_root_is_confined_never_created_and_served_when_it_appears(make_disk_service, working_directory):
    create_files(working_directory, {"present": None, "outside": "x"})
    drive = working_directory / "media/drive"
    service = make_disk_service(roots=["present", drive])
    assert get_error_kind(service.read_file("../outside")) == "outside_roots"
    assert get_error_kind(service.write_file(drive / "a", "x")) == "not_found"
    assert not os.path.exists("media")
    create_files(drive, {"a": "text"})
    assert assert_success(service.read_file(drive / "a"))["content"] == "text"
