"""The sequence that every change follows: resolve, lock, recover, plan, authorize, commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from ..errors import FileError, to_file_error
from ..files.access_policy import normalize_case
from ..files.path_resolver import PathRequest, PathResolver, ResolvedPath
from ..files.paths import get_basename, get_parent, iter_ancestors
from ..files.stored_names import StoredNames
from ..limits import MAX_PATH_CHARS
from .authorization import Authorizer
from .change_ids import generate_id, generate_nonce
from .changeset import ChangeSet
from .commit import commit_changes
from .history import HistoryStore
from .locks import LockManager, build_lock_set, get_transaction_key
from .preconditions import check_not_in_use
from .recovery import Recovery
from .temp_files import OrphanCleaner
from .undo_writer import UndoRecordWriter, make_not_undoable_error, measure_backups

NO_CHANGE_WARNING = "Nothing was changed: the result is identical to the existing content."

# What happens if a change cannot be recorded: "optional" warns; "overwrite" fails if history is on but too small;
# "required" always fails. "off" records nothing.
UndoMode = Literal["optional", "overwrite", "required", "off"]

_MAX_LOCK_ATTEMPTS = 20


class CommitInfo(NamedTuple):
    """The outcome of a transaction."""

    summary: str
    dry_run: bool
    is_history_enabled: bool
    change_id: str | None  # None if there is no undo record
    digests: Mapping[str, str]  # of each tree that was written, by path
    warnings: list[str]


def format_summary(verb: str, path: str) -> str:
    """Return the short description of an operation on one path, such as "edit main.py"."""
    return f"{verb} {get_basename(path.rstrip('/')) or path}".rstrip()


class Transaction:
    """A change whose paths are locked, or a dry run of one. Add steps to `changes`, and then call `commit`."""

    def __init__(
        self,
        resolved_paths: Mapping[PathRequest, ResolvedPath],
        nonce: str | None,
        authorizer: Authorizer,
        history: HistoryStore,
        orphan_cleaner: OrphanCleaner,
    ) -> None:
        self.resolved_paths = resolved_paths
        self.changes = ChangeSet(history.state.fs)
        self.warnings = self.changes.warnings
        self._nonce = nonce  # None for a dry run
        self._authorizer = authorizer
        self._history = history
        self._orphan_cleaner = orphan_cleaner

    def commit(self, tool: str, summary: str, undo_mode: UndoMode = "optional") -> CommitInfo:
        """Authorize and apply the steps. `tool` and `summary` describe the change in the history."""
        steps = self.changes.steps
        history = self._history
        fs = history.state.fs
        self._authorizer.authorize_steps(steps)
        self._check_no_equivalent_entry()
        is_recorded = self._should_record(undo_mode)
        info = CommitInfo(summary, self._nonce is None, history.retention.enabled, None, {}, self.warnings)
        if info.dry_run:
            check_not_in_use(fs, self.changes.unshared_paths)
        if info.dry_run or not steps:
            return info
        change_id = generate_id(fs, self._nonce)  # under the lock, so that ids sort in commit order
        undo_writer = None
        if is_recorded:
            is_required = undo_mode == "required"
            undo_writer = UndoRecordWriter(
                history, change_id, steps, tool=tool, summary=summary, is_required=is_required
            )
        result = commit_changes(history.state, change_id, self.changes, undo_writer)
        self.warnings += result.warnings
        with suppress(Exception):  # the change is committed, and a later one repeats this maintenance
            history.prune_if_due()
            for directory in {get_parent(step.path) for step in steps}:
                self._orphan_cleaner.remove_orphaned_temp_files(directory)
        return info._replace(change_id=change_id if result.is_undoable else None, digests=result.digests)

    def _should_record(self, undo_mode: UndoMode) -> bool:
        """A record that exceeds the history's size would evict every other one, and is never written."""
        retention = self._history.retention
        if undo_mode == "off":
            return False
        if not retention.enabled:
            if undo_mode == "required":
                raise make_not_undoable_error("history is off")
            return False
        byte_count = measure_backups(self.changes.steps)
        if byte_count <= retention.max_bytes:
            return True
        reason = f"the old content ({byte_count:,} bytes) exceeds history_bytes ({retention.max_bytes:,})"
        if undo_mode != "optional":
            raise make_not_undoable_error(reason)
        self.warnings.append(f"This change cannot be undone: {reason}.")
        return False

    def _check_no_equivalent_entry(self) -> None:
        """Raise if the steps create an entry that a reader could not distinguish from an existing one."""
        for resolved in self.resolved_paths.values():
            if resolved.equivalent_path and all(
                map(self.changes.get_planned_kind, (resolved.path, resolved.equivalent_path))
            ):
                raise FileError(
                    "already_exists",
                    f"{resolved.equivalent_path} exists, and differs from {resolved.raw_path} only in Unicode "
                    "normalization, quotes or spaces. Pass that path. For a second entry, put ./ before its name.",
                )


