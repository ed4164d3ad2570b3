"""Where to look in the run: at the start of each function, and in each branch that changed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

import attrs
from blake3 import blake3

from donegate._code.change.tested.branches import Branch, body_of, branches_of
from donegate._code.change.tested.functions import pair_off
from donegate._code.change.tested.stubs import LOGS
from donegate._code.syntax.definitions import TOP_LEVEL, Function
from donegate._code.syntax.nodes import DEFINITIONS, Form, Node
from donegate._code.syntax.words import words_by_statement

_HTTP_ERROR = (
    r"(?i:bad_?(?:request|gateway)|not_?(?:found|allowed|acceptable)|forbidden|unauthorized"
    r"|server_?error|unprocessable|service_?unavailable|too_?many_?requests|HTTP_[45]\d\d)"
)
_NO_ERROR = r"(?:None|nil|null|undefined|[fF]alse)\b|''|\"\""
_FAILS = "|".join(
    [
        r"^(?:raise|throw|panic|unreachable|bail|abort|assert_never|assert False)\b",
        r"^(?:\w+(?:\.|::))*[eE]xit\((?!0?\))",
        r"^(?:return )?(?:await )?(?:Err|(?:Promise\.)?reject|(?:\w+\.)*\w*[eE]rror(?:_?\w+)?)\(",
        r"\.writeHead\([45]\d\d\b",
        r"^(?:return )?(?:next|callback|cb|done)\((?:err|new \w*Error)",
        r"^return\b.*(?:\b(?:\w*Err|err|error);?$|\bErr[A-Z]|errors\.\w+\(|Errorf\(|Error[({])",
        rf"^return\b.*(?:\berror['\"]? ?[:=] ?+(?!{_NO_ERROR})|, [45]\d\d$|{_HTTP_ERROR}(?!=))",
        r"(?:\bstatus|Status)(?:_?[cC]ode)?(?:[=(]|: | = )[45]\d\d\b",
        rf"\bhttp\.Status\w*{_HTTP_ERROR}",
    ]
)
# After a message, a small number is a program's exit status.
_LEAVES = r"(?:return(?: (?:None|nil|null|undefined|[fF]alse|-?[12]|130))?|continue|break);?$"
_ASSIGNS = r"(?:(?:const|let|var) )?(?!err :?= (?!.*[eE]rror))\w+ :?= "  # not `err := work()`
_PRINTS = r"(?:return )?(?:print|\w+\.(?:s?echo|end|send|json)|fmt\.F?[pP]rint\w*|println!)\("
_TELLING = 5  # words. A shorter statement, such as `return None`, recurs without having moved


@attrs.frozen(eq=False, slots=False)
class Spot:
    """A place for a mark: just before ``node``."""

    function: Function
    form: Form
    node: Node
    changed: list[Node] = attrs.Factory(list)  # the statements for which it stands
    parent: Spot | None = None  # if that did not run, this one needs no mention
    is_new: bool = False  # a branch that was not there, as opposed to an edit of one
    only_fails: bool = False  # it only raises, returns an error or logs
    is_elsewhere: bool = False

    def __str__(self) -> str:
        return f"{self.function.path}:{self.line}"

    @property
    def line(self) -> int:
        return self.function.tree.line((self.changed or [self.node])[0].start)

    @cached_property
    def key(self) -> str:
        """The name under which a probe reports that it ran."""
        place = [self.function.path, self.node.span, self.form.name, bool(self.changed)]
        return blake3(ascii([*place, self.function.name]).encode()).hexdigest(6)


@attrs.frozen(eq=False)
class _Statement:
    node: Node
    old: Function | None  # the function in which it stands, as that was
    opening: str  # of its branch
    words: tuple[str, ...]  # without those of its blocks


def start_of(function: Function) -> Spot:
    body = body_of(function)
    return Spot(function, body.form, body.statements[0])


def changed_spots(
    functions: Mapping[Function, Function | None],
    removed: Iterable[Function],
    other_names: Collection[str],
) -> dict[Function, list[Spot]]:
    """``functions`` holds each with its old version. A statement that only moved did not change."""
    olds = {old: old for old in (*functions.values(), *removed) if old}
    branches = {function: branches_of(function) for function in (*olds, *functions)}
    before, after = (
        [s for f, old in side.items() for s in _statements(f, old, branches[f], other_names)]
        for side in (olds, functions)
    )
    pair_off(before, after, lambda s: (s.old, s.opening, s.words))
    pair_off(before, after, lambda s: s.words if len(s.words) >= _TELLING else (s.old, s.words))
    pair_off(before, after, lambda s: (s.opening or s.old, s.words))  # it moved with its condition
    changed = {id(statement.node) for statement in after}
    return {
        function: list(_spots(function, branches[function], branches[old] if old else [], changed))
        for function, old in functions.items()
    }


def _statements(
    function: Function, old: Function | None, branches: list[Branch], other_names: Collection[str]
) -> Iterator[_Statement]:
    spans = {node.span for branch in branches for node in branch.statements}
    words = words_by_statement(function.plain, spans)
    for branch in branches:
        for node in branch.statements:
            blanked = ("#" if word[1:] in other_names else word for word in words[node.span])
            yield _Statement(node, old, branch.opening, tuple(blanked))


def _spots(
    function: Function, branches: list[Branch], before: list[Branch], changed: set[int]
) -> Iterator[Spot]:
    # Where no branch was gained, one with another opening is an old one under a new condition.
    has_grown = len(branches) > len(before) and function.name != TOP_LEVEL
    openings = Counter(branch.opening for branch in before)
    nearest: dict[Branch | None, Spot | None] = {None: None}
    for branch in branches:
        openings[branch.opening] -= 1
        nearest[branch] = nearest[branch.parent]
        if own := [
            s for s in branch.statements if id(s) in changed and _runs_in_place(function, s)
        ]:
            only_fails = branch.is_flat and any(
                _only_fails(list(map(function.tree.text, some)))
                for some in (own, branch.statements)
            )
            nearest[branch] = spot = Spot(
                function,
                branch.form,
                node=own[-1],
                changed=own,
                parent=nearest[branch.parent],
                is_new=has_grown and openings[branch.opening] < 0,
                only_fails=only_fails,
                is_elsewhere=branch.is_elsewhere,
            )
            yield spot


def _runs_in_place(function: Function, statement: Node) -> bool:
    if function.name == TOP_LEVEL:
        # Outside functions, most is no code to test: imports, types, and tables of constants.
        kinds = Counter(node.kind for node in statement.walk())
        is_code = kinds["call"] > 0 or kinds["name"] > 1
        return is_code and kinds.keys().isdisjoint(("import", "require", "type", "function"))
    is_hoisted = any(
        node.kind in (*DEFINITIONS, "impl_item") or (node.kind, node.value) == ("assign", "static")
        for node in statement.children
    )
    return function.language == "python" or not is_hoisted


def _only_fails(statements: list[str]) -> bool:
    statements = [" ".join(text.split()) for text in statements]
    fails = {text for text in statements if re.search(_FAILS, text)}
    logs = {text for text in statements if re.match(LOGS, text)}
    # Where it fails, it may first put its message together, or show it.
    beside = f"{_LEAVES}|{_ASSIGNS}|{_PRINTS}" if fails else _LEAVES
    others = set(statements) - fails - logs
    return bool(fails or logs) and all(re.match(beside, text) for text in others)
