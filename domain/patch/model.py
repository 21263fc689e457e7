"""The parsed form of a patch, which is the same for both formats, and the patch error codes."""

import re
from typing import Any, Literal, NamedTuple

from ..errors import ErrorKind, FileError

PatchAction = Literal["add", "delete", "update", "copy"]
Truncation = Literal["unlikely", "possible", "likely"]

BLANK_LINES = ("", "\r")
INVALID_HUNK_LINE_MESSAGE = "Each line of a hunk must start with a space (context), '-' or '+'."

_NUMERIC_HEADER = re.compile(r"@@+ ?-(\d{1,12})(?:,(\d{1,12}))? \+\d{1,12}(?:,(\d{1,12}))? ?(?:@@|$)")

_KIND_BY_CODE: dict[str, ErrorKind] = {
    "EMPTY": "bad_patch",
    "PARSE_ERROR": "bad_patch",
    "ADD_CONTAINS_INVALID_LINE": "bad_patch",
    "CONTEXT_NOT_FOUND": "no_match",
    "CONTEXT_AMBIGUOUS": "ambiguous",
    "TARGET_ALREADY_EXISTS": "already_exists",
    "MOVE_TARGET_EXISTS": "already_exists",
    "TARGET_NOT_FOUND": "not_found",
    "DELETE_NON_FILE": "not_a_file",
    "UPDATE_NON_FILE": "not_a_file",
    "BINARY_FILE_NOT_SUPPORTED": "binary",
    "INVALID_OPERATION": "contradiction",
    "INVALID_PATH": "invalid_path",
}


class HunkHeader(NamedTuple):
    """The numbers of `@@ -old_line_number,old_count +_,new_count @@`."""

    old_line_number: int
    old_count: int
    new_count: int


class HunkLine(NamedTuple):
    """One line of a hunk's body."""

    prefix: str  # a space, - or +
    text: bytes  # without its LF


class Hunk:
    """A hunk. The parsers fill it line by line."""

    def __init__(self) -> None:
        self.anchors: list[bytes] = []
        self.header: HunkHeader | None = None
        self.lines: list[HunkLine] = []
        self.is_at_end = False
        self.is_old_unterminated = False
        self.is_new_unterminated = False
        self.trailing_blank_count = 0  # these lines may be context, or only spacing in the patch
        self.truncation: Truncation | None = None  # judged from the patch alone; the file can disprove it

    @property
    def required_line_count(self) -> int:
        """The number of lines without the trailing blank ones."""
        return len(self.lines) - self.trailing_blank_count

    def add_line(self, line: str) -> None:
        """Add one line of the body, or a `\\ No newline at end of file` marker."""
        if line.startswith("\\"):
            previous_prefix = self.lines[-1].prefix if self.lines else " "
            self.is_old_unterminated |= previous_prefix != "+"
            self.is_new_unterminated |= previous_prefix != "-"
            self.is_at_end = True
        elif line in BLANK_LINES:
            self.lines.append(HunkLine(" ", line.encode()))
            self.trailing_blank_count += 1
        else:
            self.lines.append(HunkLine(line[0], line[1:].encode()))
            self.trailing_blank_count = 0


class FilePatch(NamedTuple):
    """The section of a patch that concerns one file. The fields after `new_path` are for unified diffs."""

    action: PatchAction
    path: str
    hunks: list[Hunk]
    new_path: str | None = None
    is_unified: bool = False
    alternative_paths: tuple[str, ...] = ()  # what the header may mean if `path` does not exist
    is_executable: bool | None = None  # None leaves the mode unchanged
    is_symlink: bool = False
    creates_if_missing: bool = False  # an update whose only hunk is `@@ -0,0`
    old_blob_id: str = ""  # with `new_blob_id`, from git's `index` line
    new_blob_id: str = ""
    starts_commit: bool = False  # all sections of one commit refer to the files as they were before it


def make_patch_error(code: str, message: str, **details: Any) -> FileError:
    """Return an error with the public `code`, without its `PATCH_` prefix."""
    return FileError(_KIND_BY_CODE[code], message, code=code, **details)


def make_parse_error(line_index: int, message: str, code: str = "PARSE_ERROR", **details: str) -> FileError:
    """Return the error for one line of the patch."""
    return make_patch_error(code, f"Patch line {line_index + 1}: {message}", line=line_index + 1, **details)


def parse_numeric_header(line: str) -> HunkHeader | None:
    """Return the numbers of a hunk header, or None if `line` has none."""
    match = _NUMERIC_HEADER.match(line)
    return HunkHeader(*(int(number or 1) for number in match.groups())) if match else None
