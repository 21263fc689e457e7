"""PDF, through PDFium."""

import ctypes
import math
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from .parsed_document import ParsedDocument, make_encrypted_error
from .pdf_layout import TextLine, TextSpan, format_page

_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")  # PDFium replaces a hyphen that ends a line, and the line break
_WORD = re.compile(r"\S+")
_MIN_COLUMN_GAP = 0.9  # in units of the font size


def open_pdf(data: bytes) -> Any:
    """Return the PdfDocument of `data`."""
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise make_encrypted_error() from None
        raise


def load_page(document: Any, index: int) -> Any:
    """Return a PdfPage whose content includes the values of its form fields."""
    if document.get_formtype() != pdfium.FORMTYPE_NONE:
        with closing(document[index]) as page:
            pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY)
    return document[index]


def parse_document(data: bytes, _format: str) -> ParsedDocument:
    """Return one section for each page. A page is parsed when its text is requested."""
    document = open_pdf(data)
    return ParsedDocument(
        "page", [""] * len(document), lambda index: [_extract_page(document, index)], is_incremental=True
    )


def _extract_page(document: Any, index: int) -> str:
    with closing(load_page(document, index)) as page, closing(page.get_textpage()) as text_page:
        text = format_page(list(_iter_lines(text_page.raw, _get_characters(text_page))))
    text = text.replace("\x02", "-").replace("\ufffe", "-").replace("\0", "\ufffd")
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _get_characters(text_page: Any) -> str:
    """Return the text of a page, with each character at the index by which PDFium locates it."""
    char_count = text_page.count_chars()
    text: str = text_page.get_text_range()
    if len(text) == char_count:
        return text
    code_points = map(partial(pdfium.FPDFText_GetUnicode, text_page.raw), range(char_count))
    return "".join(chr(min(code_point, 0x10FFFF)) for code_point in code_points)


def _iter_lines(text_page: Any, text: str) -> Iterator[TextLine]:
    box = pdfium.FS_RECTF()
    get_box = pdfium.FPDFText_GetLooseCharBox
    box_pointer = ctypes.pointer(box)
    for line in _LINE.finditer(text):
        words = [word.span() for word in _WORD.finditer(text, *line.span())]
        if not words:
            continue
        span_start = words[0][0]
        span_end = words[-1][1]
        font_size = min(_get_font_size(text_page, span_start), _get_font_size(text_page, span_end - 1))
        spans = []
        get_box(text_page, span_start, box_pointer)
        span_left = box.left
        for (_, previous_end), (start, _) in pairwise(words):
            get_box(text_page, previous_end - 1, box_pointer)
            previous_right = box.right
            get_box(text_page, start, box_pointer)
            if box.left - previous_right > _MIN_COLUMN_GAP * font_size:
                spans.append(TextSpan(text[span_start:previous_end], span_left, previous_right))
                span_start = start
                span_left = box.left
        get_box(text_page, span_end - 1, box_pointer)
        yield TextLine([*spans, TextSpan(text[span_start:span_end], span_left, box.right)], font_size)


def _get_font_size(text_page: Any, index: int) -> float:
    """Many programs set a font size of 1, and scale it with the text matrix."""
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    return round(abs(float(pdfium.FPDFText_GetFontSize(text_page, index))) * math.hypot(matrix.c, matrix.d), 1)
