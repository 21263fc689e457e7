"""Detects image formats, and decides which images are returned and at what size. The image port decodes them."""

import re
from typing import Any, NamedTuple

from ..cancellation import raise_if_cancelled
from ..errors import ErrorKind, FileError
from ..limits import MAX_IMAGE_PIXELS
from ..ports import EncodedImage, ImageCodec, ImageHeader

MIME_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "WEBP": "image/webp"}
SIGNATURE_BYTES = 1024
RESIZE_ADVICE = "Call again with max_dimension=2000, or with crop,"

# With max_dimension or crop, a JPEG can exceed MAX_IMAGE_PIXELS, because it can be decoded at half its size.
MAX_DECODED_JPEG_PIXELS = 70_000_000
MAX_JPEG_PIXELS = 120_000_000
MAX_JPEG_SCANS = 100  # each scan takes a pass over the image, however short it is; encoders write about 10

_CONVERTIBLE_FORMATS = ("GIF", "BMP", "TIFF", "AVIF")
_JPEG_SEGMENT_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SEQUENTIAL_FRAME_MARKERS = (0xC0, 0xC1)
_JPEG_END_OF_IMAGE = 0xD9
_JPEG_START_OF_SCAN = 0xDA

_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|mif1(....){1,8}avif)",
    "HEIC": rb"....ftyp(hei[cx]|mif1)",
    "ICO": rb"\0\0\x01\0",
    "SVG": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<svg[\s>]",
}


class ImageSize(NamedTuple):
    """Dimensions in pixels."""

    width: int
    height: int


class Crop(NamedTuple):
    """A rectangle in the pixels of the image after its EXIF orientation is applied."""

    x: int
    y: int
    width: int
    height: int


class PreparedImage(NamedTuple):
    """The image to return, and the size of the one that it was made from."""

    image: EncodedImage
    original_size: ImageSize


class _JpegLayout(NamedTuple):
    size: ImageSize
    scan_count: int  # the number that a decoder would process


def make_image_error(kind: ErrorKind, message: str, **details: Any) -> FileError:
    """Return an error whose public code is its `kind` in uppercase."""
    return FileError(kind, message, code=kind.upper(), **details)


def detect_format(header: bytes) -> str | None:
    """Return the name of the image format whose signature starts `header`."""
    header = header[:SIGNATURE_BYTES]
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, header, re.DOTALL)), None)


def get_oriented_size(header: ImageHeader) -> ImageSize:
    """Return the size after the EXIF orientation is applied."""
    if header.swaps_dimensions:
        return ImageSize(header.height, header.width)
    return ImageSize(header.width, header.height)


def prepare_image(
    codec: ImageCodec, data: bytes, max_bytes: int, max_dimension: int | None, crop: Crop | None
) -> PreparedImage:
    """Validate the image file `data`. It is re-encoded only if `max_dimension` or `crop` requires that."""
    is_resizing = bool(max_dimension or crop)
    format = _detect_supported_format(data, is_resizing)
    max_resized_pixels = MAX_IMAGE_PIXELS
    if format == "JPEG":  # checked before the codec, which has a limit of its own and would report an invalid image
        layout = _read_jpeg_layout(data)
        # The decoder of a JPEG with several scans buffers the whole image, at any output size.
        max_resized_pixels = MAX_JPEG_PIXELS if layout.scan_count == 1 else MAX_DECODED_JPEG_PIXELS
        _check_pixel_count(layout.size, max_resized_pixels, is_resizing)
    try:
        header = codec.read_header(data, format)
        _check_pixel_count(ImageSize(header.width, header.height), max_resized_pixels, is_resizing)
        if header.animated and not is_resizing:
            message = f"The image is animated. {RESIZE_ADVICE} to get its first frame."
            raise make_image_error("animated_unsupported", message, format=format)
        raise_if_cancelled()
        size = get_oriented_size(header)
        fits_dimension = max_dimension is None or (max(size) <= max_dimension and not header.has_exif_orientation)
        pixel_count = size.width * size.height
        is_returnable = format in MIME_TYPES and not header.animated and pixel_count <= MAX_IMAGE_PIXELS
        if crop is None and fits_dimension and is_returnable and len(data) <= max_bytes:
            codec.verify_image(data, format)
            stored_size = ImageSize(header.width, header.height)
            return PreparedImage(EncodedImage(data, format, *stored_size), stored_size)
        region = _clip_crop(crop, size) if crop else Crop(0, 0, *size)
        box = (region.x, region.y, region.x + region.width, region.y + region.height)
        max_scale = 0.5 if pixel_count > MAX_DECODED_JPEG_PIXELS else 1
        image = codec.render_image(data, format, box, _scale_to_fit(region, max_dimension, max_scale), max_bytes)
    except ValueError as error:
        raise _make_invalid_image_error(str(error)) from None
    if image is None:
        message = f"No image fits in max_bytes ({max_bytes}). Pass a larger value."
        raise make_image_error("too_large", message, size=len(data), max_bytes=max_bytes)
    return PreparedImage(image, size)


