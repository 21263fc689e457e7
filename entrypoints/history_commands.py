"""The `history`, `undo` and `purge` commands, which people run without an agent."""

import io
import re
import sys
from typing import Any

from ..application.results import FileResult
from ..application.service import FileService
from ..domain.limits import MAX_REPLY_CHARS
from .settings import SettingError, Settings

_MAX_CHANGES = 10_000
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def run_history_command(service: FileService, settings: Settings) -> None:
    """Run `settings.command`. A failure is a SettingError."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack the characters of a path
    if settings.command == "purge":
        _purge_history(service)
    elif settings.command == "history":
        _print_history(service, settings)
    else:
        change_id, path = (*settings.operands, ".")[:2]
        _print_result(
            service.undo(change_id, include_later=settings.include_later, path=path, dry_run=settings.dry_run)
        )


def _purge_history(service: FileService) -> None:
    state_directory = service.get_scope().state_directory
    try:
        print(f"Deleted the history of {service.purge_history()} changes from {state_directory}")
    except OSError as error:
        raise SettingError(f"cannot purge {state_directory}: {error.strerror}") from None


def _print_history(service: FileService, settings: Settings) -> None:
    path = (*settings.operands, ".")[0]
    result = service.list_changes(path, _MAX_CHANGES, since=settings.since, max_chars=MAX_REPLY_CHARS)
    if settings.diff and (changes := result.data.get("changes")):
        since = settings.since or changes[-1]["change_id"]
        result = service.list_changes(path, _MAX_CHANGES, since=since, include_diff=True, max_chars=MAX_REPLY_CHARS)
    _print_result(result)


def _print_result(result: FileResult[Any]) -> None:
    text = result.to_text().removesuffix("\n")
    if result.failed:
        raise SettingError(text)
    if sys.stdout.isatty():  # a file's content must not control the terminal
        text = _CONTROL_CHARACTER.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    print(text)
