"""Decides which path an ambiguous diff header means."""

from collections.abc import Sequence
from contextlib import suppress

from ..errors import FileError
from ..files.path_resolver import PathRequest, PathResolver
from .model import FilePatch


def select_paths(file_patches: Sequence[FilePatch], resolver: PathResolver) -> list[FilePatch]:
    """Return `file_patches`, each with the first of its candidate paths that exists."""
    return [_select_existing_path(file_patch, resolver) for file_patch in file_patches]


def _select_existing_path(file_patch: FilePatch, resolver: PathResolver) -> FilePatch:
    if file_patch.alternative_paths:
        for path in (file_patch.path, *file_patch.alternative_paths):
            with suppress(FileError, OSError):
                if resolver.resolve_path(PathRequest(path)).stat:
                    return file_patch._replace(path=path)
    return file_patch
