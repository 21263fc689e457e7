"""The command's settings. In order of precedence: flags, the environment, an env file, the defaults."""

import argparse
import io
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from .. import __version__

if TYPE_CHECKING:
    from dotenv.parser import Binding

# The working directory may be an untrusted project, so its .env can set only these.
_IMPLICIT_ENV_FILE_VARIABLES = ("MCP_TRANSPORT", "MCP_HOST", "MCP_PORT", "MCP_TEMP_DIR")
_CONFINING_SETTINGS = ("roots", "read_only_roots", "deny")
_MAX_ENV_FILE_CHARS = 1 << 20
_BYTES_PER_UNIT = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_HOST_PATTERN = r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?"
_UNREADABLE_CHARACTER = re.compile("[\x00-\x1f\ufffd]")
_GUARD_VARIABLE_SPELLING = re.compile(r"\bMCP_(ROOTS?|DENY|READ_?ONLY|TOOLS?|TOKEN)$", re.IGNORECASE)
_OPERAND_COUNTS_BY_COMMAND = {"serve": (0,), "purge": (0,), "history": (0, 1), "undo": (1, 2)}
_COMMAND_BY_FLAG = {"diff": "history", "since": "history", "include_later": "undo", "dry_run": "undo"}
_USAGE = """%(prog)s [OPTIONS]
       %(prog)s history [PATH] [--since ID] [--diff]
       %(prog)s undo ID [PATH] [--include-later] [--dry-run]
       %(prog)s purge"""

ValueParser = Callable[[str], Any]
"""Converts one value. It raises ValueError with a description of what it expects."""


class SettingError(Exception):
    """The command cannot run with these settings. The message is one line."""


class Settings(NamedTuple):
    """The parsed settings. `option_values` has those that are fields of Options, if they were set."""

    command: str = "serve"
    operands: Sequence[str] = ()
    diff: bool = False
    since: str | None = None
    include_later: bool = False
    dry_run: bool = False
    transport: str = "stdio"
    reply_format: str = "json"
    host: str = "127.0.0.1"
    port: int = 8000
    allow_origins: Sequence[str] = ()
    allow_hosts: Sequence[str] = ()
    token: str | None = None
    log_level: str = "info"
    option_values: Mapping[str, Any] = {}
    warnings: Sequence[str] = ()  # one for each value in ./.env that was ignored

    @property
    def served_hosts(self) -> list[str]:
        """The values of the Host header that the server accepts, besides the loopback names."""
        return [self.host, *self.allow_hosts]


def _make_regex_parser(pattern: str, expected: str, convert: ValueParser = str) -> ValueParser:
    def parse_value(text: str) -> Any:
        if not re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII):
            raise ValueError(expected)
        return convert(text)

    return parse_value


def _make_choice_parser(*choices: str) -> ValueParser:
    return _make_regex_parser("|".join(choices), " or ".join(choices), str.lower)


