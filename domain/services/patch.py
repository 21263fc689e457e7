"""Applies a patch to several files as one transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from ..files.file_tree import TreeEntry
from ..files.path_resolver import PathResolver
from ..patch.model import FilePatch
from ..patch.parser import parse_patch
from ..patch.path_selection import select_paths
from ..patch.pending_files import PendingFiles
from ..patch.planner import AppliedFilePatch, PatchOperationType, PatchPlanner, get_path_requests
from ..ports import FileSystem
from ..text.encoding import encode_text
from ..transactions.content_checks import CheckRequest, ContentChecker
from ..transactions.diff_store import DiffPreview, DiffStore
from ..transactions.transaction import NO_CHANGE_WARNING, CommitInfo, TransactionManager

__all__ = ["AppliedFilePatch", "PatchOperationType", "PatchService"]


class AppliedPatch(NamedTuple):
    """The result of `apply_patch`."""

    files: list[AppliedFilePatch]
    raw_paths: list[str]  # as the patch spells them
    diff: DiffPreview | None
    commit: CommitInfo


class PatchService:
    """Parses, plans and commits patches."""

    def __init__(
        self,
        fs: FileSystem,
        resolver: PathResolver,
        transactions: TransactionManager,
        diff_store: DiffStore,
        checker: ContentChecker,
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._transactions = transactions
        self._diff_store = diff_store
        self._checker = checker

    def apply_patch(
        self, patch: str, *, dry_run: bool, force: bool, include_diff: bool, diff_directory: str | None
    ) -> AppliedPatch:
        """Apply all of `patch`, or none of it."""
        if not patch.isascii():
            encode_text(patch)  # rejects lone surrogates
        file_patches = select_paths(parse_patch(patch), self._resolver)
        requests = [request for file_patch in file_patches for request in get_path_requests(file_patch)]
        with self._transactions.begin(requests, dry_run) as transaction:
            planner = PatchPlanner(self._fs, self._resolver, transaction.resolved_paths)
            applied = planner.apply_file_patches(file_patches)
            planner.files.add_steps(transaction.changes)
            transaction.warnings += planner.warnings
            if not transaction.changes.steps:
                transaction.warnings.append(NO_CHANGE_WARNING)
            diff = planner.files.format_diff(self._resolver.shorten_path) if include_diff else None
            self._checker.check_changes(
                transaction.changes, CheckRequest("patch", force, origins=_get_origins(planner.files))
            )
            commit = transaction.commit("apply_patch", _format_patch_summary(file_patches, applied))
        preview = None if diff is None else self._diff_store.build_preview(diff, diff_directory, commit.warnings)
        return AppliedPatch(applied, list(dict.fromkeys(request.raw_path for request in requests)), preview, commit)


def _get_origins(files: PendingFiles) -> dict[str, TreeEntry]:
    """Return the original of each file that the patch leaves, which for a move or a copy is at another path."""
    return {
        path: original
        for path, file in files.changed.items()
        if file and file.origin and (original := files.original[file.origin])
    }


def _format_patch_summary(file_patches: Sequence[FilePatch], applied: Sequence[AppliedFilePatch]) -> str:
    parts = []
    for file_patch, result in zip(file_patches, applied, strict=True):
        verb = result.type.removesuffix("_file").capitalize()
        parts.append(f"{verb} {file_patch.path}" + (f" -> {file_patch.new_path}" if file_patch.new_path else ""))
    return "; ".join(parts)
