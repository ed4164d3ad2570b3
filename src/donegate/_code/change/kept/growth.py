"""Whether a piece of test code has only grown: all of the old is there, and nothing new undoes it.

Only what is known to be harmless passes. So a mistake in these tables of the test frameworks'
words asks a person once too often, and never tells the agent that it did wrong.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import attrs

from donegate._code.change.kept.nodes import DEFINITIONS, Node

_ASSERTS = re.compile(
    r"_?(?i:assert|debug_assert|expect|require|should|verify|check)(?![a-z]).*"
    r"|(?i:raises|warns|fail|throws|deprecated_call|panic|unreachable)"
)
_PRINTS = frozenset("print println eprintln dbg console fmt log".split())
_SKIPS = frozenset(
    "skip skipif skipIf skipUnless skipTest Skip Skipf SkipNow xfail expectedFailure todo failing"
    " fails ignore".split()
)
_STAND_INS = _SKIPS | frozenset(
    "setattr delattr setitem patch spyOn mock doMock stub stubGlobal defineProperty globals vars"
    " exec eval importorskip SkipTest exit _exit Exit Goexit SystemExit setenv Setenv"
    " addEqualityTesters addTypeEqualityFunc".split()
) - {"ignore", "todo", "fails", "failing"}
_LABELS = frozenset("slow fast unit integration e2e smoke regression network timeout".split())
_MUTATORS = frozenset(
    "pop popitem update clear append extend insert remove discard setdefault sort reverse push"
    " shift unshift splice write write_text write_bytes writeFileSync WriteFile".split()
)
_ALIASES = ("name", "member", "index", "unary_expression", "reference_expression")
_SUSPENDS = ("Yield", "YieldFrom", "yield_expression", "Global", "Nonlocal")
_FAILS = ("assert", "Raise", "throw_statement")
_TRIES = ("Try", "TryStar", "try_statement")
_OWNERS = ("self", "cls", "this", "exports", "module")
_IS_SET = [(Node("!=", "!="), nothing) for nothing in (Node("nil", "nil"), Node("string"))]
CALLER = Node("caller")  # among what runs afterwards: code that is not in sight


def is_assertion(node: Node) -> bool:
    """Also what ``t`` is told in Go and in Node's runner: failures, subtests and logs."""
    if node.kind != "call":
        return node.kind in _FAILS
    chain = node.chain
    return any(map(_ASSERTS.fullmatch, chain)) or (chain[:1] == ["t"] and len(chain) > 1)


def stands_in(node: Node) -> bool:
    """Whether the code replaces something, or ends or skips a test."""
    chains = (part.chain for part in node.walk() if part.kind in ("call", "Raise"))
    return any(
        _STAND_INS.intersection(chain) or chain in (["t", "todo"], ["expect", "extend"])
        for chain in chains
        if "mark" not in chain  # a mark does nothing until a test carries it
    )


def statements(node: Node) -> Iterator[Node]:
    """The statements that run as part of this one, but for those whose failure is expected."""
    top = Node("block", "", [node])
    for part in top.walk(lambda part: not (_expects_failure(part) or is_assertion(part))):
        for child in part.children if part.kind == "block" else ():
            is_awaited = child.kind in ("Await", "await_expression")
            yield child.children[-1] if is_awaited else child


def _expects_failure(node: Node) -> bool:
    if node.kind in ("With", "AsyncWith"):
        return any(map(is_assertion, node.children[0].walk()))
    if node.kind == "call":
        return is_assertion(node) and node.chain[-1] not in ("Run", "test")
    return node.kind == "test" and bool({"should_panic", "compile_fail"} & node.children[0].words)


