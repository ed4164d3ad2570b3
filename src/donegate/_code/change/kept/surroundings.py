"""Comparing what tests depend on: helpers, fixtures, hooks, imports and the groups around them."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import attrs

from donegate._code.change.kept import effects
from donegate._code.change.kept.change import MOST_OFFERS, Change, likest
from donegate._code.change.kept.growth import UNSEEN, After, Growth
from donegate._code.change.kept.outline import Unit
from donegate._code.change.kept.rewording import says_the_same
from donegate._code.change.kept.source_change import Followed, SourceChange
from donegate._code.change.kept.tables import tables_in
from donegate._code.change.kept.version import Version
from donegate._code.syntax.canonical import respelt
from donegate._code.syntax.nodes import Node
from donegate._code.syntax.parsing import language_of

_TEAR_DOWN = ("teardown", "after")
_SET_UP = ("setup", "before", *_TEAR_DOWN)
_GLOBALS = ("vitest", "@jest/globals")  # their names are there without an import too


@attrs.define(slots=False)
class Surroundings:
    _old: Version
    _new: Version
    _files: list[tuple[Unit, Unit]]  # those that differ, each as it was and as it is
    _source: SourceChange
    groups: dict[Unit, Unit] = attrs.Factory(dict)  # each that stays where it was, then and now
    followed: set[Followed] = attrs.Factory(set)
    # What only a run can clear: code that old tests now run first, and what new code leaves behind.
    has_set_up: bool = False
    has_traces: bool = False

    def look_for_traces(self, unit: Unit) -> None:
        """A new test may leave something behind that the old ones then pass by."""
        growth, own = self._growth(unit, unit), effects.own_names(unit.node)
        steps = list(effects.statements(unit.node))
        self.has_traces |= (
            effects.alters_others(unit.node)
            or unit.assigned != unit.variables
            or not all(growth.only_checks(step, own) for step in steps if step.kind == "call")
            or any(effects.stands_in(step) for step in steps if step.kind == "assign")
        )

    def compare_group(self, old: Unit, new: Unit) -> Iterator[Change]:
        """All but the tests themselves, for a group that stays where it was."""
        self.groups[old] = new
        if not all(map(self._growth(old, new).keeps, old.node.children[:2], new.node.children)):
            yield Change.of([old], [new])
        waiting = defaultdict(list)
        for group in (member for member in new.members if member.role == "group"):
            waiting[group.titles].append(group)
        for group in (member for member in old.members if member.role == "group"):
            if waiting[group.titles]:
                yield from self.compare_group(group, waiting[group.titles].pop(0))
            elif group.node.find("unread"):  # that may hide a test
                yield Change.of([group], [])
        added = (group for groups in waiting.values() for group in groups)
        yield from (Change.of([], [g]) for g in added if "only" in g.node.children[0].words)
        if new.members or not any(old.below("test")):  # tests that moved have a check of their own
            yield from self._compare_unnamed(old, old.unnamed, new.unnamed)
        for name in sorted(old.definitions.keys() | new.definitions.keys()):
            yield from self._compare_definitions(old, new, name)

    def _compare_definitions(self, old: Unit, new: Unit, name: str) -> Iterator[Change]:
        then, now = old.definitions.get(name, []), new.definitions.get(name, [])
        if [self.groups.get(unit) for unit in then] == now or _nodes(then) == _nodes(now):
            return
        if any(u.role == "hook" for u in then + now) or self._is_part_of_its_callers(then, now):
            return
        is_import = all(unit.node.kind == "import" for unit in then)
        if not then:
            yield from self._added_definition(old, new, name)
        elif is_import and name not in old.words:
            is_passed_on = bool(now) and not any(old.below("test"))
            # To a linter the import of an autouse fixture is unused, but it applies to each test.
            if is_passed_on or any(unit.role == "hook" for unit in self._old.resolve(old, name)):
                yield from self._compare_name(old, new, name)
        elif now or _is_used(name, new, is_import=is_import) or self._is_missed(then, name):
            yield from self._compare_name(old, new, name)

    def _is_part_of_its_callers(self, then: list[Unit], now: list[Unit]) -> bool:
        """A helper of which each call gained or lost an argument is compared in those calls."""
        sizes = {len(u.node.children[1].children) for u in then + now if u.node.kind == "function"}
        if (len(then), len(now), len(sizes)) != (1, 1, 2):
            return False
        name, file = then[0].node.text, then[0].file
        given, passed = _arguments_to(file, name), _arguments_to(now[0].file, name)
        is_each_changed = bool(given) and given.isdisjoint(passed) and None not in given | passed
        return is_each_changed and [*self._old.files(self._old.paths, name)] == [file]

    def _is_missed(self, gone: list[Unit], name: str) -> bool:
        """Whether other files still name a definition that is gone, and has not moved."""
        if gone[0].node.kind == "import" or any(gone[0].below("test")):
            return False
        elsewhere = (file.definitions.get(name, []) for _, file in self._files)
        if any(self._keep_all(gone, found) for found in elsewhere):
            return False
        users = self._new.files(self._new.paths, name)
        return any(name in file.words and not file.find(name) for file in users)

    def _added_definition(self, old: Unit, new: Unit, name: str) -> Iterator[Change]:
        added = new.definitions[name]
        users = [old, *self._old.inherited(old)]
        inside = (member for user in users if name in user.words for member in user.members)
        if added[0].node.kind == "import" and _was_there(added[0].node, old):
            return
        if any(name in unit.words and name in _free_names(unit) for unit in inside):
            yield from self._compare_name(old, new, name)
        elif self._overrides_a_fixture(added[0], name) or not all(
            self._is_harmless(old, unit) for unit in added if unit.node.kind == "assign"
        ):
            yield Change.of([], added)
        elif added[0].node.kind == "import":
            if any(unit.role == "hook" for unit in self._new.resolve(new, name)):
                yield Change.of([], added)
            # An import that nothing uses is there for its effects.
            self.has_set_up |= name not in new.words and any(new.below("test"))
        elif added[0].node.kind == "function":
            self.has_set_up |= effects.alters_others(added[0].node)

    def _overrides_a_fixture(self, added: Unit, name: str) -> bool:
        if added.node.kind != "function" or "fixture" not in added.node.children[0].words:
            return False
        # What each old file that asks for it got, and what stands in that place now.
        pairs = [(file, added) for file in self._old.files(self._old.around(added.path), name)]
        for file in self._old.files(self._beneath(added.path), name):
            pairs += ((file, now) for now in self._new.files([file.path]))
        return any(
            not self._keep_all(self._old.resolve(then, name), self._new.resolve(now, name))
            for then, now in pairs
            if name in effects.parameters_in(then.node)
        )

    def _beneath(self, path: str) -> Iterator[str]:
        """The old files that see this one's definitions without an import."""
        is_shared = path.endswith(("conftest.py", ".go"))
        others = self._old.paths & self._new.paths if is_shared else ()
        return (other for other in others if path in self._new.around(other))

    def compare_new_file(self, file: Unit) -> Iterator[Change]:
        """A new file bears on old tests where it shares their scope, or patches a module."""
        for unit in (member for member in file.members if member.node not in self.earlier):
            name = min(unit.node.binds, default="")
            is_passed_on = unit.role == "hook" and name != "*" and unit.node.kind != "directive"
            if is_passed_on and any(self._beneath(file.path)):
                bears = not self._is_harmless(file, unit)
            elif unit.role == "statement" and file.path.endswith(".py"):
                bears = _patches_a_module(unit)
            else:
                bears = self._overrides_a_fixture(unit, name)
            if bears:
                yield Change.of([], [unit])

    @cached_property
    def earlier(self) -> set[Node]:
        """All that stood at the top of the files that differ."""
        return {unit.node for file, _ in self._files for unit in file.members}

    def compare_places(self, old: Unit, new: Unit) -> Iterator[Change]:
        """What a test depends on must mean the same at its new place."""
        old_scopes, new_scopes = old.scopes, new.scopes
        if posixpath.dirname(old.path) != posixpath.dirname(new.path):
            old_scopes = [*old_scopes, *self._old.files(self._old.around(old.path))]
            new_scopes = [*new_scopes, *self._new.files(self._new.around(new.path))]
        if _heads(old_scopes) != _heads(new_scopes):
            yield Change.of([old], [new], f"moved under other settings, to {new.path}: {new.label}")
        yield from self._compare_unnamed(old.file, _unnamed(old_scopes), _unnamed(new_scopes))
        waiting = {n for n in _free_names(old) if n in new.words or not old.origin_of(n)}
        waiting = waiting.union(*(head.names for head in _heads(old_scopes)))
        waiting = waiting.union(*map(_free_names, _unnamed(old_scopes)))
        for base in (base for scope in old_scopes for base in self._old.inherited(scope)):
            waiting |= base.words & old.scopes[0].definitions.keys()
        seen: set[str] = set()
        while waiting := waiting - seen:
            seen.add(name := min(waiting))
            yield from self._compare_name(old, new, name)
            waiting = waiting.union(*map(_free_names, old.find(name)))

    def _compare_name(self, old: Unit, new: Unit, name: str) -> Iterator[Change]:
        then, now = self._old.resolve(old, name), self._new.resolve(new, name)
        if not self._keep_all(then, now):
            yield Change.of(then, now)

    def _compare_unnamed(self, scope: Unit, old: list[Unit], new: list[Unit]) -> Iterator[Change]:
        has = Counter(_nodes(new))
        extra = has - Counter(_nodes(old))
        spare = dict.fromkeys(unit for unit in new if unit.node in extra)
        for unit in (unit for unit in old if unit.node not in has):
            partner = next((n for n in islice(spare, MOST_OFFERS) if self.keeps(unit, n)), None)
            if partner is None:
                partner = likest(unit, spare)
                yield Change.of([unit], [partner] if partner else [])
            if partner:
                del spare[partner]
        yield from (Change.of([], [unit]) for unit in spare if not self._is_harmless(scope, unit))

    def _is_harmless(self, scope: Unit, added: Unit) -> bool:
        """Set-up that is new passes if it only provides what old code never asks for."""
        node, growth = added.node, self._growth(scope, added)
        name = "".join(node.chain[-1:]) if node.kind == "call" else node.text
        if name.lower().startswith(_SET_UP) and node.kind in ("call", "function"):
            bodies = [n.children[2] for n in (node, *node.children) if n.kind == "function"]
            steps, self.has_set_up = [step for body in bodies for step in body.children], True
            after: After = UNSEEN if node.kind == "function" else ([scope.node],)
            if name.lower().startswith(_TEAR_DOWN):  # it tidies up, once a test has had its say
                steps = [s for s in steps if s.kind != "call" or effects.stands_in(s)]
                return all(growth.is_harmless(step, after, set()) for step in steps)
        elif added.role == "hook":  # but Rust's `use a::*` may come with a file's first tests
            return added.path.endswith(".rs") and node.kind == "import" and not scope.members
        else:
            steps, after = [node], UNSEEN
        fresh = _new_variables(scope, added)
        if added.role == "statement":
            after += ([scope.node],)
        is_harmless = bool(steps) and all(growth.is_harmless(s, after, fresh) for s in steps)
        self.has_set_up |= growth.is_doubtful
        return is_harmless

    def _keep_all(self, old: list[Unit], new: list[Unit]) -> bool:
        return len(old) == len(new) and all(map(self.keeps, old, new))

    def keeps(self, old: Unit, new: Unit) -> bool:
        if old.node == new.node or self.groups.get(old) is new or self._grew(old, new, new.node):
            return True
        undone, followed = self._source.undone(old, new)
        if not (followed and self._grew(old, new, undone)):
            return False
        self.followed |= followed
        return True

    def _grew(self, old: Unit, new: Unit, code: Node) -> bool:
        """``code`` is the new unit's. Tried as written, in a linter's spelling, and reworded."""
        growth = self._growth(old, new)
        if not growth.keeps(old.node, code):
            then, now = (respelt(each, language_of(old.path)) for each in (old.node, code))
            growth.tables = set(map(id, tables_in(then)))
            if not growth.keeps(then, now):
                is_reworded = says_the_same(old, then, new, now)
                self.has_traces |= is_reworded  # the old wording must still pass
                return is_reworded
            self.has_traces = True  # a linter assumes the usual types: `in a` is not `in a.keys()`
        self.has_set_up |= growth.is_doubtful
        if effects.own_names(code) - effects.own_names(old.node) or code.words - old.words:
            self.look_for_traces(new)
        return True

    def _growth(self, old: Unit, new: Unit) -> Growth:
        known, owner = old.file.words, old.parent
        if old.title == ("__init__",) and owner and not _heads([owner]):
            known = old.words.union(owner.definitions)  # no other attribute has a value yet
        return Growth(
            tables=old.file.tables,
            known=known,
            helpers=lambda name: _nodes(self._new.resolve(new, name)),
            columns=new.file.columns - old.file.columns - old.file.words,
            shared={name for name in new.assigned - new.variables if _is_shared(name, old, new)},
        )


