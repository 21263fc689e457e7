"""The types that operations return and raise."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from ..domain.errors import FileError

JsonObject = dict[str, Any]

if TYPE_CHECKING:
    import typing_extensions

    # The default lets a strictly typed program write `FileResult` without a type argument.
    ReplyT = typing_extensions.TypeVar("ReplyT", bound=Mapping[str, object], default=Any)
else:
    ReplyT = TypeVar("ReplyT")


class ResultOrigin(NamedTuple):
    """The call that produced a result."""

    tool: str = ""
    base_directory: str | None = None  # where its relative paths started


class FileResult(Generic[ReplyT]):
    """The result of any operation but `read_image`.

    `data` is the reply, or an error in one of the documented formats. `metadata` has a summary and the paths. `error`
    has the `kind` and the `message` of a failure, and is None on success.
    """

    __slots__ = ("data", "error", "metadata", "origin")

    def __init__(self, data: ReplyT, metadata: JsonObject, error: FileError | None = None) -> None:
        self.data = cast(JsonObject, data)
        self.metadata = metadata
        self.error = error
        self.origin = ResultOrigin()

    @property
    def failed(self) -> bool:
        """Whether the operation failed."""
        return self.error is not None

    def get_value(self) -> ReplyT:
        """Return `data` with the type of this operation's reply, or raise `error`."""
        if self.error is not None:
            raise self.error
        return cast(ReplyT, self.data)

    def to_text(self) -> str:
        """Return the reply or the error as compact text for a model. Programs should parse `data` instead."""
        from .text_replies import render_error, render_reply

        if self.error is not None:
            return render_error(self.error, self.origin.base_directory)
        return render_reply(self.origin.tool, self.data, self.origin.base_directory)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileResult) and self.data == other.data and self.metadata == other.metadata

    def __repr__(self) -> str:
        return f"FileResult(data={self.data!r}, metadata={self.metadata!r})"


class ImageInfo(NamedTuple):
    """An encoded image. The original size differs from `width` and `height` if it was scaled or cropped."""

    data: bytes
    mime_type: str
    format: str
    width: int
    height: int
    size: int
    animated: bool
    original_width: int
    original_height: int


class ImageResult(NamedTuple):
    """The result of `read_image`."""

    path: str
    info: ImageInfo


class ImageReadError(Exception):
    """A failure of `read_image`. `code` is stable, for programs."""

    def __init__(self, code: str, message: str, details: JsonObject | None = None) -> None:
        super().__init__(code, message, details)
        self.code = code
        self.message = message
        self.details = details or {}

    def __str__(self) -> str:
        return self.message
