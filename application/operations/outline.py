"""The read_outline tool. Each reply is one page of a walk."""

import os
from itertools import groupby, repeat
from operator import itemgetter
from typing import Annotated, Any, TypedDict

from ...domain.limits import DEFAULT_REPLY_CHARS
from ...domain.services.outline import Cursor, FileOutline, OutlineService, Symbol
from ..error_formats import make_read_error_format
from ..extras import CODE_EXTRA
from ..operation import operation
from ..pagination import PageBatch, PageReply, build_batched_page, decode_cursor
from ..parameters import MaxChars, Parameter, PathArgument
from ..replies import build_metadata
from ..results import FileResult

_UNKNOWN_NAME_HINT = (
    "No definition has this name. It is case-sensitive, and * is a wildcard. For uses, call search_text."
)
_NO_DEFINITION_HINT = "There is no definition in a supported language. Use list_directory or read_file."


class _OutlineNotes(TypedDict, total=False):
    version: str  # if `path` is a file
    skipped: dict[str, int]
    warnings: list[str]


class OutlineReply(PageReply, _OutlineNotes):
    path: str
    base: str
    outlines: dict[str, list[str]]  # each is "10-25 method def run(self)", after one space for each level


@operation(OutlineService, effect="read_only", error_format=make_read_error_format("outline"), requires=CODE_EXTRA)
def read_outline(
    outliner: OutlineService,
    path: PathArgument = ".",
    *,
    glob: str | None = None,
    name: Annotated[str | None, Parameter("Find where this is defined: run, Task.run, test_*")] = None,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
    cursor: str | None = None,
) -> FileResult[OutlineReply]:
    """List the definitions in a source file or tree, with line ranges and signatures; also Markdown headings and
    JSON/YAML/TOML keys. Then use read_file(symbol=)."""

    def build_reply(values: list[Any], footer: PageReply) -> OutlineReply:
        outlines = {path: [entry for _, entry in entries] for path, entries in groupby(values, itemgetter(0))}
        notes: _OutlineNotes = {}
        if outline.version:
            notes["version"] = outline.version
        if walker.skip_log.counts:
            notes["skipped"] = dict(walker.skip_log.counts)
        if not values and not footer["truncated"] and cursor is None:
            hint = _UNKNOWN_NAME_HINT if name else _NO_DEFINITION_HINT
            notes["warnings"] = outliner.get_glob_warnings(outline.walk) or [hint]
        return {"path": location.path, "base": location.base, **footer, **notes, "outlines": outlines}

    outline = outliner.read_outline(os.fspath(path), glob=glob, name=name, start=decode_cursor(cursor))
    location = outline.walk.location
    walker = outline.walk.walker
    batches = (
        _build_batch(location.format_path(each.relative_path), each, is_nested=not name)
        for each in outline.iter_files()
    )
    reply = build_batched_page(batches, build_reply, max_chars, lambda: walker.resume_cursor)
    return FileResult(reply, build_metadata("outline", location.path))


def _build_batch(path: str, file: FileOutline, *, is_nested: bool) -> PageBatch:
    entries = [_format_entry(symbol, is_nested) for symbol in file.symbols]
    char_counts = [len(entry) + 3 for entry in entries]
    char_counts[0] += len(path) + 5  # the path appears once, before the file's first entry
    values = list(zip(repeat(path), entries))
    return PageBatch(values, char_counts, lambda index: Cursor(file.relative_path, file.first_index + index))


def _format_entry(symbol: Symbol, is_nested: bool) -> str:
    """The kind is left out if the signature has it as a keyword."""
    definition = symbol.definition
    text = definition.signature
    if definition.kind not in text or definition.kind not in text.partition("(")[0].replace("<", " ").split():
        text = f"{definition.kind} {text}"
    if is_nested:
        return f"{' ' * definition.depth}{symbol.start_line}-{symbol.end_line} {text}"
    qualified_name = f" [{definition.name[-200:]}]" if definition.depth else ""
    return f"{symbol.start_line}-{symbol.end_line} {text}{qualified_name}"
