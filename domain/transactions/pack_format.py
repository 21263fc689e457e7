"""The undo record of one change, and the pack file that stores it.

A pack is a header line, the old contents, the record as JSON, and a trailer line with the record's length and digest.
An edit stores only the bytes that it replaced, so its pack is small however large the file is.
"""

import base64
import hashlib
import json
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypedDict

from ..digests import compute_digest, format_digest
from ..files.file_io import iter_file_chunks
from ..files.file_tree import FileTree, TreeEntry, make_file_tree, preserve_mtime
from ..ports import Chunk, EntryKind, FileAttributes, FileSystem
from ..text.revision import Revision, Span, Splice
from .changeset import StepType
from .state_directory import NewerFormatError

FORMAT_VERSION = 2  # it adds modification times, holes, appends and chmod; format 1 is read as a subset

_MAGIC = b"mcp-server-fs history "
HEADER = _MAGIC + b"%d\n" % FORMAT_VERSION
_TRAILER_BYTES = 1 + 12 + 1 + 24 + 1


class _Format2Attributes(TypedDict, total=False):
    modified_ns: int | None
    sparse: bool


class StoredAttributes(_Format2Attributes):
    """FileAttributes as JSON. The values of `xattrs` are in base64."""

    mode: int
    owner: Sequence[int] | None
    xattrs: dict[str, str]


class StoredEntry(NamedTuple):
    """A TreeEntry whose body is in the pack. It is stored as an array, so the field order is a stored format."""

    name: str
    kind: EntryKind
    size: int
    attributes: StoredAttributes


class StoredBackup(TypedDict):
    """The tree that a step replaced or removed. The bodies of `items` are consecutive, from `offset`."""

    items: list[StoredEntry]
    offset: int
    digest: str
    spans: Sequence[Span] | None  # if set, only these ranges of the one file are stored


class _OptionalStepFields(TypedDict, total=False):
    backup: StoredBackup
    source: str  # for a move
    digest: str | None  # of what a put or a move left at `path`, or of what an append added
    mode: int  # of what a put or a chmod left at `path`
    old_mode: int  # for a chmod
    size: int  # of what an append added
    modified_ns: int  # of the file before an append or a chmod


class StoredStep(_OptionalStepFields):
    """One applied step."""

    op: StepType
    path: str


class UndoRecord(TypedDict):
    """Everything that is needed to list and to undo a change."""

    tool: str
    summary: str
    steps: list[StoredStep]


class RestoredTree(NamedTuple):
    """An old tree. For an edit, `spans` are its differences from the current content."""

    tree: FileTree
    spans: Sequence[Span] | None


def get_step_paths(steps: Iterable[StoredStep]) -> list[str]:
    """Return each path that `steps` name, once."""
    return list(dict.fromkeys(path for step in steps for path in (step.get("source"), step["path"]) if path))


def encode_backup(old: FileTree, spans: Sequence[Span] | None, offset: int) -> Generator[Chunk, None, StoredBackup]:
    """Yield the bytes that store `old` at `offset` in a pack, and return their description."""
    hasher = hashlib.sha256()
    stored_entries = []
    for entry in old:
        size = 0
        for chunk in entry.iter_chunks() if spans is None else [_join_spans(entry.read(), spans)]:
            yield chunk
            hasher.update(chunk)
            size += len(chunk)
        stored_entries.append(
            StoredEntry(entry.name, entry.kind, size, _encode_attributes(preserve_mtime(entry).attributes))
        )
    return StoredBackup(items=stored_entries, offset=offset, digest=format_digest(hasher), spans=spans)


def encode_record(record: UndoRecord) -> bytes:
    """Return the end of a pack: `record` and the trailer."""
    body = json.dumps(record, separators=(",", ":")).encode()
    return body + b"\n%012d %s\n" % (len(body), compute_digest(body).encode())


def read_record(fs: FileSystem, pack_path: str) -> UndoRecord:
    """Return the record of a pack. A damaged pack is a ValueError."""
    with closing(fs.open(pack_path)) as reader:
        header = reader.read(0, 64)
        if not header.startswith(_MAGIC):
            raise ValueError("no header")
        if int(header[len(_MAGIC) :].partition(b"\n")[0]) > FORMAT_VERSION:
            raise NewerFormatError
        body_end = max(0, reader.stat.size - _TRAILER_BYTES)
        length, _, digest = reader.read(body_end, _TRAILER_BYTES).strip().partition(b" ")
        has_valid_length = length.isdigit() and int(length) <= body_end
        body = reader.read(body_end - int(length), int(length)) if has_valid_length else b""
    if compute_digest(body).encode() != digest:
        raise ValueError("digest mismatch")
    record: UndoRecord = json.loads(body)
    return record


def is_backup_intact(fs: FileSystem, pack_path: str, backup: StoredBackup) -> bool:
    """Return whether the stored bodies still have their digest."""
    hasher = hashlib.sha256()
    size = sum(StoredEntry(*fields).size for fields in backup["items"])
    for chunk in iter_file_chunks(fs, pack_path, backup["offset"], size):
        hasher.update(chunk)
    return format_digest(hasher) == backup["digest"]


def restore_backup(fs: FileSystem, pack_path: str, backup: StoredBackup, current: FileTree) -> RestoredTree:
    """Return the tree that `backup` stores. For an edit, the unchanged bytes come from `current`."""
    tree = []
    offset = backup["offset"]
    for name, kind, size, attributes in backup["items"]:
        body = partial(iter_file_chunks, fs, pack_path, offset, size)
        tree.append(TreeEntry(name, kind, size, body, _decode_attributes(attributes)))
        offset += size
    if backup["spans"] is None:
        return RestoredTree(tree, None)
    replaced_bytes = tree[0].read()
    splices = []
    offset = 0
    for start, end, new_start, new_end in backup["spans"]:
        splices.append(Splice(new_start, new_end, replaced_bytes[offset : offset + end - start]))
        offset += end - start
    revision = Revision.from_splices(current[0].read(), splices)
    return RestoredTree(make_file_tree(revision.new, tree[0].attributes), revision.spans)


def _join_spans(data: bytes, spans: Sequence[Span]) -> bytes:
    return b"".join(data[span.start : span.end] for span in spans)


def _encode_attributes(attributes: FileAttributes) -> StoredAttributes:
    xattrs = {name: base64.b64encode(value).decode() for name, value in (attributes.xattrs or {}).items()}
    return StoredAttributes(
        mode=attributes.mode,
        owner=attributes.owner,
        xattrs=xattrs,
        modified_ns=attributes.modified_ns,
        sparse=attributes.is_sparse,
    )


def _decode_attributes(stored: StoredAttributes) -> FileAttributes:
    owner = stored["owner"]
    xattrs = {name: base64.b64decode(value) for name, value in stored["xattrs"].items()}
    return FileAttributes(
        stored["mode"],
        owner=(owner[0], owner[1]) if owner else None,
        xattrs=xattrs,
        modified_ns=stored.get("modified_ns"),
        is_sparse=stored.get("sparse", False),
    )
