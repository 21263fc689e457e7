"""Finds the files that a log was renamed or copied to, in its own directory."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..ports import FileStat, FileSystem
from .access_policy import AccessPolicy
from .follow_cursor import FollowCursor
from .paths import get_basename, get_parent, join_path

_NUMBER = re.compile(r"[0-9]+")
_MIN_DATE_DIGITS = 8


class _Sibling(NamedTuple):
    name: str
    path: str
    stat: FileStat

    def get_age_key(self) -> tuple[int, int]:
        """Older files sort first. Within one clock tick, that is the higher generation or the earlier date."""
        digits = "".join(_NUMBER.findall(self.name))
        number = int(digits or 0)
        return self.stat.modified_ns, number if len(digits) >= _MIN_DATE_DIGITS else -number


class RotatedLogFinder:
    """It never examines a denied file, and follows no symlink."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy) -> None:
        self._fs = fs
        self._policy = policy

    def find_rotated_paths(self, path: str, cursor: FollowCursor, *, include_copies: bool) -> list[str]:
        """Return the file beside `path` that `cursor` is in, and then the later rotations. Empty if there is none."""
        log_name = get_basename(path)
        siblings = sorted(self._iter_siblings(path), key=_Sibling.get_age_key)
        # At offset 0, the content proves nothing, and an unrelated file can have reused the inode number.
        candidates = [
            each
            for each in siblings
            if cursor.matches_inode(each.stat) and (cursor.offset or _is_rotated_name(each.name, log_name))
        ]
        if include_copies and cursor.offset:
            candidates += [each for each in reversed(siblings) if _is_rotated_name(each.name, log_name)]
        first = next((each for each in candidates if self._has_content(each.path, cursor)), None)
        if first is None:
            return []
        if not _is_rotated_name(first.name, log_name):
            return [first.path]
        later_paths = [
            each.path
            for each in siblings[siblings.index(first) + 1 :]
            if _is_rotated_name(each.name, log_name) and _NUMBER.split(each.name) == _NUMBER.split(first.name)
        ]
        return [first.path, *later_paths]

    def _iter_siblings(self, path: str) -> Iterator[_Sibling]:
        directory = get_parent(path)
        with suppress(OSError):
            for name, kind in self._fs.list_entries(directory):
                raise_if_cancelled()
                sibling_path = join_path(directory, name)
                is_candidate = kind == "file" and sibling_path != path and self._policy.is_allowed(sibling_path)
                if is_candidate and (stat := self._fs.stat(sibling_path)):
                    yield _Sibling(name, sibling_path, stat)

    def _has_content(self, path: str, cursor: FollowCursor) -> bool:
        try:
            with closing(self._fs.open(path)) as reader:
                return cursor.matches_content(reader)
        except OSError:
            return False


def _is_rotated_name(name: str, log_name: str) -> bool:
    """For `app.log`: `app.log.1`, `app.log-20270107`, `app.log.old` or `app-2027-01-07.log`."""
    stem, dot, suffix = log_name.partition(".")
    pattern = rf"{re.escape(log_name)}[._-].+|{re.escape(stem)}[._-][0-9][0-9T._-]*{re.escape(dot + suffix)}"
    return bool(re.fullmatch(pattern, name))
