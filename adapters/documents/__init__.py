"""The document port. Every parser runs in a worker process, and is imported only there."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ...domain.ports import FileReader
from ...domain.ports.documents import DocumentRequest, Extraction

if TYPE_CHECKING:
    from .worker_pool import WorkerPool


class IsolatedDocumentParser:
    """Implements DocumentParser. It starts no process until its first call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: WorkerPool | None = None

    @contextmanager
    def open_text(
        self, reader: FileReader, request: DocumentRequest, checkpoint: Callable[[], None]
    ) -> Iterator[Extraction]:
        results = self._get_pool().iter_results(f"{__name__}.extraction:extract_text", (request,), reader, checkpoint)
        with closing(results):
            yield Extraction(next(results), results)

    def render_image(self, reader: FileReader, format: str, page_number: int, checkpoint: Callable[[], None]) -> bytes:
        task_name = f"{__name__}.rendering:render_image"
        return b"".join(self._get_pool().iter_results(task_name, (format, page_number), reader, checkpoint))

    def _get_pool(self) -> "WorkerPool":
        from .worker_pool import WorkerPool

        with self._lock:
            if self._pool is None or self._pool.is_inherited():
                self._pool = WorkerPool()
            return self._pool
