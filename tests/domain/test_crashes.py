"""Crash simulation: the real commit code runs on the memory adapter, and is interrupted at each port call.

After recovery, the tree must equal the old tree or the new tree, with no temp file, journal or extra directory.
"""

import errno
import random
from functools import partial
from itertools import count
from typing import NamedTuple

import pytest

from mcp_server_fs import Options
from mcp_server_fs.domain.files.access_policy import TEMP_PREFIX
from mcp_server_fs.domain.ports import FileAttributes
from mcp_server_fs.testing import MemoryFileSystem, memory_service
from tests.support.memory_snapshots import snapshot_with_modes
from tests.support.results import assert_success, get_error_kind, make_edits, make_patch

# /v is a mount point, so it is on a different device from /w.
FILES = {"/w/a": "a\n", "/w/b": "b\n", "/w/sub/c": "c\n", "/w/sub/deep/d": "d\n", "/v/e": "e\n", "/v/f": "f\n"}
PATCH = make_patch(
    "*** Update File: /w/a\n-a\n+A",
    "*** Add File: /w/new/deep/n\n+n",
    "*** Delete File: /w/sub/c",
    "*** Update File: /w/b\n*** Move to: /w/new/b",
    "*** Update File: /v/e\n-e\n+E",
)
FILE_TO_DIRECTORY_PATCH = make_patch("*** Delete File: /w/a", "*** Add File: /w/a/inner\n+i")
IN_PLACE_PATCH = make_patch(
    "*** Update File: /w/a\n-a\n+A", "*** Update File: /w/fixed/g\n-old text\n+the new text", "*** Delete File: /w/b"
)
SCENARIOS = {
    "edit": lambda service: service.edit_file("/w/a", make_edits("a", "A")),
    "create": lambda service: service.write_file("/w/n", "n"),
    "create with parents": lambda service: service.write_file("/w/x/y/n", "n"),
    "patch": lambda service: service.apply_patch(PATCH),
    "file to directory": lambda service: service.apply_patch(FILE_TO_DIRECTORY_PATCH),
    "move": lambda service: service.move_file("/w/sub", "/w/moved"),
    "move with overwrite": lambda service: service.move_file("/w/a", "/w/sub/c", overwrite=True),
    "move with parents": lambda service: service.move_file("/w/sub", "/w/x/y"),
    "move across devices": lambda service: service.move_file("/w/sub", "/v/sub"),
    "copy": lambda service: service.copy_file("/w/sub", "/w/copy"),
    "copy read-only": lambda service: service.copy_file("/w/sub/deep", "/w/x/copy"),
    "undo read-only": lambda service: service.undo(service.fs.oldest_change_id),
    "delete": lambda service: service.delete_file("/w/sub", recursive=True),
    "overwrite in place": lambda service: service.write_file("/w/fixed/g", "a longer text\n"),
    "shorten in place": lambda service: service.write_file("/w/fixed/g", "G"),
    "patch partly in place": lambda service: service.apply_patch(IN_PLACE_PATCH),
    "append": lambda service: service.insert_file("/w/log", "appended line\n", at_end=True),
    "delete lower layer": lambda service: service.delete_file("/w/lower", recursive=True),
    "move lower layer": lambda service: service.move_file("/w/lower", "/w/upper"),
    "chmod": lambda service: service.set_file_mode("/w/a", "+x"),
    "undo": lambda service: service.undo(service.fs.oldest_change_id),
    "rewind modes": lambda service: service.undo(service.fs.oldest_change_id, include_later=True, path="/w"),
}
PRIOR_CHANGE_COUNTS = {"undo": 1, "undo read-only": 1, "rewind modes": 5}
WRITE_PRIMITIVES = {
    "create_file",
    "write",
    "truncate",
    "symlink",
    "mkdir",
    "set_attributes",
    "change_mode",
    "link",
    "replace",
    "remove",
    "rmdir",
    "sync",
}


