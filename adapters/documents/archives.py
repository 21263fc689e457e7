"""Lists zip and tar archives, and opens their members. Nothing is extracted to a disk."""

import difflib
import stat
import tarfile
import time
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, NamedTuple

from ...domain.errors import FileError
from .parsed_document import make_encrypted_error

_LINES_PER_CHUNK = 256
_MAX_COMPARED_NAMES = 5000
_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800


class _Member(NamedTuple):
    name: str  # a directory's ends in a slash
    size: int
    modified: tuple[int, ...]  # starts with the year, month, day, hour and minute
    open_file: Callable[[], IO[bytes] | None] | None  # None unless it is a regular file
    symlink_target: str = ""


def iter_listing(file: IO[bytes], is_tar: bool) -> Iterator[str]:
    """Yield groups of lines, each with a member's name, size and modification time, separated by tabs."""
    lines = map(_format_member, _iter_members(file, is_tar))
    while text := "".join(islice(lines, _LINES_PER_CHUNK)):
        yield text


def open_member(file: IO[bytes], is_tar: bool, name: str) -> IO[bytes]:
    """Open the regular file `name`. Of several with that name, the last is the current one."""
    members = {_normalize_name(member.name): member for member in _iter_members(file, is_tar)}
    member = members.get(_normalize_name(name))
    if member is None:
        names = [each for each in members if each.endswith("/" + name)]
        names = names or difflib.get_close_matches(name, list(members)[:_MAX_COMPARED_NAMES], 1)
        suggestion = f" Did you mean {names[0]!r}?" if names else ""
        message = f"The archive has no member {name[:200]!r}.{suggestion} Omit `member` to list the members."
        raise FileError("not_found", message)
    if member.open_file and (member_file := member.open_file()):
        return member_file
    kind = f"a symlink to {member.symlink_target[:200]!r}" if member.symlink_target else "not a regular file"
    raise FileError("not_a_file", f"The member {name[:200]!r} is {kind}. Omit `member` to list the members.")


def _iter_members(file: IO[bytes], is_tar: bool) -> Iterator[_Member]:
    return _iter_tar_members(tarfile.TarFile(fileobj=file, encoding="utf-8")) if is_tar else _iter_zip_members(file)


def _iter_tar_members(archive: tarfile.TarFile) -> Iterator[_Member]:
    for info in archive:
        modified: tuple[int, ...] = (0,) * 5
        with suppress(OverflowError, OSError, ValueError):
            modified = time.gmtime(info.mtime)
        open_file = partial(archive.extractfile, info) if info.isfile() or info.islnk() else None
        yield _Member(info.name + "/" * info.isdir(), info.size, modified, open_file, info.linkname * info.issym())


def _iter_zip_members(file: IO[bytes]) -> Iterator[_Member]:
    archive = zipfile.ZipFile(file)
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _ZIP_UTF8_FLAG:
            with suppress(UnicodeError):  # macOS writes UTF-8 names without the flag
                name = name.encode("cp437").decode()
        is_file = not name.endswith("/") and not stat.S_ISLNK(info.external_attr >> 16)
        open_file = partial(_open_zip_member, archive, info) if is_file else None
        yield _Member(name, info.file_size, info.date_time, open_file)


def _open_zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise make_encrypted_error()
    try:
        return archive.open(info)
    except NotImplementedError:
        message = f"The member's compression method ({info.compress_type}) is not supported."
        raise FileError("format_unsupported", message) from None


def _format_member(member: _Member) -> str:
    name = _escape_name(member.name)
    if member.symlink_target:
        name += " -> " + _escape_name(member.symlink_target)
    return "{}\t{}\t{:04}-{:02}-{:02} {:02}:{:02}\n".format(name, member.size, *member.modified)


def _escape_name(name: str) -> str:
    """Escape control characters and undecodable bytes, so that a member is one line."""
    if name.isprintable():
        return name
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char for char in name)


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", _escape_name(name)).removeprefix("./").strip("/")
