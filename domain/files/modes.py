"""Parses a mode as `chmod` takes it, without setuid and setgid."""

import re

from ..errors import FileError, make_argument_error

_OCTAL = re.compile(r"(?:0o?)?([0-7]{3,4})")
_CLAUSE = re.compile(r"(?P<who>[ugoa]*)(?P<operator>[-+=])(?P<permissions>[rwxXs]*)")
_MASK_BY_WHO = {"u": 0o700, "g": 0o070, "o": 0o007, "a": 0o777}
_MASK_BY_PERMISSION = {"r": 0o444, "w": 0o222, "x": 0o111}
_SETUID_AND_SETGID_BITS = 0o6000


def compute_mode(text: str, old_mode: int, is_directory: bool) -> int:
    """Return the mode that `text`, such as "755", "+x" or "u+x,go-w", gives an entry that has `old_mode`.

    A directory keeps its setgid bit. A file loses setuid and setgid, which a new mode could make effective.
    """
    if octal := _OCTAL.fullmatch(text):
        mode = int(octal[1], 8)
        if mode & _SETUID_AND_SETGID_BITS:
            raise _make_setuid_error(text)
    else:
        mode = old_mode & ~_SETUID_AND_SETGID_BITS
        for clause in text.split(","):
            mode = _apply_clause(clause.strip(), mode, is_directory)
    return mode | (old_mode & _SETUID_AND_SETGID_BITS if is_directory else 0)


def to_windows_mode(mode: int, is_directory: bool) -> int:
    """Return the mode that Windows reports once `mode` is set. It stores only whether a file is read-only."""
    if is_directory:
        return 0o777
    return 0o666 if mode & 0o200 else 0o444


def _apply_clause(text: str, mode: int, is_directory: bool) -> int:
    clause = _CLAUSE.fullmatch(text)
    if not clause:
        raise make_argument_error(f'mode must be like "755", "+x" or "u+x,go-w", not {text[:40]!r}.')
    if "s" in clause["permissions"] and clause["operator"] != "-":
        raise _make_setuid_error(text)
    who_mask = 0
    for who in clause["who"] or "a":
        who_mask |= _MASK_BY_WHO[who]
    is_executable = is_directory or mode & _MASK_BY_PERMISSION["x"]
    permissions = clause["permissions"].replace("X", "x" if is_executable else "")
    bits = who_mask & sum(_MASK_BY_PERMISSION.get(each, 0) for each in set(permissions))
    if clause["operator"] == "-":
        return mode & ~bits
    if clause["operator"] == "=":
        mode &= ~who_mask
    if not clause["who"]:  # in place of the umask: only the owner gains write access, and only readers can execute
        bits &= 0o744 | ((mode | bits) & 0o044) >> 2
    return mode | bits


def _make_setuid_error(text: str) -> FileError:
    return make_argument_error(f"mode {text} would set setuid or setgid, which this tool never does.")
