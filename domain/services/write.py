"""Writes a whole file, or changes a part of one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..digests import check_version, compute_digest
from ..errors import FileError, make_not_a_file_error
from ..files.file_tree import FileTree, hash_tree, load_file, make_file_tree, make_tree_entry
from ..files.path_resolver import PathRequest, PathResolver, ResolvedPath
from ..files.paths import get_basename
from ..limits import MAX_TEXT_BYTES, MIB
from ..ports import NEW_FILE, FileStat, FileSystem, PatternEngine
from ..ports.syntax import SyntaxParser
from ..text.batch_edits import apply_edits_batched
from ..text.binary_encodings import BINARY_ENCODINGS
from ..text.edits import Edit, EditOutcome, insert_at_anchor, insert_at_end, insert_at_line
from ..text.encoding import UTF8, encode_text, get_bom_preserving_codec, transcode_to_utf8
from ..text.revision import Revision, format_changed_ranges
from ..text.revision_encoding import encode_revision
from ..text.targeted_edits import AnyEdit, TargetedEditor
from ..text.unified_diff import format_unified_diff
from ..transactions.append import plan_append
from ..transactions.content_checks import ChangeMethod, CheckRequest, ContentChecker
from ..transactions.diff_store import DiffPreview, DiffStore
from ..transactions.transaction import NO_CHANGE_WARNING, CommitInfo, Transaction, TransactionManager, format_summary

__all__ = ["CommitInfo", "DiffPreview", "EditOptions", "EditedFile", "InsertPosition", "WriteService", "format_summary"]

TextTransform = Callable[[bytes], EditOutcome]

_MAX_LOADED_BYTES = 16 * MIB  # a larger file is streamed when it is overwritten


class EditOptions(NamedTuple):
    """The options that replacing and inserting share."""

    dry_run: bool = False
    include_diff: bool = False
    diff_directory: str | None = None
    expected_version: str | None = None
    codec: str = UTF8
    force: bool = False


class InsertPosition(NamedTuple):
    """At the start of a line, next to an anchor, or with neither, at the end of the file."""

    line_number: int | None = None
    anchor: str | None = None
    is_after_anchor: bool = False
    occurrence: int | None = None


class _PlannedEdit(NamedTuple):
    revision: Revision | None
    replacement_count: int
    get_version: Callable[[CommitInfo], str | None]


class WrittenFile(NamedTuple):
    """The result of `write_file`."""

    path: str
    byte_count: int
    replaced: bool
    version: str
    commit: CommitInfo


class EditedFile(NamedTuple):
    """The result of replacing or inserting text."""

    path: str
    has_changes: bool
    replacement_count: int
    changed_ranges: list[str]
    version: str | None  # None after an append to a large file, which is not read; `changed_ranges` is then empty
    diff: DiffPreview | None
    commit: CommitInfo


class WriteService:
    """Each method is one transaction on one file."""

    def __init__(
        self,
        fs: FileSystem,
        resolver: PathResolver,
        transactions: TransactionManager,
        patterns: PatternEngine,
        diff_store: DiffStore,
        checker: ContentChecker,
        parser: SyntaxParser,
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._transactions = transactions
        self._patterns = patterns
        self._diff_store = diff_store
        self._checker = checker
        self._parser = parser

    def write_file(
        self,
        raw_path: str,
        content: str,
        *,
        overwrite: bool,
        permanent: bool,
        expected_version: str | None,
        codec: str,
        force: bool,
    ) -> WrittenFile:
        """Create or replace a file, and create its missing parent directories."""
        if len(content) > MAX_TEXT_BYTES or len(data := _encode_content(content, codec)) > MAX_TEXT_BYTES:
            raise FileError(
                "too_large", f"content exceeds the limit of {MAX_TEXT_BYTES:,} bytes.", limit=MAX_TEXT_BYTES
            )
        request = PathRequest.for_write(raw_path)
        with self._transactions.begin([request]) as transaction:
            resolved = transaction.resolved_paths[request]
            path = resolved.path
            old = self._load_replaced_file(resolved, overwrite, len(data))
            if expected_version:
                check_version(expected_version, hash_tree(old) if old else None)
            if old and old[0].body == data:
                transaction.changes.check_file_writable(path, old[0])
                transaction.warnings.append(NO_CHANGE_WARNING)
            else:
                transaction.changes.put_tree(path, make_file_tree(data, old[0].attributes if old else NEW_FILE), old)
            self._checker.check_changes(transaction.changes, CheckRequest("write", force, codec))
            commit = transaction.commit(
                "write_file", format_summary("write", path), "off" if permanent else "overwrite"
            )
        return WrittenFile(path, len(data), bool(old), commit.digests.get(path) or compute_digest(data), commit)

    def replace_text(self, raw_path: str, edits: Sequence[AnyEdit], options: EditOptions) -> EditedFile:
        """Apply all of `edits` in order, or none."""

        def plan_edit(transaction: Transaction, path: str, _stat: FileStat) -> _PlannedEdit:
            def transform_text(data: bytes) -> EditOutcome:
                text_edits = [edit for edit in edits if isinstance(edit, Edit)]
                if len(text_edits) == len(edits):
                    return apply_edits_batched(data, text_edits, self._patterns)
                editor = TargetedEditor(
                    self._parser,
                    get_basename(path),
                    transaction.warnings,
                    is_version_checked=bool(options.expected_version),
                )
                return editor.apply_edits(data, edits)

            return self._plan_rewrite(transaction, path, transform_text, options)

        return self._edit_file("edit", raw_path, plan_edit, options)

    def insert_text(self, raw_path: str, text: str, position: InsertPosition, options: EditOptions) -> EditedFile:
        """Insert `text` at `position`. At the end of a file that is open for writing, it is appended in place."""
        encoded_text = encode_text(text)

        def transform_text(data: bytes) -> EditOutcome:
            return EditOutcome(_insert_at_position(data, encoded_text, position), 1)

        def plan_insertion(transaction: Transaction, path: str, stat: FileStat) -> _PlannedEdit:
            if position == InsertPosition() and (
                append := plan_append(
                    self._fs,
                    transaction.changes,
                    path,
                    stat,
                    encoded_text,
                    codec=options.codec,
                    expected_version=options.expected_version,
                    requires_revision=options.include_diff,
                )
            ):
                return _PlannedEdit(
                    append.revision, 1, lambda _: append.old_version if options.dry_run else append.new_version
                )
            return self._plan_rewrite(transaction, path, transform_text, options)

        return self._edit_file("insert_at_anchor" if position.anchor else "insert", raw_path, plan_insertion, options)

    def _load_replaced_file(self, resolved: ResolvedPath, overwrite: bool, new_size: int) -> FileTree:
        if resolved.stat is None:
            if resolved.raw_path.endswith(("/", "/.")):
                raise FileError("is_a_directory", f"{resolved.raw_path} names a directory. Add a file name.")
            return ()
        if resolved.stat.kind != "file":
            raise make_not_a_file_error(resolved.path, resolved.stat.kind)
        if not overwrite:
            raise FileError("already_exists", f"{resolved.path} exists, and overwrite is false.")
        if resolved.stat.size <= max(_MAX_LOADED_BYTES, new_size):
            return [load_file(self._fs, resolved.path, MAX_TEXT_BYTES)]
        return [make_tree_entry(self._fs, resolved.path, resolved.stat)]

    def _edit_file(
        self,
        method: ChangeMethod,
        raw_path: str,
        plan: Callable[[Transaction, str, FileStat], _PlannedEdit],
        options: EditOptions,
    ) -> EditedFile:
        verb = "edit" if method == "edit" else "insert"
        request = PathRequest(raw_path)
        with self._transactions.begin([request], options.dry_run) as transaction:
            resolved = transaction.resolved_paths[request]
            path = resolved.path
            if options.expected_version and not resolved.stat:
                check_version(options.expected_version, None)
            revision, replacement_count, get_version = plan(
                transaction, path, self._resolver.require_regular_file(resolved)
            )
            self._checker.check_changes(
                transaction.changes, CheckRequest(method, options.force, options.codec, revision)
            )
            diff = self._format_diff(path, revision) if revision and options.include_diff else None
            changed_ranges = format_changed_ranges(revision) if revision else []
            commit = transaction.commit(f"{verb}_file", format_summary(verb, path))
        preview = (
            None if diff is None else self._diff_store.build_preview(diff, options.diff_directory, commit.warnings)
        )
        has_changes = bool(transaction.changes.steps)
        return EditedFile(path, has_changes, replacement_count, changed_ranges, get_version(commit), preview, commit)

    def _plan_rewrite(
        self, transaction: Transaction, path: str, transform: TextTransform, options: EditOptions
    ) -> _PlannedEdit:
        old = load_file(self._fs, path, MAX_TEXT_BYTES)
        old_data = old.read()
        if options.expected_version:
            check_version(options.expected_version, compute_digest(old_data))
        codec = get_bom_preserving_codec(options.codec, old_data[:4])
        revision, replacement_count = transform(transcode_to_utf8(old_data, codec))
        if not revision.has_changes:
            transaction.changes.check_file_writable(path, old)
            transaction.warnings.append(NO_CHANGE_WARNING)
        elif codec == UTF8:
            new = old._replace(size=revision.size, body=revision.iter_chunks, stat=None)
            transaction.changes.put_tree(path, [new], [old], revision.spans)
        else:
            new_data = encode_revision(revision, old_data, codec)
            transaction.changes.put_tree(path, make_file_tree(new_data, old.attributes), [old])
        return _PlannedEdit(
            revision, replacement_count, lambda commit: commit.digests.get(path) or compute_digest(old_data)
        )

    def _format_diff(self, path: str, revision: Revision) -> str:
        name = self._resolver.shorten_path(path)
        return format_unified_diff(revision, name, name)


def _encode_content(content: str, codec: str) -> bytes:
    return BINARY_ENCODINGS[codec].parse_content(content) if codec in BINARY_ENCODINGS else encode_text(content, codec)


def _insert_at_position(data: bytes, text: bytes, position: InsertPosition) -> Revision:
    if position.anchor:
        return insert_at_anchor(data, text, encode_text(position.anchor), position.is_after_anchor, position.occurrence)
    if position.line_number:
        return insert_at_line(data, text, position.line_number)
    return insert_at_end(data, text)
