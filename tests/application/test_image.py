"""read_image: format detection, validation, scaling and cropping."""

import io
import pickle
import random
import struct
import zlib

import pytest
from PIL import Image, ImageChops, ImageOps

from mcp_server_fs.core import ImageReadError
from mcp_server_fs.testing import memory_service
from tests.support.images import encode_image, make_image, make_noise_image
from tests.support.results import assert_success

SUPPORTED_FORMATS = ["PNG", "JPEG", "WEBP"]
CONVERTIBLE_FORMATS = ["GIF", "BMP", "TIFF", "AVIF"]
EXIF_ORIENTATION_TAG = 0x0112


def read_image_info(data, *args, **kwargs):
    """Return the ImageInfo of a file with data. Its extension is wrong, so the format must be detected from data."""
    return memory_service({"f.txt": data}).read_image("f.txt", *args, **kwargs).info


def capture_image_error(data, *args, **kwargs):
    with pytest.raises(ImageReadError) as exception_info:
        read_image_info(data, *args, **kwargs)
    return exception_info.value


def make_two_frame_image(image_format):
    return make_image(image_format, save_all=True, append_images=[Image.new("RGB", (40, 20), "blue")])


def make_png_chunk(chunk_type, data):
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))


def make_grayscale_png(width, height, scanlines, dropped_byte_count=0):
    """Return a PNG with valid checksums, whose compressed scanlines lack their last dropped_byte_count bytes."""
    compressed = zlib.compress(scanlines)
    return (
        b"\x89PNG\r\n\x1a\n"
        + make_png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        + make_png_chunk(b"IDAT", compressed[: len(compressed) - dropped_byte_count])
        + make_png_chunk(b"IEND", b"")
    )


def make_png_with_truncated_pixels():
    scanlines = b"".join(b"\0" + random.Random(row_index).randbytes(99) for row_index in range(99))
    return make_grayscale_png(99, 99, scanlines, dropped_byte_count=500)


@pytest.mark.parametrize(
    ("data", "expected_format"),
    [
        *(pytest.param(make_image(name), name, id=name) for name in SUPPORTED_FORMATS),
        pytest.param(make_two_frame_image("MPO"), "JPEG", id="MPO"),
    ],
)
def test_read_image_detects_format_from_content_and_returns_original_bytes(data, expected_format):
    assert read_image_info(data)._asdict() == {
        "data": data,
        "mime_type": f"image/{expected_format.lower()}",
        "format": expected_format,
        "width": 40,
        "height": 20,
        "size": len(data),
        "animated": False,
        "original_width": 40,
        "original_height": 20,
    }


@pytest.mark.parametrize(
    ("data", "expected_code", "expected_details"),
    [
        pytest.param(b"", "IMAGE_EMPTY", {}, id="empty"),
        pytest.param(b"hello", "IMAGE_INVALID", {}, id="text"),
        *(
            pytest.param(make_image(name), "IMAGE_FORMAT_UNSUPPORTED", {"format": name}, id=name)
            for name in ("GIF", "BMP", "TIFF")
        ),
        pytest.param(
            b'<?xml version="1.0"?>\n<svg xmlns="x"/>', "IMAGE_FORMAT_UNSUPPORTED", {"format": "SVG"}, id="SVG"
        ),
        *(
            pytest.param(
                make_two_frame_image(name), "IMAGE_ANIMATED_UNSUPPORTED", {"format": name}, id=f"animated {name}"
            )
            for name in ("PNG", "WEBP")
        ),
        *(
            pytest.param(make_noise_image(name, 99)[:-300], "IMAGE_INVALID", {}, id=f"truncated {name}")
            for name in SUPPORTED_FORMATS
        ),
        pytest.param(make_image("PNG")[:-12], "IMAGE_INVALID", {}, id="missing IEND chunk"),
        pytest.param(make_grayscale_png(2, 2, b"\0ab\x09cd"), "IMAGE_INVALID", {}, id="invalid filter type"),
        pytest.param(make_png_with_truncated_pixels(), "IMAGE_INVALID", {}, id="truncated pixel data"),
        pytest.param(
            make_grayscale_png(50_000, 50_000, b""),
            "IMAGE_TOO_MANY_PIXELS",
            {"width": 50_000, "pixels": 25 * 10**8, "max_pixels": 4 * 10**7},
            id="decompression bomb",
        ),
    ],
)
def test_read_image_raises_picklable_error_for_invalid_content(data, expected_code, expected_details):
    error = pickle.loads(pickle.dumps(capture_image_error(data)))
    assert error.code == expected_code
    assert error.details["path"] == "/f.txt"
    assert expected_details.items() <= error.details.items()
    assert ("reason" in error.details) == (expected_code == "IMAGE_INVALID")


