"""Spreads the text search of a large tree over worker processes. Threads cannot do that, because of the GIL.

This process walks the tree and applies the access policy. A worker searches one slice of the selected files, with the
same TextSearcher. It gives up a slice that is slow, has many results or needs extraction. This process then searches
that slice and all later ones, so deadlines and cursors exist only here.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

from ..ports import FileSystem, PatternEngine, PatternSpec
from ..ports.processes import ProcessPool
from .document_search import DocumentSelection, DocumentSource
from .match_lines import ContextSize, LineBatch
from .scan_pool import iter_scan_results
from .search import MatchCount, TextSearcher
from .text_query import TextQuery, compile_query
from .walker import Cursor, EntryBatch, SkipLog, WalkState

MIN_FILES_TO_START_PROCESSES = 2000
FILES_PER_SLICE = 256

_MAX_SLICE_SECONDS = 0.5
_MAX_SLICE_LINES = 20_000


class _Output(NamedTuple):
    """Lines with `context`, or else a count for each file."""

    context: ContextSize | None = None
    first_only: bool = False

    def iter_results(self, searcher: TextSearcher, batches: Iterator[EntryBatch]) -> Iterator[Any]:
        if self.context is None:
            return searcher.iter_match_counts(batches, first_only=self.first_only)
        return searcher.iter_line_batches(batches, self.context)


class _SliceTask(NamedTuple):
    spec: PatternSpec
    encoding: str
    documents: DocumentSelection
    output: _Output
    has_match: bool  # in an earlier slice
    batches: list[EntryBatch]


class _SliceResult(NamedTuple):
    items: list[Any]
    skip_log: SkipLog
    matched_hints: set[str]


class ParallelSearcher:
    """Searches `batches` once. It yields what `searcher` alone would, in the same order."""

    def __init__(
        self,
        searcher: TextSearcher,
        state: WalkState,
        batches: Iterator[EntryBatch],
        documents: DocumentSelection,
        pool: ProcessPool,
    ) -> None:
        self._searcher = searcher
        self._state = state
        self._batches = batches
        self._documents = documents
        self._pool = pool
        self._uses_pool = pool.process_count > 0 and not documents.include_all
        self.matched_hints = searcher.matched_hints

    def iter_line_batches(self, context: ContextSize) -> Iterator[LineBatch]:
        """Yield the matching lines and their context."""
        return self._iter_results(_Output(context))

    def iter_match_counts(self, *, first_only: bool) -> Iterator[MatchCount]:
        """Yield each file that matches. With `first_only`, its count is a lower bound."""
        return self._iter_results(_Output(first_only=first_only))

    def _iter_results(self, output: _Output) -> Iterator[Any]:
        if not self._uses_pool:
            yield from output.iter_results(self._searcher, self._batches)
            return
        batches = _split_batches(self._batches)
        yield from output.iter_results(self._searcher, self._iter_first_batches(output, batches))
        slices = takewhile(lambda each: not self._state.stop_if_expired(_get_first_path(each)), _iter_slices(batches))
        thread_count = self._pool.process_count + 1  # the extra one has the next task ready
        outcomes = iter_scan_results(partial(self._try_slice, output), slices, lambda _: self._uses_pool, thread_count)
        with closing(outcomes):  # a traceback would keep its threads alive
            for slice_batches, result in outcomes:
                # A slice that started before the deadline is used, because walking to it can take most of the time.
                resume_cursor = self._state.resume_cursor
                if resume_cursor and resume_cursor.key < _get_first_path(slice_batches):
                    return
                if result is None:
                    self._uses_pool = False
                    yield from output.iter_results(self._searcher, iter(slice_batches))
                else:
                    self._state.skip_log.add_log(result.skip_log)
                    self.matched_hints |= result.matched_hints
                    self._searcher.has_match |= bool(result.items)
                    yield from result.items

    def _iter_first_batches(self, output: _Output, batches: Iterator[EntryBatch]) -> Iterator[EntryBatch]:
        """Yield the first slice, which contains the start cursor, and any others until a worker is ready.

        Each batch is yielded at once, because filling a slice can take the whole timeout if a glob selects few files.
        """
        slice_batches = []
        file_count = 0
        slice_end = FILES_PER_SLICE
        for batch in batches:
            yield batch
            slice_batches.append(batch)
            file_count += len(batch.names)
            if file_count >= slice_end:
                if file_count >= MIN_FILES_TO_START_PROCESSES:
                    self._pool.start_processes(_search_slice, self._build_task(output, slice_batches))
                if self._pool.is_ready():
                    return
                slice_batches = []
                slice_end = file_count + FILES_PER_SLICE

    def _try_slice(self, output: _Output, batches: list[EntryBatch]) -> tuple[list[EntryBatch], _SliceResult | None]:
        result = self._pool.try_run(_search_slice, self._build_task(output, batches)) if self._uses_pool else None
        return batches, result

    def _build_task(self, output: _Output, batches: list[EntryBatch]) -> _SliceTask:
        query = self._searcher.query
        return _SliceTask(
            query.spec, query.block_format.codec, self._documents, output, self._searcher.has_match, batches
        )


def _get_first_path(batches: list[EntryBatch]) -> str:
    return batches[0].relative_path + batches[0].names[0]


def _split_batches(batches: Iterator[EntryBatch]) -> Iterator[EntryBatch]:
    """Yield `batches` with at most FILES_PER_SLICE files in each, so that workers can share one large directory."""
    for batch in batches:
        if len(batch.names) <= FILES_PER_SLICE:
            yield batch
        else:
            for start in range(0, len(batch.names), FILES_PER_SLICE):
                yield batch._replace(names=batch.names[start : start + FILES_PER_SLICE])


def _iter_slices(batches: Iterator[EntryBatch]) -> Iterator[list[EntryBatch]]:
    """Regroup `batches` into lists of FILES_PER_SLICE files, and a last one with the remainder."""
    slice_batches = []
    file_count = 0
    for batch in batches:
        start = 0
        while names := batch.names[start : start + FILES_PER_SLICE - file_count]:
            kinds = batch.kinds if len(names) == len(batch.kinds) else {name: batch.kinds[name] for name in names}
            slice_batches.append(EntryBatch(batch.directory, batch.relative_path, names, kinds))
            start += len(names)
            file_count += len(names)
            if file_count == FILES_PER_SLICE:
                yield slice_batches
                slice_batches = []
                file_count = 0
    if slice_batches:
        yield slice_batches


_compile_query: Callable[..., TextQuery] = lru_cache(maxsize=4)(compile_query)


def _search_slice(fs: FileSystem, patterns: PatternEngine, task: _SliceTask) -> _SliceResult | None:
    """Runs in a worker process."""
    state = WalkState("", _MAX_SLICE_SECONDS)
    query = _compile_query(patterns, task.spec, task.encoding)
    documents = DocumentSource(fs, None, state.skip_log, task.documents)
    searcher = TextSearcher(fs, state, query, Cursor(), documents, uses_threads=False)
    searcher.has_match = task.has_match
    items = []
    line_count = 0
    for item in task.output.iter_results(searcher, iter(task.batches)):
        items.append(item)
        line_count += len(item.texts) if isinstance(item, LineBatch) else 0
        if line_count > _MAX_SLICE_LINES:
            return None
    return None if state.resume_cursor else _SliceResult(items, state.skip_log, searcher.matched_hints)
