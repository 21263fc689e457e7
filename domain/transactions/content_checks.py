"""Checks the content that a write, an edit, an insertion or a patch is about to commit.

Every check sees the old and the new text, and reports only what the call adds. `docs/content-checks.md` lists them.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import Literal, NamedTuple

from ..errors import FileError
from ..files.binary_formats import find_violated_format
from ..files.file_tree import TreeEntry
from ..files.paths import get_basename
from ..files.truncated_reads import TruncatedReads
from ..limits import KIB
from ..ports import FileSystem
from ..ports.syntax import SyntaxParser
from ..text.binary_encodings import BINARY_ENCODINGS, BYTE_CODEC
from ..text.content_warnings import (
    describe_encoding_change,
    describe_line_ending_change,
    iter_edit_warnings,
    iter_insertion_warnings,
)
from ..text.encoding import UTF8, detect_utf16, get_bom_preserving_codec
from ..text.escaped_newlines import find_escaped_line
from ..text.file_types import get_suffix
from ..text.line_number_prefixes import LineNumberDetector
from ..text.lines import LF
from ..text.notebooks import NOTEBOOK_SUFFIX, find_notebook_problem
from ..text.placeholders import find_placeholder
from ..text.revision import Revision, Splice
from ..text.syntax_check import describe_new_syntax_error
from .changeset import ChangeSet, ChangeStep

ChangeMethod = Literal["write", "edit", "insert", "insert_at_anchor", "patch", "replace"]

_HEADER_BYTES = 8 * KIB
_MAX_CONTEXT_BYTES = KIB  # of the line around a replacement
_MAX_QUOTED_CHARS = 80
_MAX_CHECKED_SPANS = 1000  # a program, not a model, writes a call with more


class CheckRequest(NamedTuple):
    """What the steps of a change do not say about the call that made them."""

    method: ChangeMethod
    force: bool
    codec: str = UTF8
    revision: Revision | None = None  # of an edit or an insertion, in UTF-8
    origins: Mapping[str, TreeEntry] = {}  # the file that a patch moves or copies to each path


class _Overwrite(NamedTuple):
    """A replacement of a file's whole content."""

    old: TreeEntry
    old_data: bytes  # only its first lines, if it is too large to have been loaded
    new_data: bytes


class _FileChange(NamedTuple):
    """The new content of one file."""

    path: str
    revision: Revision  # in UTF-8; if the old content is not loaded, it has only a part of it
    old_header: bytes
    new_header: bytes
    overwrite: _Overwrite | None = None
    is_complete: bool = True  # whether `revision` has the whole new text

    @property
    def suffix(self) -> str:
        return get_suffix(get_basename(self.path))


