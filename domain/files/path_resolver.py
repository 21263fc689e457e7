"""Resolves the path that a caller passed to the entry that it denotes, and applies the access policy.

Outside the roots, only symlinks are examined, and every outcome is the same error.
"""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from ..errors import FileError, make_not_a_file_error, to_file_error
from ..limits import MAX_NAME_BYTES, MAX_PATH_CHARS, MAX_SYMLINK_HOPS
from ..ports import FileReader, FileStat, FileSystem
from .access_policy import AccessPolicy
from .path_spellings import (
    NameMatching,
    check_windows_name,
    find_equivalent_name,
    find_similar_names,
    is_last_name_literal,
    list_corrections,
    may_have_equivalent,
)
from .paths import get_basename, get_parent, is_within, iter_ancestors, join_path, make_relative
from .stored_names import StoredNames


class PathRequest(NamedTuple):
    """A caller's path, and how to treat its last component. Directories are always followed and matched loosely."""

    raw_path: str
    follow_symlinks: bool = True
    matching: NameMatching = "loose"

    @classmethod
    def for_write(cls, raw_path: str) -> "PathRequest":
        """Request a file to create or overwrite, through a symlink if it is one."""
        return cls(raw_path, follow_symlinks=True, matching="invisible")

    @classmethod
    def for_entry(cls, raw_path: str) -> "PathRequest":
        """Request exactly this name, and the symlink itself if it is one, as a move or a delete does."""
        return cls(raw_path, follow_symlinks=False, matching="exact")

    @classmethod
    def for_recorded(cls, path: str) -> "PathRequest":
        """Request a path that was resolved before, and so needs no correction."""
        return cls(path, follow_symlinks=False, matching="literal")


class ResolvedPath(NamedTuple):
    """An allowed, absolute path with no symlink among its directories."""

    raw_path: str  # with slashes as its separators
    path: str
    stat: FileStat | None
    missing_ancestor: str | None = None  # the first ancestor that is absent or is not a directory
    followed_symlinks: tuple[str, ...] = ()
    equivalent_path: str | None = None  # for a missing entry: an existing one whose name is equivalent
    respelled_path: str | None = None  # `path` with the caller's last name, if the filesystem stores another spelling


class OpenFile(NamedTuple):
    """A resolved path and its reader. As a context manager, it closes the reader and adds the path to any error."""

    path: str
    reader: FileReader

    def __enter__(self) -> "OpenFile":
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.reader.close()
        if isinstance(error, FileError | OSError):
            raise to_file_error(error, self.path).with_path(self.path) from None


class _Component(NamedTuple):
    path: str
    stat: FileStat | None
    equivalent_path: str | None = None


