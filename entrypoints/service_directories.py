"""Resolves the directories that Options and the platform specify, and derives the access policy from them."""

import logging
import os
from typing import NamedTuple

from ..application.options import SERVER_TEMP_DIRECTORY, Options
from ..domain.errors import FileError
from ..domain.files.access_policy import AccessPolicy
from ..domain.files.deny_globs import expand_deny_globs
from ..domain.files.path_resolver import resolve_unrestricted
from ..domain.files.paths import is_within, join_path
from ..domain.ports import FileStat, FileSystem

logger = logging.getLogger("mcp_server_fs")


class ServiceDirectories(NamedTuple):
    """Resolved paths."""

    home: str
    state: str
    locks: list[str]
    all_state: list[str]  # also the default one, which other services may use
    diffs: list[str]  # the one in use, and then the default ones


def resolve_service_directories(fs: FileSystem, options: Options) -> ServiceDirectories:
    """Return the directories of a service with these `options`."""
    user = fs.get_user_directories()
    default_state = resolve_unrestricted(fs, user.state)
    state = resolve_unrestricted(fs, os.fspath(options.state_dir)) if options.state_dir else default_state
    locks = [state, resolve_unrestricted(fs, user.locks)]
    raw_diff_directories = (options.temp_dir, join_path(user.temp, "mcp-server-fs"), SERVER_TEMP_DIRECTORY)
    diffs = [resolve_unrestricted(fs, os.fspath(directory)) for directory in raw_diff_directories if directory]
    return ServiceDirectories(
        home=resolve_unrestricted(fs, user.home),
        state=state,
        locks=locks,
        all_state=[*locks, default_state],
        diffs=diffs,
    )


def build_access_policy(fs: FileSystem, options: Options, directories: ServiceDirectories) -> AccessPolicy:
    """Return the policy that `options` specify, or raise ValueError."""
    try:
        roots = [_resolve_root(fs, os.fspath(root), directories) for root in options.roots or ()]
        read_only_roots = [_resolve_root(fs, os.fspath(root), directories) for root in options.read_only_roots or ()]
        roots += [root for root in read_only_roots if root not in roots]
        _check_roots_exist(fs, roots)
        private_directories = list(directories.all_state)
        if roots or options.deny:
            # Diffs that other services saved can quote files that this one must not reveal.
            working_directories = roots or [resolve_unrestricted(fs, ".")]
            for directory in directories.diffs:
                if not any(is_within(path, directory) for path in working_directories):
                    private_directories.append(directory)
        return AccessPolicy(roots, expand_deny_globs(fs, options.deny, roots), private_directories, read_only_roots)
    except (FileError, OSError) as error:
        raise ValueError(f"A root or a deny glob is invalid: {error}") from None


def _resolve_root(fs: FileSystem, raw_root: str, directories: ServiceDirectories) -> str:
    root = resolve_unrestricted(fs, raw_root)
    stat = _try_stat(fs, root)
    if stat and stat.kind != "directory":
        raise ValueError(f"The root {root} is not a directory.")
    if any(is_within(root, directory) for directory in directories.all_state):
        raise ValueError(f"The root {root} is in the state directory, which no tool can access.")
    return root


def _check_roots_exist(fs: FileSystem, roots: list[str]) -> None:
    """A missing root, such as an unplugged drive, is served when it appears. If all are missing, it is a typo."""
    missing_roots = [root for root in roots if not _try_stat(fs, root)]
    if roots and missing_roots == roots:
        raise ValueError(f"The root {roots[0]} is not a directory.")
    for root in missing_roots:
        logger.warning("The root %r does not exist. It is served when it appears.", root)


def _try_stat(fs: FileSystem, path: str) -> FileStat | None:
    try:
        return fs.stat(path)
    except OSError:  # such as a disconnected network mount
        return None
