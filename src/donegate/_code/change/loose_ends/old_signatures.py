"""Python's calls that fitted a function's signature, and no longer do."""

from __future__ import annotations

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
        own, lost = project.names(path), old.parameters.keys() - new.parameters.keys()
        if not own or function in own.ambiguous:  # such as after `f = with_database(f)`
            continue
        for names in filter(None, map(project.names, holders[function])):
            for call in names.calls.get(function, ()):
                # A call that was half brought up to date fits neither signature.
                is_old = _fits(call, old) or any(
                    part.kind == "keyword" and part.text in lost for part in call.children
                )
                if is_old and not _fits(call, new) and _leads_to(path, call, names, project):
                    gone = Gone(f"The old signature of {function}", path, call)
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
    """What each function and class takes, if that is certain."""
    found = {}
    for node in (node for node in tree.root.children if node.kind in ("function", "class")):
        with suppress(ValueError):  # such as a parameter that stands twice
            taken = _of_function(node) if node.kind == "function" else _of_class(node)
            if taken is not None:
                found[node.text] = Signature(taken)
    return found


def _of_function(function: Node) -> list[Parameter] | None:
    """None if a decorator may change them."""
    marks, parameters, _ = function.children
    return None if marks.names else _parameters(parameters)


def _of_class(node: Node) -> list[Parameter] | None:
    marks, bases, body = node.children
    if marks.words - {"dataclass", "dataclasses"} or bases.find("keyword"):
        return None  # a decorator or a metaclass may give arguments of its own
    if constructors := [part for part in body.children if (part.kind, part.text) == _CONSTRUCTOR]:
        taken = _of_function(constructors[-1])
        return taken[1:] if taken and taken[0].kind < Parameter.VAR_POSITIONAL else None
    if "dataclass" in marks.words and not bases.children:  # whose fields may all have defaults
        fields = dict.fromkeys(name for field in body.children for name in field.binds)
        return [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in fields]
    return None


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


def _leads_to(path: str, call: Node, names: Names, project: Project) -> bool:
    """Whether its own file, or an import, ties the callee to that function in ``path``."""
    callee = call.children[0]
    first, *rest = callee.chain or [""]
    if first in names.ambiguous:
        return False
    if first not in names.imports:
        return callee.kind == "name" and names.tree.path == path
    origin = [word for part in names.imports[first].children for word in part.text.split("/")]
    *module, name = (*filter(None, origin), *rest)
    named = tuple(module)
    if name != callee.word or not named or names.tree.path == path:
        return False
    fitting = [module for module in project.modules if module[-len(named) :] == named]
    return fitting == [module_of(path)] and not project.may_be_a_library(path, named)
