"""Parts of the filesystem in memory, on which several changes can be reverted in turn before anything is written."""

from collections.abc import Iterable, Iterator, Sequence

from ..files.file_tree import FileTree, TreeEntry, preserve_mtime, scan_tree
from ..files.paths import get_basename, get_parent, iter_ancestors, join_path, make_relative
from ..files.stored_names import StoredNames
from ..ports import NEW_DIRECTORY, EntryKind, FileAttributes, FileSystem
from ..text.revision import Span


class Node:
    """An entry of a VirtualTree. `origin` is the real path of the entry that it was derived from, if any."""

    def __init__(self, entry: TreeEntry, origin: str | None = None) -> None:
        self.entry = entry
        self.origin = origin
        self.children: dict[str, Node] = {}

    def iter_nodes(self, path: str) -> Iterator[tuple[str, "Node"]]:
        """Yield this node as `path` and then its descendants, in the order of `scan_tree`."""
        stack = [(path, self)]
        while stack:
            path, node = stack.pop()
            yield path, node
            stack += [(join_path(path, name), node.children[name]) for name in sorted(node.children, reverse=True)]

    def to_file_tree(self) -> FileTree:
        """Return this node and its descendants."""
        return [node.entry._replace(name=path[1:]) for path, node in self.iter_nodes("/")]


class VirtualTree:
    """The trees at `root_paths`, none of which contains another. It implements UndoTarget for paths inside them."""

    def __init__(self, fs: FileSystem, root_paths: Iterable[str]) -> None:
        self.real_entries: dict[str, TreeEntry] = {}  # by path; a directory precedes its entries
        self._roots: dict[str, Node | None] = dict.fromkeys(root_paths)
        stored_names = StoredNames(fs)
        for root_path in self._roots:
            stored_path = stored_names.get_stored_path(root_path)
            if stored_path != root_path and stored_path in self._roots:
                continue  # the filesystem ignores case, and this is an earlier spelling of another root
            stat = fs.stat(root_path)
            for entry in scan_tree(fs, root_path, stat) if stat else ():
                path = join_path(root_path, entry.name)
                self.real_entries[path] = preserve_mtime(entry._replace(name=""))
                self._set_node(path, Node(self.real_entries[path], origin=path))

    def get_nodes(self) -> dict[str, Node]:
        """Return every node by its path. A directory precedes its entries."""
        return {
            path: node for root_path, root in self._roots.items() if root for path, node in root.iter_nodes(root_path)
        }

    def get_planned_kind(self, path: str) -> EntryKind | None:
        node = self._find_node(path)
        return node.entry.kind if node else None

    def load_tree(self, path: str) -> FileTree:
        node = self._find_node(path)
        return node.to_file_tree() if node else ()

    def load_entry(self, path: str) -> TreeEntry | None:
        node = self._find_node(path)
        return node.entry if node else None

    def will_be_empty(self, directory: str) -> bool:
        node = self._find_node(directory)
        return not (node and node.children)

    def create_directory(self, path: str, attributes: FileAttributes = NEW_DIRECTORY) -> None:
        if not self._find_node(path):
            self._set_node(path, Node(TreeEntry("", "directory", 0, b"", attributes)))

    def put_tree(
        self,
        path: str,
        new: FileTree,
        old: FileTree = (),
        spans: Sequence[Span] | None = None,
        *,
        is_own_copy: bool = False,
    ) -> None:
        replaced = self._find_node(path)
        for entry in new:
            origin = replaced.origin if replaced and not entry.name else None
            self._set_node(join_path(path, entry.name), Node(entry._replace(name=""), origin))

    def change_mode(self, path: str, mode: int) -> None:
        if node := self._find_node(path):
            node.entry = node.entry._replace(attributes=node.entry.attributes._replace(mode=mode))

    def remove_tree(self, path: str, old: FileTree, *, is_own_copy: bool) -> None:
        self._set_node(path, None)

    def remove_empty_directory(self, directory: str) -> None:
        self._set_node(directory, None)

    def move_entry(self, source: str, path: str) -> None:
        node = self._find_node(source)
        self._set_node(source, None)
        self._set_node(path, node)

    def _find_node(self, path: str) -> Node | None:
        root_path = next(each for each in (path, *iter_ancestors(path)) if each in self._roots)
        node = self._roots[root_path]
        for name in filter(None, make_relative(path, root_path).split("/")):
            node = node.children.get(name) if node else None
        return node

    def _set_node(self, path: str, node: Node | None) -> None:
        if path in self._roots:
            self._roots[path] = node
            return
        if node:
            self.create_directory(get_parent(path))
        if parent := self._find_node(get_parent(path)):
            parent.children.pop(get_basename(path), None)
            if node:
                parent.children[get_basename(path)] = node
