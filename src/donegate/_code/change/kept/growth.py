"""Whether a piece of test code has only grown: all of the old is there, and nothing undoes it."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Collection, Container
from itertools import chain, islice

import attrs

from donegate._code.change.kept import effects
from donegate._code.change.kept.effects import PRINTS, SKIPS, is_assertion, stands_in
from donegate._code.syntax.nodes import DEFINITIONS, Node, literal

# The old code that may run after some point, the nearest first.
After = tuple[Collection[Node], ...]
UNSEEN: After = ([Node("unseen")],)  # the caller, or the next call
_ALIASES = ("name", "member", "index", "unary")
_SUSPENDS = ("yield", "Global", "Nonlocal", "output")
_OPAQUE = (("unary", "delete"), ("choice", "match"))  # they unbind or bind names unseen
_OWNERS = ("self", "cls", "this", "exports", "module")
_NOTHING = (Node("constant", "nil"), literal(""))
_FARTHEST_MOVE = 100  # statements; looking further would take time that grows with the square


@attrs.define(kw_only=True)
class Growth:
    """Compares the code of one test or helper."""

    tables: set[int]  # the ``id`` of each old list whose elements are cases
    known: Container[str]  # the variables and members that old code may read
    helpers: Callable[[str], list[Node]]  # what test code defines under a name
    columns: set[str]  # the fields that only new cases have
    shared: set[str]  # the variables that old code elsewhere may read
    is_doubtful: bool = False  # something was added that runs before old code

    def keeps(self, old: Node, new: Node, after: After = UNSEEN) -> bool:
        if old == new:
            return True
        if (old.kind, old.text) != (new.kind, new.text):
            return False
        if id(old) in self.tables:
            return _keeps_rows(old, new)
        if effects.expects_failure(old) or any(part.kind == "catch" for part in old.children):
            return self._keeps_failure(old, new, after)
        match old.kind:
            case "block":
                return self._keeps_block(old, new, after)
            case "import":
                return _is_backport(old, new)
            case "parameter":  # linters have an unused one lose its name
                names = old.children[0].names | new.children[0].names
                is_read = self._is_any_read(names, after[:2])  # the other parameters, and the body
                return old.children[1:] == new.children[1:] and not is_read
            case "decorators":
                old, new = _binding_marks(old, new)
            case "test" if self._keeps_parameters(old, new):
                new = new.having([new.children[0], old.children[1], new.children[2]])
        return self._keeps_parts(old, new, after)

    def _keeps_parts(self, old: Node, new: Node, after: After) -> bool:
        if len(old.children) != len(new.children):
            return False
        ends_there = old.kind in ("test", "suite") or (old.kind == "call" and is_assertion(old))
        if old.kind in ("loop", "while"):
            after = ([_next_turn(old)], *after)
        elif old.kind == "function":
            after += UNSEEN
        return all(
            then == now
            or self.keeps(then, now, () if ends_there else (old.children[n + 1 :], *after))
            for n, (then, now) in enumerate(zip(old.children, new.children, strict=True))
        )

    def _keeps_failure(self, old: Node, new: Node, after: After) -> bool:
        """Where a failure is expected or caught, an added line could be what fails."""
        if old.kind not in ("test", "with") or old.children[1:] != new.children[1:]:
            return False
        then, now = old.children[0], new.children[0]
        if old.kind == "test":
            return self.keeps(then, now)
        if len(then.children) != 1 or len(now.children) != 1:
            return False
        # `with pytest.raises(E):` may gain `match=`, and gain or lose a name that is not read.
        then, now = then.children[0], now.children[0]
        was, call = ([*item.find("call"), item][0] for item in (then, now))
        rest = tuple(a for a in call.children if (a.kind, a.text) != ("keyword", "match"))
        is_read = self._is_any_read(now.binds ^ then.binds, (old.children[1].children, *after))
        return was.children in (call.children, rest) and not is_read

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

    def _keeps_block(self, old: Node, new: Node, after: After) -> bool:
        present, old_names, new_names = set(new.children), old.names, new.names
        waiting = deque(s for s in old.children if s in present or not _may_go(s, new_names))
        fresh: set[str] = set()
        for statement in new.children:
            if waiting:
                first = waiting.popleft()
                if self._keeps_statement(first, statement, (waiting, *after)):
                    fresh -= first.binds
                    continue
                waiting.appendleft(first)
            if _may_move_up(statement, list(islice(waiting, _FARTHEST_MOVE))):
                waiting.remove(statement)
                self.is_doubtful |= statement.kind == "import"  # one may patch what another gives
            elif not self.is_harmless(statement, (waiting, *after), fresh):
                return False
            elif statement.kind == "function" and statement.text in old_names:
                return False  # JavaScript moves it to the top of the block
        return not waiting

    def _keeps_statement(self, old: Node, new: Node, after: After) -> bool:
        if old.kind == "jump" and old.children == (new,):  # `() => assert(a)` got braces
            is_promise = {"resolves", "rejects", "then", "eventually"} & new.words
            return new.kind == "call" and is_assertion(new) and not is_promise
        is_assigned = (new.kind, new.text) == ("assign", "") and not new.alters
        if is_assigned and new.children[1:] == (old,):  # a result is now looked at
            return not (self._is_any_read(new.binds, after) or any(map(self.helpers, new.binds)))
        return self.keeps(old, new, after)

    def is_harmless(self, added: Node, after: After, fresh: set[str]) -> bool:
        """Whether old code runs as it did after this statement. ``fresh`` gains what it binds."""
        if added.kind == "await" and added.children[0].kind == "test":
            added = added.children[0]
        if added.kind in ("test", "suite"):
            return "only" not in added.children[0].words
        running = list(added.walk(lambda node: node.kind not in DEFINITIONS))
        if any(node.kind in _SUSPENDS for node in running):
            return False
        if not any(after) or self._passes_old_cases_by(added):
            return True
        binds = {name for node in running for name in node.binds}
        if "*" in binds or self._is_any_read(binds, after) or effects.jumps(added):
            return False
        is_alias = added.kind == "assign" and any(v.kind in _ALIASES for v in added.children[1:])
        if not is_alias:
            fresh |= binds
        return added.kind in DEFINITIONS or self._leaves_all_alone(added, running, fresh)

    def _leaves_all_alone(self, added: Node, running: list[Node], fresh: set[str]) -> bool:
        """Whether a statement changes nothing but what is ``fresh``, as far as its syntax shows."""
        is_opaque = any(n.kind == "unread" or (n.kind, n.text) in _OPAQUE for n in running)
        if is_opaque or stands_in(added) or "recover" in added.names:
            return False
        if not all(self._is_own(t, fresh) for node in added.walk() for t in node.alters):
            return False
        calls = [node for node in running if node.kind == "call"]
        fresh = fresh | self._set_up_by(added)
        for call in calls:
            is_foreign = effects.mutates(call) and fresh.isdisjoint(call.chain[:1])
            if is_foreign or any(map(self._tampers, call.chain[-1:])):
                return False
            self.is_doubtful |= not is_assertion(added) and PRINTS.isdisjoint(call.chain[:1])
        bare = (call for call in effects.statements(added) if call.kind == "call")
        return all(self.only_checks(call, fresh) for call in bare)

    def _is_own(self, target: Node, fresh: set[str]) -> bool:
        root = "".join(target.chain[:1])
        is_new_member = target.kind == "member" and target.text not in self.known
        return root in fresh or (root in _OWNERS and is_new_member)

    def _set_up_by(self, added: Node) -> set[str]:
        """A ``with`` block that asserts is a case of its own, and may call what is imported."""
        is_case = added.kind == "with" and any(map(is_assertion, added.children[1].children))
        names = added.names if is_case else ()
        return {name for name in names if [h.kind for h in self.helpers(name)] == ["import"]}

    def _passes_old_cases_by(self, added: Node) -> bool:
        match added:
            case Node("assign", "", [target, value]):
                return target == value  # Go's `tt := tt`
            case Node("choice", _, [Node("branch", _, [asked, _])]):  # `if tt.wantErr { ... }`
                if asked.text == "!=" and asked.children[-1] in _NOTHING:
                    asked = asked.children[0]
                return asked.kind == "member" and asked.text in self.columns
        return False

    def only_checks(self, call: Node, own: set[str]) -> bool:
        """Whether a call whose result is dropped only checks, prints or sets up ``own`` data."""
        root, *rest = call.chain or [""]
        if is_assertion(call) or root in own or root in PRINTS or root == "super":
            return True
        name = rest[0] if root in _OWNERS and rest else root
        parts = (part for helper in self.helpers(name) for part in helper.walk())
        return name == "addCleanup" or any(is_assertion(n) or n.kind == "test" for n in parts)

    def _tampers(self, name: str) -> bool:
        functions = (node for node in self.helpers(name) if node.kind == "function")
        return any(stands_in(node) or effects.alters_others(node) for node in functions)

    def _is_any_read(self, names: set[str], after: After) -> bool:
        known = (name for name in names if name in self.known and name != "_")
        return bool(names & self.shared) or any(effects.reads(chain(*after), n) for n in known)


def _next_turn(loop: Node) -> Node:
    head = Node("head", "", (part for part in loop.children if part.kind != "block"))
    lines = (line for part in loop.children if part.kind == "block" for line in part.children)
    return Node("unseen", "", [head, *lines])


def _may_go(statement: Node, mentioned: set[str]) -> bool:
    """A skip, and an import that nothing uses."""
    if statement.kind == "import":
        return statement.text not in mentioned and statement.text != "*"
    return effects.only_skips(statement)


def _is_backport(old: Node, new: Node) -> bool:
    """Whether an import of the package ``mock`` became one of ``unittest.mock``."""
    then, now = ("/".join(part.text for part in n.children if part.text) for n in (old, new))
    return then.split("/")[0] == "mock" and now == f"unittest/{then}"


def _binding_marks(old: Node, new: Node) -> tuple[Node, Node]:
    """Both lists of decorators, less a skip that is gone and a label that is new."""
    marks = [m for m in old.children if m in new.children or not SKIPS & set(m.chain)]
    return old.having(marks), new.having(
        m for m in new.children if m in marks or not effects.is_label(m)
    )


def _keeps_rows(old: Node, new: Node) -> bool:
    """In a mapping, a new row must not take the place of an old one."""
    rows = Counter(new.children)
    rows.subtract(old.children)
    keys = {row.children[0] for row in old.children if row.kind == "pair"}
    added = [row for row, number in rows.items() if number > 0]
    return min(rows.values(), default=0) >= 0 and not any(
        (row.kind == "pair" and row.children[0] in keys)
        or (row.kind == "spread" and old.text in ("Dict", "object"))
        for row in added
    )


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
