"""The image port over Pillow, which is imported on first use."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from ..domain.ports import EncodedImage, ImageHeader

if TYPE_CHECKING:
    from PIL.Image import Image

_EXIF_ORIENTATION_TAG = 0x0112
_JPEG_QUALITY = 88
_MODES_WITH_OTHER_PROFILE = ("CMYK", "LAB", "LA")  # their color profile does not describe the converted image
_PLUGIN_NAMES = {name.upper(): name for name in ("Png", "Jpeg", "WebP", "Gif", "Bmp", "Tiff", "Avif")}


class _Orientation(NamedTuple):
    """The steps that turn the stored image upright, in order."""

    transposes: bool
    flips_horizontally: bool
    flips_vertically: bool


class PillowImageCodec:
    """Implements ImageCodec."""

    def read_header(self, data: bytes, format: str) -> ImageHeader:
        with _open_image(data, format) as image:
            orientation = _read_orientation(image)
            animated = getattr(image, "is_animated", False)
            return ImageHeader(*image.size, animated, any(orientation), orientation.transposes)

    def verify_image(self, data: bytes, format: str) -> None:
        with _open_image(data, format) as image:
            image.draft("L", (1, 1))  # a JPEG's whole stream is still decoded, but into an eighth of the size
            image.load()
        if format == "PNG":  # decoding stops at the last pixel, and verifies no checksum
            with _open_image(data, format) as image:
                image.verify()

    def render_image(
        self, data: bytes, format: str, box: tuple[int, int, int, int], size: tuple[int, int], max_bytes: int
    ) -> EncodedImage | None:
        from PIL import Image

        with _open_image(data, format) as source:
            orientation = _read_orientation(source)
            stored_box = _map_box_to_stored(box, source.size, orientation)
            scale = max(size[0], size[1]) / max(box[2] - box[0], box[3] - box[1])
            draft_scale = _reduce_decoded_size(source, scale)
            left, top, right, bottom = (edge * draft_scale for edge in stored_box)
            image = _convert_to_8_bit(source)
            profile = None if source.mode in _MODES_WITH_OTHER_PROFILE else source.info.get("icc_profile")
            while True:
                stored_size = (size[1], size[0]) if orientation.transposes else size
                scaled = image.resize(stored_size, Image.Resampling.LANCZOS, (left, top, right, bottom), reducing_gap=3)
                scaled = _apply_orientation(scaled, orientation)
                scaled.info = {"icc_profile": profile} if profile else {}  # other metadata can repeat the orientation
                # Text stays sharp in a PNG, so a screenshot becomes a JPEG only if a PNG is too large.
                for output_format in ("JPEG",) if format == "JPEG" else ("PNG", "JPEG"):
                    encoded = _encode_image(scaled, output_format)
                    if len(encoded) <= max_bytes:
                        return EncodedImage(encoded, output_format, *size)
                if size == (1, 1):
                    return None
                factor = 0.9 * (max_bytes / len(encoded)) ** 0.5
                size = max(1, int(size[0] * factor)), max(1, int(size[1] * factor))


@contextmanager
def _open_image(data: bytes, format: str) -> Iterator["Image"]:
    """Use the format's own class: `Image.open` would try other decoders, and apply a global size limit."""
    name = _PLUGIN_NAMES[format]
    decoder: Callable[[io.BytesIO], Image] = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    try:
        with decoder(io.BytesIO(data)) as image:
            yield image
    except MemoryError:
        raise
    except Exception as error:  # Pillow raises many exception types for invalid data
        raise ValueError(str(error) or type(error).__name__) from error


def _read_orientation(image: "Image") -> _Orientation:
    """Read the EXIF orientation without decoding a pixel. A TIFF has none here, because its decoder applies it."""
    value = None
    if "exif" in image.info:
        with suppress(Exception):  # unreadable EXIF data leaves the pixels valid
            value = image.getexif().get(_EXIF_ORIENTATION_TAG)
    return _Orientation(value in (5, 6, 7, 8), value in (2, 3, 6, 7), value in (3, 4, 7, 8))


def _apply_orientation(image: "Image", orientation: _Orientation) -> "Image":
    from PIL.Image import Transpose

    methods = (Transpose.TRANSPOSE, Transpose.FLIP_LEFT_RIGHT, Transpose.FLIP_TOP_BOTTOM)
    for method, is_needed in zip(methods, orientation, strict=True):
        if is_needed:
            image = image.transpose(method)
    return image


def _map_box_to_stored(
    box: tuple[int, int, int, int], stored_size: tuple[int, int], orientation: _Orientation
) -> tuple[int, int, int, int]:
    """Convert `box` from the coordinates of the upright image to those of the stored one."""
    left, top, right, bottom = box
    width, height = stored_size[::-1] if orientation.transposes else stored_size
    x_range = (width - right, width - left) if orientation.flips_horizontally else (left, right)
    y_range = (height - bottom, height - top) if orientation.flips_vertically else (top, bottom)
    columns, rows = (y_range, x_range) if orientation.transposes else (x_range, y_range)
    return columns[0], rows[0], columns[1], rows[1]


def _reduce_decoded_size(image: "Image", min_scale: float) -> float:
    """Make a JPEG decode at the smallest scale that is at least `min_scale`, and return that scale."""
    width, height = image.size
    draft = image.draft(None, (max(1, math.floor(width * min_scale)), max(1, math.floor(height * min_scale))))
    # The new size is rounded up, so only the returned box gives the exact scale.
    return draft[1][2] / width if draft else 1


def _convert_to_8_bit(image: "Image") -> "Image":
    """Return `image` in mode L, RGB or RGBA."""
    if image.mode.startswith("I;16"):  # a plain conversion would clip it to white
        return image.convert("I").point(lambda value: value / 256).convert("L")
    if image.mode in ("I", "F"):  # these have no standard range
        minimum, maximum = cast(tuple[float, float], image.getextrema())
        factor = 255 / ((maximum - minimum) or 1)
        return image.point(lambda value: (value - minimum) * factor).convert("L")
    opaque_mode = "L" if image.mode in ("1", "L") else "RGB"
    mode = "RGBA" if image.has_transparency_data else opaque_mode
    return image if image.mode == mode else image.convert(mode)


def _encode_image(image: "Image", format: str) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    if format == "PNG":
        image.save(buffer, format, compress_level=3)
    else:
        profile = image.info.get("icc_profile")
        if image.mode == "RGBA":
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
        image.save(buffer, format, quality=_JPEG_QUALITY, icc_profile=profile)
    return buffer.getvalue()
