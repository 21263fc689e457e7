"""Collects the definitions of a tree-sitter tree."""

import re
from typing import NamedTuple

from tree_sitter import Node

from ...domain.ports.syntax import Definition, Language
from .grammars import GRAMMARS, Rule
from .headers import Header, read_header
from .signatures import format_signature

_MAX_TREE_DEPTH = 150
_MAX_GAP_BYTES = 100
_COMMENT_TYPES = frozenset(["comment", "line_comment", "block_comment", "documentation_comment"])
_PREFIX_TYPES = _COMMENT_TYPES | {"attribute_item", "decorator"}
_FUNCTION_KINDS = frozenset(["function", "method", "constructor", "destructor", "operator", "test"])
_VALUE_KINDS = frozenset(["variable", "field", "const", "property"])
_LEAF_KINDS = _VALUE_KINDS | {"declaration", "macro"}  # without a brace, nothing is defined inside
_TYPE_KINDS = frozenset(["class", "struct", "interface", "trait", "impl", "enum", "object", "module"])
_DEF_MARKERS = (b"def ", b"class ")
_JAVASCRIPT_MARKERS = (b"=>", b"function", b") {", b"){", b"class ")
_COMMENT_MARKER = re.compile(rb"[#/]")
_CONSTRUCTOR_NAME = re.compile(r"\b(\w+)\.\1$")
_PREFIX_GAP = re.compile(rb"[ \t\r]*\n?[ \t]*")


class _Scope(NamedTuple):
    """The definition that encloses a node."""

    prefix: str = ""  # of the qualified names in it
    kind: str = ""
    depth: int = 0
    is_local: bool = False  # inside a function or a call, where variables are not definitions


def collect_definitions(language: Language, text: bytes, root: Node) -> list[Definition]:
    """Return the definitions under `root`, in source order."""
    collector = _Collector(language, text)
    collector.visit_children(root, _Scope(), 0)
    return collector.definitions


