"""Reads text and bytes."""

from typing import NamedTuple

from ..digests import compute_digest
from ..errors import FileError
from ..files.access_policy import AccessPolicy
from ..files.byte_range import ByteRange, compute_version, select_bytes
from ..files.file_io import TextPrefix, buffer_small_file, read_all, read_text_prefix
from ..files.follow_cursor import Rotation
from ..files.log_follower import FollowedLines, FollowRequest, LogFollower, create_end_cursor
from ..files.path_resolver import OpenFile, PathResolver
from ..files.paths import get_basename
from ..files.text_index import BlockCountCache, TextIndex
from ..files.text_range import RangeRequest, TextRange, select_numbered_range, select_range
from ..files.truncated_reads import TruncatedReads
from ..ports import FileSystem
from ..ports.syntax import SyntaxParser
from ..text.binary_encodings import BYTE_CODEC, BinaryEncoding
from ..text.encoding import UTF8, get_bom_preserving_codec
from ..text.languages import detect_language
from ..text.symbols import MAX_PARSED_BYTES, check_parsed_size, find_symbol
from ..transactions.diff_store import DiffStore

__all__ = [
    "FileBytes",
    "FilePrefix",
    "FileRange",
    "FollowRequest",
    "FollowedLines",
    "RangeRequest",
    "ReadService",
    "Rotation",
    "TextRange",
]


class FileRange(NamedTuple):
    """A range of a text file. `content` is the text of `range`, with line numbers if they were requested."""

    path: str
    size: int
    version: str | None
    content: str
    range: TextRange
    splits_line: bool  # whether the range starts or ends inside a line
    follow_cursor: str | None  # for a read from the end

    @property
    def has_outline(self) -> bool:
        """Whether the name and the size of the file are those of one that can be outlined."""
        return self.size <= MAX_PARSED_BYTES and detect_language(get_basename(self.path)) is not None


class FileBytes(NamedTuple):
    """A range of any file. `content` is the encoded data of `range`."""

    path: str
    size: int
    version: str | None
    content: str
    range: ByteRange


class FilePrefix(NamedTuple):
    """The start of a text file."""

    path: str
    prefix: TextPrefix


class ReadService:
    """Reading takes no lock."""

    def __init__(
        self,
        fs: FileSystem,
        policy: AccessPolicy,
        resolver: PathResolver,
        diff_store: DiffStore,
        truncated_reads: TruncatedReads,
        parser: SyntaxParser,
    ) -> None:
        self.roots = policy.roots
        self.read_only_roots = policy.read_only_roots
        self._fs = fs
        self._resolver = resolver
        self._diff_store = diff_store
        self._truncated_reads = truncated_reads
        self._parser = parser
        self._count_cache = BlockCountCache()
        self._follower = LogFollower(fs, policy, resolver)

    def get_base_directory(self) -> str:
        """Return the directory that relative paths start from."""
        return self._resolver.get_base_directory()

    def read_range(self, raw_path: str, request: RangeRequest, *, line_numbers: bool, codec: str) -> FileRange:
        """Read the characters, or the lines, that `request` selects."""
        with self._open_file(raw_path) as (path, unbuffered_reader):
            reader = buffer_small_file(unbuffered_reader)
            index = TextIndex(reader, codec, self._count_cache.get_counts(reader.stat, codec, self._fs.now_ns()))
            if line_numbers:
                text_range, content = select_numbered_range(index, request)
            else:
                text_range = select_range(index, request)
                content = text_range.text
            splits_line = not (index.is_line_boundary(text_range.start) and index.is_line_boundary(text_range.end))
            follow_cursor = create_end_cursor(reader, codec) if request.starts_from_end else None
        if text_range.is_truncated:
            self._truncated_reads.add_page(path, text_range.text, codec, backward=request.backward)
        elif _reads_remainder(text_range, request):
            self._truncated_reads.mark_remainder_known(path)
        return FileRange(path, reader.stat.size, index.version, content, text_range, splits_line, follow_cursor)

    def read_bytes(self, raw_path: str, request: RangeRequest, encoding: BinaryEncoding) -> FileBytes:
        """Read the bytes that `request` selects."""
        max_bytes = encoding.get_byte_capacity(request.max_chars)
        with self._open_file(raw_path) as (path, unbuffered_reader):
            reader = buffer_small_file(unbuffered_reader)
            byte_range = select_bytes(reader, request, max_bytes)
            counts = self._count_cache.get_counts(reader.stat, BYTE_CODEC, self._fs.now_ns())
            counts.version = counts.version or compute_version(reader)
        if byte_range.is_truncated:
            page = byte_range.data.decode(BYTE_CODEC)
            self._truncated_reads.add_page(path, page, BYTE_CODEC, backward=request.backward)
        elif request.offset + len(byte_range.data) == reader.stat.size:
            self._truncated_reads.mark_remainder_known(path)
        return FileBytes(path, reader.stat.size, counts.version, encoding.format_bytes(byte_range.data), byte_range)

    def read_new_lines(self, raw_path: str, request: FollowRequest) -> FollowedLines:
        """Read the complete lines that were added to a log since `request.cursor`."""
        return self._follower.read_new_lines(raw_path, request)

    def read_symbol(
        self, raw_path: str, name: str, request: RangeRequest, *, start_line: int | None, line_numbers: bool, codec: str
    ) -> FileRange:
        """Read the lines of the definition `name`, or those from `start_line` on. `request` selects no range."""
        with self._open_file(raw_path) as (path, reader):
            check_parsed_size(reader.stat.size)
            data = read_all(reader, MAX_PARSED_BYTES)
        text = data.decode(get_bom_preserving_codec(codec, data), "replace").encode(errors="replace")
        symbol = find_symbol(self._parser, get_basename(path), text, name, start_line)
        request = request._replace(by_lines=True, offset=(start_line or symbol.start_line) - 1, stop=symbol.end_line)
        file = self.read_range(raw_path, request, line_numbers=line_numbers, codec=codec)
        if file.version != compute_digest(data):
            raise FileError("conflict", "The file changed during the call. Repeat it.")
        return file

    def read_prefix(self, raw_path: str, max_chars: int) -> FilePrefix:
        """Read the first `max_chars` characters of a UTF-8 file."""
        with self._open_file(raw_path) as (path, reader):
            return FilePrefix(path, read_text_prefix(reader, max_chars))

    def record_returned_prefix(self, path: str, text: str, *, is_truncated: bool) -> None:
        """Record how much of a result of `read_prefix` the caller received."""
        if is_truncated:
            self._truncated_reads.add_page(path, text, UTF8, backward=False)
        else:
            self._truncated_reads.mark_remainder_known(path)

    def _open_file(self, raw_path: str) -> OpenFile:
        """A diff that this process saved bypasses the access policy."""
        if raw_path in self._diff_store and self._fs.stat(raw_path):
            return OpenFile(raw_path, self._fs.open(raw_path))
        return self._resolver.open_file(raw_path)


def _reads_remainder(text_range: TextRange, request: RangeRequest) -> bool:
    """Return whether a read continues to the far end of the file, as the last page or a read of the whole file does."""
    if request.backward:
        return text_range.first_index == 0
    return request.offset >= 0 and text_range.first_index + text_range.returned_count == text_range.total_count
