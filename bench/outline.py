"""Time read_outline on 1,000 source files against the bare parser, and the syntax check on files of about 10 KB."""

import argparse
import random
import shutil
import statistics
import sysconfig
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path

import tree_sitter

from mcp_server_fs import core
from mcp_server_fs.adapters.syntax import SourceParser
from mcp_server_fs.adapters.syntax.grammars import GRAMMARS
from mcp_server_fs.adapters.syntax.trees import load_grammar
from mcp_server_fs.domain.limits import MAX_REPLY_CHARS
from mcp_server_fs.domain.text.languages import detect_language
from mcp_server_fs.domain.text.revision import Revision, Splice
from mcp_server_fs.domain.text.syntax_check import describe_new_syntax_error

FILE_COUNT = 1000
FILES_PER_DIRECTORY = 50
MAX_FILE_BYTES = 100_000
MAX_TIME_RATIO = 1.5
CHECKED_SIZES = range(7000, 14_000)


def measure_seconds(function):
    """Return the CPU time, which other processes disturb less. Both sides use one thread and cached files."""
    start = time.process_time()
    function()
    return time.process_time() - start


def parse_files(paths):
    for path in paths:
        tree_sitter.Parser(load_grammar(detect_language(path.name))).parse(path.read_bytes())


def outline_directory(directory):
    reply = core.read_outline(directory, max_chars=MAX_REPLY_CHARS).get_value()
    assert not reply["truncated"]


def compare_with_parser(source_paths, repetition_count):
    """Print the time of each, and return their ratio. They alternate by directory, so that both get the same noise."""
    selected = list(islice((path for path in source_paths if detect_language(path.name) in GRAMMARS), FILE_COUNT))
    parser_seconds = 0
    outline_seconds = 0
    for start in range(0, len(selected), FILES_PER_DIRECTORY):
        with tempfile.TemporaryDirectory() as directory:
            paths = [
                Path(shutil.copy(path, Path(directory, f"{index}{path.suffix}")))
                for index, path in enumerate(selected[start : start + FILES_PER_DIRECTORY])
            ]
            parser_times = []
            outline_times = []
            for _ in range(repetition_count):
                parser_times.append(measure_seconds(partial(parse_files, paths)))
                outline_times.append(measure_seconds(partial(outline_directory, directory)))
        parser_seconds += min(parser_times)
        outline_seconds += min(outline_times)
    ratio = outline_seconds / parser_seconds
    print(f"{len(selected)} files: parser {parser_seconds:.2f} s, outline {outline_seconds:.2f} s, ratio {ratio:.2f}")
    return ratio


def report_check_times(source_paths):
    parser = SourceParser()
    milliseconds_by_language = defaultdict(list)
    for path in source_paths:
        if path.stat().st_size in CHECKED_SIZES:
            text = path.read_bytes()
            revision = Revision.from_splices(text, [Splice(len(text), len(text), b"\n")])
            check = partial(describe_new_syntax_error, parser, path.as_posix(), revision)
            seconds = min(measure_seconds(check) for _ in range(2))
            milliseconds_by_language[detect_language(path.name)].append(1000 * seconds * 10_000 / len(text))
    for language, milliseconds in sorted(milliseconds_by_language.items()):
        print(f"syntax check, {language}: median {statistics.median(milliseconds):.1f} ms per 10 KB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", default=sysconfig.get_path("stdlib"), help="source files, only read")
    parser.add_argument("--repetitions", type=int, default=3)
    arguments = parser.parse_args()
    source_paths = [
        path
        for path in sorted(Path(arguments.directory).rglob("*.*"))
        if detect_language(path.name) and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
    ]
    random.Random(0).shuffle(source_paths)
    ratio = compare_with_parser(source_paths, arguments.repetitions)
    report_check_times(source_paths[: 4 * FILE_COUNT])
    return 0 if ratio <= MAX_TIME_RATIO else 1


if __name__ == "__main__":
    raise SystemExit(main())
