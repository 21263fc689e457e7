"""Scans on worker threads while the calling thread reads. The pattern engines release the GIL."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextvars import copy_context
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def iter_scan_results(
    scan: Callable[[ItemT], ResultT],
    items: Iterable[ItemT],
    should_offload: Callable[[ItemT], bool],
    thread_count: int = 4,
) -> Generator[ResultT, None, None]:
    """Yield `scan(item)` for each item, in order. An item that is not offloaded is scanned only when it is next."""
    executor = None
    futures: deque[Future[ResultT]] = deque()
    try:
        for item in items:
            if not should_offload(item):
                while futures:
                    yield futures.popleft().result()
                yield scan(item)
                continue
            if executor is None:
                from concurrent.futures import ThreadPoolExecutor

                executor = ThreadPoolExecutor(thread_count, "mcp-server-fs-search")
            futures.append(executor.submit(copy_context().run, scan, item))  # the context has the cancellation token
            if len(futures) > thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)
