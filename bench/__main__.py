"""Print the benchmark's tables. Requires Linux, and 3 GB in a temp directory on a real disk."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import mcp_server_fs
from bench import baselines, comparison, interfaces, report, worst_cases
from bench.environments import install_package
from bench.jobs import servers
from bench.jobs import suite as jobs

MARKITDOWN_REQUIREMENT = "markitdown[pdf,docx,xlsx,xls,pptx]==0.1.10"


class Suite(NamedTuple):
    run: Callable  # Takes an empty directory.
    required_programs: tuple[str, ...] = ()


def print_table(iter_results, table, directory):
    """Print each row as soon as it is measured, and return the results."""
    print(report.format_header(table.headings))
    results = []
    for result in iter_results(directory):
        results.append(result)
        print(report.format_row(table.format_cells(result)), flush=True)
    return results


def run_module(module_name, _directory, *arguments):
    """Run a suite that is also a command with options of its own. A failure does not stop the other suites."""
    if exit_status := subprocess.run([sys.executable, "-m", module_name, *arguments]).returncode:
        print(f"{module_name} exited with status {exit_status}.", file=sys.stderr)


def run_documents(directory):
    run_module("bench.documents", directory, install_package(MARKITDOWN_REQUIREMENT, directory) / "python")


SUITES = {
    "jobs": Suite(partial(print_table, jobs.iter_results, report.JOBS_TABLE), servers.REQUIRED_PROGRAMS),
    "comparison": Suite(
        partial(print_table, comparison.iter_results, report.COMPARISON_TABLE), comparison.REQUIRED_PROGRAMS
    ),
    "baselines": Suite(partial(print_table, baselines.iter_results, report.BASELINES_TABLE)),
    "interfaces": Suite(partial(print_table, interfaces.iter_results, report.INTERFACES_TABLE)),
    "worst_cases": Suite(partial(print_table, worst_cases.iter_results, report.WORST_CASES_TABLE)),
    "search_patterns": Suite(partial(run_module, "bench.search_patterns"), ("rg",)),
    "outline": Suite(partial(run_module, "bench.outline")),
    "documents": Suite(run_documents, ("soffice", "uv")),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", choices=SUITES, action="append", help="run only this suite; may be repeated")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="write a chart of the comparison's speedups")
    arguments = parser.parse_args()
    suite_names = list(dict.fromkeys(arguments.only or SUITES))
    for suite_name in suite_names:
        if missing_programs := [name for name in SUITES[suite_name].required_programs if not shutil.which(name)]:
            parser.error(
                f"the {suite_name} suite requires programs that are not on PATH: {', '.join(missing_programs)}"
            )
    # An installed package has bytecode, so import times must not include compilation.
    compileall.compile_dir(Path(mcp_server_fs.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory).resolve()
        os.environ.update(MCP_STATE_DIR=f"{directory}/state", MCP_TEMP_DIR=f"{directory}/diffs")
        for suite_name in suite_names:
            (directory / suite_name).mkdir()
            results = SUITES[suite_name].run(directory / suite_name)
            print(flush=True)
            if suite_name == "comparison" and arguments.chart:
                arguments.chart.write_text(report.render_chart(results), "utf-8")


if __name__ == "__main__":
    main()
