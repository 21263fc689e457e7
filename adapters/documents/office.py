"""Word processor files, presentations and EPUB, through anydoc."""

import io
import re
import secrets
import zipfile
from collections.abc import Iterator
from typing import cast

import anydoc

from ...domain.errors import FileError
from .packages import XML_PART_SUFFIXES, get_local_name, get_odf_text, iter_elements, open_package
from .parsed_document import ParsedDocument, make_encrypted_error

_PPTX_SLIDE_PART = re.compile(r"ppt/slides/[^/]+\.xml")
_PPTX_SLIDE_START = re.compile(rb"<(?:\w+:)?spTree\b[^>]*(?<!/)>")
_PPTX_SEPARATOR = (
    '<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
    '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>{}</t></r></p></txBody></sp>'
)
_ODP_SLIDE_START = re.compile(rb"(?=<draw:page[\s>/])")
_ODP_SEPARATOR = "<draw:page><draw:frame><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame></draw:page>"
_DOCX_MARGIN_PART = re.compile(r"word/(header|footer|comment)(?:s|\d*)\.xml")
_ODT_MARGIN_ELEMENTS = [name + variant for name in ("header", "footer") for variant in ("", "-first", "-left")]


def parse_document(data: bytes, format: str) -> ParsedDocument:
    """Return one section for each slide of a PPTX or ODP file. The other formats have no sections."""
    if format in ("PPTX", "ODP"):
        slides = _convert_slides(open_package(data), format)
        return ParsedDocument("slide", [""] * len(slides), lambda index: [slides[index]])
    iter_annotations = {"DOCX": _iter_docx_margins, "ODT": _iter_odt_margins, "EPUB": _iter_epub_metadata}.get(format)
    annotations = dict.fromkeys(iter_annotations(open_package(data)) if iter_annotations else ())
    text = "\n".join([_convert_to_markdown(data, format), *annotations])
    return ParsedDocument(None, [""], lambda _index: [text])


def _convert_to_markdown(data: bytes, format: str) -> str:
    anydoc_format = cast(anydoc.Format, "xlsx" if format == "XLSB" else format.lower())
    try:
        return anydoc.to_markdown_bytes(data, anydoc_format, ocr="reject")  # the other value uploads the file
    except anydoc.EncryptedError:
        raise make_encrypted_error() from None
    except anydoc.ResourceLimitError as error:
        raise FileError("too_large", f"The document exceeds a limit of its parser: {error}.") from None


def _convert_slides(package: zipfile.ZipFile, format: str) -> list[str]:
    """anydoc concatenates the slides, so it converts a copy that has a separator before each, and no media."""
    separator = "slide" + secrets.token_hex(16)
    slide_count = 0
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in dict.fromkeys(package.namelist()):
            content = package.read(name) if name.endswith(XML_PART_SUFFIXES) or name == "mimetype" else b""
            if format == "PPTX" and _PPTX_SLIDE_PART.fullmatch(name):
                content = _PPTX_SLIDE_START.sub(rb"\g<0>" + _PPTX_SEPARATOR.format(separator).encode(), content, 1)
            elif format == "ODP" and name == "content.xml":
                content, slide_count = _ODP_SLIDE_START.subn(_ODP_SEPARATOR.format(separator).encode(), content)
            copy.writestr(name, content)
    if format == "PPTX":
        slide_lists = iter_elements(package, "ppt/presentation.xml", "sldIdLst")
        slide_count = next((len(slide_list) for slide_list in slide_lists), 0)
    if format == "PPTX" and not slide_count:
        return []
    _, *slides = re.split(f"(?m)^.*{separator}.*$", _convert_to_markdown(buffer.getvalue(), format))
    if len(slides) != slide_count:
        raise ValueError(f"only {len(slides)} of its {slide_count} slides can be read")
    return [slide.strip("\n") for slide in slides]


def _iter_docx_margins(package: zipfile.ZipFile) -> Iterator[str]:
    """Yield the page headers, page footers and comments, which anydoc omits."""
    for match in filter(None, map(_DOCX_MARGIN_PART.fullmatch, package.namelist())):
        for paragraph in iter_elements(package, match[0], "p"):
            runs = [element for element in paragraph.iter() if get_local_name(element.tag) in ("t", "tab", "br")]
            if text := "".join(element.text or " " for element in runs).strip():
                yield f"[{match[1]}] {text}"


def _iter_odt_margins(package: zipfile.ZipFile) -> Iterator[str]:
    """Yield the page headers, page footers and comments, which anydoc omits."""
    for part_name, element_names in (("styles.xml", _ODT_MARGIN_ELEMENTS), ("content.xml", ["annotation"])):
        if part_name in package.namelist() and element_names[0].encode() in package.read(part_name):
            for element in iter_elements(package, part_name, *element_names):
                kind = get_local_name(element.tag).partition("-")[0].replace("annotation", "comment")
                texts = (get_odf_text(paragraph).strip() for paragraph in element.iterfind(".//{*}p"))
                yield from (f"[{kind}] {text}" for text in texts if text)


def _iter_epub_metadata(package: zipfile.ZipFile) -> Iterator[str]:
    """Yield the authors and the other metadata that anydoc omits."""
    for part_name in package.namelist():
        if part_name.endswith(".opf"):
            for element in iter_elements(package, part_name, "creator", "publisher", "description"):
                if text := " ".join((element.text or "").split()):
                    yield f"[{get_local_name(element.tag)}] {text}"
