"""JavaScript, TypeScript, Go and Rust as nodes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import attrs

from donegate._code.change.kept.nodes import Node, callable_of, imported, without_message
from donegate._code.syntax.parsing import holds_error, language_of, parse, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node as Parsed


def _kinds(**groups: str) -> dict[str, str]:
    return {name: kind for kind, names in groups.items() for name in names.split()}


_KINDS = _kinds(
    name="identifier type_identifier shorthand_property_identifier"
    " shorthand_property_identifier_pattern package_identifier this self",
    block="program source_file statement_block block declaration_list",
    member="member_expression selector_expression field_expression scoped_identifier",
    index="subscript_expression index_expression",
    call="call_expression macro_invocation",
    list="array object literal_value array_expression field_declaration_list export_clause",
    pair="pair keyed_element",
    jump="return_statement break_statement continue_statement goto_statement"
    " return_expression break_expression continue_expression",
    assign="assignment_expression augmented_assignment_expression update_expression"
    " variable_declarator short_var_declaration assignment_statement inc_statement dec_statement"
    " var_spec const_spec let_declaration compound_assignment_expr const_item static_item",
    function="function_declaration function_expression arrow_function method_declaration"
    " func_literal function_item",
    loop="for_in_statement for_statement for_expression",
    type="class_declaration abstract_class_declaration generator_function_declaration"
    " enum_declaration interface_declaration type_alias_declaration type_spec type_alias"
    " struct_item enum_item trait_item type_item macro_definition",
    # These stand for what is in them.
    inner="expression_statement parenthesized_expression literal_element statement_list"
    " lexical_declaration variable_declaration var_declaration var_spec_list const_declaration"
    " type_declaration import_declaration import_spec_list non_null_expression",
    nothing=", ; ( ) { } [ ] comment line_comment block_comment empty_statement type_annotation"
    " type_parameters hash_bang_line package_clause visibility_modifier",
)
_TESTS = ("test", "it", "specify", "xit", "xtest", "fit")
_SUITES = ("describe", "suite", "context", "xdescribe", "fdescribe")
_HOOKS = ("before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll", "extend")
_GO_REPORTS = ("Error", "Errorf", "Fatal", "Fatalf", "Log", "Logf")  # their arguments are prose


def read_braces(path: str, source: bytes | str) -> Node:
    body = _Reader(path, language_of(path)).one(parse(path, source, partly=True))
    return body if body.kind == "block" else Node("block", "", [body])


@attrs.frozen
class _Reader:
    path: str
    language: str

    def one(self, parsed: Parsed | None) -> Node:
        found = self._all([parsed])
        return found[0] if len(found) == 1 else Node("group", "", found)

    def _all(self, nodes: Iterable[Parsed | None]) -> list[Node]:
        return [node for parsed in nodes if parsed for node in self._read(parsed)]

    def _block(self, parsed: Parsed) -> Node:
        found: list[Node] = []
        marks: list[Node] = []  # Rust's attributes stand before their item
        parts = (c.named_children if c.type == "statement_list" else [c] for c in parsed.children)
        for child in (child for part in parts for child in part):
            lines = (marks[0].lines[0] if marks else child.start_point.row, child.end_point.row + 1)
            for node in self._read(child):
                if child.type == "attribute_item":
                    marks.append(attrs.evolve(node.children[-1], lines=lines))
                elif node != Node("string", "use strict"):
                    found.append(attrs.evolve(_marked(node, marks), lines=lines))
            marks = marks if child.type.endswith(("attribute_item", "comment")) else []
        return Node("block", "", found)

    def _read(self, parsed: Parsed) -> list[Node]:
        if holds_error(parsed):
            names = (text_of(part) for part in walk(parsed) if _KINDS.get(part.type) == "name")
            return [Node("unread", text_of(parsed), [Node("name", name) for name in names])]
        kind, field = _KINDS.get(parsed.type, parsed.type), parsed.child_by_field_name
        match kind:
            case "nothing":
                return self._directive(parsed)
            case "inner":
                return self._all(parsed.named_children)
            case "name":
                return [Node("name", text_of(parsed))]
            case "block":
                return [self._block(parsed)]
            case "string" | "template_string" if all(
                part.type != "template_substitution" for part in parsed.children
            ):
                return [Node("string", re.sub(r"""\\(['"`])|(\\.)""", r"\1\2", _inside(parsed)))]
            case "interpreted_string_literal" | "raw_string_literal" | "string_literal":
                text = text_of(parsed)
                return [Node("string", text if "\\" in text else _inside(parsed))]
            case "interface_type" if not parsed.named_children:
                return [Node("name", "any")]
            case "property_identifier" | "string_fragment":
                return [Node("string", text_of(parsed))]
            case "member":
                owner, *_, name = parsed.children
                dot = [Node("optional")] if field("optional_chain") else []
                return [Node("member", text_of(name), [self.one(owner), *dot])]
            case "call":
                return [self._call(parsed)]
            case "jump":
                return [Node("jump", parsed.type, self._all(parsed.named_children))]
            case "token_tree":
                return [self._tokens(parsed)]
            case "assign":
                return self._assignments(parsed)
            case "function":
                return [self._function(parsed)]
            case "required_parameter" if not field("value"):
                return self._all([field("pattern")])
            case "as_expression" | "satisfies_expression":
                return self._all(parsed.children[:1])
            case "mod_item":
                body = self.one(field("body")) if field("body") else Node("block")
                return [callable_of("class", text_of(field("name")), [], [], body)]
            case "type":
                return [Node("type", text_of(field("name")), self._all(parsed.children))]
            case "loop":
                head = next((c for c in parsed.children if c.type == "range_clause"), parsed)
                part = head.child_by_field_name
                if rows := part("right") or part("value"):
                    target = Node("assign", "", [self.one(part("left") or part("pattern"))])
                    how = text_of(part("operator"))
                    return [Node("loop", how, [target, self.one(rows), self.one(field("body"))])]
                kind = "While"
            case "export_statement" if field("declaration") and "default" not in _types(parsed):
                return self._all([field("declaration")])
            case "import_statement" | "import_spec" | "use_declaration":
                return list(self._imports(parsed))
        if not parsed.children:
            text = text_of(parsed)
            return [Node(kind, text.lower() if kind == "number" else text)]
        return [Node(kind, parsed.type, self._all(parsed.children))]

    def _directive(self, parsed: Parsed) -> list[Node]:
        """Go reads some comments: build constraints, and what an example must print."""
        if self.language != "go" or parsed.type != "comment":
            return []
        owner = parsed.parent
        while owner and owner.type != "function_declaration":
            owner = owner.parent
        words = text_of(parsed).removeprefix("//").strip()
        if owner and text_of(owner.child_by_field_name("name")).startswith("Example"):
            earlier = (c for c in walk(owner) if c.type == "comment")
            said = (text_of(c).lower() for c in earlier if c.start_byte <= parsed.start_byte)
            return [Node("output", words)] * any("output:" in text for text in said)
        return [Node("directive", words)] * words.startswith("go:")

    def _call(self, parsed: Parsed) -> Node:
        callee, given = self.one(parsed.children[0]), parsed.children[-1]
        if parsed.type == "macro_invocation":
            tokens = self.one(given)
            rows = without_message([f"{callee.text}!"], list(tokens.children))
            return Node("call", "!", [callee, attrs.evolve(tokens, children=rows)])
        arguments = self._all(given.children if given.type.startswith("argument") else [given])
        types = self._all([parsed.child_by_field_name("type_arguments")])
        chain = callee.chain or [""]
        if self.language == "go":
            if chain[0] in ("t", "b") and chain[-1] in _GO_REPORTS:
                arguments = []
                callee = callee if "Log" in callee.text else attrs.evolve(callee, text="Error")
            elif chain == ["t", "Run"] and arguments and arguments[0].kind == "string":
                arguments = arguments[1:]
        elif chain == ["require"] and [a.kind for a in arguments] == ["string"]:
            return Node("require", self._module(arguments[0].text))
        elif chain == ["t", "test"] and arguments[1:]:
            return _test(Node("name", "test"), arguments)
        elif self.language != "rust" and chain[0] in _TESTS + _SUITES and chain[-1] not in _HOOKS:
            is_titled = bool(arguments) and arguments[0].kind in ("string", "template_string")
            if arguments[1:] or (is_titled and chain[-1] == "todo"):
                return _test(callee, arguments)
        elif self.language != "rust":
            arguments = without_message(chain, arguments)
        return Node("call", "", [callee, *arguments, *types])

    def _tokens(self, parsed: Parsed) -> Node:
        """A Rust macro's arguments, which the parser leaves as tokens."""
        groups: list[list[Node]] = [[]]
        for token in parsed.children[1:-1]:
            if token.type == ",":
                groups.append([])
            else:
                groups[-1] += [Node(";")] if token.type == ";" else self._read(token)
        rows = [Node("tokens", "", group) for group in groups if group]
        return Node("list", parsed.children[0].type, rows)

    def _assignments(self, parsed: Parsed) -> list[Node]:
        field = parsed.child_by_field_name
        names = parsed.children_by_field_name("name")
        targets = names or [field("left") or field("pattern") or parsed.named_children[0]]
        found = self._all(targets)
        target = _single(found[0] if len(found) == 1 else Node("targets", "", found))
        value = [_single(v) for v in self._all([field("right") or field("value")])]
        rest = self._all(
            [field("alternative"), field("type") if self.language != "typescript" else None]
        )
        pairs = [
            (c.children[0], c.children[-1]) if c.kind == "pair_pattern" else (c, c)
            for c in target.children
        ]
        if target.kind == "object_pattern" and all(name.kind == "name" for _, name in pairs):
            return [_bound(name, Node("member", key.text, value)) for key, name in pairs]
        operator = text_of(field("operator")).strip(":=")
        if target.names == {"_"} and not Node("assign", "", [target]).alters:
            return value
        if target.kind == "name" and value and not (rest or operator):
            return [_bound(target, value[0])]
        return [Node("assign", operator, [target, *value, *rest])]

    def _function(self, parsed: Parsed) -> Node:
        field = parsed.child_by_field_name
        body, listed = self.one(field("body")), field("parameters")
        if body.kind != "block":
            body = Node("block", "", [Node("jump", "return_statement", [body])])
        parameters = self._all(listed.children if listed else [field("parameter")])
        if parsed.type == "func_literal":  # linters have unused parameters lose their names
            used = body.names
            parameters = [p if _declared(p) & used else Node("unused") for p in parameters]
        marks = self._all([field("receiver"), field("result")])
        name = text_of(field("name"))
        function = callable_of("function", name, marks, parameters, body)
        if receiver := field("receiver"):  # methods of different types do not hide each other
            owner = next((n for n in walk(receiver) if n.type == "type_identifier"), None)
            return attrs.evolve(function, text=f"{text_of(owner)}.{name}")
        return function

    def _imports(self, parsed: Parsed) -> Iterator[Node]:
        field = parsed.child_by_field_name
        if parsed.type == "use_declaration":
            yield from _uses(field("argument"), "")
        elif parsed.type == "import_spec":
            module = _inside(field("path"))
            name = re.sub(r"[./]v\d+$", "", module).rpartition("/")[2].rpartition("-")[2]
            yield imported(text_of(field("name")).replace(".", "*") or name, module)
        elif "type" not in _types(parsed):
            module = self._module(_inside(field("source")) or text_of(parsed))
            names = [node for node in walk(parsed) if node.type == "identifier"]
            for node in names:
                owner = node.parent or node
                if owner.type != "import_specifier":
                    yield imported(text_of(node), module, owner.type)
                elif node == owner.named_children[-1]:
                    yield imported(text_of(node), module, text_of(owner.named_children[0]))
            yield from [] if names else [imported("*", module)]

    def _module(self, name: str) -> str:
        """The same for a module, whichever folder it is imported from."""
        if not name.startswith("."):
            return name.removeprefix("node:")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), name))
        return "/" + re.sub(r"(?:(?:^|/)index)?(?:\.[jt]s)?$|^\.$", "", path)