def _is_shared(name: str, old: Unit, new: Unit) -> bool:
    """Whether old code elsewhere reads what a unit leaves in a variable that is not its own."""
    if new.path.endswith(".go") and not new.find(name):
        return True  # a setting of the code under test
    return old.role != "test" and any(found.node.kind == "assign" for found in old.find(name))


def _arguments_to(file: Unit, name: str) -> set[int | None]:
    """How many each call of a function has. None stands for any other use of it."""
    counts = {id(call.children[0]): len(call.children) for call in file.node.find("call")}
    return {counts.get(id(node)) for node in file.node.walk() if node.word == name}


def _new_variables(scope: Unit, added: Unit) -> set[str]:
    """Those that it mentions, and that only the new version of its file defines."""
    names = (n for n in added.node.names - scope.file.words if n not in scope.file.definitions)
    return {name for name in names if any(d.node.kind != "import" for d in added.file.find(name))}


def _was_there(added: Node, scope: Unit) -> bool:
    """Whether a name meant the same before: as a global, or as an import for the source above."""
    imports = (n for n in scope.tree.root.children if (n.kind, n.text) == ("import", added.text))
    is_global = added.children[0].text in _GLOBALS
    return is_global or any(node.children[:2] == added.children[:2] for node in imports)


def _patches_a_module(statement: Unit) -> bool:
    node = statement.node
    patched = {t.chain[0] for t in node.alters if t.kind == "member" and t.chain}
    is_import = any(d.node.kind == "import" for root in patched for d in statement.find(root))
    return is_import or (node.kind == "call" and bool({"patch", "setattr"} & {*node.chain}))


def _is_used(name: str, scope: Unit, *, is_import: bool) -> bool:
    """``cart.copy()`` is no use of ``import copy``. ``self.copy`` and ``super::copy`` may be."""
    is_bare = is_import and not scope.parent and not scope.path.endswith(".rs")
    return name in scope.words and (not is_bare or name in scope.node.names)


def _nodes(units: list[Unit]) -> list[Node]:
    return [unit.node for unit in units]


def _unnamed(scopes: list[Unit]) -> list[Unit]:
    return [unit for scope in scopes for unit in scope.unnamed]


def _heads(scopes: list[Unit]) -> list[Node]:
    """The decorators, base classes and modifiers of groups."""
    return [part for scope in scopes for part in scope.node.children[:2] if part.children]


def _free_names(unit: Unit) -> set[str]:
    """The names that it takes from its surroundings. A parameter may be a fixture."""
    if unit.role == "group":
        heads = (head.names for head in _heads([unit]))
        return set().union(*heads, *map(_free_names, unit.members))
    parts = list(unit.node.walk())
    found = unit.node.names - {name for part in parts[1:] for name in part.binds}
    for part in parts:
        if part.kind == "member" and part.chain[:1] in (["self"], ["cls"]):
            found.add(part.text)
    return found
