"""Infers headings and tables from the geometry of a page, since a PDF stores neither. No text is dropped."""

from bisect import bisect_right
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from .parsed_document import format_table

_MIN_TITLE_SCALE = 1.6  # relative to the most frequent font size of the page
_MIN_HEADING_SCALE = 1.15
_MAX_HEADING_CHARS = 120


class TextSpan(NamedTuple):
    """Words without a wide gap between them, and their horizontal extent."""

    text: str
    left: float
    right: float


class TextLine(NamedTuple):
    """The spans of one line."""

    spans: list[TextSpan]
    font_size: float


def format_page(lines: list[TextLine]) -> str:
    """Return `lines` as Markdown."""
    char_counts: Counter[float] = Counter()
    for line in lines:
        char_counts[line.font_size] += sum(len(span.text) for span in line.spans)
    body_font_size = max(char_counts, key=char_counts.__getitem__, default=0)
    blocks = []
    for has_gaps, grouped_lines in groupby(lines, lambda line: len(line.spans) > 1):
        group = list(grouped_lines)
        if has_gaps and len(group) > 1 and len(column_offsets := _find_column_offsets(group)) > 1:
            blocks.append("\n" + format_table(_split_row(line, column_offsets) for line in group) + "\n")
        else:
            blocks += [_format_line(line, body_font_size) for line in group]
    return "\n".join(blocks).strip("\n")


def _format_line(line: TextLine, body_font_size: float) -> str:
    text = " ".join(span.text for span in line.spans)
    if len(text) > _MAX_HEADING_CHARS or line.font_size <= _MIN_HEADING_SCALE * body_font_size:
        return text
    return ("# " if line.font_size >= _MIN_TITLE_SCALE * body_font_size else "## ") + text


def _find_column_offsets(lines: list[TextLine]) -> list[float]:
    """Return the left edge of each column. Two columns are separated by a gap that no span crosses."""
    offsets = []
    right = float("-inf")
    for span in sorted((span for line in lines for span in line.spans), key=lambda span: span.left):
        if span.left > right:
            offsets.append(span.left)
        right = max(right, span.right, span.left)
    return offsets


def _split_row(line: TextLine, column_offsets: list[float]) -> list[str]:
    cells: list[list[str]] = [[] for _ in column_offsets]
    for span in line.spans:
        cells[bisect_right(column_offsets, span.left) - 1].append(span.text)
    return [" ".join(texts) for texts in cells]
