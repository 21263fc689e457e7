"""The difference between a VirtualTree and the real files, as one change set or as one diff."""

from collections.abc import Callable, Iterator

from ..cancellation import raise_if_cancelled
from ..errors import FileError
from ..files.access_policy import normalize_case
from ..files.file_tree import TreeEntry, hash_tree
from ..files.paths import get_parent, iter_ancestors
from ..limits import MIB
from ..text.encoding import is_binary
from ..text.revision import Revision
from ..text.unified_diff import DiffSide, format_git_diff, get_git_mode, quote_name
from .changeset import ChangeSet, can_owner_change_entries
from .virtual_tree import Node, VirtualTree

_MAX_DIFFED_BYTES = 64 * MIB


def plan_net_change(tree: VirtualTree, changes: ChangeSet) -> None:
    """Add the steps that turn the real files into `tree`."""
    real = tree.real_entries
    nodes = tree.get_nodes()
    for path, node in nodes.items():
        if node.children and node.entry.kind != "directory":
            raise FileError("conflict", f"Nothing was undone: {path} is no longer a directory.", files=[path])
    # A directory becomes writable before its entries change, and read-only after that.
    directory_modes = {
        path: node.entry.attributes.mode
        for path, node in nodes.items()
        if path in real
        and node.entry.kind == real[path].kind == "directory"
        and not node.entry.attributes.umask
        and node.entry.attributes.mode != real[path].attributes.mode
    }
    for path, mode in directory_modes.items():
        if can_owner_change_entries(mode):
            changes.change_mode(path, mode)
    _plan_entries(nodes, real, changes)
    for path, mode in reversed(directory_modes.items()):
        if not can_owner_change_entries(mode):
            changes.change_mode(path, mode)


def _plan_entries(nodes: dict[str, Node], real: dict[str, TreeEntry], changes: ChangeSet) -> None:
    obsolete_paths = {path for path, entry in real.items() if path not in nodes or nodes[path].entry.kind != entry.kind}
    obsolete_paths -= _remove_read_only_directories(obsolete_paths, real, changes)
    # An unchanged file is renamed, unless something is in its way. Otherwise it is copied from its origin.
    normalized_obsolete_paths = set(map(normalize_case, obsolete_paths))
    origin_by_path = {
        path: node.origin
        for path, node in nodes.items()
        if node.origin in obsolete_paths
        and node.origin is not None
        and node.entry is real[node.origin]
        and node.entry.kind != "directory"
        and path not in real
        and normalized_obsolete_paths.isdisjoint(iter_ancestors(normalize_case(path)))
    }
    moved_paths = set(origin_by_path.values())
    directories_with_moves = {directory for path in origin_by_path for directory in iter_ancestors(path)}
    for path, entry in real.items():
        if path in obsolete_paths and entry.kind != "directory" and path not in moved_paths:
            changes.remove_tree(path, [entry], is_own_copy=True)
    for path, node in nodes.items():
        if path in origin_by_path:
            changes.move_entry(origin_by_path[path], path)
        elif path in directories_with_moves:
            changes.create_directory(path, node.entry.attributes)
    for path, entry in reversed(real.items()):
        if path in obsolete_paths and entry.kind == "directory":
            changes.remove_empty_directory(path)
    _plan_puts({path: node for path, node in nodes.items() if path not in origin_by_path}, real, changes)


def _remove_read_only_directories(obsolete_paths: set[str], real: dict[str, TreeEntry], changes: ChangeSet) -> set[str]:
    """Remove each whole, because its entries cannot be removed singly. Return the removed paths."""
    removed_paths: set[str] = set()
    for path, entry in real.items():
        is_read_only = entry.kind == "directory" and not can_owner_change_entries(entry.attributes.mode)
        if get_parent(path) in removed_paths:
            removed_paths.add(path)
        elif is_read_only and path in obsolete_paths:
            changes.remove_tree(path, changes.load_tree(path), is_own_copy=True)
            removed_paths.add(path)
    return removed_paths


