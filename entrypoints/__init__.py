"""The composition root, the command and the MCP server. `public/` is installed as the package root."""
