"""Where to look in the run: at the start of each function, and in each branch that changed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs
from blake3 import blake3

from donegate._code.change.tested.branches import Branch, Form, body_of, branches_of
from donegate._code.change.tested.stubs import LOGS
from donegate._code.syntax.definitions import TOP_LEVEL, Function

# A condition that the tests cannot meet on this machine.
ELSEWHERE = (
    r"sys\.(?:platform|version_info)|os\.name|platform\.\w+\(|TYPE_CHECKING|__main__|\bcfg!?\("
    r"|ImportError|ModuleNotFoundError|process\.platform|runtime\.GO|require\.main|meta\.main"
    r"|\b_?(?:IS_|is_)?(?:WIN(?:DOWS|32)?|PY\d+\w*|PYPY)\b|(?i:\bis_?windows\b)"
)
_HTTP_ERROR = (
    r"(?i:bad_?(?:request|gateway)|not_?(?:found|allowed|acceptable)|forbidden|unauthorized"
    r"|server_?error|unprocessable|service_?unavailable|too_?many_?requests|HTTP_[45]\d\d)"
)
_FAILS = "|".join(
    [
        r"^(?:raise|throw|panic|unreachable|bail|abort|assert_never|assert False)\b",
        r"^(?:\w+(?:\.|::))*[eE]xit\((?!0?\))",
        r"^(?:return )?(?:await )?(?:Err|(?:Promise\.)?reject|(?:\w+\.)*\w*[eE]rror(?:_?\w+)?)\(",
        r"^(?:return )?(?:next|callback|cb|done)\((?:err|new \w*Error)",
        r"^return\b.*(?:\b(?:\w*Err|err|error);?$|\bErr[A-Z]|errors\.\w+\(|Errorf\(|Error[({])",
        rf"^return\b.*(?:\berror['\"]? ?[:=]|, [45]\d\d$|{_HTTP_ERROR})",
        rf"(?:\bstatus|Status)(?:_code)?(?:[=(]|: )[45]\d\d\b|\bhttp\.Status\w*{_HTTP_ERROR}",
    ]
)
_LEAVES = r"(?:return(?: (?:None|nil|null|undefined))?|continue|break);?$"
_ASSIGNS = r"(?:(?:const|let|var) )?\w+ :?= "
_PRINTS = r"(?:print|\w+\.s?echo|(?:\w+\.)*stderr\.write|fmt\.F?[pP]rint\w*|println!)\("
_NOT_RUN_IN_PLACE = ("function_declaration", "_item", "use_declaration")  # as they are hoisted
_TELLING = 5  # words. A shorter statement, such as `return None`, recurs without having moved


@attrs.frozen(eq=False, slots=False)
class Spot:
    """A place for a mark: just before ``node``."""

    function: Function
    form: Form
    node: Any
    changed: list[Any] = attrs.Factory(list)  # the statements for which it stands
    parent: Spot | None = None  # if that did not run, this one needs no mention
    is_new: bool = False  # a branch that was not there, as opposed to an edit of one
    only_fails: bool = False  # it only raises, returns an error or logs
    is_elsewhere: bool = False

    def __str__(self) -> str:
        return f"{self.function.path}:{self.line}"

    @property
    def line(self) -> int:
        return self.function.source.line_of((self.changed or [self.node])[0])

    @property
    def span(self) -> tuple[int, int]:
        return self.function.source.span(self.node)

    @cached_property
    def key(self) -> str:
        """The name under which a probe reports that it ran."""
        place = [self.function.path, self.span, self.form.name, bool(self.changed)]
        return blake3(ascii([*place, self.function.name]).encode()).hexdigest(6)


def start_of(function: Function) -> Spot:
    body = body_of(function)
    return Spot(function, body.form, body.statements[0])


def changed_spots(
    functions: Mapping[Function, Function | None],
    removed: Iterable[Function],
    other_names: Collection[str],
) -> dict[Function, list[Spot]]:
    """``functions`` holds each with its old version. A statement that only moved did not change."""
    before = {old: branches_of(old) for old in {*functions.values(), *removed} if old}
    now = {function: branches_of(function) for function in functions}
    in_place = Counter(
        (old, opening, words) for old, opening, words, _ in _contents(before, other_names)
    )
    displaced = [
        (functions[function], statement, words)
        for function, opening, words, statement in _contents(now, other_names)
        if not _take(in_place, (functions[function], opening, words))
    ]
    left = Counter(_as_moved(old, words) for old, _, words in in_place.elements())
    changed = {node for old, node, words in displaced if not _take(left, _as_moved(old, words))}
    return {
        function: list(_spots(function, now[function], before[old] if old else [], changed))
        for function, old in functions.items()
    }


def _contents(
    branches: Mapping[Function, list[Branch]], other_names: Collection[str]
) -> Iterator[tuple[Function, str, tuple[str, ...], Any]]:
    """Each statement, after its function, its branch's opening and its own words."""
    for function in branches:
        for branch in branches[function]:
            for statement, inner in branch.statements.items():
                words = (w for w in function.source.words_of(statement, inner) if w[:5] != "block")
                blanked = tuple("#" if word[1:] in other_names else word for word in words)
                yield function, branch.opening, blanked, statement


