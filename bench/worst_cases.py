"""Time match failures and worst-case inputs through the facade, at 2 MB and at 20 MB, to detect superlinear growth."""

import time
from collections.abc import Callable
from typing import NamedTuple

from bench import corpus
from bench.corpus import MB
from mcp_server_fs import core

_ABSENT_TEXT = "def load_settings(path):\n    with open(path) as source:\n        return parse(source, strict=True)\n"


class WorstCase(NamedTuple):
    name: str
    content: bytes
    run_operation: Callable  # Takes the path of a file that holds content, and returns a FileResult.
    expected_error_kind: str | None = None


class WorstCaseResult(NamedTuple):
    name: str
    small_input_ms: float
    large_input_ms: float


def _make_edit_call(old_text, new_text="", *, replace_all=False):
    edits = [{"oldText": old_text, "newText": new_text, "replaceAll": replace_all}]
    return lambda path: core.edit_file(path, edits, dry_run=True, include_diff=True)


def _make_patch_call(hunks):
    return lambda path: core.apply_patch(
        f"*** Begin Patch\n*** Update File: {path}\n{hunks}*** End Patch", dry_run=True
    )


def iter_cases(byte_count):
    """Yield each WorstCase for a file of about byte_count bytes."""
    for text_kind, make_text in corpus.TEXT_FACTORIES.items():
        yield WorstCase(
            f"edit with no match, {text_kind}", make_text(byte_count), _make_edit_call(_ABSENT_TEXT), "no_match"
        )
    absent_hunk = "-" + _ABSENT_TEXT.replace("\n", "\n-") + "\n"
    yield WorstCase(
        "hunk with no match, source", corpus.make_source_text(byte_count), _make_patch_call(absent_hunk), "no_match"
    )
    absent_anchor_hunk = "@@ def nowhere():\n-x\n"
    yield WorstCase(
        "anchor with no match, CJK", corpus.make_cjk_text(byte_count), _make_patch_call(absent_anchor_hunk), "no_match"
    )

    long_line = b"a" * byte_count
    prefix = "a" * (byte_count // 10)
    yield WorstCase(
        "one long line, mismatch at the last character", long_line, _make_edit_call(f"{prefix}b"), "no_match"
    )
    yield WorstCase("one long line, match at every offset", long_line, _make_edit_call(prefix), "ambiguous")

    identical_lines = b"same line\n" * (byte_count // 10)
    long_hunk = " same line\n" * (byte_count // 1000) + "-x\n"
    yield WorstCase(
        "identical lines, mismatch at the end of a long hunk", identical_lines, _make_patch_call(long_hunk), "no_match"
    )
    ambiguous_hunk = "@@ same line\n-same line\n"
    yield WorstCase("identical lines, ambiguous anchor", identical_lines, _make_patch_call(ambiguous_hunk), "ambiguous")

    line_numbers = range(byte_count // 40)
    numbered_lines = b"".join(b"%039d\n" % number for number in line_numbers)
    reversed_hunks = "".join(f"@@\n-{number:039}\n+x\n" for number in reversed(line_numbers[::100]))
    yield WorstCase("diff of every 100th line", numbered_lines, _make_edit_call("00\n", "\n", replace_all=True))
    yield WorstCase("hunks for every 100th line, in reverse order", numbered_lines, _make_patch_call(reversed_hunks))

    yield WorstCase("patch with only @@ lines", b"", _make_patch_call("@@\n" * (byte_count // 30)), "bad_patch")
    yield WorstCase(
        "regex prone to catastrophic backtracking", long_line, lambda path: core.search_text(path, "(a+)+b")
    )


def measure_cases_ms(directory, byte_count):
    """Run each case once, verify its error kind, and return the times by case name."""
    path = directory / "file"
    ms_by_name = {}
    for case in iter_cases(byte_count):
        path.write_bytes(case.content)
        start_time = time.perf_counter()
        result = case.run_operation(path)
        ms_by_name[case.name] = (time.perf_counter() - start_time) * 1e3
        error_kind = result.data["error"]["details"]["kind"] if result.failed else None
        assert error_kind == case.expected_error_kind, f"{case.name}: {result.data}"
    return ms_by_name


def iter_results(directory):
    """Yield a WorstCaseResult for each case."""
    small_input_times = measure_cases_ms(directory, 2 * MB)
    large_input_times = measure_cases_ms(directory, 20 * MB)
    for name, small_input_ms in small_input_times.items():
        yield WorstCaseResult(name, small_input_ms, large_input_times[name])
