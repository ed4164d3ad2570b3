"""Which wrong results a function is made to give. Each must compile wherever the original does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import attrs

from donegate._code.syntax.definitions import Function
from donegate._code.syntax.nodes import LITERALS, Node

_GO_VALUES = {  # by type: nothing, and something
    "bool": ("false", "true"),
    "string": ('""', '"?"'),
    "error": ("nil", "donegateOS.ErrInvalid"),
    r"u?int\d*|float\d+|byte|rune|any|interface\{\}": ("*new({0})", "1"),
    r"\[\].*": ("nil", "make({0}, 1)"),
    r"\*.*": ("nil", "new({1})"),
    ".*": ("*new({0})", "*new({0})"),
}
_RUST_VALUES = {  # of other types, nothing says how to make one
    r"|\(\)": ("()",),
    "bool": ("false", "true"),
    r"[iu](?:\d+|size)": ("0", "1"),
    "f32|f64": ("0.0", "1.0"),
    r"String|&(?:'\w+ )?str": ('"".into()', '"?".into()'),
}
# An assertion that asks only whether there is a result, or of which type it is.
_ASKS_LITTLE = (
    r"(?i)is_?\s?not_?\s?none|!= None|is_?instance|instanceof|typeof|isArray|toBeDefined"
    r"|\.exist\b|\.be\.an?\(|not.*(?:undefined|null)|!==? (?:undefined|null)"
)
# One that asks only whether the result is empty. That says all, if the result is a yes or no.
_ASKS_FOR_ANY = (
    r"""^\s*assert [\w.]+(?:\(.*\))?(?:, f?['"].*)?$|(?:assert(?:True|\.ok)?|Truthy|NotEmpty)\("""
    r"""|>=? 0(?![.\d])|(?:len\(.*\)|length) (?:>= 1|[!=]==? 0)\b|Greater.*\b0\)"""
    r"""|[!=]==? (?:""|'')"""
)
_FULL_VALUES = {  # by the shape of a function's results: two that are not empty
    "str string template join strip trim replace format": ('"?"', '"??"'),
    "list List ListComp array Array sorted split map": ("[0]", "[99, 0]"),
    "dict Dict DictComp object Record": ("{0: 0}", "{0: 0, 1: 0}"),
    "float Div": ("0.01", "99.0"),
    "int number sum len round Mult FloorDiv + - +- -+ * /": ("1", "99"),
}
_VALUES = {  # by a type that such an assertion names: nothing, and something
    "str|string": ('""', '"?"'),
    "list|Array|array|isArray": ("[]", "[0]"),
    "dict|object": ("{}", "{0: 0}"),
    "float": ("0.0", "1.0"),
    "bool|boolean": ("1 < 0", "0 < 1"),  # the same in Python and JavaScript
    "": ("0", "1"),
}


@attrs.frozen
class Fault:
    """The function returns ``value`` at once. Without one, it returns as an empty function does."""

    value: str = ""
    shown: str = ""  # for the value, where its code would say little
    yields: bool = False  # it yields the value, and then returns

    def __str__(self) -> str:
        shown = self.shown or {"1 < 0": "false", "0 < 1": "true"}.get(self.value, self.value)
        return f"returns {shown}" if shown else "does nothing"


def faults_for(function: Function, tests: Iterable[Function]) -> list[Fault]:
    """The second is for tests that expect nothing, such as ``assert not is_late(order)``.

    ``tests`` are the new ones that name the function. If they would notice the mere lack of a
    result, as ``is not None`` and ``len(result) > 0`` do, it must give a wrong one of its type.
    """
    lines = [line for test in tests for line in test.text.split("\n")]
    asks_for_any = any(re.search(_ASKS_FOR_ANY, line) for line in lines)
    declared: list[str] = function.node.value or []
    if function.language == "go":
        return _go_faults(declared, asks_for_any)
    if function.language == "rust":
        return [Fault("" if v == "()" else v) for v in _rust_values("".join(declared))]
    shapes = set(_shapes(function.body, "".join(declared)))
    if not shapes:
        return [Fault()]
    if "yield" in shapes:
        return [Fault(), Fault("0 < 1", yields=True)]
    for kinds, pair in _FULL_VALUES.items():
        if asks_for_any and shapes <= set(kinds.split()):
            return [*map(Fault, pair)]
    if asked := " ".join(line for line in lines if re.search(_ASKS_LITTLE, line)):
        pair = next(v for kind, v in _VALUES.items() if re.search(rf"\b(?:{kind})\b", asked))
        return [*map(Fault, pair)]
    return [Fault(), Fault("0 < 1")]


def _go_faults(kinds: list[str], asks_for_any: bool) -> list[Fault]:
    if not kinds:
        return [Fault()]
    values = [_go_values(kind) for kind in kinds]
    nothing, something = (", ".join(pair[side] for pair in values) for side in (0, 1))
    faults = [Fault(nothing, "an empty value"), Fault(something, "a made-up value")]
    if nothing == something:
        return faults[:1]
    return faults[1:] if asks_for_any and kinds == ["string"] else faults


def _go_values(kind: str) -> list[str]:
    pair = next(v for pattern, v in _GO_VALUES.items() if re.fullmatch(pattern, kind, re.S))
    return [value.format(kind, kind[1:]) for value in pair]


def _rust_values(kind: str) -> list[str]:
    """None unless there are two, or just one that exists: a test may rightly expect any one."""
    if wrapped := re.fullmatch(r"(?:\w+::)*(Option|Vec|Result)<(.*)>", kind, re.S):
        outer, inner = wrapped[1], _rust_values(wrapped[2].partition(",")[0].strip())
        if outer == "Result":  # of `Ok(())`, a test that only the good case works says nothing
            return [f"Ok({value})" for value in inner if value != "()"]
        nothing, something = ("None", "Some({})") if outer == "Option" else ("vec![]", "vec![{}]")
        return [nothing, something.format(inner[-1])] if inner else []
    return [*next((v for pattern, v in _RUST_VALUES.items() if re.fullmatch(pattern, kind)), ())]


def _shapes(body: Node, declared: str) -> Iterator[str]:
    """For each result its declared type, or else the literal, call or operator that makes it."""
    for node in body.walk(lambda node: node.kind not in ("function", "lambda")):
        match node:
            case Node("yield"):
                yield "yield"
            case Node("jump", "return", [_]) if declared:
                yield "array" if declared.endswith("[]") else re.split(r"[\[<]", declared)[0]
            case Node("jump", "return", [Node("call", _, [callee, *_])]):
                yield callee.word
            case Node("jump", "return", [Node("list" | "operation", text)]):
                yield text
            case Node("jump", "return", [value]):
                yield type(value.value).__name__ if value.kind in LITERALS else value.kind