def _test(callee: Node, arguments: list[Node]) -> Node:
    """``it.skip("title", options, () => {})``, with its modifiers and options as decorators."""
    title, *rest = arguments
    root, *modifiers = callee.chain
    modifiers += {"x": ["skip"], "f": ["only"]}.get(root[0], [])
    marks = [Node("name", modifier) for modifier in modifiers]
    for call in callee.walk(lambda node: node.kind in ("call", "member")):
        if call.kind == "call":
            marks.append(Node("call", "", [Node("name", call.chain[-1]), *call.children[1:]]))
    function = next((node for node in rest if node.kind == "function"), None)
    for option in (node for node in rest if node is not function and node.kind != "number"):
        marks += option.children if option.kind == "list" else [option]
    marks = [m for m in marks if m.children[:1] != (Node("string", "timeout"),)]
    _, parameters, body = function.children if function else (None, Node(""), Node("block"))
    kind = "suite" if root in _SUITES else "test"
    parts = (
        [title] if title.kind == "string" else title.children * (title.kind == "template_string")
    )
    fixed = [re.split(r"%\S|\$[\w.]+", part.text) for part in parts if part.kind == "string"]
    node = callable_of(kind, "", marks, parameters.children, body)
    return attrs.evolve(node, title=tuple(t for texts in fixed for t in texts), heading=title)


