"""Replaces text in all files of a tree, as one transaction."""

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import ErrorKind, FileError, make_argument_error, make_limit_error, to_file_error
from ..files.file_io import CHUNK_BYTES, iter_file_chunks
from ..files.file_tree import load_file
from ..files.path_resolver import PathRequest, PathResolver
from ..files.paths import join_path
from ..files.selection import iter_all_batches
from ..files.walk_factory import FileWalk, WalkFactory
from ..limits import MAX_PATCH_BYTES, MAX_PATTERN_CHARS, MAX_REPLACEMENTS, MAX_TEXT_BYTES
from ..ports import FileSystem, PatternEngine, PatternSpec
from ..text.encoding import check_utf8, is_binary
from ..text.revision import Revision
from ..text.substitution import Substitution
from ..text.unified_diff import format_unified_diff
from ..transactions.content_checks import CheckRequest, ContentChecker
from ..transactions.diff_store import DiffPreview, DiffStore
from ..transactions.transaction import NO_CHANGE_WARNING, CommitInfo, Transaction, TransactionManager

__all__ = ["PatternSpec", "ReplaceOptions", "ReplaceService"]

_UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
_MAX_LISTED_PATHS = 10
_SKIP_REASON_BY_KIND: dict[ErrorKind, str] = {
    "permission_denied": "not writable",
    "undecodable": "not UTF-8",
    "binary": "binary",
}


class ReplaceOptions(NamedTuple):
    """The options of `replace_text`."""

    glob: str | None
    expected_count: int | None
    dry_run: bool
    include_diff: bool


class ReplacedText(NamedTuple):
    """The result of `replace_text`."""

    count_by_path: dict[str, int]
    reason_by_skipped_path: dict[str, str]  # the files that match or may match, and were not changed
    diff: DiffPreview | None
    commit: CommitInfo


