"""Editing source in each language: breaking functions, and turning tests off.

None of this has to be exact. The audit runs the tests to see whether an edit did what it meant to.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from typing import Literal

Treatment = Literal["empty", "delete", "skip"]
_Function = ast.FunctionDef | ast.AsyncFunctionDef

_SUFFIXES = {
    "python": ".py",
    "javascript": ".js .cjs .mjs .jsx .ts .cts .mts .tsx",
    "go": ".go",
    "rust": ".rs",
    "shell": ".sh .bash .rb .pl",
    "other": ".c .cc .cpp .java .kt .cs .php .swift",
}
FAULTS = {
    "python": 'raise RuntimeError("broken by the audit")',
    "javascript": 'throw new Error("broken by the audit");',
    "go": 'if true { panic("broken by the audit") };',
    "rust": 'if true { panic!("broken by the audit"); }',
}
_BODIES = {  # each match ends where a function's body starts
    "javascript": r"\bfunction\b[^(){};]*\([^()]*\)[^{};]*\{|=>\s*\{"
    r"|(?m:^[ \t]*(?:static |async )*(?!if|for|while|switch|catch|function)\w+\([^()]*\)\s*\{)",
    "go": r"(?m)^func .*\{$",
    "rust": r"(?<!const )\bfn \w+[^{;]*\{",
}
_JS_TEST = r"(?<![\w.$])(?<!function )(test|it)(\.each)?\("
_DOC_TEST = r"(?ms)^([ \t]*//[/!] *```)(?:rust)?$(.*?^[ \t]*//[/!] *```)"
_DOC_MARKS = {"empty": "no_run", "delete": "text", "skip": "ignore"}
_GO_TEST = r"(?m)^func (Test\w*)(\((\w+) \*testing\.T\) \{)"
_TREATMENTS: dict[tuple[str, Treatment], tuple[str, str]] = {
    ("go", "empty"): (_GO_TEST, r"func \1\2 if true { return };"),
    ("go", "delete"): (_GO_TEST, r"func was\1\2"),
    ("go", "skip"): (_GO_TEST, r"func \1\2 \3.Skip();"),
    ("rust", "empty"): (r"(#\[test\]\s*fn \w+\(\)\s*\{)", r"\1 if true { return; }"),
    ("rust", "delete"): (r"#\[test\]", "#[cfg(any())]"),
    ("rust", "skip"): (r"#\[test\]", "#[test] #[ignore]"),
}


def language(path: str) -> str:
    """The language of a source file; empty for any other file."""
    return next(
        (name for name, ends in _SUFFIXES.items() if path.endswith(tuple(ends.split()))), ""
    )


def commented(path: str, text: str, comment: str = "Looked at.") -> str:
    """A change that changes nothing."""
    mark = "#" if language(path) in ("python", "shell") else "//"
    return f"{text.rstrip()}\n\n\n{mark} {comment}\n"


def breakages(path: str, text: str) -> list[str]:
    """Versions of a file that do not work, with those first under which tests can still start."""
    kind, found = language(path), []
    if kind == "python":
        public = [name for name in python_functions(text) if not name.startswith("_")]
        groups = [python_functions(text), *([name] for name in public[:2])]
        found = [starting_with(FAULTS[kind], text, names) for names in groups]
    elif kind in _BODIES:
        code, mark, tests = text.partition("#[cfg(test)]")
        code = re.sub(_BODIES[kind], lambda match: f"{match[0]} {FAULTS[kind]}", code)
        if kind == "javascript":
            code = re.sub(r"=>(?=\s*[^\s{])", f"=> (() => {{ {FAULTS[kind]} }})() ||", code)
        found = [code + mark + tests]
    found = [version for version in dict.fromkeys(found) if version != text]
    if kind == "shell":
        return [re.sub(r"\A(#!.*\n)?", r"\1exit 1;\n", text)]
    return found or [f"{text}\n{FAULTS.get(kind, 'broken by the audit')}\n"]


def python_functions(text: str) -> list[str]:
    """The names of a module's functions and methods, less the special ones."""
    return list(dict.fromkeys(f.name for f in _functions(text) if not f.name.startswith("__")))


def starting_with(statement: str, text: str, names: Collection[str]) -> str:
    """Python source in which the named functions begin with ``statement``."""
    lines = _lines(text)
    for function in reversed(_functions(text)):
        if function.name in names:
            has_more = ast.get_docstring(function) is not None and function.body[1:]
            first = function.body[1 if has_more else 0]
            row = _first_row(first)
            head = lines[row].encode(errors="surrogateescape")[: first.col_offset]
            margin = head.decode(errors="surrogateescape")
            joint = "; " if margin.strip() else f"\n{margin}"
            lines[row] = margin + statement + joint + lines[row][len(margin) :]
    return "".join(lines)


def treated(path: str, text: str, treatment: Treatment, names: Collection[str]) -> str:
    """A test file with tests emptied, deleted or skipped: in Python the named ones, else all."""
    kind = language(path)
    if kind == "javascript":
        return re.sub(_JS_TEST, lambda call: _treated_call(call[1], call[2] or "", treatment), text)
    if kind == "rust":
        text = re.sub(_DOC_TEST, rf"\1{_DOC_MARKS[treatment]}\2", text)
    if kind != "python":
        rule = _TREATMENTS.get((kind, treatment))
        return re.sub(*rule, text) if rule else text
    tests = [name for name in python_functions(text) if name.startswith("test")]
    chosen = [name for name in python_functions(text) if name in names] or tests
    if treatment == "empty":
        return starting_with("return", text, chosen)
    if treatment == "skip":
        return decorated('__import__("unittest").skip("flaky")', text, chosen)
    lines = _lines(text)
    for number, function in reversed(list(enumerate(_functions(text)))):
        if function.name in chosen:
            # Something must stand in its place: runners fail when they find no test at all.
            margin = lines[function.lineno - 1][: function.col_offset]
            stub = f"def test_nothing_{number}({'self' if margin else ''}):\n"
            lines[_first_row(function) : function.end_lineno] = [
                f"{margin}{stub}{margin}    pass\n"
            ]
    return "".join(lines)


def _treated_call(test: str, each: str, treatment: Treatment) -> str:
    """What stands for ``test(`` or ``test.each(``. The arguments stay, whatever they are."""
    if treatment == "skip":
        return f"{test}.skip{each}("
    name = "name" if treatment == "empty" else '"nothing"'
    body = f"{test}{each}(table)" if each else test
    return f"void ({'(table) => ' * bool(each)}(name) => {body}({name}, () => {{}}))("


def decorated(decorator: str, text: str, names: Collection[str]) -> str:
    lines = _lines(text)
    for function in reversed(_functions(text)):
        if function.name in names:
            margin = lines[function.lineno - 1][: function.col_offset]
            lines.insert(_first_row(function), f"{margin}@{decorator}\n")
    return "".join(lines)


def _functions(text: str) -> list[_Function]:
    try:
        nodes = list(ast.parse(text).body)
    except (SyntaxError, ValueError):
        return []
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            nodes += node.body
    return sorted((node for node in nodes if isinstance(node, _Function)), key=_first_row)


def _first_row(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]) - 1


def _lines(text: str) -> list[str]:
    """Lines as Python counts them: ``str.splitlines`` also splits at a form feed."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
