"""The project's files, and what each does with names."""

from __future__ import annotations

import posixpath
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property

import attrs

from donegate._code.change.texts import Texts, read_now
from donegate._code.layout import Role, layout_of
from donegate._code.syntax.nodes import Node, Tree
from donegate._code.syntax.parsing import Unreadable, language_of
from donegate._code.syntax.tree import read_tree
from donegate._code.syntax.words import variables_of
from donegate._gate.context import Context

# Frameworks and standard libraries call such methods, and their base classes have them already.
HOOK = re.compile(
    r"(?:get|set|clean|validate|resolve|do|visit|on|handle|form|has|perform|to|from|as|process"
    r"|component|should|ng|before|after|pre|post|save|Marshal|Unmarshal|Serve)(?:_|[A-Z]).*"
)
# Only under these is a name sure to be read. Elsewhere, as in a pattern, it may be bound.
_READS = frozenset(
    "call member index keyword operation unary jump decorators branch await raise pair list spread "
    "template assign parameters block loop items choice jsx_expression jsx_opening_element "
    "jsx_closing_element jsx_self_closing_element".split()
)
_WILDCARD = re.compile(  # signs that a module has names which it does not spell out
    r"(?m)^[ \t]*(?:from \S+ import|export|(?:pub )?use .*::) ?\*|^def __getattr__|globals\("
    r"|^Object\.assign\(|^module\.exports = (?:require|Object|new |\{[^}]*\.\.\.)"
)
_LOCK_FILE = r"[.-]lock(?:\.\w+)?$|go\.sum$"  # the names in these are other projects'
_WHOLE_MODULE = ("", "import_clause", "namespace_import")
_TO_WORDS = bytes(c if chr(c).isalnum() or c == ord("_") or c > 127 else 32 for c in range(256))


def is_distinctive(name: str) -> bool:
    """Whether a method's name is unlikely to be that of some library's method too."""
    return bool(re.search(r"[a-z\d](?:_[a-z]|[A-Z])", name)) and not HOOK.fullmatch(name)


def module_of(path: str) -> tuple[str, ...]:
    """The path by which imports know a file. In Go that is its folder."""
    *folders, stem = posixpath.splitext(path)[0].split("/")
    is_the_folder = re.search(r"(?:^|/)(?:__init__\.py|mod\.rs|index\.[cm]?[jt]sx?)$|\.go$", path)
    return tuple(folders) if is_the_folder else (*folders, stem)


@attrs.frozen
class Use:
    """``owner`` is what stands before the dot, and ``module`` the path that imports lead to."""

    name: str
    line: int
    owner: str = ""
    module: tuple[str, ...] = ()
    is_import: bool = False


class Names:
    """What one file binds and uses. In doubt a name counts as bound, which accuses nobody."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.imports = {node.text: node for node in tree.root.find("import") if node.children}
        self.bound: set[str] = set()  # in any scope, and not by an import
        self.quoted: set[str] = set()  # in strings and keywords, by which much is declared too
        self.uses: dict[str, list[Use]] = defaultdict(list)
        # An import that is tried may be meant to fail.
        self.tried = {id(n) for t in tree.root.find("try") for n in t.find("import", "require")}
        for node in tree.root.walk(lambda node: node.kind != "import"):
            self.bound.update(_bound_by(node))
            if node.kind in ("string", "keyword"):
                self.quoted.add(node.text)
        for node in tree.root.find("name", "member", "import"):
            if id(node) not in self.tried and (node.children or node.kind != "import"):
                use = self._use(node)
                self.uses[use.name].append(use)

    @cached_property
    def attributes(self) -> set[str]:
        """Those of the bound names that an object, a class or the module may have."""
        root = self.tree.root
        scopes = (root, *root.find("class"))
        nodes = (n for scope in scopes for n in scope.walk(lambda n: n.kind != "function"))
        assigned = {place.text for step in root.find("assign") for place in step.alters}
        return assigned.union(*map(_bound_by, nodes))

    @cached_property
    def calls(self) -> dict[str, list[Node]]:
        """By the last word of what is called."""
        found = defaultdict(list)
        for call in self.tree.root.find("call"):
            found[call.children[0].word].append(call)
        return found

    @cached_property
    def ambiguous(self) -> set[str]:
        """The names that it binds in several ways, in whichever scopes."""
        binders = {node for node in self.tree.root.walk() if node.children}
        ways = Counter(name for node in binders for name in variables_of(node))
        return {name for name in ways if ways[name] > 1}

    def _use(self, node: Node) -> Use:
        if node.kind == "import":
            *module, name = _target(node) or [""]
            return Use(name, self.tree.line(node.start), module=tuple(module), is_import=True)
        line = self.tree.line(node.end - 1)
        if node.kind == "name":
            return Use(node.text, line)
        first, *rest = owners = node.chain[:-1] or ["?"]
        is_imported = first in self.imports and first not in self.bound
        module = [*_target(self.imports[first]), *rest] if is_imported else []
        return Use(node.text, line, owner=owners[-1], module=tuple(module))


def _target(imported: Node) -> list[str]:
    """The parts of the path to what an import binds. JavaScript's own files start with ""."""
    module, name = (part.text for part in imported.children[:2])
    parts = re.split(r"/|::", module) if module else []
    return parts if name in _WHOLE_MODULE else [*parts, name]


