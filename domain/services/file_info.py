"""Describes an entry."""

from contextlib import closing, suppress
from typing import NamedTuple

from ..document_formats import TEXT_BASED_FORMATS, detect_document_format
from ..errors import FileError
from ..files.file_io import buffer_small_file, read_all
from ..files.images import MIME_TYPES, SIGNATURE_BYTES, ImageSize, detect_format, get_oriented_size
from ..files.path_resolver import PathRequest, PathResolver
from ..files.paths import get_basename
from ..files.text_statistics import ContentStatistics, compute_content_statistics
from ..limits import MAX_SOURCE_IMAGE_BYTES
from ..ports import EntryKind, FileReader, FileStat, FileSystem, ImageCodec
from ..ports.accounts import AccountDatabase, Ownership
from ..text.lines import LineEndings

__all__ = ["ContentInfo", "EntryKind", "FileInfoService", "LineEndings"]


class ContentInfo(NamedTuple):
    """What reading a regular file reveals."""

    size: int  # the true one, which in /proc differs from the reported one
    statistics: ContentStatistics
    format: str | None = None  # of an image, a document, an archive or a compressed file
    image_size: ImageSize | None = None


class FileInfo(NamedTuple):
    """An entry's metadata."""

    path: str
    stat: FileStat
    ownership: Ownership | None
    symlink_target: str | None = None
    content: ContentInfo | None = None  # None unless it is a readable regular file


class FileInfoService:
    """Reading takes no lock."""

    def __init__(self, fs: FileSystem, resolver: PathResolver, images: ImageCodec, accounts: AccountDatabase) -> None:
        self._fs = fs
        self._resolver = resolver
        self._images = images
        self._accounts = accounts

    def get_file_info(self, raw_path: str) -> FileInfo:
        """Describe an entry, without following it if it is a symlink."""
        resolved = self._resolver.resolve_path(PathRequest(raw_path, follow_symlinks=False))
        stat = self._resolver.require_existing(resolved)
        info = FileInfo(resolved.path, stat, self._accounts.get_ownership(stat.uid, stat.gid))
        if stat.kind == "symlink":
            return info._replace(symlink_target=self._fs.readlink(info.path))
        if stat.kind == "file":
            with suppress(PermissionError), closing(self._fs.open(info.path)) as reader:
                return info._replace(content=self._inspect_content(buffer_small_file(reader), get_basename(info.path)))
        return info

    def _inspect_content(self, reader: FileReader, name: str) -> ContentInfo:
        size = reader.stat.size
        statistics = compute_content_statistics(reader)
        if document_format := detect_document_format(reader.read, lambda: size, name):
            if document_format not in TEXT_BASED_FORMATS:  # a PDF can be valid UTF-8
                statistics = statistics._replace(text=None)
            return ContentInfo(size, statistics, document_format)
        image_format = detect_format(reader.read(0, SIGNATURE_BYTES))
        if image_format in MIME_TYPES:
            with suppress(ValueError, FileError):  # read_image reports what is wrong with it
                header = self._images.read_header(read_all(reader, MAX_SOURCE_IMAGE_BYTES), image_format)
                return ContentInfo(size, statistics, image_format, get_oriented_size(header))
        return ContentInfo(size, statistics, "HEIC" if image_format == "HEIC" else None)
