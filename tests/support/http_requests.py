"""Single HTTP requests with arbitrary headers."""

import http.client
import json
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.clients import HTTP_HEADERS, INITIALIZE_PARAMS

_INITIALIZE_REQUEST = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": INITIALIZE_PARAMS})


class HttpResponse(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str  # Empty for an event stream, which may never end.


def send_request(url, method=None, **headers):
    """Send a request to url, by default the one that opens a session. `_` in a header name is sent as `-`."""
    url_parts = urlsplit(url)
    if method is None:
        method = "POST" if url_parts.path == "/mcp" else "GET"
    request_headers = HTTP_HEADERS | {name.replace("_", "-"): value for name, value in headers.items()}
    request_body = _INITIALIZE_REQUEST if method == "POST" else None
    with closing(http.client.HTTPConnection(url_parts.netloc, timeout=30)) as connection:
        connection.request(method, url_parts.path, request_body, request_headers)
        with connection.getresponse() as response:
            is_event_stream = "event-stream" in response.getheader("Content-Type", "")
            text = "" if is_event_stream else response.read().decode()
            return HttpResponse(response.status, response.headers, text)


def get_http_status(url, method=None, **headers):
    """Send a request as send_request does, and return its status code."""
    return send_request(url, method, **headers).status
