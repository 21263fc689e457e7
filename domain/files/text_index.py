"""Random access by line or character to a file of any size, with a few blocks in memory at a time.

The first use counts the newlines or the characters of each block. For a few large files, the counts are cached for as
long as the file provably has not changed.
"""

import codecs
import hashlib
import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ..cancellation import raise_if_cancelled, report_progress
from ..digests import format_digest
from ..limits import KIB, MAX_VERSIONED_BYTES
from ..ports import FileReader, FileStat
from ..text.encoding import UTF8, get_bom_preserving_codec, make_decode_error
from ..text.lines import count_lines, count_newlines

BLOCK_BYTES = 64 * KIB

_MAX_CACHED_FILES = 32
_MIN_CACHED_FILE_BYTES = 4 * BLOCK_BYTES
_MAX_DECODED_BLOCKS = 16
_BLOCKS_PER_CANCELLATION_CHECK = 256
_FINE_CLOCK_TICK_NS = 100_000_000
_COARSE_CLOCK_TICK_NS = 2_100_000_000  # FAT stores times in units of two seconds
_REPLACEMENT_CHARACTER = "\ufffd"


class Position(NamedTuple):
    """A character offset within the decoded text of one block."""

    block_index: int
    char_index: int


class BlockCounts:
    """What is known of one file. `newlines` and `chars` hold the total before each block, and then the file's."""

    def __init__(self) -> None:
        self.newlines: array[int] | None = None
        self.chars: array[int] | None = None
        self.decoder_states: list[tuple[bytes, int]] = []
        self.version: str | None = None


