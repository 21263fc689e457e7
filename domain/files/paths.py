"""Arithmetic on port paths. Only an anchor (`/`, `C:/`, `//host/share/`) ends in a slash."""

from collections.abc import Iterator


def is_anchor(path: str) -> bool:
    """Return whether `path` is the top of a filesystem namespace."""
    return path[-1] == "/"


def get_parent(path: str) -> str:
    """Return the directory that contains `path`. An anchor is its own parent."""
    parent = path.rpartition("/")[0]
    if "/" not in parent or (parent.startswith("//") and parent.count("/") == 3):
        return parent + "/"
    return parent


def get_basename(path: str) -> str:
    """Return the last component of `path`."""
    return path.rpartition("/")[2]


def join_path(directory: str, name: str) -> str:
    """Append the relative path `name`, which may be empty, to `directory`."""
    if not name:
        return directory
    return directory + name if directory[-1] == "/" else f"{directory}/{name}"


def add_trailing_slash(directory: str) -> str:
    """Return the prefix that the paths of all entries in `directory` have."""
    return directory if directory[-1] == "/" else directory + "/"


def iter_ancestors(path: str) -> Iterator[str]:
    """Yield the directories that contain `path`, nearest first."""
    while path[-1] != "/":
        path = get_parent(path)
        yield path


def is_within(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or one of its descendants."""
    if not path.startswith(directory):
        return False
    return len(path) == len(directory) or directory[-1] == "/" or path[len(directory)] == "/"


def make_relative(path: str, directory: str) -> str:
    """Return `path` relative to `directory`, which must contain it."""
    return path[len(directory) :].lstrip("/")