def _bound(name: Node, value: Node) -> Node:
    """``const a = require("b")`` is an import, and ``const a = () => {}`` a function."""
    if value.kind == "require":
        return imported(name.text, value.text, "import_clause")
    if value.kind == "member" and value.children and value.children[0].kind == "require":
        return imported(name.text, value.children[0].text, value.text)
    if value.kind == "function":
        return attrs.evolve(value, text=name.text, title=(name.text,))
    return Node("assign", "", [name, value])


def _marked(node: Node, marks: list[Node]) -> Node:
    marks = [mark for mark in marks if mark.chain[:1] not in (["allow"], ["doc"])]
    if node.kind in ("function", "class"):
        decorators = Node("decorators", "", [*marks, *node.children[0].children])
        return attrs.evolve(node, children=[decorators, *node.children[1:]])
    return (
        attrs.evolve(node, children=[*node.children, Node("decorators", "", marks)])
        if marks
        else node
    )


def _declared(parameter: Node) -> set[str]:
    """The names in Go's ``a, b int``."""
    return {name for part in parameter.children[:-1] for name in part.names}


def _single(node: Node) -> Node:
    return node.children[0] if node.kind == "expression_list" and not node.children[1:] else node


def _inside(quoted: Parsed | None) -> str:
    return text_of(quoted)[1:-1]


def _types(parsed: Parsed) -> set[str]:
    return {child.type for child in parsed.children}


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
