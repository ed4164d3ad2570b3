"""JavaScript, TypeScript, Go and Rust as nodes. ``grammars`` says which method reads what."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import attrs

from donegate._code.syntax import nodes
from donegate._code.syntax.nodes import Form, Node, callable_of, imported, literal
from donegate._code.syntax.parsing import holds_error, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node as Parsed

_PUNCTUATION = frozenset([*",;(){}[]\n", "await", "throw", "..."])  # the tree's shape says it all
_MODIFIERS = ("async", "get", "set", "static", "*", "decorator")
_WAYS_TO_CALL = ("new", "?.", "optional_chain")
_DECLARATIONS = {
    **dict.fromkeys(("variable_declarator", "let_declaration"), "local"),
    **dict.fromkeys(("short_var_declaration", "var_spec", "const_spec"), "local"),
    **dict.fromkeys(("const_item", "static_item"), "static"),
}
_FOR_READERS = (["allow"], ["doc"], ["must_use"])  # Rust's attributes that change no behaviour
_JOINS = {"&&": "and", "||": "or"}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", **{sign: sign for sign in "\\'\"`"}}
_OTHER_ESCAPE = "\ue000"  # stands for its backslash, so that "\x41" differs from "\\x41"


@attrs.frozen
class TreeSitterReader:
    path: str
    kinds: dict[str, str]  # its language's table
    comments: dict[int, Node] = attrs.Factory(dict)  # by their offset

    def one(self, parsed: Parsed | None) -> Node:
        found = self._all(parsed)
        return found[0] if len(found) == 1 else Node("block", "", found)

    def _all(self, *trees: Parsed | None) -> list[Node]:
        return [node for parsed in trees if parsed for node in self._read(parsed)]

    def _fields(self, parsed: Parsed, *names: str) -> list[Node]:
        return self._all(*map(parsed.child_by_field_name, names))

    def _kind(self, parsed: Parsed) -> str:
        return self.kinds.get(parsed.type, "") if parsed.is_named else "token"

    def _read(self, parsed: Parsed) -> list[Node]:
        kind = "unread" if holds_error(parsed) else self._kind(parsed)
        if kind == "nothing":
            return []
        build = getattr(self, f"_read_{kind}", None)
        found = build(parsed) if build else self._generic(parsed, kind)
        if isinstance(found, Node):
            return [found.at(parsed.start_byte, parsed.end_byte)]
        return [n if n.end else n.at(parsed.start_byte, parsed.end_byte) for n in found]

    def _generic(self, parsed: Parsed, kind: str = "") -> Node:
        text = parsed.type if parsed.children else text_of(parsed)
        return Node(kind or parsed.type, text, self._all(*parsed.children))

    # Leaves

    def _read_comment(self, parsed: Parsed) -> list[Node]:
        comment = Node("comment", text_of(parsed)).at(parsed.start_byte, parsed.end_byte)
        self.comments[comment.start] = comment
        return []

    def _read_token(self, parsed: Parsed) -> list[Node]:
        return [] if parsed.type in _PUNCTUATION else [Node("token", parsed.type)]

    def _read_unread(self, parsed: Parsed) -> Node:
        names = (Node("name", text_of(part)) for part in walk(parsed) if self._kind(part) == "name")
        return Node("unread", text_of(parsed), names)

    def _read_name(self, parsed: Parsed) -> Node:
        return Node("name", text_of(parsed))

    def _read_key(self, parsed: Parsed) -> Node:
        return literal(text_of(parsed))

    def _read_word(self, parsed: Parsed) -> Node:
        return Node("constant", text_of(parsed), value=nodes.WORDS[text_of(parsed)])

    def _read_number(self, parsed: Parsed) -> Node:
        text = text_of(parsed).lower().replace("_", "")
        if number := re.fullmatch(r"(-?\d{1,100})(\.\d*)?(?:[iuf]\w+|n)?", text):
            value = float(number[1] + number[2]) if number[2] else int(number[1])
            return Node("constant", text, value=value)
        return Node("number", text)

    def _read_string(self, parsed: Parsed) -> Node:
        if any(part.type == "template_substitution" for part in parsed.children):
            return Node("template", "", self._all(*parsed.named_children))
        text = re.sub(r"""(?s)^\w*#*(["'`])(.*)\1#*$""", r"\2", text_of(parsed))
        if parsed.type != "raw_string_literal":
            text = re.sub(r"(?s)\\(.)", lambda m: _ESCAPES.get(m[1], _OTHER_ESCAPE + m[1]), text)
        return literal(text)

    def _read_interface(self, parsed: Parsed) -> Node:
        return self._generic(parsed) if parsed.named_children else Node("name", "any")

    # Expressions

    def _read_inner(self, parsed: Parsed) -> list[Node]:
        return self._all(*parsed.named_children)

    def _read_cast(self, parsed: Parsed) -> list[Node]:
        return self._all(parsed.children[0])

    def _read_values(self, parsed: Parsed) -> Node:
        values = self._all(*parsed.named_children)
        return values[0] if len(values) == 1 else Node("list", "values", values)

    def _read_pair(self, parsed: Parsed) -> Node:
        return Node("pair", "", self._all(*parsed.named_children))

    def _read_typed(self, parsed: Parsed) -> Node:
        *declared, value = self._all(*parsed.named_children)
        return Node("typed", "", [Node("annotation", "", declared), value])

    def _read_member(self, parsed: Parsed) -> Node:
        owner, *_, name = parsed.children
        dot = [Node("token", "?.")] if parsed.child_by_field_name("optional_chain") else []
        return Node("member", text_of(name), [self.one(owner), *dot])

    def _read_unary(self, parsed: Parsed) -> Node:
        *signs, operand = (part for part in parsed.children if self._kind(part) != "comment")
        if self._kind(operand) == "number" and signs[0].type == "-":
            return self._read_number(parsed)
        return Node("unary", "".join(map(text_of, signs)), self._all(operand))

    def _read_binary(self, parsed: Parsed) -> Node:
        signs: list[str] = []
        operands: list[Parsed | None] = []
        left: Parsed | None = parsed
        while left and self._kind(left) == "binary":
            sign = text_of(left.child_by_field_name("operator"))
            sign = _JOINS.get(sign, sign)
            if signs and not nodes.continues(signs[0], sign):
                break
            signs.append(sign)
            operands.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
        return nodes.operation(signs[::-1], self._all(left, *reversed(operands)))

    def _read_call(self, parsed: Parsed) -> Node:
        field = parsed.child_by_field_name
        callee, given = self.one(field("function") or field("constructor")), field("arguments")
        is_listed = given and given.type.startswith("argument")
        arguments = self._all(*given.children) if given and is_listed else self._all(given)
        if [argument.kind for argument in arguments] == ["string"]:
            if callee == Node("name", "require"):
                return Node("require", self._module(arguments[0].text))
            if callee.chain == ["String", "raw"] and not is_listed:
                return literal(text_of(given)[1:-1])
        types = [Node("annotation", "", [t]) for t in self._fields(parsed, "type_arguments")]
        how = "".join(text_of(part) for part in parsed.children if part.type in _WAYS_TO_CALL)
        return Node("call", how, [callee, *arguments, *types])

    def _read_macro(self, parsed: Parsed) -> Node:
        return _macro(self.one(parsed.children[0]), self.one(parsed.children[-1]))

    def _read_tokens(self, parsed: Parsed) -> Node:
        """A Rust macro's arguments. The parser leaves them as tokens in brackets."""
        rows: list[list[Node]] = [[]]
        for token in parsed.children[1:-1]:
            if token.type == ",":
                rows.append([])
            for node in [Node("token", ";")] if token.type == ";" else self._read(token):
                _add_token(rows[-1], node)
        values = (row[0] if len(row) == 1 else Node("operation", "", row) for row in rows if row)
        return Node("list", parsed.children[0].type, values)

    # Statements

    def _read_block(self, parsed: Parsed) -> Node:
        form = None if parsed.type == "declaration_list" else Form.BLOCK
        return Node("block", "", self._statements(parsed.children), form)

    def _statements(self, parts: Iterable[Parsed]) -> Iterator[Node]:
        attributes: list[Node] = []  # in Rust they stand before their item
        for part in parts:
            if part.type == "statement_list":
                yield from self._statements(part.children)
            elif part.type == "attribute_item":
                attributes += self._read(part)
            elif found := self._read(part):
                yield from (_marked(node, attributes, part) for node in found)
                attributes = []

    def _body(self, parsed: Parsed | None) -> Node:
        """A block, also where it is written without braces."""
        if parsed is None or self._kind(parsed) == "block":
            return self.one(parsed)
        return Node("block", "", self._statements([parsed]), Form.BARE, *parsed.byte_range)

    def _read_jump(self, parsed: Parsed) -> Node:
        return Node("jump", parsed.type.partition("_")[0], self._all(*parsed.named_children))

    def _read_if(self, parsed: Parsed) -> list[Node]:
        """Go's ``if x := f(); x`` is two statements."""
        arm = self.one if parsed.type == "ternary_expression" else self._body
        arms: list[Node] = []
        step: Parsed | None = parsed
        while step and self._kind(step) == "if":
            field = step.child_by_field_name
            parts = [self.one(field("condition")), arm(field("consequence"))]
            before = self._fields(step, "initializer") if arms else []
            arms.append(Node("branch", "", parts + before))
            step = field("alternative")
            if step and step.type == "else_clause" and not step.has_error:
                step = step.named_children[-1]
        choice = Node("choice", "", [*arms, arm(step)] if step else arms)
        return [*self._fields(parsed, "initializer"), choice]

    def _read_switch(self, parsed: Parsed) -> list[Node]:
        parts = (parsed.child_by_field_name("body") or parsed).named_children
        cases = (part for part in parts if part.type.endswith(("_case", "_default", "_arm")))
        subject = self._fields(parsed, "value")
        choice = Node("choice", "switch", [self._case(case, subject) for case in cases])
        return [*self._fields(parsed, "initializer"), choice]

    def _case(self, case: Parsed, subject: list[Node]) -> Node:
        label = case.child_by_field_name("pattern") or case.child_by_field_name("value")
        parts = [part for part in case.named_children if part != label]
        if case.type == "match_arm":
            body = self._body(case.child_by_field_name("value"))
        elif [self._kind(part) for part in parts] == ["block"]:
            body = self.one(parts[0])
        else:
            body = Node("block", "", self._statements(parts), Form.BLOCK)
        if not label:
            return body
        if not subject:
            return Node("branch", "", [self.one(label), body])
        arm = nodes.arm(subject[0], self._all(*_options(label)), body)
        attributes = self._all(*(part for part in parts if part.type == "attribute_item"))
        return arm.having([*arm.children, *attributes])

    def _read_loop(self, parsed: Parsed) -> Node:
        body = parsed.child_by_field_name("body")
        head = next((c for c in parsed.children if c.type == "range_clause"), parsed)
        if not (rows := self._fields(head, "right", "value")):
            parts = self._all(*(part for part in parsed.children if part != body))
            return Node("while", parsed.type, [*parts, self._body(body)])
        targets = Node("targets", "", self._fields(head, "left", "pattern"))
        target = Node("assign", "", [targets], "local")
        how = " ".join(part.type for part in head.children if part.type in ("await", "in", "of"))
        return Node("loop", how, [target, *rows, self._body(body)])

    def _read_assign(self, parsed: Parsed) -> list[Node]:
        field = parsed.child_by_field_name
        named = parsed.children_by_field_name("name")
        targets = self._all(
            *named or [field("left") or field("pattern") or parsed.named_children[0]]
        )
        target = targets[0] if len(targets) == 1 else Node("targets", "", targets)
        value = self._fields(parsed, "right", "value")
        rest = self._fields(parsed, "alternative")
        rest += [Node("annotation", "", [declared]) for declared in self._fields(parsed, "type")]
        pairs = [
            (c.children[0], c.children[-1]) if c.kind == "pair_pattern" else (c, c)
            for c in target.children
        ]
        scope = _DECLARATIONS.get(parsed.type)
        if target.kind == "object_pattern" and all(name.kind == "name" for _, name in pairs):
            return [_bound(name, Node("member", key.text, value), scope) for key, name in pairs]
        operator = _operator_of(parsed)
        if target.names == {"_"} and not Node("assign", "", [target]).alters:
            return value
        if target.kind == "name" and value and not (rest or operator):
            return [_bound(target, value[0], scope)]
        return [Node("assign", operator, [target, *value, *rest], scope)]

    # Definitions

    def _read_function(self, parsed: Parsed) -> Node:
        field = parsed.child_by_field_name
        name = text_of(field("name"))
        if receiver := field("receiver"):  # methods of different types do not hide each other
            owner = next((n for n in walk(receiver) if n.type == "type_identifier"), None)
            name = f"{text_of(owner)}.{name}"
        given, listed = field("body"), field("parameters")
        body = self.one(given)
        if given and body.kind != "block":
            result = Node("jump", "return", [body]).at(*given.byte_range)
            body = Node("block", "", [result], Form.EXPRESSION, *result.span)
        parameters = self._all(*listed.children) if listed else self._fields(parsed, "parameter")
        marks = self._fields(parsed, "receiver", "result")
        marks += self._all(*(c for c in parsed.children if c.type in _MODIFIERS))
        function = callable_of("function", name, marks, parameters, body)
        function.value = _types(field("result") or field("return_type"))
        return function

    def _read_parameter(self, parsed: Parsed) -> list[Node]:
        names = self._all(*parsed.children_by_field_name("name")) + self._fields(parsed, "pattern")
        if default := self._fields(parsed, "value"):
            return [Node("default", "", names + default)]
        if parsed.type == "optional_parameter":
            return [attrs.evolve(name, value="optional") for name in names]
        if not (declared := self._fields(parsed, "type")):
            return names
        annotation = Node("annotation", "", declared)
        return [Node("parameter", "", [n, annotation]) for n in names or [Node("name", "_")]]

    def _read_module(self, parsed: Parsed) -> Node:
        name, body = map(parsed.child_by_field_name, ("name", "body"))
        return callable_of("class", text_of(name), [], [], self.one(body))

    def _read_type(self, parsed: Parsed) -> Node:
        name = parsed.child_by_field_name("name")
        return Node("type", text_of(name), self._all(*(c for c in parsed.children if c != name)))

    def _read_export(self, parsed: Parsed) -> list[Node]:
        is_default = any(child.type == "default" for child in parsed.children)
        return ([] if is_default else self._fields(parsed, "declaration")) or [
            self._generic(parsed)
        ]

    def _read_import(self, parsed: Parsed) -> Iterator[Node]:
        field = parsed.child_by_field_name
        if parsed.type == "use_declaration":
            yield from _uses(field("argument"), "")
        elif parsed.type == "import_spec":
            module = text_of(field("path"))[1:-1]
            name = re.sub(r"[./]v\d+$", "", module).rpartition("/")[2].rpartition("-")[2]
            yield imported(text_of(field("name")).replace(".", "*") or name, module)
        elif all(child.type != "type" for child in parsed.children):
            module = self._module(text_of(field("source"))[1:-1] or text_of(parsed))
            names = [node for node in walk(parsed) if node.type == "identifier"]
            for node in names:
                owner = node.parent or node
                if owner.type != "import_specifier":
                    yield imported(text_of(node), module, owner.type)
                elif node == owner.named_children[-1]:
                    yield imported(text_of(node), module, text_of(owner.named_children[0]))
            if not names:
                yield imported("*", module)

    def _module(self, name: str) -> str:
        """The same for a module, whichever folder it is imported from."""
        if not name.startswith("."):
            return name.removeprefix("node:")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), name))
        return "/" + re.sub(r"(?:(?:^|/)index)?(?:\.[jt]s)?$|^\.$", "", path)


