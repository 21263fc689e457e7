"""Edit one file from concurrent processes, half through the facade and half through servers, and count lost edits."""

import argparse
import os
import tempfile
import time

from tests.support.parallel_edits import count_lost_edits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=8, help="number of concurrent processes")
    parser.add_argument("--edits", type=int, default=200, help="number of edits that each process makes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["MCP_STATE_DIR"] = f"{directory}/state"
        start_time = time.monotonic()
        lost_edit_count = count_lost_edits(directory, arguments.processes, arguments.edits)
    elapsed_seconds = time.monotonic() - start_time
    print(f"{arguments.processes * arguments.edits} edits, {lost_edit_count} lost, {elapsed_seconds:.1f} s")
    return 1 if lost_edit_count else 0


if __name__ == "__main__":
    raise SystemExit(main())
