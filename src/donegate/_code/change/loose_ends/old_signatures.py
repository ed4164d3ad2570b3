"""Python's calls that fitted a function's signature, and no longer do."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from inspect import Parameter, Signature

from donegate._code.change.loose_ends.gone import Gone
from donegate._code.change.loose_ends.project import Names, Project, module_of
from donegate._code.change.tested.functions import change_of
from donegate._code.syntax.nodes import Node, Tree

_CONSTRUCTOR = ("function", "__init__")


def old_signatures(project: Project) -> Iterator[tuple[Gone, str]]:
    """Each with the place of a call."""
    change = project.context.once(change_of)
    changed: dict[tuple[str, str], tuple[Signature, Signature]] = {}
    for path in (p for p in change.originals if p.endswith(".py") and p in change.sources):
        then, now = _signatures(change.originals[path]), _signatures(change.sources[path])
        changed |= {(path, n): (then[n], now[n]) for n in now if then.get(n, now[n]) != now[n]}
    holders = project.holders(function for _, function in changed)
    for (path, function), (old, new) in changed.items():
        for names in filter(None, map(project.names, holders[function])):
            for call in names.tree.root.find("call"):
                is_meant = _is_call_of(call.children[0], function, path, names, project)
                if is_meant and _fits(call, old) and not _fits(call, new):
                    gone = Gone(f"{function}({', '.join(old.parameters)})", path, call)
                    yield gone, f"{names.tree.path}:{names.tree.line(call.start)}"


def _fits(call: Node, signature: Signature) -> bool:
    """A ``*`` or ``**`` in the call may give whatever is missing."""
    given = call.children[1:]
    named = {part.text: part for part in given if part.kind == "keyword" and part.text}
    placed = [part for part in given if part.kind not in ("keyword", "spread")]
    is_whole = len(named) + len(placed) == len(given)
    try:
        (signature.bind if is_whole else signature.bind_partial)(*placed, **named)
    except TypeError:
        return False
    return True


def _signatures(tree: Tree) -> dict[str, Signature]:
    """What each function and class takes, if that is certain: a decorator may change it."""
    found = {}
    for node in (node for node in tree.root.children if node.kind in ("function", "class")):
        marks, bases, body = node.children
        if "dataclass" in marks.words and not bases.children:  # whose fields may all have defaults
            fields = dict.fromkeys(name for field in body.children for name in field.binds)
            kind = Parameter.POSITIONAL_OR_KEYWORD
            found[node.text] = Signature([Parameter(name, kind, default=None) for name in fields])
        constructors = (part for part in body.children if (part.kind, part.text) == _CONSTRUCTOR)
        for function in [node] if node.kind == "function" else constructors:
            found.pop(node.text, None)
            if not function.children[0].names:
                with suppress(ValueError):  # such as a parameter that stands twice
                    taken = _parameters(function.children[1])
                    found[node.text] = Signature(taken if function is node else taken[1:])
    return found


def _parameters(written: Node) -> list[Parameter]:
    found: list[Parameter] = []
    is_named = False  # whether a `*` came before
    for part in written.children:
        match part:
            case Node("token", "/"):
                found = [each.replace(kind=Parameter.POSITIONAL_ONLY) for each in found]
            case Node("spread", stars, [name]):
                kind = Parameter.VAR_POSITIONAL if stars == "*" else Parameter.VAR_KEYWORD
                found.append(Parameter(name.text, kind))
            case Node("default", _, [name, _]) | (Node("name") as name):
                how = Parameter.KEYWORD_ONLY if is_named else Parameter.POSITIONAL_OR_KEYWORD
                default = None if part.kind == "default" else Parameter.empty
                found.append(Parameter(name.text, how, default=default))
        is_named |= part.text == "*"
    return found


def _is_call_of(callee: Node, function: str, path: str, names: Names, project: Project) -> bool:
    """Whether its own file, or an import, ties the callee to that function."""
    first = "".join(callee.chain[:1])
    if callee.word != function:
        return False
    if first not in names.imports:
        return callee.kind == "name" and names.tree.path == path
    origin = [word for part in names.imports[first].children for word in part.text.split("/")]
    named = (*filter(None, origin), *callee.chain[1:])[:-1]
    if first in names.bound or not named or named[0] in sys.stdlib_module_names:
        return False
    fitting = [module for module in project.modules if module[-len(named) :] == named]
    return fitting == [module_of(path)]
