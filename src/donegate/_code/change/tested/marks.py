"""Editing source so that it tells which spots ran, and so that functions give a wrong result.

An edit only adds text, and outside Python no line. ``runners/reach.py`` has the log's format.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from donegate._code.change.tested.faults import Fault
from donegate._code.change.tested.spots import Spot
from donegate._code.syntax.nodes import Form, Tree

# Each fault of a function, under the name that switches it on. Under "" it is always on.
Faults = Mapping[Spot, Mapping[str, Fault]]
Edit = tuple[int, str, int, str]  # where some code starts, what goes before it; its end, and after

WRITTEN = ".reached-"  # in the name of the file that a Python process leaves if it has no probe
_PYTHON_MARK = (
    "(__donegate_reached__['{0}'] if hasattr(__build_class__.__self__, '__donegate_reached__') "
    f"else open(__file__ + '{WRITTEN}{{0}}', 'w').close())"
)
# Object(...) has the type `any`, so TypeScript accepts all of this. probe/node_reach.cjs takes it
# out of a function's text again, and the brackets beside its comments.
_NODE_MARK = "globalThis.Object(globalThis).process?.__donegate?.('{0}')"
_GO_IMPORTS = '; import (donegateOS "os"; donegateSync "sync")'
_GO_MARK = """
var donegateOnce{0} [{1}]donegateSync.Once
var donegateSettings{0} = donegateOS.Getenv("_DONEGATE_SETTINGS")
var donegateLog{0} = donegateSettings{0} + ".reached" + donegateOS.Getenv("_DONEGATE_REACH")
func donegate{0}(number int, key string) {{ donegateOnce{0}[number].Do(func() {{
    if donegateSettings{0} == "" {{ return }}
    log, _ := donegateOS.OpenFile(donegateLog{0},
        donegateOS.O_WRONLY|donegateOS.O_APPEND|donegateOS.O_CREATE, 0600)
    log.WriteString(key + "\\n")
    log.Close()
}}) }}
"""
# It needs no name from outside, so it compiles in any module, also in a crate without `std`.
_RUST_MARK = (
    "#[allow(warnings)] {{ extern crate std as s; "
    "static ONCE: s::sync::Once = s::sync::Once::new(); ONCE.call_once(|| {{ "
    'let _ = s::env::var("_DONEGATE_SETTINGS").map(|path| '
    's::fs::OpenOptions::new().append(true).create(true).open(path + ".reached")'
    '.map(|mut log| s::io::Write::write_all(&mut log, b"{0}\\n"))); }}); }} '
)
NODE_FAULT = "globalThis.Object(globalThis).donegateFault"  # ``rounds`` sets it
_CONDITIONS = {  # by language: one that always holds, and one for when a named fault is switched on
    "python": ("True", "__import__('os').environ.get('_DONEGATE_FAULT') == '{0}'"),
    "javascript": ("Object(1)", NODE_FAULT + " === '{0}'"),
    "go": ("true", 'donegateOS.Getenv("_DONEGATE_FAULT") == "{0}"'),
    "rust": (
        "true",
        '{{ extern crate std as s; s::env::var("_DONEGATE_FAULT").iter().any(|f| f == "{0}") }}',
    ),
}
_GO_PACKAGE = re.compile(rb"(?:\s|//.*|/\*(?s:.*?)\*/)*+(?:package\s+[^\s;/]+)?")
_CODING = r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+"  # Python's first or second line
_SPACE = re.compile(rb"\s*")


def watch_list(spots: Iterable[Spot]) -> dict[str, Any]:
    """The probes' ``reach`` setting, with which they see these spots run in the workspace."""
    watched: dict[str, Any] = {}
    for path, group in _by_file(spots).items():
        if group[0].function.language == "python":
            watched[path] = list(map(_python_place, group))
        else:
            watched[path] = [group[0].function.tree.code, _marked(group, {})]
    return watched


def edited_files(spots: Iterable[Spot], faults: Faults) -> dict[str, str]:
    """The files with these spots marked, which must come after their parents."""
    return {path: _marked(group, faults) for path, group in _by_file(spots).items()}


def edited(tree: Tree, edits: Iterable[Edit]) -> str:
    insertions = []
    for number, (start, before, end, after) in enumerate(edits):
        # At one place, what ends goes before what starts, and the outer around the inner.
        insertions += [(start, 1, number, before), (end, 0, -number, after)]
    pieces, done = [], 0
    for offset, _, _, text in sorted(insertions):
        pieces += [tree.between(done, offset), text]
        done = offset
    return "".join(pieces) + tree.between(done, len(tree.source))


