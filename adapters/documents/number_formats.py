"""Displays a number as a spreadsheet's format code specifies (ECMA-376 part 1, 18.8.31), in the English locale."""

import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

from .date_formats import compile_date_format, has_calendar_date, is_date_format

NumberFormatter = Callable[[float], str]

_TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|General|AM/PM|A/P|E[+-]|([ymdhsage])\1*|.')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?[0-9]+\.?[0-9]*)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_PLACEHOLDERS = ("0", "#", "?")
_DECIMAL_CONTEXT = Context(prec=400, rounding=ROUND_HALF_UP)

# The formats that depend on the reader's locale have an ISO date, and no currency symbol.
_BUILTIN_FORMAT_IDS = {
    "0": [1],
    "0.00": [2],
    "#,##0": [3],
    "#,##0.00": [4],
    "0%": [9],
    "0.00%": [10],
    "0.00E+00": [11],
    "# ?/?": [12],
    "# ??/??": [13],
    "yyyy-mm-dd": [14, *range(27, 32), 36, *range(50, 59)],
    "d-mmm-yy": [15],
    "d-mmm": [16],
    "mmm-yy": [17],
    "h:mm AM/PM": [18],
    "h:mm:ss AM/PM": [19],
    "h:mm": [20, 32, 34],
    "h:mm:ss": [21, 33, 35],
    "yyyy-mm-dd h:mm": [22],
    "#,##0;(#,##0)": [37, 38],
    "#,##0.00;(#,##0.00)": [39, 40],
    "mm:ss": [45],
    "[h]:mm:ss": [46],
    "mm:ss.0": [47],
    "##0.0E+0": [48],
}


class _Section(NamedTuple):
    condition: Callable[[float], bool] | None
    format_number: NumberFormatter
    is_signed: bool = False  # whether format_number takes the value, and not its magnitude


def get_builtin_format(format_id: int) -> str | None:
    """Return the code of a format that a workbook can use without defining it."""
    return next((code for code, format_ids in _BUILTIN_FORMAT_IDS.items() if format_id in format_ids), None)


@lru_cache(maxsize=1024)
def compile_number_format(code: str | None, uses_1904_dates: bool) -> NumberFormatter:
    """Return the formatter for `code`. A value that the code cannot display is shown in the General format."""
    if not code or code.lower() in ("general", "@"):
        return _format_general
    token_lists: list[list[str]] = [[]]
    for match in _TOKEN.finditer(code):
        if match[0] == ";":
            token_lists.append([])
        else:
            token_lists[-1].append(match[0])
    sections = [_compile_section(tokens, uses_1904_dates) for tokens in token_lists[:3] if "@" not in tokens]
    return partial(_format_value, sections) if sections else _format_general


def _format_general(value: float) -> str:
    return f"{value:.15g}".upper()


def _format_value(sections: list[_Section], value: float) -> str:
    """Without conditions, the sections are for positive numbers, negative numbers and zero."""
    has_conditions = sections[0].condition is not None
    if has_conditions:
        index = next((index for index, each in enumerate(sections) if not each.condition or each.condition(value)), -1)
    elif value < 0 and len(sections) > 1:
        index = 1
    else:
        index = 2 if value == 0 and len(sections) > 2 else 0
    section = sections[index]
    try:
        text = section.format_number(value if section.is_signed else abs(value)).strip()
    except (ArithmeticError, ValueError):
        return _format_general(value)
    has_own_sign = section.is_signed or (index == 1 and not has_conditions) or text.startswith(("-", "("))
    is_rounded_to_zero = value < 0 and not re.search("[1-9]", text)
    return "-" + text if value < 0 and not has_own_sign and not is_rounded_to_zero else text


def _compile_section(tokens: list[str], uses_1904_dates: bool) -> _Section:
    condition = None
    if match := next(filter(None, map(_CONDITION.fullmatch, tokens)), None):
        condition = partial(_compare_value, match[1], float(match[2]))
    if is_date_format(tokens):
        return _Section(
            condition, compile_date_format(tokens, _get_literal, uses_1904_dates), has_calendar_date(tokens)
        )
    return _Section(condition, _compile_digits(tokens))


def _compare_value(comparison: str, threshold: float, value: float) -> bool:
    return bool(_COMPARISONS[comparison](value, threshold))