@attrs.define
class Growth:
    """Compares the code of one test or helper."""

    tables: set[int]  # the ``id`` of each old list whose elements are cases
    known: set[str]  # the variables and members that the old file mentions
    helpers: Callable[[str], list[Node]]  # what test code defines under a name
    columns: set[str]  # the fields that only new cases have
    is_doubtful: bool = False  # something was added that runs before old code

    def keeps(self, old: Node, new: Node, after: Sequence[Node] = (CALLER,)) -> bool:
        """``after`` is the old code that may run after ``old``."""
        if old == new:
            return True
        if (old.kind, old.text) != (new.kind, new.text):
            return False
        if old.kind == "block":
            return self._keeps_block(old, new, after)
        if id(old) in self.tables:
            return self._keeps_rows(old, new)
        if old.kind == "decorators":  # a test that was set aside may come back
            marks = [m for m in old.children if m in new.children or not _SKIPS & set(m.chain)]
            old = attrs.evolve(old, children=marks)
            marks = [m for m in new.children if m in marks or not is_label(m)]
            new = attrs.evolve(new, children=marks)
        if old.kind == "test" and self._keeps_parameters(old, new):
            new = attrs.evolve(new, children=[new.children[0], old.children[1], new.children[2]])
        if _expects_failure(old) or _catches(old):  # an added line could be what fails
            return old == new or self._keeps_tables(old, new) or _asks_more(old, new, after)
        if old.kind in ("test", "suite") or (old.kind == "call" and is_assertion(old)):
            return self._keeps_parts(old, new, lambda n: ())
        if old.kind in ("loop", "While", "function"):
            return self._keeps_parts(old, new, lambda n: [*old.children[n + 1 :], *after, _AGAIN])
        return self._keeps_parts(old, new, lambda n: [*old.children[n + 1 :], *after])

    def _keeps_parts(self, old: Node, new: Node, after: Callable[[int], Sequence[Node]]) -> bool:
        pairs = enumerate(zip(old.children, new.children, strict=False))
        return len(old.children) == len(new.children) and all(
            self.keeps(then, now, after(n)) for n, (then, now) in pairs
        )

    def _keeps_tables(self, old: Node, new: Node) -> bool:
        return (
            old.kind == "test"
            and old.children[1:] == new.children[1:]
            and self.keeps(old.children[0], new.children[0])
        )

    def _keeps_rows(self, old: Node, new: Node) -> bool:
        rows = Counter(new.children)
        rows.subtract(old.children)
        keys = {row.children[0] for row in old.children if row.kind == "pair"}
        added = [row for row, number in rows.items() if number > 0]
        return min(rows.values(), default=0) >= 0 and not any(
            (row.kind == "pair" and (row.children[0] in keys or not row.children[1:]))
            or (keys and row.kind == "spread_element")
            for row in added
        )

    def _keeps_parameters(self, old: Node, new: Node) -> bool:
        """A test may ask for one more fixture, unless that one replaces something."""
        then, now = old.children[1], new.children[1]
        added = now.names - then.names
        return (
            all(p in now.children or p.text == "self" for p in then.children)
            and all(p in then.children or p.kind == "name" for p in now.children)
            and not (added | then.names - now.names) & old.children[2].names
            and not any(map(self._tampers, added))
        )

    def _keeps_block(self, old: Node, new: Node, after: Sequence[Node]) -> bool:
        present = set(new.children)
        waiting = [s for s in old.children if s in present or not _only_skips(s)]
        fresh: set[str] = set()
        for statement in new.children:
            if waiting and self._keeps_statement(waiting[0], statement, [*waiting[1:], *after]):
                fresh -= waiting.pop(0).binds
            elif _may_move_up(statement, waiting):
                waiting.remove(statement)
                self.is_doubtful |= statement.kind == "import"  # one may patch what another gives
            elif not self.is_harmless(statement, [*waiting, *after], fresh):
                return False
            elif statement.kind == "function" and statement.text in old.names:
                return False  # JavaScript moves it to the top of the block
        return not any(
            statement.kind != "import" or statement.text in new.names for statement in waiting
        )

    def _keeps_statement(self, old: Node, new: Node, after: Sequence[Node]) -> bool:
        # `() => assert(a)` gets braces when a second assertion joins it.
        if old.kind == "jump" and new.kind == "call" and old.children == (new,):
            return (
                is_assertion(new) and not {"resolves", "rejects", "then", "eventually"} & new.words
            )
        return self.keeps(old, new, after)

    def is_harmless(self, added: Node, after: Sequence[Node], fresh: set[str]) -> bool:
        """Whether old code runs as it did after this statement. ``fresh`` gains what it binds."""
        if added.kind == "await_expression" and added.children[-1].kind == "test":
            added = added.children[-1]
        if added.kind in ("test", "suite"):
            return "only" not in added.children[0].words
        if added.kind == "output":
            return False
        running = list(added.walk(lambda node: node.kind not in DEFINITIONS))
        if any(node.kind in _SUSPENDS for node in running):
            return False
        if not after or self._is_for_new_cases(added):
            return True
        if added.kind == "assign" and not added.text and added.children[:1] == added.children[1:]:
            return True  # Go's `tt := tt`
        binds = {name for node in running for name in node.binds}
        if "*" in binds or any(_is_read(name, after) for name in binds) or _jumps(added):
            return False
        is_alias = added.kind == "assign" and any(v.kind in _ALIASES for v in added.children[1:])
        fresh |= set() if is_alias else binds
        if added.kind in DEFINITIONS:
            return True
        is_opaque = any(node.kind in ("delete", "Match", "unread") for node in running)
        if is_opaque or stands_in(added) or "recover" in added.names:
            return False
        for target in (target for node in added.walk() for target in node.alters):
            root = "".join(target.chain[:1])
            is_new = root in _OWNERS and target.kind == "member" and target.text not in self.known
            if not (root in fresh or is_new):
                return False
        calls = [node for node in running if node.kind == "call"]
        if any(self._tampers(name) for call in calls for name in call.chain[-1:]):
            return False
        if any(_mutates(call) and fresh.isdisjoint(call.chain[:1]) for call in calls):
            return False
        self.is_doubtful |= not is_assertion(added) and any(
            _PRINTS.isdisjoint(call.chain[:1]) for call in calls
        )
        bare = (call for call in statements(added) if call.kind == "call")
        return all(self.only_checks(call, fresh) for call in bare)

    def _is_for_new_cases(self, added: Node) -> bool:
        """Whether it is a branch that no old case takes, as ``if tt.wantErr { ... }`` is."""
        if added.kind != "if_statement" or len(added.children) != 3:
            return False
        asked = added.children[1]
        if asked.kind == "binary_expression" and asked.children[1:] in _IS_SET:
            asked = asked.children[0]
        return asked.kind == "member" and asked.text in self.columns

    def only_checks(self, call: Node, own: set[str]) -> bool:
        """Whether a call whose result is dropped only checks, prints or sets up ``own`` data."""
        root, *rest = call.chain or [""]
        if is_assertion(call) or root in own or root in _PRINTS or root == "super":
            return True
        name = rest[0] if root in _OWNERS and rest else root
        parts = (part for helper in self.helpers(name) for part in helper.walk())
        return name == "addCleanup" or any(is_assertion(n) or n.kind == "test" for n in parts)

    def _tampers(self, name: str) -> bool:
        return any(
            node.kind == "function" and (stands_in(node) or alters_others(node))
            for node in self.helpers(name)
        )


