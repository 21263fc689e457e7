"""Recognizes a new text that is an edited copy of an excerpt of the old text, without the remainder."""

import re
from collections import Counter

_TOKEN = re.compile(r"\w{1,32}|\S")
_PROBE_COUNT = 32
_PROBE_CHARS = 32
_MAX_SIZE_RATIO = 3
_MAX_ADDED_LINES = 3


def is_edited_copy(excerpt: str, new: str) -> bool:
    """Return whether `new` is `excerpt` with a few passages changed, or with a replacement in every line."""
    if not len(excerpt) / _MAX_SIZE_RATIO <= len(new) <= len(excerpt) * _MAX_SIZE_RATIO:
        return False
    offsets = range(0, len(excerpt), max(1, len(excerpt) // _PROBE_COUNT))
    found_count = sum(excerpt[offset : offset + _PROBE_CHARS] in new for offset in offsets)
    if 2 * found_count >= len(offsets) and len(excerpt) / 2 <= len(new) <= len(excerpt) * 2:
        return True
    excerpt_tokens = _count_tokens(excerpt)
    new_tokens = _count_tokens(new)
    added_line_count = new.count("\n") - excerpt.count("\n")
    if not added_line_count and len(new) == len(excerpt):
        return True
    has_same_layout = -1 <= added_line_count <= _MAX_ADDED_LINES or excerpt_tokens == new_tokens
    return has_same_layout and 3 * (excerpt_tokens & new_tokens).total() >= excerpt_tokens.total()


def omits_remainder(old: str, excerpt: str, new: str) -> bool:
    """Return whether `new` has less than a third of what `old` has beyond `excerpt`."""
    if len(new) == len(old):
        return False
    excerpt_tokens = _count_tokens(excerpt)
    remainder_tokens = _count_tokens(old) - excerpt_tokens
    kept_tokens = (_count_tokens(new) - excerpt_tokens) & remainder_tokens
    return 3 * kept_tokens.total() < remainder_tokens.total()


def has_same_cut(excerpt: str, new: str, *, at_start: bool) -> bool:
    """Return whether `new` ends exactly as `excerpt` does, or with `at_start`, starts as it does."""
    return new.startswith(excerpt[:_PROBE_CHARS]) if at_start else new.endswith(excerpt[-_PROBE_CHARS:])


def _count_tokens(text: str) -> Counter[str]:
    return Counter(_TOKEN.findall(text.lower()))
