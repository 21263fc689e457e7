"""Finds how a filesystem that ignores case or Unicode normalization spells an entry.

It observes what the filesystem does, since that can differ between directories, and FUSE has no stable inode numbers.
"""

import unicodedata

from ..ports import FileSystem
from .access_policy import normalize_case
from .paths import get_basename, get_parent, is_anchor, iter_ancestors, join_path


class StoredNames:
    """Caches what it finds, so use one instance for one call only."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs
        self._stored_paths: dict[str, str] = {}
        self._names_by_directory: dict[str, set[str]] = {}

    def get_stored_path(self, path: str) -> str:
        """Return `path` with each existing component spelled as its directory lists it."""
        uncached_paths = []
        while not is_anchor(path) and path not in self._stored_paths:
            uncached_paths.append(path)
            path = get_parent(path)
        stored_path = self._stored_paths.get(path, path)
        for path in reversed(uncached_paths):
            stored_path = join_path(stored_path, self._get_stored_name(stored_path, get_basename(path)))
            self._stored_paths[path] = stored_path
        return stored_path

    def ignores_case(self, directory: str) -> bool:
        """Return whether `directory`, which need not exist yet, is known to ignore case."""
        device = None
        for path in (directory, *iter_ancestors(directory)):
            stat = self._fs.stat(path)
            if not stat or stat.kind != "directory":
                continue
            if device not in (None, stat.device):
                break
            device = stat.device
            names = self._list_names(path)
            for name in names:
                if _swap_case(name) != name:
                    return _swap_case(name) not in names and self._has_entry(path, _swap_case(name))
        return False

    def _get_stored_name(self, directory: str, name: str) -> str:
        spellings = {_swap_case(name), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
        if not any(self._has_entry(directory, spelling) for spelling in spellings):
            return name
        names = self._list_names(directory)
        if name in names or not self._has_entry(directory, name):
            return name
        return next((other for other in names if normalize_case(other) == normalize_case(name)), name)

    def _has_entry(self, directory: str, name: str) -> bool:
        try:
            return self._fs.stat(join_path(directory, name)) is not None
        except OSError:
            return False

    def _list_names(self, directory: str) -> set[str]:
        if directory not in self._names_by_directory:
            try:
                self._names_by_directory[directory] = {name for name, _ in self._fs.list_entries(directory)}
            except OSError:
                self._names_by_directory[directory] = set()
        return self._names_by_directory[directory]


def _swap_case(name: str) -> str:
    """A letter without a one-to-one mapping, such as ß, is kept, because filesystems differ on those."""
    if name.isascii():
        return name.swapcase()
    return "".join(each.swapcase() if each.swapcase().swapcase() == each else each for each in name)
