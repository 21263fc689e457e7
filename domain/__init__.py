"""The rules of the product. It uses only the standard library, and does I/O only through `ports`."""

import logging

# An embedder that configures no logging gets no output on stderr.
logging.getLogger("mcp_server_fs").addHandler(logging.NullHandler())
