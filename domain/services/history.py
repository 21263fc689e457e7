"""Undo, the list and the diff of changes, and maintenance of the state directory.

A change that affected a path which this service cannot access does not exist for it.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..cancellation import raise_if_cancelled, report_progress
from ..errors import FileError, make_argument_error
from ..files.access_policy import AccessPolicy, normalize_case
from ..files.path_resolver import PathRequest, PathResolver, resolve_unrestricted
from ..files.paths import is_anchor, is_within, iter_ancestors
from ..files.stored_names import StoredNames
from ..transactions.change_ids import MIN_SHORT_ID_CHARS, get_timestamp
from ..transactions.changeset import ChangeStep, StepType
from ..transactions.diff_store import DiffPreview
from ..transactions.history import HistoryStore, StoredRecord
from ..transactions.net_change import format_net_diff, plan_net_change
from ..transactions.pack_format import StoredStep, UndoRecord, get_step_paths
from ..transactions.recovery import Recovery
from ..transactions.transaction import NO_CHANGE_WARNING, CommitInfo, Transaction, TransactionManager
from ..transactions.undo_planner import invert_steps, make_undo_error, plan_undo
from ..transactions.virtual_tree import VirtualTree

__all__ = ["ChangeStep", "HistoryService", "RecordedChange", "StepType"]

_MAX_LISTED_PATHS = 10


class UndoneChange(NamedTuple):
    """The result of an undo: the steps that reverted `change_count` changes, of which `change_id` is the oldest."""

    change_id: str
    change_count: int
    steps: Sequence[ChangeStep]
    commit: CommitInfo


class RecordedChange(NamedTuple):
    """A change that can be undone."""

    change_id: str
    timestamp: float
    tool: str
    summary: str
    paths: list[str]


class ChangeFilter(NamedTuple):
    """Selects the changes that affect one of `paths`, if there are any, from `oldest_id` on."""

    paths: set[str]
    oldest_id: str = ""


class ChangeListing:
    """The lazy result of `list_changes`. The other attributes are final once `changes` is exhausted."""

    def __init__(self) -> None:
        self.changes: Iterator[RecordedChange] = iter(())
        self.warnings: list[str] = []
        self.next_change_id: str | None = None  # where the listing stopped early


class HistoryService:
    """A listing stops after `timeout_seconds`. A `change_id` argument can be shortened to its last characters."""

    def __init__(
        self,
        policy: AccessPolicy,
        resolver: PathResolver,
        transactions: TransactionManager,
        history: HistoryStore,
        recovery: Recovery,
        timeout_seconds: float,
    ) -> None:
        self.state_directory = history.state.path
        self.is_enabled = history.retention.enabled
        self._fs = history.state.fs
        self._policy = policy
        self._resolver = resolver
        self._transactions = transactions
        self._history = history
        self._recovery = recovery
        self._timeout_seconds = timeout_seconds

    def undo_change(self, change_id: str, *, dry_run: bool) -> UndoneChange:
        """Revert a whole change, as a new change, or raise if any of its files has changed since."""
        reports = self._recover_before_undo(dry_run)
        stored = self._require_record(change_id)
        with self._transactions.begin(_get_path_requests(stored.record["steps"]), dry_run) as transaction:
            _add_new_warnings(transaction, reports)
            _check_paths_unmoved(transaction)
            plan_undo(self._fs, stored.pack_path, stored.record, transaction.changes)
            commit = transaction.commit("undo", f"undo {stored.record['summary']}")
        return UndoneChange(stored.change_id, 1, transaction.changes.steps, commit)

    def undo_since(self, change_id: str, raw_path: str, *, dry_run: bool) -> UndoneChange:
        """Revert a change and every later one under `raw_path`, as one new change."""
        reports = self._recover_before_undo(dry_run)
        oldest = self._require_record(change_id)
        scope = self._resolve_scope(raw_path)
        records = list(self._iter_records(ChangeFilter({scope}, oldest.change_id)))
        if oldest not in records:
            raise make_argument_error(f"Change {change_id} affected nothing in {scope}. Pass its project as path.")
        steps_by_pack = {each.pack_path: _select_steps_within(each, scope) for each in records}
        requests = _get_path_requests(step for steps in steps_by_pack.values() for step in steps)
        with self._transactions.begin(requests, dry_run) as transaction:
            _add_new_warnings(transaction, reports)
            _check_paths_unmoved(transaction)
            tree = VirtualTree(self._fs, [request.raw_path for request in requests])
            for pack_path, steps in steps_by_pack.items():
                if changed_paths := invert_steps(self._fs, pack_path, steps, tree):
                    raise make_undo_error(
                        "conflict", "Changed by another program, or with no undo record", changed_paths
                    )
            plan_net_change(tree, transaction.changes)
            if not transaction.changes.steps:
                transaction.warnings.append(NO_CHANGE_WARNING)
            commit = transaction.commit("undo", f"undo {len(records)} changes since {oldest.record['summary']}")
        return UndoneChange(oldest.change_id, len(records), transaction.changes.steps, commit)

    def build_filter(self, raw_path: str | None, since: str | None) -> ChangeFilter:
        """With `since` in the base directory, that is the default path, because other projects share the history."""
        oldest = self._require_record(since) if since else None
        paths = set()
        if raw_path:
            for request in (PathRequest.for_write(raw_path), PathRequest.for_entry(raw_path)):
                paths.add(self._resolver.resolve_path(request, StoredNames(self._fs)).path)
        elif oldest and _affects_path(oldest.record, self._resolver.get_base_directory()):
            paths.add(self._resolver.get_base_directory())
        return ChangeFilter(paths, oldest.change_id if oldest else "")

    def list_changes(self, change_filter: ChangeFilter, limit: int, first_change_id: str) -> ChangeListing:
        """List up to `limit` changes, newest first, from `first_change_id`, if any."""
        listing = ChangeListing()
        if self.is_enabled:
            listing.changes = self._iter_changes(listing, change_filter, limit, first_change_id)
        else:
            listing.warnings.append("History is off: changes are not recorded.")
        return listing

    def diff_changes(self, change_filter: ChangeFilter, max_chars: int, warnings: list[str]) -> DiffPreview:
        """Return the diff from before the selected changes to now. The files that it omits are added to `warnings`."""
        records = list(self._iter_records(change_filter._replace(paths=set())))
        records = _select_connected_records(records, change_filter.paths)
        requests = _get_path_requests(step for each in records for step in each.record["steps"])
        tree = VirtualTree(self._fs, [request.raw_path for request in requests])
        unknown_paths = set()
        for stored in records:
            unknown_paths.update(invert_steps(self._fs, stored.pack_path, stored.record["steps"], tree, strict=False))
        omitted_paths = unknown_paths | {
            path for path, node in tree.get_nodes().items() if node.origin in unknown_paths
        }

        def is_shown(path: str) -> bool:
            return path not in omitted_paths and self._policy.is_allowed(path)

        def is_selected(path: str) -> bool:
            return not change_filter.paths or any(is_within(path, each) for each in change_filter.paths)

        if names := sorted(map(self._resolver.shorten_path, filter(is_selected, unknown_paths))):
            warnings.append(
                f"The diff omits {len(names)} files whose old content is unknown, because another program changed them "
                f"since: {', '.join(names[:_MAX_LISTED_PATHS])}."
            )
        diff = format_net_diff(tree, is_shown, is_selected, self._resolver.shorten_path)
        return self._history.diff_store.build_preview(diff, None, warnings, max_chars)

    def recover_changes(self) -> list[str]:
        """Roll back every incomplete change, and return the reports."""
        reports = []
        for change_id in self._recovery.find_incomplete_changes():
            try:
                reports += self._recovery.recover_change(change_id, {})
            except FileError as error:
                reports.append(error.message)
        return reports

    def prune_history(self) -> None:
        """Start deleting expired records and diffs in the background."""
        self._history.prune_if_due()

    def purge_history(self) -> int:
        """Delete all recorded contents, and return the number of changes deleted."""
        self.recover_changes()  # an interrupted change has backups too
        return self._history.purge_records()

    def _recover_before_undo(self, dry_run: bool) -> list[str]:
        """After a crash, the record of the last change can still be a draft, which only recovery finds."""
        return [] if dry_run else self.recover_changes()

    def _require_record(self, change_id: str) -> StoredRecord:
        if not self.is_enabled:
            raise FileError("not_undoable", "History is off, so no change is recorded.")
        if stored := self._read_allowed_record(change_id):
            return stored
        full_ids = [each for each in self._history.list_change_ids() if each.endswith(change_id)]
        records = (
            list(filter(None, map(self._read_allowed_record, full_ids))) if len(change_id) >= MIN_SHORT_ID_CHARS else []
        )
        if len(records) > 1:
            raise FileError(
                "ambiguous", f"{change_id} is the end of {' and '.join(each.change_id for each in records)}."
            )
        if not records:
            message = "change_id is not in the history: it may have expired. list_changes returns the recorded changes."
            raise FileError("not_found", message)
        return records[0]

    def _resolve_scope(self, raw_path: str) -> str:
        scope = self._resolver.resolve_path(PathRequest.for_write(raw_path), StoredNames(self._fs)).path
        home = resolve_unrestricted(self._fs, self._fs.get_user_directories().home)
        # A desktop client starts the server in one of these, and the default would then cover every project.
        if raw_path == "." and (scope == home or is_anchor(scope)) and self._fs.stat(home):
            raise make_argument_error(f"path is {scope}, which can contain many projects. Pass the project's path.")
        return scope

    def _read_allowed_record(self, change_id: str) -> StoredRecord | None:
        stored = self._history.read_record(change_id)
        return stored if stored and all(map(self._policy.is_allowed, get_step_paths(stored.record["steps"]))) else None

    def _read_selected_record(self, change_id: str, change_filter: ChangeFilter) -> StoredRecord | None:
        raise_if_cancelled()
        stored = self._read_allowed_record(change_id)
        paths = change_filter.paths
        return stored if stored and (not paths or any(_affects_path(stored.record, path) for path in paths)) else None

    def _list_change_ids(self, change_filter: ChangeFilter) -> list[str]:
        return [each for each in self._history.list_change_ids() if each >= change_filter.oldest_id]

    def _iter_records(self, change_filter: ChangeFilter) -> Iterator[StoredRecord]:
        return filter(
            None, (self._read_selected_record(each, change_filter) for each in self._list_change_ids(change_filter))
        )

    def _iter_changes(
        self, listing: ChangeListing, change_filter: ChangeFilter, limit: int, first_change_id: str
    ) -> Iterator[RecordedChange]:
        deadline = time.monotonic() + self._timeout_seconds
        change_ids = [
            each for each in self._list_change_ids(change_filter) if not first_change_id or each <= first_change_id
        ]
        listed_count = 0
        for index, change_id in enumerate(change_ids):
            report_progress(index)
            if index and time.monotonic() > deadline:
                listing.next_change_id = change_id
                return
            try:
                stored = self._read_selected_record(change_id, change_filter)
            except FileError as error:
                raise_if_cancelled()
                listing.warnings.append(error.message)
                continue
            if not stored:
                continue
            if listed_count == limit:
                listing.next_change_id = change_id
                return
            listed_count += 1
            record = stored.record
            paths = get_step_paths(record["steps"])
            yield RecordedChange(change_id, get_timestamp(change_id), record["tool"], record["summary"], paths)


def _get_path_requests(steps: Iterable[StoredStep]) -> list[PathRequest]:
    """Return a request for each path of `steps` that is not inside another."""
    paths = set(get_step_paths(steps))
    return [PathRequest.for_recorded(path) for path in sorted(paths) if paths.isdisjoint(iter_ancestors(path))]


def _add_new_warnings(transaction: Transaction, warnings: list[str]) -> None:
    transaction.warnings += [each for each in warnings if each not in transaction.warnings]


def _check_paths_unmoved(transaction: Transaction) -> None:
    for resolved in transaction.resolved_paths.values():
        if normalize_case(resolved.path) != normalize_case(resolved.raw_path):
            raise make_undo_error("conflict", "Now resolves to another path", [resolved.raw_path])


def _select_steps_within(stored: StoredRecord, scope: str) -> list[StoredStep]:
    """Return the steps of a change, without the creation of the ancestors of `scope`. None may be outside it."""
    steps = [step for step in stored.record["steps"] if step["op"] != "mkdir" or is_within(step["path"], scope)]
    if outside_paths := [path for path in get_step_paths(steps) if not is_within(path, scope)]:
        text = f"Change {stored.change_id} also affected paths outside {scope}; pass a path that contains them"
        raise make_undo_error("conflict", text, outside_paths)
    return steps


def _select_connected_records(records: list[StoredRecord], paths: set[str]) -> list[StoredRecord]:
    """Return those of `records`, which are newest first, that affect `paths` or a path that was moved into them."""
    if not paths:
        return records
    paths = set(paths)
    selected_records = []
    for stored in records:
        if any(_affects_path(stored.record, path) for path in paths):
            selected_records.append(stored)
            moved_paths = get_step_paths(step for step in stored.record["steps"] if step["op"] == "move")
            paths.update(path for path in moved_paths if paths.isdisjoint(iter_ancestors(path)))
    return selected_records


def _affects_path(record: UndoRecord, filter_path: str) -> bool:
    """Moving or deleting a directory affects its entries; creating one, or changing its mode, does not."""
    return any(
        is_within(path, filter_path) or (step["op"] not in ("mkdir", "rmdir", "chmod") and is_within(filter_path, path))
        for step in record["steps"]
        for path in get_step_paths([step])
    )