def _bound_by(node: Node) -> Iterator[str]:
    if node.kind != "import":
        yield from variables_of(node)
    yield from (place.text for place in node.alters)
    if node.kind in ("catch", "field_identifier"):
        yield node.text
    if node.kind not in _READS:
        parts = node.children[1:] if node.kind == "qualified_type" else node.children  # pkg.Type
        yield from (child.text for child in parts if child.kind == "name")


class Project:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.layout = context.once(layout_of)
        self.texts = context.once(Texts)
        self.files = self.texts.new
        self.names = cache(self._names)
        self.text = cache(lambda path: self.texts.now(path).decode(errors="replace"))

    def holders(self, words: Iterable[str]) -> dict[str, list[str]]:
        """For each word, the files of the product and its tooling in which it stands."""
        wanted, found = {word.encode() for word in words}, defaultdict(list)
        for path in sorted(p for p in self.files if wanted and not re.search(_LOCK_FILE, p)):
            # Examples are code among the docs, and a manifest may be part of the harness.
            also = Role.DOCS if language_of(path) else Role.HARNESS
            if self.layout.role(path) in (Role.SOURCE, Role.TOOLING, also):
                held = read_now(self.context, path).translate(_TO_WORDS).split()
                for word in wanted.intersection(held):
                    found[word.decode()].append(path)
        return found

    @cached_property
    def modules(self) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for path in filter(language_of, sorted(self.files)):
            found[module_of(path)].append(path)
        return dict(found)

    def has(self, path: str, name: str) -> bool:
        """Whether a file may define or import this name. One that cannot be read may."""
        text = self.text(path)
        if _WILDCARD.search(text):
            return True
        if name not in text:
            return False
        names = self.names(path)
        return names is None or name in names.bound or name in names.imports

    def may_be_a_library(self, path: str, named: tuple[str, ...]) -> bool:
        """Whether Python's import of ``named`` misses a file: `import json` is not shop/json.py."""
        above = module_of(path)[: -len(named)]
        is_in_a_package = "/".join([*above, "__init__.py"]) in self.files
        return bool(above) and (is_in_a_package or named[0] in sys.stdlib_module_names)

    def manifest(self, path: str, *names: str) -> tuple[str, str]:
        """The folder of the nearest project above a file, and the text of its manifests."""
        while path:
            path = posixpath.dirname(path)
            if found := self.files.intersection(posixpath.join(path, name) for name in names):
                return path, "\n".join(map(self.text, sorted(found)))
        return "", ""

    def _names(self, path: str) -> Names | None:
        """None for what is no code or cannot be read. ``ChangeTested`` tells of the latter."""
        if language_of(path):
            with suppress(Unreadable):
                return Names(read_tree(path, self.texts.now(path), self.context))
        return None
