"""Editing source so that it tells which spots ran, and so that functions give a wrong result.

An edit only adds text, and outside Python no line. ``runners/reach.py`` has the log's format.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from donegate._code.change.tested.branches import Form
from donegate._code.change.tested.faults import Fault
from donegate._code.change.tested.spots import Spot
from donegate._code.syntax.parsing import language_of

# Each fault of a function, under the name that switches it on. Under "" it is always on.
Faults = Mapping[Spot, Mapping[str, Fault]]
_Edit = tuple[int, str, int, str]  # where some code starts, what goes before it; its end, and after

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
_IS_ON = {  # by language: a condition that holds where the fault of that name is switched on
    "python": "__import__('os').environ.get('_DONEGATE_FAULT') == '{0}'",
    "go": 'donegateOS.Getenv("_DONEGATE_FAULT") == "{0}"',
    "rust": "{{ extern crate std as s; "
    's::env::var("_DONEGATE_FAULT").iter().any(|f| f == "{0}") }}',
}
SWITCHABLE = tuple(_IS_ON)


def watch_list(spots: Iterable[Spot]) -> dict[str, Any]:
    """The probes' ``reach`` setting, with which they see these spots run in the workspace."""
    watched: dict[str, Any] = {}
    for path, group in _by_file(spots).items():
        if language_of(path) == "python":
            watched[path] = [
                [s.node.lineno, s.node.col_offset, s.form is Form.EXPRESSION, s.key] for s in group
            ]
        else:
            watched[path] = [group[0].function.source.text, _edited(group, {})]
    return watched


def edited_files(spots: Iterable[Spot], faults: Faults) -> dict[str, str]:
    """The files with these spots marked, which must come after their parents."""
    return {path: _edited(group, faults) for path, group in _by_file(spots).items()}


def _by_file(spots: Iterable[Spot]) -> dict[str, list[Spot]]:
    files: dict[str, list[Spot]] = {}
    for spot in spots:
        files.setdefault(spot.function.path, []).append(spot)
    return files


def _edited(spots: list[Spot], faults: Faults) -> str:
    data, language = spots[0].function.source.tree.source, spots[0].function.language
    edit = {"python": _python, "go": _go, "rust": _rust}.get(language, _node)
    insertions = []
    for number, (start, before, end, after) in enumerate(edit(spots, faults)):
        # At one place, what ends goes before what starts, and the outer around the inner.
        insertions += [(start, 1, number, before), (end, 0, -number, after)]
    pieces, done = [], 0
    for offset, _, _, text in sorted(insertions):
        pieces += [data[done:offset].decode(), text]
        done = offset
    text = "".join(pieces) + data[done:].decode()
    coding = r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+"  # the copy is written in UTF-8
    return re.sub(coding, r"\1utf-8", text) if language == "python" else text


def _python(spots: Sequence[Spot], faults: Faults) -> Iterator[_Edit]:
    source = spots[0].function.source
    data = source.tree.source
    for spot in spots:
        (start, end), mark = spot.span, _PYTHON_MARK.format(spot.key)
        if spot.form is Form.EXPRESSION:
            yield start, f"({mark} or (", end, "))"
            continue
        before = data[data.rfind(b"\n", 0, start) + 1 : start].decode()
        statements = [mark, *(_python_fault(*one) for one in faults.get(spot, {}).items())]
        if not before.strip():
            yield start, "".join(f"{text}\n{before}" for text in statements), start, ""
        elif spot in faults:  # the body is on the line of the `def`, where no `if` may stand
            start = source.span(spot.function.node.body[0])[0]
            indent = "\n" + before[: len(before) - len(before.lstrip())] + " "
            yield start, indent.join(["", *statements, ""]), start, ""
        else:
            yield start, f"{mark}; ", start, ""


def _python_fault(name: str, fault: Fault) -> str:
    ending = f"yield {fault.value}; return" if fault.yields else f"return {fault.value}"
    return f"if {_IS_ON['python'].format(name) if name else True}: {ending}"


def _node(spots: Sequence[Spot], faults: Faults) -> Iterator[_Edit]:
    for spot in spots:
        mark, fault = _NODE_MARK.format(spot.key), faults.get(spot, {}).get("")
        value = f"Object([{fault.value if fault else ''}])[0]"
        start, end = spot.span
        if spot.form is Form.EXPRESSION:
            early = f"Object(1) ? {value} : " if fault else ""
            yield start, f"(/*donegate*/{mark}, {early}", end, "/*donegate*/)"
            continue
        text = f"/* istanbul ignore next -- @preserve */{mark};"
        if fault and fault.yields:
            text += f"if (Object(1)) {{ yield {value}; return {value}; }}"
        elif fault:
            text += f"if (Object(1)) return {value};"
        if spot.form is Form.BARE:
            yield start, "{/*donegate*/" + text, end, "/*donegate*/}"
        else:
            start = _before_remarks(spot.node)
            # Only at the end of an otherwise empty function may a directive lack its semicolon.
            is_last = spot.node.type == "}" and spot.node.prev_sibling.type.endswith("statement")
            yield start, f";{text}" if is_last else text, start, ""


def _go(spots: Sequence[Spot], faults: Faults) -> Iterator[_Edit]:
    source = spots[0].function.source
    package = next(node for node in source.root.children if node.type == "package_clause")
    file, end = spots[0].key, len(source.tree.source)
    yield package.end_byte, _GO_IMPORTS, end, _GO_MARK.format(file, len(spots))
    for number, spot in enumerate(spots):
        text = f'donegate{file}({number}, "{spot.key}"); ' + _early_returns(spot, faults)
        yield spot.node.start_byte, text, spot.node.start_byte, ""


def _rust(spots: Sequence[Spot], faults: Faults) -> Iterator[_Edit]:
    for spot in spots:
        text = _RUST_MARK.format(spot.key) + _early_returns(spot, faults)
        if spot.form is Form.BARE:
            yield spot.node.start_byte, "{ " + text, spot.node.end_byte, " }"
        else:
            start = _before_remarks(spot.node)
            yield start, text, start, ""


def _early_returns(spot: Spot, faults: Faults) -> str:
    """The same in Go and in Rust."""
    is_on = _IS_ON[spot.function.language]
    return "".join(
        f"if {is_on.format(name) if name else 'true'} {{ return {fault.value}; }}; "
        for name, fault in faults.get(spot, {}).items()
    )


def _before_remarks(node: Any) -> int:
    """Attributes, and comments such as `@ts-ignore`, must stay with the statement after them."""
    while (above := node.prev_sibling) and above.prev_sibling:
        has_own_line = above.start_point.row > above.prev_sibling.end_point.row
        if not (above.type == "attribute_item" or (has_own_line and "comment" in above.type)):
            break
        node = above
    return int(node.start_byte)