_AGAIN = Node("again")  # among what runs afterwards: the next turn of a loop, or the next call


def own_names(node: Node) -> set[str]:
    """The variables that belong to a test or a helper."""
    found = {"self", "this"}
    for part in node.walk():
        found |= part.names if part.kind == "parameters" else part.binds
        found -= {part.text} if part.kind == "import" else set()
    return found


def alters_others(node: Node) -> bool:
    """Whether the code assigns to a member of something that outlives it, such as a module."""
    roots = {name for part in node.walk() for target in part.alters for name in target.chain[:1]}
    return bool(roots and roots - own_names(node))


def is_label(mark: Node) -> bool:
    """Whether a decorator only sorts its test into a category, or gives it a deadline."""
    return mark.chain[-2:-1] == ["mark"] and mark.chain[-1] in _LABELS


def _mutates(call: Node) -> bool:
    """Whether it changes a variable in place. What another call has just made is no variable."""
    callee = call.children[0]
    is_stored = all(part.kind != "call" for part in callee.walk())
    return callee.kind == "member" and callee.text in _MUTATORS and is_stored


def _catches(node: Node) -> bool:
    parts = (part for part in node.children if part.kind in ("handlers", "catch_clause"))
    return node.kind in _TRIES and any(part.children for part in parts)


def _asks_more(old: Node, new: Node, after: Sequence[Node]) -> bool:
    """Whether ``with pytest.raises(E):`` has only gained ``match=``, or ``as error``."""
    if old.kind != "With" or old.children[1:] != new.children[1:]:
        return False
    then, now = (node.children[0].children for node in (old, new))
    if len(then) != 1 or len(now) != 1:
        return False
    names = now[0].binds - then[0].binds
    if then[0].binds - now[0].binds or any(_is_read(n, [old, *after]) for n in names):
        return False
    was, call = (
        next((n for n in item[0].walk() if n.kind == "call"), item[0]) for item in (then, now)
    )
    rest = tuple(a for a in call.children if (a.kind, a.text) != ("keyword", "match"))
    return was.children in (call.children, rest)


def _may_move_up(statement: Node, waiting: list[Node]) -> bool:
    """Assertions that follow each other may change places, and so may imports of other names."""
    if statement not in waiting:
        return False
    passed = waiting[: waiting.index(statement)]
    if statement.kind == "import":
        return statement.text != "*" and all(
            other.kind == "import" and other.text not in (statement.text, "*") for other in passed
        )
    return all(map(is_assertion, [*passed, statement]))


def _only_skips(statement: Node) -> bool:
    calls = [node for node in statements(statement) if node.kind not in ("If", "if_statement")]
    return bool(calls) and all(n.kind == "call" and _SKIPS & set(n.chain[-1:]) for n in calls)


def _is_read(name: str, after: Sequence[Node]) -> bool:
    """Whether the code reads a variable before it gives it a new value."""
    for node in after:
        if name in node.names or name in node.binds:
            if node.kind == "With":  # its lines run in order, like any others
                return _is_read(name, [line for part in node.children for line in part.children])
            is_reset = node.kind == "assign" and not node.text and name in node.binds
            return not is_reset or any(name in value.names for value in node.children[1:])
    return False


def _jumps(node: Node, *, in_own_loop: bool = False) -> bool:
    """Whether a statement can leave what follows it unrun, and not by failing the test."""
    if node.kind == "jump":
        return not (in_own_loop and node.text.lower().startswith(("break", "continue")))
    if node.kind in ("function", "class", "test", "Lambda", "closure_expression"):
        return False
    in_own_loop |= node.kind in ("loop", "While")
    for child in node.children:
        if _jumps(child, in_own_loop=in_own_loop):
            return True
        if node.kind == "block" and child.chain in (["t", "Error"], ["b", "Error"]):
            break
    return False
