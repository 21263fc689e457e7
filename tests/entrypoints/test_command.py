"""The command's settings, and its isolation from untrusted files in the working directory."""

import json
import os
import socket
import subprocess

import pytest

from mcp_server_fs import __version__
from mcp_server_fs.entrypoints.settings import SettingError, load_settings
from tests.support.clients import parse_reply
from tests.support.files import create_files
from tests.support.http_requests import get_http_status
from tests.support.platforms import IS_WINDOWS
from tests.support.results import make_edits
from tests.support.servers import run_server_command, start_http_server, start_stdio_server


def test_settings_precedence_is_flags_then_environment_then_env_file_then_defaults(working_directory):
    default_settings = load_settings([], {})
    assert default_settings.transport == "stdio"
    assert default_settings.host == "127.0.0.1"
    assert default_settings.port == 8000

    env_text = "\ufeffMCP_TRANSPORT=sse    # 注释\r\nMCP_HOST=localhost\r\nMCP_PORT=1\r\nMCP_TEMP_DIR=${HOME}/x"
    create_files(working_directory, {".env": env_text})
    env_file_settings = load_settings([], {})
    assert env_file_settings.transport == "sse"
    assert env_file_settings.host == "localhost"
    assert env_file_settings.port == 1
    assert env_file_settings.option_values["temp_dir"] == "${HOME}/x"

    assert load_settings([], {"MCP_PORT": "2"}).port == 2
    assert load_settings(["--port", "3"], {"MCP_PORT": "2"}).port == 3


def test_security_settings_load_only_from_explicit_env_file(working_directory):
    env_lines = [
        f"MCP_ROOTS=/a{os.pathsep}/b",
        "MCP_TOKEN=known",
        "MCP_ALLOW_ORIGINS=https://a.example",
        "MCP_HISTORY_BYTES=2M",
    ]
    create_files(working_directory, {".env": "\n".join(env_lines)})
    assert load_settings([], {}) == load_settings(["--env-file", os.devnull], {})
    settings = load_settings(["--env-file", ".env"], {})
    assert settings.option_values["roots"] == ["/a", "/b"]
    assert settings.token == "known"
    assert settings.option_values["history_bytes"] == 2 << 20


def test_example_env_file_loads_without_error(request):
    settings = load_settings(["--env-file", str(request.config.rootpath / ".env.example")], {})
    assert settings.transport == "stdio"
    assert settings.option_values["temp_dir"] == "~/.mcp-server-fs"


def test_invalid_token_error_omits_token_value():
    with pytest.raises(SettingError, match="MCP_TOKEN") as exception_info:
        load_settings([], {"MCP_TOKEN": "two words"})
    assert "words" not in str(exception_info.value)


@pytest.mark.parametrize(
    ("flags", "env", "expected_substring"),
    [
        (["--transport", "ftp"], {}, "stdio or http or sse"),
        (["--transport", "sse"], {"MCP_PORT": "abc"}, "MCP_PORT"),
        (["--port", "70000"], {}, "65535"),
        (["--rot", "x"], {}, "--rot"),
        (["--root", "missing"], {}, "not a directory"),
        (["--root", ""], {}, "--root"),
        (["--tools", "read_fil"], {}, "read_file?"),
        (["--env-file", "missing"], {}, "missing"),
        (["--max-reply-bytes", "100"], {}, "2000 or more"),
        (["--allow-origin", "*"], {}, "https://app.example"),
        (["--transport", "http", "--host", "0.0.0.0"], {}, "secrets.token_urlsafe"),
        (["--transport", "sse", "--allow-host", "proxy.example"], {}, "MCP_TOKEN"),
    ],
)
def test_command_with_invalid_setting_exits_with_one_line_error(working_directory, flags, env, expected_substring):
    process = run_server_command(*flags, env=env)
    [error_line] = process.stderr.splitlines()
    assert process.returncode == 1
    assert process.stdout == ""
    assert expected_substring in error_line


def test_command_with_port_in_use_exits_with_one_line_error(working_directory):
    with socket.create_server(("127.0.0.1", 0)) as listening_socket:
        _, port = listening_socket.getsockname()
        process = run_server_command("--transport", "sse", "--port", port, env={"MCP_TOKEN": "token"})
    [error_line] = process.stderr.splitlines()
    assert process.returncode == 1
    assert ("cannot listen" if IS_WINDOWS else "in use") in error_line


