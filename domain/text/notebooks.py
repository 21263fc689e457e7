"""Edits the source of one cell of a Jupyter notebook, and validates a notebook's structure."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import FileError, make_argument_error
from .lines import split_lines
from .revision import Splice

NOTEBOOK_SUFFIX = "ipynb"

_SEPARATORS = re.compile(r"[\s,:]*")
_NON_ASCII_ESCAPE = re.compile(r"(?<!\\)\\u(?!00[0-7])")
_REQUIRED_CELL_KEYS = ("cell_type", "metadata", "source")
_REQUIRED_CODE_CELL_KEYS = ("execution_count", "outputs")
_decoder = json.JSONDecoder()


class _Member(NamedTuple):
    """A key or a value of a JSON object, or an item of an array. The offsets count characters."""

    value: Any
    start: int
    end: int


class NotebookProblem(NamedTuple):
    """Why a text is not a valid notebook."""

    severity: int  # 2 if it is not even JSON
    description: str


class NotebookCell:
    """The cell `cell_number`, counted from 1, of the notebook `data`. `source` is its text in UTF-8."""

    def __init__(self, data: bytes, cell_number: int) -> None:
        self._text = data.decode()
        try:
            cells = list(_iter_members(self._text, _find_value(self._text, self._text.index("{"), "cells").start))
            if cell_number > len(cells):
                message = f"cell is {cell_number}, but the notebook has {len(cells)} cells."
                raise FileError("bad_position", message, total_cells=len(cells))
            self._source = _find_value(self._text, cells[cell_number - 1].start, "source")
            self.source = "".join(self._source.value).encode()
        except (ValueError, LookupError, TypeError, RecursionError):
            raise make_argument_error("cell requires a valid Jupyter notebook. Use oldText without cell.") from None

    def build_splice(self, new_source: bytes) -> Splice:
        """Return the splice of the notebook that sets the source, in the JSON style that the notebook has."""
        start = len(self._text[: self._source.start].encode())
        old_json = self._text[self._source.start : self._source.end]
        new_json = old_json if new_source == self.source else self._format_source(new_source)
        return Splice(start, start + len(old_json.encode()), new_json.encode())

    def _format_source(self, source: bytes) -> str:
        text = self._text
        ensure_ascii = text.isascii() and bool(_NON_ASCII_ESCAPE.search(text))
        if isinstance(self._source.value, str):
            return json.dumps(source.decode(), ensure_ascii=ensure_ascii)
        old_items = list(_iter_members(text, self._source.start))
        spellings = {item.value: text[item.start : item.end] for item in old_items}
        lines = [line.decode() for line in split_lines(source)]
        items = [spellings.get(line) or json.dumps(line, ensure_ascii=ensure_ascii) for line in lines]
        if not items:
            return "[]"
        if old_items:
            opening = text[self._source.start + 1 : old_items[0].start]
            closing = text[old_items[-1].end : self._source.end - 1]
        else:
            before_key = text[: text.rindex('"source"', 0, self._source.start)]
            closing = before_key[len(before_key.rstrip()) :]
            indentation = closing.lstrip("\r\n")
            opening = closing + indentation[: len(indentation) // 3]  # the key is at the third level
        separator = text[old_items[0].end : old_items[1].start] if len(old_items) > 1 else f",{opening}"
        return f"[{opening}{separator.join(items)}{closing}]"


def _iter_members(text: str, start: int) -> Iterator[_Member]:
    """Yield the items of the array at `start`, or the alternating keys and values of the object."""
    offset = start + 1
    while True:
        separators = _SEPARATORS.match(text, offset)
        offset = separators.end() if separators else offset
        if text[offset] in "]}":
            return
        value, end = _decoder.raw_decode(text, offset)
        yield _Member(value, offset, end)
        offset = end


def _find_value(text: str, object_start: int, key: str) -> _Member:
    members = list(_iter_members(text, object_start))
    return {name.value: value for name, value in zip(members[::2], members[1::2], strict=True)}[key]


def find_notebook_problem(data: bytes) -> NotebookProblem | None:
    """Return the first reason why Jupyter would reject `data`, if there is one."""
    try:
        notebook = json.loads(data)
    except (ValueError, RecursionError) as error:
        return NotebookProblem(2, f"not valid JSON ({error})")
    description = next(_iter_structure_problems(notebook), None)
    return NotebookProblem(1, f"invalid: {description}") if description else None


def _iter_structure_problems(notebook: Any) -> Iterator[str]:
    if isinstance(notebook, dict) and "worksheets" in notebook:  # format 3 or older, which has another structure
        return
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        yield "it has no array `cells`"
        return
    yield from (f"it has no `{key}`" for key in ("metadata", "nbformat", "nbformat_minor") if key not in notebook)
    for number, cell in enumerate(notebook["cells"], 1):
        if not isinstance(cell, dict) or "cell_type" not in cell:
            yield f"cell {number} has no `cell_type`"
            continue
        if cell["cell_type"] not in ("code", "markdown", "raw"):  # a later minor version may add types
            continue
        required_keys = _REQUIRED_CELL_KEYS + (_REQUIRED_CODE_CELL_KEYS if cell["cell_type"] == "code" else ())
        yield from (f"cell {number} has no `{key}`" for key in required_keys if key not in cell)
        source = cell.get("source")
        if not isinstance(source, str | list) or not all(isinstance(line, str) for line in source):
            yield f"the `source` of cell {number} is not text"
        if not isinstance(cell.get("outputs", []), list):
            yield f"the `outputs` of cell {number} are not an array"
