"""A position in a log, with enough of the file's identity to recognize it under any name and in any process."""

import re
import zlib
from typing import Literal, NamedTuple

from ..errors import make_argument_error
from ..limits import KIB
from ..ports import FileReader, FileStat

Rotation = Literal["replaced", "truncated"]

_SAMPLE_BYTES = 4 * KIB
_INODE_MASK = 0xFFFFFF
_ROTATION_BY_LETTER: dict[str, Rotation | None] = {"n": None, "r": "replaced", "t": "truncated"}
_CURSOR_TEXT = re.compile(r"([0-9]{1,18})([nrt])([0-9a-f]{6})([0-9a-f]{8})")


class FollowCursor(NamedTuple):
    """The bytes before `offset` have been returned. `checksum` covers the first and the last of them."""

    offset: int
    inode_bits: int
    checksum: int
    rotation: Rotation | None = None  # set if the position is in a rotated file, which has been reported

    @classmethod
    def from_reader(cls, reader: FileReader, offset: int, rotation: Rotation | None = None) -> "FollowCursor":
        """Return the cursor at `offset` of an open file."""
        return cls(offset, reader.stat.inode & _INODE_MASK, _compute_checksum(reader, offset), rotation)

    @classmethod
    def from_text(cls, text: str) -> "FollowCursor":
        """Parse the result of `to_text`."""
        match = _CURSOR_TEXT.fullmatch(text)
        if not match:
            raise make_argument_error("follow_cursor is not one that a read returned. For a new one: start_line=-1.")
        return cls(int(match[1]), int(match[3], 16), int(match[4], 16), _ROTATION_BY_LETTER[match[2]])

    def to_text(self) -> str:
        """Return the form that a reply contains."""
        letter = self.rotation[0] if self.rotation else "n"
        return f"{self.offset}{letter}{self.inode_bits:06x}{self.checksum:08x}"

    def matches_inode(self, stat: FileStat) -> bool:
        """Return whether `stat` has the inode number of the cursor's file. A later file can reuse that number."""
        return stat.inode & _INODE_MASK == self.inode_bits

    def matches_content(self, reader: FileReader) -> bool:
        """Return whether a file starts with the bytes that have been returned."""
        return reader.stat.size >= self.offset and _compute_checksum(reader, self.offset) == self.checksum


def _compute_checksum(reader: FileReader, offset: int) -> int:
    size = min(offset, _SAMPLE_BYTES)
    return zlib.crc32(reader.read(0, size) + reader.read(offset - size, size))
