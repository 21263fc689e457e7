"""Finds the error nodes of a tree-sitter tree."""

import re
from collections.abc import Iterator
from itertools import islice

from tree_sitter import Node

from ...domain.ports.syntax import Language, SyntaxProblem
from .c_problems import select_real_problems
from .trees import parse_text

CHECK_TIMEOUT_SECONDS = 1.0

_MAX_PROBLEMS = 200
_MAX_LINE_BYTES = 500
_MAX_QUOTED_BYTES = 30
# Valid code that a grammar rejects. Kotlin: a one-line class, a constructor on a new line, a soft keyword as a name.
_UNSUPPORTED_SYNTAX: dict[Language, bytes] = {
    "kotlin": rb"\{ *(?:\w+ )*(?:fun|val|var) .*\}|\bconstructor\(|\b(?:by|final|open|data)[.),]",
    "shell": rb"\bfor \w+ do\b",
}


def find_tree_problems(language: Language, text: bytes) -> list[SyntaxProblem]:
    """Return the innermost errors of `text`."""
    text += b"\n"  # some grammars require a final line ending
    problems = []
    for node in islice(_iter_error_nodes(parse_text(language, text, CHECK_TIMEOUT_SECONDS)), _MAX_PROBLEMS):
        line_start = text.rfind(b"\n", 0, node.start_byte) + 1
        line = text[line_start : line_start + _MAX_LINE_BYTES].partition(b"\n")[0]
        if language in _UNSUPPORTED_SYNTAX and re.search(_UNSUPPORTED_SYNTAX[language], line):
            break  # later errors may be its consequences
        line_index = text.count(b"\n", 0, node.start_byte)
        last_line_index = line_index + text[node.start_byte : node.end_byte].rstrip().count(b"\n")
        problems.append(SyntaxProblem(line_index, last_line_index, _describe_error(text, node)))
    return select_real_problems(text, problems) if problems and language in ("c", "cpp") else problems


def _iter_error_nodes(root: Node) -> Iterator[Node]:
    stack = [root] if root.has_error else []
    while stack:
        node = stack.pop()
        erroneous_children = [child for child in node.children if child.has_error or child.is_error]
        if not erroneous_children:
            yield node
        stack += reversed(erroneous_children)


def _describe_error(text: bytes, node: Node) -> str:
    if node.is_missing:
        return f"missing {node.type!r}"
    quoted = text[node.start_byte : node.end_byte]
    if not node.is_error or b"\n" in quoted or len(quoted) > _MAX_QUOTED_BYTES:
        return "invalid syntax"
    return f"unexpected {quoted.decode(errors='replace')!r}"