@pytest.mark.parametrize(
    ("path", "expected_code"),
    [("missing", "IMAGE_NOT_FOUND"), ("/", "IMAGE_NOT_A_FILE"), ("unreadable", "IMAGE_READ_ERROR")],
)
def test_read_image_raises_error_when_path_is_not_readable_file(path, expected_code):
    service = memory_service({"unreadable": "x"})
    service.fs.deny("unreadable")
    with pytest.raises(ImageReadError) as exception_info:
        service.read_image(path)
    assert exception_info.value.code == expected_code
    assert exception_info.value.details["path"] == "/" + path.strip("/")


@pytest.mark.parametrize("max_bytes", [0, 5242881, "many"])
def test_read_image_rejects_invalid_max_bytes(max_bytes):
    error = capture_image_error(make_image("PNG"), max_bytes)
    assert error.code == "IMAGE_INVALID_ARGUMENT"
    assert error.details["max_bytes"] == max_bytes
    assert error.details["hard_max_bytes"] == 5242880


@pytest.mark.parametrize("image_format", SUPPORTED_FORMATS)
def test_read_image_over_max_bytes_fails_and_succeeds_with_suggested_max_dimension(image_format):
    data = make_noise_image(image_format, 400)
    error = capture_image_error(data, max_bytes=20_000)
    assert error.code == "IMAGE_TOO_LARGE"
    assert error.details["size"] == len(data)
    assert "max_dimension" in error.message
    assert "crop" in error.message

    info = read_image_info(data, max_bytes=20_000, max_dimension=300)
    assert info.size == len(info.data) <= 20_000
    assert Image.open(io.BytesIO(info.data)).size == (info.width, info.height)
    assert max(info.width, info.height) <= 300
    assert (info.original_width, info.original_height) == (400, 400)


@pytest.mark.parametrize("image_format", SUPPORTED_FORMATS)
def test_read_image_applies_exif_orientation_before_crop(image_format):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6  # A clockwise quarter turn, which moves the red left half to the top.
    data = make_image(image_format, exif=exif)
    info = read_image_info(data, max_dimension=100)
    assert (info.width, info.height) == (20, 40)
    assert (info.original_width, info.original_height) == (20, 40)

    cropped_image = Image.open(io.BytesIO(read_image_info(data, crop=[0, 0, 99, 10]).data))
    assert cropped_image.size == (20, 10)
    assert cropped_image.getchannel("R").getpixel((15, 5)) > 200
    assert cropped_image.getexif().get(EXIF_ORIENTATION_TAG) is None
    assert assert_success(memory_service({"f": data}).get_file_info("f"))["height"] == 40


@pytest.mark.parametrize("color_mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_read_image_scales_png_of_any_color_mode(color_mode):
    buffer = io.BytesIO()
    Image.new(color_mode, (40, 20)).save(buffer, "PNG")
    info = read_image_info(buffer.getvalue(), max_dimension=10)
    assert info.format == "PNG"
    assert (info.width, info.height) == (10, 5)


def test_read_image_does_not_upscale_to_max_dimension():
    assert read_image_info(make_image("PNG"), max_dimension=999).data == make_image("PNG")


@pytest.mark.parametrize("crop", [[40, 0, 1, 1], [0, 0, 0, 1], [-1, 0, 1, 1], [1, 2], "middle"])
def test_read_image_rejects_invalid_crop(crop):
    assert capture_image_error(make_image("PNG"), crop=crop).code == "IMAGE_INVALID_ARGUMENT"


def decode_image(info):
    return Image.open(io.BytesIO(info.data)).convert("RGB")


@pytest.mark.parametrize(
    "data",
    [
        *(pytest.param(make_image(name), id=name) for name in CONVERTIBLE_FORMATS),
        *(
            pytest.param(make_two_frame_image(name), id=f"two-frame {name}")
            for name in ("PNG", "WEBP", "GIF", "TIFF", "AVIF")
        ),
    ],
)
@pytest.mark.parametrize("arguments", [{"max_dimension": 2000}, {"crop": [0, 0, 40, 20]}])
def test_read_image_converts_first_frame_with_suggested_arguments(data, arguments):
    assert "max_dimension=2000" in capture_image_error(data).message
    info = read_image_info(data, **arguments)
    assert info.mime_type == "image/png"
    assert not Image.open(io.BytesIO(info.data)).is_animated
    assert decode_image(info).getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=10)