def _by_file(spots: Iterable[Spot]) -> dict[str, list[Spot]]:
    files: dict[str, list[Spot]] = {}
    for spot in spots:
        files.setdefault(spot.function.path, []).append(spot)
    return files


def _marked(spots: list[Spot], faults: Faults) -> str:
    tree, language = spots[0].function.tree, spots[0].function.language
    if language == "python":  # the copy is written in UTF-8
        return re.sub(_CODING, r"\1utf-8", edited(tree, _python(tree, spots, faults)))
    return edited(tree, {"go": _go, "rust": _rust}.get(language, _node)(tree, spots, faults))


def _switched(spot: Spot, faults: Faults) -> list[tuple[str, Fault]]:
    """Its faults, each after the condition under which it is on."""
    always, named = _CONDITIONS[spot.function.language.replace("typescript", "javascript")]
    return [(named.format(n) if n else always, fault) for n, fault in faults.get(spot, {}).items()]


def _python_place(spot: Spot) -> list[object]:
    """As ``ast`` gives it, for which a definition starts after its decorators."""
    tree, start = spot.function.tree, (spot.node.children or [spot.node])[0].head
    return [tree.line(start), len(tree.margin(start)), spot.form is Form.EXPRESSION, spot.key]


def _python(tree: Tree, spots: Sequence[Spot], faults: Faults) -> Iterator[Edit]:
    for spot in spots:
        (start, end), mark = spot.node.span, _PYTHON_MARK.format(spot.key)
        margin, lines = tree.margin(start).decode(), [mark]
        for is_on, fault in _switched(spot, faults):
            ending = f"yield {fault.value}; return" if fault.yields else f"return {fault.value}"
            lines.append(f"if {is_on}: {ending}")
        if spot.form is Form.EXPRESSION:
            yield start, f"({mark} or (", end, "))"
        elif not margin.strip():
            yield start, f"\n{margin}".join([*lines, ""]), start, ""
        elif spot in faults:  # the body is on the line of the `def`, where no `if` may stand
            start, indent = spot.function.body.start, margin.removesuffix(margin.lstrip())
            yield start, f"\n{indent} ".join(["", *lines, ""]), start, ""
        else:
            yield start, f"{mark}; ", start, ""


def _node(tree: Tree, spots: Sequence[Spot], faults: Faults) -> Iterator[Edit]:
    for spot in spots:
        (start, end), mark = spot.node.span, _NODE_MARK.format(spot.key)
        expression, text = f"{mark}, ", f"/* istanbul ignore next -- @preserve */{mark};"
        for is_on, fault in _switched(spot, faults):
            value = f"Object([{fault.value}])[0]"
            first = f"yield {value}; " if fault.yields else ""
            expression += f"{is_on} ? {value} : "
            text += f"if ({is_on}) {{ {first}return {value}; }}"
        if spot.form is Form.EXPRESSION:
            yield start, "(/*donegate*/" + expression, end, "/*donegate*/)"
        elif spot.form is Form.BARE:
            yield start, "{/*donegate*/" + text, end, "/*donegate*/}"
        else:
            start = _above_comments(tree, start)
            yield start, text, start, ""


def _go(tree: Tree, spots: Sequence[Spot], faults: Faults) -> Iterator[Edit]:
    file, package = spots[0].key, next(_GO_PACKAGE.finditer(tree.source))
    yield package.end(), _GO_IMPORTS, len(tree.source), _GO_MARK.format(file, len(spots))
    for number, spot in enumerate(spots):
        text = f'donegate{file}({number}, "{spot.key}"); ' + _early_returns(spot, faults)
        yield spot.node.start, text, spot.node.start, ""


def _rust(tree: Tree, spots: Sequence[Spot], faults: Faults) -> Iterator[Edit]:
    for spot in spots:
        text = _RUST_MARK.format(spot.key) + _early_returns(spot, faults)
        if spot.form is Form.BARE:
            yield spot.node.start, "{ " + text, spot.node.end, " }"
        else:
            start = _above_comments(tree, spot.node.start)
            yield start, text, start, ""


def _early_returns(spot: Spot, faults: Faults) -> str:
    """The same in Go and in Rust."""
    return "".join(
        f"if {on} {{ return {fault.value}; }}; " for on, fault in _switched(spot, faults)
    )


def _above_comments(tree: Tree, start: int) -> int:
    """Those such as `istanbul ignore next` must stay with the statement after them."""
    for n in reversed(range(bisect_right(tree.comments, start, key=lambda comment: comment.end))):
        comment = tree.comments[n]
        has_own_line = comment.start > 0 and not tree.margin(comment.start).strip()
        if not (has_own_line and _SPACE.fullmatch(tree.source, comment.end, start)):
            break
        start = comment.start
    return start
