"""The names that a change took away: from a module, or from a class that is still there."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from donegate._code.change.loose_ends.project import Project, is_distinctive, module_of
from donegate._code.change.tested.functions import change_of
from donegate._code.syntax.nodes import Node

SELF = ("self", "cls", "this")
_OWN_SCOPE = ("function", "class", "type", "assign", "lambda", "import")


@attrs.frozen
class Gone:
    name: str
    path: str
    node: Node = attrs.field(eq=False)  # its definition, as it was
    owner: Node | None = None  # for a member its class, as it is now
    has_bases: bool = False  # from which the class may still inherit such a member
    is_renamed: bool = False

    def __str__(self) -> str:
        return f"{self.owner.text}.{self.name}" if self.owner else self.name


@attrs.frozen
class _Class:
    node: Node
    bases: set[str]
    members: dict[str, Node]


def gone_names(project: Project) -> Iterator[Gone]:
    change = project.context.once(change_of)
    for path, original in change.originals.items():
        old = original.root
        new = change.sources[path].root if path in change.sources else Node("block")
        yield from _from_module(path, _members(old), _members(new), project)
        yield from _from_classes(path, _classes(old), _classes(new))


def _from_module(
    path: str, old: dict[str, Node], new: dict[str, Node], project: Project
) -> Iterator[Gone]:
    module = module_of(path)
    for name in (name for name in old if name not in new and name.isidentifier()):
        # Python's imports can be imported in turn. Elsewhere a global may take an import's place.
        is_its_own = old[name].kind != "import" or path.endswith(".py")
        # The module may have become a package, or TypeScript.
        is_kept = (project.has(file, name) for file in project.modules.get(module, ()))
        is_submodule = path.endswith("__init__.py") and (*module, name) in project.modules
        if is_its_own and not is_submodule and not any(is_kept):
            yield Gone(name, path, old[name])


def _from_classes(path: str, old: dict[str, _Class], new: dict[str, _Class]) -> Iterator[Gone]:
    for was, now in ((old[name], new[name]) for name in old if name in new):
        if was.bases != now.bases or "__getattr__" in now.members:
            continue
        added = {node.children[1:] for name, node in now.members.items() if name not in was.members}
        for name in sorted(was.members.keys() - now.members.keys()):
            node = was.members[name]
            has_bases, is_renamed = bool(was.bases), node.children[1:] in added
            may_be_inherited = has_bases and not (is_renamed or is_distinctive(name))
            if not (may_be_inherited or "super" in node.names or name.startswith("__")):
                yield Gone(name, path, node, now.node, has_bases=has_bases, is_renamed=is_renamed)


def _members(scope: Node) -> dict[str, Node]:
    """What a module or class defines, outside its functions and inner classes."""
    found = {}
    for node in scope.walk(lambda node: node is scope or node.kind not in _OWN_SCOPE):
        if node.kind.endswith(("field_declaration", "field_definition")) and node.children:
            found[node.children[0].text] = node
        elif node is not scope:
            found |= dict.fromkeys(node.binds, node)
            found |= {place.text: node for place in node.alters if "exports" in place.chain}
    return found


def _classes(root: Node) -> dict[str, _Class]:
    top, found = _members(root), {}
    for name, node in top.items():
        if node.kind in ("class", "type"):
            heads = node.children[1:2] if node.kind == "class" else node.find("class_heritage")
            assigned = ((place, step) for step in node.find("assign") for place in step.alters)
            fields = {p.text: step for p, step in assigned if p.text and p.children[0].word in SELF}
            bases = {word for head in heads for word in head.words}
            found[name] = _Class(node, bases, fields | _members(node))
    for name, node in top.items():  # Go's methods stand outside their type
        owner, _, method = name.rpartition(".")
        if owner in found:
            found[owner].members[method] = node
    return found
