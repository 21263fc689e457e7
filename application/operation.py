"""An operation is one annotated function. Its method, its argument checks and its MCP schema derive from that.

The function's first parameter is the domain service that it uses. Its docstring is the description that a model reads.
"""

import copy
import inspect
import logging
import os
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import (
    Annotated,
    Any,
    Concatenate,
    Generic,
    Literal,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from ..domain.errors import make_argument_error, to_file_error
from ..domain.limits import MAX_PATH_CHARS
from .argument_aliases import normalize_arguments
from .error_formats import ErrorFormat
from .extras import Extra
from .options import Options
from .parameters import TYPE_BY_HINT, Parameter, ParameterType, make_choice_type, make_unknown_name_error
from .results import FileResult, JsonObject, ResultOrigin

ServiceT = TypeVar("ServiceT")
ParametersT = ParamSpec("ParametersT")
ResultT = TypeVar("ResultT")

Effect = Literal["read_only", "additive", "destructive"]

logger = logging.getLogger("mcp_server_fs")


class OperationHost(Protocol):
    """The object whose methods the operations become."""

    @property
    def options(self) -> Options:
        """Its configuration."""

    def get_domain_service(self, operation: "Operation[Any]") -> Any:
        """Return the first argument of `operation`, or raise FileError if it is disabled."""

    def get_base_directory(self) -> str | None:
        """Return the directory where relative paths start."""


class _ParameterSpec(NamedTuple):
    type: ParameterType
    description: str | None


class Operation(Generic[ResultT]):
    """One tool. `name`, `description` and `schema` are what a model needs to call it."""

    def __init__(
        self,
        function: Callable[..., ResultT],
        service_type: type,
        effect: Effect,
        idempotent: bool,
        error_format: ErrorFormat,
        extra: Extra | None = None,
    ) -> None:
        self.name = function.__name__
        self.service_type = service_type
        self.effect = effect
        self.idempotent = idempotent
        self.extra = extra
        self._function = function
        self._error_format = error_format
        self._signature = inspect.signature(function)
        _, *parameters = self._signature.parameters.values()
        self._positional_names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        self._names = [each.name for each in parameters]
        self._defaults = {each.name: each.default for each in parameters if each.default is not each.empty}

    @property
    def description(self) -> str:
        """The docstring. Prose is unwrapped; a paragraph that is a patch example keeps its lines."""
        paragraphs = inspect.cleandoc(self._function.__doc__ or "").split("\n\n")
        return "\n".join(text if text.startswith("*") else text.replace("\n", " ") for text in paragraphs)

    @cached_property
    def schema(self) -> JsonObject:
        """The JSON schema of the arguments."""
        properties = {}
        for name, spec in self._specs.items():
            if spec.type.schema:
                properties[name] = spec.type.schema | ({"description": spec.description} if spec.description else {})
                if self._defaults.get(name) not in (None, False):
                    properties[name]["default"] = self._defaults[name]
        required = [name for name in properties if name not in self._defaults]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def with_default_max_chars(self, max_chars: int | None) -> "Operation[ResultT]":
        """Return this operation, or a copy whose schema states the default that a service's options set."""
        if max_chars is None or "max_chars" not in self._defaults:
            return self
        properties = self.schema["properties"]
        configured = copy.copy(self)
        max_chars_schema = properties["max_chars"] | {"default": max_chars}
        configured.schema = self.schema | {"properties": properties | {"max_chars": max_chars_schema}}
        return configured

    def build_method_signature(self) -> inspect.Signature:
        """Return the signature of the method: `self` in place of the service, and hints without metadata."""
        first, *parameters = self._signature.parameters.values()
        plain_parameters = [each.replace(annotation=_strip_metadata(each.annotation)) for each in parameters]
        return self._signature.replace(
            parameters=[first.replace(name="self", annotation=first.empty), *plain_parameters]
        )

    def bind_arguments(self, positional: tuple[object, ...], keywords: JsonObject) -> JsonObject:
        """Return the arguments by name. A call that Python itself would reject is a programming error: TypeError."""
        arguments = dict(zip(self._positional_names, positional, strict=False), **keywords)
        if len(arguments) < len(positional) + len(keywords):
            raise TypeError(f"{self.name}() takes {len(self._positional_names)} positional arguments, each only once")
        for name in keywords:
            if name not in self._names:
                raise TypeError(f"{self.name}(): {make_unknown_name_error('argument', name, self._names)}")
        return arguments

    def run(self, host: OperationHost, arguments: Mapping[str, object], *, from_model: bool = False) -> ResultT:
        """Parse `arguments` and call the function. Any exception becomes a failure in the error format."""
        result = self._call_function(host, arguments, from_model)
        if isinstance(result, FileResult):
            result.origin = ResultOrigin(self.name, host.get_base_directory())
        return result

    def _call_function(self, host: OperationHost, arguments: Mapping[str, object], from_model: bool) -> ResultT:
        parsed: JsonObject = {}
        if host.options.max_chars and "max_chars" in self._defaults:
            parsed["max_chars"] = host.options.max_chars
        try:
            known_names = self.schema["properties"] if from_model else self._specs
            if from_model:
                arguments = normalize_arguments(arguments, known_names)
            self._parse_arguments(arguments, known_names, parsed)
            return self._function(host.get_domain_service(self), **parsed)
        except Exception as exception:
            error = to_file_error(exception, _get_path_argument(arguments))
            if error.kind == "internal":
                logger.exception("%s failed unexpectedly.", self.name)
        # The result retains the error, whose frames would otherwise retain whole files.
        error.__traceback__ = None
        error.__cause__ = None
        error.__context__ = None
        unparsed = {name: value for name, value in arguments.items() if value is not None}
        return cast(ResultT, self._error_format(error, dict.fromkeys(self._names) | self._defaults | unparsed | parsed))

    @cached_property
    def _specs(self) -> dict[str, _ParameterSpec]:
        hints = get_type_hints(self._function, include_extras=True)
        return {name: _resolve_hint(hints[name]) for name in self._names}

    def _parse_arguments(
        self, arguments: Mapping[str, object], known_names: Mapping[str, object], parsed: JsonObject
    ) -> None:
        """Add each argument to `parsed`, which an error format can use even if a later one is invalid."""
        for name in arguments:
            if name == "host":
                raise make_argument_error("Unknown argument 'host'. These tools work only on the machine they run on.")
            if name not in known_names:
                raise make_unknown_name_error("argument", name, known_names)
        for name, value in arguments.items():
            # Models fill an unused parameter with null or "".
            if name not in self._defaults or not (value is None or value == ""):
                parsed[name] = self._specs[name].type.parse(name, value)
        missing_names = [name for name in self._names if name not in parsed and name not in self._defaults]
        if missing_names:
            raise make_argument_error(f"{self.name} requires {' and '.join(missing_names)}.")


def _get_path_argument(arguments: Mapping[str, object]) -> str | None:
    path = arguments.get("path") or arguments.get("source")
    return str(path)[:MAX_PATH_CHARS] if isinstance(path, str | os.PathLike) else None


def _strip_metadata(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def _resolve_hint(hint: Any) -> _ParameterSpec:
    """Later `Parameter` metadata overrides earlier metadata, and `| None` is ignored."""
    parameter_type = None
    description = None
    while parameter_type is None:
        if get_origin(hint) is Annotated:
            hint, *metadata = get_args(hint)
            markers: list[Parameter] = metadata[::-1]
            parameter_type = next((marker.type for marker in markers if marker.type), None)
            description = next((marker.description for marker in markers if marker.description), None)
        elif get_origin(hint) is Literal:
            parameter_type = make_choice_type(get_args(hint))
        elif type(None) in get_args(hint):
            [hint] = [argument for argument in get_args(hint) if argument is not type(None)]
        else:
            parameter_type = TYPE_BY_HINT[hint]
    return _ParameterSpec(parameter_type, description)


OPERATIONS: dict[str, Operation[Any]] = {}


def operation(
    service_type: type[ServiceT],
    *,
    effect: Effect,
    error_format: ErrorFormat,
    idempotent: bool = False,
    requires: Extra | None = None,
) -> Callable[
    [Callable[Concatenate[ServiceT, ParametersT], ResultT]], Callable[Concatenate[OperationHost, ParametersT], ResultT]
]:
    """Register the decorated function in OPERATIONS, and turn it into a method of an OperationHost.

    Without the extra that it `requires`, the operation is not listed, and a call fails with kind `missing_extra`.
    """

    def decorator(
        function: Callable[Concatenate[ServiceT, ParametersT], ResultT],
    ) -> Callable[Concatenate[OperationHost, ParametersT], ResultT]:
        definition = Operation(
            function, service_type, effect, idempotent or effect == "read_only", error_format, requires
        )
        OPERATIONS[definition.name] = definition

        @wraps(function)
        def call_operation(host: OperationHost, /, *args: ParametersT.args, **kwargs: ParametersT.kwargs) -> ResultT:
            return definition.run(host, definition.bind_arguments(args, kwargs))

        vars(call_operation)["__signature__"] = definition.build_method_signature()
        return call_operation

    return decorator
