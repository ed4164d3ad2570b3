"""Python's calls that still pass an argument under a name which the function has lost."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from donegate._code.change.loose_ends.gone import Gone
from donegate._code.change.loose_ends.project import Names, Project, module_of
from donegate._code.change.tested.functions import change_of
from donegate._code.syntax.nodes import Node, Tree
from donegate._code.syntax.words import variables_of

_CONSTRUCTOR = ("function", "__init__")


def old_keywords(project: Project) -> Iterator[tuple[Gone, str]]:
    """Each with its place."""
    change, lost = project.context.once(change_of), dict[tuple[str, str], set[str]]()
    for path in (p for p in change.originals if p.endswith(".py") and p in change.sources):
        then, now = _keywords(change.originals[path]), _keywords(change.sources[path])
        lost |= {(path, name): gone for name in now if (gone := then.get(name, set()) - now[name])}
    holders = project.holders(function for _, function in lost)
    for (path, function), keywords in lost.items():
        for names in filter(None, map(project.names, holders[function])):
            for call in names.tree.root.find("call"):
                if _is_call_of(call.children[0], function, path, names, project):
                    place = f"{names.tree.path}:{names.tree.line(call.start)}"
                    given = (part.text for part in call.children if part.kind == "keyword")
                    for keyword in sorted(keywords.intersection(given)):
                        yield Gone(f"{function}({keyword}=)", path, call), place


def _keywords(tree: Tree) -> dict[str, set[str]]:
    """What each function and class takes, if that is certain: a decorator or ``**`` may add any."""
    found = {}
    for node in (node for node in tree.root.children if node.kind in ("function", "class")):
        marks, bases, body = node.children
        if "dataclass" in marks.words and not bases.children:
            found[node.text] = {name for field in body.children for name in field.binds}
        constructors = (part for part in body.children if (part.kind, part.text) == _CONSTRUCTOR)
        for function in [node] if node.kind == "function" else constructors:
            decorators, parameters = function.children[:2]
            if not decorators.names and all(part.text != "**" for part in parameters.children):
                found[node.text] = variables_of(parameters)
            else:
                found.pop(node.text, None)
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
