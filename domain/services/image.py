"""Reads images."""

from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..document_formats import detect_document_format
from ..errors import FileError, make_argument_error
from ..files.file_io import read_all
from ..files.images import (
    MIME_TYPES,
    RESIZE_ADVICE,
    SIGNATURE_BYTES,
    Crop,
    PreparedImage,
    detect_format,
    make_image_error,
    prepare_image,
)
from ..files.path_resolver import PathResolver
from ..limits import MAX_SOURCE_IMAGE_BYTES
from ..ports import FileReader, ImageCodec
from ..ports.documents import DocumentParser

__all__ = ["Crop", "ImageService"]

DEFAULT_RENDERED_DIMENSION = 2000

_IMAGE_ERROR_KINDS = ("invalid", "format_unsupported", "too_large", "too_many_pixels")


class ImageFile(NamedTuple):
    """A validated image."""

    path: str
    mime_type: str
    prepared: PreparedImage


class ImageService:
    """Reading takes no lock."""

    def __init__(self, resolver: PathResolver, images: ImageCodec, documents: DocumentParser) -> None:
        self._resolver = resolver
        self._images = images
        self._documents = documents

    def read_image(
        self, raw_path: str, max_bytes: int, max_dimension: int | None, crop: Crop | None, page_number: int
    ) -> ImageFile:
        """Read and validate an image. With `max_dimension` or `crop`, it is scaled to fit `max_bytes`."""
        with self._resolver.open_file(raw_path) as (path, reader):
            format = detect_format(reader.read(0, SIGNATURE_BYTES))
            format = format or detect_document_format(reader.read, lambda: reader.stat.size, path)
            if page_number > 1 and format != "PDF":
                raise make_argument_error("page applies only to a PDF. Omit it.")
            if format in ("PDF", "HEIC"):
                data = self._render_image(reader, format, page_number)
                max_dimension = max_dimension or DEFAULT_RENDERED_DIMENSION
            else:
                data = _read_image_file(reader, max_bytes, is_resizing=bool(max_dimension or crop))
            prepared = prepare_image(self._images, data, max_bytes, max_dimension, crop)
        return ImageFile(path, MIME_TYPES[prepared.image.format], prepared)

    def _render_image(self, reader: FileReader, format: str, page_number: int) -> bytes:
        try:
            return self._documents.render_image(reader, format, page_number, raise_if_cancelled)
        except FileError as error:
            if error.kind in _IMAGE_ERROR_KINDS:
                raise make_image_error(error.kind, error.message, format=format, **error.details) from None
            raise


def _read_image_file(reader: FileReader, max_bytes: int, *, is_resizing: bool) -> bytes:
    max_file_bytes = MAX_SOURCE_IMAGE_BYTES if is_resizing else max_bytes
    size = reader.stat.size
    if size > max_file_bytes:
        advice = "" if is_resizing else f" {RESIZE_ADVICE} to get a smaller image."
        message = f"The file has {size:,} bytes; the limit is {max_file_bytes:,}.{advice}"
        raise make_image_error("too_large", message, size=size, max_bytes=max_file_bytes)
    data = read_all(reader, max_file_bytes)
    if not data:
        raise make_image_error("empty", "The file is empty.")
    return data
