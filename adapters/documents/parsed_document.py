"""What the parsers of all formats share."""

from collections.abc import Callable, Iterable, Sequence
from typing import IO, NamedTuple

from ...domain.errors import FileError
from ...domain.limits import MIB
from ...domain.ports.documents import SectionUnit

MAX_DOCUMENT_BYTES = 256 * MIB


class ParsedDocument(NamedTuple):
    """A document's sections. Without a `unit`, it has one."""

    unit: SectionUnit | None
    titles: Sequence[str]  # one for each section, which can be empty
    get_texts: Callable[[int], Iterable[str]]  # takes an index in `titles`, and returns one or more groups of lines
    is_incremental: bool = False  # as in DocumentInfo


def read_document_bytes(file: IO[bytes]) -> bytes:
    """Return all of `file`, which must not exceed MAX_DOCUMENT_BYTES."""
    file.seek(0)
    chunks = []
    while chunk := file.read(MIB):
        chunks.append(chunk)
        if len(chunks) * MIB > MAX_DOCUMENT_BYTES:
            message = f"The document exceeds the limit of {MAX_DOCUMENT_BYTES:,} bytes."
            raise FileError("too_large", message, limit=MAX_DOCUMENT_BYTES)
    return b"".join(chunks)


def make_encrypted_error() -> FileError:
    """Return the error for a file that requires a password."""
    message = "The file is encrypted, and these tools take no password. Ask for a decrypted copy."
    return FileError("format_unsupported", message, encrypted=True)


def format_table(rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table whose header is the first of `rows`, which have equal lengths."""
    lines = []
    for row in rows:
        line = "| " + " | ".join([cell.replace("|", "\\|") for cell in row]) + " |"
        lines.append(line.replace("\r", "").replace("\n", "<br>"))
        if len(lines) == 1:
            lines.append("| --- " * len(row) + "|")
    return "\n".join(lines)
