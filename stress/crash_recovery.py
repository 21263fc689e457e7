"""Send SIGKILL during large patches, and check that recovery leaves each one fully applied or fully rolled back."""

import argparse
import tempfile

from tests.support.crash_recovery import kill_during_patches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="number of processes to kill")
    parser.add_argument("--files", type=int, default=500, help="number of files that each patch updates")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        report = kill_during_patches(directory, arguments.kills, arguments.files)
    print(f"Processes killed: {report.kill_count}")
    print(f"Partly applied patches before recovery: {report.partial_before_recovery_count}")
    print(f"Partly applied patches after recovery: {report.partial_after_recovery_count}")
    return 1 if report.partial_after_recovery_count else 0


if __name__ == "__main__":
    raise SystemExit(main())
