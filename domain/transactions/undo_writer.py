"""Writes the undo record of one commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ..cancellation import raise_if_cancelled
from ..errors import FileError
from ..files.file_io import CHUNK_BYTES
from ..files.file_tree import hash_tree, scan_tree
from ..limits import MAX_TEXT_BYTES
from ..ports import PRIVATE_FILE, Chunk, FileSystem
from . import pack_format
from .changeset import ChangeStep
from .history import HistoryStore
from .journal import JournalEntry
from .pack_format import StoredStep, UndoRecord

_MAX_SUMMARY_CHARS = 200
_MAX_HASHED_MOVE_ENTRIES = 20_000


class UndoRecordWriter:
    """Records `steps`. With `is_required`, the commit must fail if the record cannot be written."""

    def __init__(
        self,
        history: HistoryStore,
        change_id: str,
        steps: Sequence[ChangeStep],
        *,
        tool: str,
        summary: str,
        is_required: bool,
    ) -> None:
        self._history = history
        self._fs = history.state.fs
        self._change_id = change_id
        self._steps = steps
        self._tool = tool
        self._summary = summary[:_MAX_SUMMARY_CHARS]
        self._is_required = is_required
        self._byte_count = 0

    def write_draft(self, staged_entries: Mapping[str, JournalEntry]) -> str:
        """Write the pack under its draft name, and return that path, which the caller must sync."""
        self._history.ensure_directories()
        draft_path = self._history.get_draft_path(self._change_id)
        self._byte_count = 0
        self._fs.create_file(draft_path, self._coalesce_chunks(self._iter_chunks(staged_entries)), PRIVATE_FILE)
        return draft_path

    def finalize_draft(self) -> str:
        """Move the draft into the history, and return the directory to sync."""
        directory = self._history.finalize_draft(self._change_id)
        self._history.record_added_bytes(self._byte_count)
        return directory

    def discard_draft(self) -> None:
        """Delete the draft. Recovery deletes one that cannot be deleted now."""
        with suppress(OSError):
            self._fs.remove(self._history.get_draft_path(self._change_id))

    def raise_if_required(self, error: OSError) -> None:
        """Raise if the commit must not continue without the record, which `error` prevented."""
        if self._is_required:
            raise make_not_undoable_error(f"its undo record could not be written ({error.strerror})")

    def _coalesce_chunks(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Join small chunks into one write, and keep `_byte_count` at the offset of the next chunk."""
        pending_chunks: list[Chunk] = []
        pending_bytes = 0
        for chunk in chunks:
            self._byte_count += len(chunk)
            if len(chunk) < CHUNK_BYTES and pending_bytes < CHUNK_BYTES:
                pending_chunks.append(chunk)
                pending_bytes += len(chunk)
            else:
                yield b"".join(pending_chunks)
                yield chunk
                pending_chunks = []
                pending_bytes = 0
        yield b"".join(pending_chunks)

    def _iter_chunks(self, staged_entries: Mapping[str, JournalEntry]) -> Iterator[Chunk]:
        yield pack_format.HEADER
        stored_steps = []
        move_count = sum(step.type == "move" for step in self._steps)
        for step in self._steps:
            stored = StoredStep(op=step.type, path=step.path)
            if step.old:
                stored["backup"] = yield from pack_format.encode_backup(step.old, step.spans, self._byte_count)
            if step.type == "put":
                stored["digest"] = staged_entries[step.path].digest
                stored["mode"] = staged_entries[step.path].mode
            elif step.type == "append" and step.new[0].stat:
                stored["digest"] = staged_entries[step.path].digest
                stored["size"] = step.new[0].size
                stored["modified_ns"] = step.new[0].stat.modified_ns
            elif step.type == "chmod":
                stat = self._fs.stat(step.path)
                stored["mode"] = step.new_mode
                stored["old_mode"] = step.old_mode
                stored["modified_ns"] = stat.modified_ns if stat else 0
            elif step.type == "move":
                stored["source"] = step.source
                stored["digest"] = _hash_moved_tree(self._fs, step.source, MAX_TEXT_BYTES // move_count)
            stored_steps.append(stored)
        yield pack_format.encode_record(UndoRecord(tool=self._tool, summary=self._summary, steps=stored_steps))


def measure_backups(steps: Sequence[ChangeStep]) -> int:
    """Return how many bytes of old content the undo record of `steps` holds."""
    return sum(
        sum(entry.size for entry in step.old)
        if step.spans is None
        else sum(span.end - span.start for span in step.spans)
        for step in steps
    )


def _hash_moved_tree(fs: FileSystem, path: str, max_bytes: int) -> str | None:
    """Return the digest of `path`, or None if it is too large to read for a rename. Moving it back loses nothing."""
    try:
        stat = fs.stat(path)
        tree = scan_tree(fs, path, stat, _MAX_HASHED_MOVE_ENTRIES, with_xattrs=False) if stat else ()
        return hash_tree(tree) if tree and sum(entry.size for entry in tree) <= max_bytes else None
    except (FileError, PermissionError):
        raise_if_cancelled()
        return None


def make_not_undoable_error(reason: str) -> FileError:
    """Return the error for a change that history cannot record because of `reason`."""
    message = f"This change could not be undone: {reason}. Pass permanent=true to make it without an undo record."
    return FileError("not_undoable", message)
