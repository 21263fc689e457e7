"""Selects the entries that a move, a copy or a delete by glob applies to. It takes no lock."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..errors import FileError, make_argument_error
from .gitignore import GIT_DIRECTORY
from .glob_selector import GlobList, parse_glob_list
from .search_hints import format_example_hint, format_unmatched_glob_hint, quote_text
from .selection import iter_all_batches
from .walk_factory import FileWalk, WalkFactory
from .walker import ExampleKind
from .walks import Location, Walk

MAX_GLOB_MATCHES = 50_000

_SKIPPED_KINDS: tuple[ExampleKind, ...] = ("ignored", "unreadable")


class GlobRequest(NamedTuple):
    """The entries of the directory `raw_path` that match the list `glob`."""

    raw_path: str
    glob: str
    include_ignored: bool


class GlobMatches(NamedTuple):
    """At least one match. None is inside another."""

    root_path: str
    relative_paths: list[str]  # without a final slash
    are_directories: bool
    warnings: list[str]


def select_matches(walks: WalkFactory, request: GlobRequest) -> GlobMatches:
    """Return what `search_files` lists for `request`, or raise an error that says why that is nothing."""
    location = walks.locate_entry(request.raw_path)
    if location.kind != "directory":
        raise FileError("not_a_directory", f"{location.path} is not a directory. Pass its directory, or omit glob.")
    globs = parse_glob_list(request.glob, location.root_path)
    are_directories = globs.names_only_directories
    selector = _exclude_git_directories(globs).compile_selector(include_content=not are_directories)
    walk = Walk(
        location, walks.create_walker(selector, request.include_ignored, ""), request.include_ignored, request.glob
    )
    paths = _iter_paths(walk, include_directories=are_directories)
    relative_paths = list(
        islice(_iter_outermost_directories(paths) if are_directories else paths, MAX_GLOB_MATCHES + 1)
    )
    if len(relative_paths) > MAX_GLOB_MATCHES:
        message = f"glob has more than {MAX_GLOB_MATCHES:,} matches. Pass a narrower one, or one that ends in /."
        raise FileError("too_large", message, limit=MAX_GLOB_MATCHES)
    if not relative_paths:
        hints = walks.explainer.get_warnings(walk, is_empty=True)
        if walk.walker.skip_log.counts["ignored"]:  # a likelier cause than the glob's syntax
            hints = [hint for hint in hints if hint != format_unmatched_glob_hint(request.glob)]
        raise FileError("not_found", " ".join([f"Nothing in {location.path} matches glob.", *hints]))
    if are_directories and globs.excluded:
        _check_no_excluded_content(walks, location, globs.excluded, set(relative_paths))
    examples = walk.walker.skip_log.examples
    warnings = [
        format_example_hint(kind, list(map(location.format_path, examples[kind])))
        for kind in _SKIPPED_KINDS
        if examples[kind]
    ]
    return GlobMatches(location.root_path, [path.rstrip("/") for path in relative_paths], are_directories, warnings)


def _exclude_git_directories(globs: GlobList) -> GlobList:
    """With include_ignored, a glob such as `logs/` or `*.idx` would otherwise damage a repository."""
    if any(GIT_DIRECTORY in glob.split("/") for glob in globs.included):
        return globs
    return globs._replace(excluded=[*globs.excluded, GIT_DIRECTORY])


def _iter_paths(walk: Walk, *, include_directories: bool) -> Iterator[str]:
    """Yield the selected relative paths in walk order. A directory's ends in a slash."""
    batches = walk.walker.iter_batches(walk.location.root_path, include_directories=include_directories)
    for batch in iter_all_batches(FileWalk(walk, batches)):
        for name in batch.names:
            yield batch.relative_path + name + "/" * (batch.kinds[name] == "directory")


def _iter_outermost_directories(relative_paths: Iterator[str]) -> Iterator[str]:
    outermost_path = None
    for path in relative_paths:
        if path.endswith("/") and not (outermost_path and path.startswith(outermost_path)):
            outermost_path = path
            yield path


def _check_no_excluded_content(
    walks: WalkFactory, location: Location, excluded_globs: list[str], directories: set[str]
) -> None:
    """A directory is changed as a whole, which would include the entries in it that the caller excluded."""
    walker = walks.create_walker(GlobList(excluded_globs, []).compile_selector(), True, "")
    for path in _iter_paths(Walk(location, walker, include_ignored=True), include_directories=True):
        if any(path[: index + 1] in directories for index, char in enumerate(path) if char == "/"):
            raise make_argument_error(
                f"glob excludes {quote_text(location.format_path(path))}, but selects a directory that contains it. "
                "To select the files of a directory, end its glob in /** instead of /."
            )
