"""Parses the output of `git diff` and `diff -u`. A hunk's line counts are used only if they are consistent."""

import re
from typing import NamedTuple

from .header_names import (
    HeaderNames,
    get_candidate_paths,
    labels_name_one_file,
    make_literal_path,
    merge_names,
    parse_label,
    split_git_names,
    unquote_name,
)
from .model import (
    BLANK_LINES,
    INVALID_HUNK_LINE_MESSAGE,
    FilePatch,
    Hunk,
    HunkHeader,
    PatchAction,
    make_parse_error,
    make_patch_error,
    parse_numeric_header,
)
from .truncation import assess_truncation

_GIT_HEADER = "diff --git "
_GIT_FIELD = re.compile(
    r"(old mode|new mode|deleted file mode|new file mode|copy from|copy to|rename from|rename to"
    r"|similarity index|dissimilarity index|index) (.*)"
)
_BINARY_MARKERS = ("GIT binary patch", "Binary files ")
_COMMIT_BOUNDARY = re.compile(r"(From|commit|base-commit:|prerequisite-patch-id:) [0-9a-f]{7,64}\b|-- $")
# These two match a line and the next one: the separator of a mail's trailer, and the start of the trailer.
_VERSION_SIGNATURE = re.compile(r"-- ?\n\d|-{14}\d+\.\d\S*--\n")
_ANY_SIGNATURE = re.compile(r"(-- ?|---)\n(?!diff |Index: |EOF$)[^-+ \\@`~]")
_EMPTY_BLOB_ID = re.compile(r"0*$|e69d|473a")  # no blob, and the empty one in SHA-1 and in SHA-256
_IGNORABLE_LINE = re.compile(r"\s*$|diff |Index: |={5,}|Only in |Common subdirectories: |```|~~~|\w+\s*$")
_EPOCH_TIMESTAMP = re.compile(r"\t(1970-01-01|1969-12-31) ")  # how `diff -N` marks a missing file
_BODY_PREFIXES = (" ", "-", "+", "\\")
_SUBMODULE_MODE_PREFIX = "160"
_SYMLINK_MODE_PREFIX = "120"


class _FileHeader(NamedTuple):
    line_index: int
    is_git: bool
    git_fields: dict[str, str]
    names: HeaderNames
    padded_names: HeaderNames  # with the trailing spaces of labels that no tab ends
    is_added: bool
    is_deleted: bool

    @property
    def blob_ids(self) -> list[str]:
        """The ids of the old and the new content, which are empty without an `index` line."""
        old_id, _, new_id = self.git_fields.get("index", "").partition(" ")[0].partition("..")
        return [old_id, new_id]


def is_file_header(lines: list[str], index: int) -> bool:
    """Return whether the diff of a file starts at `lines[index]`."""
    line = lines[index]
    is_binary_notice = line.startswith("Binary files ") and line.rstrip().endswith(" differ")
    return line.startswith(_GIT_HEADER) or is_binary_notice or _has_labels(lines, index)


def has_name_lines(lines: list[str], index: int) -> bool:
    """Return whether `lines[index]` and the next line are the `---` and `+++` lines of one file, before a hunk."""
    return _has_labels(lines, index) and labels_name_one_file(lines[index][4:], lines[index + 1][4:])


def is_git_header_line(line: str) -> bool:
    """Return whether `line` is one that git writes before a file's `---` line."""
    return line.startswith(_GIT_HEADER) or bool(_GIT_FIELD.fullmatch(line))


def parse_unified_diff(lines: list[str], start_index: int, stop_index: int | None = None) -> list[FilePatch]:
    """Parse the diffs from `lines[start_index]` on, which is a file header. `stop_index` is that of an end marker."""
    return _UnifiedParser(lines[start_index:stop_index], start_index, may_be_truncated=stop_index is None).parse_files()


