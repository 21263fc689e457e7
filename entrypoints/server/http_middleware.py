"""Decides which HTTP requests reach the MCP endpoint. `docs/security.md` gives the reason for each check."""

import hmac
import logging
import re

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...domain.limits import MIB
from ..settings import Settings
from .peer_credentials import is_same_user

logger = logging.getLogger("mcp_server_fs.http")

_LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
_WILDCARD_HOSTS = {"0.0.0.0", "::"}
_LOOPBACK_ORIGIN_PATTERN = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
_JSON_RPC_INVALID_REQUEST = -32600


def get_host_name(host: str) -> str:
    """Return `host` in lowercase, without its port and brackets."""
    return re.sub(r"^\[(.*)\](:\d*)?$|^([^:]*):\d*$", r"\1\3", host.lower())


class AccessControlMiddleware:
    """Checks the Host and the Origin, then applies CORS, and then checks the credentials and the request size."""

    def __init__(self, app: ASGIApp, settings: Settings, max_request_bytes: int) -> None:
        self._app = app
        self._token = settings.token
        self._max_request_bytes = max_request_bytes
        self._allowed_hosts = _LOOPBACK_HOSTS.union(map(get_host_name, settings.served_hosts)) - _WILDCARD_HOSTS
        # Authentication is inside CORS, so that an allowed page can read the error. A preflight has no token.
        self._cors = CORSMiddleware(
            self._authenticate_request,
            allow_origins=settings.allow_origins,
            allow_origin_regex=_LOOPBACK_ORIGIN_PATTERN if settings.token else None,
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("*",),
            expose_headers=("Mcp-Session-Id", "Mcp-Protocol-Version", "WWW-Authenticate"),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        handler: ASGIApp = self._cors
        if get_host_name(host) not in (*self._allowed_hosts, scope["server"][0]):
            message = "This Host is not served. For a proxy's name, use --allow-host."
            handler = _make_error_response(421, "foreign_host", message)
        elif origin is not None and origin.partition("://")[2] != host and not self._cors.is_allowed_origin(origin):
            message = "This Origin is not allowed. For a web app, use --allow-origin."
            handler = _make_error_response(403, "foreign_origin", message)
        await handler(scope, receive, send)

    async def _authenticate_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        handler = self._app
        if scope["path"] == "/health" and scope["method"] in ("GET", "HEAD"):
            handler = JSONResponse({"status": "ok"})
        elif self._token and not _has_bearer_token(headers, self._token):
            message = "Send the server's MCP_TOKEN as 'Authorization: Bearer <token>'."
            handler = _make_error_response(401, "bad_token", message)
        elif not self._token and not (scope["client"] and is_same_user(scope["client"], scope["server"])):
            message = "Without MCP_TOKEN, only the user who runs the server can connect."
            handler = _make_error_response(403, "other_user", message)
        elif int(headers.get("content-length", 0)) > self._max_request_bytes:
            max_mib = self._max_request_bytes // MIB
            message = f"The limit for a request on this transport is {max_mib} MiB. Split it, or use stdio."
            handler = _make_error_response(413, "too_large", message)
        await handler(scope, receive, send)


def _has_bearer_token(headers: Headers, expected_token: str) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return hmac.compare_digest(token.strip().encode(), expected_token.encode()) and scheme.lower() == "bearer"


def _make_error_response(status: int, reason: str, message: str) -> JSONResponse:
    logger.warning("refused", extra={"log_fields": {"refused": reason, "status": status}})
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": _JSON_RPC_INVALID_REQUEST, "message": message}}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
