"""JavaScript's imports of a file that is gone, and of a name that it no longer exports."""

from __future__ import annotations

import re
from collections.abc import Iterator

from donegate._code.change.loose_ends.gone import Gone
from donegate._code.change.loose_ends.project import Project, module_of
from donegate._code.change.tested.functions import change_of
from donegate._code.syntax.nodes import Tree
from donegate._code.syntax.parsing import language_of

_EXPORTED = (  # it captures a name, or "" for the default
    r"(?m)^export +(?:async +|abstract +)?"
    r"(?:default\b|(?:function\*?|class|const|let|var|enum|interface|type) +([\w$]+))"
)
_WHOLE_FILE = ("", "import_clause", "namespace_import")


def old_imports(project: Project) -> Iterator[tuple[Gone, str]]:
    """Each with its place. A named import from a deleted file is found as an old name."""
    originals = project.context.once(change_of).originals
    scripts = (path for path in originals if language_of(path) in ("javascript", "typescript"))
    losses = {path: lost for path in scripts if (lost := _lost(project, originals[path]))}
    words = {path: re.split(r"\W", "/".join(module_of(path)))[-1] for path in losses}
    holders = project.holders(words.values())
    for path, lost in losses.items():
        for names in filter(None, map(project.names, holders[words[path]])):
            for node in names.tree.root.find("import", "require"):
                source, name = [part.text for part in node.children[:2]] or [node.text, ""]
                is_meant = name in lost and _leads_to(source, module_of(path), names.tree.path)
                if is_meant and id(node) not in names.tried:
                    place = f"{names.tree.path}:{names.tree.line(node.start)}"
                    yield Gone(lost[name], path, node), place


def _lost(project: Project, old: Tree) -> dict[str, str]:
    """What to call each loss, by the name that an import of it has in the tree."""
    module, new = module_of(old.path), project.text(old.path)
    if old.path not in project.files:
        is_replaced = module in project.modules or any(
            f"{'/'.join(module)}.{suffix}" in project.files for suffix in ("json", "vue", "svelte")
        )
        return {} if is_replaced else dict.fromkeys(_WHOLE_FILE, "The module")
    if len(re.findall(r"\bexports?\b", new)) != len(re.findall(_EXPORTED, new)):
        return {}  # it has another form of export too
    then, now = (set(re.findall(_EXPORTED, text)) for text in (old.code, new))
    # One that is no longer defined is found as an old name.
    lost = {n: f"The export of {n}" for n in then - now if n and project.has(old.path, n)}
    return lost | ({"import_clause": "The default export"} if "" in then - now else {})


def _leads_to(source: str, module: tuple[str, ...], importer: str) -> bool:
    """The tree has a relative path from the workspace's top. An alias is the importer's src/."""
    start, *rest = re.sub(r"\.[cm]?[jt]sx?$", "", source).split("/")
    if start in ("@", "~"):
        above = f"/{importer}".rpartition("/src/")[0].split("/")[1:]
        return (*above, "src", *rest) == module
    return start == "" and tuple(rest) == module
