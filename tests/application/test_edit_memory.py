"""The peak memory of edits and patches."""

import tracemalloc
from typing import Any, NamedTuple

import pytest

from mcp_server_fs.domain.limits import MAX_TEXT_BYTES, MIB
from mcp_server_fs.testing import memory_service
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch


class Measurement(NamedTuple):
    result: Any
    peak_bytes: int


def measure_peak_memory(operation, *arguments, **keyword_arguments):
    tracemalloc.start()
    try:
        return Measurement(operation(*arguments, **keyword_arguments), tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "new_text", ["y" * 20_000 + "\n", "\n" * 12_000], ids=["too large with LF", "too large only with CRLF"]
)
def test_edit_file_rejects_oversized_result_in_mixed_ending_file_without_building_it(new_text):
    service = memory_service({"f": "x\r\n" * 20_000 + "\n"})
    result, peak_bytes = measure_peak_memory(service.edit_file, "f", make_edits("x", new_text, replaceAll=True))
    assert get_error_kind(result) == "too_large"
    assert peak_bytes < 16 * MIB


@pytest.mark.parametrize("include_diff", [False, True])
def test_apply_patch_with_many_sections_for_one_file_keeps_few_copies_of_it(include_diff):
    lines = [f"{number:05} {'x' * 994}" for number in range(1000)]
    service = memory_service({"f": "\n".join(lines) + "\n"})
    patch = make_patch(*(f"*** Update File: f\n-{line}\n+{line.upper()}" for line in lines[:700:2]))
    result, peak_bytes = measure_peak_memory(service.apply_patch, patch, include_diff=include_diff)
    assert assert_success(result)["summary"]["hunks_applied"] == 350
    assert service.fs.snapshot()["/f"].count(b"X\n") == 350
    assert peak_bytes < 24 * MIB


@pytest.mark.parametrize(
    "patch",
    [
        make_patch("*** Update File: old", "*** Move to: d/new"),
        "diff --git a/old b/d/new\nrename from old\nrename to d/new\n",
    ],
    ids=["envelope", "git"],
)
def test_apply_patch_moves_very_large_binary_file_without_loading_it(service, working_directory, patch):
    with open("old", "wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    result, peak_bytes = measure_peak_memory(service.apply_patch, patch, include_diff=True)
    reply = assert_success(result)
    assert "rename to d/new" in reply["diff"]["content"]
    assert (working_directory / "d/new").stat().st_size == MAX_TEXT_BYTES + 1
    assert peak_bytes < 8 * MIB
    assert_success(service.undo(reply["change_id"]))
    assert [path.name for path in working_directory.iterdir()] == ["old"]
