"""Applies many edits to a large text at the cost of one search.

Each edit must search the whole text to prove that its match is unique. Instead, one pass extracts the candidate
regions, which are the lines around every offset where any edit could match, and the edits run on those. A match either
lies in old text, and so in a region, or touches what an earlier edit wrote. The result is therefore valid if no edit
came within one match length of a region's boundary. In every other case, and on any error, the whole text is used.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from ..errors import FileError
from ..limits import MIB
from ..ports import LineMatcher, PatternEngine
from .edits import Edit, EditOutcome, apply_edits
from .lines import CR, LF, find_line_end, find_line_start
from .revision import Revision, Splice

_REGION_SEPARATOR = b"\xff"  # occurs in no UTF-8 text, so nothing matches across it
_SEARCH_TOKEN_CHARS = 24
_MAX_CANDIDATES_PER_EDIT = 50
_MIN_EDIT_COUNT = 6
_MIN_SCANNED_BYTES = 8 * MIB


class _Region(NamedTuple):
    start: int
    end: int


def apply_edits_batched(data: bytes, edits: Sequence[Edit], patterns: PatternEngine) -> EditOutcome:
    """Return the same outcome as `apply_edits`, faster for many edits in a large text."""
    if len(edits) >= _MIN_EDIT_COUNT and len(edits) * len(data) >= _MIN_SCANNED_BYTES:
        with suppress(FileError, ValueError):
            if outcome := apply_to_candidate_regions(data, edits, patterns):
                return outcome
    return apply_edits(data, edits)


def apply_to_candidate_regions(data: bytes, edits: Sequence[Edit], patterns: PatternEngine) -> EditOutcome | None:
    """Apply `edits` to the candidate regions only. Return None if `apply_edits` might give another result."""
    search_tokens = {_get_search_token(edit.old) for edit in edits}
    if "" in search_tokens or any(CR in edit.old for edit in edits):  # a quoted CR may be half of a line ending
        return None
    max_match_length = max(len(edit.old) + edit.old.count(LF) for edit in edits) + 1  # an LF may match a CRLF
    matcher = patterns.compile_matcher("|".join(map(re.escape, search_tokens)), literal=False, ignore_case=False)
    regions = _find_regions(data, matcher, 2 * max_match_length, _MAX_CANDIDATES_PER_EDIT * len(edits))
    if not regions:
        return None
    region_texts = [_REGION_SEPARATOR * bool(start) + data[start:end] for start, end in regions]
    revision, replacement_count = apply_edits(b"".join(region_texts), edits)
    joined_ends = list(accumulate(map(len, region_texts)))
    splices = []
    for span, replacement in zip(revision.spans, revision.replacements, strict=True):
        region_index = min(bisect_right(joined_ends, span.start), len(joined_ends) - 1)
        region = regions[region_index]
        shift = region.end - joined_ends[region_index]
        splice = Splice(span.start + shift, span.end + shift, replacement)
        is_near_start = region.start > 0 and splice.start - region.start < max_match_length
        is_near_end = region.end < len(data) and region.end - splice.end < max_match_length
        if is_near_start or is_near_end:
            return None
        splices.append(splice)
    return EditOutcome(Revision.from_splices(data, splices), replacement_count)


def _get_search_token(old_text: bytes) -> str:
    """Return a substring of one line that every match of `old_text` contains."""
    return max((line.strip() for line in old_text.decode().split("\n")), key=len)[-_SEARCH_TOKEN_CHARS:]


def _find_regions(data: bytes, matcher: LineMatcher, context_size: int, max_candidates: int) -> list[_Region]:
    """Return ascending, disjoint ranges of whole lines, or none if the tokens are too frequent to save any work."""
    regions: list[_Region] = []
    offset = 0
    for _ in range(max_candidates):
        match_offset = matcher(data, offset) if offset < len(data) else -1
        if match_offset < 0:
            return regions
        offset = find_line_end(data, match_offset)
        start = find_line_start(data, max(0, find_line_start(data, match_offset) - context_size))
        if regions and start <= regions[-1].end:
            start = regions.pop().start
        regions.append(_Region(start, find_line_end(data, offset + context_size)))
    return []
