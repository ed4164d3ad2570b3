"""What the node types of each tree-sitter grammar are to us. A new language starts here.

A kind is that of ``nodes``, or else names the method of the reader that builds the node.
``inner`` stands for what is in it, and ``nothing`` is left out.
"""

_COMMON = {
    "name": "identifier type_identifier",
    "word": "true false",
    "comment": "comment",
    "call": "call_expression",
    "binary": "binary_expression",
    "unary": "unary_expression",
    "jump": "return_statement break_statement continue_statement",
    "if": "if_statement",
    "inner": "expression_statement parenthesized_expression else_clause",
    "nothing": "empty_statement type_parameters",
}
_JAVASCRIPT = {
    "name": "shorthand_property_identifier shorthand_property_identifier_pattern this import",
    "word": "null undefined",
    "string": "string template_string",
    "key": "property_identifier string_fragment",
    "number": "number",
    "block": "program statement_block",
    "member": "member_expression",
    "index": "subscript_expression",
    "call": "new_expression",
    "list": "array object export_clause",
    "pair": "pair",
    "spread": "spread_element",
    "await": "await_expression",
    "yield": "yield_expression",
    "raise": "throw_statement",
    "try": "try_statement",
    "catch": "catch_clause",
    "assign": "assignment_expression augmented_assignment_expression update_expression"
    " variable_declarator",
    "function": "function_declaration function_expression arrow_function method_definition"
    " generator_function_declaration generator_function",
    "parameter": "required_parameter optional_parameter",
    "if": "ternary_expression",
    "switch": "switch_statement",
    "loop": "for_in_statement for_statement while_statement do_statement",
    "type": "class_declaration abstract_class_declaration class enum_declaration"
    " interface_declaration type_alias_declaration",
    "import": "import_statement",
    "export": "export_statement",
    "cast": "as_expression satisfies_expression",
    "inner": "lexical_declaration variable_declaration non_null_expression",
    "nothing": "type_annotation hash_bang_line",
}
_GO = {
    "name": "package_identifier",
    "word": "nil",
    "string": "interpreted_string_literal raw_string_literal rune_literal",
    "number": "int_literal float_literal",
    "block": "source_file block statement_list",
    "member": "selector_expression",
    "index": "index_expression",
    "list": "literal_value field_declaration_list",
    "values": "expression_list",
    "pair": "keyed_element",
    "typed": "composite_literal",
    "interface": "interface_type",
    "jump": "goto_statement",
    "assign": "short_var_declaration assignment_statement inc_statement dec_statement var_spec"
    " const_spec",
    "function": "function_declaration method_declaration func_literal",
    "parameter": "parameter_declaration",
    "switch": "expression_switch_statement",
    "loop": "for_statement",
    "type": "type_spec type_alias",
    "import": "import_spec",
    "inner": "literal_element var_declaration var_spec_list const_declaration"
    " type_declaration import_declaration import_spec_list",
    "nothing": "package_clause",
}
_RUST = {
    "name": "self",
    "word": "boolean_literal",
    "comment": "line_comment block_comment",
    "string": "string_literal raw_string_literal char_literal",
    "key": "field_identifier",
    "number": "integer_literal float_literal negative_literal",
    "block": "source_file block declaration_list",
    "member": "field_expression scoped_identifier",
    "index": "index_expression",
    "macro": "macro_invocation",
    "tokens": "token_tree",
    "list": "array_expression tuple_expression tuple_pattern slice_pattern field_declaration_list"
    " field_initializer_list",
    "pair": "field_initializer",
    "typed": "struct_expression",
    "unary": "reference_expression",
    "await": "await_expression",
    "lambda": "closure_expression",
    "jump": "return_expression break_expression continue_expression",
    "assign": "assignment_expression let_declaration compound_assignment_expr const_item"
    " static_item",
    "function": "function_item",
    "parameter": "parameter",
    "if": "if_expression",
    "switch": "match_expression",
    "loop": "for_expression",
    "module": "mod_item",
    "type": "struct_item enum_item trait_item type_item macro_definition",
    "import": "use_declaration",
    "inner": "shorthand_field_initializer dynamic_type",
    "nothing": "visibility_modifier lifetime",
}
_TABLES = {"javascript": _JAVASCRIPT, "typescript": _JAVASCRIPT, "go": _GO, "rust": _RUST}
KINDS = {
    language: {
        node_type: kind
        for kind, node_types in [*_COMMON.items(), *table.items()]
        for node_type in node_types.split()
    }
    for language, table in _TABLES.items()
}
