"""The places that still use a name which is gone.

The same word may well name something else. So a place counts only if an import, or what stands
before the dot, ties it to the old definition.
"""

from __future__ import annotations

import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from io import TextIOBase
from pathlib import Path

import attrs

from donegate._code.change.loose_ends.gone import SELF, Gone, gone_names
from donegate._code.change.loose_ends.old_imports import old_imports
from donegate._code.change.loose_ends.old_signatures import old_signatures
from donegate._code.change.loose_ends.project import Names, Project, Use, is_distinctive, module_of
from donegate._code.change.loose_ends.routes import TEMPLATE_COMMENT, old_routes, old_templates
from donegate._code.layout import Role
from donegate._code.syntax.parsing import language_of

# Projects define these for old versions of their language, and drop them later.
_BUILT_IN = {*dir(builtins), *"clear fetch structuredClone queueMicrotask URL Event Result".split()}
_COMMON = {  # methods that anybody's objects have
    *(name for kind in (dict, list, set, str, TextIOBase, Path) for name in dir(kind)),
    *"run send save load delete start stop connect execute commit post put has push size length "
    "info debug error json text id".split(),
}
_ROUTES = {"route", "get", "post", "put", "patch", "delete"}  # the decorators of a view
_OWN_IMPORTS = ("", "@", "~")  # how JavaScript's paths to the project's own files start
_TEMPLATE = r"\.(?:html?|jinja2?|j2|g?o?tmpl|gohtml|tpl|ejs|hbs|njk|mako)$|(?:^|/)templates/"
_EXPRESSION = r"\{\{[^{}]*\}\}|\{%[^%]*%\}|<%[^%]*%>|\bon[a-z]+=\"[^\"]*\""
_SHORTEST_HINT = 4  # letters of a class's name with which a variable may be taken for one of it

Places = dict[Gone, list[str]]


def still_used(project: Project) -> tuple[Places, Places]:
    """The places that are sure to mean the old name, and those that merely may."""
    names = list(gone_names(project))
    holders = project.holders(word for g in names for word in (g.name, *module_of(g.path)[-1:]))
    certain: Places = defaultdict(list)
    doubtful: Places = defaultdict(list)
    for gone in names:
        for path, line, is_certain in dict.fromkeys(_Search(gone, holders, project).places()):
            (certain if is_certain else doubtful)[gone].append(f"{path}:{line}")
    for gone, place in old_routes(project):
        (certain if gone.is_renamed else doubtful)[gone].append(place)
    for gone, place in old_templates(project):
        doubtful[gone].append(place)
    for gone, place in (*old_imports(project), *old_signatures(project)):
        certain[gone].append(place)
    return certain, doubtful


