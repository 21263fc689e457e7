"""Parses the `*** Begin Patch` format."""

import re

from .header_names import parse_label
from .model import BLANK_LINES, INVALID_HUNK_LINE_MESSAGE, FilePatch, Hunk, make_parse_error, parse_numeric_header
from .unified_parser import has_name_lines, is_file_header, is_git_header_line, parse_unified_diff

_BEGIN_MARKER = "*** Begin Patch"
_END_MARKER = "*** End Patch"
_MOVE_MARKER = "*** Move to:"
_END_OF_FILE_MARKER = "*** End of File"
_SECTION_HEADER = re.compile(r"\*\*\* (?P<action>Add|Delete|Update) File:(?P<path>.*)", re.DOTALL)
# A code fence, or a part of a heredoc or a function call.
_WRAPPER_LINE = re.compile(r"""(`{3,}.*|~{3,}.*|.*<<-?\s*['"]?\w+['"]?|\w+|['")\]]+)?""")
_MAX_WRAPPER_LINE_CHARS = 200
_ELIDED_NUMBERS = re.compile(r"^@@ ?(\.{3}|…) ?(@@|$)")


def is_begin_marker(line: str) -> bool:
    """Return whether `line` starts an envelope."""
    return _strip_marker(line) == _BEGIN_MARKER


def parse_envelopes(lines: list[str], begin_index: int) -> list[FilePatch]:
    """Parse the envelope whose begin marker is `lines[begin_index]`, and those that follow it, as one patch."""
    file_patches = []
    index = 0
    while index < len(lines):
        text = lines[index].strip()
        if index >= begin_index and is_begin_marker(text):
            end_index = _find_end_marker(lines, index)
            sections = _EnvelopeParser(lines, index + 1, end_index).parse_sections()
            if not sections:
                raise make_parse_error(end_index, "The patch has no Add File, Delete File or Update File section.")
            file_patches += sections
            index = end_index
        elif len(text) > _MAX_WRAPPER_LINE_CHARS or not _WRAPPER_LINE.fullmatch(text):
            raise make_parse_error(index, f"There is text outside '{_BEGIN_MARKER}' and '{_END_MARKER}'.")
        index += 1
    return file_patches


def _strip_marker(line: str) -> str:
    """Return `line` without padding and, if it is a marker, without closing asterisks."""
    text = line.strip()
    return text.removesuffix(" ***").rstrip() if text.startswith("*** ") else text


def _get_padding(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" "))]


def _find_end_marker(lines: list[str], begin_index: int) -> int:
    """A padded marker can be a context line, so it counts only if it is padded like the begin marker, or is last."""
    end_index = None
    for index in range(begin_index, len(lines)):
        if _END_MARKER in lines[index] and _strip_marker(lines[index]) == _END_MARKER:
            end_index = index
            padding = _get_padding(lines[index])
            if not padding or (padding != " " and padding == _get_padding(lines[begin_index])):
                break
    if end_index is None:
        raise make_parse_error(len(lines) - 1, f"'{_END_MARKER}' is missing: the patch may be truncated.")
    return end_index


