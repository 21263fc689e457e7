"""The interfaces that the core requires from outside. This import path is public."""

from .filesystem import (
    NEW_DIRECTORY,
    NEW_FILE,
    PRIVATE_DIRECTORY,
    PRIVATE_FILE,
    Chunk,
    EntryKind,
    FileAttributes,
    FileReader,
    FileStat,
    FileSystem,
    LockFile,
    UserDirectories,
)
from .images import EncodedImage, ImageCodec, ImageHeader
from .patterns import Checkpoint, IgnoreRules, LineMatcher, LinePattern, PatternEngine, PatternSpec

__all__ = [
    "NEW_DIRECTORY",
    "NEW_FILE",
    "PRIVATE_DIRECTORY",
    "PRIVATE_FILE",
    "Checkpoint",
    "Chunk",
    "EncodedImage",
    "EntryKind",
    "FileAttributes",
    "FileReader",
    "FileStat",
    "FileSystem",
    "IgnoreRules",
    "ImageCodec",
    "ImageHeader",
    "LineMatcher",
    "LinePattern",
    "LockFile",
    "PatternEngine",
    "PatternSpec",
    "UserDirectories",
]
