"""Make mixed calls to one server on loopback from many HTTP clients, and report its resource usage. Requires Linux."""

import argparse
import tempfile
import time

from tests.support.http_load import run_load_test


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50, help="number of concurrent clients")
    parser.add_argument("--calls", type=int, default=20_000, help="total number of calls")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.monotonic()
        report = run_load_test(directory, arguments.clients, arguments.calls)
    print(f"{report.call_count} calls succeeded in {time.monotonic() - start_time:.0f} s")
    print(f"{report.edit_count} edits to one shared file, {report.lost_edit_count} lost")
    for round_number, usage in enumerate(report.usage_by_round, 1):
        print(f"After round {round_number}: {usage.resident_bytes / 1e6:.1f} MB, {usage.descriptor_count} descriptors")
    return 1 if report.lost_edit_count else 0


if __name__ == "__main__":
    raise SystemExit(main())
