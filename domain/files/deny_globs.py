"""Expands each deny rule to every glob that its author can have meant. Denying too much is the safe error."""

import re
from collections.abc import Iterator, Sequence

from ..errors import FileError
from ..ports import FileSystem
from .globs import expand_braces
from .path_resolver import resolve_unrestricted
from .paths import is_within, join_path

_METACHARACTER = re.compile(r"[*?\[\]{}]")
_UNSUPPORTED_PREFIX = re.compile(r"!|file:/|\$HOME\b|\$\{\w+\}|%\w+%|\$[A-Z_]+[/\\]")
_QUOTES = "'\"`\u2018\u2019\u201c\u201d"
_DRIVE = re.compile(r"[A-Za-z]:/")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


def expand_deny_globs(fs: FileSystem, rules: Sequence[str], roots: Sequence[str]) -> list[str]:
    """Return the globs for `rules`, or raise ValueError for a rule that would protect nothing."""
    spellings = dict.fromkeys(spelling for rule in rules for spelling in _iter_spellings(rule))
    return list(dict.fromkeys(glob for spelling in spellings for glob in _iter_globs(fs, spelling, roots)))


def _iter_spellings(rule: str) -> Iterator[str]:
    yield rule
    for item in _COMMA_OUTSIDE_BRACES.split(rule):
        item = item.strip().strip(_QUOTES)
        # Each alternative can have its own anchor, as in `{~/.ssh,/secrets}`.
        for spelling in filter(None, (item, *sorted(map(str.strip, expand_braces(item))))):
            if _UNSUPPORTED_PREFIX.match(spelling):
                reason = "negation, variables and URLs are not supported"
                raise ValueError(f"The deny glob {rule!r} would match nothing: {reason}.")
            yield spelling
            yield spelling.replace("\\", "/")


def _iter_globs(fs: FileSystem, glob: str, roots: Sequence[str]) -> Iterator[str]:
    """Paths are matched after symlinks are resolved, so the literal directories that start `glob` are resolved too."""
    if _DRIVE.match(glob):
        yield "/" + glob
    elif ".." not in glob.split("/"):
        yield glob
    names = glob.split("/")
    literal_count = next((index for index, name in enumerate(names) if _METACHARACTER.search(name)), len(names))
    prefix = "/".join(names[:literal_count]) or ("/" if glob.startswith("/") else "")
    suffix = "/".join(names[literal_count:])
    if ".." in names[literal_count:]:
        raise ValueError(f"The deny glob {glob!r} would match nothing: it has '..' after a wildcard.")
    if prefix:
        for path in _iter_prefix_paths(fs, prefix, roots):
            escaped_path = _METACHARACTER.sub(r"[\g<0>]", path).replace("[]]", "]")
            yield join_path(escaped_path if path.startswith("/") else "/" + escaped_path, suffix)


def _iter_prefix_paths(fs: FileSystem, prefix: str, roots: Sequence[str]) -> Iterator[str]:
    is_absolute = prefix.startswith(("/", "~")) or _DRIVE.match(prefix)
    paths = _try_resolve(fs, prefix) if is_absolute or not roots or prefix.startswith("..") else []
    yield from paths
    # As in .gitignore, a leading slash can also mean the top of a root or, with none, of the working directory.
    if not any(is_within(path, root) for path in paths for root in roots) and not _DRIVE.match(prefix):
        for root in roots or _try_resolve(fs, "."):
            yield from _try_resolve(fs, join_path(root, prefix.lstrip("/")))


def _try_resolve(fs: FileSystem, raw_path: str) -> list[str]:
    try:
        return [resolve_unrestricted(fs, raw_path)]
    except (FileError, OSError):  # no entry has such a path
        return []
