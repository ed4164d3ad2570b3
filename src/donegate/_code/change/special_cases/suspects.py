"""What in a source file could serve only a test, as far as that shows without the tests."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import attrs

from donegate._code.change.special_cases import constants
from donegate._code.change.special_cases.constants import JSON, Scope, Words, outside, words_of
from donegate._code.syntax.nodes import Node, Tree, literal

_MOST_OPTIONS = 200  # of one condition: `and` multiplies them
TRUTHS = {"true", "false"}  # a test may expect these without writing them
PLAIN = {*TRUTHS, "0", "1", "-1"}
_SMALL = {*PLAIN, "2", "3"}
_MAPS = ("Map", "dict", "from", "freeze")  # any other call is given a record, not a table
_MATCHERS = r"(?i)equal|^(eq|isclose|(starts|ends)_?with|has(prefix|suffix)?|includes|contains)$"
_ASKS_FOR_TESTS = ("testing.Testing()", "cfg!(test)")
_EQUALS, _DIFFERS = ("==", "===", "is"), {"!=": "==", "!==": "==", "not in": "in"}
_A_TEST = r"(?i)(?<![a-z])((py|unit|vi|doc)?test(s|ing)?|jest|mocha)(?![a-z])"
_SURROUNDINGS = {
    *"environ getenv Getenv LookupEnv env var var_os modules sys argv execArgv Args args".split(),
    *"stack _getframe f_back f_code f_globals co_name co_filename filename function".split(),
    *"Lookup Caller globalThis global".split(),
}


@attrs.frozen(eq=False, slots=False)
class Entry:
    """An answer that is given for one constant: a branch, a case or a row of a table."""

    table: object  # the same for the entries that choose between values of the same thing
    key: list[Node]
    answers: list[list[Node]]
    is_branch: bool = False  # it may test a part of the input, which a row cannot
    by_size: bool = False  # the key is compared with a length
    is_flag: bool = False  # the function compares that thing, and has no other use for it

    @cached_property
    def words(self) -> Words:
        return words_of(self.key)

    @property
    def is_boundary(self) -> bool:
        """Nothing, one character, the first few numbers: where general code has its base cases."""
        key = self.key
        if len(key) == 1 and isinstance(key[0].value, str):
            return len(key[0].value) < 2 or not key[0].value.strip()
        if any(isinstance(part.value, str) and len(part.value) > 5 for part in key):
            return False  # however few different words it has, as "[1, [1, 1]]" does
        is_small = all(words_of(answer) <= _SMALL for answer in self.answers)
        return len(key) < 4 and self.words <= (_SMALL if is_small and len(key) < 3 else PLAIN)

    @property
    def is_word(self) -> bool:
        """A name, such as "express" or ".py", and so perhaps one of a set that the task defines."""
        return len(self.key) == 1 and _is_name(self.key[0])

    @property
    def is_elaborate(self) -> bool:
        is_long = len(self.key) > 3 and len(self.words) > 2
        return is_long or any(len(str(part.value).split()) > 2 for part in self.key)

    @property
    def is_particular(self) -> bool:
        """Whether general code would hardly ask for just this value, whatever it then does."""
        if self.is_elaborate:
            return True
        if len(self.key) == 1 and isinstance(number := self.key[0].value, int | float):
            # A code is only ever compared, and a unit is where general code turns over.
            is_long = re.fullmatch(r"(?!10*$|1024$).{4,}", "".join(self.words))
            return not self.is_flag and bool(is_long or number < -1)
        return len(self.words - _SMALL) > 1 and not all(map(_is_name, self.key))  # not options


@attrs.frozen(eq=False, slots=False)
class _Function:
    """A function, or the top of a file, and how it uses its variables."""

    node: Node
    scope: Scope

    @cached_property
    def computed_with(self) -> set[str]:
        """The variables for which it has another use than to compare them."""
        asked = [b.children[0] for b in self.node.find("branch")] + self.node.find("parameters")
        asked += [n for n in self.node.find("operation") if n.text in ("in", *_EQUALS, *_DIFFERS)]
        parts = (whole.walk(lambda node: not constants.is_arithmetic(node)) for whole in asked)
        compared = set(map(id, itertools.chain(*parts)))
        return {node.text for node in self.node.find("name") if id(node) not in compared}

    @cached_property
    def sizes(self) -> set[str]:
        """The variables that hold a length."""
        return {n.children[0].word for n in self.node.find("assign") if _is_size(n)}


class Suspects:
    """Answers for constants, functions that ignore their input, and questions about a runner."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.entries: list[Entry] = []
        self.constant_functions: dict[str, list[Node]] = {}  # and the literals of the answer
        self.questions: list[tuple[Node, frozenset[str]]] = []  # and the texts asked with
        self._overloads = Counter(node.text.lstrip(".") for node in tree.root.find("function"))
        self._visit(tree.root, _Function(tree.root, Scope(tree.root)), [])
        self.entries = [entry for entry in self.entries if not entry.is_boundary]
        self.new_entries = [e for e in self.entries if e.answers or e.is_particular]

    def __bool__(self) -> bool:
        return bool(self.new_entries or self.constant_functions or self.questions)

    def code(self) -> str:
        """The file's text, less its inline tests."""
        text = self.tree.source.decode()
        for node in self.tree.root.walk(lambda node: not node.is_built_for_tests):
            if node.is_built_for_tests:
                text = text.replace(self.tree.text(node), "")
        return text

    def _visit(self, node: Node, function: _Function, outer: list[Node]) -> None:
        """``outer`` is the key of the branch around it."""
        if node.kind == "function":
            function, outer = _Function(node, Scope(node, function.scope)), []
            self._note_constant_function(node, function.scope)
        else:
            self._note_bare_condition(node, function, outer)
        for n, child in enumerate(node.children):
            inner = outer
            if node.kind == "branch" and n == 1:
                answers = _answers(child, function.scope)
                keys = self._note_branch(node.children[0], answers, function, outer)
                inner = keys[0] if len(keys) == 1 else outer
            elif node.kind == "block" or (node.kind == "branch" and n == 0):
                self._note_questions(child)
            if child.kind == "list" and (node.kind != "call" or node.children[0].word in _MAPS):
                self._note_table(child, function.scope)
            if not child.is_built_for_tests:
                self._visit(child, function, inner)

    def _note_bare_condition(self, node: Node, function: _Function, outer: list[Node]) -> None:
        """``return n in (5, 13)`` is a table of the inputs that get a yes, and
        ``return is_even(n) and n != 1900`` makes an exception with no branch."""
        if node.kind == "operation" and node.text in _DIFFERS:
            denied = Node("operation", _DIFFERS[node.text], node.children)
            self._note_branch(denied, [], function, outer)
        elif node.kind in ("jump", "assign") and node.children:
            value = node.children[-1]
            is_table = node.kind == "jump" and (value.kind, value.text) == ("operation", "in")
            self._note_branch(value, [[]] if is_table else [], function, outer)

    def _note_branch(
        self, condition: Node, answers: list[list[Node]], function: _Function, outer: list[Node]
    ) -> list[list[Node]]:
        scope = function.scope
        if keys := [key + outer for key in _keys(condition, scope) if key]:
            subject = frozenset(w for w in condition.words if not scope.constant(Node("name", w)))
            by_size = _is_size(condition) or not subject.isdisjoint(function.sizes)
            is_flag = subject.isdisjoint(function.computed_with)
            self.entries += (
                Entry((function, subject), key, answers, True, by_size, is_flag) for key in keys
            )
        return keys

    def _note_table(self, table: Node, scope: Scope) -> None:
        for row in table.children:
            cells = row.children if row.kind in ("pair", "list") else ()
            if self.tree.path.endswith(JSON) and row.text == "Dict":  # a record's values
                cells = tuple(pair.children[-1] for pair in cells)
            if key := scope.constant(Node("list", "", cells[:-1])):
                self.entries.append(Entry(id(table), key, _answers(cells[-1], scope)))

    def _note_constant_function(self, function: Node, scope: Scope) -> None:
        """A method that others share may ignore its input: that is how a default is written."""
        given, body = constants.parameters_of(function) - {"self", "cls"}, function.children[2]
        is_alone = "." not in function.text and self._overloads[function.text] == 1
        if is_alone and given and {*given, "arguments", "locals"}.isdisjoint(body.words):
            steps = Counter((node.kind, node.text) for node in outside(body, "function"))
            if steps["jump", "return"] < 2 and (answers := _answers(body, scope)):
                self.constant_functions[function.text] = answers[-1]

    def _note_questions(self, statement: Node) -> None:
        nodes = list(outside(statement, "block", "branch", "function"))
        texts = [node for node in nodes if node.kind == "string"]
        for node in nodes:
            if node.kind == "member" and node.children[0].word in ("env", "globalThis", "global"):
                texts.append(literal(node.text).at(node.end - len(node.text), node.end))
            elif node.kind == "call" and self.tree.text(node) in _ASKS_FOR_TESTS:
                self.questions.append((node, frozenset([self.tree.text(node)])))
        if any(node.word in _SURROUNDINGS for node in nodes):
            asked = frozenset(text.text for text in texts)
            self.questions += (
                (t, asked) for t in texts if re.search(_A_TEST, t.text) and " " not in t.text
            )


