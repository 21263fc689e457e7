"""Reads the kind, the name and the body of a definition, with the special cases of each language."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tree_sitter import Node

from ...domain.ports.syntax import Language
from .grammars import Rule

# Kotlin's grammar has no field for a body.
_KOTLIN_BODY_TYPES = frozenset(
    ["class_body", "enum_class_body", "function_body", "block", "=", "getter", "property_delegate"]
)
_JAVASCRIPT_FUNCTIONS = frozenset(["arrow_function", "function_expression", "generator_function"])
_TEST_FUNCTIONS = frozenset(["describe", "it", "test", "suite"])
_C_TAGGED_TYPES = frozenset(["struct_specifier", "union_specifier", "enum_specifier", "class_specifier"])
_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>|\[[^\[\]]+\]")
_IMPORT_VALUE = re.compile(rb"(?:await +import|require)\(")
_EXPORT_PREFIX = re.compile(r"^(?:module\.exports\.|exports\.|this\.)|(?<=\.)prototype\.")


class Header(NamedTuple):
    """What precedes the content of a definition."""

    kind: str
    name: str
    name_node: Node
    body: Node | None  # the signature ends where it starts
    content: Node | None = None  # the parent of the nested definitions, if it is not the definition's own node
    signature_end: int | None = None  # if it is not where `body` starts


def read_header(language: Language, text: bytes, node: Node, rule: Rule) -> Header | None:
    """Return the header of `node`, or None if it turns out to define nothing."""
    for path in rule.name_paths:
        if name_node := node.child_by_field_name(path) or _follow_path(node, path):  # most paths are one field
            body = node.child_by_field_name("body") or node.child_by_field_name("value")
            header = Header(rule.kind, _get_text(text, name_node), name_node, body)
            refine_header = _REFINERS.get(language)
            return refine_header(text, node, header) if refine_header else header
    if node.type in (*_JAVASCRIPT_FUNCTIONS, "class") and text.endswith(b"default ", 0, node.start_byte):
        return Header(rule.kind, "default", node, node.child_by_field_name("body"))
    return None


def _follow_path(start: Node, path: str) -> Node | None:
    node: Node | None = start
    for step in path.split("/"):
        if node is None:
            break
        node = _find_child(node, step[1:]) if step[0] == ":" else node.child_by_field_name(step)
    return node


def _find_child(node: Node, child_type: str) -> Node | None:
    for child in node.children:
        if child.type == child_type:
            return child
    return None


def _get_text(text: bytes, node: Node) -> str:
    return text[node.start_byte : node.end_byte].decode(errors="replace")


def _normalize_name(name: str) -> str:
    """Remove type arguments, and separate scopes with dots."""
    if name.isidentifier():
        return name
    name = _TYPE_ARGUMENTS.sub("", _TYPE_ARGUMENTS.sub("", name))
    return name.replace("::", ".").replace("\\", ".")


def _refine_python(_text: bytes, node: Node, header: Header) -> Header | None:
    if header.kind == "variable":
        is_name = header.name_node.type == "identifier"
        return header._replace(body=node.child_by_field_name("right")) if is_name else None
    return header._replace(name=_normalize_name(header.name)) if header.kind == "type" else header


def _refine_javascript(text: bytes, node: Node, header: Header) -> Header | None:
    """A variable, a property or an assignment takes its kind from its value."""
    if header.kind == "test":
        return _refine_test_call(text, node, header)
    if header.kind not in ("variable", "field"):
        return header
    if header.name_node.type.endswith("_pattern") or header.name_node.type == "subscript_expression":
        return None
    value = header.body or node.child_by_field_name("right")
    content = None
    while value and value.type == "assignment_expression":
        value = value.child_by_field_name("right")
        content = value
    header = header._replace(name=_EXPORT_PREFIX.sub("", header.name).strip("\"'"), body=value, content=content)
    if value is None:
        return header
    if _IMPORT_VALUE.match(text, value.start_byte):
        return None
    if value.type in _JAVASCRIPT_FUNCTIONS or value.type == "class":
        kind = "class" if value.type == "class" else "function"
        return header._replace(kind=kind, body=value.child_by_field_name("body"), content=value)
    if node.type == "assignment_expression":
        return header._replace(kind="variable") if value.type == "object" else None
    return header


def _refine_test_call(text: bytes, node: Node, header: Header) -> Header | None:
    """A call such as describe("name", …) is known by its first argument."""
    if header.name.partition(".")[0] not in _TEST_FUNCTIONS or not (arguments := node.child_by_field_name("arguments")):
        return None
    values = arguments.named_children
    body = values[-1].child_by_field_name("body") if values else None
    if body is None or "string" not in values[0].type:
        return None
    return header._replace(name=_get_text(text, values[0])[1:-1], body=body)


def _refine_go(text: bytes, node: Node, header: Header) -> Header | None:
    if receiver := _follow_path(node, "receiver/:parameter_declaration/type"):
        return header._replace(name=f"{_normalize_name(_get_text(text, receiver)).lstrip('*')}.{header.name}")
    type_node = node.child_by_field_name("type")
    if header.kind == "type" and type_node and type_node.type in ("struct_type", "interface_type"):
        return header._replace(kind=type_node.type.removesuffix("_type"), body=type_node.child(1))
    return header


def _refine_rust(_text: bytes, node: Node, header: Header) -> Header | None:
    if header.kind == "macro":
        return header._replace(signature_end=header.name_node.end_byte)
    return header._replace(name=_normalize_name(header.name)) if header.kind == "impl" else header


def _refine_kotlin(_text: bytes, node: Node, header: Header) -> Header | None:
    kind = "interface" if header.kind == "class" and _find_child(node, "interface") else header.kind
    for child in node.children:
        if child.type in _KOTLIN_BODY_TYPES:
            return Header(kind, header.name, header.name_node, child)
    return header._replace(kind=kind)


def _refine_csharp(_text: bytes, node: Node, header: Header) -> Header | None:
    if header.kind == "namespace":
        return header._replace(signature_end=header.name_node.end_byte)
    accessors = node.child_by_field_name("accessors")
    return header._replace(body=accessors) if accessors else header


def _refine_c(text: bytes, node: Node, header: Header) -> Header | None:
    """The name is inside nested declarators, of which the innermost says whether it is a function's."""
    if node.type in _C_TAGGED_TYPES and header.body is None:
        return None
    name_node = header.name_node
    body = header.body or name_node.child_by_field_name("value")
    is_function = False
    while name_node.type.endswith("_declarator") and name_node.named_child_count:
        if name_node.type != "parenthesized_declarator":
            is_function = name_node.type == "function_declarator"
        name_node = name_node.child_by_field_name("declarator") or name_node.named_children[-1]
    name = _normalize_name(_get_text(text, name_node))
    kind = header.kind
    if is_function and kind in ("variable", "field"):
        kind = "declaration"
    elif kind == "function" and _is_macro_call(node, name):
        # A macro such as TEST(Suite, Case) is known by its arguments.
        name = ".".join(re.findall(r"\w+", _get_text(text, header.name_node)))
    elif kind == "function":
        body = _find_child(node, "field_initializer_list") or body
    elif kind == "type":
        body = _follow_path(node, "type/body")
        tag = _follow_path(node, "type/name")
        if tag and _get_text(text, tag) == name:  # typedef struct a {…} a is one definition
            return Header(kind, name, name_node, body, body)
    return Header(kind, name, name_node, body)


