"""Displays a spreadsheet's serial date, which counts days, as the tokens of a format code specify."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

_DATE_TOKEN = re.compile(r"(?i)([ymdhs])\1*|\[([hms])\2*\]")
_ERA_TOKEN = re.compile(r"(?i)g+|e+")
_SECONDS_BY_UNIT = {"h": 3600, "m": 60, "s": 1}
_SECONDS_PER_DAY = 86400
_FICTITIOUS_LEAP_DAY = 60  # the 1900 date system counts 29 February 1900


class _Moment(NamedTuple):
    time: datetime
    elapsed_seconds: int


# Templates for str.format, whose argument is a _Moment. Python's strftime uses English names unless a locale is set.
_TEMPLATE_BY_TOKEN = {
    "y": "{0.time:%y}",
    "yy": "{0.time:%y}",
    "yyy": "{0.time.year}",
    "yyyy": "{0.time.year}",
    "m": "{0.time.month}",
    "mm": "{0.time.month:02}",
    "mmm": "{0.time:%b}",
    "mmmm": "{0.time:%B}",
    "d": "{0.time.day}",
    "dd": "{0.time.day:02}",
    "ddd": "{0.time:%a}",
    "dddd": "{0.time:%A}",
    "aaa": "{0.time:%a}",
    "aaaa": "{0.time:%A}",
    "h": "{0.time.hour}",
    "hh": "{0.time.hour:02}",
    "s": "{0.time.second}",
    "ss": "{0.time.second:02}",
    "am/pm": "{0.time:%p}",
    "a/p": "{0.time:%p}",
}

_Field = Callable[[_Moment], str]


def is_date_format(tokens: list[str]) -> bool:
    """Return whether `tokens` display a date, a time or a duration."""
    return any(map(_DATE_TOKEN.fullmatch, tokens))


def has_calendar_date(tokens: list[str]) -> bool:
    """Return whether `tokens` display a year or a day. A negative value is then a date before the epoch."""
    return any(token[0] in "yYdD" for token in tokens)


def compile_date_format(
    tokens: list[str], get_literal: Callable[[str], str], uses_1904_dates: bool
) -> Callable[[float], str]:
    """Return the formatter for `tokens`. A date in another calendar is shown as an ISO date."""
    if any(map(_ERA_TOKEN.fullmatch, tokens)):
        tokens = ["yyyy", "-", "mm", "-", "dd"]
    fields = [_compile_field(tokens, index) or _make_literal(get_literal(token)) for index, token in enumerate(tokens)]
    epoch = datetime(1904, 1, 1) if uses_1904_dates else datetime(1899, 12, 30)
    decimal_count = tokens.count("0")

    def format_date(serial: float) -> str:
        seconds = round(serial * _SECONDS_PER_DAY, decimal_count)
        day_shift = int(not uses_1904_dates and 1 <= serial < _FICTITIOUS_LEAP_DAY)
        moment = _Moment(epoch + timedelta(day_shift, seconds), int(seconds))
        return "".join([field(moment) for field in fields])

    return format_date


def _make_literal(text: str) -> _Field:
    return lambda _moment: text


def _compile_field(tokens: list[str], index: int) -> _Field | None:
    token = tokens[index].lower()
    if token.startswith("[") and _DATE_TOKEN.fullmatch(token):
        return lambda moment: str(moment.elapsed_seconds // _SECONDS_BY_UNIT[token[1]]).zfill(len(token) - 2)
    if token == "0" and "." in tokens[:index]:
        digit_index = tokens[:index].count("0")
        return lambda moment: f"{moment.time.microsecond:06}"[digit_index : digit_index + 1]
    if token in ("m", "mm") and _is_minute(tokens, index):
        return lambda moment: str(moment.time.minute).zfill(len(token))
    if token in ("h", "hh") and any(each.lower() in ("am/pm", "a/p") for each in tokens):
        return lambda moment: str(moment.time.hour % 12 or 12).zfill(len(token))
    template = _TEMPLATE_BY_TOKEN.get(token[:4] if _DATE_TOKEN.fullmatch(token) else token)
    return template.format if template else None


def _is_minute(tokens: list[str], index: int) -> bool:
    """`m` is the minute after an hour or before a second, and otherwise the month."""
    previous_units = [token.lower().strip("[")[0] for token in tokens[:index] if _DATE_TOKEN.fullmatch(token)]
    next_units = [token.lower().strip("[")[0] for token in tokens[index + 1 :] if _DATE_TOKEN.fullmatch(token)]
    return previous_units[-1:] == ["h"] or next_units[:1] == ["s"]