def _parse_port(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or int(text) > 65535:
        raise ValueError("a number from 0 to 65535")
    return int(text)


def _convert_size(text: str) -> int:
    digits, unit = re.findall(r"(\d+)([kmgt]?)", text.lower())[0]
    return int(digits) * _BYTES_PER_UNIT[unit]


_parse_text = _make_regex_parser(r"(?s).+", "a non-empty value")
_parse_number = _make_regex_parser(r"\d{1,9}(\.\d+)?", "a number, 0 or more", float)
_parse_size = _make_regex_parser(r"\d{1,18}([kmgt]i?)?b?", "a size, such as 500M", _convert_size)
_parse_boolean = _make_regex_parser(
    "1|true|yes|on|0|false|no|off", "true or false", lambda text: text.lower() in ("1", "true", "yes", "on")
)
_parse_origin = _make_regex_parser(
    rf"[a-z][a-z0-9+.-]*://{_HOST_PATTERN}/?",
    "an origin, such as https://app.example",
    lambda text: text.lower().rstrip("/"),
)
_parse_host_name = _make_regex_parser(_HOST_PATTERN, "a host name", str.lower)
_parse_address = _make_regex_parser(
    r"[^\s/:]+|\[?([0-9a-f]*:){2}[0-9a-f:.]*(%[\w.-]+)?\]?", "an IP address or a host name, with no scheme or port"
)
_parse_token = _make_regex_parser("[!-~]+", "printable ASCII with no space")
_parse_transport = _make_choice_parser("stdio", "http", "sse")
_parse_reply_format = _make_choice_parser("json", "text")
_parse_count = _make_regex_parser("[1-9][0-9]{0,8}", "a positive integer", int)
_parse_log_level = _make_choice_parser("debug", "info", "warning", "error")


def _parse_root(text: str) -> str:
    """A desktop client starts the server in `/`, where `--root .` would allow the whole disk."""
    is_relative = not os.path.isabs(os.path.expanduser(_parse_text(text)))
    if is_relative and os.path.samefile(os.curdir, os.sep):
        raise ValueError("an absolute path, because the working directory is /")
    return text


class _Definition(NamedTuple):
    flag: str | None
    metavar: str | None  # None for a flag without a value
    help: str
    parse: ValueParser = _parse_text
    separator: str | None = None  # set for a list: it separates a variable's items, and the flag is repeatable


class _RawSetting(NamedTuple):
    source: str  # names the flag or the variable in an error
    texts: list[str]


# Each key is a field of Settings or of Options. Its variable is MCP_ and the key in uppercase.
_DEFINITIONS = {
    "transport": _Definition("--transport", "NAME", "stdio (default), http or sse", _parse_transport),
    "host": _Definition("--host", "ADDRESS", "the address to listen on; default 127.0.0.1", _parse_address),
    "port": _Definition("--port", "PORT", "default 8000; 0 selects a free port", _parse_port),
    "roots": _Definition("--root", "DIR", "access nothing outside this directory", _parse_root, os.pathsep),
    "read_only_roots": _Definition(
        "--read-only-root", "DIR", "a root in which nothing can be changed", _parse_root, os.pathsep
    ),
    "deny": _Definition("--deny", "GLOB", "deny access to matches, such as .env or *.pem", separator=os.pathsep),
    "read_only": _Definition("--read-only", None, "disable every tool that changes files", _parse_boolean),
    "tools": _Definition("--tools", "A,B", "enable only these tools", separator=","),
    "allow_origins": _Definition("--allow-origin", "ORIGIN", "accept requests from this web app", _parse_origin, ","),
    "allow_hosts": _Definition(
        "--allow-host", "NAME", "serve a proxy's host name; requires MCP_TOKEN", _parse_host_name, ","
    ),
    "token": _Definition(None, None, "", _parse_token),
    "temp_dir": _Definition("--temp-dir", "DIR", "for long diffs; default ~/.mcp-server-fs"),
    "state_dir": _Definition("--state-dir", "DIR", "for journals and history; default: the user's state directory"),
    "history_days": _Definition("--history-days", "DAYS", "how long undo works; default 7, 0 for off", _parse_number),
    "history_bytes": _Definition("--history-bytes", "SIZE", "the history's size; default 1G, 0 for off", _parse_size),
    "lock_timeout": _Definition(
        "--lock-timeout", "SECONDS", "how long a change waits for another; default 30", _parse_number
    ),
    "search_processes": _Definition(
        "--search-processes",
        "COUNT",
        "for searching a large tree; default: one for each core, up to 4; 0 for none",
        _make_regex_parser("[0-9]{1,9}", "an integer, 0 or more", int),
    ),
    "reply_format": _Definition(
        "--reply-format", "NAME", "json (default), or text, which costs a model fewer tokens", _parse_reply_format
    ),
    "max_chars": _Definition("--max-chars", "COUNT", "the default size of read and search replies", _parse_count),
    "max_reply_bytes": _Definition(
        "--max-reply-bytes", "SIZE", "the largest message that a tool sends; default 10400000", _parse_size
    ),
    "log_level": _Definition("--log-level", "LEVEL", "debug, info (default), warning or error", _parse_log_level),
}


def load_settings(arguments: Sequence[str], environment: Mapping[str, str]) -> Settings:
    """Parse the command line `arguments`, the `environment` and the env file."""
    namespace, unknown_arguments = _build_parser().parse_known_intermixed_args(arguments)
    if unknown_arguments:
        raise SettingError(f"unknown argument {unknown_arguments[0]!r}; see --help")
    values = _parse_command(namespace)
    file_variables = _read_implicit_env_file() if namespace.env_file is None else _read_env_file(namespace.env_file)
    warnings = []
    for name, definition in _DEFINITIONS.items():
        variable = _get_variable_name(name)
        if flag_texts := getattr(namespace, name, None):
            raw_setting = _RawSetting(str(definition.flag), flag_texts)
        elif name in ("host", "port") and values.get("transport", "stdio") == "stdio":
            continue  # the variable is unused, and may be meant for another program
        elif text := environment.get(variable):
            raw_setting = _RawSetting(variable, [text])
        elif not (text := file_variables.get(variable)):
            continue
        elif namespace.env_file is not None:
            raw_setting = _RawSetting(f"{variable} in {namespace.env_file}", [text])
        else:
            try:
                values[name] = _parse_implicit_setting(
                    name, text, is_confined=not values.keys().isdisjoint(_CONFINING_SETTINGS)
                )
            except SettingError as error:
                warnings.append(f"Ignored a value in ./.env: {error}")
            continue
        values[name] = _parse_setting(definition, raw_setting)
    option_values = {name: values.pop(name) for name in list(values) if name not in Settings._fields}
    return Settings(**values, option_values=option_values, warnings=warnings)


def _parse_command(namespace: argparse.Namespace) -> dict[str, Any]:
    """Return the command with its operands and its own flags, as fields of Settings."""
    command, *operands = namespace.words or ["serve"]
    operand_counts = _OPERAND_COUNTS_BY_COMMAND.get(command)
    if operand_counts is None or len(operands) > max(operand_counts):
        raise SettingError(f"unknown argument {operands[-1] if operand_counts else command!r}; see --help")
    if len(operands) not in operand_counts:
        raise SettingError("undo requires the ID of a change, which `mcp-server-fs history` lists")
    flags = {name: getattr(namespace, name) for name in _COMMAND_BY_FLAG if getattr(namespace, name)}
    for name in flags:
        if _COMMAND_BY_FLAG[name] != command:
            raise SettingError(f"--{name.replace('_', '-')} applies only to the {_COMMAND_BY_FLAG[name]} command")
    return {"command": command, "operands": tuple(operands), **flags}


def _get_variable_name(name: str) -> str:
    return f"MCP_{name.upper()}"


def _parse_setting(definition: _Definition, raw_setting: _RawSetting) -> Any:
    texts = raw_setting.texts
    separator = definition.separator
    if separator and (raw_setting.source != definition.flag or separator == ","):
        texts = [item.strip() for text in texts for item in text.split(separator) if item.strip()] or [""]
    try:
        values = list(map(definition.parse, texts))
    except ValueError as expected:
        is_secret = definition.flag is None
        actual = "" if is_secret else f", not {', '.join(texts)[:80]!r}"
        raise SettingError(f"{raw_setting.source} must be {expected}{actual}") from None
    return values if separator else values[-1]


def _parse_implicit_setting(name: str, text: str, *, is_confined: bool) -> Any:
    """Parse a value from ./.env, which may be meant for another program, or written by an untrusted author."""
    variable = _get_variable_name(name)
    if name == "temp_dir" and is_confined:  # it could hide a directory in a root, or be outside the roots
        raise SettingError(f"{variable} is not read from there with roots or deny globs; pass --temp-dir")
    if _UNREADABLE_CHARACTER.search(text):
        raise SettingError(f"{variable} has a control character, or is not UTF-8")
    return _parse_setting(_DEFINITIONS[name], _RawSetting(variable, [text]))


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message}; see --help")


