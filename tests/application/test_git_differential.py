"""The differential test against git, on a history that is generated from the standard library's sources."""

import random
import sysconfig
from pathlib import Path

from tests.support.files import create_files
from tests.support.git import run_git
from tests.support.git_differential import PREFIX_SETTINGS, compare_with_git


def create_random_history(repository, commit_count):
    """Create a repository in which each commit edits four files, and renames one of them and makes it executable."""
    rng = random.Random(0)
    source_paths = sorted(Path(sysconfig.get_path("stdlib"), "email").glob("*.py"))
    create_files(repository, {f"src/mail/{path.name}": path.read_bytes() for path in source_paths})
    create_files(repository, {".gitignore": "_*\n!__init__.py"})
    run_git(repository, "init")
    for commit_index in range(commit_count):
        edited_paths = rng.sample(sorted(repository.glob("src/*/*.py")), 4)
        for path in edited_paths:
            lines = path.read_bytes().splitlines(keepends=True)
            for line_index in rng.choices(range(len(lines)), k=5):
                lines[line_index : line_index + 2] = rng.choices(lines, k=3)
            path.write_bytes(b"".join(lines))
        renamed_path = edited_paths[-1]
        renamed_path.chmod(0o755)
        renamed_path.rename(renamed_path.with_name(f"é {commit_index}.py"))
        run_git(repository, "add", "--all", "--force")
        run_git(repository, "commit", "-m", str(commit_index))


def test_replayed_commits_and_searches_match_git(working_directory, tmp_path):
    create_random_history(working_directory, commit_count=7)
    report = compare_with_git(working_directory, tmp_path, commit_count=6, prefix_names=PREFIX_SETTINGS)
    assert report.matching_tree_count == report.rejected_retry_count == 6 * len(PREFIX_SETTINGS)
    assert report.mismatch_count == 0
    assert report.matching_path_count > 10
    assert report.matching_line_count > 10
