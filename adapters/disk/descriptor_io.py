"""Complete reads and writes on a descriptor."""

import os
from collections.abc import Iterable

from ...domain.limits import MIB
from ...domain.ports import Chunk
from .fsync import start_writeback

_ZERO_BLOCK = bytes(4096)


def read_fully(descriptor: int, size: int) -> bytes:
    """Read `size` bytes, or to the end. In /proc or on a network filesystem, a short read is not the end."""
    data = os.read(descriptor, size)
    if len(data) == size or not (chunk := os.read(descriptor, 1)):
        return data
    chunks = [data, chunk]
    remaining_bytes = size - len(data) - 1
    while remaining_bytes and (chunk := os.read(descriptor, min(remaining_bytes, MIB))):
        chunks.append(chunk)
        remaining_bytes -= len(chunk)
    return b"".join(chunks)


def write_fully(descriptor: int, chunk: Chunk) -> None:
    """Write all of `chunk`."""
    written_bytes = os.write(descriptor, chunk)
    while written_bytes < len(chunk):
        written_bytes += os.write(descriptor, memoryview(chunk)[written_bytes:])


def write_chunks(descriptor: int, offset: int, chunks: Iterable[Chunk]) -> int:
    """Write `chunks` at the descriptor's position, which is `offset`, and return the offset after them."""
    for chunk in filter(None, chunks):
        write_fully(descriptor, chunk)
        start_writeback(descriptor, offset, len(chunk))
        offset += len(chunk)
    return offset


def write_sparse_chunks(descriptor: int, chunks: Iterable[Chunk]) -> None:
    """Write `chunks` to an empty file, leaving a hole for each block of zeros."""
    offset = 0
    for chunk in map(bytes, chunks):
        if chunk != bytes(len(chunk)):
            block_bytes = len(_ZERO_BLOCK) if _ZERO_BLOCK in chunk else len(chunk)
            for start in range(0, len(chunk), block_bytes):
                block = chunk[start : start + block_bytes]
                if block != _ZERO_BLOCK:
                    os.lseek(descriptor, offset + start, os.SEEK_SET)
                    write_fully(descriptor, block)
        offset += len(chunk)
    os.ftruncate(descriptor, offset)
