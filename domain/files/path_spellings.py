"""The ways in which models and people misspell a path. These apply only to names that do not exist as written."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from ..errors import FileError

# Which existing name a missing one can denote: "loose" ignores quotes and the spaces in a CJK name too, "invisible"
# ignores only Unicode normalization and the kind of space, and "exact" nothing. "literal" also gets no correction.
NameMatching = Literal["loose", "invisible", "exact", "literal"]

_SPECIAL_SPACES = dict.fromkeys((0xA0, 0x2007, 0x2009, 0x202F), " ")
# A client that decodes a name which is not UTF-8 gets U+FFFD for each invalid byte.
_LOOSE_EQUIVALENTS = (
    dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
    | dict.fromkeys((0x2018, 0x2019), "'")
    | dict.fromkeys((0x201C, 0x201D), '"')
)
_CJK = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef"
_SPACE_BESIDE_CJK = rf"(?<=[{_CJK}]) +| +(?=[{_CJK}])"  # compiled on first use, which takes milliseconds
_HAS_EQUIVALENTS = re.compile(r"""[^!-~]|['"]""")
_MAX_SUGGESTION_CANDIDATES = 2000

_MAY_NEED_CORRECTION = re.compile(r"""[\\'"`$%]|(^|/)\s|\s(/|$)|^file:|^[a-z]:/""", re.IGNORECASE)
_FILE_URL = re.compile(r"file:(//(?P<host>[^/]*))?(?P<path>/.*)", re.IGNORECASE | re.DOTALL)
_QUOTED = re.compile(r"""(['"`])(.+)\1""", re.DOTALL)
_HOME_VARIABLE = re.compile(r"(\$HOME|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE)(?=[/\\]|$)")
_OTHER_VARIABLE = re.compile(r"\$\{\w+\}|\$\(\w+\)|(\$[A-Z_][A-Z0-9_]+|%\w+%|\$env:\w+)(?=[/\\]|$)")
_DRIVE = re.compile(r"[A-Za-z]:[/\\]|\\\\\w")
_POSIX_SHELL_DRIVE = re.compile(r"(/mnt|/cygdrive)?/(?P<drive>[A-Za-z])(?P<path>/.*)", re.DOTALL)  # Git Bash and WSL
_WINDOWS_ILLEGAL_CHARACTER = re.compile(r'[<>:"|?*\x00-\x1f]')
_WINDOWS_RESERVED_NAME = re.compile(
    r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?|[. ]+", re.IGNORECASE
)
_BYTE_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f])")
_SHELL_ESCAPE = re.compile(r"""\\([ !"#$&'()*,;<>?\[\]`{|}])""")
_ESCAPED_LINE_ENDING = re.compile(r"(?<=\w)(\.\w+)(\\r)?\\n$")


class Correction(NamedTuple):
    """Another reading of a path. It `is_certain` if it only decodes a notation, such as a URL."""

    spelling: str
    is_certain: bool = False


def may_have_equivalent(name: str) -> bool:
    """Return False if no other name can be equivalent to `name`, which saves listing its directory."""
    return _HAS_EQUIVALENTS.search(name) is not None


def find_equivalent_name(
    name: str, names: Sequence[str], matching: NameMatching, *, allow_several: bool = False
) -> str | None:
    """Return the only one of `names` that is equivalent to `name`, or with `allow_several` the first."""
    normalizers: list[Callable[[str], str]] = [_normalize_invisible]
    if matching == "loose":
        normalizers.append(_normalize_loose)
    for normalize in normalizers:
        normalized_name = normalize(name)
        matches = [other for other in names if normalize(other) == normalized_name]
        if len(matches) == 1 or (matches and allow_several):
            return matches[0]
    return None


def find_similar_names(name: str, names: list[str]) -> list[str]:
    """Return up to three of `names` to suggest for the missing `name`."""
    import difflib

    name = _normalize_loose(name).lower()
    if len(names) > _MAX_SUGGESTION_CANDIDATES:
        letters = set(name)
        names = sorted(names, key=lambda other: (other[:4].lower() != name[:4], len(letters ^ set(other.lower()))))
    name_by_key = {_normalize_loose(other).lower(): other for other in names[:_MAX_SUGGESTION_CANDIDATES]}
    return [name_by_key[key] for key in difflib.get_close_matches(name, name_by_key, 3, 0.7)]


