"""Derives paths from the names in a diff's header, which may be quoted and may have any prefix."""

import codecs
import re
from itertools import takewhile
from typing import NamedTuple

_QUOTED_NAME = re.compile(r'"((?:[^"\\]|\\[0-3][0-7][0-7]|\\[abtnvfr"\\])*)"')
_NULL_DEVICE = "/dev/null"
_DEFAULT_PREFIXES = ("a/", "b/")
_MNEMONIC_PREFIXES = ("c/", "i/", "o/", "w/", "1/", "2/")
_ABSOLUTE_PATH = re.compile(r"/|\\\\|[A-Za-z]:[/\\]")
_EXPANDABLE_SYNTAX = re.compile(r"""^[~\s]|\s$|[\\$%:"'`\x00-\x1f]""")
_MAX_PREFIX_CHARS = 128


class HeaderNames(NamedTuple):
    """The two names of a header, with their prefixes. A name is None for /dev/null."""

    old: str | None
    new: str | None


def parse_label(label: str) -> str | None:
    """Return the name in the text after `--- ` or `+++ `. Before a tab, its spaces are significant."""
    name, tab, _ = label.partition("\t")
    return _parse_name(name if tab else name.strip())


def split_git_names(text: str) -> HeaderNames:
    """Return the names in the text after `diff --git `. Only a rename's can be split wrongly, and they are unused."""
    if quoted := _QUOTED_NAME.match(text):
        return HeaderNames(_parse_name(quoted[0]), _parse_name(text[quoted.end() + 1 :]))
    # Names can contain spaces. The separator is near the middle, and leaves the same path on both sides.
    middle = len(text) // 2
    offsets = range(max(0, middle - _MAX_PREFIX_CHARS), min(len(text), middle + _MAX_PREFIX_CHARS))
    splits = [(text[:offset], text[offset + 1 :]) for offset in offsets if text[offset] == " "]
    old_name, new_name = max(splits, key=lambda names: len(_get_common_path(*names)), default=("", ""))
    return HeaderNames(_parse_name(old_name), _parse_name(new_name))


def merge_names(labels: HeaderNames, git_names: HeaderNames) -> HeaderNames:
    """Return `git_names` if they agree with `labels`: they show both prefixes, even beside /dev/null."""
    pairs = zip(labels, git_names, strict=True)
    agrees = any(labels) and all(label is None or label == git_name for label, git_name in pairs)
    return git_names if agrees else labels


def unquote_name(name: str) -> str:
    """Decode `name` if it is in git's C-style quotes."""
    quoted = _QUOTED_NAME.fullmatch(name)
    if not quoted:
        return name
    return codecs.decode(quoted[1].encode(), "unicode-escape").encode("latin-1").decode(errors="surrogateescape")


def labels_name_one_file(old_label: str, new_label: str) -> bool:
    """Return whether the texts after `--- ` and `+++ ` can be the two names of one file."""
    old_name = parse_label(old_label)
    new_name = parse_label(new_label)
    return old_name is None or new_name is None or old_name == new_name or _has_one_level_prefixes(old_name, new_name)


def get_candidate_paths(names: HeaderNames, is_git: bool, is_added: bool) -> list[str]:
    """Return the paths that `names` can mean, the most likely first."""
    old_name, new_name = names
    if not old_name or not new_name:
        name = old_name or new_name or ""
        return [_strip_prefix(name) if name.startswith(_DEFAULT_PREFIXES) else name]
    if old_name == new_name:
        return [new_name]
    if (old_name[:2], new_name[:2]) == _DEFAULT_PREFIXES:
        return [_strip_prefix(new_name)]
    if is_git:
        if old_name[:2] != new_name[:2] and {old_name[:2], new_name[:2]} <= {*_DEFAULT_PREFIXES, *_MNEMONIC_PREFIXES}:
            return [_strip_prefix(new_name)]
        common_path = _get_common_path(old_name, new_name)
        return [common_path] if common_path else [new_name, old_name]
    prefers_new_name = is_added or old_name.startswith(new_name)  # `x.orig` is a backup of `x`
    paths = [new_name, old_name] if prefers_new_name else [old_name, new_name]
    if not _has_one_level_prefixes(old_name, new_name):
        return paths
    return [_strip_prefix(new_name), *paths] if is_added else [*paths, _strip_prefix(new_name)]


def make_literal_path(path: str) -> str:
    """Return `path` in a form in which the resolver expands and corrects nothing."""
    if _EXPANDABLE_SYNTAX.search(path) and not _ABSOLUTE_PATH.match(path) and not path.startswith("./"):
        return f"./{path}"
    return path


def _parse_name(text: str) -> str | None:
    return None if text.strip() == _NULL_DEVICE else unquote_name(text)


def _strip_prefix(name: str) -> str:
    return name.partition("/")[2]


def _has_one_level_prefixes(old_name: str, new_name: str) -> bool:
    return "/" in old_name and "/" in new_name and _strip_prefix(old_name) == _strip_prefix(new_name)


def _get_common_path(old_name: str, new_name: str) -> str:
    """Return the trailing components that both names have."""
    pairs = zip(reversed(old_name.split("/")), reversed(new_name.split("/")), strict=False)
    components = [old for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return "/".join(reversed(components))
