"""Splits a long result into replies of bounded size, each with a cursor to the next."""

import base64
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, NamedTuple, TypedDict, TypeVar

from ..domain.errors import make_argument_error
from ..domain.services.search import Cursor
from .json_text import format_json


class PageItem(NamedTuple):
    """One item of a result. `cursor` is where a page that starts with it resumes."""

    cursor: Cursor
    char_count: int  # a lower bound of its size in the reply
    value: Any


class PageBatch(NamedTuple):
    """Consecutive items, for a result whose items are so small that a record for each would dominate the time."""

    values: list[Any]
    char_counts: list[int]
    get_cursor: Callable[[int], Cursor]  # takes an index of `values`


class _PageFields(TypedDict):
    truncated: bool


class PageReply(_PageFields, total=False):
    """The keys of every paginated reply."""

    next_cursor: str
    message: str


PageT = TypeVar("PageT", bound=PageReply)


def decode_cursor(text: str | None) -> Cursor:
    """Return the position that a `next_cursor` encodes. None is the start."""
    if text is None:
        return Cursor()
    try:
        number, key = base64.urlsafe_b64decode(text + "==").decode(errors="surrogateescape").split(":", 1)
        return Cursor(key, int(number))
    except ValueError:
        raise make_argument_error("cursor must be the `next_cursor` of the previous reply, unchanged.") from None


def build_page(
    items: Iterable[PageItem],
    build_reply: Callable[[list[Any], PageReply], PageT],
    max_chars: int,
    get_resume_cursor: Callable[[], Cursor | None],
) -> PageT:
    """Return a reply with as many `items` as fit in `max_chars`, but at least one, so that each page advances.

    `build_reply` takes the items' values and the pagination keys. `get_resume_cursor` tells where `items` ended early.
    """
    return build_batched_page(map(_make_single_batch, items), build_reply, max_chars, get_resume_cursor)


def _make_single_batch(item: PageItem) -> PageBatch:
    return PageBatch([item.value], [item.char_count], lambda _: item.cursor)


def build_batched_page(
    batches: Iterable[PageBatch],
    build_reply: Callable[[list[Any], PageReply], PageT],
    max_chars: int,
    get_resume_cursor: Callable[[], Cursor | None],
) -> PageT:
    """Like `build_page`, for the items of `batches`."""
    values: list[Any] = []
    char_counts: list[int] = []
    first_indexes = []
    cursor_getters = []
    total_chars = 0
    for batch in batches:
        first_indexes.append(len(values))
        cursor_getters.append(batch.get_cursor)
        values += batch.values
        char_counts += batch.char_counts
        total_chars += sum(batch.char_counts)
        if total_chars > max_chars and len(values) > 1:
            break
    item_count = len(values)
    if total_chars > max_chars:  # no estimate exceeds the true size, so what follows cannot fit
        item_count = max(1, bisect_right(list(accumulate(char_counts)), max_chars))
    while True:
        next_cursor = get_resume_cursor()
        if item_count < len(values):
            batch_index = bisect_right(first_indexes, item_count) - 1
            next_cursor = cursor_getters[batch_index](item_count - first_indexes[batch_index])
        reply = build_reply(values[:item_count], _build_page_footer(next_cursor))
        excess_chars = len(format_json(reply)) - max_chars
        if excess_chars <= 0 or item_count <= 1:
            return reply
        while excess_chars > 0 and item_count > 1:
            item_count -= 1
            excess_chars -= char_counts[item_count]


def _build_page_footer(next_cursor: Cursor | None) -> PageReply:
    if next_cursor is None:
        return PageReply(truncated=False)
    data = f"{next_cursor.number}:{next_cursor.key}".encode(errors="surrogateescape")
    return PageReply(
        truncated=True,
        next_cursor=base64.urlsafe_b64encode(data).decode().rstrip("="),
        message="For more, repeat the call with cursor=next_cursor.",
    )