class _EnvelopeParser:
    """Each method consumes lines from `_index` on."""

    def __init__(self, lines: list[str], start_index: int, end_index: int) -> None:
        self._lines = lines
        self._index = start_index
        self._end_index = end_index

    def parse_sections(self) -> list[FilePatch]:
        file_patches = []
        while self._index < self._end_index:
            if is_file_header(self._lines, self._index):
                file_patches += self._parse_unified_diff()
                continue
            text = _strip_marker(self._lines[self._index])
            self._index += 1
            if not text:
                continue
            header = _SECTION_HEADER.fullmatch(text)
            path = header["path"].strip() if header else ""
            if not header or not path:
                message = "Expected '*** Add File: path', '*** Delete File: path' or '*** Update File: path'."
                raise make_parse_error(self._index - 1, message)
            if header["action"] == "Add":
                file_patches.append(self._parse_addition(path))
            elif header["action"] == "Update":
                file_patches.append(self._parse_update(path))
            else:
                file_patches.append(self._parse_deletion(path))
        return file_patches

    def _parse_unified_diff(self) -> list[FilePatch]:
        start_index = self._index
        while self._index < self._end_index and not _SECTION_HEADER.match(self._lines[self._index]):
            self._index += 1
        return parse_unified_diff(self._lines, start_index, self._index)

    def _skip_diff_header(self, *paths: str) -> bool:
        """Skip a unified diff's file header if it only repeats `paths`, and return whether there was one."""
        index = self._index
        while index < self._end_index and is_git_header_line(self._lines[index]):
            index += 1
        if not (self._lines[index].startswith("--- ") and self._lines[index + 1].startswith("+++ ")):
            return False
        names = [parse_label(line[4:]) for line in self._lines[index : index + 2]]
        if not any(name and _can_be_same_path(name, path) for name in names for path in paths):
            return False
        self._index = index + 2
        return True

    def _parse_deletion(self, path: str) -> FilePatch:
        if self._skip_diff_header(path):
            self._parse_hunks(path)  # they only repeat the content
        return FilePatch("delete", path, [])

    def _parse_addition(self, path: str) -> FilePatch:
        self._skip_diff_header(path)
        first_line = self._lines[self._index].strip()
        if first_line == "@@" or parse_numeric_header(first_line) or _ELIDED_NUMBERS.fullmatch(first_line):
            self._index += 1
        hunk = Hunk()
        blank_line_index = None
        while self._index < self._end_index and not _SECTION_HEADER.match(
            text := _strip_marker(self._lines[self._index])
        ):
            line = self._lines[self._index]
            if not text or text == _END_OF_FILE_MARKER:
                blank_line_index = blank_line_index or self._index
            elif blank_line_index is None and line.startswith(("+", "\\ ")):
                hunk.add_line(line)
            else:
                message = "Every line of an added file must start with '+', even an empty one."
                raise make_parse_error(blank_line_index or self._index, message, "ADD_CONTAINS_INVALID_LINE", path=path)
            self._index += 1
        return FilePatch("add", path, [hunk])

    def _parse_update(self, path: str) -> FilePatch:
        header_index = self._index - 1
        new_path = self._parse_move(path)
        self._skip_diff_header(path, new_path or path)
        all_hunks = self._parse_hunks(path)
        hunks = [hunk for hunk in all_hunks if hunk.required_line_count]
        if not hunks and new_path is None:
            problem = "only an empty hunk" if all_hunks else "no hunk"
            message = f"The Update File section has {problem}, and no '{_MOVE_MARKER}'."
            raise make_parse_error(header_index, message, path=path)
        if _is_indented(hunks, _get_padding(self._lines[header_index]), is_move=new_path is not None):
            message = "The patch is indented, so every line is parsed as context. Remove the indentation."
            raise make_parse_error(header_index, message, path=path)
        return FilePatch("update", path, hunks, new_path)

    def _parse_move(self, path: str) -> str | None:
        while self._index < self._end_index and not self._lines[self._index].strip("\r"):
            self._index += 1
        text = _strip_marker(self._lines[self._index])
        if not text.startswith(_MOVE_MARKER):
            return None
        new_path = text.removeprefix(_MOVE_MARKER).strip()
        if not new_path:
            raise make_parse_error(self._index, f"'{_MOVE_MARKER}' requires a path.", path=path)
        self._index += 1
        return new_path

    def _parse_hunks(self, path: str) -> list[Hunk]:
        hunks: list[Hunk] = []
        hunk = None  # the one that is still open
        while self._index < self._end_index:
            line = self._lines[self._index]
            # Inside a hunk, a line that starts with a space is context, whatever it looks like.
            marker = "" if hunk and line.startswith(" ") else _strip_marker(line)
            if _SECTION_HEADER.match(marker):
                break
            if line.startswith("diff --git ") or has_name_lines(self._lines, self._index):
                if self._skip_diff_header(path):
                    continue
                break
            if marker.startswith("@@"):
                if hunk is None or hunk.required_line_count:  # otherwise the anchors are stacked
                    hunks.append(hunk := Hunk())
                _apply_hunk_header(hunk, marker)
            elif marker == _END_OF_FILE_MARKER and hunk:
                hunk.is_at_end = True
                hunk = None
            elif line not in BLANK_LINES and not line.startswith((" ", "-", "+", "\\ ")):
                raise make_parse_error(self._index, INVALID_HUNK_LINE_MESSAGE, path=path)
            elif hunk or line not in BLANK_LINES:
                if hunk is None:
                    hunks.append(hunk := Hunk())
                hunk.add_line(line)
            self._index += 1
        return hunks


def _can_be_same_path(name: str, path: str) -> bool:
    """Return whether `name`, from a diff's header, is `path` with or without a prefix."""
    unprefixed_name = name[2:] if name[1:2] == "/" else name
    is_absolute = path.startswith("/") or path[1:2] == ":"
    return path.removeprefix("./") in (name, unprefixed_name) or (is_absolute and path.endswith(f"/{unprefixed_name}"))


def _is_indented(hunks: list[Hunk], header_padding: str, is_move: bool) -> bool:
    """Return whether the indentation of a section has turned its changes into context."""
    lines = [line for hunk in hunks for line in hunk.lines]
    if not header_padding or not lines or any(line.prefix != " " for line in lines):
        return False
    indentation = header_padding[1:].encode()  # the first space was parsed as the prefix
    has_changes = any(line.text.startswith((indentation + b"+", indentation + b"-")) for line in lines)
    return not is_move or (bool(indentation) and has_changes)


def _apply_hunk_header(hunk: Hunk, text: str) -> None:
    hunk.lines = []
    hunk.trailing_blank_count = 0
    if header := parse_numeric_header(text):
        hunk.header = header
    elif anchor := _ELIDED_NUMBERS.sub("@@", text)[2:].removesuffix(" @@").strip():
        hunk.anchors.append(anchor.encode())