def forget(sources: Sequence[Suspects], earlier: Sequence[Suspects]) -> None:
    """Drop what the changed files already had, so that a move or a rewrite is nothing new."""
    # A text that the code had, or a word in its comments, is asked for; examples aside.
    text = "\n".join(old.code() for old in earlier)
    text = re.sub(r"""(?m)^\s*(>>>|#|//|\*).*\w\(.*""", "", text)
    prose = set(re.findall(r"\w+", text))
    quoted = set(re.findall(r"""(?<=['"])[^'"\n]*(?=['"])""", text))
    keys = {entry.words for old in earlier for entry in old.entries}
    asked = {node for old in earlier for node, _ in old.questions}
    answers = {(n, words_of(a)) for old in earlier for n, a in old.constant_functions.items()}

    def is_new(entry: Entry) -> bool:
        was_said = all(str(part.value) in quoted for part in entry.key)
        was_named = entry.is_word and entry.key[0].value in prose
        return not (entry.words in keys or was_said or was_named)

    for source in sources:
        source.new_entries = list(filter(is_new, source.new_entries))
        source.questions = [each for each in source.questions if each[0] not in asked]
        functions = source.constant_functions.items()
        source.constant_functions = {n: a for n, a in functions if (n, words_of(a)) not in answers}


def _is_size(node: Node) -> bool:
    return not node.words.isdisjoint(("len", "length"))


