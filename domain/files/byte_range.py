"""Selects the part of a file that a binary read returns."""

import hashlib
from typing import NamedTuple

from ..cancellation import raise_if_cancelled
from ..digests import format_digest
from ..limits import MAX_VERSIONED_BYTES
from ..ports import FileReader
from .file_io import iter_reader_chunks
from .text_range import RangeRequest, select_units


class ByteRange(NamedTuple):
    """The returned part of a selection of `selected_count` bytes."""

    data: bytes
    selected_count: int

    @property
    def is_truncated(self) -> bool:
        """Whether `data` is only a part of the selection."""
        return self.selected_count > len(self.data)


def select_bytes(reader: FileReader, request: RangeRequest, max_bytes: int) -> ByteRange:
    """Read up to `max_bytes` of the bytes that `request` selects. A truncated backward read keeps the end."""
    selection = select_units(reader.stat.size, request)
    returned = selection[-max_bytes:] if request.backward else selection[:max_bytes]
    return ByteRange(reader.read(returned.start, len(returned)), len(selection))


def compute_version(reader: FileReader) -> str | None:
    """Return the version of a file, or None if it is too large to have one."""
    if reader.stat.size > MAX_VERSIONED_BYTES:
        return None
    hasher = hashlib.sha256()
    for chunk in iter_reader_chunks(reader, 0, reader.stat.size):
        raise_if_cancelled()
        hasher.update(chunk)
    return format_digest(hasher)
