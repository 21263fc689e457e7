"""The zip packages of XML parts that Office Open XML and OpenDocument files are."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from ...domain.errors import make_limit_error
from ...domain.limits import MIB
from .parsed_document import make_encrypted_error

MAX_PACKAGE_XML_BYTES = 512 * MIB

XML_PART_SUFFIXES = (".xml", ".rels", ".xhtml", ".html")

_ODF_MANIFEST = "META-INF/manifest.xml"
_MAX_REPEATED_SPACES = 100


def open_package(data: bytes) -> zipfile.ZipFile:
    """Open a package that is neither encrypted nor a decompression bomb. No part can exceed its declared size."""
    package = zipfile.ZipFile(io.BytesIO(data))
    xml_bytes = sum(info.file_size for info in package.infolist() if info.filename.endswith(XML_PART_SUFFIXES))
    if xml_bytes > MAX_PACKAGE_XML_BYTES:
        raise make_limit_error("The document's decompressed size in bytes", xml_bytes, MAX_PACKAGE_XML_BYTES)
    if _ODF_MANIFEST in package.namelist() and b":encryption-data" in package.read(_ODF_MANIFEST):
        raise make_encrypted_error()
    return package


def get_local_name(qualified_name: str) -> str:
    """Return the name of an element or an attribute without its namespace, which differs between format versions."""
    return qualified_name.rpartition("}")[2]


def get_attribute(element: Element, local_name: str, default: str = "") -> str:
    """Return the value of the attribute `local_name`, in any namespace."""
    return next((value for name, value in element.items() if get_local_name(name) == local_name), default)


def iter_elements(package: zipfile.ZipFile, part_name: str, *local_names: str) -> Iterator[Element]:
    """Yield each complete element that has one of `local_names`, and then free its content."""
    suffixes = tuple("}" + name for name in local_names)
    with package.open(part_name) as part:
        for _, element in iterparse(part):
            if element.tag.endswith(suffixes):
                yield element
                element.clear()


def get_odf_text(element: Element) -> str:
    """Return the text of an OpenDocument paragraph."""
    name = get_local_name(element.tag)
    if name == "s":
        return " " * min(int(get_attribute(element, "c", "1")), _MAX_REPEATED_SPACES)
    if name in ("tab", "line-break"):
        return "\t" if name == "tab" else "\n"
    return (element.text or "") + "".join(get_odf_text(child) + (child.tail or "") for child in element)