class SimulatedCrash(BaseException):
    """Stands for SIGKILL. It is not an Exception, so the code under test does not handle it as an error."""


class ExpectedStates(NamedTuple):
    old: dict
    new: dict


class AtomicityViolation(NamedTuple):
    write_index: int
    policy_index: int
    snapshot: dict


class LayeredFileSystem(MemoryFileSystem):
    """Like overlayfs, it cannot rename a directory of its lower layer, which is /w/lower."""

    oldest_change_id = None  # The change that a scenario undoes.

    def replace(self, source, path):
        if source.startswith("/w/lower") and (stat := self.stat(source)) and stat.kind == "directory":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        super().replace(source, path)


class FileSystemWithoutHardLinks(LayeredFileSystem):
    def link(self, source, path):
        raise OSError(errno.EPERM, "Operation not permitted")


class SyncSkippingFileSystem(LayeredFileSystem):
    """Counts the calls of sync, and omits the one at skipped_sync_index."""

    sync_count = 0
    skipped_sync_index = -1

    def sync(self, paths):
        self.sync_count += 1
        if self.sync_count - 1 != self.skipped_sync_index:
            super().sync(paths)


class FaultInjector:
    """A before_call hook that raises EIO at call_index, and at every later call if is_persistent."""

    def __init__(self, call_index, is_persistent):
        self.has_injected = False
        self._call_index = call_index
        self._is_persistent = is_persistent
        self._call_indexes = count()

    def __call__(self, _primitive, _path):
        if next(self._call_indexes) == self._call_index or (self._is_persistent and self.has_injected):
            self.has_injected = True
            raise OSError(errno.EIO, "Input/output error")


def make_service(fs):
    return memory_service(fs, Options(history_days=1))


def make_filesystem(scenario, filesystem_class=LayeredFileSystem):
    """Return a filesystem in the initial state of scenario."""
    fs = filesystem_class()
    fs.mount("/v")
    fs.seed(FILES)
    if "in place" in scenario:
        fs.seed({"/w/fixed/g": "old text\n"})
        fs.set_attributes("/w/fixed", FileAttributes(0o555))
    if scenario == "append":
        fs.seed({"/w/log": "line\n"})
        fs.hold_open("/w/log")
    if "lower layer" in scenario:
        fs.seed({"/w/lower/x": "x\n", "/w/lower/inner/y": "y\n", "/w/lower/empty": None})
    if scenario == "undo":
        fs.oldest_change_id = assert_success(make_service(fs).apply_patch(PATCH))["change_id"]
    if "read-only" in scenario:
        fs.set_attributes("/w/sub/deep", FileAttributes(0o555))
    if scenario == "undo read-only":
        fs.oldest_change_id = assert_success(SCENARIOS["copy read-only"](make_service(fs)))["change_id"]
    if scenario == "rewind modes":
        fs.set_attributes("/w/sub/deep", FileAttributes(0o555))
        service = make_service(fs)
        fs.oldest_change_id = assert_success(service.set_file_mode("/w/a", "+x"))["change_id"]
        assert_success(service.set_file_mode("/w/sub/deep", "+w"))
        assert_success(service.write_file("/w/sub/deep/n", "n"))
        assert_success(service.write_file("/w/sub/c", "C"))
        assert_success(service.set_file_mode("/w/sub", "-w"))
    fs.cut_power(lambda: True)  # Make every pending write durable.
    return fs


def make_sync_skipping_filesystem(scenario, skipped_sync_index):
    """Return a filesystem whose state directories already exist, so that every sync belongs to the change."""
    fs = make_filesystem(scenario, SyncSkippingFileSystem)
    for directory in ("/.state", "/.state/journal", "/.state/history"):
        fs.seed({directory: None})
    fs.skipped_sync_index = skipped_sync_index
    return fs


def run_scenario(scenario, service):
    assert_success(SCENARIOS[scenario](service))


def count_syncs(scenario):
    fs = make_sync_skipping_filesystem(scenario, skipped_sync_index=-1)
    run_scenario(scenario, make_service(fs))
    return fs.sync_count


