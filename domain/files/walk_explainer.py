"""Selects the warnings for a finished walk. For a glob that selects nothing, it tries other readings in short walks."""

from collections.abc import Callable
from contextlib import suppress

from ..errors import FileError
from .glob_selector import GlobList, GlobSelector, parse_glob_list
from .path_resolver import PathRequest, PathResolver
from .paths import get_basename, join_path
from .search_hints import format_example_hint, format_unmatched_glob_hint, quote_text
from .walker import ExampleKind, TreeWalker
from .walks import Walk, iter_relative_paths

_MAX_HINT_WALK_SECONDS = 2.0
_UNFINISHED_FILE_KINDS: tuple[ExampleKind, ...] = ("line_too_long", "line_timeout", "document_error")
_OMITTED_FILE_KINDS: tuple[ExampleKind, ...] = (
    "ignored",
    "document",
    "no_text_layer",
    "binary",
    "not_utf8",
    "unreadable",
)


class WalkExplainer:
    """`create_walker` takes a selector, `include_ignored`, a start and a timeout in seconds."""

    def __init__(
        self, resolver: PathResolver, create_walker: Callable[[GlobSelector, bool, str, float], TreeWalker]
    ) -> None:
        self._resolver = resolver
        self._create_walker = create_walker

    def get_warnings(self, walk: Walk, *, is_empty: bool) -> list[str]:
        """Name the files of which `walk` searched only a part, and if its result `is_empty`, the likely causes."""
        warnings = _format_example_hints(walk, _UNFINISHED_FILE_KINDS)
        if document_error := walk.walker.skip_log.document_error:
            warnings[-1] += f" The first error: {document_error}"
        return warnings + self._explain_empty_result(walk) if is_empty else warnings

    def _explain_empty_result(self, walk: Walk) -> list[str]:
        hints = _format_example_hints(walk, _OMITTED_FILE_KINDS)
        if symlinks := self._select_searchable_symlinks(walk):
            hints.append(format_example_hint("symlink", list(map(walk.location.format_path, symlinks))))
        if walk.glob and not walk.walker.has_selected_entry:
            hints.insert(0, self._explain_unmatched_glob(walk, walk.glob))
        return hints

    def _select_searchable_symlinks(self, walk: Walk) -> list[str]:
        """Return the symlinks that `walk` skipped and that would be accepted as its path."""
        examples = walk.walker.skip_log.examples
        symlinks = []
        for relative_path in dict.fromkeys(examples["symlink"] + examples["not_regular"]):
            with suppress(FileError, OSError):
                stat = self._resolver.resolve_path(PathRequest(join_path(walk.location.root_path, relative_path))).stat
                kind = stat.kind if stat else None
                if kind == "directory" or (kind == "file" and relative_path in examples["not_regular"]):
                    symlinks.append(relative_path)
        return symlinks

    def _explain_unmatched_glob(self, walk: Walk, glob: str) -> str:
        location = walk.location
        globs = parse_glob_list(glob, location.root_path)
        if example := self._find_first_path(walk, globs, ignore_case=True):
            advice = "Correct its case, or call search_files with ignore_case=true."
            return f"The glob selects no file, but in another case it matches {example}. {advice}"
        # The leading directories may be missing from the glob, or may repeat those of `path`.
        relaxed_globs = [
            "**/"
            + each.removeprefix("./").removeprefix(location.prefix).removeprefix(f"{get_basename(location.path)}/")
            for each in globs.included
            if "/" in each.rstrip("/")
        ]
        if relaxed_globs and (example := self._find_first_path(walk, globs._replace(included=relaxed_globs))):
            advice = f"To match {example}, pass {quote_text(','.join(relaxed_globs))}."
            return f"The glob selects no file: one with a slash is relative to path. {advice}"
        return format_unmatched_glob_hint(glob)

    def _find_first_path(self, walk: Walk, globs: GlobList, *, ignore_case: bool = False) -> str | None:
        """Return the quoted path of an entry that `globs` select, if a short walk finds one."""
        selector = globs.compile_selector(ignore_case=ignore_case, include_content=not globs.names_only_directories)
        walker = self._create_walker(selector, walk.include_ignored, "", _MAX_HINT_WALK_SECONDS)
        paths = next(iter_relative_paths(walker, walk.location.root_path, globs.names_only_directories), None)
        return quote_text(walk.location.format_path(paths[0])) if paths else None


def _format_example_hints(walk: Walk, kinds: tuple[ExampleKind, ...]) -> list[str]:
    examples = walk.walker.skip_log.examples
    return [
        format_example_hint(kind, list(map(walk.location.format_path, examples[kind])))
        for kind in kinds
        if examples[kind]
    ]
