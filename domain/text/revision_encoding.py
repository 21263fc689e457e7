"""Encodes an edited text in the codec of its file. The bytes outside the edit stay as they are."""

import codecs
from collections.abc import Iterator

from ..errors import FileError
from .encoding import encode_text
from .revision import Revision


def encode_revision(revision: Revision, old_data: bytes, codec: str) -> bytes:
    """Return the new text of `revision` in `codec`. Its old text was transcoded from `old_data`."""
    new_text = revision.new.decode()
    if revision.old.decode().encode(codec, "replace") == old_data:
        return encode_text(new_text, codec)
    # A codec such as cp932 has two codes for some characters, so unchanged text must be copied instead of encoded.
    new_data = b"".join(_iter_spliced_segments(revision, old_data, codec))
    if new_data.decode(codec, "replace") != new_text:  # in a stateful codec, a splice can change the following text
        raise FileError(
            "lossy_encoding",
            f"Encoding as {codec} would change bytes outside the edit. Check `encoding`, or rewrite the whole file.",
        )
    return new_data


class _CharReader:
    """Consumes encoded text by a number of characters at a time."""

    def __init__(self, data: bytes, codec: str) -> None:
        self._data = data
        self._decoder = codecs.getincrementaldecoder(codec)()
        self.offset = 0

    def read_chars(self, char_count: int) -> bytes:
        """Return the bytes of the next `char_count` characters."""
        start = self.offset
        while char_count > 0 and self.offset < len(self._data):
            chunk = self._data[self.offset : self.offset + char_count]  # a character has at least one byte
            self.offset += len(chunk)
            char_count -= len(self._decoder.decode(chunk))
        return self._data[start : self.offset]


def _iter_spliced_segments(revision: Revision, old_data: bytes, codec: str) -> Iterator[bytes]:
    reader = _CharReader(old_data, codec)
    offset = 0
    for span, replacement in zip(revision.spans, revision.replacements, strict=True):
        yield reader.read_chars(len(revision.old[offset : span.start].decode()))
        offset = span.end
        old = revision.old[span.start : span.end].decode()
        new = replacement.decode()
        # The context that an edit quotes is unchanged text too.
        prefix_length = _count_common_prefix(old, new)
        suffix_length = _count_common_prefix(old[prefix_length:][::-1], new[prefix_length:][::-1])
        yield reader.read_chars(prefix_length)
        reader.read_chars(len(old) - prefix_length - suffix_length)
        yield encode_text(new[prefix_length : len(new) - suffix_length], codec)
        yield reader.read_chars(suffix_length)
    yield old_data[reader.offset :]


def _count_common_prefix(first: str, second: str) -> int:
    differences = (index for index, chars in enumerate(zip(first, second, strict=False)) if chars[0] != chars[1])
    return next(differences, min(len(first), len(second)))
