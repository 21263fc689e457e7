"""Loads the files of a text search in groups, so that one scan can cover many small files."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ..limits import KIB
from ..ports import FileSystem
from ..text.encoding import BOM, UTF8, is_binary
from ..text.lines import CR, LF
from .document_search import DocumentSource
from .line_blocks import FIRST_BLOCK_BYTES, BlockFormat, terminate_last_line
from .paths import join_path
from .walker import EntryBatch, WalkState

CACHED_GROUP_BYTES = 256 * KIB  # such a group is still in the CPU's cache when it is scanned

_FILES_PER_DEADLINE_CHECK = 64
_FILE_OVERHEAD_BYTES = KIB
_LF_BYTE = ord(LF)
_CR_BYTE = ord(CR)


class TextFile(NamedTuple):
    """A file to search."""

    path: str
    relative_path: str
    text: bytes | None  # None if the file is larger than one block, or a document
    line_ends: list[int] | None  # of its matching lines, if the scan of its group found them
    is_document: bool


class FileGroup:
    """Consecutive files of a walk. It keeps parallel lists, because most files never need a TextFile."""

    def __init__(self) -> None:
        self.batches: list[EntryBatch] = []
        self.names: list[str] = []
        self.texts: list[bytes] = []  # as blocks, but the last LF can be missing; empty if the file is not loaded
        self.is_document_by_unloaded_index: dict[int, bool] = {}

    def join_texts(self) -> bytes:
        """Return one block with the lines of all files."""
        parts = []
        for text in self.texts:
            parts.append(text)
            if text and text[-1] != _LF_BYTE:
                parts.append(LF)
        return b"".join(parts)

    def get_file(self, index: int, line_ends: list[int] | None = None) -> TextFile:
        """Return the file at `index`."""
        batch = self.batches[index]
        name = self.names[index]
        is_document = self.is_document_by_unloaded_index.get(index)
        text = terminate_last_line(self.texts[index]) if is_document is None else None
        return TextFile(
            join_path(batch.directory, name), batch.relative_path + name, text, line_ends, bool(is_document)
        )

    def select_files(self, line_ends: list[int]) -> list[TextFile]:
        """Return the files that are not loaded or contain one of `line_ends`, which are offsets in `join_texts`."""
        ends_by_index: dict[int, list[int]] = {index: [] for index in self.is_document_by_unloaded_index}
        if line_ends:
            sizes = [len(text) + (text[-1] != _LF_BYTE) if text else 0 for text in self.texts]
            file_offsets = list(accumulate(sizes, initial=0))
            for line_end in line_ends:
                index = bisect_left(file_offsets, line_end) - 1
                ends_by_index.setdefault(index, []).append(line_end - file_offsets[index])
        return [self.get_file(index, ends) for index, ends in sorted(ends_by_index.items())]


class GroupLoader:
    """Serves one walk, and records the files that it skips in `walker`. Group sizes double up to a limit."""

    def __init__(
        self,
        fs: FileSystem,
        walker: WalkState,
        block_format: BlockFormat,
        documents: DocumentSource,
        include_binary: bool,
    ) -> None:
        self._fs = fs
        self._walker = walker
        self._block_format = block_format
        self._documents = documents
        self._include_binary = include_binary
        self._group_bytes = FIRST_BLOCK_BYTES
        self.max_group_bytes = CACHED_GROUP_BYTES
        # Most files are their own text: they are small, and have no NUL, no CR and none of these first bytes.
        self._special_first_bytes = {prefix[:1] for prefix in (BOM, *documents.header_prefixes)}
        can_be_plain = block_format.codec == UTF8 and b"" not in documents.header_prefixes
        self._max_plain_bytes = block_format.block_bytes - 1 if can_be_plain else -1

    def reset_group_size(self) -> None:
        """Make the next groups small again."""
        self._group_bytes = FIRST_BLOCK_BYTES

    def iter_groups(self, batches: Iterator[EntryBatch]) -> Iterator[FileGroup]:
        """Yield the searchable files of `batches`, until the deadline."""
        group = FileGroup()
        byte_count = 0
        for batch in batches:
            names = self._select_regular_files(batch)
            headers = self._fs.read_headers(batch.directory, names, self._block_format.block_bytes)
            for count, (name, header) in enumerate(zip(names, headers, strict=True), 1):
                is_check_due = not byte_count or not count % _FILES_PER_DEADLINE_CHECK
                if is_check_due and self._walker.stop_if_expired(batch.relative_path + name):
                    yield group
                    return
                is_plain = (
                    isinstance(header, bytes)
                    and len(header) <= self._max_plain_bytes
                    and header[:1] not in self._special_first_bytes
                    and 0 not in header
                    and _CR_BYTE not in header
                )
                text = header if is_plain else self._load_text(group, batch, name, header)
                if isinstance(text, bytes):
                    group.batches.append(batch)
                    group.names.append(name)
                    group.texts.append(text)
                    byte_count += len(text) + _FILE_OVERHEAD_BYTES
                    if byte_count > self._group_bytes:
                        self._group_bytes = min(2 * self._group_bytes, self.max_group_bytes)
                        yield group
                        group = FileGroup()
                        byte_count = 0
        yield group

    def _select_regular_files(self, batch: EntryBatch) -> list[str]:
        kinds = batch.kinds
        names = [name for name in batch.names if kinds[name] == "file"]
        if len(names) < len(batch.names):
            for name in batch.names:
                if kinds[name] != "file":
                    self._walker.skip_log.add_skipped("not_regular", batch.relative_path + name)
        return names

    def _load_text(self, group: FileGroup, batch: EntryBatch, name: str, header: bytes | OSError) -> bytes | None:
        """Return the text of the next file of `group`, or None to skip it. A file that is not loaded is marked so."""
        if isinstance(header, OSError):
            self._walker.skip_log.add_skipped("unreadable", batch.relative_path + name)
            return None
        block_format = self._block_format
        is_whole_file = len(header) < block_format.block_bytes
        if header.startswith(self._documents.header_prefixes):
            treatment = self._documents.classify_file(
                join_path(batch.directory, name), header, is_whole_file=is_whole_file
            )
            if treatment == "extract":
                group.is_document_by_unloaded_index[len(group.names)] = True
                return b""
            if treatment != "not_a_document":
                self._walker.skip_log.add_skipped(treatment, batch.relative_path + name)
                return None
        text = block_format.transcode_header(header)
        if is_binary(text):
            if not self._include_binary:
                self._walker.skip_log.add_skipped("binary", batch.relative_path + name)
                return None
            self._walker.skip_log.add_example("not_utf8", batch.relative_path + name)
        if not is_whole_file:
            group.is_document_by_unloaded_index[len(group.names)] = False
            return b""
        return block_format.normalize_block(text, True)