def _macro(name: Node, given: Node) -> Node:
    if name.text == "vec":
        return Node("list", "vec", given.children)
    return Node("call", "!", [name, *given.children])


def _add_token(row: list[Node], node: Node) -> None:
    """Put a token at the end of a macro's argument, where it may complete a call or a number."""
    start = row[-1].start if row else node.start
    match row, node:
        case [*_, Node("name") as name, Node("token", "!")], Node("list"):
            row[-2:] = [_macro(name, node).at(name.start, node.end)]
        case [*_, Node("name" | "member") as callee], Node("list", "("):
            row[-1] = Node("call", "", [callee, *node.children]).at(start, node.end)
        case [*_, owner, Node("token", "." | "::")], Node("name") if owner.kind != "token":
            row[-2:] = [Node("member", node.text, [owner]).at(owner.start, node.end)]
        case [Node("token", "-")] | [*_, Node("token"), Node("token", "-")], Node("constant"):
            row[-1] = Node("constant", f"-{node.text}", value=-node.value).at(start, node.end)
        case _:
            row.append(node)


def _options(label: Parsed) -> list[Parsed]:
    """The values for which an arm is taken."""
    is_bare = label.type == "match_pattern" and len(label.children) == 1
    if is_bare or label.type in ("expression_list", "or_pattern"):
        parts = (part for part in label.children if part.type != "|")
        return [option for part in parts for option in _options(part)]
    return [label]


