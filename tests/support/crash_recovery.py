"""Large patches on the real disk, and a run that interrupts them by killing the process.

Each patch advances a tree from one numbered generation to the next, so a partly applied patch matches no generation.
"""

import dataclasses
import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

from mcp_server_fs import Options, create_service
from tests.support.child_processes import KILLED_EXIT_CODE, SPAWN_CONTEXT
from tests.support.files import create_files, get_inode, snapshot_directory
from tests.support.results import assert_success, make_patch


@dataclass
class CrashReport:
    kill_count: int = 0
    partial_before_recovery_count: int = 0
    partial_after_recovery_count: int = 0


def make_generation_snapshot(generation, file_count):
    """Return the tree of generation, in the format of snapshot_directory and create_files."""
    snapshot = {}
    for index in range(file_count):
        snapshot[f"file{index}"] = (f"generation {generation}\n" + f"line of {index}\n" * 200).encode()
    snapshot[f"added{generation}"] = f"{generation}\n".encode()
    snapshot[f"new{generation}/moved"] = b"moved\n"
    for index in range(generation + 1):
        snapshot[f"new{index}"] = None
    return snapshot


def make_generation_patch(generation, file_count):
    """Return the patch from generation to the next. It updates file_count files, and deletes, adds and moves one."""
    next_generation = generation + 1
    updates = [
        f"*** Update File: file{index}\n-generation {generation}\n+generation {next_generation}"
        for index in range(file_count)
    ]
    return make_patch(
        *updates[: file_count // 2],
        f"*** Delete File: added{generation}",
        f"*** Add File: added{next_generation}\n+{next_generation}",
        f"*** Update File: new{generation}/moved\n*** Move to: new{next_generation}/moved",
        *updates[file_count // 2 :],
    )


def _apply_patch_and_exit(options, generation, file_count, started_event):
    service = create_service(options)
    started_event.set()
    result = service.apply_patch(make_generation_patch(generation, file_count))
    os._exit(result.failed)


def _recover(options, rng):
    """Trigger recovery either explicitly, as a starting server does, or by making a change."""
    service = create_service(dataclasses.replace(options, history_days=0))
    if rng.random() < 0.5:
        service.recover()
    else:
        service.create_directory("new0")


def kill_during_patches(directory, kill_count, file_count):
    """Kill kill_count processes that each apply a patch, recover after each one, and return a CrashReport.

    Half of the kills occur at a random time, and half in the short rename phase. The run stops at the first tree
    that is still partly patched after recovery.
    """
    root = Path(directory, "work")
    first_file = root / "file0"
    options = Options(roots=[root], state_dir=Path(directory, "state"), history_days=1)
    rng = random.Random(0)
    report = CrashReport()

    create_files(root, make_generation_snapshot(0, file_count))
    start_time = time.monotonic()
    assert_success(create_service(options).apply_patch(make_generation_patch(0, file_count)))
    patch_seconds = time.monotonic() - start_time
    generation = 1

    while report.kill_count < kill_count:
        original_inode = get_inode(first_file)
        started_event = SPAWN_CONTEXT.Event()
        process = SPAWN_CONTEXT.Process(
            target=_apply_patch_and_exit, args=(options, generation, file_count, started_event)
        )
        process.start()
        assert started_event.wait(60)
        max_delay_seconds = patch_seconds
        if report.kill_count % 2:
            while process.is_alive() and get_inode(first_file) == original_inode:
                pass  # Poll until the rename phase replaces the first file.
            max_delay_seconds = patch_seconds / 15
        time.sleep(rng.uniform(0, max_delay_seconds))
        process.kill()
        process.join()
        assert process.exitcode in (0, KILLED_EXIT_CODE), "apply_patch failed"
        if process.exitcode == KILLED_EXIT_CODE:
            report.kill_count += 1

        old_snapshot = make_generation_snapshot(generation, file_count)
        new_snapshot = make_generation_snapshot(generation + 1, file_count)
        without_temp_files = {
            path: content for path, content in snapshot_directory(root).items() if not path.startswith(".")
        }
        if without_temp_files not in (old_snapshot, new_snapshot):
            report.partial_before_recovery_count += 1

        _recover(options, rng)
        recovered_snapshot = snapshot_directory(root)
        if recovered_snapshot == new_snapshot:
            generation += 1
        elif recovered_snapshot != old_snapshot:
            report.partial_after_recovery_count += 1
            break
    return report