class _UnifiedParser:
    """Each method consumes lines from `_index` on."""

    def __init__(self, lines: list[str], first_line_index: int, may_be_truncated: bool) -> None:
        self._lines = lines
        self._first_line_index = first_line_index  # in the patch, for errors
        self._may_be_truncated = may_be_truncated
        self._index = 0

    def parse_files(self) -> list[FilePatch]:
        file_patches: list[FilePatch] = []
        is_in_commit_message = True  # which can contain any text
        while self._index < len(self._lines):
            if is_file_header(self._lines, self._index):
                file_patches.append(self._parse_file()._replace(starts_commit=is_in_commit_message))
                is_in_commit_message = False
                continue
            if _COMMIT_BOUNDARY.match(self._peek_line()) or _is_signature(self._lines, self._index):
                is_in_commit_message = True
            elif not is_in_commit_message and not _IGNORABLE_LINE.match(self._peek_line()):
                raise make_parse_error(self._line_index, INVALID_HUNK_LINE_MESSAGE, path=file_patches[-1].path)
            self._index += 1
        return file_patches

    @property
    def _line_index(self) -> int:
        return self._first_line_index + self._index

    def _parse_file(self) -> FilePatch:
        header = self._parse_file_header()
        hunks = []
        while self._peek_line().startswith("@@"):
            hunks.append(self._parse_hunk(is_from_git="index" in header.git_fields))
        is_last = self._index >= len(self._lines) - 1
        if not hunks and is_last and self._may_be_truncated and _announces_hunks(header):
            raise make_parse_error(header.line_index, "The diff seems to be truncated: this file's hunks are missing.")
        return _build_file_patch(header, hunks)

    def _peek_line(self, distance: int = 0) -> str:
        index = self._index + distance
        return self._lines[index] if index < len(self._lines) else ""

    def _parse_file_header(self) -> _FileHeader:
        line_index = self._line_index
        git_fields: dict[str, str] = {}
        names = HeaderNames(None, None)
        is_git = self._peek_line().startswith(_GIT_HEADER)
        if is_git:
            names = split_git_names(self._peek_line().removeprefix(_GIT_HEADER))
            self._index += 1
            while field := _GIT_FIELD.fullmatch(self._peek_line()):
                git_fields[field[1]] = field[2]
                self._index += 1
        if self._peek_line().startswith(_BINARY_MARKERS):
            raise make_parse_error(
                self._line_index,
                "It changes a binary file. Remove that part, and use copy_file for it.",
                "BINARY_FILE_NOT_SUPPORTED",
                path=get_candidate_paths(names, is_git, is_added=False)[0],
            )
        is_added = "new file mode" in git_fields
        is_deleted = "deleted file mode" in git_fields
        padded_names = names
        if self._peek_line().startswith("--- ") and self._peek_line(1).startswith("+++ "):
            old_label = self._peek_line()[4:]
            new_label = self._peek_line(1)[4:]
            hunk_header = self._peek_line(2)
            labels = HeaderNames(parse_label(old_label), parse_label(new_label))
            is_added |= labels.old is None or bool(_EPOCH_TIMESTAMP.search(old_label) and "@@ -0,0 " in hunk_header)
            is_deleted |= labels.new is None or bool(_EPOCH_TIMESTAMP.search(new_label) and " +0,0 " in hunk_header)
            padded_labels = HeaderNames(parse_label(old_label + "\t"), parse_label(new_label + "\t"))
            padded_names = merge_names(padded_labels, names)
            names = merge_names(labels, names)
            self._index += 2
        return _FileHeader(line_index, is_git, git_fields, names, padded_names, is_added, is_deleted)

    def _parse_hunk(self, is_from_git: bool) -> Hunk:
        hunk = Hunk()
        hunk.header = parse_numeric_header(self._peek_line())
        start = self._index + 1
        counted_end = _find_end_by_counts(self._lines, start, hunk.header) if hunk.header else None
        end = start if counted_end is None else counted_end
        while counted_end is None and end < len(self._lines) and _is_body_line(self._lines, end):
            end += 1
        has_final_newline = not self._lines[-1]
        line_count = len(self._lines) - has_final_newline
        for line in self._lines[start : min(end, line_count)]:
            hunk.add_line(line)
        if counted_end is not None:
            hunk.trailing_blank_count = 0
        if not hunk.required_line_count:
            raise make_parse_error(self._line_index, "The hunk is empty.")
        if end >= line_count and self._may_be_truncated:
            hunk.truncation = assess_truncation(hunk, has_final_newline, is_from_git)
        self._index = end
        return hunk


