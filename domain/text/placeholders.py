"""Finds a comment such as `# ... rest of the file unchanged ...` at a position where real lines were removed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..limits import KIB, MIB
from .lines import LF, find_line_end, find_line_start

# A model types a placeholder to save output, so a long text with one is much shorter than the text that it replaces.
_MAX_TYPED_BYTES = 64 * KIB
_MAX_SCANNED_BYTES = 4 * MIB
_MAX_CANDIDATES = 20
_MAX_LINE_BYTES = 200
_MAX_WORDS = 14
_MIN_LINES_FOR_BARE_ELLIPSIS = 10

_KEYWORDS = (
    *("...", "…", "rest ", "remain", "unchanged", "omitted", "same", "as before", "existing", "brevity"),
    *("不变", "不變", "省略"),
)
_COMMENT = re.compile(
    r"(?:^|\s|\{)(?:#+|//+|/\*+|<!--)(.*)"  # also after code
    r"|^(?:--|;+|%+|REM\b|\*(?= ?\.\.\.)|(?=\.\.\.|[(\[<].*[)\]>]$))(.*)"
)
_CODE = re.compile(rb"[(\[]?\.\.\.\w+(?:[.,(\[)\]]|$)(?!\.\.)|[(\[<]\w+[)\]>]")  # spread syntax, a tag or a section
_NOUN = (
    r"(?:code|file|function|method|class|content|implementation|line|import|test|config|configuration|logic|section"
    r"|component|module|script|document|style|route|handler|field|properties|entries|item|case|text|body|setting"
    r"|option|definition|rule|chapter|data|page|template|list|markup|html|css|jsx)(?:e?s)?"
)
_QUALIFIER = r"(?:rest|remainder|remaining|existing|previous|original|other|everything else)"
_UNCHANGED = r"(?:unchanged|omitted|(?:is|are|remains?|stays?) the same|same as (?:before|above)|as before|as is)"
_DETERMINERS = r"(?:(?:keep|all|the|your) )*"
# These are compiled on first use, because compiling them would add milliseconds to every start.
_PHRASE_AFTER_ELLIPSIS = (
    rf"^{_DETERMINERS}{_QUALIFIER}\b|\b{_UNCHANGED}\b|^(?:more|same) (?:\w+ )?{_NOUN}\b|\btruncated$"
    r"|^(?:其[余餘他它]|原有|现有|省略)|不[变變]$"
)
_PHRASE_BEFORE_ELLIPSIS = rf"{_DETERMINERS}{_QUALIFIER}(?: \w+){{0,3}} {_NOUN}\b|everything else$|unchanged$"
_PHRASE = (
    rf"{_DETERMINERS}(?:rest|remainder) of (?:\w+ ){{0,3}}{_NOUN}(?: (?:goes )?here| follows)?"
    rf"|{_DETERMINERS}(?:existing|remaining|previous|original) {_NOUN}(?: (?:goes )?here)?"
    rf"|{_DETERMINERS}(?:{_QUALIFIER}|{_NOUN})(?: \w+){{0,6}} {_UNCHANGED}"
    rf"|unchanged(?: {_NOUN})?|same as before|.*\b(?:omitted|truncated|removed) for brevity"
    r"|其[余餘他它].{0,12}(?:不[变變]|省略)"
)


class Placeholder(NamedTuple):
    """A line of the new text, and how many lines of the old text it stands for."""

    text: str
    removed_line_count: int


class _Candidate(NamedTuple):
    line: bytes
    min_removed_count: int


def find_placeholder(old: bytes, new: bytes) -> Placeholder | None:
    """Return a placeholder that `new` has and `old` lacks, if lines of `old` are missing at its position."""
    if not old or len(new) > max(_MAX_TYPED_BYTES, min(len(old) * 9 // 10, _MAX_SCANNED_BYTES)):
        return None
    candidates = list(dict.fromkeys(_iter_candidates(new)))[:_MAX_CANDIDATES]
    if not candidates:
        return None
    old_lines = _split_nonblank_lines(old)
    new_lines = _split_nonblank_lines(new)
    old_counts = Counter(old_lines)
    new_counts = Counter(new_lines)
    # A line that each text has once ties a position in the new text to one in the old text.
    anchors = {line: index for index, line in enumerate(old_lines) if old_counts[line] == new_counts[line] == 1}
    for line, min_removed_count in candidates:
        if line in old_counts:
            continue
        index = new_lines.index(line)
        start = _find_anchor(reversed(new_lines[:index]), anchors, default=-1) + 1
        stop = _find_anchor(new_lines[index:], anchors, default=len(old_lines))
        removed_lines = Counter(old_lines[start:stop]) & (old_counts - new_counts)
        is_reworded_comment = removed_lines.total() == 1 and _get_comment(next(iter(removed_lines))) is not None
        if removed_lines.total() >= min_removed_count and not is_reworded_comment:
            return Placeholder(line.decode(errors="replace"), removed_lines.total())
    return None


def _find_anchor(lines: Iterable[bytes], anchors: dict[bytes, int], default: int) -> int:
    return next((anchors[line] for line in lines if line in anchors), default)


def _split_nonblank_lines(text: bytes) -> list[bytes]:
    return list(filter(None, map(bytes.strip, text.split(LF))))


def _iter_candidates(text: bytes) -> Iterator[_Candidate]:
    """Yield the lines that read like a placeholder. Only a line with a keyword is parsed."""
    lowercase_text = text.lower()
    for keyword in map(str.encode, _KEYWORDS):
        line_end = 0
        while (offset := lowercase_text.find(keyword, line_end)) >= 0:
            line_end = find_line_end(text, offset)
            line = text[find_line_start(text, offset) : line_end].strip()
            if len(line) <= _MAX_LINE_BYTES and (min_removed_count := _get_min_removed_count(line)):
                yield _Candidate(line, min_removed_count)


def _get_comment(line: bytes) -> str | None:
    match = _COMMENT.search(line.decode(errors="replace").replace("…", "..."))
    return (match[1] or match[2] or "") if match else None


def _get_min_removed_count(line: bytes) -> int | None:
    """Return how many removed lines make `line` a placeholder, or None if it does not read like one."""
    comment = _get_comment(line)
    if comment is None:
        return None
    words = re.findall(r"\w+", comment.lower())
    phrase = " ".join(words)
    starts_with_ellipsis = re.match(r"\W*\.\.\.", comment)
    if not words:
        # A bare `...` is code in Python, so only a comment counts.
        is_comment = line.startswith((b"#", b"/", b"<!--"))
        return _MIN_LINES_FOR_BARE_ELLIPSIS if starts_with_ellipsis and is_comment else None
    if len(words) > _MAX_WORDS or _CODE.match(line):
        return None
    is_placeholder = (
        re.fullmatch(_PHRASE, phrase)
        or (starts_with_ellipsis and re.search(_PHRASE_AFTER_ELLIPSIS, phrase))
        or (re.search(r"\.\.\.\W*$", comment) and re.match(_PHRASE_BEFORE_ELLIPSIS, phrase))
    )
    return 1 if is_placeholder else None
