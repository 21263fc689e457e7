"""Replay the commits of a repository as writes, edits and patches, and report how often the content checks fire."""

import argparse

from tests.support.content_replay import replay_commits

MAX_REJECTION_RATE = 0.001
MAX_WARNING_RATE = 0.02


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="path of a local git repository, which is only read")
    parser.add_argument("--commits", type=int, default=300, help="number of recent commits to replay")
    arguments = parser.parse_args()
    report = replay_commits(arguments.repository, arguments.commits)
    for finding in report.findings:
        print(finding)
    for tool, call_count in report.call_counts.items():
        print(
            f"{tool}: {call_count} calls, {report.rejection_counts[tool]} rejected, {report.warning_counts[tool]} "
            f"with a warning; {report.other_error_counts[tool]} more failed before the checks"
        )
    total_count = report.call_counts.total() or 1
    rejection_rate = report.rejection_counts.total() / total_count
    warning_rate = report.warning_counts.total() / total_count
    print(f"Of {report.call_counts.total()} calls: {rejection_rate:.3%} rejected, {warning_rate:.3%} with a warning")
    return 0 if rejection_rate < MAX_REJECTION_RATE and warning_rate < MAX_WARNING_RATE else 1


if __name__ == "__main__":
    raise SystemExit(main())