def _is_macro_call(function: Node, name: str) -> bool:
    """A constructor has no return type either, but it is in a class or has a qualified name."""
    if not name.isupper() or "." in name or function.child_by_field_name("type"):
        return False
    return function.parent is None or function.parent.type != "field_declaration_list"


def _refine_ruby(_text: bytes, node: Node, header: Header) -> Header | None:
    if header.kind == "variable":
        is_constant = header.name_node.type == "constant"
        return header._replace(kind="const", body=node.child_by_field_name("right")) if is_constant else None
    last = node.child_by_field_name("parameters") or node.child_by_field_name("superclass") or header.name_node
    return Header(header.kind, _normalize_name(header.name), header.name_node, None, signature_end=last.end_byte)


def _refine_php(_text: bytes, node: Node, header: Header) -> Header | None:
    if header.kind == "const":
        return header._replace(signature_end=header.name_node.end_byte)
    return header._replace(name=_normalize_name(header.name)) if header.kind == "namespace" else header


def _refine_key(_text: bytes, node: Node, header: Header) -> Header | None:
    return header._replace(name=header.name.replace('"', "").replace("'", ""))


_REFINERS: dict[Language, Callable[[bytes, Node, Header], Header | None]] = {
    "python": _refine_python,
    "javascript": _refine_javascript,
    "typescript": _refine_javascript,
    "tsx": _refine_javascript,
    "go": _refine_go,
    "rust": _refine_rust,
    "kotlin": _refine_kotlin,
    "csharp": _refine_csharp,
    "c": _refine_c,
    "cpp": _refine_c,
    "ruby": _refine_ruby,
    "php": _refine_php,
    "json": _refine_key,
    "toml": _refine_key,
}
