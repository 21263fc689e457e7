"""Reads documents, archives and compressed text."""

from typing import NamedTuple

from ..files.document_lines import SelectedLines, select_lines
from ..files.documents import DocumentExtractor
from ..files.file_io import buffer_small_file
from ..files.path_resolver import PathResolver
from ..files.paths import get_basename
from ..ports.documents import DocumentInfo, DocumentRequest, SectionUnit

__all__ = ["DocumentRange", "DocumentService", "SectionUnit"]


class DocumentRange(NamedTuple):
    """Lines of a document's text."""

    path: str
    info: DocumentInfo
    lines: SelectedLines


class DocumentService:
    """Reading takes no lock."""

    def __init__(self, resolver: PathResolver, extractor: DocumentExtractor) -> None:
        self._resolver = resolver
        self._extractor = extractor

    def read_document(
        self,
        raw_path: str,
        *,
        member: str | None,
        pages: tuple[range, ...],
        start_line: int,
        end_line: int | None,
        max_chars: int,
    ) -> DocumentRange:
        """Read a range of lines from the text of `pages`, or of all pages if it is empty."""
        with self._resolver.open_file(raw_path) as (path, reader):
            request = DocumentRequest(get_basename(path), member, pages)
            with self._extractor.open_text(buffer_small_file(reader), request) as extraction:
                return DocumentRange(path, extraction.info, select_lines(extraction, start_line, end_line, max_chars))