def _build_file_patch(header: _FileHeader, hunks: list[Hunk]) -> FilePatch:
    fields = header.git_fields
    creates_if_missing = _may_create_file(header, hunks)
    path, *alternative_paths = _get_paths(header, header.is_added or creates_if_missing)
    new_path = None
    for verb in ("rename", "copy"):
        if f"{verb} from" in fields:
            path = make_literal_path(unquote_name(fields[f"{verb} from"]))
            new_path = make_literal_path(unquote_name(fields.get(f"{verb} to", "")))
            alternative_paths = []
    if not path or new_path == "" or (header.is_added and header.is_deleted):
        raise make_parse_error(header.line_index, "The header does not identify a file.")
    new_mode = fields.get("new mode") or fields.get("new file mode")
    mode = new_mode or fields.get("deleted file mode") or fields.get("index", "").partition(" ")[2]
    if mode.startswith(_SUBMODULE_MODE_PREFIX):
        raise make_patch_error("INVALID_OPERATION", f"{path} is a submodule, which a patch cannot change.", path=path)
    if not (hunks or header.is_added or header.is_deleted or new_path or new_mode):
        raise make_parse_error(header.line_index, "This file has no hunk.", path=path)
    if header.is_added and any(line.prefix != "+" for hunk in hunks for line in hunk.lines[: hunk.required_line_count]):
        message = "Every line of an added file must start with '+'."
        raise make_parse_error(header.line_index, message, "ADD_CONTAINS_INVALID_LINE", path=path)
    old_blob_id, new_blob_id = header.blob_ids
    return FilePatch(
        _get_action(header),
        path,
        hunks,
        new_path,
        is_unified=True,
        alternative_paths=tuple(alternative_paths),
        is_executable=new_mode.endswith("755") if new_mode else None,
        is_symlink=mode.startswith(_SYMLINK_MODE_PREFIX),
        creates_if_missing=creates_if_missing and new_path is None,
        old_blob_id=old_blob_id,
        new_blob_id=new_blob_id,
    )


def _get_paths(header: _FileHeader, is_added: bool) -> list[str]:
    """Return the literal paths that `header` can mean. The first that exists is used, or else the first."""
    paths = get_candidate_paths(header.names, header.is_git, is_added)
    if header.is_added:
        if header.is_git and len(paths) > 1:
            message = "The two names have no path in common. Use git's default prefixes, or ones that end in '/'."
            raise make_parse_error(header.line_index, message)
        del paths[1:]
    elif not is_added:
        paths = get_candidate_paths(header.padded_names, header.is_git, is_added) + paths
    return [make_literal_path(path) for path in dict.fromkeys(paths)]


def _announces_hunks(header: _FileHeader) -> bool:
    is_identical = header.git_fields.get("similarity index", "100%") == "100%"
    return not header.is_deleted and not (is_identical and all(map(_EMPTY_BLOB_ID.match, header.blob_ids)))


def _may_create_file(header: _FileHeader, hunks: list[Hunk]) -> bool:
    if header.is_added or header.is_deleted or len(hunks) != 1:
        return False
    [hunk] = hunks
    old_blob_id, _ = header.blob_ids
    return (
        hunk.header is not None
        and hunk.header.old_line_number == hunk.header.old_count == 0
        and all(line.prefix == "+" for line in hunk.lines[: hunk.required_line_count])
        and bool(_EMPTY_BLOB_ID.match(old_blob_id))
    )


def _get_action(header: _FileHeader) -> PatchAction:
    if header.is_added:
        return "add"
    if header.is_deleted:
        return "delete"
    return "copy" if "copy from" in header.git_fields else "update"


def _has_labels(lines: list[str], index: int) -> bool:
    return (
        index + 2 < len(lines)
        and lines[index].startswith("--- ")
        and lines[index + 1].startswith("+++ ")
        and lines[index + 2].startswith("@@")
    )


def _has_body_prefix(line: str) -> bool:
    return line in BLANK_LINES or line.startswith(_BODY_PREFIXES)


def _is_body_line(lines: list[str], index: int) -> bool:
    is_git_signature = lines[index].startswith("--") and _VERSION_SIGNATURE.match("\n".join(lines[index : index + 2]))
    return _has_body_prefix(lines[index]) and not _has_labels(lines, index) and not is_git_signature


def _is_signature(lines: list[str], index: int) -> bool:
    """Return whether a mail's trailer starts at `lines[index]`, which follows a complete hunk."""
    text = "\n".join(lines[index : index + 2])
    return bool(_VERSION_SIGNATURE.match(text) or _ANY_SIGNATURE.match(text))


def _find_end_by_counts(lines: list[str], index: int, header: HunkHeader) -> int | None:
    """Return the index after the hunk whose body starts at `index`, or None if the counts do not fit the body."""
    line_count = len(lines) if lines[-1] else len(lines) - 1
    old_count = header.old_count
    new_count = header.new_count
    while old_count > 0 or new_count > 0 or (index < len(lines) and lines[index].startswith("\\")):
        if index == line_count or not _has_body_prefix(lines[index]):
            return None
        # A removed "-- x" and an added "++ y" look like a file header, but do not name one file.
        if has_name_lines(lines, index):
            return None
        old_count -= not lines[index].startswith(("+", "\\"))
        new_count -= not lines[index].startswith(("-", "\\"))
        index += 1
    next_index = index
    while next_index < len(lines) and not lines[next_index]:
        next_index += 1
    has_more_body = (
        next_index < len(lines) and _is_body_line(lines, next_index) and not _is_signature(lines, next_index)
    )
    return index if old_count == new_count == 0 and not has_more_body else None
