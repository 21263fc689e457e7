"""A variable that is almost a guard's name must not silently leave the guard off."""

import pytest

from mcp_server_fs.entrypoints.settings import SettingError, load_settings


@pytest.mark.parametrize("name", ["MCP_ROOT", "mcp_roots", "MCP_READONLY", "$env:MCP_DENY", "\ufeffMCP_READ_ONLY"])
def test_env_file_with_misspelled_guard_variable_is_refused(tmp_path, name):
    env_file = tmp_path / "server.env"
    env_file.write_text(f"GITHUB_MCP_TOKEN=other\n{name}=1\n", encoding="utf-8")
    with pytest.raises(SettingError, match=r"line 2 .* not the exact name"):
        load_settings(["--env-file", str(env_file)], {})
