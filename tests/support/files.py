"""Creation and inspection of directory trees on the real disk."""

import os
import stat
from pathlib import Path
from typing import NamedTuple


class EntrySnapshot(NamedTuple):
    content: bytes | str | None
    mode: int


def create_files(directory, files):
    """Create files in directory. It maps each relative path to text or bytes, or to None for a directory."""
    for relative_path, content in files.items():
        path = Path(directory, relative_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir(exist_ok=True)
        elif isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            path.write_bytes(content)


def _read_entry(path):
    if path.is_symlink():
        return os.readlink(path)
    if path.is_file():
        return path.read_bytes()
    return None


def snapshot_directory(directory, include_modes=False):
    """Map each relative path in directory, except `.git`, to a file's bytes, a symlink's target, or else None.

    With include_modes, each value is an EntrySnapshot of that content and the permission bits.
    """
    snapshot = {}
    for parent, directory_names, file_names in os.walk(directory):
        directory_names[:] = [name for name in directory_names if name != ".git"]
        for name in directory_names + file_names:
            path = Path(parent, name)
            entry = _read_entry(path)
            if include_modes:
                entry = EntrySnapshot(entry, get_mode(path))
            snapshot[path.relative_to(directory).as_posix()] = entry
    return snapshot


def get_mode(path):
    """Return the permission bits of path, without following a final symlink."""
    return stat.S_IMODE(os.lstat(path).st_mode)


def get_inode(path):
    """Return the inode number of path, or None if it is missing, as it briefly is during a replace under Wine."""
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None
