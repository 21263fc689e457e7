"""The type of a parameter that is a time in the past."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from .parameters import ParameterType, make_value_error, parse_string

# A bare M is rejected, since it can mean minutes or months.
_SECONDS_BY_UNIT = {
    "(?i:s|secs?|seconds?)": 1,
    "m|(?i:mins?|minutes?)": 60,
    "(?i:h|hrs?|hours?)": 3600,
    "(?i:d|days?)": 86400,
    "(?i:w|weeks?)": 7 * 86400,
    "(?i:mo|months?)": 30 * 86400,
    "(?i:y|years?)": 365 * 86400,
}
_AGE = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) *([A-Za-z]+)(?: ago)?")


def _parse_past_time(name: str, value: object) -> datetime | timedelta:
    """Accept an age, or an ISO 8601 time, which without an offset is local."""
    text = parse_string(name, value).strip()
    if match := _AGE.fullmatch(text):
        for unit_pattern, seconds in _SECONDS_BY_UNIT.items():
            if re.fullmatch(unit_pattern, match[2]):
                return timedelta(seconds=float(match[1]) * seconds)
    with suppress(ValueError, OverflowError, OSError):
        time = datetime.fromisoformat(re.sub("[Zz]$", "+00:00", text))
        return time if time.tzinfo else time.astimezone()
    raise make_value_error(name, 'an age such as "30m", "24h" or "7d", or an ISO date such as "2024-03-15"', value)


PAST_TIME = ParameterType({"type": "string"}, _parse_past_time)
