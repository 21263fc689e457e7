"""Parameter types. Each has one plain JSON schema, and a parser that accepts the spellings that models send."""

import json
import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, NamedTuple

from ..domain.errors import FileError, make_argument_error
from ..domain.limits import MAX_REPLY_CHARS
from ..domain.text.binary_encodings import BINARY_ENCODINGS
from ..domain.text.encoding import normalize_codec_name
from .results import JsonObject

_UNBOUNDED = 2**62


class ParameterType(NamedTuple):
    """How a parameter is described and parsed."""

    schema: JsonObject | None  # None omits the parameter from MCP
    parse: Callable[[str, Any], Any]  # takes the parameter's name and its value


class Parameter:
    """Metadata in `Annotated`. Without a `type`, the type follows from a `str`, `bool`, `int` or `Literal` hint."""

    def __init__(self, description: str | None = None, type: ParameterType | None = None) -> None:
        self.description = description
        self.type = type


def make_value_error(name: str, expected: str, value: object) -> FileError:
    """Return the error for a parameter whose `value` is not what `expected` describes."""
    if isinstance(value, str):
        actual = repr(value[:40])
    elif value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**30):
        actual = repr(value)
    else:
        actual = f"this {type(value).__name__}"
    return make_argument_error(f"{name} must be {expected}, not {actual}.")


def make_unknown_name_error(category: str, name: object, known_names: Iterable[str]) -> FileError:
    """Return the error for a `name` that is not among `known_names`, with the most similar one."""
    import difflib

    name_by_letters = {known_name.lower().replace("_", ""): known_name for known_name in known_names}
    text = str(name)[:60]
    similar = difflib.get_close_matches(text.lower().replace("_", ""), name_by_letters, 1, 0.6)
    suggestion = f" Did you mean {name_by_letters[similar[0]]}?" if similar else ""
    return make_argument_error(
        f"Unknown {category} {text!r}.{suggestion} Valid names: {', '.join(name_by_letters.values())}."
    )


def parse_string(name: str, value: object) -> str:
    """Accept only a string."""
    if not isinstance(value, str):
        raise make_value_error(name, "a string", value)
    return value


def parse_path(name: str, value: object) -> str:
    """Accept a string or a PathLike."""
    return parse_string(name, os.fspath(value) if isinstance(value, os.PathLike) else value)


def parse_boolean(name: str, value: object) -> bool:
    """Accept a boolean, 0 or 1, or "true" or "false" in any case."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if not isinstance(value, int) or value not in (0, 1):
        raise make_value_error(name, "true or false", value)
    return bool(value)


def parse_integer(name: str, value: object, minimum: int, maximum: int = _UNBOUNDED) -> int:
    """Accept an integer, also as a string or a float. Without a `maximum`, a huge value is clamped."""
    is_numeric_string = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,19}\s*", value)
    if isinstance(value, str | float) and (is_numeric_string or (isinstance(value, float) and value.is_integer())):
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool):
        raise make_value_error(name, "an integer", value)
    if maximum == _UNBOUNDED and value < minimum:
        raise make_value_error(name, f"at least {minimum}", value)
    if maximum != _UNBOUNDED and not minimum <= value <= maximum:
        raise make_value_error(name, f"from {minimum} to {maximum}", value)
    return min(value, maximum)


def decode_json_argument(name: str, value: object) -> object:
    """Decode an array or an object that was sent as a JSON string. Return any other value unchanged."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError) as error:
        raise make_argument_error(
            f"{name} is a string that is not valid JSON ({error}). Send it as an array."
        ) from None


def make_integer_type(minimum: int, maximum: int = _UNBOUNDED) -> ParameterType:
    """Return the type of an integer from `minimum` to `maximum`."""
    schema = {"type": "integer", "minimum": minimum} | ({} if maximum == _UNBOUNDED else {"maximum": maximum})
    return ParameterType(schema, partial(parse_integer, minimum=minimum, maximum=maximum))


def make_choice_type(choices: tuple[str, ...]) -> ParameterType:
    """Return the type of a string that is one of `choices`."""

    def parse_choice(name: str, value: object) -> object:
        if value not in choices:
            raise make_value_error(name, " or ".join(map(repr, choices)), value)
        return value

    return ParameterType({"type": "string", "enum": list(choices)}, parse_choice)


def _parse_encoding(name: str, value: object) -> str:
    return normalize_codec_name(parse_string(name, value))


def _parse_any_encoding(name: str, value: object) -> str:
    lowercase_name = parse_string(name, value).lower()
    return lowercase_name if lowercase_name in BINARY_ENCODINGS else _parse_encoding(name, value)


PATH = ParameterType({"type": "string"}, parse_path)
POSITIVE_INTEGER = make_integer_type(1)
SIGNED_INTEGER = ParameterType({"type": "integer"}, partial(parse_integer, minimum=-_UNBOUNDED))
# It counts from 1. Models fill an unused one with 0, which the operation must treat as absent.
OPTIONAL_ORDINAL = ParameterType(POSITIVE_INTEGER.schema, partial(parse_integer, minimum=0))
TYPE_BY_HINT: dict[object, ParameterType] = {
    str: ParameterType({"type": "string"}, parse_string),
    bool: ParameterType({"type": "boolean"}, parse_boolean),
    int: make_integer_type(0),
}

AnyPath = str | os.PathLike[str]
PathArgument = Annotated[AnyPath, Parameter(type=PATH)]
MaxChars = Annotated[int, Parameter(type=make_integer_type(1, MAX_REPLY_CHARS)._replace(schema={"type": "integer"}))]
Encoding = Annotated[
    str, Parameter("Python codec name, such as gbk or utf-16", ParameterType({"type": "string"}, _parse_encoding))
]
AnyEncoding = Annotated[
    str, Parameter("Python codec; base64 or hex for bytes", ParameterType({"type": "string"}, _parse_any_encoding))
]
TempDir = Annotated[AnyPath | None, Parameter(type=ParameterType(None, parse_path))]
IncludeDiff = Annotated[bool, Parameter("Only to preview")]
ExpectedVersion = Annotated[str | None, Parameter("Fail unless the file still has this `version`")]
Force = Annotated[bool, Parameter("Override an unsafe_content error")]
