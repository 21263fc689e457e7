"""The git command, which is the reference implementation of diffs, ignore rules and searches."""

import subprocess

from tests.support.external_programs import require_program

_CONFIG_FLAGS = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "core.quotePath=true"]


def run_git(directory, *arguments, stdin=None, allowed_exit_codes=(0,)):
    """Run git in directory, assert that its exit code is allowed, and return its stdout as bytes."""
    process = subprocess.run(
        [require_program("git"), *_CONFIG_FLAGS, *arguments], cwd=directory, input=stdin, capture_output=True
    )
    assert process.returncode in allowed_exit_codes, process.stderr
    return process.stdout
