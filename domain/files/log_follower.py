"""Reads the lines that were added to a log since a cursor. It keeps no state between calls.

The unread bytes are one stream: the remainder of the cursor's file, any later rotated files, and the current file.
The cursor leaves a rotated file only once a later file has a line, because until then the writer may still use it.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from typing import NamedTuple

from ..errors import FileError
from ..ports import FileReader, FileSystem
from ..text.encoding import make_decode_error
from .access_policy import AccessPolicy
from .file_io import buffer_small_file
from .follow_cursor import FollowCursor, Rotation
from .line_codec import LineCodec
from .path_resolver import PathRequest, PathResolver, ResolvedPath
from .rotated_logs import RotatedLogFinder

_MAX_BYTES_PER_CHAR = 4
_MAX_ATTEMPTS = 3


class FollowRequest(NamedTuple):
    """The arguments of a read with a cursor."""

    cursor: str
    max_chars: int
    codec: str
    strict: bool


class FollowedLines(NamedTuple):
    """The result of `read_new_lines`."""

    path: str
    size: int
    text: str
    cursor: str
    is_truncated: bool
    splits_line: bool
    rotation: Rotation | None  # only in the first result after it
    rotated_path: str | None  # where the cursor's file is now, if that is known and is not `path`


class _Origin(NamedTuple):
    rotation: Rotation | None = None
    rotated_paths: Sequence[str] = ()


class _OpenLog(NamedTuple):
    path: str
    origin: _Origin
    first: FileReader  # the file to read first
    current: FileReader | None  # the file at `path`
    end: FollowCursor | None  # of `current`

    def is_continued_by(self, later: "_OpenLog") -> bool:
        """Return whether the same files are at the same paths in `later`, and have at most grown."""
        if not (self.end and later.current):
            return self.origin == later.origin and self.current is later.current
        is_same_file = self.end.matches_inode(later.current.stat) and self.end.matches_content(later.current)
        return self.origin == later.origin and is_same_file


class _Source(NamedTuple):
    reader: FileReader
    offset: int


class _Segment(NamedTuple):
    """Bytes of a file from `offset` on, and any newline that was added to end its last line."""

    reader: FileReader
    offset: int
    data: bytes


def create_end_cursor(reader: FileReader, codec: str) -> str:
    """Return the cursor after the last complete line, so that a half-written line is later returned whole."""
    return FollowCursor.from_reader(reader, LineCodec(codec, reader).find_last_line_end(reader)).to_text()


class LogFollower:
    """Follows logs through rotation by rename, and by copy and truncation."""

    def __init__(self, fs: FileSystem, policy: AccessPolicy, resolver: PathResolver) -> None:
        self._fs = fs
        self._resolver = resolver
        self._finder = RotatedLogFinder(fs, policy)

    def read_new_lines(self, raw_path: str, request: FollowRequest) -> FollowedLines:
        """Return the complete lines after `request.cursor` that fit in `request.max_chars`."""
        cursor = FollowCursor.from_text(request.cursor)
        for _ in range(_MAX_ATTEMPTS):
            resolved = self._resolver.resolve_path(PathRequest(raw_path))
            if resolved.stat:
                self._resolver.require_regular_file(resolved)
            # A rotation during the read could make it skip or repeat a file, so the log is examined before and after.
            with suppress(FileNotFoundError), ExitStack() as stack:
                log = self._open_log(stack, resolved, cursor)
                lines = self._read_page(stack, log, cursor, request)
                if log.is_continued_by(self._open_log(stack, resolved, cursor)):
                    return lines
        raise FileError("conflict", "The file was rotated or rewritten during the call. Repeat it.")

    def _open_log(self, stack: ExitStack, resolved: ResolvedPath, cursor: FollowCursor) -> _OpenLog:
        current = self._open_reader(stack, resolved.path) if self._fs.stat(resolved.path) else None
        end = FollowCursor.from_reader(current, current.stat.size) if current else None
        origin = self._locate_cursor(resolved.path, current, cursor)
        first = self._open_reader(stack, origin.rotated_paths[0]) if origin.rotated_paths else current
        if first is None:
            raise self._resolver.make_not_found_error(resolved)
        return _OpenLog(resolved.path, origin, first, current, end)

    def _read_page(
        self, stack: ExitStack, log: _OpenLog, cursor: FollowCursor, request: FollowRequest
    ) -> FollowedLines:
        rotation, rotated_paths = log.origin
        codec = LineCodec(request.codec, log.first)
        is_position_lost = rotation and not rotated_paths
        first = _Source(log.first, codec.find_first_line_start(log.first) if is_position_lost else cursor.offset)
        later_readers = chain(
            (self._open_reader(stack, path) for path in rotated_paths[1:]),
            [log.current] if log.current and rotated_paths else [],
        )
        sources = chain([first], (_Source(each, codec.find_first_line_start(each)) for each in later_readers))
        max_bytes = _MAX_BYTES_PER_CHAR * (request.max_chars + 2)
        # After a truncation, the writer continues its line in the next file.
        segments = _read_segments(sources, max_bytes, codec.newline if rotation == "replaced" else b"")
        data = b"".join(segment.data for segment in segments)
        page = codec.select_page(data, request.max_chars)
        end = _locate_offset(segments, page.byte_count)
        return FollowedLines(
            log.path,
            log.current.stat.size if log.current else 0,
            _decode_page(segments, data[: page.byte_count], codec.name, strict=request.strict),
            FollowCursor.from_reader(*end, None if end.reader is log.current else rotation).to_text(),
            is_truncated=page.is_full or len(data) >= max_bytes,
            splits_line=page.splits_line,
            rotation=None if cursor.rotation and rotated_paths else rotation,
            rotated_path=next(iter(rotated_paths), None),
        )

    def _locate_cursor(self, path: str, current: FileReader | None, cursor: FollowCursor) -> _Origin:
        has_same_inode = current is not None and cursor.matches_inode(current.stat)
        has_same_content = current is not None and cursor.matches_content(current)
        if has_same_inode and has_same_content:
            return _Origin()
        rotated_paths = self._finder.find_rotated_paths(path, cursor, include_copies=not has_same_content)
        if has_same_content and cursor.offset and not rotated_paths and not cursor.rotation:
            return _Origin()  # an atomic write extended the file, or its filesystem has no stable inode numbers
        return _Origin(cursor.rotation or ("truncated" if has_same_inode else "replaced"), rotated_paths)

    def _open_reader(self, stack: ExitStack, path: str) -> FileReader:
        return buffer_small_file(stack.enter_context(closing(self._fs.open(path))))


def _read_segments(sources: Iterable[_Source], max_bytes: int, terminator: bytes) -> list[_Segment]:
    """Read `max_bytes` in total. `terminator` ends the last line of each file that a non-empty one follows."""
    segments: list[_Segment] = []
    for reader, offset in sources:
        data = reader.read(offset, min(max_bytes, reader.stat.size - offset))
        if segments and not data:
            continue
        if segments and segments[-1].data and not segments[-1].data.endswith(terminator):
            segments[-1] = segments[-1]._replace(data=segments[-1].data + terminator)
        segments.append(_Segment(reader, offset, data))
        max_bytes -= len(data)
        if not max_bytes:
            break
    return segments


def _locate_offset(segments: Sequence[_Segment], stream_offset: int) -> _Source:
    """Convert an offset in the joined `segments`. One between two files belongs to the earlier file."""
    for segment in segments:
        if stream_offset <= len(segment.data):
            break
        stream_offset -= len(segment.data)
    return _Source(segment.reader, min(segment.offset + stream_offset, segment.reader.stat.size))


def _decode_page(segments: Sequence[_Segment], data: bytes, codec: str, *, strict: bool) -> str:
    try:
        return data.decode(codec, "strict" if strict else "replace")
    except UnicodeDecodeError as error:
        raise make_decode_error(codec, _locate_offset(segments, error.start).offset) from None
