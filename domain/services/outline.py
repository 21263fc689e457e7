"""Lists the definitions in a file or a tree. Results are lazy, and can resume at any definition."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from ..digests import compute_digest
from ..errors import FileError
from ..files.file_io import read_all
from ..files.paths import get_basename, join_path
from ..files.walk_factory import FileWalk, WalkFactory
from ..files.walker import Cursor
from ..files.walks import Walk
from ..ports import FileSystem
from ..ports.syntax import Definition, Language, SyntaxParser
from ..text.encoding import is_binary
from ..text.languages import DATA_LANGUAGES, SHEBANG_BYTES, detect_language
from ..text.symbols import MAX_PARSED_BYTES, NameQuery, Symbol, check_parsed_size, iter_symbols, require_language

__all__ = ["Cursor", "FileOutline", "Outline", "OutlineService", "Symbol"]

_KEY_LEVELS_OF_FILE = 3
_KEY_LEVELS_OF_TREE = 1
_MINIFIED_BYTES_PER_LINE = 500
_MIN_MINIFIED_BYTES = 10_000


class FileOutline(NamedTuple):
    """The selected definitions of one file, from the one at `first_index` on."""

    relative_path: str
    symbols: list[Symbol]
    first_index: int


class Outline:
    """The outlines of the files of a walk. `version` is set once a file that was named explicitly has been read."""

    def __init__(
        self, fs: FileSystem, parser: SyntaxParser, files: FileWalk, query: NameQuery | None, start: Cursor
    ) -> None:
        self.walk = files.walk
        self.version: str | None = None
        self._fs = fs
        self._parser = parser
        self._batches = files.batches
        self._query = query
        self._start = start
        self._is_single_file = files.walk.location.kind == "file"

    def iter_files(self) -> Iterator[FileOutline]:
        """Yield each file that has a selected definition."""
        for batch in self._batches:
            for name in batch.names:
                relative_path = batch.relative_path + name
                path = join_path(batch.directory, name)
                if self._is_single_file:
                    symbols = self._read_named_file(path)
                elif batch.kinds[name] != "file" or ("." in name and not detect_language(name)):
                    continue
                elif "/." in "/" + relative_path and not (self._query or self.walk.glob):
                    self.walk.walker.skip_log.counts["hidden"] += 1  # they sort first, and would fill an overview
                    continue
                elif self.walk.walker.stop_if_expired(relative_path):
                    return
                else:
                    symbols = self._read_walked_file(path, relative_path)
                first_index = max(0, self._start.number) if relative_path == self._start.key else 0
                if symbols := symbols[first_index:]:
                    yield FileOutline(relative_path, symbols, first_index)

    def _read_named_file(self, path: str) -> list[Symbol]:
        with closing(self._fs.open(path)) as reader:
            language = require_language(get_basename(path), reader.read(0, SHEBANG_BYTES))
            check_parsed_size(reader.stat.size)
            text = read_all(reader, MAX_PARSED_BYTES)
        if is_binary(text):
            raise FileError("binary", f"{path} has NULs: it is binary or UTF-16. Use read_file with its `encoding`.")
        self.version = compute_digest(text)
        return self._select_symbols(language, text)

    def _read_walked_file(self, path: str, relative_path: str) -> list[Symbol]:
        name = get_basename(path)
        skip_log = self.walk.walker.skip_log
        try:
            with closing(self._fs.open(path)) as reader:
                language = detect_language(name) or detect_language(name, reader.read(0, SHEBANG_BYTES))
                if language is None:
                    return []
                text = read_all(reader, MAX_PARSED_BYTES)
            if self._query and self._query.required_word not in text:
                return []
            if is_binary(text):
                skip_log.add_skipped("binary", relative_path)
            elif len(text) > max(_MIN_MINIFIED_BYTES, _MINIFIED_BYTES_PER_LINE * text.count(b"\n")):
                skip_log.counts["minified"] += 1
            else:
                return self._select_symbols(language, text)
        except OSError:
            skip_log.add_skipped("unreadable", relative_path)
        except FileError as error:
            if error.kind not in ("too_large", "timeout"):
                raise
            skip_log.counts[error.kind] += 1
        return []

    def _select_symbols(self, language: Language, text: bytes) -> list[Symbol]:
        definitions = self._parser.find_definitions(language, text)
        if query := self._query:
            definitions = [each for each in definitions if query.matches_name(each.name)]
        elif language in DATA_LANGUAGES:
            level_count = _KEY_LEVELS_OF_FILE if self._is_single_file else _KEY_LEVELS_OF_TREE
            definitions = [each for each in definitions if each.depth < level_count]
        else:
            definitions = _omit_fields(definitions)
        return list(iter_symbols(text, definitions))


def _omit_fields(definitions: list[Definition]) -> list[Definition]:
    """Fields would double the size of an outline. One stays if it encloses another definition."""
    selected: list[Definition] = []
    for definition in reversed(definitions):
        if definition.kind != "field" or (selected and selected[-1].name.startswith(definition.name + ".")):
            selected.append(definition)
    return selected[::-1]


class OutlineService:
    """Reading takes no lock."""

    def __init__(self, fs: FileSystem, walks: WalkFactory, parser: SyntaxParser) -> None:
        self._fs = fs
        self._walks = walks
        self._parser = parser

    def read_outline(self, raw_path: str, *, glob: str | None, name: str | None, start: Cursor) -> Outline:
        """Outline one file, or those files of a directory that match `glob`. `name` selects definitions."""
        files = self._walks.walk_files(raw_path, glob, include_ignored=False, start=start.key)
        return Outline(self._fs, self._parser, files, NameQuery(name) if name else None, start)

    def get_glob_warnings(self, walk: Walk) -> list[str]:
        """Explain why the glob of `walk`, which is complete, selected no file, if it did not."""
        is_unmatched = walk.glob and not walk.walker.has_selected_entry
        return self._walks.explainer.get_warnings(walk, is_empty=True)[:1] if is_unmatched else []
