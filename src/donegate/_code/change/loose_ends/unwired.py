"""New functions of an application that its tests call, and nothing else does."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial

from donegate._code.change.loose_ends.project import HOOK, Names, Project, is_distinctive
from donegate._code.change.tested.functions import Change, change_of
from donegate._code.layout import Role
from donegate._code.syntax.definitions import Function
from donegate._code.syntax.nodes import Node
from donegate._code.syntax.parsing import language_of

# Frameworks find these by their names alone.
_ENTRY_POINTS = re.compile(
    r"__\w+__|main|init|default|constructor|(?:\w*_)?handler|(?:create|make)_app|middleware|loader"
    r"|actions?|load|meta|GET|POST|PUT|PATCH|DELETE|get(?:Static|ServerSide)\w+|generate[A-Z]\w+"
)
# Any other decorator may hand the function to a framework.
_PLAIN_DECORATOR = (
    r"\s*|.*(?:property|(?:static|class)method|cache|contextmanager|inline|allow)\b.*"
)
_FOR_TESTS = r"(?i)test(?:ing|s|_?util|_?help)|mock|fake|fixture|factor(?:y|ies)"  # in a path
_MANIFESTS = {"python": ("pyproject.toml", "setup.py"), "go": ("go.mod",), "rust": ("Cargo.toml",)}
_LIBRARY = r'"(?:exports|files|types|typings|module|publishConfig)"\s*:|\[build-system|\bsetup\('
_PRIVATE = r'"private"\s*:\s*true|(?m:^package(?:-mode)? *= *false)'
_START_SCRIPT = r'"(?:start|dev|serve|bin)"\s*:|(?m:^\[(?:project|tool\.poetry)\.scripts)'
_START_FILES = ("__main__.py", "manage.py", "wsgi.py", "asgi.py")
_START_LINE = re.compile(
    r"(?m)^if __name__ ?== ?.__main__|^\w+ = (?:\w+\.)?(?:Flask|FastAPI)\("
    r"|^(?:func|fn|async fn) main\(|require\.main ===? module"
)
_DEPLOYED = ("Procfile", ".flaskenv")  # only an application has these, whatever its manifest says


def only_tests_call(project: Project) -> Iterator[Function]:
    context = project.context
    tests = project.layout.having(Role.TEST, among=context.changes.paths)
    in_tests = {word for path in tests for word in re.findall(r"\w+", project.text(path))}
    mentions = cache(lambda path: _mentions(project.names(path)))
    is_application = cache(partial(_is_application, project))
    suspects = [
        function
        for function in (*context.once(change_of).new, *_new_classes(context.once(change_of)))
        if (function.short_name in in_tests or _has_an_inline_test(function, project))
        and not _is_called_unseen(function, project)
        and _is_for_an_application(function, project, is_application)
    ]
    holders = project.holders(function.short_name for function in suspects)

    def calls(path: str, function: Function) -> bool:
        if (lines := mentions(path)) is None:  # a template or a settings file holds the name
            return True
        if function.node.kind == "class":  # an annotation may hand it over, and is in no tree
            own_file = project.text(path).replace(function.text, "")
            return path != function.path or function.name in own_file
        last = function.tree.line(function.node.end)
        own = range(function.line, last + 1) if path == function.path else ()
        return any(line not in own for line in lines[function.short_name])

    for function in suspects:
        if not any(calls(path, function) for path in holders[function.short_name]):
            yield function


def _new_classes(change: Change) -> Iterator[Function]:
    """Python's, each as the function that makes one. A framework may find one by its base."""
    for path, tree in change.sources.items():
        old = change.originals[path].root.children if path in change.originals else ()
        for node in tree.root.children if path.endswith(".py") else ():
            is_plain = node.kind == "class" and not node.children[1].children
            if is_plain and all(node.text != other.text for other in old):
                yield Function(tree, node.text, node, node.children[2], (tree.root,))


def _has_an_inline_test(function: Function, project: Project) -> bool:
    tests = project.text(function.path).partition("test")[2] if function.language == "rust" else ""
    return re.search(rf"(?<!fn )\b{re.escape(function.short_name)}\b", tests) is not None


def _is_called_unseen(function: Function, project: Project) -> bool:
    """Whether a framework, an interface or a lookup by name may call it, or only tests are to."""
    name, text = function.short_name, project.text(function.path)
    if (
        function.is_callback
        or _ENTRY_POINTS.fullmatch(name)
        or re.search(_FOR_TESTS, function.path)
    ):
        return True
    if "getattr(" in text or "globals(" in text or function.parents[-1].kind == "export_statement":
        return True
    if not all(re.fullmatch(_PLAIN_DECORATOR, line) for line in function.decorators.splitlines()):
        return True
    if function.language == "rust":
        return bool(re.search(r"\bimpl\b.*\sfor\s", function.around, re.S))
    if name == function.name:
        return False
    owners = (
        parent for parent in function.parents if parent.kind == "type"
    )  # JavaScript's classes
    has_no_base = any(not owner.find("class_heritage") for owner in owners)
    has_no_base |= re.search(r"class \w+:", function.around) is not None
    may_override = not (has_no_base or is_distinctive(name))
    return may_override or "super" in function.text or HOOK.fullmatch(name) is not None


def _is_for_an_application(
    function: Function, project: Project, is_application: Callable[[str, str], bool]
) -> bool:
    """Whether its project has an entry point, and no other project can call it."""
    name, path = function.short_name, function.path
    folder, manifest = project.manifest(path, *_MANIFESTS.get(function.language, ["package.json"]))
    if not project.files.isdisjoint(posixpath.join(folder, file) for file in _DEPLOYED):
        return True
    match function.language:
        case "go":
            is_internal = "/internal/" in f"/{path}" or "package main\n" in project.text(path)
            is_exported = name[0].isupper() and not is_internal
        case "rust":
            is_library = posixpath.join(folder, "src/lib.rs") in project.files
            is_exported = is_library and function.signature.startswith("pub ")
        case _:
            title = re.search(r"""(?m)^name *= *['"]([\w-]+)""", manifest)
            is_its_package = title and title[1].replace("-", "_") in re.split(r"[/.]", path)
            is_library = bool(is_its_package or re.search(_LIBRARY, manifest))
            is_exported = is_library and not (name[0] == "_" or re.search(_PRIVATE, manifest))
    has_a_script = re.search(_START_SCRIPT, manifest) is not None
    return not is_exported and (has_a_script or is_application(folder, function.language))


def _is_application(project: Project, folder: str, language: str) -> bool:
    inside = (p for p in project.files if p.startswith(folder) and language_of(p) == language)
    return any(
        posixpath.basename(path) in _START_FILES or _START_LINE.search(project.text(path))
        for path in project.layout.having(Role.SOURCE, among=inside)
    )


def _mentions(names: Names | None) -> dict[str, list[int]] | None:
    """The lines on which code does more with each word than import or export it."""
    if names is None:
        return None
    found = defaultdict(list)
    for node in names.tree.root.walk(lambda node: not _is_no_use(node)):
        if node.kind in ("name", "member", "string") and " " not in node.text:
            found[re.split(r"\W", node.text)[-1]].append(names.tree.line(node.start))
    for name, uses in names.uses.items():
        if name not in names.imports:  # it is imported under another name, which we do not follow
            found[name] += [use.line for use in uses if use.is_import]
    return found


def _is_no_use(node: Node) -> bool:
    is_export = node.kind == "assign" and {"exports", "__all__"} & {*node.children[0].chain}
    is_list = is_export and not node.find("function", "call")
    return bool(is_list) or node.kind in ("import", "export_specifier") or node.is_built_for_tests
