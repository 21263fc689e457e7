"""The MCP server. This file imports nothing, so the command can open its port before FastMCP loads."""
