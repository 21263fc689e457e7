"""Finds definitions by name, and gives their lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..errors import FileError, make_argument_error, make_limit_error
from ..limits import MIB
from ..ports.syntax import Definition, Language, SyntaxParser
from .languages import detect_language
from .lines import LF

MAX_PARSED_BYTES = 4 * MIB

_MAX_CANDIDATES = 20
# These repeat the name of the definition that a caller most likely means.
_SECONDARY_KINDS = ("declaration", "impl", "constructor", "destructor")
_SCOPE_SEPARATOR = re.compile(r"::|->|(?<=\w)[#\\/](?=\w)|\[(?=\d)")
_NAME_DECORATION = re.compile(r"^#+ +|\(\)$|(?<=\d)\]")


class Symbol(NamedTuple):
    """A definition and its lines, from 1 and inclusive."""

    definition: Definition
    start_line: int
    end_line: int

    def format_candidate(self) -> str:
        """Return the line range and the qualified name."""
        return f"{self.start_line}-{self.end_line} {self.definition.kind} {self.definition.name[-200:]}"


class NameQuery:
    """Matches the end of a qualified name. Scopes may be separated as the language does it, and * is a wildcard."""

    def __init__(self, name: str) -> None:
        normalized_name = _SCOPE_SEPARATOR.sub(".", _NAME_DECORATION.sub("", name.strip()))
        self.spellings = (name, normalized_name)
        self._suffixes = tuple(f".{spelling}" for spelling in self.spellings)
        self._wildcard = normalized_name.replace("[", "[[]").replace("?", "[?]") if "*" in name else None
        words = [word for word in re.findall(r"\w+", normalized_name) if not word.isdigit()]
        # A text without this word cannot match. An index, for one, does not occur in the text.
        self.required_word = words[-1].encode() if words else b""

    def matches_name(self, qualified_name: str) -> bool:
        """Return whether the query selects `qualified_name`."""
        if qualified_name in self.spellings or qualified_name.endswith(self._suffixes):
            return True
        if self._wildcard is None:
            return False
        last_components = qualified_name.split(".")[-1 - self._wildcard.count(".") :]
        return fnmatchcase(".".join(last_components), self._wildcard)


def iter_symbols(text: bytes, definitions: Iterable[Definition]) -> Iterator[Symbol]:
    """Add line numbers to `definitions`, which are in source order."""
    line_number = 1
    counted_offset = 0
    for definition in definitions:
        start = max(definition.start, counted_offset)
        line_number += text.count(LF, counted_offset, start)
        counted_offset = start
        yield Symbol(definition, line_number, line_number + text.count(LF, start, definition.end))


def require_language(file_name: str, header: bytes) -> Language:
    """Return the language of a file, or raise if it has none with definitions."""
    if language := detect_language(file_name, header):
        return language
    raise make_argument_error(
        f"{file_name} is not source code, Markdown, JSON, YAML or TOML that can be parsed. "
        "Use search_text, and read_file with start_line and end_line."
    )


def check_parsed_size(byte_count: int) -> None:
    """Raise if a file of `byte_count` bytes is too large to parse."""
    if byte_count > MAX_PARSED_BYTES:
        raise make_limit_error("The file's size in bytes", byte_count, MAX_PARSED_BYTES, "Use search_text.")


def find_symbol(parser: SyntaxParser, file_name: str, text: bytes, name: str, line_number: int | None = None) -> Symbol:
    """Return the one definition of `name`, which contains `line_number` if set. An error lists the candidates."""
    language = require_language(file_name, text)
    check_parsed_size(len(text))
    symbols = list(iter_symbols(text, parser.find_definitions(language, text)))
    query = NameQuery(name)
    matches = [symbol for symbol in symbols if query.matches_name(symbol.definition.name)]
    if line_number and matches:
        ranges = ", ".join(symbol.format_candidate() for symbol in matches[:_MAX_CANDIDATES])
        matches = [symbol for symbol in matches if symbol.start_line <= line_number <= symbol.end_line]
        if not matches:
            raise make_argument_error(f"With symbol, start_line ({line_number}) must be one of its lines: {ranges}.")
    matches = [symbol for symbol in matches if symbol.definition.name in query.spellings] or matches
    matches = [symbol for symbol in matches if symbol.definition.kind not in _SECONDARY_KINDS] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        candidates = [symbol.format_candidate() for symbol in matches[:_MAX_CANDIDATES]]
        message = f"symbol {name[:200]!r} matches {len(matches)} definitions. Qualify it, or select one by its lines."
        raise FileError("ambiguous", message, candidates=candidates)
    message = f"symbol {name[:200]!r} is not defined in this file. read_outline(name=...) searches a directory."
    raise FileError("no_match", message, candidates=_list_similar_symbols(symbols, query.spellings[1]))


def _list_similar_symbols(symbols: Sequence[Symbol], name: str) -> list[str]:
    """Return the symbols with a similar last component, or else the outermost ones."""
    import difflib

    short_names = [symbol.definition.name.rpartition(".")[2].lower()[:100] for symbol in symbols]
    similar_names = difflib.get_close_matches(name.rpartition(".")[2].lower()[:100], set(short_names), 5)
    similar = [symbol for symbol, short_name in zip(symbols, short_names, strict=True) if short_name in similar_names]
    candidates = similar or sorted(symbols, key=lambda symbol: symbol.definition.depth)
    return [symbol.format_candidate() for symbol in candidates[:_MAX_CANDIDATES]]
