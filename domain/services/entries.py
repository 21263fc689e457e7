"""Creates directories, and moves, copies and deletes one entry of any kind."""

from typing import NamedTuple

from ..errors import FileError
from ..files.path_resolver import PathRequest
from ..transactions.entry_planner import ChangedEntries, EntryOptions, EntryPlanner, TransferVerb, commit_entries
from ..transactions.transaction import CommitInfo, TransactionManager, format_summary

__all__ = ["ChangedEntries", "EntryOptions", "EntryService", "TransferVerb"]


class CreatedDirectory(NamedTuple):
    """The result of `create_directory`."""

    path: str
    created_count: int  # including the ancestors
    commit: CommitInfo


class EntryService:
    """Each method is one transaction."""

    def __init__(self, transactions: TransactionManager, planner: EntryPlanner) -> None:
        self._transactions = transactions
        self._planner = planner

    def create_directory(self, raw_path: str) -> CreatedDirectory:
        """Create a directory and its missing ancestors. An existing directory is not an error."""
        request = PathRequest.for_write(raw_path)
        with self._transactions.begin([request]) as transaction:
            resolved = transaction.resolved_paths[request]
            if resolved.stat and resolved.stat.kind != "directory":
                raise FileError("already_exists", f"{resolved.path} exists, and is not a directory.")
            transaction.changes.create_directory(resolved.path)
            commit = transaction.commit("create_directory", format_summary("create", resolved.path))
        return CreatedDirectory(resolved.path, len(transaction.changes.steps), commit)

    def transfer_entry(
        self, verb: TransferVerb, raw_source: str, raw_destination: str, options: EntryOptions
    ) -> ChangedEntries:
        """Move or copy a file or a directory. A move takes a symlink itself, and a copy takes its target."""
        source_request = PathRequest.for_entry(raw_source) if verb == "move" else PathRequest(raw_source)
        requests = [source_request, PathRequest.for_entry(raw_destination)]
        with self._transactions.begin(requests, options.dry_run) as transaction:
            source, destination = (transaction.resolved_paths[request] for request in requests)
            entry = self._planner.plan_transfer(verb, transaction.changes, source, destination, options)
            commit = commit_entries(transaction, verb, format_summary(verb, entry.path), options)
        return ChangedEntries(entry.path, [entry], commit)

    def delete_entry(self, raw_path: str, options: EntryOptions) -> ChangedEntries:
        """Delete a file, a symlink or a directory."""
        request = PathRequest.for_entry(raw_path)
        with self._transactions.begin([request], options.dry_run) as transaction:
            entry = self._planner.plan_delete(transaction.changes, transaction.resolved_paths[request], options)
            commit = commit_entries(transaction, "delete", format_summary("delete", entry.path), options)
        return ChangedEntries(entry.path, [entry], commit)
