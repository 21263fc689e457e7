"""Sessions of FastMCP's full client. A target is a URL, a transport or an in-process server."""

import asyncio

from fastmcp import Client


def run_client_session(target, callback, **client_options):
    """Connect to target, and return `await callback(client)`."""

    async def run_session():
        async with Client(target, **client_options) as client:
            return await callback(client)

    return asyncio.run(run_session())


def call_tool(target, tool_name, /, **arguments):
    """Call one tool in a new session, and return its result."""
    return run_client_session(target, lambda client: client.call_tool_mcp(tool_name, arguments))
