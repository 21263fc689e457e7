"""Decides which resolved paths a tool can access and change: roots, deny globs and private directories."""

import unicodedata
from collections.abc import Sequence

from ..errors import FileError
from .globs import GlobState, compile_glob, enter_directory, get_name_matcher
from .paths import add_trailing_slash, get_basename, get_parent, is_anchor, is_within

TEMP_PREFIX = ".mcp-fs-"  # starts the names of a commit's temp files

_MAX_CACHED_DIRECTORIES = 4096


def normalize_case(path: str) -> str:
    """Fold case and Unicode normalization. Denials ignore both, because many filesystems do."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path).casefold()


def is_temp_name(name: str) -> bool:
    """Return whether the path component `name` is reserved for temp files."""
    return name[:1] == "." and normalize_case(name).startswith(TEMP_PREFIX)


def has_temp_component(path: str) -> bool:
    """Return whether `path`, which may be relative, is a temp file or is inside one."""
    return (path[:1] == "." or "/." in path) and any(map(is_temp_name, path.split("/")))


class AccessPolicy:
    """A path is allowed if it is within `roots` (if there are any) and is not denied.

    It is denied if it, or one of its ancestors, matches a deny glob, is a private directory or has a temp name.
    `read_only_roots` are among `roots`.
    """

    def __init__(
        self,
        roots: Sequence[str] = (),
        deny_globs: Sequence[str] = (),
        private_directories: Sequence[str] = (),
        read_only_roots: Sequence[str] = (),
    ) -> None:
        self.roots = tuple(roots)
        self.read_only_roots = tuple(read_only_roots)
        self._initial_deny_state = compile_glob(map(normalize_case, deny_globs), anywhere=True)
        self._private_prefixes = tuple(normalize_case(directory) + "/" for directory in private_directories)
        self._private_ancestor_prefixes = {
            prefix[: index + 1] for prefix in self._private_prefixes for index, each in enumerate(prefix) if each == "/"
        }
        self._deny_state_by_directory: dict[str, GlobState | None] = {}

    @property
    def has_deny_globs(self) -> bool:
        """Whether any deny glob is configured."""
        return bool(self._initial_deny_state)

    def is_within_roots(self, path: str) -> bool:
        """Return whether confinement permits `path`."""
        return not self.roots or any(is_within(path, root) for root in self.roots)

    def is_root_ancestor(self, path: str) -> bool:
        """Return whether `path` is a root or contains one."""
        return any(is_within(root, path) for root in self.roots)

    def is_root_ancestor_ignoring_case(self, path: str) -> bool:
        """Return whether `path` is not a root's ancestor as it is spelled, but would be in another case."""
        normalized_path = normalize_case(path)
        return any(
            is_within(normalize_case(root), normalized_path) for root in self.roots
        ) and not self.is_root_ancestor(path)

    def contains_private_directory(self, path: str) -> bool:
        """Return whether `path` is a private directory or contains one."""
        prefix = add_trailing_slash(normalize_case(path))
        return prefix in self._private_ancestor_prefixes

    def is_denied(self, path: str) -> bool:
        """Return whether `path` is invisible to every tool."""
        if (normalize_case(path) + "/").startswith(self._private_prefixes) or has_temp_component(path):
            return True
        return self.matches_deny_glob(path)

    def matches_deny_glob(self, path: str) -> bool:
        """Return whether `path`, or one of its ancestors, matches a deny glob."""
        if not self._initial_deny_state or is_anchor(path):
            return False
        state = self._get_deny_state(get_parent(path))
        return state is None or self._completes_match(state, path)

    def is_allowed(self, path: str) -> bool:
        """Return whether a tool can access `path`."""
        return self.is_within_roots(path) and not self.is_denied(path)

    def find_read_only_root(self, path: str) -> str | None:
        """Return a read-only root that a change of `path` would affect: one inside it, or its innermost root.

        Like a denial, a read-only root applies in any case.
        """
        for root in self.read_only_roots:
            normalized_root = normalize_case(root)
            normalized_path = normalize_case(path)
            if is_within(normalized_root, normalized_path):
                return root
            if is_within(normalized_path, normalized_root) and not any(
                is_within(path, other) and len(normalize_case(other)) > len(normalized_root)
                for other in self.roots
                if other not in self.read_only_roots
            ):
                return root
        return None

    def select_allowed_names(self, directory: str, names: list[str]) -> list[str]:
        """Return those of `names`, which are in the allowed `directory`, that are not denied."""
        prefix = add_trailing_slash(directory)
        if self._initial_deny_state or self.contains_private_directory(directory):
            return [name for name in names if not self.is_denied(prefix + name)]
        return [name for name in names if name[0] != "." or not is_temp_name(name)]

    def make_outside_roots_error(self, raw_path: str) -> FileError:
        """Return the error for a path that `is_within_roots` rejects."""
        return FileError("outside_roots", f"{raw_path} is outside the allowed directories: {', '.join(self.roots)}.")

    def make_denied_error(self, raw_path: str) -> FileError:
        """Return the error for a path that `is_denied` rejects."""
        return FileError(
            "denied", f"Access to {raw_path} is denied: it matches a deny glob or is private to the service."
        )

    def _completes_match(self, parent_state: GlobState, path: str) -> bool:
        # Configuring a root allows its ancestors, whatever their names are.
        name = normalize_case(get_basename(path))
        return bool(get_name_matcher(parent_state)(name)) and not self.is_root_ancestor(path)

    def _get_deny_state(self, directory: str) -> GlobState | None:
        """Return the state of the deny globs inside `directory`, or None if it is denied."""
        if len(self._deny_state_by_directory) > _MAX_CACHED_DIRECTORIES:
            self._deny_state_by_directory = {}  # not cleared, because another thread may be reading it
        cache = self._deny_state_by_directory
        uncached_directories = []
        while directory not in cache and not is_anchor(directory):
            uncached_directories.append(directory)
            directory = get_parent(directory)
        state = cache[directory] if directory in cache else self._get_anchor_state(directory)
        for path in reversed(uncached_directories):
            if state is None or self._completes_match(state, path):
                state = None
            else:
                state = enter_directory(state, normalize_case(get_basename(path)))
            cache[path] = state
        return state

    def _get_anchor_state(self, anchor: str) -> GlobState:
        state = self._initial_deny_state
        for name in filter(None, normalize_case(anchor).split("/")):  # a drive, or a host and a share
            state = enter_directory(state, name)
        return state