def _detect_supported_format(header: bytes, is_resizing: bool) -> str:
    format = detect_format(header)
    if format is None:
        raise _make_invalid_image_error("it has no known image signature")
    if format in MIME_TYPES or (is_resizing and format in _CONVERTIBLE_FORMATS):
        return format
    if format in _CONVERTIBLE_FORMATS:
        advice = f"{RESIZE_ADVICE} to convert it."
    elif format == "SVG":
        advice = "Read it with read_file."
    else:
        advice = "These tools cannot convert it: ask for a PNG or JPEG copy."
    message = f"The format is {format}, not PNG, JPEG or WebP. {advice}"
    raise make_image_error("format_unsupported", message, format=format)


def _read_jpeg_layout(data: bytes) -> _JpegLayout:
    """Walk the segments of a JPEG, and raise if it has more than MAX_JPEG_SCANS scans."""
    size = ImageSize(0, 0)
    scan_count = 0
    offset = 0
    sequential_component_count = None
    while (match := _JPEG_SEGMENT_MARKER.search(data, offset)) and match[0][1] != _JPEG_END_OF_IMAGE:
        raise_if_cancelled()
        marker = match[0][1]
        segment = data[match.end() : match.end() + 8]
        if marker in _JPEG_FRAME_MARKERS and not scan_count:
            size = ImageSize(int.from_bytes(segment[5:7], "big"), int.from_bytes(segment[3:5], "big"))
            sequential_component_count = segment[7:8] if marker in _JPEG_SEQUENTIAL_FRAME_MARKERS else None
        elif marker == _JPEG_START_OF_SCAN:
            scan_count += 1
            if scan_count == 1 and segment[2:3] == sequential_component_count:
                break  # this scan is the whole image
            if scan_count > MAX_JPEG_SCANS:
                raise _make_invalid_image_error(f"it has more than {MAX_JPEG_SCANS} scans")
        offset = match.end() + int.from_bytes(segment[:2], "big")
    return _JpegLayout(size, scan_count)


def _check_pixel_count(size: ImageSize, max_resized_pixels: int, is_resizing: bool) -> None:
    pixel_count = size.width * size.height
    max_pixels = max_resized_pixels if is_resizing else MAX_IMAGE_PIXELS
    if pixel_count > max_pixels:
        advice = f" {RESIZE_ADVICE} to get a smaller image." if pixel_count <= max_resized_pixels else ""
        raise make_image_error(
            "too_many_pixels",
            f"The image has {size.width}x{size.height} pixels; the limit is {max_pixels:,}.{advice}",
            width=size.width,
            height=size.height,
            pixels=pixel_count,
            max_pixels=max_pixels,
        )


def _clip_crop(crop: Crop, size: ImageSize) -> Crop:
    if crop.x >= size.width or crop.y >= size.height:
        message = f"crop starts outside the image, which is {size.width}x{size.height}."
        raise make_image_error("invalid_argument", message, width=size.width, height=size.height)
    return Crop(crop.x, crop.y, min(crop.width, size.width - crop.x), min(crop.height, size.height - crop.y))


def _scale_to_fit(region: Crop, max_dimension: int | None, max_scale: float) -> ImageSize:
    scale = min(max_scale, max_dimension / max(region.width, region.height)) if max_dimension else max_scale
    return ImageSize(max(1, round(region.width * scale)), max(1, round(region.height * scale)))


def _make_invalid_image_error(reason: str) -> FileError:
    return make_image_error("invalid", f"The file is not a complete, valid image: {reason}.", reason=reason)
