"""The image port."""

from typing import NamedTuple, Protocol


class ImageHeader(NamedTuple):
    """What is known of an image without decoding its pixels."""

    width: int
    height: int
    animated: bool
    has_exif_orientation: bool
    swaps_dimensions: bool  # whether the orientation exchanges width and height


class EncodedImage(NamedTuple):
    """An image file in memory."""

    data: bytes
    format: str
    width: int
    height: int


class ImageCodec(Protocol):
    """Decodes and encodes images. Data that does not decode is a ValueError.

    `format` is PNG, JPEG, WEBP, GIF, BMP, TIFF or AVIF. Only the first frame of an animation is decoded.
    """

    def read_header(self, data: bytes, format: str) -> ImageHeader:
        """Parse the header, and decode no pixels."""

    def verify_image(self, data: bytes, format: str) -> None:
        """Check that the whole image decodes."""

    def render_image(
        self, data: bytes, format: str, box: tuple[int, int, int, int], size: tuple[int, int], max_bytes: int
    ) -> EncodedImage | None:
        """Apply the EXIF orientation, and scale `box` to `size`, or smaller if `max_bytes` requires it.

        `box` is (left, top, right, bottom). Return None if no image fits in `max_bytes`.
        """
