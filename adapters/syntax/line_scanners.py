"""Finds definitions by indentation or heading level. No syntax error or template directive affects other lines."""

import re
from typing import NamedTuple

from ...domain.ports.syntax import Definition
from .signatures import format_signature

_MAX_DEPTH = 100

_FRONT_MATTER = re.compile(rb"(---|\+\+\+)\r?\n(?=\S).*?\n\1\r?\n", re.DOTALL)
_FENCE = re.compile(rb"[ \t]*(?:(?:[-*+]|\d+\.) +)?(`{3,}(?=[^`]*$)|~{3,})")
_ATX_HEADING = re.compile(rb" {0,3}(#{1,6})[ \t]+(\S.*)")
_SETEXT_UNDERLINE = re.compile(rb" {0,3}(?:=+|-{2,})$")
_NON_PARAGRAPH = re.compile(rb" {4}|\s*(?:[-*+] |\d+[.)] |[>|<]|[-=*_]+$)")

_YAML_KEY = re.compile(rb"""("[^"]*"|'[^']*'|[^\s"'#\[{&*!|>%](?:[^:#]|:(?=\S)|(?<=\S)#)*):(?:[ \t]+(.*))?$""")
_YAML_EMPTY_VALUE = re.compile(rb"(?:[&!]\S*(?:\s+|$))*(?:#.*)?$")
_YAML_ITEM = re.compile(rb"-(?:\s+|$)")