def get_expected_states(scenario):
    """Return the snapshots before and after an uninterrupted run of scenario."""
    fs = make_filesystem(scenario)
    old_snapshot = snapshot_with_modes(fs)
    run_scenario(scenario, make_service(fs))
    return ExpectedStates(old=old_snapshot, new=snapshot_with_modes(fs))


def run_until_crash(fs, write_index, callback):
    """Run callback, crash it before the write primitive at write_index, and return whether it crashed.

    Only writes are counted, because a crash before a read is equivalent to a crash before the next write.
    """
    write_indexes = count()
    has_crashed = False

    def crash_at_write_index(primitive, _path):
        nonlocal has_crashed
        if primitive in WRITE_PRIMITIVES and next(write_indexes) == write_index:
            has_crashed = True
        if has_crashed:
            raise SimulatedCrash

    fs.before_call = crash_at_write_index
    try:
        callback()
    except SimulatedCrash:
        return True
    finally:
        fs.before_call = None
    return False


def make_random_predicate(seed):
    rng = random.Random(seed)
    return lambda: rng.random() < 0.5


def make_crash_policies(seed_count):
    """Return arguments for cut_power, each of which decides whether an unsynced write persists.

    The first is None: a killed process, without power loss. The second loses every unsynced write. The other
    seed_count policies each lose a random subset.
    """
    return [None, lambda: False, *map(make_random_predicate, range(seed_count))]


def recover_and_snapshot(service):
    """Run recovery, assert that no journal remains, and return the snapshot."""
    fs = service.fs
    service.recover()
    if any(TEMP_PREFIX in path for path in snapshot_with_modes(fs)):
        # A single-step change has no journal. The next change in its directory removes its orphaned temp file.
        assert_success(service.write_file("/w/later", "", permanent=True))
        assert_success(service.delete_file("/w/later", permanent=True))
    assert fs.stat("/.state/journal") is None or fs.list_entries("/.state/journal") == []
    return snapshot_with_modes(fs)


def find_atomicity_violation(scenario, filesystem_factory, seed_count):
    """Crash scenario at each write under each policy, and return the first AtomicityViolation, or None."""
    expected = get_expected_states(scenario)
    for write_index in count():
        for policy_index, crash_policy in enumerate(make_crash_policies(seed_count)):
            fs = filesystem_factory()
            service = make_service(fs)
            has_crashed = run_until_crash(fs, write_index, partial(run_scenario, scenario, service))
            if crash_policy is not None:
                fs.cut_power(crash_policy)
            snapshot = recover_and_snapshot(service)
            allowed_snapshots = [expected.old, expected.new] if has_crashed else [expected.new]
            change_count = len(service.list_changes().data["changes"]) - PRIOR_CHANGE_COUNTS.get(scenario, 0)
            is_listed_without_effect = snapshot == expected.old and change_count > 0
            is_record_lost = snapshot == expected.new and change_count != 1
            if snapshot not in allowed_snapshots or is_listed_without_effect or is_record_lost:
                return AtomicityViolation(write_index, policy_index, snapshot)
        if not has_crashed:
            break
    assert write_index > 0
    return None


@pytest.mark.parametrize(
    "filesystem_class", [LayeredFileSystem, FileSystemWithoutHardLinks], ids=["hard links", "no hard links"]
)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_crash_at_any_write_recovers_to_old_or_new_state(scenario, filesystem_class):
    filesystem_factory = partial(make_filesystem, scenario, filesystem_class)
    assert find_atomicity_violation(scenario, filesystem_factory, seed_count=4) is None


