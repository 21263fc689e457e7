"""Jupyter notebooks: each cell's source, and its outputs in short form."""

import json
import re
from typing import Any

from ...domain.errors import FileError
from .parsed_document import ParsedDocument

MAX_OUTPUT_CHARS = 1000  # for each cell

_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BASE64_DATA = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{64,}")
_TEXT_MEDIA_TYPES = ("text/markdown", "text/plain")


def parse_document(data: bytes, _format: str) -> ParsedDocument:
    """Return one section for each cell, titled with its type."""
    notebook = json.loads(data)
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list):
        raise FileError("invalid", "The file is not a notebook of format 4: it has no `cells`. Use read_file.")
    return ParsedDocument("cell", [cell["cell_type"] for cell in cells], lambda index: [_format_cell(cells[index])])


def _format_cell(cell: dict[str, Any]) -> str:
    source = _BASE64_DATA.sub("…", "".join(cell.get("source") or ""))
    outputs = "\n".join(_format_output(output).rstrip("\n") for output in cell.get("outputs") or ())
    outputs = _BASE64_DATA.sub("…", _ANSI_ESCAPE.sub("", outputs))
    if len(outputs) > MAX_OUTPUT_CHARS:
        kept_chars = MAX_OUTPUT_CHARS // 2
        omitted_chars = len(outputs) - MAX_OUTPUT_CHARS
        outputs = f"{outputs[:kept_chars]}\n[{omitted_chars:,} characters omitted]\n{outputs[-kept_chars:]}"
    return source.rstrip("\n") + f"\n[output]\n{outputs}" if outputs else source


def _format_output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return f"{output.get('ename')}: {output.get('evalue')}"
    if "text" in output:
        return "".join(output["text"])
    data = output.get("data") or {}
    text = next(("".join(data[media_type]) for media_type in _TEXT_MEDIA_TYPES if media_type in data), "")
    omitted_types = [f"[{media_type}]" for media_type in data if not text or media_type.startswith("image/")]
    return " ".join([*omitted_types, text]).rstrip()
