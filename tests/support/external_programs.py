"""External programs that some tests need. A missing one skips the test, or fails it if REQUIRE_PROGRAMS is set."""

import os
import shutil
import subprocess

import pytest


def skip_or_fail(requirement):
    message = f"this test requires {requirement}"
    if os.environ.get("REQUIRE_PROGRAMS"):
        pytest.fail(message)
    pytest.skip(message)


def require_program(*names):
    """Return the path of the first of names that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    return skip_or_fail(names[0])


def require_node(*min_version):
    """Require npm, and Node in at least min_version, such as (22, 19)."""
    require_program("npm")
    version_text = run_program(require_program("node"), "--version").strip("v\n")
    if tuple(map(int, version_text.split("."))) < min_version:
        skip_or_fail(f"Node {'.'.join(map(str, min_version))}")


def run_program(*command, **subprocess_options):
    """Run command with empty stdin, assert that it exits with 0, and return its stdout."""
    program_path = shutil.which(command[0]) or command[0]  # Windows does not find npx.cmd by itself
    process = subprocess.run(
        list(map(str, [program_path, *command[1:]])),
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **subprocess_options,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
