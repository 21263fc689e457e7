#!/usr/bin/env bash
# Runs ruff, strict mypy for each platform, and import-linter, which needs Python 3.11 or newer.
set -euo pipefail
cd "$(dirname "$0")/.."

uv run --extra mcp ruff check .
uv run --extra mcp ruff format --check .
for platform in linux darwin win32; do
  uv run --extra mcp mypy --platform "$platform"
done
uv run --extra mcp lint-imports