class _Collector:
    def __init__(self, language: Language, text: bytes) -> None:
        self.definitions: list[Definition] = []
        self._language = language
        self._text = text
        self._grammar = GRAMMARS[language]
        self._function_markers = _DEF_MARKERS if language in ("python", "ruby") else _JAVASCRIPT_MARKERS
        # The latest run of comments and attributes. It can be outside the parent of the node that it documents.
        self._prefix_start = 0
        self._prefix_end = -1

    def visit_children(self, parent: Node, scope: _Scope, tree_depth: int, wrapper: Node | None = None) -> None:
        """Visit the children of `parent`. A definition among them takes the range of `wrapper`."""
        if tree_depth > _MAX_TREE_DEPTH:
            return
        rules, containers, wrappers, _ = self._grammar
        for index, node in enumerate(parent.named_children):
            node_type = node.type
            if node_type in _PREFIX_TYPES:
                self._extend_prefix(node)
            elif scope.is_local and not self._may_define_function(node.start_byte, node.end_byte):
                continue
            elif node_type in rules:
                self._visit_definition(node, rules[node_type], wrapper or node, scope, tree_depth + 1)
            elif node_type in wrappers:
                self.visit_children(node, scope, tree_depth + 1, self._select_wrapper(node, wrapper))
            elif self._language == "json" and node_type == "object" and parent.type == "array":
                self._visit_array_item(node, index, scope, tree_depth + 1)
            elif node_type in containers or node_type == "ERROR":
                is_call = node_type in ("arguments", "do_block")
                self.visit_children(node, scope._replace(is_local=True) if is_call else scope, tree_depth + 1)

    def _select_wrapper(self, node: Node, outer_wrapper: Node | None) -> Node | None:
        """A group, such as `const (…)` in Go or `let a, b` in JavaScript, belongs to none of its members."""
        is_group = (
            node.type.endswith("_declaration")
            and sum(each.type in self._grammar.rules for each in node.named_children) > 1
        )
        return None if is_group else outer_wrapper or node

    def _extend_prefix(self, node: Node) -> None:
        start = node.start_byte
        if not self._follows_prefix(start):
            if self._text.startswith((b"#!", b"//!", b"/*!"), start):  # these describe the file
                return
            if self._text[self._text.rfind(b"\n", 0, start) + 1 : start].strip():  # it belongs to the code before it
                return
            self._prefix_start = start
        end = node.end_byte
        self._prefix_end = end - (self._text[end - 1] in b"\n")

    def _follows_prefix(self, offset: int) -> bool:
        end = self._prefix_end
        return 0 <= end <= offset < end + _MAX_GAP_BYTES and _PREFIX_GAP.fullmatch(self._text, end, offset) is not None

    def _may_define_function(self, start: int, end: int) -> bool:
        """Searching the text of a function's body is much cheaper than visiting its nodes."""
        for marker in self._function_markers:  # noqa: SIM110 (a generator would cost more than the searches)
            if self._text.find(marker, start, end) >= 0:
                return True
        return False

    def _visit_definition(self, node: Node, rule: Rule, outer: Node, scope: _Scope, tree_depth: int) -> None:
        header = read_header(self._language, self._text, node, rule)
        if header is None:  # such as a callback, an anonymous namespace, or the declaration around a nested class
            self.visit_children(node, scope._replace(is_local=True) if rule.kind == "function" else scope, tree_depth)
            return
        kind = header.kind
        if scope.is_local and kind in _VALUE_KINDS:
            self.visit_children(node, scope, tree_depth)
            return
        if scope.kind in _TYPE_KINDS:
            kind = _get_member_kind(kind, scope.kind)
        name = scope.prefix + header.name
        if self._language == "cpp" and kind in ("function", "method") and _CONSTRUCTOR_NAME.search(name):
            kind = "constructor"
        start = outer.start_byte
        end = self._find_end(outer)
        signature = self._format_header(header, start, end)
        # The prefix extends into a wrapper that has decorators.
        if self._prefix_start <= start < self._prefix_end or self._follows_prefix(start):
            start = self._prefix_start
        self.definitions.append(Definition(kind, name, signature, scope.depth, start, end, node.has_error))
        if kind in _FUNCTION_KINDS:
            body = header.body
            if body and self._grammar.has_local_definitions and self._may_define_function(body.start_byte, end):
                self.visit_children(body, _Scope(name + ".", kind, scope.depth + 1, True), tree_depth)
        elif kind not in _LEAF_KINDS or self._text.find(b"{", start, end) >= 0:
            self.visit_children(header.content or node, _Scope(name + ".", kind, scope.depth + 1), tree_depth)

    def _visit_array_item(self, node: Node, index: int, scope: _Scope, tree_depth: int) -> None:
        name = f"{scope.prefix}{index}"
        self.definitions.append(
            Definition("item", name, str(index), scope.depth, node.start_byte, node.end_byte, node.has_error)
        )
        self.visit_children(node, _Scope(name + ".", "item", scope.depth + 1), tree_depth)

    def _format_header(self, header: Header, start: int, end: int) -> str:
        text = self._text
        name_start = header.name_node.start_byte
        if header.kind in ("key", "table"):
            return format_signature(text, name_start, header.name_node.end_byte).replace('"', "")
        if text[start] in b"@[#":  # annotations on their own lines are left out
            start = max(start, text.rfind(b"\n", start, name_start))
        if header.signature_end:
            end = header.signature_end
        elif last := header.body:
            end = last.start_byte
            # Finding a sibling is slow, so the text is tested first.
            if _COMMENT_MARKER.search(text, name_start, end):
                while (previous := last.prev_sibling) and previous.type in _COMMENT_TYPES:
                    last = previous
                end = last.start_byte
        signature = format_signature(text, start, end)
        return f"{signature} {header.name}" if end < name_start else signature  # typedef struct {…} name

    def _find_end(self, node: Node) -> int:
        """A TOML table's node extends over the comments of the next table, and a macro's over its line ending."""
        if self._language == "toml" and node.type != "pair":
            node = next((child for child in reversed(node.children) if child.type != "comment"), node)
        end = node.end_byte
        while self._text[end - 1] in b" \t\r\n" and end > node.start_byte:
            end -= 1
        return end


def _get_member_kind(kind: str, parent_kind: str) -> str:
    if kind == "function" or (kind == "declaration" and parent_kind in ("interface", "trait")):
        return "method"
    return "field" if kind == "variable" else kind
