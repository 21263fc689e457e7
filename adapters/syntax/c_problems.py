"""The grammars of C and C++ do not expand macros, so they reject much valid code. This separates the real errors."""

import re

from ...domain.ports.syntax import SyntaxProblem

_TOKEN = re.compile(
    rb"""^[ \t]*\#[ \t]*(?P<directive>\w*)(?:\\\r?\n|/\*[\s\S]*?\*/|.)*
    | //.* | /\*[\s\S]*?(?:\*/|\Z)
    | R"(?P<delimiter>\w*)\([\s\S]*?(?:\)(?P=delimiter)"|\Z) | "(?:\\[\s\S]|[^"\\\n])*"? | '(?:\\.\w*|[^'\\\n])'
    | (?P<bracket>[][(){}])""",
    re.MULTILINE | re.VERBOSE,
)
_OPENER_BY_CLOSER = {b")": b"(", b"]": b"[", b"}": b"{"}
# A probable macro, a part of a directive, an extension, or `new T*[n]`, which the grammar lacks.
_MACRO_USE = re.compile(
    rb"\b(?!NULL\b)[A-Z][A-Z\d_]{2}|\b_[_A-Z]|for_?each|\bva_arg\b|\basm\b|^\s*#|\\\r?$|\*\[|^@|^\s*\w+\r?$",
    re.MULTILINE,
)
_MACRO_CALL = re.compile(rb"\s*[A-Z][A-Z\d_]{2,}\(")
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(?:if|el|endif)", re.MULTILINE)
_CONDITIONAL_CONTEXT_LINES = 5


def select_real_problems(text: bytes, problems: list[SyntaxProblem]) -> list[SyntaxProblem]:
    """Return an unbalanced bracket, or else those of `problems` that no macro or conditional directive can explain."""
    if bracket_problem := _find_unbalanced_bracket(text):
        return [bracket_problem]
    lines = text.split(b"\n")
    real_problems = []
    follows_macro_error = False
    for problem in problems:
        first = problem.line_index
        stop = problem.last_line_index + 1
        context = lines[max(0, first - _CONDITIONAL_CONTEXT_LINES) : stop + _CONDITIONAL_CONTEXT_LINES]
        # A macro call on the next line can be an attribute of this declaration.
        next_line = b"".join(lines[stop : stop + 1])
        if (
            _MACRO_USE.search(b"\n".join(lines[first:stop]))
            or _MACRO_CALL.match(next_line)
            or _CONDITIONAL.search(b"\n".join(context))
        ):
            follows_macro_error = True
        elif not follows_macro_error or problem.message == "missing ';'":  # others may be its consequences
            real_problems.append(problem)
    return real_problems


def _find_unbalanced_bracket(text: bytes) -> SyntaxProblem | None:
    """Only the first branch of each conditional directive counts."""
    openers: list[re.Match[bytes]] = []
    is_later_branch: list[bool] = []  # for each open conditional
    for token in _TOKEN.finditer(text):
        directive = token["directive"] or b""
        bracket = token["bracket"]
        if directive.startswith(b"if"):
            is_later_branch.append(token[0].split()[-1] == b"0")
        elif directive.startswith(b"el") and is_later_branch:
            is_later_branch[-1] = True
        elif directive == b"endif":
            del is_later_branch[-1:]
        elif not bracket or any(is_later_branch):
            continue
        elif bracket not in _OPENER_BY_CLOSER:
            openers.append(token)
        elif openers and openers[-1][0] == _OPENER_BY_CLOSER[bracket]:
            openers.pop()
        elif openers and bracket == b"}":
            return _make_problem(text, openers[-1], "unclosed", token.start())
        else:
            return _make_problem(text, token, "unmatched", token.start())
    return _make_problem(text, openers[-1], "unclosed", len(text)) if openers else None


def _make_problem(text: bytes, bracket: re.Match[bytes], adjective: str, end: int) -> SyntaxProblem:
    line_index = text.count(b"\n", 0, bracket.start())
    return SyntaxProblem(line_index, text.count(b"\n", 0, end), f"{adjective} {bracket[0].decode()!r}")
