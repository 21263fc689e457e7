"""Every release must read the state that earlier releases wrote. Never regenerate a file in `stored/`; add a new one.

Each file holds a filesystem after five changes and a crash during a sixth (`stored`, `hard_links` and any `modes`),
and the files as they were before the first change (`before`).
"""

import json
import re
from pathlib import Path

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import memory_service
from tests.support.memory_snapshots import snapshot_with_modes
from tests.support.results import assert_success


@pytest.mark.parametrize("file_name", ["format-1.json", "format-2.json", "format-2-chmod.json"])
def test_recover_and_undo_restore_original_files_from_stored_format(file_name):
    sample = json.loads((Path(__file__).parent / "stored" / file_name).read_text())
    service = memory_service(sample["stored"], Options(history_days=100_000))
    for link_path, source_path in sample["hard_links"].items():
        service.fs.link(source_path, link_path)
    for path, mode in sample.get("modes", {}).items():
        service.fs.set_attributes(path, FileAttributes(mode))
    [report] = service.recover()
    assert "rolled back" in report
    changes = assert_success(service.list_changes())["changes"]
    assert len(changes) == 5
    for change in changes:
        assert_success(service.undo(change["change_id"]))
    assert snapshot_with_modes(service.fs) == snapshot_with_modes(memory_service(sample["before"]).fs)


def test_records_of_format_2_have_names_that_release_0_3_ignores():
    sample = json.loads((Path(__file__).parent / "stored" / "format-2.json").read_text())
    service = memory_service({"log": "line\n"}, Options(history_days=1))
    service.fs.hold_open("log")
    written_paths = list(sample["stored"])
    service.fs.before_call = lambda primitive, path: written_paths.append(path) if primitive == "replace" else None
    assert_success(service.insert_file("log", "line\n", at_end=True))
    assert any(path.endswith(".v2.json") for path in written_paths[len(sample["stored"]) :])
    assert not [path for path in written_paths if re.search(r"/[0-9a-f]{19}\.(json|done|pack)$", path)]