class ReplaceService:
    """Finds the candidate files without a lock, and then reads them again under the lock."""

    def __init__(
        self,
        fs: FileSystem,
        resolver: PathResolver,
        walks: WalkFactory,
        transactions: TransactionManager,
        patterns: PatternEngine,
        diff_store: DiffStore,
        checker: ContentChecker,
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._walks = walks
        self._transactions = transactions
        self._patterns = patterns
        self._diff_store = diff_store
        self._checker = checker

    def replace_text(self, raw_path: str, spec: PatternSpec, replacement: str, options: ReplaceOptions) -> ReplacedText:
        """Replace every match of `spec` in one file, or in the files of a directory that are not ignored."""
        substitution = self._compile_substitution(spec, replacement)
        file_walk = self._walks.walk_files(raw_path, options.glob, include_ignored=False, start="")
        root = file_walk.walk.location
        is_directory = root.kind == "directory"
        skipped: dict[str, str] = {}
        paths = list(self._iter_candidate_paths(file_walk, substitution, skipped)) if is_directory else [root.path]
        for relative_path in file_walk.walk.walker.skip_log.examples["unreadable"]:
            skipped[join_path(root.path, relative_path)] = "unreadable"
        with self._transactions.begin(list(map(PathRequest.for_recorded, paths)), options.dry_run) as transaction:
            revisions = self._plan_files(transaction, substitution, skipped if is_directory else None)
            count_by_path = {path: len(revision.spans) for path, revision in revisions.items()}
            _check_count(count_by_path, options.expected_count, skipped)
            if not transaction.changes.steps:
                transaction.warnings.append(NO_CHANGE_WARNING)
            self._checker.check_changes(transaction.changes, CheckRequest("replace", force=False))
            diff = "".join(map(self._format_diff, revisions, revisions.values())) if options.include_diff else None
            commit = transaction.commit("replace_text", f"replace {spec.text[:60]} with {replacement[:60]}")
        preview = None if diff is None else self._diff_store.build_preview(diff, None, commit.warnings)
        return ReplacedText(count_by_path, skipped, preview, commit)

    def _compile_substitution(self, spec: PatternSpec, replacement: str) -> Substitution:
        if not spec.text or len(spec.text) > MAX_PATTERN_CHARS:
            raise make_argument_error(f"pattern must have 1 to {MAX_PATTERN_CHARS} characters.")
        if "\n" in spec.text and not spec.literal:
            raise make_argument_error("A regex matches within one line. For several lines, pass literal=true.")
        try:
            return Substitution(spec, replacement, self._patterns)
        except ValueError as error:
            advice = "RE2 has no lookaround or backreferences."
            raise make_argument_error(f"pattern is not a valid regex ({str(error)[:200]}). {advice}") from None

    def _iter_candidate_paths(
        self, file_walk: FileWalk, substitution: Substitution, skipped: dict[str, str]
    ) -> Iterator[str]:
        for batch in iter_all_batches(file_walk):
            names = [name for name in batch.names if batch.kinds[name] == "file"]
            for name, header in zip(names, self._fs.read_headers(batch.directory, names, CHUNK_BYTES), strict=True):
                path = join_path(batch.directory, name)
                if isinstance(header, OSError):
                    skipped[path] = "unreadable"
                elif header.startswith(_UTF16_BOMS):
                    if len(header) == CHUNK_BYTES or substitution.may_match(
                        header.decode("utf-16", "replace").encode()
                    ):
                        skipped[path] = "UTF-16"
                elif is_binary(header):
                    if substitution.may_match(header.decode(errors="replace").encode()):
                        skipped[path] = "binary"
                elif len(header) < CHUNK_BYTES:
                    if substitution.may_match(header):
                        yield path
                elif (stat := self._fs.stat(path)) and stat.size > MAX_TEXT_BYTES:
                    skipped[path] = "too large"
                elif substitution.may_match(b"".join(iter_file_chunks(self._fs, path, 0, MAX_TEXT_BYTES))):
                    yield path

    def _plan_files(
        self, transaction: Transaction, substitution: Substitution, skipped: dict[str, str] | None
    ) -> dict[str, Revision]:
        """Add a step for each file that matches. One that cannot be changed is added to `skipped`, or else raises."""
        revisions = {}
        byte_count = 0
        replacement_count = 0
        for resolved in transaction.resolved_paths.values():
            try:
                revision = self._plan_file(transaction, resolved.path, substitution)
            except (FileError, OSError) as exception:
                error = to_file_error(exception, resolved.path).with_path(resolved.path)
                if skipped is None or error.kind not in _SKIP_REASON_BY_KIND:
                    raise error from None
                skipped[resolved.path] = _SKIP_REASON_BY_KIND[error.kind]
                continue
            if revision.spans:
                revisions[resolved.path] = revision
            byte_count += max(len(revision.old), revision.size)
            replacement_count += len(revision.spans)
            if byte_count > MAX_PATCH_BYTES:
                raise make_limit_error("The total size of the matching files in bytes", byte_count, MAX_PATCH_BYTES)
            if replacement_count > MAX_REPLACEMENTS:
                raise make_limit_error("The number of replacements", replacement_count, MAX_REPLACEMENTS)
        return revisions

    def _plan_file(self, transaction: Transaction, path: str, substitution: Substitution) -> Revision:
        old = load_file(self._fs, path, MAX_TEXT_BYTES)
        data = old.read()
        check_utf8(data)
        revision = substitution.replace_matches(data)
        if revision.has_changes:
            new = old._replace(size=revision.size, body=revision.iter_chunks, stat=None)
            transaction.changes.put_tree(path, [new], [old], revision.spans)
        return revision

    def _format_diff(self, path: str, revision: Revision) -> str:
        name = self._resolver.shorten_path(path)
        return format_unified_diff(revision, name, name)


def _check_count(count_by_path: dict[str, int], expected_count: int | None, skipped: dict[str, str]) -> None:
    count = sum(count_by_path.values())
    if count == expected_count or (count and expected_count is None):
        return
    counts = ", ".join(f"{path}: {each}" for path, each in list(count_by_path.items())[:_MAX_LISTED_PATHS])
    skipped_files = ", ".join(f"{path} ({reason})" for path, reason in list(skipped.items())[:_MAX_LISTED_PATHS])
    if len(count_by_path) > _MAX_LISTED_PATHS:
        counts += f", and {len(count_by_path) - _MAX_LISTED_PATHS} more files"
    note = f" Skipped: {skipped_files}." if skipped else ""
    if count:
        message = f"pattern matches {count} times, not expected_count ({expected_count}): {counts}.{note}"
        raise FileError("ambiguous" if count > (expected_count or 0) else "no_match", message, count=count)
    advice = "It is plain text unless literal=false, and ignored files are not searched."
    raise FileError("no_match", f"pattern matches nothing. {advice}{note}", count=0)
