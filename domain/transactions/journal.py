"""The journal, from which an incomplete commit is rolled back.

`journal/<id>.json` exists while a change may be partly applied. Renaming it to `<id>.done` records that only temp
files remain. The file is a header line with the format and the digest of the body, and then the body.
"""

import json
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple, TypedDict

from ..digests import compute_digest
from ..files.access_policy import is_temp_name
from ..files.file_io import read_all
from ..files.paths import get_basename, get_parent, join_path
from ..limits import GIB
from ..ports import PRIVATE_FILE
from .change_ids import ID_PATTERN
from .changeset import StepType
from .state_directory import NewerFormatError, StateDirectory

JOURNAL_DIRECTORY = "journal"
DRAFT_RECORD_EXTENSION = ".draft"

# Format 2 adds in-place writes and chmod. Release 0.3 would quarantine it, so it has a name that 0.3 ignores. Any other
# change is written in format 1, so that 0.3 can recover it too.
_STEM_SUFFIX_BY_FORMAT = {1: "", 2: ".v2"}
_FIELD_COUNT_BY_FORMAT = {1: 7, 2: 10}
_FILE_NAME = re.compile(rf"({ID_PATTERN})(\.v2)?\.(json|done|tmp|draft)")


class JournalEntry(NamedTuple):
    """One step of a commit. It is stored as an array, so the field order is a stored format."""

    type: StepType | Literal["overwrite"]  # an overwrite is a put in place
    path: str
    source: str = ""  # for a move
    staged: str = ""  # for a put: the temp path of the new content
    backup: str = ""  # the temp path of what was at `path`
    digest: str = ""  # of what the step leaves at `path`; for a move, a fingerprint
    inode: int = 0  # for a move
    mode: int = 0  # for a put, the new mode; for an overwrite or a chmod, the old one
    old_size: int = 0  # for an append
    new_mode: int = 0  # for a chmod

    @property
    def is_in_place(self) -> bool:
        """Whether the step changes an existing inode, and no name."""
        return self.type in ("overwrite", "append", "chmod")


class JournalRecord(NamedTuple):
    """The content of a journal."""

    is_applying: bool  # while this is false, only temp files have been written
    entries: Sequence[JournalEntry]


class _StoredHeader(TypedDict):
    format: int
    digest: str


class _StoredBody(TypedDict):
    swapping: bool
    entries: Sequence[Sequence[Any]]


def get_journal_directory(state: StateDirectory) -> str:
    """Return the directory of the journals, the draft undo records and the temp files of in-place writes."""
    return join_path(state.path, JOURNAL_DIRECTORY)


def list_unfinished_ids(state: StateDirectory) -> list[str]:
    """Return the id of every change that has a journal or a draft undo record, newest first."""
    matches = map(_FILE_NAME.fullmatch, state.list_names(JOURNAL_DIRECTORY))
    return sorted({match[1] for match in matches if match}, reverse=True)


def get_temp_paths(entries: Sequence[JournalEntry]) -> list[str]:
    """Return the staged files and the backups of `entries`."""
    return [path for entry in entries for path in (entry.staged, entry.backup) if path]


def get_changed_directories(entries: Sequence[JournalEntry]) -> list[str]:
    """Return every directory in which `entries` add or remove a name."""
    renaming_entries = (entry for entry in entries if not entry.is_in_place)
    paths = (
        path for entry in renaming_entries for path in (entry.path, entry.source, entry.staged, entry.backup) if path
    )
    return list(dict.fromkeys(map(get_parent, paths)))


class Journal:
    """The journal file of one change."""

    def __init__(self, state: StateDirectory, change_id: str, format_version: int) -> None:
        self._format_version = format_version
        self._state = state
        self._fs = state.fs
        self._directory = get_journal_directory(state)
        stem = join_path(self._directory, change_id + _STEM_SUFFIX_BY_FORMAT[format_version])
        self._draft_path = stem + ".tmp"
        self._active_path = stem + ".json"
        self._done_path = stem + ".done"

    @classmethod
    def for_entries(cls, state: StateDirectory, change_id: str, entries: Sequence[JournalEntry]) -> "Journal":
        """Return a new journal, in the oldest format that can store `entries`."""
        return cls(state, change_id, 2 if any(entry.is_in_place for entry in entries) else 1)

    @classmethod
    def find_existing(cls, state: StateDirectory, change_id: str) -> "Journal":
        """Return the journal of an unfinished change. It has no file if the change has only a draft undo record."""
        stem = change_id + _STEM_SUFFIX_BY_FORMAT[2]
        return cls(
            state, change_id, 2 if any(name.startswith(stem) for name in state.list_names(JOURNAL_DIRECTORY)) else 1
        )

    def write(self, record: JournalRecord) -> None:
        """Replace the journal's content atomically and durably."""
        self._fs.sync([self.write_draft(record)])
        self.activate_draft()

    def write_draft(self, record: JournalRecord) -> str:
        """Write `record` under a name that recovery does not read, and return that path, which the caller must sync."""
        entries = [entry[: _FIELD_COUNT_BY_FORMAT[self._format_version]] for entry in record.entries]
        body = json.dumps(_StoredBody(swapping=record.is_applying, entries=entries)).encode()
        header = json.dumps(_StoredHeader(format=self._format_version, digest=compute_digest(body))).encode()
        self._state.ensure_subdirectory(JOURNAL_DIRECTORY)
        self._fs.create_file(self._draft_path, [header + b"\n" + body], PRIVATE_FILE)
        return self._draft_path

    def activate_draft(self) -> None:
        """Make the synced draft the journal's content, atomically and durably."""
        self._fs.replace(self._draft_path, self._active_path)
        self.sync()

    def read(self) -> JournalRecord | None:
        """Return the record, or None if there is only a draft. A damaged record is a ValueError."""
        path = self._find_path()
        if path is None:
            return None
        with closing(self._fs.open(path)) as reader:
            header_line, _, body = read_all(reader, GIB).partition(b"\n")
        try:
            header: _StoredHeader = json.loads(header_line)
            if header["format"] > self._format_version:
                raise NewerFormatError
            return _parse_body(body, header["digest"])
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("unexpected structure") from error

    def is_done(self) -> bool:
        """Return whether the change needs no rollback."""
        return self._fs.stat(self._active_path) is None

    def mark_done(self) -> None:
        """Record that the change is completely applied or completely rolled back."""
        self._fs.replace(self._active_path, self._done_path)

    def quarantine_file(self) -> list[str]:
        """Quarantine a damaged journal, and return the reports."""
        path = self._find_path()
        reason = "The journal of an interrupted change is damaged, and was not used."
        return [self._state.quarantine_entry(path, reason)] if path else []

    def sync(self) -> None:
        """Make the journal's current name durable."""
        self._fs.sync([self._directory])

    def remove(self) -> None:
        """Delete the journal, in whichever state it is."""
        for path in (self._draft_path, self._active_path, self._done_path):
            with suppress(FileNotFoundError):
                self._fs.remove(path)

    def _find_path(self) -> str | None:
        return next(filter(self._fs.stat, (self._active_path, self._done_path)), None)


def _parse_body(body: bytes, expected_digest: str) -> JournalRecord:
    if compute_digest(body) != expected_digest:
        raise ValueError("digest mismatch")
    stored: _StoredBody = json.loads(body)
    entries = [JournalEntry(*fields) for fields in stored["entries"]]
    # Recovery deletes these paths, so they must not name a user's file.
    if not all(is_temp_name(get_basename(path)) for path in get_temp_paths(entries)):
        raise ValueError("not a temp name")
    return JournalRecord(stored["swapping"], entries)
