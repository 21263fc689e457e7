"""The write_file tool."""

import os
from typing import Annotated, Literal, TypedDict

from ...domain.services.write import WriteService
from ...domain.text.encoding import UTF8
from ..error_formats import WRITE_ERRORS
from ..operation import operation
from ..parameters import AnyEncoding, ExpectedVersion, Force, Parameter, PathArgument
from ..replies import ChangeReply, OperationStatus, build_change_reply, build_metadata, get_operation_status
from ..results import FileResult


class WriteSummary(TypedDict):
    files_written: int
    bytes_written: int


class WriteOperation(TypedDict):
    type: Literal["write_file"]
    path: str
    bytes_written: int
    replaced: bool
    status: OperationStatus


class WriteReply(ChangeReply):
    summary: WriteSummary
    operations: list[WriteOperation]
    version: str


@operation(WriteService, effect="destructive", idempotent=True, error_format=WRITE_ERRORS)
def write_file(
    writer: WriteService,
    path: PathArgument,
    content: str,
    *,
    overwrite: Annotated[bool, Parameter("If false, fail when path exists")] = True,
    expected_version: ExpectedVersion = None,
    encoding: AnyEncoding = UTF8,
    permanent: Annotated[bool, Parameter("Write no undo record")] = False,
    force: Force = False,
) -> FileResult[WriteReply]:
    """Create or replace a file atomically, with exactly this content. Missing parent directories are created.
    To change part of a file, use edit_file."""
    written = writer.write_file(
        os.fspath(path),
        content,
        overwrite=overwrite,
        permanent=permanent,
        expected_version=expected_version,
        codec=encoding,
        force=force,
    )
    write_operation = WriteOperation(
        type="write_file",
        path=written.path,
        bytes_written=written.byte_count,
        replaced=written.replaced,
        status=get_operation_status(written.commit),
    )
    reply: WriteReply = {
        **build_change_reply(written.commit),
        "summary": {"files_written": 1, "bytes_written": written.byte_count},
        "operations": [write_operation],
        "version": written.version,
    }
    return FileResult(reply, build_metadata("write", written.path))
