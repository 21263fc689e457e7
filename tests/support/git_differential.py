"""A differential test of apply_patch, search_files and search_text against git, on a clone of a repository."""

import os
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mcp_server_fs import Options, create_service
from tests.support.git import run_git
from tests.support.results import collect_pages, get_error_details

_PATTERNS = ["TODO", r"^\s*(def|function|fn) [a-z_]+", "[0-9]+[.][0-9]+[.][0-9]+$", "https?://[a-z.]+/", "é|—"]
_GLOBS = ["**", "**/*.md", "*/*/*.*"]
_MAX_CHARS = 1_000_000


class PrefixSetting(NamedTuple):
    diff_arguments: list[str]
    strip_count: int  # for `git apply -p`


# Mnemonic prefixes appear only when the index or the working tree is compared, so each of these diffs the index.
PREFIX_SETTINGS = {
    "default": PrefixSetting(["diff", "--cached"], 1),
    "mnemonic": PrefixSetting(["-c", "diff.mnemonicPrefix=true", "diff", "--cached"], 1),
    "none": PrefixSetting(["diff", "--cached", "--no-prefix"], 0),
    "custom": PrefixSetting(["diff", "--cached", "--src-prefix=old tree/", "--dst-prefix=modified/"], 1),
    "nested": PrefixSetting(["diff", "--cached", "--src-prefix=x/before/", "--dst-prefix=x/after/"], 2),
}


@dataclass
class DifferentialReport:
    matching_tree_count: int = 0
    matching_path_count: int = 0
    matching_line_count: int = 0
    mismatch_count: int = 0
    rejected_retry_count: int = 0
    accepted_retry_count: int = 0  # `git apply` accepts these too.
    rejected_patch_counts: Counter = field(default_factory=Counter)  # Keyed by error code.


def _replay_commits(clone, service, commit_count, prefix_settings, report):
    revision_list = run_git(clone, "rev-list", "--first-parent", f"--max-count={commit_count + 1}", "HEAD")
    commits = revision_list.decode().split()[::-1]
    run_git(clone, "checkout", "-q", commits[0])
    for parent, commit in pairwise(commits):
        for prefix_setting in prefix_settings:
            _replay_commit(clone, service, parent, commit, prefix_setting, report)
    run_git(clone, "reset", "-q", "--hard", commits[-1])


def _replay_commit(clone, service, parent, commit, prefix_setting, report):
    """Apply the diff of commit. The result must be that commit's tree, or its parent's if the patch fails."""
    run_git(clone, "reset", "-q", "--hard", commit)
    diff = run_git(clone, *prefix_setting.diff_arguments, "-M", parent)
    run_git(clone, "reset", "-q", "--hard", parent)
    result = service.apply_patch(diff.decode(errors="surrogateescape"))
    run_git(clone, "add", "--all", "--force")
    expected_commit = parent if result.failed else commit
    if run_git(clone, "write-tree") != run_git(clone, "rev-parse", expected_commit + "^{tree}"):
        report.mismatch_count += 1
    elif result.failed:
        report.rejected_patch_counts[get_error_details(result)["code"]] += 1
    else:
        report.matching_tree_count += 1
        _compare_retry(clone, service, diff, prefix_setting, report)


def _compare_retry(clone, service, diff, prefix_setting, report):
    """A diff that has been applied may apply again only if `git apply` accepts it too."""
    if service.apply_patch(diff.decode(errors="surrogateescape"), dry_run=True).failed:
        report.rejected_retry_count += 1
        return
    arguments = ["apply", "--check", "--numstat", f"-p{prefix_setting.strip_count}"]  # no output if the check fails
    if run_git(clone, *arguments, stdin=diff, allowed_exit_codes=(0, 1)):
        report.accepted_retry_count += 1
    else:
        report.mismatch_count += 1


def _compare_file_searches(clone, service, report):
    for glob in _GLOBS:
        output = run_git(clone, "ls-files", "-z", "--others", "--exclude-standard", f":(glob){glob}")
        expected_paths = os.fsdecode(output).split("\0")[:-1]
        pages = collect_pages(service.search_files, "files", path=".", pattern=glob, max_chars=_MAX_CHARS)
        if [path for page in pages for path in page] == expected_paths:
            report.matching_path_count += len(expected_paths)
        else:
            report.mismatch_count += 1


def _compare_text_searches(clone, service, report):
    for pattern in _PATTERNS:
        # git treats the CR of a CRLF as part of the line. It exits with 1 if no line matches.
        git_pattern = pattern.replace("$", r"\r?$")
        output = run_git(clone, "grep", "--untracked", "-IPnz", git_pattern, allowed_exit_codes=(0, 1))
        expected_locations = set()
        for line in output.split(b"\n")[:-1]:
            path, line_number, _ = os.fsdecode(line).split("\0", 2)
            expected_locations.add(f"{path}:{line_number}")
        actual_locations = set()
        for page in collect_pages(service.search_text, "matches", path=".", pattern=pattern, max_chars=_MAX_CHARS):
            for path, lines in page.items():
                actual_locations.update(f"{path}:{line.partition(':')[0]}" for line in lines)
        report.matching_line_count += len(actual_locations & expected_locations)
        report.mismatch_count += len(actual_locations ^ expected_locations)


def compare_with_git(repository, directory, commit_count, prefix_names=("default",)):
    """Clone repository into directory, replay its last commit_count commits, search it, and return the report.

    Each commit is replayed once for each of prefix_names, which are keys of PREFIX_SETTINGS.
    """
    clone = Path(directory, "clone")
    run_git(directory, "clone", "-q", os.path.abspath(repository), clone)
    service = create_service(Options(roots=[clone], state_dir=Path(directory, "state")))
    report = DifferentialReport()
    _replay_commits(clone, service, commit_count, [PREFIX_SETTINGS[name] for name in prefix_names], report)
    # git applies ignore rules only to untracked files, so empty the index before the searches.
    run_git(clone, "read-tree", "--empty")
    _compare_file_searches(clone, service, report)
    _compare_text_searches(clone, service, report)
    return report