@pytest.mark.parametrize(
    ("color_mode", "white"), [("I;16", 65535), ("I;16B", 65535), ("I", 10**6), ("F", 1.0), ("CMYK", (0, 0, 0, 0))]
)
def test_read_image_keeps_contrast_of_tiff_in_any_color_mode(color_mode, white):
    image = Image.new(color_mode, (2, 1), (0, 0, 0, 255) if color_mode == "CMYK" else 0)
    image.putpixel((1, 0), white)
    result = decode_image(read_image_info(encode_image(image, "TIFF"), max_dimension=10))
    assert result.getpixel((0, 0)) == (0, 0, 0)
    assert min(result.getpixel((1, 0))) >= 254


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_image_crop_equals_crop_of_upright_image(image_format, orientation):
    image = Image.frombytes("RGB", (30, 20), random.Random(0).randbytes(1800))
    image.getexif()[EXIF_ORIENTATION_TAG] = orientation
    data = encode_image(image, image_format, exif=image.getexif())
    expected = ImageOps.exif_transpose(image).crop((2, 3, 9, 14))
    actual = decode_image(read_image_info(data, crop=[2, 3, 7, 11]))
    assert actual.size == expected.size
    assert ImageChops.difference(actual, expected).getbbox() is None


def test_read_image_crop_of_tall_jpeg_does_not_drift():
    image = Image.new("L", (801, 16001))
    image.paste(255, (0, 15000, 801, 16001))
    info = read_image_info(encode_image(image, "JPEG"), crop=[0, 14600, 800, 800], max_dimension=80)
    assert decode_image(info).convert("L").point(lambda value: value > 127).getbbox() == (0, 40, 80, 80)


@pytest.mark.parametrize("image_format", SUPPORTED_FORMATS)
@pytest.mark.parametrize(
    ("exif", "expected_size"),
    [
        pytest.param(b"not TIFF data", (10, 5), id="wrong header"),
        pytest.param(b"II*\0\x08\0", (10, 5), id="truncated"),
        pytest.param(
            b"II*\0" + struct.pack("<IH HHII HHI4s I", 8, 2, EXIF_ORIENTATION_TAG, 3, 1, 6, 0x011A, 2, 3, b"72", 0),
            (5, 10),
            id="resolution as text",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_read_image_accepts_malformed_exif_data(image_format, exif, expected_size):
    data = make_image(image_format, exif=b"Exif\0\0" + exif)
    assert read_image_info(data).data == data
    assert decode_image(read_image_info(data, max_dimension=10)).size == expected_size


@pytest.mark.parametrize(("size", "expected_crop_width"), [((8000, 6000), 100), ((12000, 9000), 50)])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_read_image_scales_jpeg_over_pixel_limit_with_suggested_arguments(size, expected_crop_width):
    data = encode_image(Image.new("L", size), "JPEG")
    error = capture_image_error(data)
    assert error.code == "IMAGE_TOO_MANY_PIXELS"
    assert "max_dimension=2000" in error.message
    assert decode_image(read_image_info(data, max_dimension=400)).size == (400, 300)
    assert read_image_info(data, crop=[0, 0, 100, 100]).width == expected_crop_width


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(make_grayscale_png(8000, 6000, b""), id="PNG"),
        pytest.param(
            make_image("JPEG").replace(struct.pack(">BHH", 8, 20, 40), struct.pack(">BHH", 8, 50000, 50000)), id="JPEG"
        ),
    ],
)
def test_read_image_over_every_pixel_limit_does_not_suggest_max_dimension(data):
    error = capture_image_error(data, max_dimension=2000)
    assert error.code == "IMAGE_TOO_MANY_PIXELS"
    assert "max_dimension" not in error.message


@pytest.mark.parametrize("arguments", [{}, {"max_dimension": 10}])
def test_read_image_rejects_jpeg_with_too_many_scans(arguments):
    start_of_scan = b"\xff\xda"
    data = make_image("JPEG", progressive=True, comment=start_of_scan * 200)
    assert read_image_info(data, **arguments).format == "JPEG"
    last_scan = data[data.rindex(start_of_scan) : -2]
    error = capture_image_error(data[:-2] + last_scan * 3000 + data[-2:], **arguments)
    assert error.code == "IMAGE_INVALID"
    assert "100 scans" in error.message
