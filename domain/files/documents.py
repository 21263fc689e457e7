"""Extracts the text of documents, and caches it by content."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..limits import MIB
from ..ports import FileReader
from ..ports.documents import DocumentInfo, DocumentParser, DocumentRequest, Extraction, TextChunk
from .file_io import iter_reader_chunks

MAX_CACHED_TEXT_BYTES = 64 * MIB
MAX_CACHED_DOCUMENT_BYTES = MAX_CACHED_TEXT_BYTES // 2

_MAX_HASHED_FILE_BYTES = 64 * MIB
_OVERHEAD_BYTES = 256  # of an entry or a chunk


class _CacheKey(NamedTuple):
    digest: bytes
    request: DocumentRequest


class _CacheEntry(NamedTuple):
    info: DocumentInfo
    chunks: list[TextChunk]
    size: int


class DocumentExtractor:
    """The most recently used texts stay in memory. A text is cached only once all of it has been extracted."""

    def __init__(self, parser: DocumentParser) -> None:
        self._parser = parser
        self._lock = threading.Lock()
        self._entries: dict[_CacheKey, _CacheEntry] = {}
        self._cached_bytes = 0

    @contextmanager
    def open_text(self, reader: FileReader, request: DocumentRequest) -> Iterator[Extraction]:
        """Return the text that `request` selects. Its chunks are available until the context exits."""
        key = _CacheKey(_hash_file(reader), request) if reader.stat.size <= _MAX_HASHED_FILE_BYTES else None
        if key and (entry := self._get_entry(key)):
            yield Extraction(entry.info, iter(entry.chunks))
            return
        with self._parser.open_text(reader, request, raise_if_cancelled) as (info, chunks):
            if key:
                chunks = self._cache_chunks(key, info, chunks, reader)
            yield Extraction(info, chunks if info.is_incremental else iter(list(chunks)))

    def _cache_chunks(
        self, key: _CacheKey, info: DocumentInfo, chunks: Iterator[TextChunk], reader: FileReader
    ) -> Iterator[TextChunk]:
        cached_chunks = []
        size = _OVERHEAD_BYTES
        for chunk in chunks:
            size += len(chunk.text) + _OVERHEAD_BYTES
            if size <= MAX_CACHED_DOCUMENT_BYTES:
                cached_chunks.append(chunk)
            yield chunk
        # The parser read the file after it was hashed, and another process can have written to it in between.
        if size <= MAX_CACHED_DOCUMENT_BYTES and _hash_file(reader) == key.digest:
            self._add_entry(key, _CacheEntry(info, cached_chunks, size))

    def _get_entry(self, key: _CacheKey) -> _CacheEntry | None:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self._entries[key] = entry
            return entry

    def _add_entry(self, key: _CacheKey, entry: _CacheEntry) -> None:
        with self._lock:
            if self._entries.setdefault(key, entry) is entry:
                self._cached_bytes += entry.size
            while self._cached_bytes > MAX_CACHED_TEXT_BYTES:
                self._cached_bytes -= self._entries.pop(next(iter(self._entries))).size


def _hash_file(reader: FileReader) -> bytes:
    hasher = hashlib.sha256()
    for chunk in iter_reader_chunks(reader, 0, reader.stat.size):
        hasher.update(chunk)
    return hasher.digest()
