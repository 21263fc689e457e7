r"""Selects the entries of a search by a list of globs, such as `*.ts,*.js,!*.test.ts`.

Where a glob is ambiguous, every reading is selected: `src\*.py` has a separator or an escape, `a,b` is a list or one
name, and `docs` is a file or a directory with its content.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import make_argument_error
from ..limits import MAX_GLOB_ALTERNATIVES, MAX_PATTERN_CHARS
from .access_policy import normalize_case
from .globs import GlobState, NameMatcher, compile_glob, enter_directory, expand_braces, get_name_matcher
from .paths import is_within, make_relative

_LIST_TOKEN = re.compile(r"\[[^\[\]/]*\]|.", re.DOTALL)
_LIST_SEPARATORS = (",", ";", "|")


class GlobSelector(NamedTuple):
    """The state of a glob list in one directory."""

    included: GlobState
    excluded_files: GlobState = frozenset()
    excluded_directories: GlobState = frozenset()
    ignore_case: bool = False

    def enter_directory(self, name: str) -> "GlobSelector | None":
        """Return the selector inside the subdirectory `name`, or None if it can select nothing there."""
        name = normalize_case(name) if self.ignore_case else name
        included = enter_directory(self.included, name)
        if not self.excluded_directories:
            return GlobSelector(included, ignore_case=self.ignore_case) if included else None
        if not included or get_name_matcher(self.excluded_directories)(name):
            return None
        excluded_files = enter_directory(self.excluded_files, name)
        return GlobSelector(
            included, excluded_files, enter_directory(self.excluded_directories, name), self.ignore_case
        )

    def get_file_matcher(self) -> NameMatcher:
        """Return a predicate for the names of the selected entries that are not directories."""
        return self._make_matcher(self.excluded_files)

    def matches_directory(self, name: str) -> bool:
        """Return whether the subdirectory `name` is itself selected."""
        return bool(self._make_matcher(self.excluded_directories)(name))

    def _make_matcher(self, excluded: GlobState) -> NameMatcher:
        is_included = get_name_matcher(self.included)
        if not excluded and not self.ignore_case:
            return is_included
        is_excluded = get_name_matcher(excluded)

        def is_selected(name: str) -> bool:
            name = normalize_case(name) if self.ignore_case else name
            return bool(is_included(name)) and not is_excluded(name)

        return is_selected


class GlobList(NamedTuple):
    """Globs that are relative to the root of a walk."""

    included: list[str]
    excluded: list[str]

    @property
    def names_only_directories(self) -> bool:
        """Whether each included glob ends in a slash."""
        return all(glob.endswith(("/", "\\")) for glob in self.included)

    def compile_selector(self, *, ignore_case: bool = False, include_content: bool = True) -> GlobSelector:
        """Return the initial selector. With `include_content`, a directory's name selects the files under it."""

        def compile_state(globs: list[str]) -> GlobState:
            return compile_glob(map(normalize_case, globs) if ignore_case else globs)

        content_globs = [*_iter_content_globs(self.included)] if include_content else []
        return GlobSelector(
            compile_state(self.included + content_globs),
            compile_state([glob for glob in self.excluded if not glob.endswith("/")]),
            compile_state(self.excluded),
            ignore_case,
        )


def parse_glob_list(text: str, root_path: str) -> GlobList:
    """Parse the glob argument of a search in `root_path`."""
    if not text or len(text) > MAX_PATTERN_CHARS:
        raise make_argument_error(f"A glob must have 1 to {MAX_PATTERN_CHARS} characters, as in '*.py' or 'src/**'.")
    items = _split_list(text)
    if sum(len(expand_braces(item)) for item in items) > MAX_GLOB_ALTERNATIVES:
        raise make_argument_error(f"The glob list has more than {MAX_GLOB_ALTERNATIVES} alternatives.")
    excluded = [item[1:] for item in items if item.startswith("!") and item != "!"]
    included = [item for item in items if not item.startswith("!") or item == "!"]
    if len(items) > 1 and not excluded and "{" not in text:
        included.append(text)
    return GlobList(
        [reading for item in included or ["*"] for reading in _iter_readings(item, root_path)],
        [reading for item in excluded for reading in _iter_readings(item, root_path)],
    )


def _split_list(text: str) -> list[str]:
    """Split `text` at the separators that are outside braces and brackets."""
    items = [""]
    depth = 0
    for token in _LIST_TOKEN.findall(text):
        depth = max(0, depth + (token == "{") - (token == "}"))
        if token in _LIST_SEPARATORS and not depth:
            items.append("")
        else:
            items[-1] += token
    if len(items) == 1:
        return items
    return [item.strip() for item in items if item.strip()] or [text]


def _iter_readings(glob: str, root_path: str) -> Iterator[str]:
    readings = [glob[1:] if glob.startswith("\\!") else glob]
    if "\\" in glob and not glob.startswith(("\\*", "\\?", "\\[", "\\!")):
        readings += [glob.replace("\\", "/"), glob.replace("\\.", ".")]
    for reading in dict.fromkeys(readings):
        if ".." in reading.split("/"):
            raise make_argument_error("A glob cannot leave path with '..'. Pass the directory to search as path.")
        # Models also write a glob as an absolute path.
        yield "/" + make_relative(reading, root_path) if is_within(reading, root_path) else reading


def _iter_content_globs(globs: list[str]) -> Iterator[str]:
    """Yield a glob for the content of each directory that is named by a final slash, or without a wildcard."""
    for alternative in {alternative for glob in globs for alternative in expand_braces(glob) if alternative}:
        directory = alternative.rstrip("/")
        if alternative.endswith("/") or set(directory.rpartition("/")[2]).isdisjoint("*?"):
            yield f"{directory}/**" if "/" in directory or not directory else f"**/{directory}/**"