class PathResolver:
    """Resolves paths under one access policy."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy) -> None:
        self._fs = fs
        self._policy = policy
        self._first_root = policy.roots[0] if policy.roots else None

    def get_base_directory(self) -> str:
        """Return the directory that relative paths start from."""
        return self._first_root or self.make_absolute(".")

    def make_absolute(self, raw_path: str) -> str:
        """Return `raw_path` as an absolute path, without resolving symlinks."""
        anchor, names = self._fs.split_path(raw_path, self._first_root)
        return anchor + "/".join(names)

    def shorten_path(self, path: str) -> str:
        """Return `path` relative to the base directory if it is inside it, and otherwise unchanged."""
        try:
            base = self.get_base_directory()
        except OSError:  # the working directory was deleted
            return path
        return make_relative(path, base) if is_within(path, base) and path != base else path

    def resolve_path(self, request: PathRequest, stored_names: StoredNames | None = None) -> ResolvedPath:
        """Resolve `request`. The entry need not exist. With `stored_names`, one entry always has one path."""
        request = request._replace(raw_path=self._normalize_separators(request.raw_path))
        resolved = self._resolve_spelling(request, self._escape_literal_tilde(request.raw_path))
        if not resolved.stat and request.matching != "literal":
            resolved = self._resolve_corrections(request, resolved)
        if not resolved.stat:
            self._check_missing_names(resolved)
        if stored_names is None or (stored_path := stored_names.get_stored_path(resolved.path)) == resolved.path:
            return resolved
        respelled_path = join_path(get_parent(stored_path), get_basename(resolved.path))
        return resolved._replace(
            path=stored_path,
            stat=resolved.stat and self._fs.stat(stored_path),  # FUSE caches each spelling's metadata separately
            missing_ancestor=resolved.missing_ancestor and stored_names.get_stored_path(resolved.missing_ancestor),
            respelled_path=respelled_path if respelled_path != stored_path else None,
        )

    def open_file(self, raw_path: str) -> OpenFile:
        """Resolve and open a regular file. An error's details contain the resolved path, once that is known."""
        anchor, names = self._split_path(self._escape_literal_tilde(self._normalize_separators(raw_path)))
        if path := self._get_direct_path(anchor, names):
            try:
                return OpenFile(path, self._fs.open(path))
            except OSError:
                pass  # full resolution distinguishes a symlink, another spelling and a missing file
        resolved = self.resolve_path(PathRequest(raw_path))
        try:
            self.require_regular_file(resolved)
            return OpenFile(resolved.path, self._fs.open(resolved.path))
        except (FileError, OSError) as error:
            raise to_file_error(error, resolved.path).with_path(resolved.path) from None

    def require_existing(self, resolved: ResolvedPath) -> FileStat:
        """Return the entry's metadata, or raise if it does not exist."""
        if resolved.stat is None:
            raise self.make_not_found_error(resolved)
        return resolved.stat

    def require_regular_file(self, resolved: ResolvedPath) -> FileStat:
        """Return the entry's metadata, or raise unless it is a regular file."""
        stat = self.require_existing(resolved)
        if stat.kind != "file":
            raise make_not_a_file_error(resolved.path, stat.kind)
        return stat

    def make_not_found_error(self, resolved: ResolvedPath) -> FileError:
        """Return the error for a missing entry, with similar names as suggestions."""
        ancestor = resolved.missing_ancestor
        if ancestor and self._fs.stat(ancestor):
            return FileError("not_found", f"{resolved.path} does not exist: {ancestor} is not a directory.")
        message = f"{resolved.path} does not exist" + (f": there is no directory {ancestor}." if ancestor else ".")
        missing_path = ancestor or resolved.path
        suggestions = find_similar_names(get_basename(missing_path), self._list_allowed_names(get_parent(missing_path)))
        if not suggestions:
            return FileError("not_found", message)
        return FileError("not_found", f"{message} Similar names: {', '.join(suggestions)}.", suggestions=suggestions)

    def _normalize_separators(self, raw_path: str) -> str:
        return raw_path.replace("\\", "/") if self._fs.has_windows_paths else raw_path

    def _check_missing_names(self, resolved: ResolvedPath) -> None:
        """Raise if the filesystem cannot have one of the names that do not exist yet."""
        directory = get_parent(resolved.missing_ancestor or resolved.path)
        for name in make_relative(resolved.path, directory).split("/"):
            if self._fs.has_windows_paths:
                check_windows_name(name)
            if len(name.encode(errors="surrogateescape")) > MAX_NAME_BYTES:
                try:
                    self._fs.stat(join_path(directory, name))  # NTFS and APFS count characters instead of bytes
                except OSError:
                    message = f"A name in {resolved.raw_path} is longer than {MAX_NAME_BYTES} bytes."
                    raise FileError("invalid_path", message) from None

    def _escape_literal_tilde(self, raw_path: str) -> str:
        """If the base directory has an entry named `~`, a leading tilde must not silently mean the home directory."""
        if not raw_path.startswith("~"):
            return raw_path
        literal_path = "./" + raw_path
        try:
            tilde_path = self.make_absolute("./" + raw_path.partition("/")[0])
            if not self._fs.stat(tilde_path):
                return raw_path
        except (OSError, ValueError):
            return raw_path
        if self._resolve_spelling(PathRequest.for_entry(raw_path), literal_path).stat:
            return literal_path
        message = f"{raw_path} is ambiguous, because {tilde_path} exists. Pass {literal_path}, or an absolute path."
        raise FileError("invalid_path", message)

    def _resolve_spelling(self, request: PathRequest, spelling: str) -> ResolvedPath:
        anchor, names = self._split_path(spelling)
        if path := self._get_direct_path(anchor, names):
            try:
                stat = self._fs.stat(path)
            except OSError:
                stat = None
            if stat and not (request.follow_symlinks and stat.kind == "symlink"):
                return ResolvedPath(request.raw_path, path, stat)
            if directory := self._find_existing_ancestor(path):
                anchor = directory
                names = make_relative(path, directory).split("/")
        elif ".." not in names and self._policy.is_within_roots(anchor + "/".join(names)):
            raise self._policy.make_denied_error(request.raw_path)  # also if a symlink in it leads to another name
        if is_last_name_literal(spelling) and request.matching != "loose":
            request = request._replace(matching="literal")
        return self._resolve_components(request, anchor, names)

    def _find_existing_ancestor(self, path: str) -> str | None:
        """Return the nearest directory of the allowed `path`, unless a symlink leads to it. It needs no resolving."""
        with suppress(OSError):
            for directory in takewhile(self._policy.is_within_roots, iter_ancestors(path)):
                if stat := self._fs.stat(directory):
                    return directory if stat.kind == "directory" else None
        return None

    def _resolve_corrections(self, request: PathRequest, literal: ResolvedPath) -> ResolvedPath:
        """Resolve a path that does not exist as it is written, and may be quoted, escaped or in another notation."""
        first_missing_path = literal.missing_ancestor or literal.path
        missing_count = literal.path.count("/") - first_missing_path.count("/") + 1
        corrections = list_corrections(request.raw_path, missing_count, has_windows_paths=self._fs.has_windows_paths)
        if not corrections:
            return literal
        candidates = [self._resolve_spelling(request, each.spelling) for each in corrections]
        if corrections[0].is_certain:
            return candidates[0]
        existing = [each for each in candidates if each.stat]
        creatable = [each for each in candidates if not each.missing_ancestor]
        if request.matching == "loose":
            return (existing or creatable or candidates)[0]
        # A move or a delete of an existing entry requires its exact name.
        if len(existing or creatable) == 1 and not (existing and request.matching == "exact"):
            return (existing or creatable)[0]
        raise FileError(
            "invalid_path",
            f"{request.raw_path!r} does not exist, and looks like another spelling of "
            f"{' or '.join(each.path for each in existing or creatable or candidates)}. Pass that path. "
            "To use a name literally, put ./ before it.",
        )

    def _split_path(self, raw_path: str) -> tuple[str, list[str]]:
        if not raw_path or len(raw_path) > MAX_PATH_CHARS or not _is_encodable(raw_path):
            message = f"A path must have 1 to {MAX_PATH_CHARS} characters, with no NUL or lone surrogate."
            raise FileError("invalid_path", message)
        return self._fs.split_path(raw_path, self._first_root)

    def _get_direct_path(self, anchor: str, names: list[str]) -> str | None:
        """Return the path if it can go to the port as it is. The port rejects a symlink among its directories."""
        path = anchor + "/".join(names)
        return path if ".." not in names and self._policy.is_allowed(path) else None

    def _resolve_components(self, request: PathRequest, start_directory: str, names: list[str]) -> ResolvedPath:
        policy = self._policy
        path = start_directory
        missing_ancestor = None
        equivalent_path = None
        symlinks: list[str] = []
        pending_names = names[::-1]
        while pending_names:
            name = pending_names.pop()
            is_last = not pending_names
            if name == "..":
                if not (policy.is_within_roots(path) or policy.is_root_ancestor(path)):
                    raise policy.make_outside_roots_error(request.raw_path)
                if path == missing_ancestor:
                    missing_ancestor = None
                path = get_parent(path)
                continue
            matching = request.matching if is_last or request.matching == "literal" else "loose"
            path, stat, equivalent_path = self._look_up_name(
                path, name, request.raw_path, not missing_ancestor, matching
            )
            if stat and stat.kind == "symlink" and (request.follow_symlinks or not is_last):
                symlinks.append(path)
                path, target_names = self._read_symlink_target(symlinks, request.raw_path)
                pending_names += reversed(target_names)
            elif not is_last and not missing_ancestor and not (stat and stat.kind == "directory"):
                missing_ancestor = path
        if not policy.is_within_roots(path):
            raise policy.make_outside_roots_error(request.raw_path)
        stat = None if missing_ancestor else self._fs.stat(path)
        return ResolvedPath(request.raw_path, path, stat, missing_ancestor, tuple(symlinks), equivalent_path)

    def _read_symlink_target(self, symlinks: list[str], raw_path: str) -> tuple[str, list[str]]:
        """Return the anchor and the names of the target of the last of `symlinks`."""
        if len(symlinks) > MAX_SYMLINK_HOPS:
            if not all(map(self._policy.is_within_roots, symlinks)):
                raise self._policy.make_outside_roots_error(raw_path)
            raise FileError("link_loop", f"{raw_path} leads into a symlink loop.")
        target = self._fs.readlink(symlinks[-1])
        if target.startswith("~"):  # in a symlink, a tilde is an ordinary character
            target = "./" + target
        return self._fs.split_path(target, get_parent(symlinks[-1]))

    def _look_up_name(
        self, directory: str, name: str, raw_path: str, directory_exists: bool, matching: NameMatching
    ) -> _Component:
        path = join_path(directory, name)
        if not self._policy.is_within_roots(path) and self._policy.is_root_ancestor_ignoring_case(path):
            path = StoredNames(self._fs).get_stored_path(path)
        if not self._policy.is_within_roots(path):
            try:
                return _Component(path, self._fs.stat(path) if directory_exists else None)
            except OSError:
                return _Component(path, None)
        if self._policy.is_denied(path):
            raise self._policy.make_denied_error(raw_path)
        if not directory_exists:
            return _Component(path, None)
        stat = self._fs.stat(path)
        if stat or matching == "literal" or not may_have_equivalent(name):
            return _Component(path, stat)
        names = self._list_allowed_names(directory)
        if matching != "exact" and (matched_name := find_equivalent_name(name, names, matching)):
            path = join_path(directory, matched_name)
            return _Component(path, self._fs.stat(path))
        equivalent_name = find_equivalent_name(name, names, "loose", allow_several=True)
        return _Component(path, None, equivalent_name and join_path(directory, equivalent_name))

    def _list_allowed_names(self, directory: str) -> list[str]:
        if not self._policy.is_within_roots(directory):
            return []
        try:
            names = [name for name, _ in self._fs.list_entries(directory)]
        except OSError:
            return []
        return sorted(self._policy.select_allowed_names(directory, names))


def resolve_unrestricted(fs: FileSystem, raw_path: str) -> str:
    """Resolve a configured path, to which no policy applies. An inaccessible one is only made absolute.

    A leading `~` is always the home directory, so that no entry of an untrusted working directory can redirect it.
    """
    resolver = PathResolver(fs, _UnrestrictedPolicy())
    if raw_path.startswith("~"):
        raw_path = resolver.make_absolute(raw_path)
    try:
        return resolver.resolve_path(PathRequest(raw_path, matching="literal"), StoredNames(fs)).path
    except OSError:
        return resolver.make_absolute(raw_path)


class _UnrestrictedPolicy(AccessPolicy):
    def is_denied(self, path: str) -> bool:
        return False


def _is_encodable(path: str) -> bool:
    try:
        return 0 not in path.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return False