@pytest.mark.parametrize(
    "scenario",
    [
        "patch",
        "file to directory",
        "move with overwrite",
        "move across devices",
        "patch partly in place",
        "append",
        "delete lower layer",
        "chmod",
        "rewind modes",
    ],
)
def test_second_crash_during_recovery_recovers_to_old_or_new_state(scenario):
    expected = get_expected_states(scenario)
    for commit_write_index in count():
        for recovery_write_index in count():
            fs = make_filesystem(scenario)
            service = make_service(fs)
            if not run_until_crash(fs, commit_write_index, partial(run_scenario, scenario, service)):
                return
            if commit_write_index % 2:
                fs.cut_power(make_random_predicate(commit_write_index))
            has_recovery_crashed = run_until_crash(fs, recovery_write_index, service.recover)
            fs.cut_power(make_random_predicate(commit_write_index + recovery_write_index))
            snapshot = recover_and_snapshot(service)
            assert snapshot in (expected.old, expected.new), f"{commit_write_index=}, {recovery_write_index=}"
            if not has_recovery_crashed:
                break


@pytest.mark.parametrize("is_persistent", [False, True], ids=["transient", "persistent"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_io_error_at_any_call_gives_result_that_matches_final_state(scenario, is_persistent):
    expected = get_expected_states(scenario)
    for call_index in count():
        fs = make_filesystem(scenario)
        service = make_service(fs)
        injector = FaultInjector(call_index, is_persistent)
        fs.before_call = injector
        result = SCENARIOS[scenario](service)
        fs.clear_faults()

        if result.failed and get_error_kind(result) != "rollback_failed":
            assert get_error_kind(result) != "internal"
            snapshot = snapshot_with_modes(fs)
            assert {path: content for path, content in snapshot.items() if TEMP_PREFIX not in path} == expected.old
        expected_snapshot = expected.old if result.failed else expected.new
        assert recover_and_snapshot(service) == expected_snapshot, f"{call_index=}, {result.data=}"
        if not injector.has_injected:
            assert not result.failed
            return


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_change_with_any_amount_of_free_space_applies_fully_or_not_at_all(scenario):
    expected = get_expected_states(scenario)
    for free_bytes in range(0, 6000, 97):
        fs = make_filesystem(scenario)
        fs.fill_disk(free_bytes)
        result = SCENARIOS[scenario](make_service(fs))
        assert snapshot_with_modes(fs) == (expected.old if result.failed else expected.new)
    assert not result.failed


@pytest.mark.parametrize(
    ("scenario", "skipped_sync_index"),
    [(scenario, index) for scenario in ("edit", "patch") for index in range(count_syncs(scenario))],
)
def test_crash_simulation_finds_violation_when_any_sync_is_omitted(scenario, skipped_sync_index):
    filesystem_factory = partial(make_sync_skipping_filesystem, scenario, skipped_sync_index)
    assert find_atomicity_violation(scenario, filesystem_factory, seed_count=12) is not None


@pytest.mark.parametrize("scenario", ["overwrite in place", "append"])
@pytest.mark.parametrize("path_suffix", [".new", "/w/fixed/g", "/w/log"])
def test_crash_simulation_finds_violation_when_in_place_write_is_not_synced(scenario, path_suffix):
    class FileSystemWithOmittedSync(LayeredFileSystem):
        has_omitted_sync = False

        def sync(self, paths):
            synced_paths = [path for path in paths if not path.endswith(path_suffix)]
            FileSystemWithOmittedSync.has_omitted_sync |= synced_paths != list(paths)
            super().sync(synced_paths)

    filesystem_factory = partial(make_filesystem, scenario, FileSystemWithOmittedSync)
    violation = find_atomicity_violation(scenario, filesystem_factory, seed_count=6)
    assert (violation is not None) == FileSystemWithOmittedSync.has_omitted_sync


@pytest.mark.parametrize("include_later", [False, True])
def test_undo_directly_after_power_failure_finds_record_of_last_change(include_later):
    fs = make_filesystem("edit")
    change_id = assert_success(SCENARIOS["edit"](make_service(fs)))["change_id"]
    fs.cut_power()
    assert_success(make_service(fs).undo(change_id, include_later=include_later, path="/w"))
    assert snapshot_with_modes(fs) == get_expected_states("edit").old
