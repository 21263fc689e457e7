"""A filesystem in memory, with injectable faults: a full disk, denied permissions and power failures."""

from .filesystem import MemoryFileSystem

__all__ = ["MemoryFileSystem"]
