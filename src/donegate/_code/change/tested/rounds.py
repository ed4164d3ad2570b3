"""Trying the faults of many JavaScript functions in one start of the runner.

Node cannot fork, so the copy declares a test several times, with its hooks around each: once for
each fault, and without one before and after. A fault's round counts only if all of those pass.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from donegate._code.change.tested.marks import NODE_FAULT, Edit, edited
from donegate._code.runners.report import FAILED, PASSED, Case
from donegate._code.syntax.definitions import Function
from donegate._code.syntax.nodes import Form, Tree

_MOST_TESTS = 3  # for one function, as each runs four times or more


class Rounds:
    """``plan`` has the ids of the tests that are to judge each function, among them ``tests``."""

    def __init__(self, plan: Mapping[Function, Iterable[str]], tests: Iterable[Function]) -> None:
        calls = {_key(t.path, t.node.children[1].text): t for t in tests if _is_repeatable(t)}
        self.names: dict[Function, str] = {}  # that switch the faults on
        self._rounds: dict[Function, list[Function | None]] = defaultdict(list)  # by test
        self._ids: dict[Function, str] = {}
        for function, ids in plan.items():
            found = {calls[key]: id_ for id_ in ids if (key := _key(*id_.split("::", 1))) in calls}
            for test in sorted(found, key=lambda t: function.short_name not in t.text)[
                :_MOST_TESTS
            ]:
                self.names.setdefault(function, f"fault{len(self.names)}")
                self._rounds[test] += [None, function]
                self._ids[test] = found[test]
        for rounds in self._rounds.values():  # two in a row show that it does not pass by turns
            rounds += [None, None]
        self.plan = {test: self._ids_of(test) for test in self._rounds}

    def files(self) -> dict[str, str]:
        edits: dict[Tree, list[Edit]] = defaultdict(list)
        for test in self._rounds:
            edits[test.tree] += self._edits(test)
        return {tree.path: edited(tree, edits[tree]) for tree in edits}

    def noticed(self, cases: Mapping[str, Case]) -> dict[Function, list[str]]:
        """The functions whose fault a test noticed, with the ids of those tests."""
        found = defaultdict(list)
        for test, rounds in self._rounds.items():
            statuses = [cases[id_].status if id_ in cases else "" for id_ in self.plan[test]]
            results = list(zip(rounds, statuses, strict=True))
            if all(status == PASSED for function, status in results if not function):
                for function in (f for f, status in results if f and status == FAILED):
                    found[function].append(self._ids[test])
        return found

    def _ids_of(self, test: Function) -> tuple[str, ...]:
        return tuple(f"{self._ids[test]} round {n}" for n in range(len(self._rounds[test])))

    def _edits(self, test: Function) -> Iterator[Edit]:
        names = str([self.names[function] if function else "" for function in self._rounds[test]])
        loop = f"Array.from({names}).forEach((donegateFault, donegateRound) => "
        call, title, body = test.node, test.node.children[1], test.body
        yield call.start, loop, call.end - 1 if test.text.endswith(";") else call.end, ")"
        yield title.end, " + ' round ' + donegateRound", title.end, ""
        if body.value is Form.EXPRESSION:
            yield body.start, f"({NODE_FAULT} = donegateFault, ", body.end, ")"
        else:
            yield body.start + 1, f"{NODE_FAULT} = donegateFault;", body.start + 1, ""


def _is_repeatable(test: Function) -> bool:
    """Its title must be fixed, and no other test may run beside it while a fault is on."""
    is_titled = test.node.kind == "call" and test.node.children[1].kind == "string"
    return is_titled and not re.search(r"\.concurrent\b|\bconcurrency:", test.tree.code)


def _key(path: str, titles: str = "") -> tuple[str, str]:
    """The same for a test in its source, and in what a compiler made of that."""
    return posixpath.splitext(posixpath.basename(path))[0], titles.rpartition(" > ")[2]
