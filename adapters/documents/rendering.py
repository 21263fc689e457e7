"""The worker's task that converts a PDF page or a HEIC photo to an image that the image port can decode."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import IO

from PIL.Image import Image

from ...domain.errors import FileError, make_argument_error
from .parsed_document import read_document_bytes

PAGE_DOTS_PER_INCH = 150
MAX_PAGE_DIMENSION = 5000
MAX_HEIC_PIXELS = 70_000_000

_POINTS_PER_INCH = 72


def render_image(file: IO[bytes], format: str, page_number: int) -> Iterator[bytes]:
    """Yield one image."""
    data = read_document_bytes(file)
    yield _render_page(data, page_number) if format == "PDF" else _convert_heic(data)


def _render_page(data: bytes, page_number: int) -> bytes:
    from .pdf import load_page, open_pdf

    with closing(open_pdf(data)) as document:
        page_count = len(document)
        if page_number > page_count:
            raise make_argument_error(f"page is {page_number}, but the last page is {page_count}.")
        page = load_page(document, page_number - 1)
        scale = min(PAGE_DOTS_PER_INCH / _POINTS_PER_INCH, MAX_PAGE_DIMENSION / max(page.get_size()))
        return _encode_image(page.render(scale=scale).to_pil(), "PNG", compress_level=3)


def _convert_heic(data: bytes) -> bytes:
    import pi_heif

    photo = pi_heif.open_heif(io.BytesIO(data))
    width, height = photo.size
    if width * height > MAX_HEIC_PIXELS:
        raise FileError("too_many_pixels", f"The image has {width}x{height} pixels; the limit is {MAX_HEIC_PIXELS:,}.")
    image = photo.to_pillow()  # the decoder has applied the orientation
    format = "PNG" if photo.has_alpha else "JPEG"
    return _encode_image(image, format, quality=92, icc_profile=photo.info.get("icc_profile"))


def _encode_image(image: Image, format: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
