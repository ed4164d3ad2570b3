"""Reading Python that is newer than donegate's own, with the interpreter that runs the tests."""

from __future__ import annotations

import ast
import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from donegate._common.errors import CannotVerify
from donegate._files.temporary import needing_room, temporary_folder

if TYPE_CHECKING:
    from donegate._gate.context import Context

# This runs in the project's interpreter. It only parses, and writes the tree as a flat list in
# which a node names its children by their index, so that no depth can overflow a stack.
_EXPORT = """
import ast, json, pathlib, sys

def export(value):
    if isinstance(value, list):
        return [export(item) for item in value]
    return index[value] if isinstance(value, ast.AST) else ast.unparse(ast.Constant(value))

def row(node):
    fields = {name: export(value) for name, value in ast.iter_fields(node)}
    return type(node).__name__, type(node).__base__.__name__, fields, {
        name: getattr(node, name, None) for name in node._attributes
    }

folder = pathlib.Path(sys.argv[1])
try:
    nodes = list(dict.fromkeys(ast.walk(ast.parse((folder / "source").read_bytes()))))
    index = {node: n for n, node in enumerate(nodes)}
    result = [row(node) for node in nodes]
except (SyntaxError, ValueError) as error:
    result = str(error)
(folder / "tree").write_text(json.dumps(result))
"""
_SECONDS = 60  # ample for the largest source file


def parse_there(context: Context, source: bytes) -> ast.Module | str:
    """The tree, or else the syntax error; "" if the tests run no other Python.

    Raises ``CannotVerify`` if that interpreter gives no answer.
    """
    answer: Any = ""
    for verifier in context.verifiers:
        baseline = context.baseline_of(verifier)
        pythons = baseline.get("pythons", ()) if isinstance(baseline, dict) else ()
        for python in pythons:
            if python != sys.executable or context.is_remote:
                answer = _ask(context, python, source, verifier.test_command.sandbox)
            if isinstance(answer, list):
                return cast("ast.Module", _tree_from(answer))
    return str(answer)


def _ask(context: Context, python: str, source: bytes, sandbox: Any) -> Any:
    with temporary_folder() as folder:
        with needing_room():
            (folder / "source").write_bytes(source)
        # -I and -S keep the project's modules, and the probe, out of that process.
        command = [python, "-I", "-S", "-c", _EXPORT, str(folder)]
        result = context.run(command, timeout=_SECONDS, sandbox=sandbox, writable=[folder])
        try:
            return json.loads((folder / "tree").read_bytes())
        except (OSError, ValueError) as error:
            raise CannotVerify(
                "source_not_read",
                f"{python} could not read a changed file: {result.output[-500:]}",
                "The operator must check that the tests' interpreter still starts.",
            ) from error


def _tree_from(rows: list[Any]) -> Any:
    classes = [_class_of(name, base, tuple(fields)) for name, base, fields, _ in rows]
    nodes = [kind.__new__(kind) for kind in classes]

    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return [restore(item) for item in value]
        return nodes[value] if isinstance(value, int) else ast.literal_eval(value)

    for node, (_, _, fields, place) in zip(nodes, rows, strict=True):
        vars(node).update({name: restore(value) for name, value in fields.items()}, **place)
    return nodes[0]


@cache
def _class_of(name: str, base: str, fields: tuple[str, ...]) -> Any:
    """A kind of node that our Python lacks is made up, so that it can be walked like any other."""
    return getattr(ast, name, None) or type(
        name, (getattr(ast, base, ast.AST),), {"_fields": fields}
    )
