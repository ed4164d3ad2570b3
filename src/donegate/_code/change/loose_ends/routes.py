"""Django's routes, and templates, that lost the names by which strings refer to them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from donegate._code.change.loose_ends.gone import Gone
from donegate._code.change.loose_ends.project import Project
from donegate._code.change.tested.functions import Change, change_of
from donegate._code.syntax.nodes import Node, Tree

_LOOKS_UP = r"""(?:\{%\s*url\s+|\b(?:reverse|reverse_lazy|redirect)\(\s*)['"]"""
TEMPLATE_COMMENT = r"\{#.*?#\}|\{% *comment(?s:.{0,9999}?)endcomment *%\}"


def old_routes(project: Project) -> Iterator[tuple[Gone, str]]:
    """Each with a place that uses it. Unless it was renamed, a library may now provide it."""
    lost = list(_lost(project.context.once(change_of)))
    words = {gone: max(re.split(r"\W", gone.name), key=len) for gone, _ in lost}
    holders = project.holders(words.values())
    for gone, namespace in lost:
        texts = {path: project.text(path) for path in holders[words[gone]]}
        yield from ((gone, place) for place in _places(texts, gone.name, namespace))


def old_templates(project: Project) -> Iterator[tuple[Gone, str]]:
    """Each with a place that names it. A library may have one of that name too."""
    deleted = {path: _template_name(path) for path in project.context.changes.deleted}
    left = set(map(_template_name, project.files)) if any(deleted.values()) else set()
    lost = {path: name for path, name in deleted.items() if name and name not in left}
    words = {path: max(re.split(r"\W", name), key=len) for path, name in lost.items()}
    holders = project.holders(words.values())
    for path, name in lost.items():
        for user in holders[words[path]]:
            text = project.text(user)
            for found in re.finditer(rf"""['"]{re.escape(name)}['"]""", text):
                line = text.count("\n", 0, found.start()) + 1
                yield Gone(name, path, Node("string", name)), f"{user}:{line}"


def _template_name(path: str) -> str:
    return "".join(re.findall(r"(?:^|/)templates/(.+)", path))


def _lost(change: Change) -> Iterator[tuple[Gone, str]]:
    for path, tree in change.originals.items():
        if not path.endswith(".py"):
            continue
        now = _routes(change.sources[path]) if path in change.sources else {}
        addresses = {call.children[1] for call in now.values()}
        space = re.search(r"""(?m)^app_name *= *['"]([\w-]+)""", tree.code)
        for name, call in _routes(tree).items():
            if name not in now:
                gone = Gone(name, path, call, is_renamed=call.children[1] in addresses)
                yield gone, f"{space[1]}:" if space else ""


def _routes(tree: Tree) -> dict[str, Node]:
    return {
        part.children[0].text: call
        for call in tree.root.find("call")
        if call.children[0].word in ("path", "re_path")
        for part in call.children[2:]
        if (part.kind, part.text) == ("keyword", "name") and part.children[0].kind == "string"
    }


def _places(texts: dict[str, str], name: str, namespace: str) -> Iterator[str]:
    declares = rf"""\bname *= *['"]{re.escape(name)}['"]"""
    if not any(re.search(declares, texts[path]) for path in texts if path.endswith(".py")):
        uses = rf"""{TEMPLATE_COMMENT}|(?m:^ *#.*)|({_LOOKS_UP}{re.escape(namespace + name)}['"])"""
        for path, text in texts.items():
            starts = (found.start() for found in re.finditer(uses, text) if found[1])
            lines = (text.count("\n", 0, start) + 1 for start in starts)
            yield from (f"{path}:{line}" for line in lines)
