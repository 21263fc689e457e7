"""The set_file_mode tool."""

import os
from typing import Annotated, Literal, TypedDict

from ...domain.services.mode import ModeService
from ..error_formats import MODE_ERRORS
from ..operation import operation
from ..parameters import Parameter, ParameterType, PathArgument, parse_string
from ..replies import ChangeReply, OperationStatus, build_change_reply, build_metadata, get_operation_status
from ..results import FileResult

_MAX_MODE_VALUE = 0o777


class ModeSummary(TypedDict):
    modes_changed: int


class ModeOperation(TypedDict):
    type: Literal["set_file_mode"]
    path: str
    old_mode: str
    mode: str
    status: OperationStatus


class ModeReply(ChangeReply):
    summary: ModeSummary
    operations: list[ModeOperation]


def _parse_mode(name: str, value: object) -> str:
    """The number 755 means "755", but 420 could mean "420" or 0o644."""
    is_unambiguous_number = isinstance(value, int) and _MAX_MODE_VALUE < value < 10_000
    return str(value) if is_unambiguous_number else parse_string(name, value).strip()


@operation(ModeService, effect="destructive", idempotent=True, error_format=MODE_ERRORS)
def set_file_mode(
    modes: ModeService,
    path: PathArgument,
    mode: Annotated[str, Parameter(type=ParameterType({"type": "string"}, _parse_mode))],
    *,
    dry_run: bool = False,
) -> FileResult[ModeReply]:
    """Set permissions, such as "755" or "+x"."""
    changed = modes.set_mode(os.fspath(path), mode, dry_run=dry_run)
    mode_operation = ModeOperation(
        type="set_file_mode",
        path=changed.path,
        old_mode=f"{changed.old_mode:04o}",
        mode=f"{changed.new_mode:04o}",
        status=get_operation_status(changed.commit),
    )
    reply: ModeReply = {
        **build_change_reply(changed.commit),
        "summary": {"modes_changed": int(changed.old_mode != changed.new_mode)},
        "operations": [mode_operation],
    }
    return FileResult(reply, build_metadata("chmod", changed.path))
