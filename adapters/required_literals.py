"""Finds a set of strings of which every match of a pattern contains one."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from .regex_syntax import ParsedPattern, Token

_MAX_LITERAL_BYTES = 32
_MAX_LITERAL_COUNT = 500
_MAX_GROUP_DEPTH = 50
_MAX_COUNTED_LITERALS = 16
_CHARACTER_PROBABILITY = 0.05

_CostEstimator = Callable[[list[bytes]], float]

_LITERAL_ATOM = re.compile(r"[^\\.\[]|\\[!-/:-@\[-`{-~ ]")
_NON_ASCII_CASE_BY_LETTER = {b"k": "\u212a".encode(), b"s": "\u017f".encode()}  # the Kelvin sign and the long s


class RequiredLiterals(NamedTuple):
    """A line that contains none of `literals` does not match."""

    literals: tuple[bytes, ...]
    ignore_case: bool  # for ASCII letters
    is_sufficient: bool  # whether each line that contains one matches


def extract_required_literals(pattern: ParsedPattern, sample: bytes) -> RequiredLiterals | None:
    """Return the literals of `pattern`, whose syntax is valid, or None if one of its alternatives has none.

    Where there is a choice, they are the ones that are rarest in the text `sample`.
    """
    tokens = [token for token in pattern.tokens if token.kind != "flags"]  # each atom has its flags
    if sum(token.kind == "open" for token in tokens) > _MAX_GROUP_DEPTH:
        return None
    literals = _extract_from_group(iter(tokens), _make_cost_estimator(sample.lower()))
    if not all(literals) or len(literals) > _MAX_LITERAL_COUNT:
        return None
    ignore_case = any(token.ignore_case for token in tokens)
    is_plain = all(token.kind == "bar" or _get_literal(token) for token in tokens)
    is_complete = max(map(len, literals)) <= _MAX_LITERAL_BYTES
    if ignore_case:
        letters = b"".join(literals).lower()
        literals += [other_case for letter, other_case in _NON_ASCII_CASE_BY_LETTER.items() if letter in letters]
    return RequiredLiterals(
        tuple(sorted({literal[:_MAX_LITERAL_BYTES] for literal in literals})),
        ignore_case,
        is_sufficient=is_plain and is_complete and not ignore_case and not pattern.whole_word,
    )


class _Term(NamedTuple):
    """An operand and its repetition."""

    literals: list[bytes]  # one of them is required; an empty one requires nothing
    is_atom: bool
    min_count: int = 1
    is_repeated: bool = False


def _make_cost_estimator(lowercase_sample: bytes) -> _CostEstimator:
    remaining_counts = iter(range(_MAX_COUNTED_LITERALS))

    @cache
    def estimate_occurrences(literal: bytes) -> float:
        """A sample cannot show how rare a literal is that it lacks, so the length also counts."""
        is_counted = next(remaining_counts, None) is not None
        count = lowercase_sample.count(literal.lower()) if is_counted else 0
        return count + len(lowercase_sample) * _CHARACTER_PROBABILITY ** len(literal)

    return lambda literals: sum(map(estimate_occurrences, literals)) if all(literals) else math.inf


def _extract_from_group(tokens: Iterator[Token], estimate_cost: _CostEstimator) -> list[bytes]:
    """Consume `tokens` up to the end of the current group, and return the literals of all its alternatives."""
    literals: list[bytes] = []
    terms: list[_Term] = []
    for token in tokens:
        if token.kind == "close":
            break
        if token.kind == "bar":
            literals += _select_literals(terms, estimate_cost)
            terms = []
        elif token.kind == "open":
            terms.append(_Term(_extract_from_group(tokens, estimate_cost), is_atom=False))
        elif token.kind == "repeat":
            min_count = terms[-1].min_count * _get_min_count(token.text)
            terms[-1] = terms[-1]._replace(min_count=min_count, is_repeated=True)
        else:
            terms.append(_Term([_get_literal(token)], is_atom=True))
    return literals + _select_literals(terms, estimate_cost)


def _select_literals(terms: list[_Term], estimate_cost: _CostEstimator) -> list[bytes]:
    """Return the cheapest requirement of a concatenation."""
    candidates = []
    run = b""
    for term in terms:
        if term.is_atom and term.literals[0] and term.min_count:
            run += term.literals[0] * term.min_count
            if term.is_repeated:
                candidates.append([run])
                run = term.literals[0]
        else:
            candidates += [[run], term.literals if term.min_count else [b""]]
            run = b""
    candidates.append([run])
    return min(candidates, key=estimate_cost) if len(candidates) > 1 else candidates[0]


def _get_min_count(repeat: str) -> int:
    if repeat.startswith("{"):
        return int(re.split("[,}]", repeat[1:])[0])
    return int(repeat.startswith("+"))


def _get_literal(token: Token) -> bytes:
    """Return the character that `token` matches, or nothing if it is not a literal or has a non-ASCII case."""
    if token.kind != "atom" or not _LITERAL_ATOM.fullmatch(token.text):
        return b""
    character = token.text[-1]
    has_non_ascii_case = token.ignore_case and not character.isascii() and character.lower() != character.upper()
    return b"" if has_non_ascii_case else character.encode()
