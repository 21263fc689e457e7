"""Encoded test images."""

import io
import random

from PIL import Image


def encode_image(image, image_format, **save_options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **save_options)
    return buffer.getvalue()


def make_image(image_format, **save_options):
    """Return a 40 by 20 pixel image whose left half is red and whose right half is black."""
    image = Image.new("RGB", (40, 20))
    image.paste("red", (0, 0, 20, 20))
    return encode_image(image, image_format, **save_options)


def make_noise_image(image_format, side_length):
    """Return a square image of seeded random pixels, which compresses poorly."""
    pixels = random.Random(0).randbytes(3 * side_length * side_length)
    return encode_image(Image.frombytes("RGB", (side_length, side_length), pixels), image_format)
