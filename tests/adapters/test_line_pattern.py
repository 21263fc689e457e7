"""RE2 with and without the literal prefilter, compared with Python's re on random patterns and lines."""

import random
import re
import sys
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server_fs.adapters.line_pattern import UnicodeLinePattern
from mcp_server_fs.adapters.re2_scanner import WINDOW_BYTES
from mcp_server_fs.domain.ports import PatternSpec

NEVER = 10**12
ATOMS = [*"aksяЯ中 1.", r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", "[^a]", r"[\w-]", r"[^\W\d]", r"[a\S]", r"\u044f"]

repeats = st.sampled_from(["", "", "", "*", "+", "?", "{2}", "{1,3}?"])
assertions = st.sampled_from([r"\b", r"\b", r"\B", "^", "$"])
terms = st.recursive(
    st.builds(str.__add__, st.sampled_from(ATOMS), repeats) | assertions,
    lambda inner: st.builds("({}{}|{}){}".format, st.sampled_from(["", "?i:"]), inner, inner, repeats),
    max_leaves=3,
)
sequences = st.lists(terms, min_size=1, max_size=4).map("".join)
regexes = st.lists(sequences, min_size=1, max_size=2).map("|".join)
# Lines are not empty, because before Python 3.14 \B does not match an empty string.
lines = st.text("aAks -_1\t", min_size=1, max_size=8) | st.text("aksяЯ中 -1٣\u00a0\u212a—", min_size=1, max_size=8)


def ignore_checkpoint():
    pass


@given(regexes, st.booleans(), st.booleans(), st.lists(lines, max_size=30), st.sampled_from([0, NEVER]))
def test_line_pattern_matches_same_lines_as_python(regex, ignore_case, whole_word, text_lines, threshold_bytes):
    reference = re.compile(rf"(?<!\w)(?:{regex})(?!\w)" if whole_word else regex, re.IGNORECASE * ignore_case)
    encoded_lines = [f"{line}\n".encode() for line in text_lines]
    line_ends = accumulate(map(len, encoded_lines))
    expected_ends = [end for line, end in zip(text_lines, line_ends, strict=True) if reference.search(line)]
    pattern = UnicodeLinePattern(PatternSpec(regex, False, ignore_case, whole_word), threshold_bytes)
    text = b"".join(encoded_lines)
    assert pattern.find_line_ends(text, ignore_checkpoint) == expected_ends
    assert pattern.count_lines(text, ignore_checkpoint) == len(expected_ends)
    assert pattern.has_match(text, ignore_checkpoint) == bool(expected_ends)


@pytest.mark.parametrize(
    ("regex", "is_match"),
    [("needle", True), ("^a.*needle.*z$", True), ("^x", False), ("x$", False), (r"\bx", False), ("z.*a", False)],
)
def test_line_pattern_treats_line_that_spans_windows_as_one_line(regex, is_match):
    line = b"a" + b"x" * (WINDOW_BYTES - 4) + b"needle" + b"x" * 2 * WINDOW_BYTES + b"z\n"
    assert UnicodeLinePattern(PatternSpec(regex), NEVER).has_match(line, ignore_checkpoint) == is_match


def test_line_pattern_matches_without_hyperscan(monkeypatch):
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    monkeypatch.delitem(sys.modules, "mcp_server_fs.adapters.hyperscan_scanner", raising=False)
    assert UnicodeLinePattern(PatternSpec("b"), 0).find_line_ends(b"a\nb\n", ignore_checkpoint) == [4]


@pytest.mark.parametrize("regex", ["ab", "^$", "^a|b$", r"\bab?a\b", "aba+b?", "bab.*aba", "(?i)ABAB", "a*", "abc?a"])
@pytest.mark.parametrize("alphabet", ["aab \n", "aaabbbя \n"])
def test_line_pattern_counts_frequent_matches_in_successive_large_blocks(regex, alphabet):
    text = "".join(random.Random(0).choices(alphabet, k=WINDOW_BYTES))
    expected_count = sum(bool(re.search(regex, line)) for line in text.split("\n"))
    pattern = UnicodeLinePattern(PatternSpec(regex), 0)
    assert [pattern.count_lines(f"{text}\n".encode(), ignore_checkpoint) for _ in range(2)] == [expected_count] * 2


@pytest.mark.parametrize(("regex", "last_line"), [(r"^\s*$", ""), (r" \s*$", "b  "), ("ab|c", "ab")])
def test_line_pattern_matches_last_line_of_long_text(regex, last_line):
    pattern = UnicodeLinePattern(PatternSpec(regex), 0)
    for length in range(1, 600):
        text = f"{'x' * length}\n{last_line}\n".encode()
        assert pattern.find_line_ends(text, ignore_checkpoint) == [len(text)]