def _operator_of(assignment: Parsed) -> str:
    """It is "" for a plain one. Where the value is used, ``++a`` is not ``a++``."""
    if assignment.type in ("inc_statement", "dec_statement"):
        return assignment.children[-1].type
    operator = text_of(assignment.child_by_field_name("operator")).strip(":=")
    is_used = (assignment.parent or assignment).type not in (
        "expression_statement",
        "for_statement",
    )
    return f"{operator} first" if is_used and assignment.children[0].type == operator else operator


def _bound(name: Node, value: Node, scope: str | None) -> Node:
    """``const a = require("b")`` is an import, and ``const a = () => {}`` a function."""
    if value.kind == "require":
        return imported(name.text, value.text, "import_clause")
    if value.kind == "member" and value.children and value.children[0].kind == "require":
        return imported(name.text, value.children[0].text, value.text)
    if value.kind == "function" and scope:
        return attrs.evolve(value, text=name.text)
    return Node("assign", "", [name, value], scope)


def _marked(node: Node, attributes: list[Node], statement: Parsed) -> Node:
    """With the attributes before it as decorators, and with the span of its whole statement."""
    if not attributes:
        return node.at(*statement.byte_range)
    start = attributes[0].start
    inner = (mark for attribute in attributes for mark in attribute.children[-1:])
    marks = [mark for mark in inner if mark.chain[:1] not in _FOR_READERS]
    decorators = Node("decorators", "", marks).at(start, statement.start_byte)
    if node.kind in ("function", "class"):
        node = node.having([decorators, *node.children[1:]])
    elif marks:
        node = node.having([*node.children, decorators])
    return node.at(start, statement.end_byte)


def _types(result: Parsed | None) -> list[str]:
    """Go may declare several results, and give one type to several names."""
    if result is None or result.type != "parameter_list":
        return [text_of(result).lstrip(": ")] if result else []
    return [
        text_of(part.child_by_field_name("type"))
        for part in result.named_children
        if part.type != "comment"
        for _ in part.children_by_field_name("name") or [part]
    ]


def _uses(parsed: Parsed | None, prefix: str) -> Iterator[Node]:
    if parsed is None or parsed.type.endswith("comment"):
        return
    field = parsed.child_by_field_name
    if parsed.type == "scoped_use_list":
        yield from _uses(field("list"), f"{prefix}{text_of(field('path'))}::")
    elif parsed.type == "use_list":
        for child in parsed.named_children:
            yield from _uses(child, prefix)
    else:
        path = text_of(field("path") if field("alias") else parsed)
        path = (prefix + path).removesuffix("::self")
        yield imported(text_of(field("alias")) or path.rpartition("::")[2], path)
