"""Decides which documents and compressed files a search extracts, and supplies their text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Literal, NamedTuple

from ..document_formats import (
    ARCHIVE_FORMATS,
    OLE_SIGNATURE,
    PDF_SIGNATURE,
    TEXT_BASED_FORMATS,
    detect_document_format,
    get_extension,
)
from ..errors import FileError
from ..ports import FileSystem
from ..ports.documents import DocumentRequest, TextChunk
from ..text.encoding import UTF8
from ..text.lines import LF, count_newlines
from .document_lines import is_page_without_text
from .documents import MAX_CACHED_DOCUMENT_BYTES, DocumentExtractor
from .line_blocks import BlockFormat
from .match_lines import LineBatch
from .paths import get_basename
from .walker import SkipLog
from .walks import Walk

Treatment = Literal["extract", "not_a_document", "document", "unreadable"]  # the last two are reasons to skip it

_SIGNATURE_PREFIXES = (PDF_SIGNATURE, OLE_SIGNATURE, b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_DOCUMENT_EXTENSIONS = ("ipynb", "rtf", "pdf")  # such a file can be a document without one of these prefixes
_COMPRESSED_TAR_NAME = re.compile(r"(?i)\.(tar\.\w+|tgz|tbz2?|txz)$")
_GLOB_EXTENSION = re.compile(r"(?<=[.{,])\w+(?=$|[,}*\s])")


class DocumentSelection(NamedTuple):
    """The documents that a search extracts: all of them, or those that its path or its glob names."""

    include_all: bool = False
    is_single_file: bool = False
    named_extensions: frozenset[str] = frozenset()

    @classmethod
    def for_walk(cls, walk: Walk, *, include_all: bool) -> "DocumentSelection":
        """Return the selection of a search of `walk`."""
        is_single_file = walk.location.kind == "file"
        named_extensions = frozenset(_GLOB_EXTENSION.findall((walk.glob or "").lower()))
        return cls(include_all or is_single_file, is_single_file, named_extensions)


class DocumentSource:
    """Serves one walk. Without an `extractor`, a selected document is an error."""

    def __init__(
        self, fs: FileSystem, extractor: DocumentExtractor | None, skip_log: SkipLog, selection: DocumentSelection
    ) -> None:
        self._fs = fs
        self._extractor = extractor
        self._skip_log = skip_log
        self._selection = selection
        must_classify_all = selection.include_all or not selection.named_extensions.isdisjoint(_DOCUMENT_EXTENSIONS)
        self.header_prefixes = (b"",) if must_classify_all else _SIGNATURE_PREFIXES  # of files to classify
        # Of the file that is being extracted
        self._label_line_numbers: list[int] = []
        self._labels: list[str] = []

    def classify_file(self, path: str, header: bytes, *, is_whole_file: bool) -> Treatment:
        """Return how to search the file at `path`, which starts with `header`. An archive is not a document."""
        name = get_basename(path)
        extension = get_extension(name)
        if not header.startswith(_SIGNATURE_PREFIXES) and extension not in _DOCUMENT_EXTENSIONS:
            return "not_a_document"
        if is_whole_file:
            format = detect_document_format(
                lambda offset, size: header[offset : offset + size], lambda: len(header), name
            )
        else:
            try:
                with closing(self._fs.open(path)) as reader:
                    format = detect_document_format(reader.read, lambda: reader.stat.size, name)
            except OSError:
                return "unreadable"
        if format is None or format in ARCHIVE_FORMATS or _COMPRESSED_TAR_NAME.search(name):
            return "not_a_document"
        if self._selection.include_all or extension in self._selection.named_extensions:
            return "extract"
        return "not_a_document" if format in TEXT_BASED_FORMATS else "document"

    def iter_blocks(self, path: str, relative_path: str, block_format: BlockFormat) -> Iterator[bytes]:
        """Yield the text, with read_document's line numbers. A label's line is empty, so that no word matches it."""
        if self._extractor is None:
            raise LookupError(f"{path} needs an extractor.")
        self._label_line_numbers = []
        self._labels = []
        has_opened = False
        try:
            with (
                closing(self._fs.open(path)) as reader,
                self._extractor.open_text(reader, DocumentRequest(get_basename(path))) as (info, chunks),
            ):
                has_opened = True
                if info.format in ARCHIVE_FORMATS:
                    self._skip_log.add_skipped("binary", relative_path)
                    return
                if info.unit or not info.is_incremental:  # `encoding` applies only to compressed text
                    block_format = block_format._replace(codec=UTF8)
                yield from block_format.iter_chunk_blocks(self._iter_texts(_prefetch_chunks(chunks), relative_path))
        except FileError as error:
            if error.kind == "cancelled" or (self._selection.is_single_file and not has_opened):
                raise error.with_path(path) from None
            if error.kind == "binary":
                self._skip_log.add_skipped("binary", relative_path)
            else:
                self._skip_log.add_skipped("document_error", relative_path)
                self._skip_log.document_error = self._skip_log.document_error or error.message

    def label_lines(self, batch: LineBatch) -> LineBatch:
        """Prefix each line of the file that is being extracted with the label of its section."""
        if not self._labels:
            return batch
        labels = [self._labels[bisect_right(self._label_line_numbers, number) - 1] for number in batch.line_numbers]
        return batch._replace(texts=[f"[{label}] {text}" for label, text in zip(labels, batch.texts, strict=True)])

    def _iter_texts(self, chunks: Iterator[TextChunk], relative_path: str) -> Iterator[bytes]:
        line_number = 1
        for chunk in chunks:
            if chunk.label:
                self._label_line_numbers.append(line_number)
                self._labels.append(chunk.label)
            if self._labels:
                line_number += bool(chunk.label) + count_newlines(chunk.text)
            if is_page_without_text(chunk):
                self._skip_log.add_example("no_text_layer", relative_path)
            yield LF + chunk.text if chunk.label else chunk.text


def _prefetch_chunks(chunks: Iterator[TextChunk]) -> Iterator[TextChunk]:
    """Extract as much as the cache accepts, so that a search that stops at its first match also fills the cache."""
    prefetched = []
    size = 0
    try:
        while size <= MAX_CACHED_DOCUMENT_BYTES and (chunk := next(chunks, None)):
            prefetched.append(chunk)
            size += len(chunk.text)
    except FileError as error:
        if error.kind != "cancelled":
            yield from prefetched
        raise
    yield from chain(prefetched, chunks)
