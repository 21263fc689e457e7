"""Moves, copies and deletes the matches of a glob, all or none."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import FileError, make_argument_error
from ..files.access_policy import normalize_case
from ..files.glob_matches import GlobMatches, GlobRequest, select_matches
from ..files.path_resolver import PathRequest, PathResolver, ResolvedPath
from ..files.paths import get_basename, is_within, iter_ancestors, join_path, make_relative
from ..files.stored_names import StoredNames
from ..files.walk_factory import WalkFactory
from ..ports import NEW_DIRECTORY, FileSystem
from ..transactions.changeset import ChangeSet
from ..transactions.commit_base import make_conflict_error
from ..transactions.entry_planner import ChangedEntries, EntryOptions, EntryPlanner, TransferVerb, commit_entries
from ..transactions.transaction import Transaction, TransactionManager

__all__ = ["BulkService", "GlobRequest"]

_MAX_LISTED_PATHS = 10
_OWNER_PERMISSIONS = 0o700


class _Transfer(NamedTuple):
    relative_path: str
    source: ResolvedPath
    destination: ResolvedPath


class BulkService:
    """Each method selects the matches without a lock, and then changes them in one transaction."""

    def __init__(
        self,
        fs: FileSystem,
        resolver: PathResolver,
        walks: WalkFactory,
        transactions: TransactionManager,
        planner: EntryPlanner,
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._walks = walks
        self._transactions = transactions
        self._planner = planner

    def transfer_matches(
        self, verb: TransferVerb, request: GlobRequest, raw_destination: str, options: EntryOptions
    ) -> ChangedEntries:
        """Move or copy each match to the same relative path in the directory `raw_destination`."""
        stored_names = StoredNames(self._fs)
        destination = self._resolver.resolve_path(PathRequest.for_write(raw_destination), stored_names)
        if destination.stat and destination.stat.kind != "directory":
            raise FileError(
                "not_a_directory", f"With glob, destination must be a directory: {destination.path} is not."
            )
        matches = select_matches(self._walks, request)
        matches = matches._replace(root_path=stored_names.get_stored_path(matches.root_path))
        matches = _exclude_destination(matches, destination.path)
        if verb == "move":
            self._check_no_mount_point(matches)
        destination_requests = _build_requests(destination.path, matches)
        requests = _build_requests(matches.root_path, matches) + destination_requests
        with self._transactions.begin(requests, options.dry_run) as transaction:
            destinations = [transaction.resolved_paths[each] for each in destination_requests]
            transfers = list(map(_Transfer, matches.relative_paths, _get_sources(transaction, matches), destinations))
            _check_no_overlap(transfers)
            _check_no_collision(destinations, overwrite=options.overwrite)
            self._create_parents(transaction.changes, transfers)
            entries = []
            for _, source, new_entry in transfers:
                raise_if_cancelled()
                entries.append(self._planner.plan_transfer(verb, transaction.changes, source, new_entry, options))
            transaction.warnings += matches.warnings
            commit = commit_entries(transaction, verb, _format_summary(verb, request, matches), options)
        return ChangedEntries(matches.root_path, entries, commit)

    def delete_matches(self, request: GlobRequest, options: EntryOptions) -> ChangedEntries:
        """Delete each match."""
        matches = select_matches(self._walks, request)
        self._check_no_mount_point(matches)
        with self._transactions.begin(_build_requests(matches.root_path, matches), options.dry_run) as transaction:
            sources = _get_sources(transaction, matches)
            entries = [self._planner.plan_delete(transaction.changes, source, options) for source in sources]
            transaction.warnings += matches.warnings
            commit = commit_entries(transaction, "delete", _format_summary("delete", request, matches), options)
        return ChangedEntries(matches.root_path, entries, commit)

    def _check_no_mount_point(self, matches: GlobMatches) -> None:
        """Like a recursive delete, a glob never empties another filesystem that is mounted inside its directory."""
        mount_points = self._fs.list_mount_points()
        root_stat = self._fs.stat(matches.root_path)
        directories = {
            directory
            for path in matches.relative_paths
            for directory in islice(iter_ancestors(join_path(matches.root_path, path)), path.count("/"))
        }
        for directory in sorted(directories):
            stat = self._fs.stat(directory)
            if directory in mount_points or (stat and root_stat and stat.device != root_stat.device):
                raise FileError(
                    "protected",
                    f"glob matches entries in {directory}, where another filesystem is mounted. Exclude it from glob "
                    "with !, or pass it as the directory.",
                )

    def _create_parents(self, changes: ChangeSet, transfers: Sequence[_Transfer]) -> None:
        """Give no new directory more permissions than its counterpart in the source, which may protect its files.

        They all precede the moves, because the commit syncs between a new directory and the next move.
        """
        counterparts: dict[str, str] = {}  # a directory precedes its subdirectories
        for relative_path, source, destination in transfers:
            ancestors = zip(iter_ancestors(destination.path), iter_ancestors(source.path), strict=False)
            counterparts.update(reversed(list(islice(ancestors, relative_path.count("/")))))
        for directory, counterpart in counterparts.items():
            if stat := self._fs.stat(counterpart):
                mode = (stat.mode & NEW_DIRECTORY.mode) | _OWNER_PERMISSIONS
                changes.create_directory(directory, NEW_DIRECTORY._replace(mode=mode))


def _build_requests(directory: str, matches: GlobMatches) -> list[PathRequest]:
    return [PathRequest.for_recorded(join_path(directory, path)) for path in matches.relative_paths]


def _get_sources(transaction: Transaction, matches: GlobMatches) -> list[ResolvedPath]:
    """Return the resolved matches, or raise if one was removed or replaced between the walk and the lock."""
    sources = [transaction.resolved_paths[request] for request in _build_requests(matches.root_path, matches)]
    for source in sources:
        is_same_kind = source.stat and (source.stat.kind == "directory") == matches.are_directories
        if not is_same_kind or normalize_case(source.path) != normalize_case(source.raw_path):
            raise make_conflict_error(source.raw_path)
    return sources


def _exclude_destination(matches: GlobMatches, destination: str) -> GlobMatches:
    """If `destination` is inside the source, omit the matches that are in it, and a directory that contains it."""
    if destination == matches.root_path:
        raise make_argument_error(f"source and destination are both {destination}.")
    if not is_within(destination, matches.root_path):
        return matches
    relative_destination = make_relative(destination, matches.root_path)
    relative_paths = []
    warnings = list(matches.warnings)
    for path in matches.relative_paths:
        if is_within(path, relative_destination):
            continue
        if matches.are_directories and is_within(relative_destination, path):
            warnings.append(f"{join_path(matches.root_path, path)} was skipped, because it contains destination.")
        else:
            relative_paths.append(path)
    if not relative_paths:
        raise FileError("not_found", f"Each match of glob is already in destination, {destination}, or contains it.")
    return matches._replace(relative_paths=relative_paths, warnings=warnings)


def _check_no_overlap(transfers: Sequence[_Transfer]) -> None:
    """Paths can overlap if the destination contains the source, contains a symlink, or ignores case."""
    matches_by_path = {each.source.path: each.source.path for each in transfers}
    for _, source, destination in transfers:
        if destination.path in matches_by_path:
            raise _make_overlap_error(source, destination, matches_by_path[destination.path])
        matches_by_path[destination.path] = source.path
    for _, source, destination in transfers:
        for directory in iter_ancestors(destination.path):
            if directory in matches_by_path:
                raise _make_overlap_error(source, destination, matches_by_path[directory])


def _make_overlap_error(source: ResolvedPath, destination: ResolvedPath, other_match: str) -> FileError:
    return FileError(
        "already_exists",
        f"The new path of {source.path}, {destination.path}, collides with the old or the new path of the match "
        f"{other_match}. Exclude one of them from glob, with !.",
    )


def _check_no_collision(destinations: Sequence[ResolvedPath], *, overwrite: bool) -> None:
    """Report all existing entries in one error."""
    kinds_by_path = {each.path: each.stat.kind for each in destinations if each.stat}
    if directories := [path for path, kind in kinds_by_path.items() if kind == "directory"]:
        raise _make_collision_error(
            directories, "A directory is never replaced. To merge, pass a glob that selects files."
        )
    if kinds_by_path and not overwrite:
        raise _make_collision_error(list(kinds_by_path), "Pass overwrite=true, or exclude them from glob with !.")


def _make_collision_error(paths: list[str], advice: str) -> FileError:
    listed_paths = paths[:_MAX_LISTED_PATHS]
    remainder = f" and {len(paths) - len(listed_paths):,} more" if len(paths) > len(listed_paths) else ""
    message = f"These new paths exist: {', '.join(listed_paths)}{remainder}. {advice}"
    return FileError("already_exists", message, collision_count=len(paths))


def _format_summary(verb: str, request: GlobRequest, matches: GlobMatches) -> str:
    directory_name = get_basename(matches.root_path) or matches.root_path
    return f"{verb} {request.glob} in {directory_name} ({len(matches.relative_paths)})"
