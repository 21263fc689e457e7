"""Stores diffs that are too long for a reply, so that a later read can return them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..digests import compute_digest
from ..errors import FileError, to_file_error
from ..files.path_resolver import resolve_unrestricted
from ..files.paths import join_path
from ..limits import INLINE_DIFF_CHARS, SAVED_DIFF_SECONDS
from ..ports import PRIVATE_FILE, FileSystem
from .change_ids import ID_PATTERN, generate_id, get_timestamp
from .state_directory import ensure_owned_directory

_FILE_NAME = re.compile(rf"({ID_PATTERN})-\w+\.diff")
_MAX_REMEMBERED_PATHS = 10_000


class DiffPreview(NamedTuple):
    """The start of a diff, and where the whole of a long one is."""

    text: str
    total_chars: int
    saved_path: str | None = None


class DiffStore:
    """Saves diffs in the first of `directories`, and remembers which ones this process saved."""

    def __init__(self, fs: FileSystem, directories: Sequence[str]) -> None:
        self._fs = fs
        self._directory = directories[0]
        self._known_directories = frozenset(directories)
        self._saved_paths: dict[str, None] = {}  # an ordered set

    def __contains__(self, path: str) -> bool:
        return path in self._saved_paths

    def build_preview(
        self, diff: str, directory: str | None, warnings: list[str], max_chars: int = INLINE_DIFF_CHARS
    ) -> DiffPreview:
        """Truncate `diff`, saving a long one in `directory` or the default. A failure is added to `warnings`."""
        saved_path = None
        if len(diff) > max_chars:
            try:
                saved_path = self._save_diff(diff, directory or self._directory)
            except (OSError, FileError) as error:
                warnings.append(f"The diff is truncated, and could not be saved: {to_file_error(error)}")
        return DiffPreview(diff[:max_chars], len(diff), saved_path)

    def delete_diffs(self, *, only_expired: bool) -> None:
        """Delete the saved diffs in every directory that this store knows."""
        for directory in self._known_directories:
            with suppress(OSError):
                self._delete_diffs_in(directory, only_expired)

    def _save_diff(self, diff: str, raw_directory: str) -> str:
        directory = ensure_owned_directory(self._fs, resolve_unrestricted(self._fs, raw_directory), private=False)
        self._known_directories |= {directory}
        self._delete_diffs_in(directory, only_expired=True)
        path = join_path(directory, _get_file_name(generate_id(self._fs)))
        try:
            self._fs.create_file(path, [diff.encode(errors="replace")], PRIVATE_FILE)
        except OSError:
            with suppress(OSError):
                self._fs.remove(path)
            raise
        self._saved_paths[path] = None
        if len(self._saved_paths) > _MAX_REMEMBERED_PATHS:
            self._saved_paths = dict.fromkeys(list(self._saved_paths)[_MAX_REMEMBERED_PATHS // 2 :])
        return path

    def _delete_diffs_in(self, directory: str, only_expired: bool) -> None:
        min_timestamp = self._fs.now_ns() / 1e9 - SAVED_DIFF_SECONDS
        for name, kind in self._fs.list_entries(directory):
            match = _FILE_NAME.fullmatch(name)
            is_diff = match and kind == "file" and name == _get_file_name(match[1])
            if match and is_diff and not (only_expired and get_timestamp(match[1]) >= min_timestamp):
                with suppress(OSError):
                    self._fs.remove(join_path(directory, name))


def _get_file_name(diff_id: str) -> str:
    """The checksum distinguishes these files from any others in the directory."""
    return f"{diff_id}-{compute_digest(diff_id.encode())[:8]}.diff"
