"""Finds syntax errors with each language's exact parser where there is one, and otherwise with tree-sitter."""

import json
import re
import symtable
import sys
import warnings
from contextlib import suppress

from ...domain.errors import MissingExtraError
from ...domain.ports.syntax import Language, SyntaxProblem

_PYTHON_FILE_NAME = "<mcp_server_fs>"
_MAX_YAML_DEPTH = 200  # libyaml's time is quadratic in it
_TOML_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
# Syntax that an older interpreter rejects, by the version that added it.
_PYTHON_SYNTAX_BY_VERSION = {
    (3, 11): rb"except\s*\*|\[(?:.*, *)?\*\w|: \*\w",
    (
        3,
        12,
    ): rb"""^\s*(?:(?:async )?def|class) \w+\[|^\s*type \w+(?:\[.*\])? *=|\b(?i:r?fr?)["'].*\{[^}]*(?:["'\\#]|$)""",
    (3, 13): rb"^\s*(?:(?:async )?def|class|type) \w+\[[^\]]*=",
    (3, 14): rb"""\b(?i:r?tr?)["']|except\*? [\w.]+(?:, *[\w.]+)+ *:""",
    (3, 15): rb"^\s*lazy (?:import|from) |[\[({]\*\*?\w.* for ",
}
_MAX_PYTHON_LINE_BYTES = 500


def find_problems(language: Language, text: bytes) -> list[SyntaxProblem]:
    """Return the syntax errors of `text`, which has no BOM."""
    with suppress(RecursionError, MemoryError):  # nesting that is too deep for a parser is not a syntax error
        if language == "python":
            return _find_python_problems(text)
        if language == "json":
            return _find_json_problems(text)
        if language == "yaml":
            return _find_yaml_problems(text)
        if language == "toml":
            return _find_toml_problems(text)
        if language != "markdown":
            return _find_tree_problems(language, text)
    return []


def _find_tree_problems(language: Language, text: bytes) -> list[SyntaxProblem]:
    from .tree_problems import find_tree_problems

    return find_tree_problems(language, text)


def _find_python_problems(text: bytes) -> list[SyntaxProblem]:
    """The interpreter finds the first error, and tree-sitter, if it is installed, any later ones."""
    warnings.filterwarnings("ignore", module=_PYTHON_FILE_NAME)  # such as for an invalid escape sequence
    try:
        symtable.symtable(text.decode(errors="replace"), _PYTHON_FILE_NAME, "exec")  # faster than ast.parse
    except SyntaxError as error:
        line_index = (error.lineno or 1) - 1
        problem = SyntaxProblem(line_index, line_index, error.msg)
        is_newer = not isinstance(error, IndentationError) and _has_newer_python_syntax(text.split(b"\n"), line_index)
    except ValueError:  # a NUL, before Python 3.12
        return []
    else:
        return []
    problems = [] if is_newer else [problem]
    with suppress(ImportError, MissingExtraError):
        later_problems = _find_tree_problems("python", text)
        lines = text.split(b"\n")
        problems += [
            each
            for each in later_problems
            if each.line_index > line_index and not _has_newer_python_syntax(lines, each.line_index)
        ]
    return problems


def _has_newer_python_syntax(lines: list[bytes], line_index: int) -> bool:
    line = b"".join(lines[line_index : line_index + 1])[:_MAX_PYTHON_LINE_BYTES]
    patterns = [pattern for version, pattern in _PYTHON_SYNTAX_BY_VERSION.items() if sys.version_info < version]
    return any(re.search(pattern, line) for pattern in patterns)


def _find_json_problems(text: bytes) -> list[SyntaxProblem]:
    try:
        json.loads(text.decode(errors="replace"), parse_int=str)  # int() has a limit on digits
    except json.JSONDecodeError as error:
        return [SyntaxProblem(error.lineno - 1, error.lineno - 1, error.msg.removesuffix(" at"))]
    return []


def _find_toml_problems(text: bytes) -> list[SyntaxProblem]:
    if sys.version_info < (3, 11):
        return _find_tree_problems("toml", text)
    import tomllib

    try:
        tomllib.loads(text.decode(errors="replace"))
    except ValueError as error:
        position = _TOML_POSITION.search(str(error))
        line_index = int(position[1]) - 1 if position and position[1] else text.rstrip().count(b"\n")
        return [SyntaxProblem(line_index, line_index, _TOML_POSITION.sub("", str(error)))]
    return []


def _find_yaml_problems(text: bytes) -> list[SyntaxProblem]:
    """Only events are parsed, so no tag is resolved and no alias is expanded."""
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:
                break
    except yaml.MarkedYAMLError as error:
        line_index = error.problem_mark.line if error.problem_mark else 0
        # An unclosed quote or bracket, or a key without a colon, is noticed only on a later line.
        if error.context_mark and not (error.context or "").startswith("while parsing a block"):
            line_index = error.context_mark.line
        return [SyntaxProblem(line_index, line_index, error.problem or "invalid YAML")]
    except yaml.YAMLError:  # an encoding error or a control character, which has no line
        return []
    return []
