"""Streaming range reads, with small blocks, compared with slices of the decoded text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.domain.errors import FileError
from mcp_server_fs.domain.files.text_index import BlockCounts, TextIndex
from mcp_server_fs.domain.files.text_range import RangeRequest, select_chars, select_lines
from mcp_server_fs.testing import MemoryFileSystem
from tests.support.strategies import BOM, split_lines, texts

block_sizes = st.sampled_from([1, 2, 3, 5, 64])
for_any_range = given(
    text=texts,
    codec=st.sampled_from(["utf-8", "utf-8", "utf-16-le", "gb18030"]),
    block_bytes=block_sizes,
    offset=st.integers(0, 12),
    limit=st.none() | st.integers(0, 12),
    is_backward=st.booleans(),
    max_chars=st.integers(1, 40),
)


def make_text_index(content, codec, block_bytes):
    return TextIndex(MemoryFileSystem({"/f": content}).open("/f"), codec, BlockCounts(), block_bytes)


def slice_items(items, offset, limit, is_backward):
    """Skip offset items and return up to limit items, counting from the end if is_backward. Order is preserved."""
    if is_backward:
        return items[::-1][offset:][:limit][::-1]
    return items[offset:][:limit]


@for_any_range
def test_character_range_equals_slice_of_text(text, codec, block_bytes, offset, limit, is_backward, max_chars):
    index = make_text_index(text.encode(codec), codec, block_bytes)
    text_range = select_chars(index, RangeRequest(offset, limit, is_backward, max_chars))
    selected_text = slice_items(text, offset, limit, is_backward)
    assert text_range.text == slice_items(selected_text, 0, max_chars, is_backward)
    assert text_range.total_count == len(text)
    assert text_range.selected_chars == len(selected_text)


@for_any_range
def test_line_range_equals_slice_of_lines(text, codec, block_bytes, offset, limit, is_backward, max_chars):
    index = make_text_index(text.encode(codec), codec, block_bytes)
    text_range = select_lines(index, RangeRequest(offset, limit, is_backward, max_chars))
    all_lines = [] if text == BOM else split_lines(text)
    selected_lines = slice_items(all_lines, offset, limit, is_backward)
    expected_lines = list(selected_lines)
    while len(expected_lines) > 1 and len("".join(expected_lines)) > max_chars:
        expected_lines.pop(0 if is_backward else -1)
    untruncated_text = "".join(expected_lines)

    assert text_range.text == slice_items(untruncated_text, 0, max_chars, is_backward)
    assert text_range.total_count == len(all_lines)
    assert text_range.returned_count == len(expected_lines)
    assert text_range.selected_chars == len("".join(selected_lines))
    assert all_lines[text_range.first_index : text_range.first_index + text_range.returned_count] == expected_lines
    assert (text_range.next_char_offset is not None) == (len(untruncated_text) > max_chars)


@given(texts, texts, block_sizes)
def test_character_range_fails_only_when_it_contains_undecodable_byte(prefix, suffix, block_bytes):
    content = prefix.encode() + b"\xff" + suffix.encode()

    def read_chars(limit, is_backward):
        return select_chars(
            make_text_index(content, "utf-8", block_bytes), RangeRequest(0, limit, is_backward, 99)
        ).text

    assert read_chars(limit=len(prefix), is_backward=False) == prefix
    assert read_chars(limit=len(suffix), is_backward=True) == suffix
    with pytest.raises(FileError) as exception_info:
        read_chars(limit=None, is_backward=False)
    assert exception_info.value.details["byte_offset"] == len(prefix.encode())
