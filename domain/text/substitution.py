"""Replaces every match of a pattern in a text, and keeps the text's line endings and BOM."""

import re
from collections.abc import Iterator, Mapping

from ..cancellation import raise_if_cancelled
from ..errors import FileError, make_argument_error
from ..limits import MAX_REPLACEMENTS
from ..ports.patterns import PatternEngine, PatternSpec, is_word_character
from .encoding import encode_text, get_bom_length
from .lines import CR, CRLF, LF, find_line_end, find_line_ending_at, find_line_start, normalize_newlines
from .revision import Revision, Splice, check_result_size

_TEMPLATE_TOKEN = re.compile(r"\\(?:(?P<number>[0-9])|g<(?P<name>\w+)>|(?P<escape>[\\nt$]))|\$\{?(?P<dollar>[0-9])")
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "\\": "\\", "$": "$"}
_MAX_UTF8_CHAR_BYTES = 4


class Substitution:
    """`spec` and its `replacement`. In a literal pattern and in any replacement, LF stands for either line ending."""

    def __init__(self, spec: PatternSpec, replacement: str, patterns: PatternEngine) -> None:
        self._spec = spec
        encode_text(spec.text + replacement)  # rejects lone surrogates
        if spec.literal:
            self._literal = _compile_literal(spec)
            self._template: list[bytes | int] = [replacement.encode()]
        else:
            self._line_pattern = patterns.compile_line_pattern(spec)
            self._capturing_pattern = patterns.compile_capturing_pattern(spec)
            self._template = _parse_template(replacement, self._capturing_pattern.group_numbers)

    def may_match(self, data: bytes) -> bool:
        """Return False only if `data`, which can be in any encoding that extends ASCII, has no match."""
        if self._spec.literal:
            return self._literal.search(data) is not None
        return self._line_pattern.has_match(self._prepare_lines(data), raise_if_cancelled)

    def replace_matches(self, data: bytes) -> Revision:
        """Return the revision of the UTF-8 `data`, with one span for each match."""
        splices = []
        size = len(data)
        ending = LF
        line_end = 0
        for splice in self._iter_literal_splices(data) if self._spec.literal else self._iter_regex_splices(data):
            if LF in splice.text and CRLF not in splice.text:
                if splice.start >= line_end:  # looked up once per line, however many matches the line has
                    ending = find_line_ending_at(data, splice.start)
                    line_end = find_line_end(data, splice.start)
                splice = splice._replace(text=splice.text.replace(LF, ending))
            splices.append(splice)
            size += len(splice.text) - (splice.end - splice.start)
            check_result_size(size)
            if len(splices) > MAX_REPLACEMENTS:
                raise FileError("too_large", f"One call can replace at most {MAX_REPLACEMENTS:,} matches.")
        return Revision.from_splices(data, splices)

    def _iter_literal_splices(self, data: bytes) -> Iterator[Splice]:
        [replacement] = self._template
        assert isinstance(replacement, bytes)
        offset = get_bom_length(data)
        while match := self._literal.search(data, offset):
            if self._spec.whole_word and _touches_word(data, *match.span()):
                offset = match.start() + 1
            else:
                offset = match.end()
                yield Splice(match.start(), match.end(), replacement)

    def _iter_regex_splices(self, data: bytes) -> Iterator[Splice]:
        lines = self._prepare_lines(data)
        line_start = get_bom_length(data)  # in `data`, of the line at `scanned_end` in `lines`
        scanned_end = 0
        for line_end in self._line_pattern.find_line_ends(lines, raise_if_cancelled):
            raise_if_cancelled()
            start = find_line_start(lines, line_end - 1)
            line_start = _skip_lines(data, line_start, start - scanned_end, lines.count(LF, scanned_end, start))
            scanned_end = start
            line = lines[start : line_end - 1]
            for spans in self._capturing_pattern.iter_matches(line):
                parts = (each if isinstance(each, bytes) else line[slice(*spans[each])] for each in self._template)
                yield Splice(line_start + spans[0][0], line_start + spans[0][1], b"".join(parts))

    def _prepare_lines(self, data: bytes) -> bytes:
        lines = data[get_bom_length(data) :]
        if not self._line_pattern.needs_carriage_returns:
            lines = normalize_newlines(lines)
        return lines + LF if lines and not lines.endswith(LF) else lines


def _skip_lines(data: bytes, offset: int, min_byte_count: int, line_count: int) -> int:
    """Return the offset after `line_count` lines, which take `min_byte_count` bytes without their CRs."""
    end = offset + min_byte_count
    for _ in range(line_count - data.count(LF, offset, end)):
        end = find_line_end(data, end)
    return end


def _compile_literal(spec: PatternSpec) -> re.Pattern[bytes]:
    """Python's engine is safe here, because the regex has no repetition. It also needs no extra."""
    matches_either_ending = CR not in spec.text.encode()
    parts = []
    for character in spec.text:
        variants = {character, character.lower(), character.upper()} if spec.ignore_case else {character}
        if character == "\n" and matches_either_ending:
            variants.add("\r\n")
        alternatives = b"|".join(re.escape(each.encode()) for each in sorted(variants))
        parts.append(b"(?:%s)" % alternatives if len(variants) > 1 else alternatives)
    return re.compile(b"".join(parts))


def _touches_word(data: bytes, start: int, end: int) -> bool:
    before = data[max(0, start - _MAX_UTF8_CHAR_BYTES) : start].decode(errors="ignore")[-1:]
    after = data[end : end + _MAX_UTF8_CHAR_BYTES].decode(errors="ignore")[:1]
    return any(map(is_word_character, before + after))


def _parse_template(replacement: str, group_numbers: Mapping[str, int]) -> list[bytes | int]:
    """Return literal texts and group numbers."""
    parts: list[bytes | int] = []
    offset = 0
    for token in _TEMPLATE_TOKEN.finditer(replacement):
        if token["dollar"] in group_numbers:
            raise make_argument_error(
                rf"replacement has {token[0]}. Write \{token['dollar']} for a group, or \$ for a dollar sign."
            )
        if token["dollar"]:
            continue
        parts.append(replacement[offset : token.start()].encode())
        offset = token.end()
        group = token["number"] or token["name"]
        if group and group not in group_numbers:
            raise make_argument_error(f"replacement has {token[0]}, but pattern has no such group.")
        parts.append(group_numbers[group] if group else _ESCAPED_CHARACTERS[token["escape"]].encode())
    return [*parts, replacement[offset:].encode()]