class TransactionManager:
    """Starts transactions."""

    def __init__(
        self,
        resolver: PathResolver,
        locks: LockManager,
        recovery: Recovery,
        authorizer: Authorizer,
        history: HistoryStore,
        orphan_cleaner: OrphanCleaner,
    ) -> None:
        self._resolver = resolver
        self._locks = locks
        self._recovery = recovery
        self._authorizer = authorizer
        self._history = history
        self._orphan_cleaner = orphan_cleaner

    @contextmanager
    def begin(self, requests: Sequence[PathRequest], dry_run: bool = False) -> Iterator[Transaction]:
        """Resolve and lock `requests`. A dry run takes no lock, so that it creates nothing at all."""
        if dry_run:
            yield self._create_transaction(self._resolve_paths(requests, use_stored_names=True), None)
            return
        resolved_paths = self._resolve_paths(requests, use_stored_names=False)  # lock keys ignore case anyway
        recovery_reports: list[str] = []
        attempted_ids: set[str] = set()
        for _ in range(_MAX_LOCK_ATTEMPTS):
            lock_paths = _get_lock_paths(resolved_paths)
            path_locks = build_lock_set(lock_paths)
            nonce = generate_nonce()
            with self._locks.acquire(path_locks | {get_transaction_key(nonce): True}):
                # Both are checked under the lock, because its previous holder may have died or changed the paths.
                incomplete_ids = [
                    each for each in self._recovery.find_incomplete_changes() if each not in attempted_ids
                ]
                resolved_paths = self._resolve_paths(requests, use_stored_names=True)
                if not incomplete_ids and _are_covered(_get_lock_paths(resolved_paths), lock_paths):
                    transaction = self._create_transaction(resolved_paths, nonce)
                    transaction.warnings += recovery_reports
                    yield transaction
                    return
            for change_id in incomplete_ids:
                attempted_ids.add(change_id)
                recovery_reports += self._recovery.recover_change(change_id, path_locks)
        raise FileError("conflict", "The paths kept changing while this call waited for their locks. Try again.")

    def _create_transaction(self, resolved_paths: Mapping[PathRequest, ResolvedPath], nonce: str | None) -> Transaction:
        return Transaction(resolved_paths, nonce, self._authorizer, self._history, self._orphan_cleaner)

    def _resolve_paths(
        self, requests: Sequence[PathRequest], use_stored_names: bool
    ) -> dict[PathRequest, ResolvedPath]:
        stored_names = StoredNames(self._history.state.fs) if use_stored_names else None
        resolved_paths = {}
        for request in dict.fromkeys(requests):
            try:
                resolved_paths[request] = self._resolver.resolve_path(request, stored_names)
            except (FileError, OSError) as error:
                raise to_file_error(error, request.raw_path).with_path(request.raw_path[:MAX_PATH_CHARS]) from None
        return resolved_paths


def _get_lock_paths(resolved_paths: Mapping[PathRequest, ResolvedPath]) -> set[str]:
    """Return the paths to lock exclusively: each path, or its first missing ancestor."""
    return {normalize_case(resolved.missing_ancestor or resolved.path) for resolved in resolved_paths.values()}


def _are_covered(paths: set[str], locked_paths: set[str]) -> bool:
    """Return whether each of `paths` is one of `locked_paths`, or is inside one."""
    return all(not locked_paths.isdisjoint(iter_ancestors(path)) for path in paths - locked_paths)
