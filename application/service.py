"""The service that embedders call. The facade, the MCP server and the fake all use it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..domain.errors import FileError, MissingExtraError
from ..domain.services.history import HistoryService
from ..domain.services.read import ReadService
from .error_formats import make_read_error_format
from .operation import OPERATIONS, Operation
from .operations import (
    document,
    edit,
    entries,
    file_info,
    history,
    image,
    mode,
    outline,
    patch,
    read,
    read_multiple,
    replace,
    search,
    write,
)
from .options import Options
from .parameters import make_unknown_name_error, make_value_error
from .results import FileResult, ImageResult

_CALL_ERRORS = make_read_error_format("call")


class ServiceScope(NamedTuple):
    """What a service operates on, with resolved paths."""

    roots: tuple[str, ...]
    base_directory: str | None  # where relative paths start; None if the working directory was deleted
    state_directory: str
    is_history_enabled: bool
    read_only_roots: tuple[str, ...]  # a subset of `roots`


class FileService:
    """The operations as methods. It is thread-safe. `create_service` builds one.

    `domain_services` maps each domain service's type to its instance.
    """

    def __init__(self, options: Options, domain_services: Mapping[type, Any]) -> None:
        self.options = options
        self._domain_services = domain_services
        self._enabled_tools = _select_enabled_tools(options)

    read_file = read.read_file
    read_image = image.read_image
    read_document = document.read_document
    write_file = write.write_file
    edit_file = edit.edit_file
    insert_file = edit.insert_file
    apply_patch = patch.apply_patch
    replace_text = replace.replace_text
    read_multiple_files = read_multiple.read_multiple_files
    get_file_info = file_info.get_file_info
    list_directory = search.list_directory
    search_files = search.search_files
    search_text = search.search_text
    read_outline = outline.read_outline
    create_directory = entries.create_directory
    move_file = entries.move_file
    copy_file = entries.copy_file
    delete_file = entries.delete_file
    set_file_mode = mode.set_file_mode
    undo = history.undo
    list_changes = history.list_changes

    def operations(self) -> list[Operation[Any]]:
        """Return the enabled and installed operations, each with its `name`, `description` and JSON `schema`."""
        enabled = [OPERATIONS[name].with_default_max_chars(self.options.max_chars) for name in self._enabled_tools]
        return [each for each in enabled if not (each.extra and each.extra.find_missing_module())]

    def call(self, tool: str, arguments: Mapping[str, object]) -> FileResult[Any] | ImageResult:
        """Run a model's tool call. An unknown `tool` or argument is a failure like any other."""
        if not isinstance(tool, str) or tool not in OPERATIONS:
            return _CALL_ERRORS(make_unknown_name_error("tool", tool, [each.name for each in self.operations()]), {})
        if not isinstance(arguments, Mapping):
            return _CALL_ERRORS(make_value_error("arguments", "an object", arguments), {})
        result: FileResult[Any] | ImageResult = OPERATIONS[tool].run(self, arguments, from_model=True)
        return result

    def recover(self) -> list[str]:
        """Roll back the changes that a crash interrupted, and return the reports. Every change also does this first."""
        return [] if self.options.read_only else self._history_service.recover_changes()

    def prune_history(self) -> None:
        """Start deleting expired history in the background. Changes also do this."""
        if not self.options.read_only:
            self._history_service.prune_history()

    def purge_history(self) -> int:
        """Delete all recorded contents, and return the number of changes deleted."""
        return self._history_service.purge_history()

    def get_scope(self) -> ServiceScope:
        """Return the directories that this service operates on."""
        reader: ReadService = self._domain_services[ReadService]
        base_directory = self.get_base_directory()
        history_service = self._history_service
        return ServiceScope(
            reader.roots,
            base_directory,
            history_service.state_directory,
            history_service.is_enabled,
            reader.read_only_roots,
        )

    def get_base_directory(self) -> str | None:
        """Return the directory where relative paths start, or None if it has been deleted."""
        reader: ReadService = self._domain_services[ReadService]
        try:
            return reader.get_base_directory()
        except OSError:
            return None

    def get_domain_service(self, operation: Operation[Any]) -> Any:
        """Return the domain service that `operation` uses, or raise FileError if it is disabled or not installed."""
        if operation.name not in self._enabled_tools:
            reason = "this service is read-only" if self.options.read_only else "it is not in the `tools` option"
            raise FileError("disabled", f"{operation.name} is disabled: {reason}.")
        if operation.extra and (module_name := operation.extra.find_missing_module()):
            raise MissingExtraError(operation.extra.name, module_name)
        return self._domain_services[operation.service_type]

    @property
    def _history_service(self) -> HistoryService:
        history_service: HistoryService = self._domain_services[HistoryService]
        return history_service


def _select_enabled_tools(options: Options) -> list[str]:
    names = [name for name in vars(FileService) if name in OPERATIONS]
    for name in options.tools or ():
        if name not in names:
            raise ValueError(make_unknown_name_error("tool", name, names).message)
    if options.tools is not None:
        names = [name for name in names if name in options.tools]
    return [name for name in names if not options.read_only or OPERATIONS[name].effect == "read_only"]