class ContentChecker:
    """Runs the checks on the steps of a change. Call it directly before the commit, also in a dry run."""

    def __init__(self, fs: FileSystem, truncated_reads: TruncatedReads, parser: SyntaxParser) -> None:
        self._fs = fs
        self._truncated_reads = truncated_reads
        self._parser = parser

    def check_changes(self, changes: ChangeSet, request: CheckRequest) -> None:
        """Raise `unsafe_content` unless `request.force` is set, and add the warnings to `changes`."""
        for step in changes.steps:
            if request.codec in BINARY_ENCODINGS:
                self._check_binary_write(step, request)
                continue
            if step.type == "append":
                change = self._describe_append(step, request)
            elif step.type == "put" and step.new[0].kind == "file":
                change = _describe_put(step, request)
            else:
                continue
            if not request.force and (problem := next(self._iter_problems(change, request), None)):
                raise _make_unsafe_error(change.path, problem, request)
            prefix = f"{change.path}: " if request.method in ("patch", "replace") else ""
            changes.warnings += [prefix + warning for warning in dict.fromkeys(_iter_warnings(change, request))]
            if change.is_complete and (
                warning := describe_new_syntax_error(self._parser, change.path, change.revision)
            ):
                changes.warnings.append(prefix + warning)
            if request.method == "write":
                self._truncated_reads.mark_remainder_known(change.path)

    def _check_binary_write(self, step: ChangeStep, request: CheckRequest) -> None:
        """Exact bytes have none of the faults of text, but they too can come from a truncated read."""
        if step.old and not request.force:
            new_text = step.new[0].read().decode(BYTE_CODEC).encode()
            if self._truncated_reads.is_written_back(step.path, step.old[0], new_text):
                raise _make_unsafe_error(step.path, _describe_written_back_read(step.old[0]), request)
        self._truncated_reads.mark_remainder_known(step.path)

    def _describe_append(self, step: ChangeStep, request: CheckRequest) -> _FileChange:
        """The file can have any size, so only its start and its end are read."""
        appended = step.new[0].read()
        with closing(self._fs.open(step.path)) as reader:
            header = reader.read(0, _HEADER_BYTES)
            offset = max(0, reader.stat.size // _HEADER_BYTES - 1) * _HEADER_BYTES  # aligned with any code unit
            tail = reader.read(offset, 2 * _HEADER_BYTES)
        codec = get_bom_preserving_codec(request.codec, header)
        old = _decode_leniently(tail, codec)
        splice = Splice(len(old), len(old), _decode_leniently(appended, codec))
        is_complete = bool(request.revision) or offset == 0
        revision = request.revision or Revision.from_splices(old, [splice])
        return _FileChange(step.path, revision, header, header + appended[:_HEADER_BYTES], is_complete=is_complete)

    def _iter_problems(self, change: _FileChange, request: CheckRequest) -> Iterator[str]:
        yield from _iter_format_problems(change, request)
        if change.suffix == NOTEBOOK_SUFFIX and change.is_complete:
            yield from _iter_notebook_problems(change)
        yield from _iter_text_problems(change)
        overwrite = change.overwrite
        if overwrite and self._truncated_reads.is_written_back(change.path, overwrite.old, change.revision.new):
            yield _describe_written_back_read(overwrite.old)


def _make_unsafe_error(path: str, problem: str, request: CheckRequest) -> FileError:
    remedy = "use edit_file with" if request.method == "replace" else "pass"
    message = f"{path} was not changed: {problem} If this content is intended, {remedy} force=true."
    return FileError("unsafe_content", message).with_path(path)


def _describe_written_back_read(old: TreeEntry) -> str:
    return (
        f"the content derives from a truncated read, so the remainder of the file ({old.size:,} bytes in total) would "
        "be lost. Use edit_file, or read the whole file first, with a larger max_chars or by following next_offset."
    )


def _describe_put(step: ChangeStep, request: CheckRequest) -> _FileChange:
    old = step.old[0] if step.old and step.old[0].kind == "file" else request.origins.get(step.path)
    new = step.new[0]
    overwrite = None
    if request.revision:
        revision = request.revision
    elif old is None:
        revision = Revision.from_texts(b"", _decode_leniently(new.read(), request.codec))
    elif step.spans is not None:
        revision = Revision.from_passes(old.read(), new.read(), [step.spans])
    else:
        overwrite = _Overwrite(old, _get_loaded_data(old), new.read())
        old_text = _decode_leniently(overwrite.old_data, detect_utf16(overwrite.old_data) or request.codec)
        revision = Revision.from_texts(old_text, _decode_leniently(overwrite.new_data, request.codec))
    return _FileChange(step.path, revision, _get_header(old), _get_header(new), overwrite)


def _get_loaded_data(entry: TreeEntry) -> bytes:
    if isinstance(entry.body, bytes):
        return entry.body
    chunk = bytes(next(iter(entry.iter_chunks()), b""))
    return chunk[: chunk.rfind(LF) + 1] or chunk  # a chunk can end inside a character


def _get_header(entry: TreeEntry | None) -> bytes:
    chunks = islice(entry.iter_chunks(), 3) if entry else ()  # an edit at the start makes the first chunks short
    return b"".join(chunk[:_HEADER_BYTES] for chunk in chunks)[:_HEADER_BYTES]


def _decode_leniently(data: bytes, codec: str) -> bytes:
    codec = get_bom_preserving_codec(codec, data)
    return data if codec == UTF8 else data.decode(codec, "replace").encode(errors="replace")


def _select_splices(revision: Revision) -> list[Splice]:
    """Return the first replacements, without the repetitions that replaceAll makes."""
    if len(revision.spans) == 1:  # spares hashing a whole file
        return [Splice(revision.spans[0].start, revision.spans[0].end, revision.replacements[0])]
    splice_by_texts: dict[tuple[bytes, bytes], Splice] = {}
    for span, text in islice(zip(revision.spans, revision.replacements, strict=True), _MAX_CHECKED_SPANS):
        splice_by_texts.setdefault((revision.old[span.start : span.end], text), Splice(span.start, span.end, text))
    return list(splice_by_texts.values())


def _iter_format_problems(change: _FileChange, request: CheckRequest) -> Iterator[str]:
    if description := find_violated_format(change.suffix, change.old_header, change.new_header):
        yield (
            f"the file must be {description}, and the content is not one. Write the text to a file with another "
            'suffix, such as .md, .csv or .svg. For binary content, pass encoding="base64" to write_file.'
        )
    is_wide_codec = request.codec.startswith(("utf-16", "utf-32"))
    if not change.overwrite and not is_wide_codec and (codec := detect_utf16(change.old_header)):
        yield f'the file is UTF-16, and the text would be written as {request.codec}. Pass encoding="{codec}".'


def _iter_notebook_problems(change: _FileChange) -> Iterator[str]:
    """A notebook that was already invalid may stay so, which allows a repair in steps."""
    revision = change.revision
    problem = find_notebook_problem(revision.new) if revision.old or revision.new else None
    if problem:
        has_old_text = revision.old and (
            not change.overwrite or len(change.overwrite.old_data) == change.overwrite.old.size
        )
        old_problem = find_notebook_problem(revision.old) if has_old_text else None
        if old_problem is None or old_problem.severity < problem.severity:
            yield f"the notebook would be {problem.description}. To change a cell's source, pass `cell` in an edit."


def _iter_text_problems(change: _FileChange) -> Iterator[str]:
    old = change.revision.old
    suffix = change.suffix
    line_number_detector = LineNumberDetector(old, suffix)
    for start, end, text in _select_splices(change.revision):
        if line_number_detector.has_prefixes(start, end, text):
            yield "the lines start with the number and the tab that line_numbers adds. Remove these prefixes."
        # The other checks need whole lines: the quotes of a string, or a comment marker, can be outside the span.
        head = old[max(0, start - _MAX_CONTEXT_BYTES) : start].rpartition(LF)[2]
        tail = b"" if text.endswith(LF) else old[end : end + _MAX_CONTEXT_BYTES].partition(LF)[0]
        old_lines = head + old[start:end] + tail
        new_lines = head + text + tail
        if placeholder := find_placeholder(old_lines, new_lines):
            yield (
                f"{placeholder.text[:_MAX_QUOTED_CHARS]!r} is a placeholder for {placeholder.removed_line_count:,} "
                "lines, which would be lost. Write them out, or use edit_file on only the lines that change."
            )
        is_line_complete = _MAX_CONTEXT_BYTES not in (len(head), len(tail))
        is_whole_file = end - start == len(old)
        if is_line_complete and find_escaped_line(old_lines, new_lines, suffix, is_whole_file=is_whole_file):
            yield "the line breaks are a backslash and an n: the text was escaped twice. Send real line breaks."


def _iter_warnings(change: _FileChange, request: CheckRequest) -> Iterator[str]:
    revision = change.revision
    if change.overwrite and revision.old and revision.new:
        descriptions = (
            describe_encoding_change(change.overwrite.old_data, change.overwrite.new_data, request.codec),
            describe_line_ending_change(revision.old, revision.new),
        )
        yield from filter(None, descriptions)
    for start, end, text in _select_splices(revision):
        if 0 in text and revision.old.find(0, start, end) < 0:
            yield "The text has a NUL character, so git and search_text may treat the file as binary."
        if request.method == "edit":
            yield from iter_edit_warnings(revision.old, start, end, text)
        elif request.method in ("insert", "insert_at_anchor"):
            yield from iter_insertion_warnings(revision.old, start, text, is_anchored=request.method != "insert")
