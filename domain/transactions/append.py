"""Plans an append to a file that must not be replaced, such as a log that another process is writing."""

from contextlib import closing
from typing import NamedTuple

from ..digests import check_version, compute_digest
from ..errors import FileError
from ..files.file_io import SMALL_FILE_BYTES, read_all
from ..limits import MAX_TEXT_BYTES, MIB
from ..ports import FileStat, FileSystem
from ..text.edits import insert_at_end
from ..text.encoding import UTF8, encode_text, get_bom_preserving_codec, is_binary, make_decode_error, transcode_to_utf8
from ..text.revision import Revision
from .changeset import ChangeSet

_MAX_LOADED_LOG_BYTES = MIB
_MAX_CODE_UNIT_BYTES = 4


class PlannedAppend(NamedTuple):
    """`revision` and the versions are None if the file was not read completely."""

    revision: Revision | None = None
    old_version: str | None = None
    new_version: str | None = None


def plan_append(
    fs: FileSystem,
    changes: ChangeSet,
    path: str,
    stat: FileStat,
    text: bytes,
    *,
    codec: str,
    expected_version: str | None,
    requires_revision: bool,
) -> PlannedAppend | None:
    """Add an append of the UTF-8 `text` to `changes`, or return None if replacing the file is as safe."""
    writers = fs.get_writers(path)
    if writers == "positional":
        raise FileError(
            "in_use",
            f"A process has {path} open for writing without append mode (> instead of >>), and would overwrite the "
            "appended text. Close it there first.",
        )
    is_replaceable = stat.size <= MAX_TEXT_BYTES and writers == "none" and not fs.is_immutable(path)
    if not text or is_replaceable or (stat.link_count > 1 and writers != "appending"):
        return None
    max_loaded_bytes = _MAX_LOADED_LOG_BYTES if writers == "appending" else MAX_TEXT_BYTES
    with closing(fs.open(path)) as reader:
        stat = reader.stat
        header = reader.read(0, SMALL_FILE_BYTES)
        codec = get_bom_preserving_codec(codec, header)
        if stat.size <= max_loaded_bytes or expected_version or requires_revision:
            data = read_all(reader, MAX_TEXT_BYTES) if stat.size > MAX_TEXT_BYTES else reader.read(0, stat.size)
            if expected_version:
                check_version(expected_version, compute_digest(data))
            revision = insert_at_end(transcode_to_utf8(data, codec), text)
            appended = encode_text(revision.replacements[0].decode(), codec)
            planned = PlannedAppend(revision, compute_digest(data), compute_digest(data + appended))
        else:
            if codec == UTF8 and is_binary(header):
                raise make_decode_error(codec, header.find(0))
            # The end of the file is enough to find its line ending.
            offset = (stat.size - SMALL_FILE_BYTES) // _MAX_CODE_UNIT_BYTES * _MAX_CODE_UNIT_BYTES
            suffix = reader.read(offset, stat.size - offset).decode(codec, "replace").encode()
            appended = encode_text(insert_at_end(suffix, text).replacements[0].decode(), codec)
            planned = PlannedAppend()
    changes.append_data(path, stat, appended)
    return planned
