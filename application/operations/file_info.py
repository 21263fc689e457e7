"""The get_file_info tool."""

import os
from typing import TypedDict

from ...domain.services.file_info import ContentInfo, EntryKind, FileInfoService, LineEndings
from ..error_formats import make_read_error_format
from ..operation import operation
from ..parameters import PathArgument
from ..replies import build_metadata, format_timestamp
from ..results import FileResult


class _FileInfoFields(TypedDict):
    path: str
    kind: EntryKind
    size: int
    mode: str
    modified: str
    accessed: str


class FileInfoReply(_FileInfoFields, total=False):
    owner: str
    group: str
    link_target: str
    readable: bool
    version: str | None
    binary: bool
    utf8: bool
    total_lines: int
    line_endings: LineEndings
    final_newline: bool
    bom: bool
    format: str
    width: int
    height: int


@operation(FileInfoService, effect="read_only", error_format=make_read_error_format("stat"))
def get_file_info(entries: FileInfoService, path: PathArgument) -> FileResult[FileInfoReply]:
    """Get an entry's kind, size, times, mode, owner and format; a symlink's target; a text file's line count, line
    endings and BOM; an image's dimensions."""
    info = entries.get_file_info(os.fspath(path))
    reply = FileInfoReply(
        path=info.path,
        kind=info.stat.kind,
        size=info.stat.size,
        mode=f"{info.stat.mode:04o}",
        modified=format_timestamp(info.stat.modified_ns / 1e9),
        accessed=format_timestamp(info.stat.accessed_ns / 1e9),
    )
    if info.ownership:
        reply["owner"] = info.ownership.owner
        reply["group"] = info.ownership.group
    if info.symlink_target is not None:
        reply["link_target"] = info.symlink_target
    elif info.content:
        _add_content_info(reply, info.content)
    elif info.stat.kind == "file":
        reply["readable"] = False
    return FileResult(reply, build_metadata("stat", info.path))


def _add_content_info(reply: FileInfoReply, content: ContentInfo) -> None:
    text = content.statistics.text
    reply["size"] = content.size
    reply["version"] = content.statistics.version
    reply["binary"] = text is None
    if text:
        reply["utf8"] = text.is_utf8
        reply["total_lines"] = text.line_count
        reply["line_endings"] = text.line_endings
        reply["final_newline"] = text.has_final_newline
    if text or content.statistics.has_bom:
        reply["bom"] = content.statistics.has_bom
    if content.format:
        reply["format"] = content.format
    if content.image_size:
        reply["width"] = content.image_size.width
        reply["height"] = content.image_size.height