def _build_parser() -> _ArgumentParser:
    parser = _ArgumentParser(
        prog="mcp-server-fs",
        usage=_USAGE,
        description="File tools for AI agents, over MCP.",
        epilog="Flags override the variables in brackets, and those override the env file. "
        "If MCP_TOKEN is set, http and sse require that bearer token.",
        allow_abbrev=False,
    )
    # `choices` is not used, because it would report the value of a misspelled flag as an invalid command.
    parser.add_argument(
        "words",
        nargs="*",
        metavar="command",
        help="serve (default); history lists the changes under PATH; undo reverts one; purge deletes all history",
    )
    parser.add_argument("--since", metavar="ID", help="history: start at this change")
    parser.add_argument("--diff", action="store_true", help="history: print one net diff of the changes")
    parser.add_argument("--include-later", action="store_true", help="undo: also revert every later change under PATH")
    parser.add_argument("--dry-run", action="store_true", help="undo: change nothing")
    parser.add_argument("--version", action="version", version=f"mcp-server-fs {__version__}")
    parser.add_argument("--env-file", metavar="FILE", help="read any variable from this file, and none from ./.env")
    for name, definition in _DEFINITIONS.items():
        if not definition.flag:
            continue
        help_text = f"{definition.help}{'; repeatable' if definition.separator else ''} [{_get_variable_name(name)}]"
        if definition.metavar:
            parser.add_argument(definition.flag, dest=name, help=help_text, action="append", metavar=definition.metavar)
        else:
            parser.add_argument(definition.flag, dest=name, help=help_text, action="append_const", const="true")
    return parser


