"""Determines the language of a file."""

import re

from ..ports.syntax import Language
from .file_types import get_suffix

DATA_LANGUAGES: frozenset[Language] = frozenset(["json", "yaml", "toml"])
SHEBANG_BYTES = 80

_SUFFIXES_BY_LANGUAGE: dict[Language, str] = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "kotlin": "kt kts",
    "c": "c",
    "cpp": "cc cpp cxx h hh hpp hxx ino",  # the grammar of C++ also reads a C header
    "csharp": "cs",
    "ruby": "rb rake gemspec",
    "php": "php",
    "shell": "sh bash bashrc bash_profile",
    "markdown": "md markdown mdx",
    "json": "json jsonc",
    "yaml": "yaml yml",
    "toml": "toml",
}
_LANGUAGE_BY_SUFFIX = {suffix: language for language, each in _SUFFIXES_BY_LANGUAGE.items() for suffix in each.split()}
_LANGUAGE_BY_NAME: dict[str, Language] = {"Gemfile": "ruby", "Rakefile": "ruby", "Pipfile": "toml"}
_LANGUAGE_BY_INTERPRETER: dict[bytes, Language] = {
    b"sh": "shell",
    b"bash": "shell",
    b"dash": "shell",
    b"python": "python",
    b"node": "javascript",
    b"ruby": "ruby",
    b"php": "php",
}
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#! *\S*/(?:env +(?:-S +)?)?([a-z]+)")


def detect_language(file_name: str, header: bytes = b"") -> Language | None:
    """Return the language by `file_name`, or for a name without a dot, by the shebang line in `header`."""
    if "." in file_name:
        return _LANGUAGE_BY_SUFFIX.get(get_suffix(file_name))
    shebang = _SHEBANG.match(header, 0, SHEBANG_BYTES)
    return _LANGUAGE_BY_INTERPRETER.get(shebang[1]) if shebang else _LANGUAGE_BY_NAME.get(file_name)
