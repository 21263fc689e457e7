"""Compare search_text with ripgrep for each class of pattern and each output mode. Requires rg on PATH.

Both search the whole input and return every result. ripgrep's time includes starting its process.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench import report
from bench.corpus import MB, create_source_tree, make_log_text
from mcp_server_fs import Options, create_service
from mcp_server_fs.domain.limits import MAX_REPLY_CHARS
from mcp_server_fs.entrypoints.cli import get_default_search_processes

RIPGREP_FLAG_BY_OUTPUT = {"lines": "--line-number", "files": "--files-with-matches", "counts": "--count"}
RIPGREP_FLAG_BY_OPTION = {"ignore_case": "--ignore-case", "whole_word": "--word-regexp"}
SERVICE = create_service(Options(search_processes=get_default_search_processes()))
RARE_LOG_LINE = "2027-01-01T01:00:00 ERROR worker-9 ConnectionResetError status=503 заказ ID4711\n"


class PatternClass(NamedTuple):
    name: str
    tree_pattern: str
    log_pattern: str
    options: tuple[str, ...] = ()


class Comparison(NamedTuple):
    seconds: float
    ripgrep_seconds: float


PATTERN_CLASSES = [
    PatternClass("rare literal", "ConnectionResetError", "ConnectionResetError"),
    PatternClass("absent repetition", "q{50}", "x{50}"),
    PatternClass("alternation", "TODO|FIXME|XXX", "ERROR|FATAL|panic"),
    PatternClass("leading class", r"\w+Warning\(", r"\w+Error"),
    PatternClass("no literal", r"[A-Z]{3}\d{4}", r"[A-Z]{2}\d{4}"),
    PatternClass("anchored", r"^class \w+Error", r"^\S+ ERROR"),
    PatternClass("wildcard", "import.*socket", "worker.*status=5"),
    PatternClass("ignore_case", "deprecated", "connectionreset", ("ignore_case",)),
    PatternClass("whole_word", "timeout", "503", ("whole_word",)),
    PatternClass("Unicode class", r"\p{Cyrillic}+", r"\p{Cyrillic}+"),
    PatternClass("Unicode boundary", r"\bcafé\b", r"\bзаказ\b"),
    PatternClass("frequent regex", r"def \w+\(", r":\d0 INFO"),
    PatternClass("frequent literal", "self", "status=200"),
]


def run_search(path, pattern, options, output):
    """Return the number of results, or None if they do not fit in one reply."""
    result = SERVICE.search_text(
        path, pattern, output=output, max_chars=MAX_REPLY_CHARS, **dict.fromkeys(options, True)
    )
    reply = result.get_value()
    if reply["truncated"]:
        return None
    if output == "lines":
        return sum(map(len, reply["matches"].values()))
    return sum(reply["counts"].values()) if output == "counts" else len(reply["files"])


def run_ripgrep(path, pattern, options, output):
    """Return the standard output."""
    flags = [RIPGREP_FLAG_BY_OUTPUT[output], *(RIPGREP_FLAG_BY_OPTION[option] for option in options)]
    command = ["rg", "--no-config", "--hidden", "--no-filename", *flags, "--regexp", pattern, path]
    return subprocess.run(command, stdout=subprocess.PIPE).stdout


def measure_seconds(function, arguments):
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def compare_search(path, pattern, options, output, repeat_count):
    """Check that both find the same number of results, and return the best of repeat_count alternating runs."""
    arguments = (path, pattern, options, output)
    result_count = run_search(*arguments)
    if result_count is None:
        return None
    ripgrep_lines = run_ripgrep(*arguments).split(b"\n")[:-1]
    expected_count = sum(map(int, ripgrep_lines)) if output == "counts" else len(ripgrep_lines)
    if result_count != expected_count:
        raise AssertionError(f"{pattern} has {result_count} results in {path}, but ripgrep finds {expected_count}")
    runs = [
        Comparison(measure_seconds(run_search, arguments), measure_seconds(run_ripgrep, arguments))
        for _ in range(repeat_count)
    ]
    return Comparison(min(run.seconds for run in runs), min(run.ripgrep_seconds for run in runs))


def format_comparison(comparison):
    if comparison is None:
        return "over one reply"
    return f"{comparison.seconds * 1000:.0f} ms, {comparison.seconds / comparison.ripgrep_seconds:.1f}×"


def print_table(path, repeat_count):
    print(report.format_header([f"Pattern in the {path.name}", *RIPGREP_FLAG_BY_OUTPUT]))
    for name, tree_pattern, log_pattern, options in PATTERN_CLASSES:
        pattern = tree_pattern if path.is_dir() else log_pattern
        comparisons = [
            compare_search(path, pattern, options, output, repeat_count) for output in RIPGREP_FLAG_BY_OUTPUT
        ]
        label = "{}: `{}`".format(name, pattern.replace("|", r"\|"))
        print(report.format_row([label, *map(format_comparison, comparisons)]), flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.search_patterns", description=__doc__)
    parser.add_argument("--only", choices=["tree", "log"], help="search only this input")
    parser.add_argument("--repeat", type=int, default=3, help="timed runs for each cell")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        if arguments.only != "log":
            tree_path = Path(temp_directory, "tree")
            create_source_tree(tree_path, 12_000, 150 * MB)
            print_table(tree_path, arguments.repeat)
        if arguments.only != "tree":
            log_path = Path(temp_directory, "log")
            log_path.write_bytes(make_log_text(200 * MB) + RARE_LOG_LINE.encode())
            print_table(log_path, arguments.repeat)


if __name__ == "__main__":
    main()