_PYTHON_HEADER = re.compile(rb"(?:async +)?(def|class) +([\w\x80-\xff]+)")
_PYTHON_HEADER_END = re.compile(rb":[ \t]*(?:#.*)?\r?\n|\n\s*\n|\n\s*(?:def|class) |\Z")
_PYTHON_STRING_OR_COMMENT = re.compile(
    rb"""#.*|('''|\"\"\")(?:[^\\]|\\[\s\S])*?\1|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
)


class _Line(NamedTuple):
    start: int
    end: int  # of `content`
    indent: int
    content: bytes  # without surrounding whitespace


class _OpenDefinition(NamedTuple):
    level: int
    index_in_result: int


class _OutlineBuilder:
    """Nests definitions by level. Each extends to the last content before the next line of its level or a lower one."""

    def __init__(self) -> None:
        self.definitions: list[Definition] = []
        self.content_end = 0
        self._stack: list[_OpenDefinition] = []

    def get_parent(self) -> Definition | None:
        return self.definitions[self._stack[-1].index_in_result] if self._stack else None

    def close_definitions(self, level: int) -> None:
        while self._stack and self._stack[-1].level >= level:
            index = self._stack.pop().index_in_result
            self.definitions[index] = self.definitions[index]._replace(end=self.content_end)

    def open_definition(self, level: int, kind: str, name: bytes, signature: str, start: int) -> None:
        if len(self._stack) < _MAX_DEPTH:
            parent = self.get_parent()
            qualified_name = (f"{parent.name}." if parent else "") + name.decode(errors="replace")
            self.definitions.append(Definition(kind, qualified_name, signature, len(self._stack), start, start))
            self._stack.append(_OpenDefinition(level, len(self.definitions) - 1))

    def finish_outline(self) -> list[Definition]:
        self.close_definitions(-1)
        return self.definitions


def _split_lines(text: bytes, offset: int = 0) -> list[_Line]:
    lines = []
    for line in text[offset:].split(b"\n"):
        trimmed = line.rstrip()
        content = trimmed.lstrip()
        lines.append(_Line(offset, offset + len(trimmed), len(trimmed) - len(content), content))
        offset += len(line) + 1
    return lines


def scan_markdown(text: bytes) -> list[Definition]:
    """Return the headings. Each extends over its section."""
    front_matter = _FRONT_MATTER.match(text)
    lines = _split_lines(text, front_matter.end() if front_matter else 0)
    builder = _OutlineBuilder()
    terminator = b""  # of the open code block or HTML comment
    for index, line in enumerate(lines):
        raw_line = text[line.start : line.end]
        if terminator:
            is_closing_fence = line.content.startswith(terminator) and not line.content.strip(terminator)
            if is_closing_fence or (terminator == b"-->" and terminator in raw_line):
                terminator = b""
        elif fence := _FENCE.match(raw_line):
            terminator = fence[1]
        elif line.content.startswith(b"<!--") and b"-->" not in raw_line:
            terminator = b"-->"
        elif heading := _ATX_HEADING.match(raw_line):
            words, _, last_word = heading[2].rpartition(b" ")
            _add_heading(builder, len(heading[1]), heading[2] if last_word.strip(b"#") else words.rstrip(), line.start)
        elif level := _get_setext_level(text, lines, index):
            _add_heading(builder, level, line.content, line.start)
        if line.content:
            builder.content_end = line.end
    return builder.finish_outline()


def _get_setext_level(text: bytes, lines: list[_Line], index: int) -> int:
    line = lines[index]
    if not line.content or index + 1 == len(lines) or _NON_PARAGRAPH.match(text, line.start, line.end):
        return 0
    underline = lines[index + 1]
    if not _SETEXT_UNDERLINE.match(text, underline.start, underline.end):
        return 0
    return 1 if underline.content.startswith(b"=") else 2


def _add_heading(builder: _OutlineBuilder, level: int, title: bytes, start: int) -> None:
    builder.close_definitions(level)
    builder.open_definition(level, "heading", title, f"{'#' * level} {format_signature(title, 0, len(title))}", start)


def scan_yaml(text: bytes) -> list[Definition]:
    """Return the keys of block mappings, and the items of sequences that contain one. An item's name is its index."""
    builder = _OutlineBuilder()
    scalar_indent = None  # of the key whose value the more indented lines continue
    comment_start = None
    item_counts: dict[int, int] = {}  # by the start of the parent
    for line in _split_lines(text):
        is_comment = line.content.startswith(b"#")
        if not line.content:
            comment_start = None
        elif scalar_indent is not None and (line.indent > scalar_indent or line.content.startswith((b"]", b"}"))):
            builder.content_end = line.end
        elif is_comment:
            comment_start = line.start if comment_start is None else comment_start
        elif not line.content.startswith((b"{{", b"{%")):
            start = line.start if comment_start is None else comment_start
            scalar_indent = _add_yaml_line(builder, line, start, item_counts)
            comment_start = None
            builder.content_end = line.end
    return builder.finish_outline()


def _add_yaml_line(builder: _OutlineBuilder, line: _Line, start: int, item_counts: dict[int, int]) -> int | None:
    """Return the indentation that the continuation of the line's scalar value would exceed, if it has one."""
    indent = line.indent
    item = _YAML_ITEM.match(line.content)
    # A sequence may have the indentation of its key, so an item's level is between that and the next.
    builder.close_definitions(2 * indent + bool(item))
    key = _YAML_KEY.match(line.content, item.end() if item else 0)
    if item:
        parent = builder.get_parent()
        parent_start = parent.start if parent else -1
        item_index = item_counts.get(parent_start, 0)
        item_counts[parent_start] = item_index + 1
        if not key and not _YAML_EMPTY_VALUE.match(line.content, item.end()):
            return indent
        signature = f"{item_index} {format_signature(line.content, item.end(), len(line.content))}".rstrip()
        builder.open_definition(2 * indent + 1, "item", b"%d" % item_index, signature, start)
        indent += item.end()
        start = line.start + indent
    if not key:
        return None
    name = key[1].rstrip().strip(b"\"'")
    builder.open_definition(2 * indent, "key", name, format_signature(name, 0, len(name)), start)
    return None if _YAML_EMPTY_VALUE.match(key[2] or b"") else indent


def scan_python(text: bytes) -> list[Definition]:
    """Return the classes and functions of a text that does not parse."""
    builder = _OutlineBuilder()
    prefix_start = None  # of the comments and decorators before a definition
    decorator_indent = None
    for line in _split_lines(_PYTHON_STRING_OR_COMMENT.sub(_mask_multiline_string, text)):
        is_closer = line.content.startswith((b")", b"]", b"}"))
        if decorator_indent is not None and (line.indent > decorator_indent or is_closer):
            continue
        if line.content.startswith((b"#", b"@")):
            prefix_start = line.start if prefix_start is None else prefix_start
            decorator_indent = line.indent if line.content.startswith(b"@") else decorator_indent
            continue
        if line.content and not is_closer:
            builder.close_definitions(line.indent)
        if header := _PYTHON_HEADER.match(line.content):
            _add_python_definition(builder, text, line, header, line.start if prefix_start is None else prefix_start)
        prefix_start = None
        decorator_indent = None
        if line.content:
            builder.content_end = line.end
    return [each._replace(has_error=True) for each in builder.finish_outline()]


def _add_python_definition(
    builder: _OutlineBuilder, text: bytes, line: _Line, header: re.Match[bytes], start: int
) -> None:
    parent = builder.get_parent()
    function_kind = "method" if parent and parent.kind == "class" else "function"
    header_end = _PYTHON_HEADER_END.search(text, line.start)
    signature = format_signature(text, line.start + line.indent, header_end.start() if header_end else line.end)
    builder.open_definition(
        line.indent, "class" if header[1] == b"class" else function_kind, header[2], signature, start
    )


def _mask_multiline_string(match: re.Match[bytes]) -> bytes:
    """Join the lines of a triple-quoted string, and keep its length."""
    return match[0].replace(b"\n", b" ") if match[1] else match[0]