def _read_env_text(path: str) -> str:
    """A comment, or another program's value, can be in any encoding, so invalid bytes are not yet an error."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_ENV_FILE_CHARS + 1)


def _parse_bindings(text: str) -> list["Binding"]:
    from dotenv.parser import parse_stream

    return list(parse_stream(io.StringIO(text)))


def _read_implicit_env_file() -> Mapping[str | None, str | None]:
    try:
        bindings = _parse_bindings(_read_env_text(".env")) if os.path.isfile(".env") else []
    except OSError:
        return {}
    return {binding.key: binding.value for binding in bindings if binding.key in _IMPLICIT_ENV_FILE_VARIABLES}


def _read_env_file(path: str) -> Mapping[str | None, str | None]:
    """Return the variables of --env-file. A line that was skipped could drop a guard, so any doubt is an error."""
    try:
        text = _read_env_text(path)
    except OSError as error:
        raise SettingError(f"cannot read --env-file {path!r}: {error.strerror}") from None
    if "\0" in text:
        raise SettingError(f"--env-file {path!r} contains NUL bytes, as UTF-16 does. Save it as UTF-8")
    if len(text) > _MAX_ENV_FILE_CHARS:
        raise SettingError(f"--env-file {path!r} has more than {_MAX_ENV_FILE_CHARS:,} characters")
    bindings = _parse_bindings(text)
    for binding in bindings:
        if problem := _diagnose_binding(binding):
            source = binding.original.string  # it starts with any blank lines before the statement
            line_number = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise SettingError(f"line {line_number} of --env-file {path!r} {problem}")
    return {binding.key: binding.value for binding in bindings}


def _diagnose_binding(binding: "Binding") -> str | None:
    """Return what is wrong with one statement, without quoting it, since it can contain a secret."""
    is_server_variable = any(binding.key == _get_variable_name(name) for name in _DEFINITIONS)
    if binding.error or (binding.value is None and "MCP_" in (binding.key or "")):
        return "is not NAME=value, or has an unclosed quote"
    if not is_server_variable and _GUARD_VARIABLE_SPELLING.search(binding.key or ""):
        return f"sets {binding.key!a}, which is not the exact name of a variable; see --help"
    if re.search(r"\n\s*(export\s+)?MCP_\w+\s*=", binding.value or ""):
        return "has an unclosed quote, which hides the variables after it"
    if is_server_variable and "\ufffd" in (binding.value or ""):
        return "is not UTF-8. Save the file as UTF-8"
    if is_server_variable and _UNREADABLE_CHARACTER.search(binding.value or ""):
        return "has a control character. Close the quote, and put a value with backslashes in single quotes"
    return None