@attrs.frozen(slots=False)
class _Search:
    gone: Gone
    holders: dict[str, list[str]]
    project: Project

    def places(self) -> Iterator[tuple[str, int, bool]]:
        """Each is a path, a line, and whether it is sure to mean the old name."""
        yield from self._in_code()
        gone = self.gone
        for path in self.holders[gone.name]:
            if language_of(path):
                yield from ((path, *found) for found in self._as_endpoint(path))
            elif re.search(_TEMPLATE, path):
                yield from ((path, *found) for found in self._in_template(path))
            elif gone.path.endswith(".py") and not gone.owner:
                yield from ((path, line, True) for line in self._as_entry_point(path))

    def _in_code(self) -> Iterator[tuple[str, int, bool]]:
        gone, files = self.gone, self.holders[self.gone.name]
        if gone.owner:
            paths, means_it = [] if self._is_taken else self._sources, self._is_on_an_instance
        elif gone.path.endswith(".py"):
            # A file that imports it names its module too, or lies beside it.
            module, folder = module_of(gone.path), gone.path.rpartition("/")[0]
            near = {gone.path, *(self.holders[module[-1]] if module else ())}
            paths = [path for path in files if path in near or path.startswith(f"{folder}/")]
            means_it = self._in_python
        else:
            paths, means_it = files, self._elsewhere
        is_rare = gone.owner and is_distinctive(gone.name) and gone.name not in _COMMON
        for names, use in self._uses(paths):
            if means_it(use, names):
                yield names.tree.path, use.line, not (gone.owner and self._is_quoted)
            elif self._is_a_setting(use) or (is_rare and self._is_on_a_stranger(use)):
                yield names.tree.path, use.line, False

    def _is_on_a_stranger(self, use: Use) -> bool:
        return use.owner not in ("", *SELF) and not (use.module or self._is_declared)

    def _is_a_setting(self, use: Use) -> bool:
        """Django hands on the names of a module of settings, and has defaults for its own."""
        is_djangos = use.module == ("django", "conf", "settings") and "settings" in self.gone.path
        return is_djangos and not self._is_taken

    def _as_endpoint(self, path: str) -> Iterator[tuple[int, bool]]:
        """As a view's name stands in Flask's ``url_for("blog.index")``, after its blueprint's."""
        gone = self.gone
        marks = gone.node.children[0].words if gone.node.kind == "function" else set()
        names = self.project.names(path) if marks & _ROUTES and path.endswith(".py") else None
        if not names or gone.owner or self._is_an_endpoint:
            return
        for call in names.calls.get("url_for", ()):
            for given in (part for part in call.children[1:2] if part.kind == "string"):
                blueprint, _, view = given.text.rpartition(".")
                if view == gone.name:
                    is_its_own = blueprint in ("", *module_of(gone.path)) or re.search(
                        rf"Blueprint\(\s*.{re.escape(blueprint)}\b", self.project.text(gone.path)
                    )
                    yield names.tree.line(call.start), bool(is_its_own)

    @cached_property
    def _is_an_endpoint(self) -> bool:
        """Whether a view may have this name now: as its own, or given to it in a string."""
        name = re.escape(self.gone.name)
        gives_it = rf"""\bdef {name}\(|(?<!url_for\()['"]{name}['"]"""
        return any(
            re.search(gives_it, self.project.text(p))
            for p in self.holders[self.gone.name]
            if p.endswith(".py")
        )

    def _as_entry_point(self, path: str) -> Iterator[int]:
        """As ``shop.cli:main`` stands in a manifest, a Procfile or a Dockerfile."""
        module, text = module_of(self.gone.path), self.project.text(path)
        for found in re.finditer(rf"""(?<=['" ])([\w.]+):{self.gone.name}\b""", text):
            named = tuple(found[1].split("."))
            if module[-len(named) :] == named and self._is_from_its_module(named):
                yield text.count("\n", 0, found.start()) + 1

    def _uses(self, paths: Iterable[str]) -> Iterator[tuple[Names, Use]]:
        family = language_of(self.gone.path).replace("type", "java")
        for path in (p for p in paths if language_of(p).replace("type", "java") == family):
            if names := self.project.names(path):
                yield from ((names, use) for use in names.uses[self.gone.name])

    @cached_property
    def _sources(self) -> list[str]:
        """Not migrations, say, which know a class as it once was."""
        return self.project.layout.having(Role.SOURCE, among=self.holders[self.gone.name])

    @cached_property
    def _read(self) -> list[Names]:
        return list(filter(None, map(self.project.names, self._sources)))

    @cached_property
    def _is_declared(self) -> bool:
        """Whether anything in the project has this name now. A string or keyword may give it."""
        return self._is_quoted or any(self.gone.name in names.bound for names in self._read)

    @cached_property
    def _is_quoted(self) -> bool:
        return any(self.gone.name in names.quoted for names in self._read)

    @cached_property
    def _is_taken(self) -> bool:
        """As ``_is_declared``. But after a plain rename, a string may be one more old use.

        Nor does a parameter or a function's variable then take the place of a Python member.
        """
        if not self.gone.is_renamed:
            return self._is_declared
        is_python = self.gone.path.endswith(".py")
        return any(self.gone.name in (n.attributes if is_python else n.bound) for n in self._read)

    def _is_bare(self, use: Use, names: Names) -> bool:
        """Whether it stands by itself in the module that lost it."""
        is_alone = not (use.owner or use.is_import or use.name in _BUILT_IN)
        return is_alone and module_of(names.tree.path) == module_of(self.gone.path)

    def _is_from_its_module(self, named: tuple[str, ...]) -> bool:
        """Whether an import of ``named``, a module's path or the end of it, finds no such name."""

        def fits(path: str) -> bool:
            return bool(named) and module_of(path)[-len(named) :] == named

        name, namesakes = self.gone.name, filter(fits, self.holders[self.gone.name])
        return fits(self.gone.path) and not any(self.project.has(p, name) for p in namesakes)

    def _in_python(self, use: Use, names: Names) -> bool:
        if not self._is_from_its_module(use.module):
            return self._is_bare(use, names)
        return not self.project.may_be_a_library(self.gone.path, use.module)

    def _elsewhere(self, use: Use, names: Names) -> bool:
        if self._is_bare(use, names):
            return self.gone.node.kind != "assign" and not self._is_declared
        if self.gone.path.endswith((".go", ".rs")):
            return self._is_from_its_package(use, names) and not self._is_declared
        start, *rest = (re.sub(r"\.[cm]?[jt]sx?$", "", part) for part in use.module or ["?"])
        if start not in _OWN_IMPORTS:
            return False
        if start == "" and tuple(filter(None, rest)) == module_of(self.gone.path):
            return True
        # An alias for a folder, or an index that passes on all that its files export.
        return use.is_import and not self._is_declared

    def _is_from_its_package(self, use: Use, names: Names) -> bool:
        """For the Go and Rust that the tests do not compile, such as examples."""
        manifest = self.project.manifest(self.gone.path, "go.mod", "Cargo.toml")[1]
        named = re.findall(r'(?m)^(?:module +|name *= *")([^\s"]+)', manifest)
        own = tuple(f"{name}/".replace("-", "_") for name in ("crate", "super", *named[:1]))
        path = "/".join([*(use.module or [use.owner]), ""]).replace("-", "_")
        return path.startswith(own) and (
            use.is_import or not use.module or use.owner in names.imports
        )

    def _is_on_an_instance(self, use: Use, names: Names) -> bool:
        gone, tree = self.gone, names.tree
        assert gone.owner
        if not use.owner:
            return False
        if use.owner in SELF:
            first, last = tree.line(gone.owner.start), tree.line(gone.owner.end)
            may_be_inherited = gone.has_bases and not gone.is_renamed
            return tree.path == gone.path and first <= use.line <= last and not may_be_inherited
        given = re.findall(
            rf"\b{re.escape(use.owner)}\s*(?::?=|:)[ \t]*(\S.*)", self.project.text(tree.path)
        )
        is_one = [
            re.match(rf"(?:new |['\"&])?(?:\w+\.)*{gone.owner.text}\b", value) for value in given
        ]
        if gone.name in _COMMON:  # a `cache` may be a dictionary
            return use.owner == gone.owner.text or (bool(is_one) and all(is_one))
        is_likely = is_distinctive(gone.name) or gone.is_renamed or gone.owner.text in names.uses
        return any(is_one) or (is_likely and self._is_named_for_it(use.owner))

    def _is_named_for_it(self, variable: str) -> bool:
        assert self.gone.owner
        word, kind = (name.replace("_", "").lower() for name in (variable, self.gone.owner.text))
        return word.endswith(kind) or (len(word) >= _SHORTEST_HINT and kind.startswith(word))

    def _in_template(self, path: str) -> Iterator[tuple[int, bool]]:
        gone, text, name = self.gone, self.project.text(path), re.escape(self.gone.name)
        if gone.owner:
            pattern = rf"(\w*)\.{name}\b"
        elif gone.node.kind != "function" or re.search(rf"\b{name}\s*=|function {name}\b", text):
            return
        elif gone.path.endswith(".py") and gone.node.children[0].children:
            # Its decorator may have made it a filter, a tag, a global or a route.
            pattern = (
                rf"""(?:\|\s*|\{{%\s*|url_for\(['"][\w.]*\b){name}\b(?!\.)|(?<![\w.]){name}\("""
            )
        elif language_of(gone.path) == "javascript":
            pattern = rf"^on\w+=.*(?<![\w.]){name}\("
        else:
            return
        for part in re.finditer(f"{TEMPLATE_COMMENT}|(?P<code>{_EXPRESSION})", text):
            for found in re.finditer(pattern, part["code"] or ""):
                is_tied = bool(gone.owner) and self._is_named_for_it(found[1])
                is_meant = not gone.owner or is_tied or is_distinctive(gone.name)
                if is_meant and not self._is_taken:
                    is_certain = not (self._is_quoted if is_tied else self._is_declared)
                    yield text.count("\n", 0, part.start()) + 1, is_certain
