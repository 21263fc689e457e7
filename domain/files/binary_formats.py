"""Recognizes text that would replace a document or a raster image, or would be saved under the name of one."""

from ..text.encoding import is_binary
from .images import SIGNATURE_BYTES, detect_format

_IMAGE = "a raster image"
_PDF = "a PDF document"
_ZIP = "a ZIP-based document or archive"
_OLE = "a binary Office document"

_FORMAT_BY_SIGNATURE = {b"%PDF-": _PDF, b"PK\x03\x04": _ZIP, b"PK\x05\x06": _ZIP, b"\xd0\xcf\x11\xe0": _OLE}
# `.doc` and `.xls` are absent, because Office opens HTML, RTF and CSV under those names.
_FORMAT_BY_SUFFIX = {
    "pdf": _PDF,
    **dict.fromkeys(["docx", "docm", "xlsx", "xlsm", "pptx", "pptm", "odt", "ods", "odp", "epub"], _ZIP),
    **dict.fromkeys(["png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "avif", "heic", "ico"], _IMAGE),
}
_GIT_LFS_POINTER = b"version https://git-lfs."


def find_violated_format(suffix: str, old_header: bytes, new_header: bytes) -> str | None:
    """Return the description of the format that a file has, or that its name promises, if the new content lacks it."""
    named_format = _FORMAT_BY_SUFFIX.get(suffix)
    old_format = _detect_binary_format(old_header)
    if old_format and (named_format or is_binary(old_header) or old_format == _PDF):
        expected_format = old_format
    elif named_format and new_header and (not old_header or is_binary(old_header)):
        expected_format = named_format
    else:
        return None
    is_valid = _detect_binary_format(new_header) == expected_format or new_header.startswith(_GIT_LFS_POINTER)
    return None if is_valid else expected_format


def _detect_binary_format(header: bytes) -> str | None:
    if detect_format(header[:SIGNATURE_BYTES]) not in (None, "SVG"):
        return _IMAGE
    return next((name for signature, name in _FORMAT_BY_SIGNATURE.items() if header.startswith(signature)), None)