class BlockCountCache:
    """The counts of the most recently read large files."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts_by_key: dict[tuple[object, ...], BlockCounts] = {}

    def get_counts(self, stat: FileStat, codec: str, now_ns: int) -> BlockCounts:
        """Return the counts of the file that `stat` describes. They are empty unless they were cached."""
        # No caller can set the ctime, but two writes within one clock tick share it.
        tick_ns = _FINE_CLOCK_TICK_NS if stat.changed_ns % 10_000_000 else _COARSE_CLOCK_TICK_NS
        if stat.size < _MIN_CACHED_FILE_BYTES or not stat.changed_ns or now_ns - stat.changed_ns < tick_ns:
            return BlockCounts()
        key = (stat.device, stat.inode, stat.size, stat.modified_ns, stat.changed_ns, codec)
        with self._lock:
            counts = self._counts_by_key.pop(key, BlockCounts())
            self._counts_by_key[key] = counts
            if len(self._counts_by_key) > _MAX_CACHED_FILES:
                del self._counts_by_key[next(iter(self._counts_by_key))]
        return counts


class TextIndex:
    """Invalid bytes count as characters. They are an error only in text that is returned."""

    def __init__(self, reader: FileReader, codec: str, counts: BlockCounts, block_bytes: int = BLOCK_BYTES) -> None:
        self._reader = reader
        self._size = reader.stat.size
        self._codec = codec if codec == UTF8 else get_bom_preserving_codec(codec, reader.read(0, 4))
        self._counts = counts
        self._block_bytes = block_bytes
        self._last_block_index = max(0, self._size - 1) // block_bytes
        self._text_by_block: dict[int, str] = {}

    @property
    def version(self) -> str | None:
        """The file's version, once characters or lines have been counted. None for a very large file."""
        return self._counts.version

    def count_chars(self) -> int:
        """Return the number of characters in the file."""
        return self._get_char_totals()[-1]

    def count_lines(self) -> int:
        """Return the number of lines in the file."""
        newline_count = self._get_newline_totals()[-1]
        end = self._get_end_position()
        suffix = self.read_range(self.advance_position(end, -2), end, strict=False)
        return count_lines(newline_count, suffix.encode(errors="replace"))

    def locate_char(self, char_offset: int) -> Position:
        """Return the position of a character."""
        char_totals = self._get_char_totals()
        block_index = max(0, bisect_left(char_totals, char_offset) - 1)
        return Position(block_index, char_offset - char_totals[block_index])

    def locate_line(self, line_index: int) -> Position:
        """Return the position at which a line starts; past the last line, the end of the file."""
        newline_totals = self._get_newline_totals()
        if line_index == 0:
            return Position(0, 0)
        if line_index > newline_totals[-1]:
            return self._get_end_position()
        block_index = bisect_left(newline_totals, line_index) - 1
        text = self._get_block_text(block_index)
        remainder = text.split("\n", line_index - newline_totals[block_index])[-1]
        return Position(block_index, len(text) - len(remainder))

    def get_char_offset(self, position: Position) -> int:
        """Return the number of characters before `position`."""
        return self._get_char_totals()[position.block_index] + position.char_index

    def get_line_index(self, position: Position) -> int:
        """Return the index of the line that contains `position`."""
        newlines_before_block = self._get_newline_totals()[position.block_index]
        return newlines_before_block + self._get_block_text(position.block_index).count("\n", 0, position.char_index)

    def is_line_boundary(self, position: Position) -> bool:
        """Return whether `position` is at the start of a line, or at the end of the file."""
        previous_char = self.read_range(self.advance_position(position, -1), position, strict=False)
        return previous_char in ("", "\n") or position == self._get_end_position()

    def count_chars_between(self, start: Position, end: Position) -> int:
        """Return the distance from `start` to `end`. A short one does not require counting the whole file."""
        if end.block_index - start.block_index > _MAX_DECODED_BLOCKS // 2:
            return self.get_char_offset(end) - self.get_char_offset(start)
        block_indexes = range(start.block_index, end.block_index)
        return sum(len(self._get_block_text(index)) for index in block_indexes) + end.char_index - start.char_index

    def advance_position(self, position: Position, char_count: int) -> Position:
        """Return the position `char_count` characters later, or earlier if it is negative."""
        block_index = position.block_index
        char_index = position.char_index + char_count
        while char_index < 0 and block_index:
            block_index -= 1
            char_index += len(self._get_block_text(block_index))
        while block_index < self._last_block_index and char_index > len(self._get_block_text(block_index)):
            char_index -= len(self._get_block_text(block_index))
            block_index += 1
        return Position(block_index, max(0, char_index))

    def read_range(self, start: Position, end: Position, *, strict: bool) -> str:
        """Return the text from `start` to `end`. With `strict`, invalid bytes in it are an error."""
        segments = []
        for block_index in range(start.block_index, end.block_index + 1):
            segment_start = start.char_index if block_index == start.block_index else 0
            segment_end = end.char_index if block_index == end.block_index else None
            segment = self._get_block_text(block_index)[segment_start:segment_end]
            if strict and _REPLACEMENT_CHARACTER in segment:
                self._check_decodable(block_index, segment_start, segment_start + len(segment))
            segments.append(segment)
        return "".join(segments)

    def _get_end_position(self) -> Position:
        return Position(self._last_block_index, len(self._get_block_text(self._last_block_index)))

    def _get_newline_totals(self) -> "array[int]":
        if self._counts.newlines is None and self._codec == UTF8:
            totals = array("q", [0])
            for block in self._iter_blocks():
                totals.append(totals[-1] + count_newlines(block))
            self._counts.newlines = totals
        elif self._counts.newlines is None:
            self._get_char_totals()  # for other codecs, it counts the newlines too
        assert self._counts.newlines is not None
        return self._counts.newlines

    def _get_char_totals(self) -> "array[int]":
        if self._counts.chars is not None:
            return self._counts.chars
        char_totals = array("q", [0])
        newline_totals = array("q", [0])
        decoder_states = []
        decoder = codecs.getincrementaldecoder(self._codec)("replace")
        for block_index, block in enumerate(self._iter_blocks()):
            if self._codec != UTF8:
                decoder_states.append(decoder.getstate())
            text = decoder.decode(block, block_index == self._last_block_index)
            char_totals.append(char_totals[-1] + len(text))
            if self._codec != UTF8:
                newline_totals.append(newline_totals[-1] + text.count("\n"))
        self._text_by_block[self._last_block_index] = text
        if self._codec != UTF8:
            self._counts.decoder_states = decoder_states
            self._counts.newlines = newline_totals
        self._counts.chars = char_totals
        return char_totals

    def _iter_blocks(self) -> Iterator[bytes]:
        """Yield every block. The first pass also computes the version."""
        hasher = hashlib.sha256() if self._size <= MAX_VERSIONED_BYTES and not self._counts.version else None
        for block_index in range(self._last_block_index + 1):
            if (block_index + 1) % _BLOCKS_PER_CANCELLATION_CHECK == 0:
                raise_if_cancelled()
                report_progress(block_index * self._block_bytes)
            block = self._read_block(block_index)
            if hasher:
                hasher.update(block)
            yield block
        if hasher:
            self._counts.version = format_digest(hasher)

    def _read_block(self, block_index: int) -> bytes:
        offset = block_index * self._block_bytes
        return self._reader.read(offset, min(self._block_bytes, self._size - offset))

    def _create_decoder(self, block_index: int) -> codecs.IncrementalDecoder:
        """Return a decoder in the state that it has at the start of a block."""
        decoder = codecs.getincrementaldecoder(self._codec)("replace")
        if self._codec != UTF8:
            decoder.setstate(self._counts.decoder_states[block_index])
        elif offset := block_index * self._block_bytes:
            decoder.decode(self._reader.read(max(0, offset - 3), min(offset, 3)))  # UTF-8 has at most 3 pending bytes
        return decoder

    def _get_block_text(self, block_index: int) -> str:
        if block_index not in self._text_by_block:
            if len(self._text_by_block) > _MAX_DECODED_BLOCKS:
                self._text_by_block.clear()
            is_final = block_index == self._last_block_index
            text = self._create_decoder(block_index).decode(self._read_block(block_index), is_final)
            self._text_by_block[block_index] = text
        return self._text_by_block[block_index]

    def _check_decodable(self, block_index: int, start: int, end: int) -> None:
        """Raise if a U+FFFD among the block's characters `start` to `end` replaces invalid bytes."""
        block = self._read_block(block_index)
        is_final_block = block_index == self._last_block_index
        decoder = self._create_decoder(block_index)
        if _is_decodable(decoder, block, is_final_block):
            return
        char_count = 0
        for byte_index in range(len(block)):
            byte = block[byte_index : byte_index + 1]
            is_final = is_final_block and byte_index == len(block) - 1
            pending_bytes, _ = decoder.getstate()
            is_valid = _is_decodable(decoder, byte, is_final)
            text = decoder.decode(byte, is_final)
            if not is_valid and _REPLACEMENT_CHARACTER in text[max(0, start - char_count) : end - char_count]:
                raise make_decode_error(self._codec, block_index * self._block_bytes + byte_index - len(pending_bytes))
            char_count += len(text)
            if char_count >= end:
                return


def _is_decodable(decoder: codecs.IncrementalDecoder, data: bytes, is_final: bool) -> bool:
    """Test `data` without changing the state of `decoder`."""
    state = decoder.getstate()
    decoder.errors = "strict"
    try:
        decoder.decode(data, is_final)
    except UnicodeError:
        return False
    finally:
        decoder.errors = "replace"
        decoder.setstate(state)
    return True
