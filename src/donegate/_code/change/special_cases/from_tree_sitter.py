"""The outline of JavaScript, TypeScript, Go and Rust."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from donegate._code.change.special_cases.outline import Node, arm, word
from donegate._code.syntax import parsing as syntax

if TYPE_CHECKING:
    import tree_sitter

_KINDS = {
    node_type: kind
    for kind, node_types in {
        "text": "string template_string interpreted_string_literal raw_string_literal rune_literal"
        " string_literal char_literal",
        "number": "number int_literal integer_literal float_literal negative_literal",
        "word": "identifier field_identifier shorthand_property_identifier true false null nil"
        " shorthand_property_identifier_pattern undefined boolean_literal self this",
        "list": "array object literal_value array_expression tuple_expression tuple_pattern"
        " slice_pattern expression_list field_initializer_list",
        "pair": "pair keyed_element field_initializer",
        "inner": "parenthesized_expression expression_statement literal_element await_expression"
        " composite_literal struct_expression reference_expression computed_property_name",
        "member": "member_expression selector_expression field_expression scoped_identifier",
        "call": "call_expression new_expression",
        "block": "program source_file statement_block block statement_list declaration_list",
        "return": "return_statement return_expression",
        "branch": "if_statement if_expression ternary_expression",
        "loop": "for_in_statement range_clause for_expression",
        "switch": "switch_statement expression_switch_statement match_expression",
        "assign": "variable_declarator assignment_expression augmented_assignment_expression"
        " short_var_declaration assignment_statement var_spec const_spec let_declaration"
        " const_item static_item compound_assignment_expr",
        "function": "function_declaration function_expression arrow_function func_literal"
        " function_item method_definition method_declaration",
    }.items()
    for node_type in node_types.split()
}
_OPERATORS = {"==": "equals", "===": "equals", "&&": "and", "||": "or"}


class Reader:
    def __init__(self, known: bytes) -> None:
        self._known = known

    def convert(self, tree: tree_sitter.Node) -> Node:
        node = self._shape(tree)
        if not node.end:
            node.start, node.end = tree.start_byte, tree.end_byte
        before = tree.prev_named_sibling if tree.type in ("mod_item", "function_item") else None
        while before and before.type in ("attribute_item", "line_comment"):
            if re.match(r"#\[(cfg\(test\)|[\w:]*test\b)", syntax.text_of(before)):
                return Node("test", [node])
            before = before.prev_named_sibling
        return node

    def _each(self, trees: Iterable[tree_sitter.Node | None]) -> list[Node]:
        return [self.convert(tree) for tree in trees if tree and "comment" not in tree.type]

    def _shape(self, tree: tree_sitter.Node) -> Node:
        def fields(*names: str) -> list[Node]:
            return self._each(map(tree.child_by_field_name, names))

        kind, parts = _KINDS.get(tree.type, "other"), tree.named_children
        operator = syntax.text_of(tree.child_by_field_name("operator"))
        if kind == "text" and not any(part.type == "template_substitution" for part in parts):
            text = re.sub(r"""(?s)^\w*#*(["'`])(.*)\1#*$""", r"\2", syntax.text_of(tree))
            return Node("literal", value=re.sub(r"\\[nrt]", " ", text))
        if kind == "number" or operator == "-" == tree.children[0].type:
            number = re.fullmatch(
                r"(-?\d+)(\.\d*)?(?:[iuf]\w+|n)?", syntax.text_of(tree).replace("_", "")
            )
            if number and len(number[1]) < 100:
                return Node(
                    "literal", value=float(number[1] + number[2]) if number[2] else int(number[1])
                )
        if kind == "word":
            return word(syntax.text_of(tree))
        if tree.type == "property_identifier":  # the key in {key: value}
            return Node("literal", value=syntax.text_of(tree))
        if parts and (kind == "inner" or (tree.type == "expression_list" and len(parts) == 1)):
            return (self._each(parts[-1:]) or [Node("other")])[0]
        if kind == "member":
            return Node(kind, self._each(parts[:-1]), syntax.text_of(parts[-1]))
        if kind == "call":
            arguments = tree.child_by_field_name("arguments")
            return Node(
                kind, self._each([parts[0], *(arguments.named_children if arguments else ())])
            )
        if tree.type == "macro_invocation":
            return self._macro(tree.children)[0]
        if tree.type == "binary_expression":
            sides = fields("left", "right")
            if operator in ("!=", "!=="):
                return Node("unless", [Node("equals", sides)])
            return Node(_OPERATORS.get(operator, "operation"), sides, "%" * (operator == "%"))
        if kind == "branch":
            return Node(kind, fields("condition", "consequence", "alternative", "initializer"))
        if kind == "loop":
            return Node(kind, fields("right", "value", "body"))
        if kind == "switch":
            return self._switch(tree)
        if kind == "assign":
            sides = [*fields("name", "left", "pattern"), *fields("value", "right"), Node("other")]
            return Node(
                kind, sides[:2] if operator in ("", "=") else [sides[0], Node("other", sides[1:])]
            )
        if kind == "function":
            named = tree.child_by_field_name("name") or (
                tree.parent and tree.parent.named_children[0]
            )
            name = syntax.text_of(named).rpartition(".")[2] if named != tree else ""
            kind = "method" if _may_override(tree) else kind
            if (tree.text or b"") in self._known:
                return Node(kind, [Node("other"), Node("block")], name)
            given = Node("other", fields("parameters", "parameter"))
            return Node(kind, [given, *(fields("body") or [Node("block")])], name)
        children = self._each(parts)
        if kind == "block" and len(children) == 1 and children[0].kind == "block":
            return children[0]
        is_plain = kind in ("list", "block", "return") or (kind == "pair" and len(children) == 2)
        return Node(kind if is_plain else "other", children)

    def _switch(self, tree: tree_sitter.Node) -> Node:
        subject = self._each([tree.child_by_field_name("value")])
        arms = []
        for case in (tree.child_by_field_name("body") or tree).named_children:
            label = case.child_by_field_name("pattern") or case.child_by_field_name("value")
            body = Node("block", self._each(part for part in case.named_children if part != label))
            if len(body.children) == 1:
                body = body.children[0]
            if not label:
                arms.append(body)
            elif subject:
                arms.append(arm(subject[0], self._each(_options(label)), body))
            else:
                arms.append(Node("branch", [self.convert(label), body]))
        return Node("block", arms)

    def _macro(self, tokens: list[tree_sitter.Node]) -> list[Node]:
        """The arguments of a Rust macro. The parser leaves them as tokens in brackets."""
        items: list[list[Node]] = [[]]
        for token in tokens:
            item, before = items[-1], token.prev_sibling.type if token.prev_sibling else ""
            if token.type in (",", "=="):
                items.append([])
            elif token.type == "token_tree":
                inside = self._macro(token.children[1:-1])
                if not item or item[-1].value == "vec":
                    item[-1:] = [Node("list", inside)]
                else:
                    item[-1] = Node(
                        "call", [item[-1], *inside], None, item[-1].start, token.end_byte
                    )
            elif token.is_named and item and before in (".", "::"):
                item[-1] = Node("member", [item[-1]], syntax.text_of(token))
            elif token.is_named:
                item += self._each([token])
                if before == "-" and item and isinstance(item[-1].value, int | float):
                    item[-1].value *= -1
        return [item[0] if len(item) == 1 else Node("operation", item) for item in items if item]


def _may_override(function: tree_sitter.Node) -> bool:
    owner = function.parent and function.parent.parent
    is_in_subclass = owner and any(part.type == "class_heritage" for part in owner.children)
    is_in_trait = owner and (owner.type == "trait_item" or owner.child_by_field_name("trait"))
    return bool(is_in_subclass or is_in_trait or function.type == "method_declaration")


def _options(label: tree_sitter.Node) -> list[tree_sitter.Node]:
    if label.type in ("expression_list", "match_pattern", "or_pattern"):
        return [option for part in label.named_children for option in _options(part)]
    return [label]
