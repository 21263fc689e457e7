"""Applies file patches to files in memory."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ..errors import FileError, make_limit_error
from ..files.file_tree import TreeEntry, load_file, make_tree_entry
from ..files.path_resolver import PathRequest, PathResolver, ResolvedPath
from ..limits import MAX_PATCH_BYTES, MAX_TEXT_BYTES
from ..ports import NEW_FILE, FileAttributes, FileSystem
from ..text.encoding import check_utf8
from ..text.revision import Revision, format_changed_ranges
from .hunk_applier import apply_hunks, build_added_text
from .model import FilePatch, make_patch_error
from .pending_files import PendingFile, PendingFiles, attach_path
from .truncation import check_truncation

PatchOperationType = Literal["add_file", "update_file", "delete_file", "move_file"]

_MAX_LISTED_HUNKS = 20
_NON_FILE_DESCRIPTIONS = {
    "directory": "a directory",
    "symlink": "a symlink: change its target in another section",
    "other": "a FIFO, device or socket",
}


class AppliedFilePatch(NamedTuple):
    """What one file patch did, with resolved paths."""

    type: PatchOperationType
    path: str
    new_path: str | None = None
    hunk_count: int = 0
    changed_ranges: list[str] | None = None


class _PatchedFile(NamedTuple):
    file: PendingFile
    revision: Revision | None


class _PendingAddition(NamedTuple):
    file: PendingFile
    file_patch: FilePatch
    respelled_path: str | None


def get_path_requests(file_patch: FilePatch) -> list[PathRequest]:
    """Return the request for the path of `file_patch`, and then for its new path if it has one."""
    if file_patch.action == "update" and not file_patch.new_path and not file_patch.is_symlink:
        requests = [PathRequest(file_patch.path)]
    else:
        requests = [PathRequest.for_entry(path) for path in (file_patch.path, file_patch.new_path) if path]
    # The parser puts ./ before a diff header's path if any of its names could be mistaken for a misspelling.
    return [
        request._replace(matching="literal") if file_patch.is_unified and request.raw_path.startswith("./") else request
        for request in requests
    ]


class PatchPlanner:
    """Applies file patches in order. The result is in `files`."""

    def __init__(
        self, fs: FileSystem, resolver: PathResolver, resolved_paths: Mapping[PathRequest, ResolvedPath]
    ) -> None:
        self._fs = fs
        self._resolver = resolver
        self._resolved_paths = resolved_paths
        self.files = PendingFiles(fs)
        self.warnings: list[str] = []
        # The sections of a unified diff's commit refer to the state before it, so its additions wait for its end.
        self._files_before_commit: dict[str, PendingFile | None] = {}
        self._pending_additions: dict[str, _PendingAddition] = {}
        self._processed_bytes = 0

    def apply_file_patches(self, file_patches: Sequence[FilePatch]) -> list[AppliedFilePatch]:
        """Apply all of `file_patches`, or raise an error that names the one that failed."""
        applied = []
        for file_patch in file_patches:
            if file_patch.starts_commit or not file_patch.is_unified:
                self._flush_additions()
            try:
                applied.append(self._apply_file_patch(file_patch))
            except (FileError, OSError) as error:
                raise attach_path(error, file_patch.path) from None
        self._flush_additions()
        self.files.check_parent_conflicts()
        return applied

    def _apply_file_patch(self, file_patch: FilePatch) -> AppliedFilePatch:
        resolved_paths = [self._get_resolved_path(request) for request in get_path_requests(file_patch)]
        source = resolved_paths[0]
        destination = resolved_paths[-1]
        if file_patch.action == "add" or (file_patch.creates_if_missing and self._is_missing(source)):
            self._add_file(destination, file_patch)
            return AppliedFilePatch("add_file", destination.respelled_path or destination.path)

        file = self._require_file(source, file_patch)
        if file_patch.action == "delete":
            if file_patch.is_unified and self._patch_file(file, file_patch).file.entry.size:
                message = "The file contains more than the diff deletes. To delete it regardless, use delete_file."
                raise make_patch_error("CONTEXT_NOT_FOUND", message, hunk_index=0)
            self._set_file(source.path, None)
            return AppliedFilePatch("delete_file", source.path)

        if file_patch.creates_if_missing and file.entry.size:
            self.warnings.append(f"{file_patch.path} was not empty: '@@ -0,0' inserted the lines before its content.")
        file, revision = self._patch_file(file, file_patch)
        hunk_count = len(file_patch.hunks)
        changed_ranges = format_changed_ranges(revision) if revision else None
        new_path = destination.respelled_path or destination.path
        if file_patch.action == "update" and (not file_patch.new_path or new_path == source.path):
            self._set_file(source.path, file)
            return AppliedFilePatch("update_file", source.path, None, hunk_count, changed_ranges)
        self._queue_addition(destination, file, file_patch)
        if file_patch.action == "copy":
            return AppliedFilePatch("add_file", new_path, None, hunk_count)
        self._set_file(source.path, None)
        return AppliedFilePatch("move_file", source.path, new_path, hunk_count, changed_ranges)

    def _is_missing(self, resolved: ResolvedPath) -> bool:
        return self._get_current_file(resolved) is None and resolved.path not in self._pending_additions

    def _add_file(self, destination: ResolvedPath, file_patch: FilePatch) -> None:
        truncation = file_patch.hunks[-1].truncation if file_patch.hunks else None
        file = _create_added_file(file_patch)
        self.warnings += check_truncation(file_patch, truncation, b"", file.entry.read())
        self._queue_addition(destination, file, file_patch)

    def _get_resolved_path(self, request: PathRequest) -> ResolvedPath:
        resolved = self._resolved_paths[request]
        self.files.raw_paths[resolved.path] = resolved.raw_path
        for symlink in resolved.followed_symlinks:
            if symlink in self.files.changed:
                message = f"The path goes through {symlink}, a symlink that the patch changes."
                raise make_patch_error("INVALID_OPERATION", message)
        return resolved

    def _require_file(self, resolved: ResolvedPath, file_patch: FilePatch) -> PendingFile:
        file = self._get_current_file(resolved)
        if file_patch.new_path:
            file = self._files_before_commit.get(resolved.path) or file
        if file is None and resolved.path in self._pending_additions:
            self._flush_additions()
            file = self._get_current_file(resolved)
        if file is None and resolved.path in self.files.changed:
            raise make_patch_error("INVALID_OPERATION", "An earlier section deleted or moved it.")
        if file is None:
            error = self._resolver.make_not_found_error(resolved)
            raise make_patch_error("TARGET_NOT_FOUND", error.message, **error.details)
        _check_entry_kind(file, file_patch)
        is_diff_deletion = file_patch.is_unified and file_patch.action == "delete"
        is_content_unused = not file_patch.hunks and (file_patch.new_path or is_diff_deletion)
        if is_content_unused or file.entry.kind != "file" or file.passes:
            return file  # so a move works on a file of any type and size
        file = self._load_content(file)
        if file_patch.hunks or not file_patch.is_unified:  # git changes the mode of a binary file without any hunk
            _check_text(file.entry.read())
        return file

    def _load_content(self, file: PendingFile) -> PendingFile:
        if file.origin is None or isinstance(file.entry.body, bytes):
            return file
        original = self.files.original[file.origin]
        if original is None or not isinstance(original.body, bytes):
            self._count_processed_bytes(file.entry.size)
            original = load_file(
                self._fs, file.origin, MAX_TEXT_BYTES, original.attributes.xattrs if original else None
            )
        is_unedited = file.entry is self.files.original[file.origin]
        self.files.original[file.origin] = original
        return file._replace(entry=original if is_unedited else original._replace(attributes=file.entry.attributes))

    def _patch_file(self, file: PendingFile, file_patch: FilePatch) -> _PatchedFile:
        entry = file.entry
        revision = None
        if file_patch.hunks:
            self._count_processed_bytes(entry.size if file.passes else 0)
            patched = apply_hunks(entry.read(), file_patch.hunks, file_patch.is_unified)
            revision = patched.revision
            self.warnings += check_truncation(file_patch, patched.truncation, revision.old, revision.new)
            for warning, hunk_indexes in patched.hunk_indexes_by_warning.items():
                hunk_numbers = ", ".join(str(index + 1) for index in hunk_indexes[:_MAX_LISTED_HUNKS])
                self.warnings.append(f"{file_patch.path}: hunk {hunk_numbers} {warning}")
            entry = entry._replace(size=len(revision.new), body=revision.new)
            file = file._replace(passes=(*file.passes, revision.spans))
        if file_patch.is_executable is not None and entry.kind == "file":
            entry = entry._replace(attributes=_set_executable(entry.attributes, file_patch.is_executable))
        return _PatchedFile(file._replace(entry=entry), revision)

    def _get_current_file(self, resolved: ResolvedPath) -> PendingFile | None:
        path = resolved.path
        if path in self.files.changed:
            return self.files.changed[path]
        if path not in self.files.original:
            self.files.original[path] = make_tree_entry(self._fs, path, resolved.stat) if resolved.stat else None
        entry = self.files.original[path]
        return PendingFile(entry, path) if entry else None

    def _count_processed_bytes(self, byte_count: int) -> None:
        self._processed_bytes += byte_count
        if self._processed_bytes > MAX_PATCH_BYTES:
            quantity_name = "The total size of the patch's files in bytes"
            raise make_limit_error(quantity_name, self._processed_bytes, MAX_PATCH_BYTES, "Split it.")

    def _set_file(self, path: str, file: PendingFile | None) -> None:
        if path not in self._files_before_commit:
            original = self.files.original.get(path)
            original_file = PendingFile(original, path) if original else None
            self._files_before_commit[path] = self.files.changed.get(path, original_file)
        self.files.changed[path] = file

    def _queue_addition(self, destination: ResolvedPath, file: PendingFile, file_patch: FilePatch) -> None:
        path = destination.path
        if path in self._pending_additions:
            raise _make_exists_error(file_patch)
        self._get_current_file(destination)  # records what is there now
        self._pending_additions[path] = _PendingAddition(file, file_patch, destination.respelled_path)

    def _flush_additions(self) -> None:
        for path, (file, file_patch, respelled_path) in self._pending_additions.items():
            original = self.files.original.get(path)
            is_occupied = self.files.changed.get(path, original)
            if is_occupied and not (original and original.kind == "directory" and self.files.will_be_empty(path)):
                raise attach_path(_make_exists_error(file_patch), file_patch.new_path or file_patch.path)
            if respelled_path:  # the patch removes the old spelling, so the new entry gets the requested one
                self.files.raw_paths[respelled_path] = respelled_path
            self.files.changed[respelled_path or path] = file
        self._pending_additions.clear()
        self._files_before_commit.clear()


def _create_added_file(file_patch: FilePatch) -> PendingFile:
    data = build_added_text(file_patch.hunks)
    if file_patch.is_symlink and (not data or b"\0" in data):
        raise make_patch_error("INVALID_PATH", "The content of a symlink must be a path.")
    attributes = NEW_FILE._replace(mode=0o777) if file_patch.is_executable else NEW_FILE
    return PendingFile(TreeEntry("", "symlink" if file_patch.is_symlink else "file", len(data), data, attributes))


def _check_entry_kind(file: PendingFile, file_patch: FilePatch) -> None:
    kind = file.entry.kind
    if kind != "file" and (kind != "symlink" or (file_patch.hunks and not file_patch.is_symlink)):
        code = "DELETE_NON_FILE" if file_patch.action == "delete" else "UPDATE_NON_FILE"
        raise make_patch_error(code, f"It is {_NON_FILE_DESCRIPTIONS[kind]}.")


def _check_text(data: bytes) -> None:
    problem = f"contains a NUL at byte offset {data.find(0)}" if 0 in data else ""
    try:
        check_utf8(data)
    except FileError as error:
        problem = f"is not UTF-8 at byte offset {error.details['byte_offset']}"
    if problem:
        message = f"It {problem}. Use edit_file with `encoding`, or move_file or delete_file."
        raise make_patch_error("BINARY_FILE_NOT_SUPPORTED", message)


def _set_executable(attributes: FileAttributes, is_executable: bool) -> FileAttributes:
    mode = attributes.mode
    return attributes._replace(mode=mode | (mode & 0o444) >> 2 if is_executable else mode & ~0o111)


def _make_exists_error(file_patch: FilePatch) -> FileError:
    if file_patch.new_path:
        message = "It exists, and a move never overwrites. Delete it in an earlier section."
        return make_patch_error("MOVE_TARGET_EXISTS", message)
    return make_patch_error(
        "TARGET_ALREADY_EXISTS", "It exists, and Add never overwrites. Update it, or Delete it first."
    )
