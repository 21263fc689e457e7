"""Replay the commits of a repository as patches, search it, and compare the results with git's. It uses a clone."""

import argparse
import tempfile

from tests.support.git_differential import PREFIX_SETTINGS, compare_with_git


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="path of a local git repository")
    parser.add_argument("--commits", type=int, default=300, help="number of recent commits to replay")
    parser.add_argument(
        "--prefixes",
        nargs="+",
        choices=PREFIX_SETTINGS,
        default=list(PREFIX_SETTINGS),
        help="prefix settings of git diff",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        report = compare_with_git(arguments.repository, directory, arguments.commits, arguments.prefixes)
    print(f"Patches that produced git's tree: {report.matching_tree_count}")
    for error_code, patch_count in report.rejected_patch_counts.items():
        print(f"Patches rejected with {error_code}: {patch_count}")
    print(f"Retries rejected: {report.rejected_retry_count}")
    print(f"Retries accepted, as by git apply: {report.accepted_retry_count}")
    print(f"Paths that match git ls-files: {report.matching_path_count}")
    print(f"Lines that match git grep: {report.matching_line_count}")
    print(f"Mismatches: {report.mismatch_count}")
    return 1 if report.mismatch_count else 0


if __name__ == "__main__":
    raise SystemExit(main())
