"""Finds the ignore files that apply to a directory. The pattern port interprets each one."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from ..errors import FileError
from ..limits import MIB
from ..ports import EntryKind, FileSystem, IgnoreRules, PatternEngine
from ..text.encoding import BOM
from ..text.lines import normalize_newlines
from .access_policy import AccessPolicy
from .file_io import read_all
from .path_resolver import resolve_unrestricted
from .paths import add_trailing_slash, iter_ancestors, join_path

GIT_DIRECTORY = ".git"
GITIGNORE = ".gitignore"

_MAX_IGNORE_FILE_BYTES = 16 * MIB
_GIT_FILE_PREFIX = "gitdir: "
_PLACEHOLDER_NAMES = (GITIGNORE, ".gitkeep", ".keep")
_ARBITRARY_NAME = "\x01" * 9  # only a rule for all names matches it


class IgnoreFile(NamedTuple):
    """The rules of one file, and the length of the path prefix that they are relative to."""

    prefix_length: int
    rules: IgnoreRules


IgnoreStack = tuple[IgnoreFile, ...]  # highest precedence first


def is_ignored(stack: IgnoreStack, path: str, is_directory: bool) -> bool:
    """Return whether the first ignore file with a rule for `path` ignores it."""
    for prefix_length, rules in stack:
        result = rules.match_path(path[prefix_length:], is_directory)
        if result is not None:
            return result
    return False


def filter_applicable_rules(stack: IgnoreStack, directory: str, names: Sequence[str]) -> IgnoreStack:
    """Drop the ignore files that match none of `names`, as most do in most directories."""
    prefix = add_trailing_slash(directory)
    applicable_files = []
    for file in stack:
        relative_prefix = prefix[file.prefix_length :]
        if file.rules.may_match_any([relative_prefix + name for name in names]):
            applicable_files.append(file)
    return tuple(applicable_files)


def ignores_all_entries(stack: IgnoreStack, directory: str, kinds: Mapping[str, EntryKind]) -> bool:
    """Return whether a rule such as `build/*` ignores the whole content of `directory`, whose entries are `kinds`."""
    return is_ignored(stack, join_path(directory, _ARBITRARY_NAME), is_directory=False) and all(
        name in _PLACEHOLDER_NAMES or is_ignored(stack, join_path(directory, name), kind == "directory")
        for name, kind in kinds.items()
    )


class IgnoreLoader:
    """Reads ignore files."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy, patterns: PatternEngine) -> None:
        self._fs = fs
        self._policy = policy
        self._patterns = patterns

    def load_ancestor_rules(self, root_path: str) -> IgnoreStack:
        """Return the rules that `root_path` inherits, from up to its repository, but not from outside the roots.

        An ignored directory inherits none, because a caller that names it asks for its content.
        """
        if self._is_repository(root_path):
            return ()
        is_repository_by_directory = {}
        for directory in iter_ancestors(root_path):
            if not self._policy.is_within_roots(directory):
                break
            is_repository_by_directory[directory] = self._is_repository(directory)
            if is_repository_by_directory[directory]:
                break
        else:
            return ()
        stack: IgnoreStack = ()
        for directory, is_repository in reversed(is_repository_by_directory.items()):
            if is_ignored(stack, directory, is_directory=True):
                stack = ()
            stack = self.load_directory_rules(directory, stack, is_repository, has_gitignore=True)
        return () if is_ignored(stack, root_path, is_directory=True) else stack

    def load_directory_rules(
        self, directory: str, inherited: IgnoreStack, is_repository: bool, has_gitignore: bool
    ) -> IgnoreStack:
        """Return the rules inside `directory`. A repository does not use the `inherited` ones."""
        if is_repository:
            inherited = self._compile_rules(directory, self._read_exclude_file(directory))
        if not has_gitignore:
            return inherited
        return self._compile_rules(directory, self._read_text(join_path(directory, GITIGNORE))) + inherited

    def _is_repository(self, directory: str) -> bool:
        try:
            return self._fs.stat(join_path(directory, GIT_DIRECTORY)) is not None
        except OSError:
            return False

    def _read_exclude_file(self, repository: str) -> str:
        """In a worktree or a submodule, `.git` is a file that names the git directory. Worktrees share their rules."""
        git_directory = join_path(repository, GIT_DIRECTORY)
        git_file_text = self._read_text(git_directory)
        if git_file_text.startswith(_GIT_FILE_PREFIX):
            try:
                git_directory = self._resolve_reference(git_file_text.removeprefix(_GIT_FILE_PREFIX), repository)
                if common_directory := self._read_text(join_path(git_directory, "commondir")):
                    git_directory = self._resolve_reference(common_directory, git_directory)
            except (OSError, FileError):
                return ""
        return self._read_text(join_path(git_directory, "info/exclude"))

    def _resolve_reference(self, text: str, directory: str) -> str:
        anchor, names = self._fs.split_path(text.rstrip("\n") or ".", directory)
        return resolve_unrestricted(self._fs, anchor + "/".join(names))

    def _read_text(self, path: str) -> str:
        """Like git, treat a file that cannot be read as empty."""
        if not self._policy.is_within_roots(path):
            return ""
        try:
            with closing(self._fs.open(path)) as reader:
                data = read_all(reader, _MAX_IGNORE_FILE_BYTES)
        except (OSError, FileError):
            return ""
        return normalize_newlines(data.removeprefix(BOM)).decode(errors="surrogateescape")

    def _compile_rules(self, directory: str, text: str) -> IgnoreStack:
        rule_lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
        if not rule_lines:
            return ()
        return (IgnoreFile(len(add_trailing_slash(directory)), self._patterns.compile_ignore_rules(rule_lines)),)
