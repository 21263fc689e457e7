"""Selects lines from a document's text, which can be read only once and from its start."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import FileError
from ..limits import MIB
from ..ports.documents import Extraction, TextChunk
from ..text.lines import LF, count_newlines

MAX_TAIL_BYTES = 64 * MIB

_MAX_UTF8_CHAR_BYTES = 4


class SelectedLines(NamedTuple):
    """Consecutive lines of a text."""

    text: str
    first_line_number: int
    line_count: int
    total_lines: int | None  # None if the end of the text was not reached
    is_truncated: bool
    is_line_truncated: bool  # whether the only line exceeds max_chars
    label: str | None  # of the section in which the first line is


class _Block(NamedTuple):
    text: bytes
    label: str | None
    start_newline_count: int  # the number of newlines before it
    end_newline_count: int


def format_label_line(chunk: TextChunk) -> bytes:
    """Return the line that precedes a section."""
    notice = ""
    if is_page_without_text(chunk):
        notice = f" has no text layer; view it with read_image({str(chunk.label).replace(' ', '=')})"
    return f"--- {chunk.label}{notice} ---\n".encode(errors="replace")


def is_page_without_text(chunk: TextChunk) -> bool:
    """Return whether `chunk` is a PDF page that is scanned, or blank."""
    return not chunk.text and (chunk.label or "").startswith("page ")


def select_lines(extraction: Extraction, start_line: int, end_line: int | None, max_chars: int) -> SelectedLines:
    """Return the lines from `start_line` to `end_line` that fit in `max_chars`. A negative one counts from the end."""
    blocks = _iter_blocks(extraction.chunks)
    max_bytes = _MAX_UTF8_CHAR_BYTES * (max_chars + 1)
    total_lines = None
    if start_line < 0 or (end_line or 0) < 0 or not extraction.info.is_incremental:
        retained_blocks = _retain_blocks(blocks, start_line, max_bytes)
        total_lines = _count_lines(retained_blocks[-1]) if retained_blocks else 0
        start_line = start_line if start_line > 0 else max(1, total_lines + 1 + start_line)
        end_line = total_lines + 1 + end_line if end_line and end_line < 0 else end_line
        blocks = iter(retained_blocks)
    max_line_count = None if end_line is None else max(0, end_line + 1 - start_line)
    data = bytearray()
    label = None
    last_block = None
    for last_block in blocks:
        if not data and last_block.end_newline_count >= start_line - 1:
            label = last_block.label
            data += last_block.text.split(LF, max(0, start_line - 1 - last_block.start_newline_count))[-1]
        elif data:
            data += last_block.text
        is_past_end_line = end_line is not None and last_block.end_newline_count > end_line
        if is_past_end_line or len(data) > max_bytes:
            break
    else:
        total_lines = total_lines or (_count_lines(last_block) if last_block else 0)
    text = data.decode(errors="replace")
    if max_line_count is not None and text.count("\n") >= max_line_count:
        text = text[: len(text) - len(text.split("\n", max_line_count)[-1])]
    is_truncated = len(text) > max_chars
    if is_truncated:
        text = text[: text.rfind("\n", 0, max_chars) + 1 or max_chars]
    has_partial_line = bool(text) and not text.endswith("\n")
    line_count = text.count("\n") + has_partial_line
    is_line_truncated = is_truncated and has_partial_line
    return SelectedLines(text, start_line, line_count, total_lines, is_truncated, is_line_truncated, label)


def _iter_blocks(chunks: Iterator[TextChunk]) -> Iterator[_Block]:
    newline_count = 0
    label = None
    for chunk in chunks:
        label = chunk.label or label
        if text := format_label_line(chunk) + chunk.text if chunk.label else chunk.text:
            block = _Block(text, label, newline_count, newline_count + count_newlines(text))
            newline_count = block.end_newline_count
            yield block


def _count_lines(last_block: _Block) -> int:
    return last_block.end_newline_count + (not last_block.text.endswith(LF))


def _retain_blocks(blocks: Iterator[_Block], start_line: int, max_bytes: int) -> deque[_Block]:
    """Read all `blocks`, and return the last one and those that a selection from `start_line` can need."""
    retained: deque[_Block] = deque()
    retained_bytes = 0  # after the first block
    for block in blocks:
        if start_line > 0 and retained and retained_bytes - len(retained[-1].text) > max_bytes:
            retained_bytes -= len(retained.pop().text)
        retained_bytes += len(block.text) if retained else 0
        retained.append(block)
        skipped_line_count = start_line - 1 if start_line > 0 else block.end_newline_count + start_line
        while len(retained) > 1 and retained[0].end_newline_count < skipped_line_count:
            retained.popleft()
            retained_bytes -= len(retained[0].text)
        if start_line < 0 and retained_bytes > MAX_TAIL_BYTES:
            message = f"The last {-start_line:,} lines exceed {MAX_TAIL_BYTES:,} bytes. Pass a positive start_line."
            raise FileError("too_large", message, limit=MAX_TAIL_BYTES)
    return retained
