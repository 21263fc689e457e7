"""Remembers the reads that max_chars truncated, so that a write of such a text over its whole file is recognized."""

import threading
from typing import NamedTuple

from ..text.partial_copies import has_same_cut, is_edited_copy, omits_remainder
from .file_tree import TreeEntry

_MAX_FILES = 4096
_MAX_TOTAL_CHARS = 8_000_000
_MAX_PAGES_PER_FILE = 16
_MAX_COMPARED_BYTES_PER_CHAR = 32  # a larger old file is certain to lose most of its content, and is not loaded


class _FileReads(NamedTuple):
    pages: tuple[str, ...]  # in the order in which they were read
    backward: bool
    codec: str
    is_remainder_known: bool = False

    def count_chars(self) -> int:
        return sum(map(len, self.pages))


class TruncatedReads:
    """The text of the latest truncated reads, by path. It is thread-safe, and is never returned to a caller."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reads_by_path: dict[str, _FileReads] = {}
        self._total_chars = 0

    def add_page(self, path: str, text: str, codec: str, *, backward: bool) -> None:
        """Record that a read of `path` returned only `text`."""
        with self._lock:
            previous = self._reads_by_path.pop(path, _FileReads((), backward, codec))
            pages = previous.pages if previous.backward == backward else ()
            if len(pages) == _MAX_PAGES_PER_FILE or previous.count_chars() + len(text) > _MAX_TOTAL_CHARS:
                pages = pages[:1]
            reads = _FileReads(pages if text in pages else (*pages, text), backward, codec)
            self._reads_by_path[path] = reads
            self._total_chars += reads.count_chars() - previous.count_chars()
            while len(self._reads_by_path) > (1 if self._total_chars > _MAX_TOTAL_CHARS else _MAX_FILES):
                self._total_chars -= self._reads_by_path.pop(next(iter(self._reads_by_path))).count_chars()

    def mark_remainder_known(self, path: str) -> None:
        """Record that a caller has read `path` to its end, or written it. It may then remove any part on purpose."""
        with self._lock:
            if reads := self._reads_by_path.get(path):
                self._reads_by_path[path] = reads._replace(is_remainder_known=True)

    def is_written_back(self, path: str, old: TreeEntry, new_data: bytes) -> bool:
        """Return whether `new_data`, which is UTF-8, derives from a truncated read of `old` and lacks the remainder."""
        reads = self._reads_by_path.get(path)
        if reads is None:
            return False
        new = _normalize_newlines(new_data.decode(errors="replace"))
        joined_pages = "".join(reads.pages[::-1] if reads.backward else reads.pages)
        for text in dict.fromkeys([joined_pages, *reads.pages]):
            excerpt = _normalize_newlines(text)
            if reads.is_remainder_known and not has_same_cut(excerpt, new, at_start=reads.backward):
                continue
            if excerpt and is_edited_copy(excerpt, new) and _loses_content(old, reads.codec, excerpt, new):
                return True
        return False


def _loses_content(old: TreeEntry, codec: str, excerpt: str, new: str) -> bool:
    if old.size > _MAX_COMPARED_BYTES_PER_CHAR * len(new):
        return True
    return omits_remainder(_normalize_newlines(old.read().decode(codec, "replace")), excerpt, new)


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")