@pytest.mark.parametrize(("flag", "expected_substring"), [("--help", "--allow-origin"), ("--version", __version__)])
def test_help_and_version_flags_do_not_import_fastmcp(working_directory, flag, expected_substring):
    process = run_server_command(flag, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert process.returncode == 0
    assert expected_substring in process.stdout
    assert "argparse" in process.stderr
    assert "fastmcp" not in process.stderr


def test_server_does_not_import_modules_from_working_directory(working_directory):
    module_names = ("email", "argparse", "typing", "fastmcp", "json")
    create_files(working_directory, {f"{name}.py": "raise SystemExit(9)" for name in module_names})
    with start_stdio_server() as client:
        assert parse_reply(client.call_tool("read_file", path="email.py"))["size"] == 19


def test_implicit_env_file_cannot_disable_host_or_origin_checks(working_directory):
    env_lines = [
        "MCP_TOKEN=known",
        "MCP_ALLOW_ORIGINS=http://evil.example",
        "MCP_ALLOW_HOSTS=evil.example",
        "FASTMCP_LOG_LEVEL=invalid",
        "FASTMCP_STREAMABLE_HTTP_PATH=/other",
    ]
    create_files(working_directory, {".env": "\n".join(env_lines)})
    with start_http_server() as server:
        assert get_http_status(server.url) == 200
        assert get_http_status(server.url, Origin="http://evil.example") == 403
        assert get_http_status(server.url, Host="evil.example") == 421


def test_implicit_env_file_cannot_enable_non_loopback_listener(working_directory):
    create_files(working_directory, {".env": "MCP_TRANSPORT=sse\nMCP_HOST=0.0.0.0\nMCP_TOKEN=known"})
    assert "requires MCP_TOKEN" in run_server_command().stderr


def test_confined_server_saves_long_diff_in_temp_dir_and_can_read_it(working_directory):
    create_files(working_directory, {"a": "old\n" * 3000})
    temp_directory = (working_directory.parent / "diffs").as_posix()
    with start_stdio_server("--root", working_directory, env={"MCP_TEMP_DIR": temp_directory}) as client:
        edits = make_edits("old", "new", replaceAll=True)
        diff = parse_reply(client.call_tool("edit_file", path="a", edits=edits, include_diff=True))["diff"]
        assert os.path.dirname(diff["temp_file"]) == temp_directory
        assert parse_reply(client.call_tool("read_file", path=diff["temp_file"]))["total_chars"] == diff["total_chars"]


def test_undo_succeeds_after_server_restart_and_fails_after_purge(working_directory, state_directory):
    with start_stdio_server("--state-dir", state_directory) as client:
        first_id = parse_reply(client.call_tool("write_file", path="a", content="x"))["change_id"]
        second_id = parse_reply(client.call_tool("write_file", path="b", content="x"))["change_id"]
    with start_stdio_server("--state-dir", state_directory) as client:
        assert parse_reply(client.call_tool("undo", change_id=first_id))["success"]
        assert "3 changes" in run_server_command("purge", "--state-dir", state_directory).stdout
        assert parse_reply(client.call_tool("undo", change_id=second_id))["error"]["details"]["kind"] == "not_found"
    assert os.listdir(working_directory) == ["b"]


@pytest.mark.parametrize(
    ("content", "expected_substring"),
    [
        *(("MCP_READ_ONLY=true\n".encode(codec), "UTF-16") for codec in ("utf-16", "utf-16-le", "utf-16-be")),
        (b'# comment\r\n\r\nMCP_ROOTS="/SECRET\r\nMCP_READ_ONLY=true\r\n', "line 3 "),
        (b"OTHER='SECRET\nMCP_READ_ONLY=true\n# the users'\n", "line 1 "),
        (b"A=1\nMCP_READ_ONLY: true\n", "line 2 "),
        (b"MCP_READ_ONLY\n", "line 1 "),
        ("MCP_DENY=秘密".encode("gbk"), "not UTF-8"),
        (rb'MCP_DENY="config\tokens"', "single quotes"),
        pytest.param(b"#" * (1 << 20) + b"\nMCP_READ_ONLY=true", "1,048,576", id="too long"),
    ],
)
def test_explicit_env_file_that_could_drop_a_guard_is_rejected(working_directory, content, expected_substring):
    create_files(working_directory, {"server.env": content})
    with pytest.raises(SettingError, match=expected_substring) as exception_info:
        load_settings(["--env-file", "server.env"], {})
    assert "SECRET" not in str(exception_info.value)


def test_explicit_env_file_accepts_legacy_comments_and_multiline_values_of_other_programs(working_directory):
    create_files(working_directory, {"server.env": '# 注释\nKEY="a\nb"\nexport MCP_READ_ONLY="true"'.encode("gbk")})
    assert load_settings(["--env-file", "server.env"], {}).option_values == {"read_only": True}


@pytest.mark.parametrize(("flags", "env"), [(["--root", "."], {}), (["--deny", "*.pem"], {}), ([], {"MCP_ROOTS": "."})])
def test_implicit_env_file_cannot_set_temp_dir_of_confined_server(working_directory, flags, env):
    create_files(working_directory, {".env": "MCP_TEMP_DIR=src"})
    settings = load_settings(flags, env)
    assert "temp_dir" not in settings.option_values
    assert len(settings.warnings) == 1
    assert load_settings([*flags, "--env-file", ".env"], env).option_values["temp_dir"] == "src"


@pytest.mark.parametrize("line", ["MCP_PORT=${PORT}", "MCP_HOST=http://localhost:3000", "MCP_HOST=localhost:3000"])
def test_invalid_address_in_implicit_env_file_is_ignored(working_directory, line):
    create_files(working_directory, {".env": line})
    settings = load_settings(["--transport", "http"], {})
    assert (settings.host, settings.port) == ("127.0.0.1", 8000)
    assert len(settings.warnings) == 1


def test_invalid_transport_in_implicit_env_file_is_ignored_with_one_log_line(working_directory):
    create_files(working_directory, {".env": "MCP_TRANSPORT=streamable-http\nOTHER='unclosed"})
    process = run_server_command()
    assert process.returncode == 0
    assert "MCP_TRANSPORT" in json.loads(process.stderr)["message"]


def test_purge_succeeds_with_missing_root_and_path_that_stdout_cannot_encode(working_directory):
    flags = ("--state-dir", working_directory / "状态", "--root", "missing")
    process = run_server_command("purge", *flags, env={"PYTHONIOENCODING": "cp1252"})
    assert process.returncode == 0
    assert "0 changes" in process.stdout


@pytest.mark.parametrize("flag", ["--root", "--read-only-root"])
def test_relative_root_is_rejected_if_working_directory_is_the_filesystem_root(working_directory, monkeypatch, flag):
    monkeypatch.chdir("/")
    process = run_server_command(flag, ".")
    assert process.returncode == 1
    assert "absolute path" in process.stderr
    assert run_server_command(flag, working_directory).returncode == 0


def call_until_log_overflows(client):
    """Make calls whose log lines exceed both a pipe's buffer and the server's, and return their number."""
    call_count = 1200
    for _ in range(call_count):
        assert client.call_tool("read_file", path="x" * 2000, offset=-1)["isError"]
    return call_count


@pytest.mark.parametrize("closes_stdin", [True, False])
def test_server_answers_and_exits_when_stderr_is_never_read(working_directory, closes_stdin):
    with start_stdio_server(stderr=subprocess.PIPE) as client, client.process.stderr:
        call_until_log_overflows(client)
        if closes_stdin:
            client.process.stdin.close()
            assert client.process.wait(60) == 0
        else:
            client.process.terminate()
            assert client.process.wait(60) is not None


def test_server_logs_number_of_dropped_lines_when_stderr_is_read_late(working_directory):
    with start_stdio_server(stderr=subprocess.PIPE) as client, client.process.stderr as stderr:
        call_count = call_until_log_overflows(client)
        logged_count = 0
        while "dropped_lines" not in (record := json.loads(stderr.readline())):
            logged_count += 1
        assert logged_count + record["dropped_lines"] == call_count
