"""Loads tree-sitter's grammars, and parses within a timeout."""

import re
import time
from functools import cache
from importlib import import_module

import tree_sitter

from ...domain.errors import FileError
from ...domain.ports.syntax import Language

PARSE_TIMEOUT_SECONDS = 5.0

_CHUNK_BYTES = 4096
# Each other language has the function `language` in the module of its own name.
_LOADER_BY_LANGUAGE: dict[Language, str] = {
    "typescript": "typescript.language_typescript",
    "tsx": "typescript.language_tsx",
    "csharp": "c_sharp.language",
    "php": "php.language_php",
    "shell": "bash.language",
}
# Macros in the two positions where they make the grammar mistake a class or a method for something else.
_ATTRIBUTE_MACRO = re.compile(
    rb"(?:class|struct) +([A-Z][A-Z\d_]+(?:\([^()\n]*\))?) +(?!final\b)\w+(?: final)?\s*[:{](?!:)"
    rb"|\)(?: const| override)*\s+([A-Z]+_[A-Z\d_]+\([^()\n]*\)) ?(?=[;{])"
)


def parse_text(language: Language, text: bytes, timeout_seconds: float = PARSE_TIMEOUT_SECONDS) -> tree_sitter.Node:
    """Return the root of the syntax tree. Take a node's text from `text`, by its offsets."""
    if language == "cpp":
        text = _ATTRIBUTE_MACRO.sub(_blank_macro, text)
    parser = tree_sitter.Parser(load_grammar(language))
    deadline = time.monotonic() + timeout_seconds

    # The parser holds the GIL, so this callback is also what lets other threads run.
    def read_chunk(offset: int, _point: object) -> bytes:
        return text[offset : offset + _CHUNK_BYTES] if time.monotonic() < deadline else b""

    root = parser.parse(read_chunk).root_node
    if time.monotonic() >= deadline:
        raise FileError("timeout", f"Parsing took more than {timeout_seconds:g} seconds. Use search_text.")
    return root


def _blank_macro(match: re.Match[bytes]) -> bytes:
    macro = match[1] or match[2]
    return match[0].replace(macro, b" " * len(macro), 1)


@cache
def load_grammar(language: Language) -> tree_sitter.Language:
    """Import the grammar of `language`."""
    module_suffix, function_name = _LOADER_BY_LANGUAGE.get(language, f"{language}.language").split(".")
    return tree_sitter.Language(getattr(import_module(f"tree_sitter_{module_suffix}"), function_name)())
