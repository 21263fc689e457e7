#!/usr/bin/env bash
# Opens MCP Inspector on this checkout, over stdio. Arguments go to the server: scripts/inspector.sh --root ~/project
# The Inspector's own go in INSPECTOR_FLAGS: INSPECTOR_FLAGS='--cli --method tools/list'. It needs Node 22.19 or newer.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
config=$(mktemp)
trap 'rm -f "$config"' EXIT

# Through a file, because the Inspector would take flags such as --transport for its own.
uv run --project "$checkout" --extra mcp python -I -c '
import json, os, sys
arguments = ["-m", "mcp_server_fs", "--transport", "stdio", *sys.argv[1:]]
settings = {name: value for name, value in os.environ.items() if name.startswith("MCP_")}
server = {"command": sys.executable, "args": arguments, "cwd": os.getcwd(), "env": settings}
print(json.dumps({"mcpServers": {"filesystem": server}}))
' "$@" >"$config"

# shellcheck disable=SC2086
npx --yes @modelcontextprotocol/inspector@2.12.0 ${INSPECTOR_FLAGS:-} --config "$config" ${INSPECTOR_FLAGS:+--server filesystem}
