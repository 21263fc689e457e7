"""Streaming search, with small blocks and expired deadlines, compared with a line-by-line reference search."""

import re
from collections import Counter
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.adapters.line_pattern import UnicodeLinePattern
from mcp_server_fs.adapters.process_pool import ChildProcessPool
from mcp_server_fs.domain.files.access_policy import AccessPolicy
from mcp_server_fs.domain.files.document_search import DocumentSelection, DocumentSource
from mcp_server_fs.domain.files.glob_selector import GlobSelector
from mcp_server_fs.domain.files.globs import compile_glob
from mcp_server_fs.domain.files.line_blocks import BlockFormat
from mcp_server_fs.domain.files.match_lines import ContextSize
from mcp_server_fs.domain.files.parallel_search import ParallelSearcher
from mcp_server_fs.domain.files.search import TextSearcher
from mcp_server_fs.domain.files.text_query import TextQuery
from mcp_server_fs.domain.files.walker import Cursor, TreeWalker
from mcp_server_fs.domain.ports import PatternSpec
from mcp_server_fs.testing import MemoryFileSystem
from tests.support.strategies import BOM, split_lines, texts

patterns = st.sampled_from(["a", "^b", r"\Aa", "a$", "^$", "x*", "中.", "[^a]b", "a b|é", "(?i)AB", "ab+ ?a", r"a\s+b"])


class ResultLine(NamedTuple):
    path: str
    line_number: int
    text: str
    is_match: bool  # False for a context line.


class SearchSetup(NamedTuple):
    file_texts: list[str]
    pattern: str
    encoding: str
    block_bytes: int
    walk_seconds: float
    prefilter_threshold_bytes: int

    @property
    def files(self):
        return {f"f{index:02}": text for index, text in enumerate(self.file_texts)}


setups = st.builds(
    SearchSetup,
    file_texts=st.lists(texts, min_size=1, max_size=12),
    pattern=patterns,
    encoding=st.sampled_from(["utf-8", "utf-8", "utf-16-be"]),
    block_bytes=st.sampled_from([1, 2, 7, 999, 9999]),
    walk_seconds=st.sampled_from([99, -1]),
    prefilter_threshold_bytes=st.sampled_from([0, 10**9]),
)
context_sizes = st.builds(ContextSize, st.integers(0, 2), st.integers(0, 2))


def search_line_by_line(setup, context):
    result_lines = []
    for path, text in setup.files.items():
        lines = [re.sub(r"\r?\n\Z", "", line) for line in split_lines(text.removeprefix(BOM))]
        matching_numbers = {number for number, line in enumerate(lines, 1) if re.search(setup.pattern, line)}
        for line_number, line in enumerate(lines, 1):
            if any(-context.before <= line_number - number <= context.after for number in matching_numbers):
                result_lines.append(ResultLine(path, line_number, line, is_match=line_number in matching_numbers))
    return result_lines


def iter_searchers(setup):
    """Yield a searcher, and another one each time that the previous one stopped at its deadline."""
    fs = MemoryFileSystem({path: text.encode(setup.encoding) for path, text in setup.files.items()})
    spec = PatternSpec(setup.pattern)
    pattern = UnicodeLinePattern(spec, setup.prefilter_threshold_bytes)
    query = TextQuery(spec, pattern, BlockFormat(setup.encoding, block_bytes=setup.block_bytes))
    cursor = Cursor()
    while cursor is not None:
        walker = TreeWalker(fs, AccessPolicy(), None, GlobSelector(compile_glob(["*"])), cursor.key, setup.walk_seconds)
        documents = DocumentSource(fs, None, walker.skip_log, DocumentSelection())
        searcher = TextSearcher(fs, walker, query, cursor, documents)
        yield ParallelSearcher(searcher, walker, walker.iter_batches("/"), DocumentSelection(), ChildProcessPool(0))
        assert walker.resume_cursor is None or walker.resume_cursor > cursor
        cursor = walker.resume_cursor


@given(setups, context_sizes)
def test_streaming_search_equals_line_by_line_search(setup, context):
    result_lines = [
        ResultLine(batch.relative_path, number, text, batch.match_numbers is None or number in batch.match_numbers)
        for searcher in iter_searchers(setup)
        for batch in searcher.iter_line_batches(context)
        for number, text in zip(batch.line_numbers, batch.texts, strict=True)
    ]
    assert result_lines == search_line_by_line(setup, context)


@given(setups)
def test_streaming_counts_add_up_to_line_by_line_counts(setup):
    counts = Counter()
    for searcher in iter_searchers(setup):
        for cursor, line_count in searcher.iter_match_counts(first_only=False):
            counts[cursor.key] += line_count
    assert counts == Counter(line.path for line in search_line_by_line(setup, ContextSize()))


@given(setups)
def test_streaming_search_for_first_match_reports_each_matching_file_once(setup):
    counts = [count for searcher in iter_searchers(setup) for count in searcher.iter_match_counts(first_only=True)]
    expected_paths = sorted({line.path for line in search_line_by_line(setup, ContextSize())})
    assert [count.cursor.key for count in counts] == expected_paths
