"""Detects documents, archives and compressed files by their content."""

import re
from collections.abc import Callable

from .limits import KIB, MIB

ReadBytes = Callable[[int, int], bytes]
"""Takes an offset and a size, and returns that part of a file."""

PDF_SIGNATURE = b"%PDF-"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ARCHIVE_FORMATS = ("ZIP", "TAR")
TEXT_BASED_FORMATS = ("IPYNB", "RTF")  # the tools for text also work on these

_HEADER_BYTES = KIB
_ZIP_TRAILER_BYTES = 65 * KIB  # the end record, and the longest comment
_MAX_ZIP_DIRECTORY_BYTES = MIB
_OLE_DIRECTORY_BYTES = 16 * KIB

_SIGNATURES = {
    "TAR": rb".{257}ustar(?:\x0000|  \0)",
    "PDF": PDF_SIGNATURE,
    "GZIP": rb"\x1f\x8b\x08",
    "BZIP2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "XZ": rb"\xfd7zXZ\0",
    "ZIP": rb"PK\x03\x04|PK\x05\x06",
    "OLE": OLE_SIGNATURE,
    "RTF": rb"\{\\rtf",
    "IPYNB": rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:nbformat(?:_minor)?"|cells"\s*:\s*\[.*"cell_type")',
}
_FORMAT_BY_MEDIA_TYPE = {
    b"application/vnd.oasis.opendocument.text": "ODT",
    b"application/vnd.oasis.opendocument.spreadsheet": "ODS",
    b"application/vnd.oasis.opendocument.presentation": "ODP",
    b"application/epub+zip": "EPUB",
}
_FORMAT_BY_ZIP_ENTRY = {
    b"word/document": "DOCX",
    b"xl/workbook.xml": "XLSX",
    b"xl/workbook.bin": "XLSB",
    b"ppt/presentation.xml": "PPTX",
    b"META-INF/container.xml": "EPUB",
}
_FORMAT_BY_OLE_STREAM = {
    "EncryptedPackage": "ENCRYPTED_OFFICE",
    "WordDocument": "DOC",
    "PowerPoint Document": "PPT",
    "Workbook": "XLS",
    "Book": "XLS",
}


def get_extension(name: str) -> str:
    """Return the lowercase text after the last dot of `name`, or "" if it has no dot."""
    return name.rpartition(".")[2].lower() if "." in name else ""


def detect_document_format(read: ReadBytes, get_size: Callable[[], int], name: str = "") -> str | None:
    """Return the format of a file, such as PDF, XLSX or GZIP. `name` decides only where the content does not."""
    header = read(0, _HEADER_BYTES)
    extension = get_extension(name)
    format = next((each for each, signature in _SIGNATURES.items() if re.match(signature, header, re.DOTALL)), None)
    if format == "ZIP":
        return _detect_zip_format(read, get_size(), header)
    if format == "OLE":
        return _detect_ole_format(read, header) or (extension.upper() if extension in ("doc", "xls", "ppt") else None)
    if format:
        return format
    # A PDF's signature can follow other bytes, an old tar has none, and a notebook's keys can be in any order.
    required_bytes = {"pdf": PDF_SIGNATURE, "tar": b"\0", "ipynb": b"{"}.get(extension)
    return extension.upper() if required_bytes and required_bytes in header else None


def _detect_zip_format(read: ReadBytes, size: int, header: bytes) -> str:
    for media_type, format in _FORMAT_BY_MEDIA_TYPE.items():
        if header.startswith(b"mimetype" + media_type, 30):
            return format
    trailer = read(max(0, size - _ZIP_TRAILER_BYTES), _ZIP_TRAILER_BYTES)
    end_record = trailer[trailer.rfind(b"PK\x05\x06") :]
    directory = read(min(size, int.from_bytes(end_record[16:20], "little")), _MAX_ZIP_DIRECTORY_BYTES)
    for entry_name, format in _FORMAT_BY_ZIP_ENTRY.items():
        has_entry = re.search(rb"PK\x01\x02.{42}" + re.escape(entry_name), directory, re.DOTALL)
        if has_entry and (b"mimetype" if format == "EPUB" else b"[Content_Types].xml") in directory:
            return format
    return "ZIP"


def _detect_ole_format(read: ReadBytes, header: bytes) -> str | None:
    """The first known stream in the directory decides: those of an embedded document come later."""
    sector_bytes = 4096 if header[30:31] == b"\x0c" else 512
    directory = read((int.from_bytes(header[48:52], "little") + 1) * sector_bytes, _OLE_DIRECTORY_BYTES)
    for offset in range(0, len(directory), 128):
        stream_name = directory[offset : offset + 64].decode("utf-16-le", "replace").partition("\0")[0]
        if stream_name in _FORMAT_BY_OLE_STREAM:
            return _FORMAT_BY_OLE_STREAM[stream_name]
    return None
