"""Searches the text of the files of a walk.

Small files are loaded in groups. While matches are rare, one scan of a group's joined text rules out most of its files.
A large file is scanned one block at a time, and a position in it is a line number, or a byte offset if no lines are
reported. Both count from 1.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

from ..cancellation import raise_if_cancelled
from ..limits import MIB
from ..ports import Checkpoint, FileSystem
from ..text.lines import LF, count_newlines
from .document_search import DocumentSource
from .file_groups import FileGroup, GroupLoader, TextFile
from .line_blocks import LineTooLongError
from .match_lines import ContextSize, LineBatch, LineCollector
from .scan_pool import iter_scan_results
from .text_query import TextQuery
from .walker import Cursor, EntryBatch, WalkState

ResultT = TypeVar("ResultT")

MIN_LINE_SCAN_SECONDS = 1.0  # the deadline aborts no scan of one line sooner

_MAX_OFFLOADED_GROUP_BYTES = 2 * MIB
_MAX_FAST_SCAN_SECONDS = 0.02
_MAX_GROUP_SECONDS = 0.1
_MIN_OFFLOADED_SECONDS = 0.0002  # a faster scan does not repay the thread switches
_MAX_OFFLOADED_SECONDS = 0.25  # the deadline waits for the scans that have started


class MatchCount(NamedTuple):
    """The number of matching lines in a file, from `cursor` on."""

    cursor: Cursor
    line_count: int


class _FilteredGroup(NamedTuple):
    file_count: int
    candidates: list[TextFile]  # the files that may match


class _Block(NamedTuple):
    text: bytes
    position: int
    next_position: int


class _Matches(NamedTuple):
    line_count: int
    line_ends: list[int]  # empty if the lines were only counted


_Scan = Callable[[bytes, Checkpoint], _Matches]


class _BlockScan(NamedTuple):
    block: _Block
    matches: _Matches | None  # None if the deadline aborted the scan
    seconds: float


class _ScanTimeoutError(Exception):
    """Aborts the scan of one long line."""


class TextSearcher:
    """Searches one walk from `start` on. Skipped files and the cursor of a timeout are recorded in `walker`."""

    def __init__(
        self,
        fs: FileSystem,
        walker: WalkState,
        query: TextQuery,
        start: Cursor,
        documents: DocumentSource,
        *,
        include_binary: bool = False,
        uses_threads: bool = True,
    ) -> None:
        self._fs = fs
        self._walker = walker
        self.query = query
        self._pattern = query.pattern
        self._start = start
        self._documents = documents
        self._loader = GroupLoader(fs, walker, query.block_format, documents, include_binary)
        self.has_match = False
        self._are_matches_frequent = False
        self._uses_threads = uses_threads
        if uses_threads:
            self._loader.max_group_bytes = _MAX_OFFLOADED_GROUP_BYTES
        self._should_offload = False
        self._scan_seconds = 0.0  # of the latest scan
        self.matched_hints: set[str] = set()

    def iter_line_batches(self, batches: Iterator[EntryBatch], context: ContextSize) -> Iterator[LineBatch]:
        """Yield the matching lines and their context."""
        return self._iter_results(batches, partial(self._iter_file_lines, context))

    def iter_match_counts(self, batches: Iterator[EntryBatch], *, first_only: bool) -> Iterator[MatchCount]:
        """Yield each file that matches. With `first_only`, its scan ends early, and its count is a lower bound."""
        return self._iter_results(batches, partial(self._iter_file_count, first_only))

    def _iter_results(
        self, batches: Iterator[EntryBatch], search_file: Callable[[TextFile], Iterator[ResultT]]
    ) -> Iterator[ResultT]:
        walker = self._walker
        groups = self._loader.iter_groups(batches)
        for file_count, candidates in iter_scan_results(self._filter_group, groups, self._is_offloaded):
            result_count = 0
            for file in candidates:
                if walker.stop_if_expired(file.relative_path):
                    return
                for result in search_file(file):
                    self.has_match = True
                    result_count += 1
                    yield result
                if walker.resume_cursor and walker.resume_cursor.key == file.relative_path:  # it timed out inside
                    return
            self._are_matches_frequent = 4 * result_count > file_count

    def _iter_file_lines(self, context: ContextSize, file: TextFile) -> Iterator[LineBatch]:
        first_line_number = self._get_start_position(file)
        collector = LineCollector(file.relative_path, self._pattern, context, first_line_number)
        if file.text is not None:
            if line_ends := file.line_ends or self._pattern.find_line_ends(file.text, raise_if_cancelled):
                yield from collector.iter_batches(file.text, 1, line_ends)
            return
        # A match in the `after` lines before the start can have context that is still to be reported.
        blocks = self._iter_blocks(file, count_newlines, first_line_number - context.after)
        for block, matches in self._scan_blocks(file, blocks, self._find_lines, collector.get_resume_line_number):
            batches = collector.iter_batches(block.text, block.position, matches.line_ends)
            yield from map(self._documents.label_lines, batches) if file.is_document else batches

    def _iter_file_count(self, first_only: bool, file: TextFile) -> Iterator[MatchCount]:
        start_position = self._get_start_position(file)
        if file.line_ends:
            line_count = len(file.line_ends)
        elif file.text is not None:
            count_lines = self._pattern.has_match if first_only else self._pattern.count_lines
            line_count = int(count_lines(file.text, raise_if_cancelled))
        else:
            line_count = 0
            blocks = (_trim_block(block, start_position) for block in self._iter_blocks(file, len, start_position))
            for _, matches in self._scan_blocks(file, blocks, self._count_lines, lambda position: position):
                line_count += matches.line_count
                if first_only and line_count:
                    break
        if line_count:
            yield MatchCount(Cursor(file.relative_path, start_position), line_count)

    def _find_lines(self, text: bytes, checkpoint: Checkpoint) -> _Matches:
        line_ends = self._pattern.find_line_ends(text, checkpoint)
        return _Matches(len(line_ends), line_ends)

    def _count_lines(self, text: bytes, checkpoint: Checkpoint) -> _Matches:
        return _Matches(self._pattern.count_lines(text, checkpoint), [])

    def _get_start_position(self, file: TextFile) -> int:
        return self._start.number if file.relative_path == self._start.key else 0

    def _check_utf8(self, relative_path: str, text: bytes) -> None:
        if not self.has_match and not text.isascii():
            try:
                text.decode()
            except UnicodeDecodeError:
                self._walker.skip_log.add_example("not_utf8", relative_path)

    def _is_offloaded(self, _group: FileGroup) -> bool:
        return self._should_offload and not self._are_matches_frequent

    def _filter_group(self, group: FileGroup) -> _FilteredGroup:
        file_count = len(group.names)
        if self._are_matches_frequent:
            return _FilteredGroup(file_count, list(map(group.get_file, range(file_count))))
        if self.query.needs_valid_utf8 and not self.has_match:
            for batch, name, text in zip(group.batches, group.names, group.texts, strict=True):
                self._check_utf8(batch.relative_path + name, text)
        start_time = time.monotonic()
        line_ends = self._scan_text(self._find_lines, group.join_texts(), raise_if_cancelled).line_ends
        if time.monotonic() - start_time > _MAX_GROUP_SECONDS:  # the deadline is checked between groups
            self._loader.reset_group_size()
        return _FilteredGroup(file_count, group.select_files(line_ends))

    def _scan_text(self, scan: _Scan, text: bytes, checkpoint: Checkpoint) -> _Matches:
        """Call `scan`, and decide where the next scan runs. Until there is a match, also try the alternatives."""
        start_time = time.perf_counter()
        matches = scan(text, checkpoint)
        if matches.line_count:
            self.has_match = True
        for hint, pattern in () if self.has_match else self.query.alternatives:
            if hint not in self.matched_hints and pattern.has_match(text, checkpoint):
                self.matched_hints.add(hint)
        self._scan_seconds = time.perf_counter() - start_time
        is_slow = _MIN_OFFLOADED_SECONDS < self._scan_seconds < _MAX_OFFLOADED_SECONDS
        self._should_offload = self._uses_threads and is_slow and self._pattern.releases_gil
        return matches

    def _iter_blocks(self, file: TextFile, measure: Callable[[bytes], int], first_position: int) -> Iterator[_Block]:
        """Yield the blocks from the one that contains `first_position` on. `measure` gives a block's length."""
        position = 1
        try:
            for text in self._iter_texts(file):
                if self.query.needs_valid_utf8:
                    self._check_utf8(file.relative_path, text)
                block = _Block(text, position, position + measure(text))
                position = block.next_position
                if position > first_position:
                    yield block
        except LineTooLongError:
            self._walker.skip_log.add_skipped("line_too_long", file.relative_path)
        except OSError:
            self._walker.skip_log.add_skipped("unreadable", file.relative_path)

    def _iter_texts(self, file: TextFile) -> Iterator[bytes]:
        block_format = self.query.block_format
        if file.is_document:
            yield from self._documents.iter_blocks(file.path, file.relative_path, block_format)
        else:
            with closing(self._fs.open(file.path)) as reader:
                yield from block_format.iter_blocks(reader, lambda: self._scan_seconds < _MAX_FAST_SCAN_SECONDS)

    def _scan_blocks(
        self, file: TextFile, blocks: Iterator[_Block], scan: _Scan, get_resume_position: Callable[[int], int]
    ) -> Iterator[tuple[_Block, _Matches]]:
        """Yield each block with its matching lines, until the deadline. Each call advances the cursor."""
        walker = self._walker
        scan_block = partial(self._scan_block, scan)
        for block, matches, seconds in iter_scan_results(scan_block, blocks, self._is_block_offloaded):
            if matches is not None:
                yield block, matches
                cursor = Cursor(file.relative_path, get_resume_position(block.next_position))
            else:
                cursor = Cursor(file.relative_path, get_resume_position(block.position))
                if cursor <= self._start or 2 * seconds > walker.timeout_seconds:  # another call would fail too
                    cursor = Cursor(file.relative_path, block.next_position)
                    walker.skip_log.add_skipped("line_timeout", file.relative_path)
            if walker.is_deadline_exceeded() and cursor > self._start:
                walker.resume_cursor = cursor
                return

    def _is_block_offloaded(self, block: _Block) -> bool:
        return self._should_offload and not _is_single_line(block)

    def _scan_block(self, scan: _Scan, block: _Block) -> _BlockScan:
        start_time = time.monotonic()

        def check_deadline() -> None:
            if self._walker.is_deadline_exceeded() and time.monotonic() - start_time > MIN_LINE_SCAN_SECONDS:
                raise _ScanTimeoutError

        try:
            matches = self._scan_text(
                scan, block.text, check_deadline if _is_single_line(block) else raise_if_cancelled
            )
        except _ScanTimeoutError:
            matches = None
        return _BlockScan(block, matches, time.monotonic() - start_time)


def _trim_block(block: _Block, first_offset: int) -> _Block:
    """Drop the bytes before `first_offset`, from a block whose positions are byte offsets."""
    if block.position >= first_offset:
        return block
    return _Block(block.text[first_offset - block.position :], first_offset, block.next_position)


def _is_single_line(block: _Block) -> bool:
    return block.text.index(LF) + 1 == len(block.text)
