"""The document port."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from .filesystem import FileReader

SectionUnit = Literal["page", "slide", "sheet", "cell"]


class DocumentRequest(NamedTuple):
    """What to extract from a file."""

    name: str  # without a directory; its extension identifies a format that has no signature
    member: str | None = None  # of an archive
    pages: tuple[range, ...] = ()  # the section numbers, from 1; empty selects all


class DocumentInfo(NamedTuple):
    """What is known of a document before its text is extracted."""

    format: str
    unit: SectionUnit | None = None  # None if it has no sections
    section_count: int = 0
    sheet_names: tuple[str, ...] = ()
    is_incremental: bool = False  # whether a caller saves time by stopping before the last chunk


class TextChunk(NamedTuple):
    """UTF-8 text. With a `label`, it starts a section."""

    text: bytes
    label: str | None = None  # such as "page 3" or "sheet 2: Costs"


class Extraction(NamedTuple):
    """A document's text."""

    info: DocumentInfo
    chunks: Iterator[TextChunk]


class DocumentParser(Protocol):
    """Parses untrusted files within time and memory limits. Any failure is a FileError.

    `checkpoint` is called regularly, and an exception from it stops the parser.
    """

    def open_text(
        self, reader: FileReader, request: DocumentRequest, checkpoint: Callable[[], None]
    ) -> AbstractContextManager[Extraction]:
        """Extract text. Its chunks are available until the context exits."""

    def render_image(self, reader: FileReader, format: str, page_number: int, checkpoint: Callable[[], None]) -> bytes:
        """Return one page of a PDF, or the primary image of a HEIC file, as a PNG or a JPEG."""
