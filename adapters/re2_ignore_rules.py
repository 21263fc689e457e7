"""Implements IgnoreRules. pathspec parses gitignore syntax, and RE2 matches many rules in one pass."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import re2
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from .re2_scanner import build_options

_MAX_RULES_PER_SET = 2000
_DESCENDANT_SUFFIX = re.compile(r"\(\?:\(\?P<ps_d>/\)\|\$\)$|\(\?P<ps_d>/\)$")
_UNESCAPED_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$")
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t\r\n",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


class _IgnoreRule(NamedTuple):
    regex: str
    ignores: bool  # False for a negated rule
    is_directory_only: bool


class _RuleSet:
    """Rules in one automaton, which reports the ones that match. Like git, it compares bytes."""

    def __init__(self, rules: Sequence[_IgnoreRule]) -> None:
        options = build_options(encoding=re2.Options.Encoding.LATIN1, dot_nl=True)
        self.path_set = re2.Set.FullMatchSet(options)
        self.multiline_set = re2.Set.SearchSet(options)
        self.rules: list[_IgnoreRule] = []
        for rule in rules:
            with suppress(re2.error):  # in git, a malformed pattern matches nothing
                self.path_set.Add(rule.regex.encode("latin-1"))
                self.multiline_set.Add(f"(?m)(?:{rule.regex})$".encode("latin-1"))
                self.rules.append(rule)
        self.path_set.Compile()
        self.multiline_set.Compile()


@lru_cache(maxsize=64)
class Re2IgnoreRules:
    """All rules of one ignore file."""

    def __init__(self, lines: tuple[str, ...]) -> None:
        rules = []
        for line in lines:
            with suppress(ValueError):
                rules.append(_parse_ignore_rule(line))
        self._rule_sets = _compile_rule_sets(rules)

    def match_path(self, path: str, is_directory: bool) -> bool | None:
        encoded_path = path.encode(errors="surrogateescape")
        for rule_set in self._rule_sets:
            for index in sorted(rule_set.path_set.Match(encoded_path) or (), reverse=True):
                rule = rule_set.rules[int(index)]
                if is_directory or not rule.is_directory_only:
                    return rule.ignores
        return None

    def may_match_any(self, paths: Sequence[str]) -> bool:
        text = "\n".join(paths).encode(errors="surrogateescape")
        return any(rule_set.multiline_set.Match(text) for rule_set in self._rule_sets)


def _compile_rule_sets(rules: Sequence[_IgnoreRule]) -> list[_RuleSet]:
    """Split `rules` into sets that fit in RE2's memory limit. The last rules have precedence, and come first."""
    if len(rules) <= _MAX_RULES_PER_SET:
        with suppress(re2.error):
            rule_set = _RuleSet(rules)
            return [rule_set] if rule_set.rules else []
    middle = len(rules) // 2
    return _compile_rule_sets(rules[middle:]) + _compile_rule_sets(rules[:middle]) if middle else []


def _parse_ignore_rule(line: str) -> _IgnoreRule:
    """pathspec's regex also matches a directory's descendants. Git tests each entry separately, so that is removed."""
    line = _UNESCAPED_TRAILING_SPACES.sub("", line)
    pattern = line.removesuffix("/")
    for class_name, members in _POSIX_CLASSES.items():
        pattern = pattern.replace(class_name, members)
    prefix, slash, name = pattern.rpartition("/")
    if not slash and name.startswith("!"):
        prefix = "!"
        name = name[1:]
    if name and not name.strip("*"):
        name = "**/?*" if slash and name == "**" else "?*"
    byte_pattern = (prefix + slash + name).encode(errors="surrogateescape").decode("latin-1")
    regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(byte_pattern)
    if regex is None or ignores is None:
        raise ValueError(pattern)
    return _IgnoreRule(_DESCENDANT_SUFFIX.sub("", regex), ignores, is_directory_only=line.endswith("/"))
