"""For each tree-sitter grammar, the node types that define something, and those that can contain one."""

from typing import NamedTuple

from ...domain.ports.syntax import Language


class Rule(NamedTuple):
    """How to read one type of definition.

    `name_paths` are tried in order. A path is field names or, after a colon, child types, separated by slashes.
    """

    kind: str
    name_paths: tuple[str, ...] = ("name",)


class Grammar(NamedTuple):
    """Only the listed node types are visited, which keeps the walk far cheaper than the parse."""

    rules: dict[str, Rule]
    containers: frozenset[str]
    wrappers: frozenset[str] = frozenset()  # containers whose whole range belongs to the definition inside
    has_local_definitions: bool = False  # whether the bodies of functions are visited


def _make_rules(**kind_by_type: str) -> dict[str, Rule]:
    return {node_type: Rule(kind) for node_type, kind in kind_by_type.items()}


def _split_types(node_types: str) -> frozenset[str]:
    return frozenset(node_types.split())


_PYTHON = Grammar(
    _make_rules(function_definition="function", class_definition="class")
    | {"assignment": Rule("variable", ("left",)), "type_alias_statement": Rule("type", ("left",))},
    _split_types(
        "block expression_statement if_statement elif_clause else_clause try_statement except_clause finally_clause "
        "with_statement for_statement while_statement"
    ),
    _split_types("decorated_definition"),
    has_local_definitions=True,
)
_JAVASCRIPT = Grammar(
    _make_rules(
        function_declaration="function",
        generator_function_declaration="function",
        function_expression="function",
        function_signature="declaration",
        class_declaration="class",
        abstract_class_declaration="class",
        method_definition="method",
        method_signature="declaration",
        abstract_method_signature="method",
        public_field_definition="field",
        property_signature="field",
        interface_declaration="interface",
        type_alias_declaration="type",
        enum_declaration="enum",
        internal_module="namespace",
        module="namespace",
        variable_declarator="variable",
    )
    | {
        "class": Rule("class"),
        "arrow_function": Rule("function"),
        "field_definition": Rule("field", ("property",)),
        "assignment_expression": Rule("field", ("left",)),
        "pair": Rule("field", ("key",)),
        "call_expression": Rule("test", ("function",)),
    },
    _split_types(
        "statement_block class_body interface_body object arguments parenthesized_expression "
        "unary_expression member_expression as_expression satisfies_expression if_statement else_clause try_statement "
        "return_statement"
    ),
    _split_types("export_statement lexical_declaration variable_declaration expression_statement ambient_declaration"),
    has_local_definitions=True,
)
_GO = Grammar(
    _make_rules(
        function_declaration="function",
        method_declaration="method",
        method_elem="method",
        type_spec="type",
        type_alias="type",
        const_spec="const",
        var_spec="variable",
        field_declaration="field",
    ),
    _split_types("var_spec_list struct_type interface_type field_declaration_list"),
    _split_types("type_declaration const_declaration var_declaration"),
)
_RUST = Grammar(
    _make_rules(
        function_item="function",
        function_signature_item="declaration",
        struct_item="struct",
        enum_item="enum",
        union_item="union",
        trait_item="trait",
        mod_item="mod",
        type_item="type",
        const_item="const",
        static_item="static",
        macro_definition="macro",
        field_declaration="field",
        enum_variant="field",
    )
    | {"impl_item": Rule("impl", ("type/type", "type"))},
    _split_types("declaration_list foreign_mod_item field_declaration_list enum_variant_list"),
)
_JAVA = Grammar(
    _make_rules(
        class_declaration="class",
        interface_declaration="interface",
        annotation_type_declaration="interface",
        enum_declaration="enum",
        record_declaration="record",
        method_declaration="method",
        annotation_type_element_declaration="method",
        constructor_declaration="constructor",
        compact_constructor_declaration="constructor",
        enum_constant="field",
    )
    | dict.fromkeys(["field_declaration", "constant_declaration"], Rule("field", ("declarator/name",))),
    _split_types("class_body interface_body enum_body enum_body_declarations annotation_type_body"),
)
_KOTLIN = Grammar(
    _make_rules(class_declaration="class", object_declaration="object", function_declaration="function")
    | {
        "secondary_constructor": Rule("constructor", (":constructor",)),
        "property_declaration": Rule("property", (":variable_declaration/:identifier",)),
        "type_alias": Rule("type", ("type",)),
        "enum_entry": Rule("field", (":identifier",)),
    },
    _split_types("class_body enum_class_body companion_object"),
)
_C = Grammar(
    _make_rules(
        struct_specifier="struct",
        union_specifier="union",
        enum_specifier="enum",
        class_specifier="class",
        namespace_definition="namespace",
        alias_declaration="type",
        concept_definition="concept",
        preproc_def="macro",
        preproc_function_def="macro",
        enumerator="field",
    )
    | {
        "function_definition": Rule("function", ("declarator",)),
        "type_definition": Rule("type", ("declarator",)),
        "declaration": Rule("variable", ("declarator",)),
        "field_declaration": Rule("field", ("declarator",)),
    },
    _split_types(
        "declaration_list field_declaration_list enumerator_list linkage_specification preproc_if preproc_ifdef "
        "preproc_else preproc_elif preproc_elifdef"
    ),
    _split_types("template_declaration"),
)
_CSHARP = Grammar(
    _make_rules(
        namespace_declaration="namespace",
        file_scoped_namespace_declaration="namespace",
        class_declaration="class",
        struct_declaration="struct",
        interface_declaration="interface",
        enum_declaration="enum",
        record_declaration="record",
        delegate_declaration="delegate",
        method_declaration="method",
        local_function_statement="function",
        constructor_declaration="constructor",
        destructor_declaration="destructor",
        property_declaration="property",
        event_declaration="event",
        enum_member_declaration="field",
    )
    | {
        "operator_declaration": Rule("operator", ("operator",)),
        "conversion_operator_declaration": Rule("operator", ("type",)),
        "indexer_declaration": Rule("property", (":this",)),
        "field_declaration": Rule("field", (":variable_declaration/:variable_declarator/name",)),
        "event_field_declaration": Rule("event", (":variable_declaration/:variable_declarator/name",)),
    },
    _split_types("declaration_list enum_member_declaration_list global_statement preproc_if preproc_else preproc_elif"),
)
_RUBY = Grammar(
    _make_rules(module="module", method="function", singleton_method="method")
    | {"class": Rule("class"), "assignment": Rule("variable", ("left",))},
    _split_types("body_statement singleton_class call argument_list do_block if unless then else elsif begin"),
)
_PHP = Grammar(
    _make_rules(
        namespace_definition="namespace",
        class_declaration="class",
        interface_declaration="interface",
        trait_declaration="trait",
        enum_declaration="enum",
        function_definition="function",
        method_declaration="method",
        enum_case="field",
    )
    | {
        "const_declaration": Rule("const", (":const_element/:name",)),
        "property_declaration": Rule("field", (":property_element/name/:name",)),
    },
    _split_types("declaration_list enum_declaration_list compound_statement if_statement else_clause"),
)
_SHELL = Grammar(
    _make_rules(function_definition="function"),
    _split_types("compound_statement if_statement elif_clause else_clause list redirected_statement subshell"),
)
_JSON = Grammar({"pair": Rule("key", ("key",))}, _split_types("object array"))
_TOML_KEY_PATHS = (":bare_key", ":dotted_key", ":quoted_key")
_TOML = Grammar(
    dict.fromkeys(["table", "table_array_element"], Rule("table", _TOML_KEY_PATHS))
    | {"pair": Rule("key", _TOML_KEY_PATHS)},
    _split_types("inline_table"),
)

GRAMMARS: dict[Language, Grammar] = {
    "python": _PYTHON,
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": _GO,
    "rust": _RUST,
    "java": _JAVA,
    "kotlin": _KOTLIN,
    "c": _C,
    "cpp": _C,
    "csharp": _CSHARP,
    "ruby": _RUBY,
    "php": _PHP,
    "shell": _SHELL,
    "json": _JSON,
    "toml": _TOML,
}
