"""The encodings that represent arbitrary bytes as text."""

import base64
from collections.abc import Callable
from typing import NamedTuple

from ..errors import make_argument_error

BYTE_CODEC = "latin-1"  # decodes each byte to one character


class BinaryEncoding(NamedTuple):
    """Writes each group of `group_bytes` bytes as `group_chars` characters."""

    name: str
    group_bytes: int
    group_chars: int
    format_bytes: Callable[[bytes], str]
    parse_text: Callable[[str], bytes]

    def get_byte_capacity(self, max_chars: int) -> int:
        """Return how many bytes fit in `max_chars`, in whole groups, so that consecutive pages can be joined."""
        if max_chars < self.group_chars:
            raise make_argument_error(f"max_chars must be at least {self.group_chars} with encoding={self.name!r}.")
        return max_chars // self.group_chars * self.group_bytes

    def parse_content(self, content: str) -> bytes:
        """Return the bytes that `content` represents. Whitespace is ignored."""
        try:
            return self.parse_text("".join(content.split()))
        except ValueError as error:
            raise make_argument_error(f"content is not valid {self.name}: {error}.") from None


BINARY_ENCODINGS = {
    "base64": BinaryEncoding(
        "base64", 3, 4, lambda data: base64.b64encode(data).decode(), lambda text: base64.b64decode(text, validate=True)
    ),
    "hex": BinaryEncoding("hex", 1, 2, bytes.hex, bytes.fromhex),
}