def _take(stock: Counter[Any], key: object) -> bool:
    if stock[key] <= 0:
        return False
    stock[key] -= 1
    return True


def _as_moved(old: Function | None, words: tuple[str, ...]) -> object:
    return words if len(words) >= _TELLING else (old, words)


def _spots(
    function: Function, branches: list[Branch], before: list[Branch], changed: set[Any]
) -> Iterator[Spot]:
    openings = Counter(branch.opening for branch in before)
    nearest: dict[Branch | None, Spot | None] = {None: None}
    elsewhere: set[Branch | None] = set()
    for branch in branches:
        # Where no branch was gained, one with another opening is an old one under a new condition.
        is_new = not _take(openings, branch.opening) and len(branches) > len(before)
        is_elsewhere = branch.parent in elsewhere or bool(re.search(ELSEWHERE, branch.opening))
        # What follows such a condition may have been left early. If not, it is code like any other.
        if branch.parent in elsewhere or (is_elsewhere and not branch.opening.startswith("after ")):
            elsewhere.add(branch)
        own = [s for s in branch.statements if s in changed and _runs_in_place(function, s)]
        nearest[branch] = nearest[branch.parent]
        if own:
            only_fails = branch.is_flat and any(
                _only_fails([function.source.text_of(s) for s in some])
                for some in (own, branch.statements)
            )
            nearest[branch] = spot = Spot(
                function,
                branch.form,
                node=own[-1],
                changed=own,
                parent=nearest[branch.parent],
                is_new=is_new and function.name != TOP_LEVEL,
                only_fails=only_fails,
                is_elsewhere=is_elsewhere,
            )
            yield spot


def _runs_in_place(function: Function, statement: Any) -> bool:
    if getattr(statement, "type", "").endswith(_NOT_RUN_IN_PLACE):
        return False
    if function.name != TOP_LEVEL:
        return True
    # Outside functions, most is no code to test: imports, types, and tables of constants.
    words = function.source.words_of(statement)
    kinds = {word.partition(" ")[0] for word in words}
    if kinds & {"import", "require", "type", "function"}:
        return False
    return "call" in kinds or sum(word[0] == "$" for word in words) > 1


def _only_fails(statements: list[str]) -> bool:
    statements = [" ".join(text.split()) for text in statements]
    fails = {text for text in statements if re.search(_FAILS, text)}
    logs = {text for text in statements if re.match(LOGS, text)}
    # Where it fails, it may first put its message together, or show it.
    beside = f"{_LEAVES}|{_ASSIGNS}|{_PRINTS}" if fails else _LEAVES
    others = set(statements) - fails - logs
    return bool(fails or logs) and all(re.match(beside, text) for text in others)
