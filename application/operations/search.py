"""The list_directory, search_files and search_text tools. Each reply is one page of a walk."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby, repeat
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, TypeVar, cast

from ...domain.errors import MissingExtraError, make_argument_error
from ...domain.limits import DEFAULT_REPLY_CHARS, MAX_CONTEXT_LINES
from ...domain.services.search import (
    ContextSize,
    Cursor,
    DuplicateFile,
    FileQuery,
    FoundPaths,
    LineBatch,
    ListedEntry,
    MatchCount,
    PatternSpec,
    SearchService,
    SortOrder,
    Walk,
)
from ..error_formats import make_read_error_format
from ..operation import OPERATIONS, operation
from ..pagination import PageBatch, PageReply, build_batched_page, decode_cursor
from ..parameters import (
    POSITIVE_INTEGER,
    Encoding,
    MaxChars,
    Parameter,
    PathArgument,
    make_integer_type,
)
from ..replies import build_metadata, format_timestamp
from ..results import FileResult
from ..time_parameters import PAST_TIME

_CONTEXT_LINE_COUNT = make_integer_type(0, MAX_CONTEXT_LINES)

ContextOverride = Annotated[int | None, Parameter(type=_CONTEXT_LINE_COUNT)]
IncludeIgnored = Annotated[bool, Parameter("Include what .gitignore excludes, and .git")]
SearchOutput = Literal["lines", "files", "counts"]


class _WalkNotes(TypedDict, total=False):
    skipped: dict[str, int]
    warnings: list[str]


class WalkReply(PageReply, _WalkNotes):
    path: str
    base: str


class ListReply(WalkReply):
    entries: list[list[Any]]  # each is [path, kind], then any size or symlink target, then any time


class DuplicateGroup(TypedDict):
    size: int
    version: str
    files: list[str]


class _FileResults(TypedDict, total=False):
    files: list[str]
    sizes: list[int]  # parallel to `files`, if they are sorted by size
    duplicates: list[DuplicateGroup]


class SearchFilesReply(WalkReply, _FileResults):
    """It has either `files` or `duplicates`."""


class _TextResults(TypedDict, total=False):
    matches: dict[str, list[str]]
    files: list[str]
    counts: dict[str, int]


class SearchTextReply(WalkReply, _TextResults):
    """It has one of `matches`, `files` and `counts`, according to `output`."""


WalkReplyT = TypeVar("WalkReplyT", bound=WalkReply)


class _PageRequest(NamedTuple):
    verb: str
    start: Cursor
    max_chars: int


@operation(SearchService, effect="read_only", error_format=make_read_error_format("list"))
def list_directory(
    searcher: SearchService,
    path: PathArgument = ".",
    depth: Annotated[int, Parameter("Number of levels", POSITIVE_INTEGER)] = 1,
    *,
    sort: Annotated[SortOrder, Parameter("size and newest total each directory's files")] = "name",
    include_ignored: IncludeIgnored = False,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
    cursor: str | None = None,
) -> FileResult[ListReply]:
    """List a directory, or with a greater depth a tree. A file has its size in bytes."""
    request = _PageRequest("list", decode_cursor(cursor), max_chars)

    def list_page(include_ignored: bool, warnings: list[str]) -> FileResult[ListReply]:
        def build_reply(entries: list[list[Any]], common: WalkReply) -> ListReply:
            if warnings:
                common["warnings"] = warnings
            return {**common, "entries": entries}

        walk, entries = searcher.list_entries(
            os.fspath(path), depth, sort=sort, include_ignored=include_ignored, start=request.start
        )
        batches = (_build_entry_batch(walk, each) for each in entries)
        return _build_walk_result(searcher, walk, request, batches, build_reply)

    try:
        return list_page(include_ignored, [])
    except MissingExtraError as error:  # the base install can list, but cannot apply ignore rules
        return list_page(True, [f"Ignore rules were not applied. {error}"])


@operation(SearchService, effect="read_only", error_format=make_read_error_format("search"))
def search_files(
    searcher: SearchService,
    path: PathArgument = ".",
    pattern: Annotated[
        str, Parameter("*.py matches at any depth; src/**/*.{js,ts} from path; a final / finds directories")
    ] = "",
    *,
    sort: SortOrder = "name",
    modified_since: Annotated[str | None, Parameter("24h, 7d or an ISO date", PAST_TIME)] = None,
    duplicates: Annotated[bool, Parameter("Group files with equal content")] = False,
    ignore_case: bool = False,
    include_ignored: IncludeIgnored = False,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
    cursor: str | None = None,
) -> FileResult[SearchFilesReply]:
    """Find the files in a directory tree that match a glob."""

    def build_reply(values: list[Any], common: WalkReply) -> SearchFilesReply:
        results: _FileResults = {"files": values}
        if duplicates:
            results = {"duplicates": _group_duplicates(walk, values)}
        elif sort == "size":
            results = {"files": [path for path, _ in values], "sizes": [size for _, size in values]}
        return {**common, **results}

    if sort == "name" and modified_since is None and not duplicates:
        _require_pattern("search_files", pattern)
    request = _PageRequest("search", decode_cursor(cursor), max_chars)
    query = FileQuery(pattern or "*", ignore_case, include_ignored, cast(datetime | timedelta | None, modified_since))
    if duplicates:
        walk, files = searcher.find_duplicates(os.fspath(path), query, start=request.start)
        batches = (_build_duplicate_batch(each) for each in files)
    else:
        walk, path_batches = searcher.find_files(os.fspath(path), query, sort=sort, start=request.start)
        batches = (_build_path_batch(walk, each) for each in path_batches)
    return _build_walk_result(searcher, walk, request, batches, build_reply)


@operation(SearchService, effect="read_only", error_format=make_read_error_format("search"))
def search_text(
    searcher: SearchService,
    path: Annotated[PathArgument, Parameter("A directory or one file")] = ".",
    pattern: Annotated[str, Parameter("RE2 regex (no lookaround or backreferences), matched within one line")] = "",
    *,
    literal: Annotated[bool, Parameter("pattern is plain text")] = False,
    ignore_case: bool = False,
    whole_word: bool = False,
    glob: Annotated[str | None, Parameter("Only these files, such as *.py,*.md,!tests")] = None,
    context: Annotated[int, Parameter("Lines before and after", _CONTEXT_LINE_COUNT)] = 0,
    before: ContextOverride = None,
    after: ContextOverride = None,
    output: SearchOutput = "lines",
    encoding: Encoding = "utf-8",
    documents: Annotated[bool, Parameter("Also in PDF, Office and .gz files")] = False,
    include_ignored: IncludeIgnored = False,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
    cursor: str | None = None,
) -> FileResult[SearchTextReply]:
    """Search the text of files, like grep. A matching line is "12:text" and a context line "13-text".
    Binary files are skipped."""

    def build_reply(values: list[tuple[str, Any]], common: WalkReply) -> SearchTextReply:
        return {**common, **_build_text_results(output, values)}

    _require_pattern("search_text", pattern)
    request = _PageRequest("search", decode_cursor(cursor), max_chars)
    query = searcher.compile_query(PatternSpec(pattern, literal, ignore_case, whole_word), encoding)
    walk, text = searcher.find_text(
        os.fspath(path), query, glob=glob, include_ignored=include_ignored, documents=documents, start=request.start
    )
    if output == "lines":
        context_size = ContextSize(context if before is None else before, context if after is None else after)
        batches = _iter_line_batches(walk, text.iter_line_batches(context_size))
    else:
        batches = (_build_count_batch(walk, each) for each in text.iter_match_counts(first_only=output == "files"))
    return _build_walk_result(searcher, walk, request, batches, build_reply, text.matched_hints)


# `pattern` has a default only because Python requires one after the optional `path`, or with a filter of search_files.
OPERATIONS["search_text"].schema["required"].append("pattern")
del OPERATIONS["search_text"].schema["properties"]["pattern"]["default"]
del OPERATIONS["search_files"].schema["properties"]["pattern"]["default"]


def _require_pattern(operation_name: str, pattern: str) -> None:
    if not pattern:
        raise make_argument_error(f"{operation_name} requires pattern, which must not be empty.")


def _build_walk_result(
    searcher: SearchService,
    walk: Walk,
    request: _PageRequest,
    batches: Iterable[PageBatch],
    build_reply: Callable[[list[Any], WalkReply], WalkReplyT],
    pattern_hints: Collection[str] = (),
) -> FileResult[WalkReplyT]:
    def build_walk_reply(values: list[Any], footer: PageReply) -> WalkReplyT:
        skipped_counts = walk.walker.skip_log.counts
        notes: _WalkNotes = {"skipped": dict(skipped_counts)} if skipped_counts else {}
        is_empty = not values and not footer["truncated"] and request.start == Cursor()
        warnings = (sorted(pattern_hints) if is_empty else []) + searcher.get_warnings(walk, is_empty=is_empty)
        if warnings:
            notes["warnings"] = warnings
        return build_reply(values, {"path": walk.location.path, "base": walk.location.base, **footer, **notes})

    reply = build_batched_page(batches, build_walk_reply, request.max_chars, lambda: walk.walker.resume_cursor)
    return FileResult(reply, build_metadata(request.verb, walk.location.path))


def _build_text_results(output: SearchOutput, values: list[tuple[str, Any]]) -> _TextResults:
    """Each of `values` is a path, and a formatted line or a line count."""
    if output == "files":
        return {"files": [path for path, _ in values]}
    if output == "counts":
        return {"counts": dict(values)}
    return {"matches": {path: [text for _, text in lines] for path, lines in groupby(values, itemgetter(0))}}


def _build_entry_batch(walk: Walk, entries: list[ListedEntry]) -> PageBatch:
    values: list[list[Any]] = []
    char_counts = []
    for cursor, kind, detail, modified_ns in entries:
        path = walk.location.format_path(cursor.key.removesuffix("/"))
        if modified_ns is not None:
            values.append([path, kind, detail, format_timestamp(modified_ns / 1e9)])
        else:
            values.append([path, kind] if detail is None else [path, kind, detail])
        char_counts.append(len(path) + 12 + len(str(detail or "")))
    return PageBatch(values, char_counts, lambda index: entries[index].cursor)


def _build_path_batch(walk: Walk, found: FoundPaths) -> PageBatch:
    paths = list(map(walk.location.format_path, found.relative_paths))
    values = paths if found.sizes is None else list(zip(paths, found.sizes, strict=True))
    return PageBatch(values, [len(path) + 3 for path in paths], found.get_cursor)


def _build_duplicate_batch(file: DuplicateFile) -> PageBatch:
    return PageBatch([file], [len(file.relative_path) + 3], lambda _: file.get_cursor())


def _group_duplicates(walk: Walk, files: list[DuplicateFile]) -> list[DuplicateGroup]:
    groups: dict[str, DuplicateGroup] = {}
    for file in files:
        group = groups.setdefault(file.version, DuplicateGroup(size=file.size, version=file.version, files=[]))
        group["files"].append(walk.location.format_path(file.relative_path))
    return list(groups.values())


def _build_count_batch(walk: Walk, count: MatchCount) -> PageBatch:
    path = walk.location.format_path(count.cursor.key)
    return PageBatch([(path, count.line_count)], [len(path) + 3], lambda _: count.cursor)


def _iter_line_batches(walk: Walk, batches: Iterator[LineBatch]) -> Iterator[PageBatch]:
    previous_path = None
    for batch in batches:
        path = walk.location.format_path(batch.relative_path)
        yield _build_line_batch(path, batch, is_first=path != previous_path)
        previous_path = path


def _build_line_batch(path: str, batch: LineBatch, is_first: bool) -> PageBatch:
    relative_path, line_numbers, texts, match_numbers = batch
    lines = [
        f"{number}:{text}" if match_numbers is None or number in match_numbers else f"{number}-{text}"
        for number, text in zip(line_numbers, texts, strict=True)
    ]
    char_counts = [len(line) + 3 for line in lines]
    if is_first:
        char_counts[0] += len(path) + 5  # the path appears once, before the file's first line
    values = list(zip(repeat(path), lines))
    return PageBatch(values, char_counts, lambda index: Cursor(relative_path, line_numbers[index]))
