"""Describes a syntax error that a change adds. Dialects and templates that a parser does not know are not errors."""

import re
from typing import NamedTuple

from ..errors import FileError
from ..limits import KIB
from ..ports.syntax import Language, SyntaxParser, SyntaxProblem
from .encoding import BOM, is_binary
from .languages import DATA_LANGUAGES, SHEBANG_BYTES, detect_language
from .lines import LF, count_common_lines, normalize_newlines
from .revision import Revision

MAX_CHECKED_BYTES = 512 * KIB

_MAX_QUOTED_CHARS = 100
_JSON_WITH_COMMENTS_PATH = re.compile(
    r"(?:\.jsonc|/(?:[jt]sconfig[^/]*|\.?devcontainer|\.eslintrc|deno|tslint|typedoc|\.vscode/[^/]*)\.json)$"
)
_JSON_STRING = rb'"(?:[^"\\\n]|\\.)*"?'
_JSON_COMMENT = re.compile(rb"(%s)|//.*|/\*[\s\S]*?(?:\*/|\Z)" % _JSON_STRING)
_JSON_TRAILING_COMMA = re.compile(rb"(%s)|,(?=\s*[\]}])" % _JSON_STRING)
# A directive or an unquoted placeholder of Jinja, Go, ERB or envsubst. GitHub's ${{ }} is plain YAML.
_DATA_TEMPLATE = re.compile(
    rb"""^[^"'#\n]*(?:\{%|<%|(?<!\$)\{\{[-\s]*[\w.$/])|": *(?:\{\{ *[\w.]|\$\{)""", re.MULTILINE
)
_CODE_TEMPLATE = re.compile(rb"^[ \t]*(?:\{%|<%)|\{\{ ?cookiecutter\.|^[ /*]*@flow\b", re.MULTILINE)


class _Version(NamedTuple):
    lines: list[bytes]
    problems: list[SyntaxProblem]

    def get_line(self, index: int) -> bytes:
        return self.lines[min(index, len(self.lines) - 1)].strip()


def describe_new_syntax_error(parser: SyntaxParser, path: str, revision: Revision) -> str | None:
    """Return a warning if the new text has a syntax error that the old one has not. It never raises."""
    if max(revision.size, len(revision.old)) > MAX_CHECKED_BYTES:
        return None
    name = path.rpartition("/")[2]
    language = detect_language(name, b"" if "." in name else revision.new[:SHEBANG_BYTES])
    if language is None or not revision.new.strip() or is_binary(revision.new):
        return None
    try:
        return _compare_versions(parser, language, path, revision)
    except FileError:  # the parser is not installed, or timed out
        return None


def _compare_versions(parser: SyntaxParser, language: Language, path: str, revision: Revision) -> str | None:
    problems = parser.find_problems(language, revision.new)
    template = _DATA_TEMPLATE if language in DATA_LANGUAGES else _CODE_TEMPLATE
    if not problems or template.search(revision.new):
        return None
    old_text = revision.old
    if language == "json" and _allows_json_comments(path, revision):
        problems = parser.find_problems(language, _remove_json_extensions(revision.new))
        old_text = _remove_json_extensions(old_text)
    old = _Version(_split_text(revision.old), parser.find_problems(language, old_text) if old_text.strip() else [])
    new = _Version(_split_text(revision.new), problems)
    problem = _select_new_problem(old, new)
    if problem is None:
        return None
    line = new.get_line(problem.line_index).decode(errors="replace")[:_MAX_QUOTED_CHARS]
    return f"New syntax error at line {problem.line_index + 1} ({problem.message}): {line!r}"


def _split_text(text: bytes) -> list[bytes]:
    return normalize_newlines(text.removeprefix(BOM)).rstrip().split(LF)


def _select_new_problem(old: _Version, new: _Version) -> SyntaxProblem | None:
    """An old error can move, change its message, or hide later ones, so a new one must involve the changed lines."""
    prefix_count, suffix_count = count_common_lines(old.lines, new.lines)
    new_stop = len(new.lines) - suffix_count
    old_stop = len(old.lines) - suffix_count
    candidates = new.problems
    if old.problems:
        changes_old_error = any(
            each.line_index < old_stop and each.last_line_index >= prefix_count for each in old.problems
        )
        if changes_old_error and len(new.problems) <= len(old.problems):
            return None
        old_error_lines = {old.get_line(each.line_index) for each in old.problems}
        candidates = [
            each
            for each in new.problems
            if each.line_index <= new_stop
            and each.last_line_index >= prefix_count
            and new.get_line(each.line_index) not in old_error_lines
        ]
    if not candidates:
        return None
    problem = candidates[0]
    # An error node can start far before its cause, which is then in the changed lines.
    line_index = prefix_count if problem.line_index < prefix_count <= problem.last_line_index else problem.line_index
    return problem._replace(line_index=min(line_index, len(new.lines) - 1))


def _allows_json_comments(path: str, revision: Revision) -> bool:
    """Any file but package.json may start out with comments."""
    if _JSON_WITH_COMMENTS_PATH.search(path):
        return True
    text = revision.old or revision.new
    return not path.endswith("/package.json") and _JSON_COMMENT.sub(_blank_unless_string, text) != text


def _remove_json_extensions(text: bytes) -> bytes:
    """Remove comments and trailing commas, and keep the line numbers."""
    return _JSON_TRAILING_COMMA.sub(_blank_unless_string, _JSON_COMMENT.sub(_blank_unless_string, text))


def _blank_unless_string(match: re.Match[bytes]) -> bytes:
    return match[1] or LF * match[0].count(LF)
