"""Hypothesis strategies for short, repetitive texts with multibyte characters and unusual line separators."""

import re

from hypothesis import strategies as st

BOM = "\ufeff"

_tokens = st.sampled_from(["a", "b", "ab", " ", "é", "中", "😀", "\n", "\n", "\r\n", "\r", "\f", "\u2028", "\ufffd"])
_source_lines = st.sampled_from(
    ["a", "b", "c", "", "  d", "é中", "-- x", "++ y", "@@ z", "\\ w", "*** End Patch", "e\rf"]
)

fragments = st.lists(_tokens, max_size=5).map("".join)
texts = st.builds(
    lambda bom, tokens: bom + "".join(tokens), st.sampled_from(["", "", BOM]), st.lists(_tokens, max_size=30)
)


@st.composite
def generate_source_text(draw, line_endings=("\n", "\n", "\r\n")):
    """Generate a text whose lines may resemble patch syntax, and whose last line may be unterminated."""
    lines = draw(st.lists(st.tuples(_source_lines, st.sampled_from(line_endings)), max_size=14))
    text = "".join(line + line_ending for line, line_ending in lines)
    return text + draw(st.sampled_from(["", "", "last"]))


def split_lines(text):
    """Split text after each LF and nowhere else. This is the reference definition of a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
