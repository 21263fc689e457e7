"""Minimal JSON-RPC clients for MCP. Their overhead is small enough for the benchmark to time calls through them."""

import http.client
import itertools
import json
import subprocess
import time
from urllib.parse import urlsplit

INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test-client", "version": "1"},
}
HTTP_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_MAX_IDLE_SECONDS = 2


def encode_message(method, params, request_id=None):
    """Return a JSON-RPC request as bytes, or a notification if request_id is None."""
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    if request_id is not None:
        message["id"] = request_id
    return json.dumps(message, ensure_ascii=False).encode()


def parse_reply(result):
    """Parse the JSON in the first content block of a tool result, from these clients or from FastMCP's."""
    if isinstance(result, dict):
        return json.loads(result["content"][0]["text"])
    return json.loads(result.content[0].text)


def get_successful_text(result):
    """Assert that a tool result from these clients is not an error, and return the text of its first block."""
    assert not result.get("isError"), result
    return result["content"][0]["text"]


def parse_successful_reply(result):
    """Assert that a tool result from these clients is not an error, and parse the JSON in its first block."""
    return json.loads(get_successful_text(result))


class _JsonRpcClient:
    """A context manager that initializes an MCP session on entry.

    elapsed_seconds is the time from the first byte of the last request to the last byte of its response. It excludes
    the client's JSON encoding and decoding.
    """

    def __init__(self):
        self.elapsed_seconds = 0.0
        self.initialize_result = None
        self._request_ids = itertools.count(1)

    def __enter__(self):
        self.initialize_result = self.send_request("initialize", INITIALIZE_PARAMS)
        self.send_notification("notifications/initialized")
        return self

    def send_request(self, method, params=None):
        """Send a request, and return the `result` of its response."""
        message = encode_message(method, params or {}, next(self._request_ids))
        start_time = time.perf_counter()
        response = self._exchange_message(message)
        self.elapsed_seconds = time.perf_counter() - start_time
        return json.loads(response)["result"]

    def call_tool(self, tool_name, /, **arguments):
        """Call a tool, and return its result as a dict."""
        return self.send_request("tools/call", {"name": tool_name, "arguments": arguments})


class StdioClient(_JsonRpcClient):
    """Starts command as a server process, and terminates it on exit."""

    def __init__(self, command, **popen_options):
        super().__init__()
        popen_options.setdefault("stderr", subprocess.DEVNULL)
        self.process = subprocess.Popen(
            command, bufsize=1 << 20, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen_options
        )

    def __exit__(self, *_):
        self.process.terminate()
        self.process.stdin.close()
        self.process.wait()
        self.process.stdout.close()

    def send_line(self, line):
        """Write line and a newline to the server's stdin, without waiting for a response."""
        self.process.stdin.write(line)
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def send_notification(self, method, params=None):
        self.send_line(encode_message(method, params or {}))

    def _exchange_message(self, message):
        self.send_line(message)
        return self.process.stdout.readline()


class HttpClient(_JsonRpcClient):
    """Connects to the Streamable HTTP endpoint at url, and deletes its session on exit."""

    def __init__(self, url):
        super().__init__()
        self._path = urlsplit(url).path
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
        self._headers = dict(HTTP_HEADERS)
        self._last_request_time = 0

    def __exit__(self, *_):
        self._connection.close()
        self._connection.request("DELETE", self._path, headers=self._headers)
        self._connection.getresponse().read()
        self._connection.close()

    def send_notification(self, method, params=None):
        self._exchange_message(encode_message(method, params or {}))

    def send_request(self, method, params=None):
        if time.monotonic() - self._last_request_time > _MAX_IDLE_SECONDS:
            self._connection.close()  # The server closes idle connections, so the next request opens a new one.
        result = super().send_request(method, params)
        self._last_request_time = time.monotonic()
        return result

    def _exchange_message(self, message):
        self._connection.request("POST", self._path, message, self._headers)
        response = self._connection.getresponse()
        body = response.read()
        assert response.status < 300, body
        if session_id := response.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session_id
            self._headers["Mcp-Protocol-Version"] = INITIALIZE_PARAMS["protocolVersion"]
        if body.startswith(b"{"):
            return body
        # The body is an event stream, whose last event holds the response.
        return body.rpartition(b"\ndata: ")[2].partition(b"\n")[0]
