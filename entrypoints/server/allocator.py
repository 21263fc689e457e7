"""Configures glibc's allocator for the server's own process: see mallopt(3). It does not affect other allocators."""

import sys
from contextlib import suppress

from ...domain.limits import MIB

_M_ARENA_MAX = -8
_REUSED_BLOCK_BYTES = 8 * MIB


def configure_allocator() -> None:
    """Call this before any other thread starts."""
    if sys.platform == "linux":
        # Each arena retains its own peak, so memory would grow as calls move between threads. The GIL serializes
        # their allocations anyway.
        with suppress(ImportError, AttributeError, OSError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        # Freeing a mapped block raises the thresholds for mapping and trimming, so that the memory of a large message
        # is reused. Its page faults would take up to a quarter of a 1 MB write. This touches no page.
        bytes(_REUSED_BLOCK_BYTES)
