"""The worker's task that extracts text: it removes compression, opens an archive member, and selects a parser."""

import os
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import IO

from ...domain.document_formats import ARCHIVE_FORMATS, detect_document_format
from ...domain.errors import FileError, make_argument_error
from ...domain.limits import GIB, KIB
from ...domain.ports.documents import DocumentInfo, DocumentRequest, TextChunk
from .parsed_document import ParsedDocument, make_encrypted_error, read_document_bytes

MAX_STREAMED_BYTES = GIB
MAX_NESTING_DEPTH = 4

_CHUNK_BYTES = 256 * KIB
_MODULE_BY_COMPRESSION = {"GZIP": "gzip", "BZIP2": "bz2", "XZ": "lzma"}
_ZIP_BASED_FORMATS = ("DOCX", "XLSX", "XLSB", "PPTX", "ODT", "ODS", "ODP", "EPUB")
# Each module has a function parse_document(data, format). Any other format is parsed by `office`.
_MODULE_BY_FORMAT = {
    "PDF": "pdf",
    "IPYNB": "notebooks",
    "XLSX": "spreadsheets",
    "XLS": "spreadsheets",
    "ODS": "spreadsheets",
}

_Results = Iterator[DocumentInfo | TextChunk]


def extract_text(file: IO[bytes], request: DocumentRequest) -> _Results:
    """Yield the DocumentInfo of `file`, and then its text."""
    compression = None
    for _ in range(MAX_NESTING_DEPTH + 1):
        format = _detect_format(file, request.name)
        if format in _MODULE_BY_COMPRESSION:
            compression = format
            file = import_module(_MODULE_BY_COMPRESSION[format]).open(file)
            request = request._replace(name=os.path.splitext(request.name)[0])
        elif request.member and (format in ARCHIVE_FORMATS or format in _ZIP_BASED_FORMATS):
            from .archives import open_member

            compression = None
            file = open_member(file, format == "TAR", request.member)
            request = request._replace(name=request.member, member=None)
        elif request.member:
            raise make_argument_error("The file is not a zip or tar archive. Omit `member`.")
        elif format is None:
            return _stream_text(file, compression or "TEXT", request)
        elif format in ARCHIVE_FORMATS:
            return _list_archive(file, format, request)
        else:
            return _extract_sections(_parse_document(file, format), format, request)
    raise FileError("too_large", f"The file has more than {MAX_NESTING_DEPTH} layers of compression.")


def _detect_format(file: IO[bytes], name: str) -> str | None:
    def read_bytes(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(size)

    format = detect_document_format(read_bytes, lambda: file.seek(0, os.SEEK_END), name)
    file.seek(0)
    return format


def _parse_document(file: IO[bytes], format: str) -> ParsedDocument:
    if format == "ENCRYPTED_OFFICE":
        raise make_encrypted_error()
    module = import_module("." + _MODULE_BY_FORMAT.get(format, "office"), __package__)
    parse_document: Callable[[bytes, str], ParsedDocument] = module.parse_document
    return parse_document(read_document_bytes(file), format)


def _stream_text(file: IO[bytes], format: str, request: DocumentRequest) -> _Results:
    _reject_pages(request, format)
    chunk = file.read(_CHUNK_BYTES)
    if b"\0" in chunk[:8000]:
        raise FileError(
            "binary",
            "The content is not UTF-8 text, a document or an archive. For an image file, use read_image; "
            "for a text file in UTF-16, use read_file with `encoding`.",
        )
    yield DocumentInfo(format, is_incremental=True)
    chunk = chunk.removeprefix(b"\xef\xbb\xbf")
    while chunk:
        yield TextChunk(chunk)
        if file.tell() > MAX_STREAMED_BYTES:
            message = f"Only the first {MAX_STREAMED_BYTES:,} bytes of the text can be read. Pass an earlier end_line."
            raise FileError("too_large", message, limit=MAX_STREAMED_BYTES)
        chunk = file.read(_CHUNK_BYTES)


def _list_archive(file: IO[bytes], format: str, request: DocumentRequest) -> _Results:
    from .archives import iter_listing

    _reject_pages(request, format)
    yield DocumentInfo(format, is_incremental=True)
    for text in iter_listing(file, format == "TAR"):
        yield TextChunk(text.encode(errors="replace"))


def _extract_sections(document: ParsedDocument, format: str, request: DocumentRequest) -> _Results:
    unit = document.unit
    if unit is None:
        _reject_pages(request, format)
        yield DocumentInfo(format)
        yield from (TextChunk(_encode_lines(text)) for text in document.get_texts(0))
        return
    count = len(document.titles)
    if request.pages and (first_number := min(each.start for each in request.pages)) > count:
        raise make_argument_error(f"pages starts at {first_number}, but the last {unit} is {count}.", total_pages=count)
    sheet_names = tuple(document.titles) if unit == "sheet" else ()
    yield DocumentInfo(format, unit, count, sheet_names, document.is_incremental)
    for number, title in enumerate(document.titles, 1):
        if not request.pages or any(number in each for each in request.pages):
            label = f"{unit} {number}: {' '.join(title.split())}" if title else f"{unit} {number}"
            for index, text in enumerate(document.get_texts(number - 1)):
                yield TextChunk(_encode_lines(text), None if index else label)


def _encode_lines(text: str) -> bytes:
    text = text.replace("\r\n", "\n").rstrip("\n")
    return text.encode(errors="replace") + b"\n" if text.strip() else b""


def _reject_pages(request: DocumentRequest, format: str) -> None:
    if request.pages:
        raise make_argument_error(f"{format} content has no fixed pages. Omit `pages`; use start_line and end_line.")