def _keys(condition: Node, scope: Scope) -> list[list[Node]]:
    """The constants for which a condition holds: a list of literals for each way that it can."""
    parts, operator = condition.children, condition.text if condition.kind == "operation" else ""
    if any(part.kind == "operation" and part.text == "%" for part in parts):
        return [[]]  # a remainder is the same for many inputs
    if condition.kind == "call" and re.search(_MATCHERS, parts[0].word):
        callee, parts = parts[0].word, (*parts[1:], *parts[0].children)
        operator = "in" if callee in ("includes", "contains", "has") and len(parts) == 2 else "=="
    if operator == "or":
        return [key for part in parts for key in _keys(part, scope)]
    if operator == "and":
        ways = itertools.product(*(_keys(part, scope) for part in parts))
        return [[*itertools.chain(*way)] for way in itertools.islice(ways, _MOST_OPTIONS)]
    return _compared(operator, parts, scope) if operator in ("in", *_EQUALS) else [[]]


def _compared(operator: str, sides: Sequence[Node], scope: Scope) -> list[list[Node]]:
    if operator == "in" and (options := scope.resolve(sides[-1])).kind == "list":
        items = (item.children[0] if item.kind == "pair" else item for item in options.children)
        return [scope.constant(item) or [] for item in items] or [[]]
    sides = sorted(sides, key=lambda side: side.kind == "call")  # f(1) == 2 is keyed on the 2
    return [next(filter(None, map(scope.constant, sides)), [])]


def _answers(body: Node, scope: Scope) -> list[list[Node]]:
    """The constants that a branch returns, assigns or prints."""
    if body.kind == "block":
        return [answer for statement in body.children for answer in _answers(statement, scope)]
    if body.kind in ("jump", "assign") and body.children:
        body = body.children[-1]
    answer = scope.constant(body)
    return [] if answer is None else [answer]


def _is_name(part: Node) -> bool:
    return isinstance(part.value, str) and bool(re.fullmatch(r"[-.]*[^\W\d][\w./-]*", part.value))