def is_last_name_literal(raw_path: str) -> bool:
    """Return whether the last name comes right after `./`."""
    return raw_path.rstrip("/").split("/")[-2:-1] == ["."]


def check_windows_name(name: str) -> None:
    """Raise if Windows does not permit `name` for a file or a directory."""
    if illegal := _WINDOWS_ILLEGAL_CHARACTER.search(name):
        raise FileError("invalid_path", f"{name!r} contains {illegal[0]!r}, which Windows does not permit in a name.")
    if _WINDOWS_RESERVED_NAME.fullmatch(name):
        raise FileError("invalid_path", f"Windows reserves the name {name!r}. Pass another name.")


def list_corrections(raw_path: str, missing_count: int, *, has_windows_paths: bool) -> list[Correction]:
    """Return the other readings of `raw_path`, whose last `missing_count` names do not exist.

    It raises for a notation that this machine cannot resolve.
    """
    shell_path = _POSIX_SHELL_DRIVE.fullmatch(raw_path) if has_windows_paths else None
    if shell_path and missing_count >= shell_path["path"].rstrip("/").count("/") + 1:
        return [Correction(f"{shell_path['drive']}:{shell_path['path']}")]
    if not _MAY_NEED_CORRECTION.search(raw_path):
        return []
    names = raw_path.split("/")
    indexes = [index for index, name in enumerate(names) if name not in ("", ".")][-missing_count:]
    indexes = [index for index in indexes if index == 0 or names[index - 1] != "."]
    is_unwrapped = False
    if 0 in indexes:
        text = _strip_quotes(raw_path)
        if url := _FILE_URL.fullmatch(text):
            return [Correction(_decode_file_url(url), is_certain=True)]
        if not has_windows_paths:
            _reject_drive(text)
        text = _expand_prefix(text)
        is_unwrapped = text != raw_path
        if is_unwrapped:
            names = text.split("/")
            indexes = list(range(len(names)))

    def correct_names(correct_name: Callable[[str], str]) -> str:
        return "/".join(correct_name(name) if index in indexes else name for index, name in enumerate(names))

    if not is_unwrapped and (decoded := correct_names(_decode_byte_escapes)) != raw_path:
        return [Correction(decoded, is_certain=True)]
    spellings = (
        correct_names(lambda name: _SHELL_ESCAPE.sub(r"\1", _clean_name(name)).replace("\\", "/")),
        correct_names(lambda name: _clean_name(name).replace("\\ ", " ").replace("\\", "/")),
    )
    return [Correction(spelling) for spelling in dict.fromkeys(spellings) if spelling and spelling != raw_path]


def _normalize_invisible(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name.translate(_SPECIAL_SPACES))


def _normalize_loose(name: str) -> str:
    if name.isascii():
        return name
    return re.sub(_SPACE_BESIDE_CJK, "", _normalize_invisible(name).translate(_LOOSE_EQUIVALENTS))


def _strip_quotes(text: str) -> str:
    text = text.strip() or text
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted and quoted[1] not in quoted[2] else text


def _clean_name(name: str) -> str:
    return _ESCAPED_LINE_ENDING.sub(r"\1", _strip_quotes(name))


def _decode_byte_escapes(name: str) -> str:
    """The server writes each byte of a name that is not UTF-8 as `\\xNN`."""
    return _BYTE_ESCAPE.sub(lambda match: chr(0xDC00 + int(match[1], 16)), name)


def _decode_file_url(url: re.Match[str]) -> str:
    from urllib.parse import unquote

    if url["host"] not in (None, "", "localhost"):
        raise FileError("invalid_path", f"{url[0]} names the host {url['host']}. A file URL starts with file:///.")
    path = unquote(url["path"], errors="surrogateescape")
    return path[1:] if _DRIVE.match(path, 1) else path


def _expand_prefix(text: str) -> str:
    if home := _HOME_VARIABLE.match(text):
        return "~" + text[home.end() :]
    if variable := _OTHER_VARIABLE.match(text):
        message = f"{text} starts with {variable[0]}, and variables are not expanded. Pass its value, or ./{text}."
        raise FileError("invalid_path", message)
    return text


def _reject_drive(text: str) -> None:
    if _DRIVE.match(text):
        relative_path = text[2:].replace("\\", "/").lstrip("/")
        message = f"{text} is a Windows path, and this machine has no such drive. Pass a path such as {relative_path}."
        raise FileError("invalid_path", message)
