"""Host, Origin, authentication and size checks on both HTTP transports, with servers started on loopback."""

import json
import os
import socket
from urllib.parse import urljoin, urlsplit

import pytest

from mcp_server_fs.entrypoints.server import listener
from mcp_server_fs.entrypoints.settings import SettingError, Settings
from tests.support.clients import HttpClient, parse_reply, parse_successful_reply
from tests.support.fastmcp_sessions import run_client_session
from tests.support.http_load import run_load_test
from tests.support.http_requests import get_http_status, send_request
from tests.support.platforms import requires_linux
from tests.support.servers import start_http_server
from tests.support.users import requires_root, run_as_unprivileged_user

TOKEN = "a-token-of-these-tests"
AUTHORIZATION_HEADER = {"Authorization": f"Bearer {TOKEN}"}
ALLOWED_ORIGIN = "https://app.example"
OVERSIZED_CONTENT_LENGTH = str(65 << 20)


@pytest.fixture(scope="module", params=["http", "sse"])
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def tokenless_server(transport):
    """A server that authenticates a client by the user who owns its socket."""
    with start_http_server("--allow-origin", ALLOWED_ORIGIN, transport=transport) as server:
        yield server


@pytest.fixture(scope="module")
def token_server(transport):
    """A server that requires TOKEN, and also accepts the host name files.example."""
    flags = ("--allow-origin", ALLOWED_ORIGIN, "--allow-host", "files.example", "--log-level", "debug")
    with start_http_server(*flags, transport=transport, env={"MCP_TOKEN": TOKEN}) as server:
        yield server


def test_tokenless_server_listens_on_loopback_and_accepts_same_user(tokenless_server):
    url_parts = urlsplit(tokenless_server.url)
    assert url_parts.hostname == "127.0.0.1"
    assert get_http_status(tokenless_server.url) == 200
    assert get_http_status(tokenless_server.url, Host=f"localhost:{url_parts.port}") == 200


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "", "0.0.0.0"])
def test_request_with_unlisted_host_returns_421(tokenless_server, token_server, host):
    assert get_http_status(tokenless_server.url, Host=host) == 421
    assert get_http_status(token_server.url, Host=host, **AUTHORIZATION_HEADER) == 421


@pytest.mark.parametrize(
    "origin", ["https://evil.example", "null", f"{ALLOWED_ORIGIN}.evil.example", "http://app.example", ""]
)
def test_request_with_unlisted_origin_returns_403(tokenless_server, token_server, origin):
    assert get_http_status(tokenless_server.url, Origin=origin) == 403
    assert get_http_status(token_server.url, Origin=origin, **AUTHORIZATION_HEADER) == 403
    assert get_http_status(tokenless_server.url, "OPTIONS", Origin=origin, Access_Control_Request_Method="POST") == 403


def test_loopback_origin_on_other_port_is_accepted_only_with_token(tokenless_server, token_server):
    assert get_http_status(tokenless_server.url, Origin="http://localhost:3000") == 403
    assert get_http_status(token_server.url, Origin="http://localhost:3000", **AUTHORIZATION_HEADER) == 200


def test_preflight_and_request_from_allowed_origin_receive_cors_header(token_server):
    preflight_response = send_request(
        token_server.url,
        "OPTIONS",
        Origin=ALLOWED_ORIGIN,
        Access_Control_Request_Method="POST",
        Access_Control_Request_Headers="authorization",
    )
    session_response = send_request(token_server.url, Origin=ALLOWED_ORIGIN, **AUTHORIZATION_HEADER)
    for response in (preflight_response, session_response):
        assert response.status == 200
        assert response.headers["Access-Control-Allow-Origin"] == ALLOWED_ORIGIN


def test_request_with_allowed_proxy_host_returns_200(token_server):
    proxy_headers = {"Host": "files.example", "Origin": "https://files.example"}
    assert get_http_status(token_server.url, **proxy_headers, **AUTHORIZATION_HEADER) == 200


@pytest.mark.parametrize(
    "authorization", ["", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"]
)
def test_request_without_valid_token_returns_401(token_server, authorization):
    response = send_request(token_server.url, Authorization=authorization)
    assert response.status == 401
    assert response.headers["WWW-Authenticate"] == "Bearer"
    assert get_http_status(urljoin(token_server.url, "/messages/"), "POST", Authorization=authorization) == 401


def test_client_with_valid_token_succeeds_and_token_is_not_logged(token_server):
    result = run_client_session(
        token_server.url, lambda client: client.call_tool_mcp("read_file", {"path": __file__}), auth=TOKEN
    )
    assert parse_reply(result)["content"].startswith(f'"""{__doc__}')
    assert get_http_status(token_server.url, Authorization=f"Bearer {TOKEN}x") == 401
    assert TOKEN not in str(token_server.read_log())


@requires_root
def test_other_user_is_rejected_without_token_even_with_forwarded_headers(tokenless_server, token_server):
    def get_status_as_other_user(url, **headers):
        return run_as_unprivileged_user(lambda _service: get_http_status(url, **headers))

    assert get_status_as_other_user(tokenless_server.url) == 403
    assert get_status_as_other_user(tokenless_server.url, X_Forwarded_For="127.0.0.1", X_Forwarded_Port="1") == 403
    assert get_status_as_other_user(token_server.url, **AUTHORIZATION_HEADER) == 200


def test_listener_requires_token_when_peer_credentials_are_unsupported(monkeypatch):
    monkeypatch.setattr(listener, "supports_peer_credentials", lambda: False)
    with pytest.raises(SettingError, match=r"MCP_TOKEN.*token_urlsafe"):
        listener.open_listener(Settings(port=0))
    with listener.open_listener(Settings(port=0, token=TOKEN)) as listening_socket:
        assert isinstance(listening_socket, socket.socket)


def test_health_endpoint_returns_only_status_without_token(token_server):
    response = send_request(urljoin(token_server.url, "/health"))
    assert response.status == 200
    assert json.loads(response.text) == {"status": "ok"}
    assert response.headers["Server"] is None


def test_request_over_size_limit_returns_413_before_body_is_read(tokenless_server):
    response = send_request(tokenless_server.url, "POST", Content_Length=OVERSIZED_CONTENT_LENGTH)
    assert response.status == 413
    assert "MiB" in response.text


def test_request_just_under_reported_size_limit_succeeds(working_directory):
    with start_http_server() as server, HttpClient(server.url) as client:
        error_text = send_request(server.url, Content_Length=OVERSIZED_CONTENT_LENGTH).text
        limit_mib = int(error_text.partition("transport is ")[2].split()[0])
        content_size = (limit_mib << 20) - 1000
        parse_successful_reply(client.call_tool("write_file", path="large", content="x" * content_size))
    assert os.path.getsize("large") == content_size


@requires_linux
def test_concurrent_http_clients_lose_no_edits_and_leak_no_descriptors(tmp_path):
    report = run_load_test(tmp_path, client_count=10, call_count=500)
    assert report.edit_count == 50
    assert report.lost_edit_count == 0
    assert report.usage_by_round[-1].descriptor_count <= report.usage_by_round[0].descriptor_count + 2