def _get_literal(token: str) -> str:
    """Return the text that a token displays, if it is not a placeholder. Padding and colors display none."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in '"\\':
        return token[1:-1] if token[0] == '"' else token[1:]
    return "" if token[0] in "[_*" else token


def _join_literals(tokens: list[str]) -> str:
    return "".join(map(_get_literal, tokens))


def _compile_digits(tokens: list[str]) -> NumberFormatter:
    indexes = [index for index, token in enumerate(tokens) if token in _PLACEHOLDERS or token.lower() == "general"]
    if not indexes:
        return lambda _value: _join_literals(tokens)
    start = indexes[0] - (tokens[: indexes[0]][-1:] == ["."])
    end = indexes[-1] + 1
    while end < len(tokens) and (
        tokens[end] == "," or ("/" in tokens[start : end + 1] and tokens[end] in "/123456789")
    ):
        end += 1
    prefix = _join_literals(tokens[:start])
    suffix = _join_literals(tokens[end:])
    pattern = tokens[start:end]
    exponent = 2 * tokens.count("%")
    while pattern[-1] == ",":  # each divides by 1000
        exponent -= 3
        pattern.pop()
    format_digits = _select_notation(pattern)
    return lambda value: prefix + format_digits(Decimal(f"{value:.15g}").scaleb(exponent)) + suffix


def _select_notation(pattern: list[str]) -> Callable[[Decimal], str]:
    if pattern[0].lower() == "general":
        return lambda value: _format_general(float(value))
    if "/" in pattern:
        return partial(_format_fraction, _join_literals(pattern))
    for index, token in enumerate(pattern):
        if token.upper() in ("E+", "E-"):
            return partial(_format_scientific, pattern[:index], token, pattern[index + 1 :].count("0"))
    return _compile_fixed_point(pattern)


def _compile_fixed_point(pattern: list[str]) -> Callable[[Decimal], str]:
    point_index = pattern.index(".") if "." in pattern else len(pattern)
    integer_pattern = [token for token in pattern[:point_index] if token != ","]
    decimals = "".join(token for token in pattern[point_index:] if token in _PLACEHOLDERS)
    min_decimal_count = len(decimals.rstrip("#?"))
    min_integer_count = len("".join(token for token in integer_pattern if token in _PLACEHOLDERS).lstrip("#?"))
    has_literals = any(token not in _PLACEHOLDERS for token in integer_pattern)
    has_grouping = "," in pattern[:point_index]
    quantum = Decimal(1).scaleb(-len(decimals))

    def format_fixed_point(value: Decimal) -> str:
        integer, _, fraction = f"{_DECIMAL_CONTEXT.quantize(value, quantum):f}".partition(".")
        integer = integer.lstrip("0").zfill(min_integer_count)
        if has_literals:
            integer = _interleave_literals(integer, integer_pattern)
        elif has_grouping and len(integer) > 3:
            integer = f"{int(integer):,}"
        fraction = fraction.rstrip("0").ljust(min_decimal_count, "0")
        return f"{integer}.{fraction}" if fraction else integer

    return format_fixed_point


def _interleave_literals(digits: str, pattern: list[str]) -> str:
    """Fill the placeholders of a pattern such as 000-0000 from the right."""
    remaining_digits = list(digits)
    parts = []
    for token in reversed(pattern):
        if token not in _PLACEHOLDERS:
            parts.append(_get_literal(token))
        elif remaining_digits:
            parts.append(remaining_digits.pop())
    return "".join(remaining_digits + parts[::-1])


def _format_scientific(pattern: list[str], exponent_token: str, exponent_width: int, value: Decimal) -> str:
    """With several integer placeholders, the exponent is a multiple of their number."""
    step = max(1, pattern.index(".") if "." in pattern else len(pattern))
    format_mantissa = _compile_fixed_point(pattern)
    exponent = value.adjusted() // step * step if value else 0
    if float(format_mantissa(value.scaleb(-exponent)) or 0) >= 10**step:  # rounding added a digit
        exponent += step
    sign = "-" if exponent < 0 else exponent_token[1].strip("-")
    return f"{format_mantissa(value.scaleb(-exponent))}{exponent_token[0]}{sign}{abs(exponent):0{exponent_width}}"


def _format_fraction(pattern: str, value: Decimal) -> str:
    numerator_pattern, _, denominator_pattern = pattern.partition("/")
    if denominator_pattern[:1] in _PLACEHOLDERS:
        fraction = Fraction(value).limit_denominator(10 ** len(denominator_pattern) - 1)
        numerator, denominator = fraction.as_integer_ratio()
    else:
        denominator = int(denominator_pattern)
        numerator = int(_DECIMAL_CONTEXT.to_integral_value(value * denominator))
    if " " not in numerator_pattern:
        return f"{numerator}/{denominator}"
    integer, numerator = divmod(numerator, denominator)
    return f"{integer or ''} {numerator}/{denominator}".lstrip() if numerator else str(integer)
