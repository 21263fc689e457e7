"""The read_image tool."""

import os
from collections.abc import Sequence
from typing import Annotated

from ...domain.limits import MAX_IMAGE_BYTES
from ...domain.services.image import Crop, ImageService
from ..error_formats import raise_image_error
from ..operation import operation
from ..parameters import (
    OPTIONAL_ORDINAL,
    POSITIVE_INTEGER,
    Parameter,
    ParameterType,
    PathArgument,
    decode_json_argument,
    make_integer_type,
    make_value_error,
    parse_integer,
)
from ..results import ImageInfo, ImageResult

_MIN_CROP = Crop(x=0, y=0, width=1, height=1)


def _parse_crop(name: str, value: object) -> Crop:
    value = decode_json_argument(name, value)
    if isinstance(value, dict) and set(value) == set(Crop._fields):
        value = [value[field] for field in Crop._fields]
    if not isinstance(value, list | tuple) or len(value) != len(Crop._fields):
        raise make_value_error(name, "[x, y, width, height]", value)
    return Crop(*map(parse_integer, (f"{name}'s {field}" for field in Crop._fields), value, _MIN_CROP))


_CROP = ParameterType({"type": "array", "items": {"type": "integer"}, "minItems": 4, "maxItems": 4}, _parse_crop)


@operation(ImageService, effect="read_only", error_format=raise_image_error)
def read_image(
    images: ImageService,
    path: PathArgument,
    max_bytes: Annotated[int, Parameter(type=make_integer_type(1, MAX_IMAGE_BYTES))] = MAX_IMAGE_BYTES,
    *,
    max_dimension: Annotated[
        int | None, Parameter("Scale the longer side down to this many pixels", POSITIVE_INTEGER)
    ] = None,
    crop: Annotated[Sequence[int] | None, Parameter("[x, y, width, height] in the original's pixels", _CROP)] = None,
    page: Annotated[int | None, Parameter("Of a PDF", OPTIONAL_ORDINAL)] = None,
) -> ImageResult:
    """Return a PNG, JPEG or still WebP image unchanged, or render a PDF page or HEIC. With max_dimension or crop,
    it is rotated by its EXIF data and scaled to fit max_bytes, and can also be a larger file, GIF, BMP, TIFF, AVIF or
    animation (its first frame)."""
    file = images.read_image(os.fspath(path), max_bytes, max_dimension, Crop(*crop) if crop else None, page or 1)
    image, original_size = file.prepared
    info = ImageInfo(
        data=image.data,
        mime_type=file.mime_type,
        format=image.format,
        width=image.width,
        height=image.height,
        size=len(image.data),
        animated=False,
        original_width=original_size.width,
        original_height=original_size.height,
    )
    return ImageResult(file.path, info)
