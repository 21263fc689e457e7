"""The read_document tool."""

import os
import re
from typing import Annotated, TypedDict, cast

from ...domain.document_formats import ARCHIVE_FORMATS
from ...domain.errors import make_argument_error
from ...domain.limits import DEFAULT_REPLY_CHARS
from ...domain.services.documents import DocumentRange, DocumentService, SectionUnit
from ..error_formats import make_read_error_format
from ..operation import operation
from ..parameters import SIGNED_INTEGER, MaxChars, Parameter, ParameterType, PathArgument, make_value_error
from ..replies import build_metadata
from ..results import FileResult

_PAGE_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:([-–:]|\.\.)\s*([0-9]{0,9})\s*)?")
_MAX_PAGE_NUMBER = 10**9
_MAX_PAGE_RANGES = 1000
_MAX_LISTED_SHEETS = 100


class _DocumentFields(TypedDict):
    path: str
    format: str
    content: str
    line_range: str | None
    truncated: bool


class DocumentReply(_DocumentFields, total=False):
    # If the document has pages, slides, sheets or cells
    page_unit: SectionUnit
    total_pages: int
    sheets: list[str]
    section: str  # in which `content` starts, if it starts after that section's label
    # If the end of the selected pages was reached
    total_lines: int
    hint: str
    # If truncated
    next_start_line: int
    message: str


def _parse_pages(name: str, value: object) -> tuple[range, ...]:
    """Accept "3", "3-5,8" and "3-", also as a number or an array."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip("[] ")
    if text.lower() in ("", "0", "all"):
        return ()
    ranges = []
    for part in text.split(",", _MAX_PAGE_RANGES):
        match = _PAGE_RANGE.fullmatch(part)
        if not match or not 1 <= int(match[1]) <= int(match[3] or _MAX_PAGE_NUMBER):
            raise make_value_error(name, 'numbers from 1 or ascending ranges, such as "2" or "3-5,8"', value)
        last_number = int(match[3] or _MAX_PAGE_NUMBER) if match[2] else int(match[1])
        ranges.append(range(int(match[1]), last_number + 1))
    return tuple(ranges)


_PAGES = ParameterType({"type": "string"}, _parse_pages)


@operation(DocumentService, effect="read_only", error_format=make_read_error_format("read"))
def read_document(
    documents: DocumentService,
    path: PathArgument,
    *,
    pages: Annotated[str | int | None, Parameter("Pages, slides, sheets or cells: 3-5,8", _PAGES)] = None,
    member: Annotated[str | None, Parameter("File in the archive")] = None,
    start_line: Annotated[int | None, Parameter(type=SIGNED_INTEGER)] = None,
    end_line: Annotated[int | None, Parameter(type=SIGNED_INTEGER)] = None,
    max_chars: MaxChars = DEFAULT_REPLY_CHARS,
) -> FileResult[DocumentReply]:
    """Read a PDF, Word, Excel, PowerPoint, ODF, EPUB or .ipynb file as Markdown, or gz, bz2 or xz text; list a zip or
    tar."""
    start_line = start_line or 1
    if end_line and end_line < start_line and (end_line > 0) == (start_line > 0):
        raise make_argument_error(f"end_line ({end_line}) is before start_line ({start_line}).")
    document = documents.read_document(
        os.fspath(path),
        member=member,
        pages=cast(tuple[range, ...], pages or ()),
        start_line=start_line,
        end_line=None if end_line in (0, -1) else end_line,
        max_chars=max_chars,
    )
    return FileResult(_build_reply(document), build_metadata("read", document.path))


def _build_reply(document: DocumentRange) -> DocumentReply:
    path, info, lines = document
    next_start_line = lines.first_line_number + lines.line_count
    reply = DocumentReply(
        path=path,
        format=info.format,
        content=lines.text,
        line_range=f"{lines.first_line_number}-{next_start_line - 1}" if lines.line_count else None,
        truncated=lines.is_truncated,
    )
    if info.unit:
        reply["page_unit"] = info.unit
        reply["total_pages"] = info.section_count
    if info.sheet_names:
        reply["sheets"] = list(info.sheet_names[:_MAX_LISTED_SHEETS])
    if lines.label and lines.text and not lines.text.startswith(f"--- {lines.label} "):
        reply["section"] = lines.label
    if lines.total_lines is not None:
        reply["total_lines"] = lines.total_lines
    if info.format in ARCHIVE_FORMATS:
        reply["hint"] = "Each line has a name, a size in bytes and a time. Pass a name as `member` to read that file."
    elif "\ufffd" in lines.text:
        reply["hint"] = "U+FFFD replaces characters that could not be decoded."
    if lines.is_truncated:
        cause = (
            "This line exceeds max_chars, which can be raised" if lines.is_line_truncated else "max_chars was reached"
        )
        reply["next_start_line"] = next_start_line
        reply["message"] = f"{cause}. For more, repeat the call with start_line={next_start_line}."
    return reply
