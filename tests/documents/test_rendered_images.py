"""read_image on PDF pages and HEIC photos."""

import io

import pytest
from PIL import Image

from mcp_server_fs.core import ImageReadError
from mcp_server_fs.testing import memory_service
from tests.support.documents import make_pdf, read_sample, read_samples
from tests.support.images import make_image


@pytest.fixture(scope="module")
def service():
    """One service, so that the tests share its worker process."""
    files = {"two.pdf": make_pdf("text", ""), "half.pdf": read_sample("invoice.pdf")[:5000], "a.png": make_image("PNG")}
    return memory_service(read_samples() | files)


def decode_image(result):
    return Image.open(io.BytesIO(result.info.data)).convert("RGB")


def test_read_image_renders_requested_pdf_page_at_150_dpi(service):
    first_page = decode_image(service.read_image("two.pdf"))
    assert first_page.size == (600, 300)
    assert first_page.convert("L").getextrema()[0] < 50
    assert decode_image(service.read_image("two.pdf", page=2)).convert("L").getextrema() == (255, 255)


def test_read_image_crops_and_scales_pdf_page(service):
    assert decode_image(service.read_image("two.pdf", crop=[0, 0, 200, 100], max_dimension=50)).size == (50, 25)
    assert service.read_image("invoice.pdf", max_bytes=5000).info.size <= 5000


def test_read_image_converts_heic_to_upright_jpeg(service):
    pytest.importorskip("pi_heif")
    result = service.read_image("photo.heic")
    image = decode_image(result)
    assert result.info.format == "JPEG"
    assert image.size == (32, 64)
    assert image.getpixel((16, 8))[0] > 200 > image.getpixel((16, 56))[0]


@pytest.mark.parametrize(
    ("name", "page", "expected_code", "expected_message"),
    [
        ("two.pdf", 3, "IMAGE_INVALID_ARGUMENT", "the last page is 2"),
        ("a.png", 2, "IMAGE_INVALID_ARGUMENT", "only to a PDF"),
        ("half.pdf", 1, "IMAGE_INVALID", "damaged"),
        ("encrypted.pdf", 1, "IMAGE_FORMAT_UNSUPPORTED", "encrypted"),
    ],
)
def test_read_image_rejects_page_that_cannot_be_rendered(service, name, page, expected_code, expected_message):
    with pytest.raises(ImageReadError, match=expected_message) as caught:
        service.read_image(name, page=page)
    assert caught.value.code == expected_code
