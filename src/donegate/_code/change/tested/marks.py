"""Editing functions so that they tell when they run, and so that they give a wrong result.

An edit only adds text at the start of a function, and must compile wherever the original does.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
from blake3 import blake3

from donegate._code.syntax.definitions import FUNCTION_NODES, Function, Source
from donegate._code.syntax.parsing import language_of, text_of

WRITTEN = ".reached-"  # in the name of the file that a Python process leaves if it has no probe
_PYTHON_MARK = (
    "__donegate_reached__['{0}'] if hasattr(__import__('builtins'), '__donegate_reached__') "
    f"else open(__file__ + '{WRITTEN}{{0}}', 'w').close()"
)
# Object(...) has the type `any`, so TypeScript accepts all of this.
_NODE_MARK = "globalThis.Object(globalThis).process?.__donegate?.('{0}')"
_GO_IMPORTS = '; import (donegateOS "os"; donegateSync "sync")'
_GO_MARK = """
var donegateOnce{0} donegateSync.Once
func donegate{0}() {{ donegateOnce{0}.Do(func() {{
    settings := donegateOS.Getenv("_DONEGATE_SETTINGS")
    if settings == "" {{ return }}
    log, _ := donegateOS.OpenFile(settings+".reached"+donegateOS.Getenv("_DONEGATE_REACH"),
        donegateOS.O_WRONLY|donegateOS.O_APPEND|donegateOS.O_CREATE, 0600)
    log.WriteString("{0}\\n")
    log.Close()
}}) }}
"""
_GO_VALUES = {  # by type: nothing, and something
    "bool": ("false", "true"),
    "string": ('""', '"?"'),
    "error": ("nil", "donegateOS.ErrInvalid"),
    r"u?int\d*|float\d+|byte|rune|any|interface\{\}": ("*new({0})", "1"),
    r"\[\].*": ("nil", "make({0}, 1)"),
    r"\*.*": ("nil", "new({1})"),
    ".*": ("*new({0})", "*new({0})"),
}
# An assertion that asks only whether there is a result, or of which type it is.
_ASKS_LITTLE = (
    r"(?i)is_?\s?not_?\s?none|!= None|is_?instance|instanceof|typeof|isArray|toBeDefined"
    r"|\.exist\b|\.be\.an?\(|not.*(?:undefined|null)|!==? (?:undefined|null)"
)
# One that asks only whether the result is empty. That says all, if the result is a yes or no.
_ASKS_FOR_ANY = (
    r"""^\s*assert [\w.]+(?:\(.*\))?(?:, f?['"].*)?$|(?:assert(?:True|\.ok)?|Truthy|NotEmpty)\("""
    r"""|>=? 0(?![.\d])|(?:len\(.*\)|length) (?:>= 1|[!=]==? 0)\b|Greater.*\b0\)"""
    r"""|[!=]==? (?:""|'')"""
)
_FULL_VALUES = {  # by the shape of a function's results: two that are not empty
    "str string JoinedStr template_string join strip trim replace format": ('"?"', '"??"'),
    "list List ListComp array Array sorted split map": ("[0]", "[99, 0]"),
    "dict Dict DictComp object Record": ("{0: 0}", "{0: 0, 1: 0}"),
    "float Div": ("0.01", "99.0"),
    "int number sum len round Add Sub Mult FloorDiv + - * /": ("1", "99"),
}
_VALUES = {  # by a type that such an assertion names: nothing, and something
    "str|string": ('""', '"?"'),
    "list|Array|array|isArray": ("[]", "[0]"),
    "dict|object": ("{}", "{0: 0}"),
    "float": ("0.0", "1.0"),
    "bool|boolean": ("1 < 0", "0 < 1"),  # the same in Python and JavaScript
    "": ("0", "1"),
}


@attrs.frozen
class Fault:
    """The function returns ``value`` at once. Without one, it returns as an empty function does."""

    value: str = ""

    def __str__(self) -> str:
        shown = {"1 < 0": "false", "0 < 1": "true"}.get(self.value, self.value)
        return f"returns {shown}" if shown else "does nothing"


def key_of(function: Function) -> str:
    """The name under which a probe reports that the function ran."""
    return blake3(ascii([function.path, function.name, function.line]).encode()).hexdigest(6)


def faults_for(function: Function, tests: Iterable[Function]) -> list[Fault]:
    """The second is for tests that expect nothing, such as ``assert not is_late(order)``.

    ``tests`` are the new ones that name the function. If they would notice the mere lack of a
    result, as ``is not None`` and ``len(result) > 0`` do, it must give a wrong one of its type.
    """
    results = _results(function)
    lines = [line for test in tests for line in test.text.split("\n")]
    asks_for_any = any(re.search(_ASKS_FOR_ANY, line) for line in lines)
    if not results:
        return [Fault()]
    if function.language == "go":
        can_make_up = any(len({*_go_values(kind)}) > 1 for kind in results)
        faults = [Fault(), Fault("a made-up value")][: 1 + can_make_up]
        return faults[asks_for_any and results == ["string"] :]
    for shapes, pair in _FULL_VALUES.items():
        if asks_for_any and set(results) <= set(shapes.split()):
            return [*map(Fault, pair)]
    asked = [line for line in lines if re.search(_ASKS_LITTLE, line)]
    if not asked or "yield" in results:
        return [Fault(), Fault("0 < 1")]
    pair = next(v for kind, v in _VALUES.items() if re.search(rf"\b(?:{kind})\b", " ".join(asked)))
    return [*map(Fault, pair)]


def watch_list(functions: Iterable[Function], sources: Mapping[str, Source]) -> dict[str, Any]:
    """The probes' ``reach`` setting, with which they see these functions run in the workspace."""
    watched: dict[str, Any] = {}
    for path, group in _by_file(dict.fromkeys(functions)).items():
        if language_of(path) == "python":  # which line starts a function depends on the version
            starts = ((node, f) for f in group for node in (f.node, *f.node.decorator_list))
            watched[path] = [[node.lineno, key_of(function)] for node, function in starts]
        else:
            watched[path] = [sources[path].text, _edited(sources[path], group)]
    return watched


def edited_files(
    faults: Mapping[Function, Fault | None], sources: Mapping[str, Source]
) -> dict[str, str]:
    """The files in which these functions are marked, and broken if they have a fault."""
    return {path: _edited(sources[path], group) for path, group in _by_file(faults).items()}


def _by_file(faults: Mapping[Function, Fault | None]) -> dict[str, dict[Function, Fault | None]]:
    files: dict[str, dict[Function, Fault | None]] = {}
    for function, fault in faults.items():
        files.setdefault(function.path, {})[function] = fault
    return files


def _edited(source: Source, faults: Mapping[Function, Fault | None]) -> str:
    data, language = source.text.encode(errors="replace"), next(iter(faults)).language
    edit = {"python": _python, "go": _go}.get(language, _node)
    insertions = [one for function, fault in faults.items() for one in edit(function, fault, data)]
    if language == "go":
        package = next(node for node in source.root.children if node.type == "package_clause")
        marks = "".join(map(_GO_MARK.format, sorted({*map(key_of, faults)})))
        insertions += [(package.end_byte, _GO_IMPORTS), (len(data), marks)]
    for offset, text in sorted(insertions, reverse=True):
        data = data[:offset] + text.encode() + data[offset:]
    coding = r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+"  # the copy is written in UTF-8
    return re.sub(coding, r"\1utf-8", data.decode()) if language == "python" else data.decode()


def _python(function: Function, fault: Fault | None, data: bytes) -> Iterator[tuple[int, str]]:
    body, statements = function.node.body, [_PYTHON_MARK.format(key_of(function))]
    if fault and fault.value:
        statements.append(("yield " if "yield" in _results(function) else "return ") + fault.value)
    statements += ["return"] * bool(fault)
    first = body[len(body) > 1 and ast.get_docstring(function.node) is not None]
    decorators = getattr(first, "decorator_list", [])
    lines = data.split(b"\n")[: (decorators or [first])[0].lineno]
    indent = lines[-1][: first.col_offset].decode()
    offset = sum(len(line) + 1 for line in lines[:-1]) + first.col_offset
    yield offset, "; ".join(statements) + ("; " if indent.strip() else "\n" + indent)


def _node(function: Function, fault: Fault | None, data: bytes) -> Iterator[tuple[int, str]]:
    body, mark = function.node.child_by_field_name("body"), _NODE_MARK.format(key_of(function))
    value = f"Object([{fault.value if fault else ''}])[0]"
    if body.type != "statement_block":
        yield body.start_byte, f"({mark}, " + (f"Object(1) ? {value} : " if fault else "")
        yield body.end_byte, ")"
        return
    offset, results = body.start_byte + 1, _results(function)
    for statement in (node for node in body.named_children if node.type != "comment"):
        if statement.type != "expression_statement" or statement.children[0].type != "string":
            break
        offset = statement.end_byte  # after "use strict" and the like
    text = ";" * (offset > body.start_byte + 1) + f"/* istanbul ignore next -- @preserve */{mark};"
    if fault and fault.value and "yield" in results:
        text += f" yield {value};"
    yield offset, text + (f" if (Object(1)) return {value * bool(results)};" if fault else "")


def _go(function: Function, fault: Fault | None, data: bytes) -> Iterator[tuple[int, str]]:
    values = [_go_values(kind)[bool(fault and fault.value)] for kind in _results(function)]
    early = f" if true {{ return {', '.join(values)} }};" if fault else ""
    body = function.node.child_by_field_name("body")
    yield body.start_byte + 1, f" donegate{key_of(function)}();{early}"


def _go_values(kind: str) -> list[str]:
    pair = next(v for pattern, v in _GO_VALUES.items() if re.fullmatch(pattern, kind, re.S))
    return [value.format(kind, kind[1:]) for value in pair]


def _results(function: Function) -> list[str]:
    """In Go, the types of its results. Elsewhere "yield", and the shape of each that it returns."""
    node, found = function.node, []
    if function.language == "go":
        result = node.child_by_field_name("result")
        if result is None or result.type != "parameter_list":
            return [text_of(result)] if result else []
        for one in (child for child in result.named_children if child.type != "comment"):
            count = max(len(one.children_by_field_name("name")), 1)
            found += [text_of(one.child_by_field_name("type"))] * count
        return found
    if function.language == "python":
        waiting: list[Any] = list(node.body)
        while waiting:
            part = waiting.pop()
            if isinstance(part, ast.Yield | ast.YieldFrom):
                found.append("yield")
            elif isinstance(part, ast.Return) and part.value:
                found.append(_python_shape(part.value, node.returns))
            if not isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
                waiting += ast.iter_child_nodes(part)
        return found
    waiting = [node.child_by_field_name("body")]
    if waiting[0].type != "statement_block":
        return [_node_shape(waiting[0], node)]
    while waiting:
        part = waiting.pop()
        if part.type in ("return_statement", "yield_expression") and part.named_children:
            is_yield = part.type == "yield_expression"
            found.append("yield" if is_yield else _node_shape(part.named_children[0], node))
        if part.type not in FUNCTION_NODES:
            waiting += part.named_children
    return found


def _python_shape(value: ast.expr, declared: ast.expr | None) -> str:
    """The declared type, or else what makes the value: a call, an operator or a kind of literal."""
    match value:
        case _ if declared:
            return ast.unparse(declared).partition("[")[0]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
        case ast.Constant(constant):
            return type(constant).__name__
    return type(value.op if isinstance(value, ast.BinOp) else value).__name__


def _node_shape(value: Any, function: Any) -> str:
    if declared := text_of(function.child_by_field_name("return_type")).lstrip(": "):
        return "array" if declared.endswith("[]") else declared.partition("<")[0]
    maker = value.child_by_field_name("function") or value.child_by_field_name("operator")
    return text_of(maker).rpartition(".")[2] or value.type