def _plan_puts(nodes: dict[str, Node], real: dict[str, TreeEntry], changes: ChangeSet) -> None:
    written_paths = set()
    for path, node in nodes.items():
        if get_parent(path) in written_paths:
            written_paths.add(path)
        elif changes.get_planned_kind(path) is None:
            changes.put_tree(path, node.to_file_tree())
            written_paths.add(path)
        elif node.entry.kind != "directory":
            _plan_file_update(path, node.entry, real[path], changes)


def _plan_file_update(path: str, new: TreeEntry, old: TreeEntry, changes: ChangeSet) -> None:
    if not _is_same_body(new, old):
        changes.put_tree(path, [new], [old], is_own_copy=True)
    elif new.kind == "file" and new.attributes.mode != old.attributes.mode:
        changes.change_mode(path, new.attributes.mode)


def format_net_diff(
    tree: VirtualTree,
    is_shown: Callable[[str], bool],
    is_selected: Callable[[str], bool],
    shorten_path: Callable[[str], str],
) -> str:
    """Return the diff from `tree` to the real files, in git's format.

    A file is included if both its old and its new path satisfy `is_shown`, and either satisfies `is_selected`.
    """
    new_entries = {path: entry for path, entry in tree.real_entries.items() if entry.kind in ("file", "symlink")}
    old_nodes = {path: node for path, node in tree.get_nodes().items() if node.entry.kind in ("file", "symlink")}
    diffs = []
    for old_path, new_path in _iter_path_pairs(old_nodes, new_entries):
        raise_if_cancelled()
        old = old_nodes[old_path].entry if old_path else None
        new = new_entries[new_path] if new_path else None
        paths = list(filter(None, (old_path, new_path)))
        if (old is not new or old_path != new_path) and all(map(is_shown, paths)) and any(map(is_selected, paths)):
            old_side = DiffSide(shorten_path(old_path), get_git_mode(old.kind, old.attributes.mode)) if old else None
            new_side = DiffSide(shorten_path(new_path), get_git_mode(new.kind, new.attributes.mode)) if new else None
            diffs.append(_format_file_diff(old, new, old_side, new_side))
    return "".join(diffs)


def _iter_path_pairs(old_nodes: dict[str, Node], new_entries: dict[str, TreeEntry]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new path of each file. One is empty for an added or a deleted file.

    As in git, a file that became a symlink, or the reverse, is deleted and then added.
    """
    old_path_by_new_path = {
        node.origin: path
        for path, node in old_nodes.items()
        if node.origin in new_entries and node.origin not in old_nodes and path not in new_entries
    }
    renamed_paths = set(old_path_by_new_path.values())
    for path in sorted(old_nodes.keys() | new_entries.keys()):
        old_path = old_path_by_new_path.get(path, path if path in old_nodes else "")
        if path not in new_entries:
            if path not in renamed_paths:
                yield path, ""
        elif old_path and old_nodes[old_path].entry.kind != new_entries[path].kind:
            yield old_path, ""
            yield "", path
        else:
            yield old_path, path


def _format_file_diff(
    old: TreeEntry | None, new: TreeEntry | None, old_side: DiffSide | None, new_side: DiffSide | None
) -> str:
    header = format_git_diff(Revision.from_texts(b"", b""), old_side, new_side, is_copy=False)
    if old and new and _is_same_body(old, new):
        return header
    if all(entry.size <= _MAX_DIFFED_BYTES for entry in (old, new) if entry):
        old_data = old.read() if old else b""
        new_data = new.read() if new else b""
        if not is_binary(old_data) and not is_binary(new_data):
            return format_git_diff(Revision.from_texts(old_data, new_data), old_side, new_side, is_copy=False)
    old_name, new_name = (quote_name(side.name) if side else "/dev/null" for side in (old_side, new_side))
    return f"{header}Binary files {old_name} and {new_name} differ\n"


def _is_same_body(first: TreeEntry, second: TreeEntry) -> bool:
    return first.body is second.body or (first.size == second.size and hash_tree([first]) == hash_tree([second]))
