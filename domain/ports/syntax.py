"""The syntax port."""

from typing import Literal, NamedTuple, Protocol

Language = Literal[
    "python",
    "javascript",
    "typescript",
    "tsx",
    "go",
    "rust",
    "java",
    "kotlin",
    "c",
    "cpp",
    "csharp",
    "ruby",
    "php",
    "shell",
    "markdown",
    "json",
    "yaml",
    "toml",
]


class Definition(NamedTuple):
    """A named part of a text. Offsets count bytes."""

    kind: str
    name: str  # qualified, with dots
    signature: str  # on one line
    depth: int  # the number of enclosing definitions
    start: int  # of its doc comment, if it has one, or else of its decorators
    end: int
    has_error: bool = False  # `end` may then be wrong


class SyntaxProblem(NamedTuple):
    """A syntax error, and the lines that the parser attributes it to."""

    line_index: int
    last_line_index: int
    message: str


class SyntaxParser(Protocol):
    """Each `text` is UTF-8, and may have a BOM. A missing library is a MissingExtraError."""

    def find_definitions(self, language: Language, text: bytes) -> list[Definition]:
        """Return the definitions in source order, also if `text` has syntax errors."""

    def find_problems(self, language: Language, text: bytes) -> list[SyntaxProblem]:
        """Return syntax errors in source order. A parser that cannot recover returns only the first."""
