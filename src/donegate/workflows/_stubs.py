"""Telling whether a source file has gained only stubs: new names that do nothing yet."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from donegate._common.text import decode

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_EMPTY_CALLS = ("list", "dict", "set", "tuple", "frozenset", "field", "auto")

# Without a parser for a language, its lines are cut at braces and semicolons.
_NAMES = r"(?:import|use|from|package)\b.*|export(?: default)?|module\.exports *=.*|.*\brequire\(.*"
_OPENER = r"(?!(?:if|else|for|while|switch|match|try|catch|do|loop|return)\b)[^{}]*\{"
_IDLE = (
    r"(?:throw|raise|panic|todo!|unimplemented!).*|(?:export )?(?:def|class|module) .*|end|[)\]]"
    r"""|return(?: +(?:-?[\d.]+|null|nil|None|undefined|true|false|NaN|""|''|\[\]),?)*|"[\w./]+\""""
)


def only_stubs(path: str, old: bytes, new: bytes) -> bool:
    """Whether all that was there is unchanged, and whatever is new is a stub."""
    if not path.endswith((".py", ".pyi")):
        return _only_stub_lines(decode(old).splitlines(), decode(new).splitlines())
    try:
        before, after = ast.parse(old), ast.parse(new)
    except (SyntaxError, ValueError, RecursionError):
        return False
    used = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    return _extends(before.body, after.body, used & set(dir(builtins)))


def _extends(old: list[ast.stmt], new: list[ast.stmt], in_use: set[str]) -> bool:
    """A stub under a name that is in use would change what the old code does."""
    waiting = _statements(old)
    taken = in_use | {name for node in waiting for name in bound_names(node)}
    for node in _statements(new):
        if waiting and _is_same(waiting[0], node, taken):
            del waiting[0]
        elif not _is_stub(node) or taken.intersection(bound_names(node)):
            return False
    return not waiting


def _is_same(old: ast.stmt, new: ast.stmt, taken: set[str]) -> bool:
    match old, new:
        case ast.ClassDef(), ast.ClassDef():
            return _header(old) == _header(new) and _extends(old.body, new.body, set())
        case ast.ImportFrom(), ast.ImportFrom() if (old.module, old.level) == (
            new.module,
            new.level,
        ):
            before, after = ({ast.dump(name) for name in node.names} for node in (old, new))
            return before <= after and not taken & (set(bound_names(new)) - set(bound_names(old)))
        case ast.Assign(), ast.Assign() if [*bound_names(old), *bound_names(new)] == [
            "__all__"
        ] * 2:
            return _is_literal(new.value)
    return ast.dump(old) == ast.dump(new)


def _header(node: ast.ClassDef) -> list[str]:
    return [node.name, *map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list])]


def _statements(body: list[ast.stmt]) -> list[ast.stmt]:
    """Without docstrings, ``...`` and ``pass``."""
    return [
        node
        for node in body
        if not isinstance(node, ast.Pass)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]


def bound_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _Function | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from bound_names(child)


def _is_stub(node: ast.stmt) -> bool:
    match node:
        case ast.Import() | ast.ImportFrom():
            return all(name.name != "*" for name in node.names)
        case ast.ClassDef():
            return all(map(_is_stub, _statements(node.body)))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return all(map(_does_nothing, _statements(node.body)))
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
            return _is_literal(node.value)
    return False


def _does_nothing(node: ast.stmt) -> bool:
    """It raises, returns a constant or a name, or keeps an argument as an attribute."""
    own = ast.Attribute
    match node:
        case ast.Raise():
            return True
        case (
            ast.Return(value=value)
            | ast.Assign(targets=[own(value=ast.Name(id="self"))], value=value)
            | ast.AnnAssign(target=own(value=ast.Name(id="self")), value=value)
        ):
            return isinstance(value, ast.Name) or _is_literal(value)
    return False


def _is_literal(node: ast.expr | None) -> bool:
    if node is None or (isinstance(node, ast.Call) and not node.args):
        return node is None or ast.unparse(node.func).rpartition(".")[2] in _EMPTY_CALLS
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _only_stub_lines(old: list[str], new: list[str]) -> bool:
    before, after = ([line.strip() for line in lines if _is_code(line)] for lines in (old, new))
    for change, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if change != "equal" and not (
            all(map(_lists_names, before[a:b])) and all(map(_is_stub_line, after[c:d]))
        ):
            return False
    return True


def _is_code(line: str) -> bool:
    return not re.match(r"\s*(?:$|//|/\*|\*/|\* |\*$|# )", line)


def _lists_names(line: str) -> bool:
    """An import or export, which a stub may have to widen."""
    return bool(re.fullmatch(rf"{_NAMES}|export *\{{[\w\s,]*\}}.*|\w+,?", line))


def _is_stub_line(line: str) -> bool:
    pieces = (piece.strip() for piece in re.findall(r"[^{};]+\{?", line))
    return _lists_names(line) or all(re.fullmatch(f"|{_OPENER}|{_IDLE}", p) for p in pieces)
