"""Changes the permission bits of an entry."""

from typing import NamedTuple

from ..errors import make_not_a_file_error
from ..files.modes import compute_mode, to_windows_mode
from ..files.path_resolver import PathRequest, PathResolver
from ..ports import FileSystem
from ..transactions.transaction import CommitInfo, TransactionManager, format_summary

_WINDOWS_WARNING = "Windows has no permission bits: only a file's read-only attribute follows mode."


class ChangedMode(NamedTuple):
    """The result of `set_mode`."""

    path: str
    old_mode: int
    new_mode: int
    commit: CommitInfo


class ModeService:
    """Each call is one transaction."""

    def __init__(self, fs: FileSystem, resolver: PathResolver, transactions: TransactionManager) -> None:
        self._fs = fs
        self._resolver = resolver
        self._transactions = transactions

    def set_mode(self, raw_path: str, mode_text: str, *, dry_run: bool) -> ChangedMode:
        """Apply `mode_text` to a file or a directory, through a symlink if `raw_path` is one."""
        request = PathRequest(raw_path)
        with self._transactions.begin([request], dry_run) as transaction:
            resolved = transaction.resolved_paths[request]
            stat = self._resolver.require_existing(resolved)
            if stat.kind not in ("file", "directory"):
                raise make_not_a_file_error(resolved.path, stat.kind)
            mode = compute_mode(mode_text, stat.mode, stat.kind == "directory")
            if self._fs.has_windows_paths:
                mode = to_windows_mode(mode, stat.kind == "directory")
                transaction.warnings.append(_WINDOWS_WARNING)
            if mode == stat.mode:
                transaction.warnings.append(f"Nothing was changed: the mode is already {mode:04o}.")
            else:
                transaction.changes.change_mode(resolved.path, mode)
            commit = transaction.commit("set_file_mode", format_summary("chmod", resolved.path))
        return ChangedMode(resolved.path, stat.mode, mode, commit)
