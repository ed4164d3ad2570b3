"""What in a source file could serve only a test, as far as that shows without the tests."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import attrs

from donegate._code.change.special_cases.examples import FUNCTIONS, Scope, words_of
from donegate._code.change.special_cases.outline import Node, Outline

_MOST_OPTIONS = 200  # of one condition: `and` multiplies them
TRUTHS = {"true", "false"}  # a test may expect these without writing them
PLAIN = {*TRUTHS, "0", "1", "-1"}
_SMALL = {*PLAIN, "2", "3"}
_MAPS = ("Map", "dict", "from", "freeze")  # any other call is given a record, not a table
_MATCHERS = r"(?i)equal|^(eq|isclose|(starts|ends)_?with|has(prefix|suffix)?|includes|contains)$"
_A_TEST = r"(?i)(?<![a-z])((py|unit|vi|doc)?test(s|ing)?|jest|mocha)(?![a-z])"
_SURROUNDINGS = {
    *"environ getenv Getenv LookupEnv env var var_os modules sys argv execArgv Args args".split(),
    *"stack _getframe f_back f_code f_globals co_name co_filename filename function".split(),
    *"Lookup Caller globalThis global".split(),
}


@attrs.frozen
class Entry:
    """An answer that is given for one constant: a branch, a case or a row of a table."""

    table: object  # the same for the entries that choose between values of the same thing
    key: list[Node]
    answers: list[list[Node]]
    is_branch: bool = False  # it may test a part of the input, which a row cannot
    by_size: bool = False  # the key is compared with a length
    is_flag: bool = False  # the function compares that thing, and has no other use for it


class Suspects:
    """Answers for constants, functions that ignore their input, and questions about a runner."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.entries: list[Entry] = []
        self.constant_functions: dict[str, list[list[Node]]] = {}
        self.questions: list[tuple[Node, frozenset[str]]] = []  # and the texts asked with
        self._overloads = Counter(n.value for n in outline.root.walk() if n.kind in FUNCTIONS)
        self._visit(outline.root, Scope(outline.root), outline.root, [])
        self.entries = [entry for entry in self.entries if not is_boundary(entry)]
        self.new_entries = [e for e in self.entries if e.answers or is_particular(e)]

    def __bool__(self) -> bool:
        return bool(self.new_entries or self.constant_functions or self.questions)

    def forget(self, earlier: Sequence[Suspects]) -> None:
        """Drop what the changed files already had, so that a move or a rewrite is nothing new."""
        # A text that the code had, or a word in its comments, is asked for; examples aside.
        text = "\n".join(old.code() for old in earlier if self.new_entries)
        text = re.sub(r"""(?m)^\s*(>>>|#|//|\*).*\w\(.*""", "", text)
        prose, quoted = set(re.findall(r"\w+", text)), text.replace('"', "'")
        keys = {words_of(entry.key) for old in earlier for entry in old.entries}
        self.new_entries = [
            entry
            for entry in self.new_entries
            if words_of(entry.key) not in keys
            and not all(f"'{part.value}'" in quoted for part in entry.key)
            and not (is_word(entry.key) and entry.key[0].value in prose)
        ]
        asked = {node.value for old in earlier for node, _ in old.questions}
        self.questions = [question for question in self.questions if question[0].value not in asked]
        for old in earlier:
            for name, answers in old.constant_functions.items():
                if [*map(words_of, answers)] == [
                    *map(words_of, self.constant_functions.get(name, ()))
                ]:
                    self.constant_functions.pop(name, None)

    def code(self) -> str:
        """The file's text, less its inline tests."""
        text = self.outline.source.decode()
        for node in self.outline.root.walk():
            if node.kind == "test":
                text = text.replace(self.outline.text(node.children[0]), "")
        return text

    def _visit(self, node: Node, scope: Scope, function: Node, outer: list[Node]) -> None:
        if node.kind in FUNCTIONS:
            scope, function, outer = Scope(node, scope), node, []
            self._note_constant_function(node, scope)
        elif node.kind == "return" and node.children and node.children[0].kind == "within":
            # `return n in (5, 13)` is a table of the inputs that get a yes.
            self._note_branch(node.children[0], [[]], scope, function, outer)
        elif node.kind in ("return", "assign", "unless") and node.children:
            # `return is_even(n) and n != 1900` makes an exception with no branch.
            self._note_branch(node.children[-1], [], scope, function, outer)
        for n, child in enumerate(node.children):
            inner = outer
            if node.kind == "branch" and n == 1:
                condition = node.children[0]
                keys = self._note_branch(condition, _answers(child, scope), scope, function, outer)
                inner = keys[0] if len(keys) == 1 else outer
            elif node.kind == "block" or (node.kind == "branch" and n == 0):
                self._note_questions(child)
            if child.kind == "list" and (node.kind != "call" or node.children[0].value in _MAPS):
                self._note_table(child, scope)
            if child.kind != "test":
                self._visit(child, scope, function, inner)

    def _note_branch(
        self,
        condition: Node,
        answers: list[list[Node]],
        scope: Scope,
        function: Node,
        outer: list[Node],
    ) -> list[list[Node]]:
        keys = [key + outer for key in _keys(condition, scope) if key]
        subject = frozenset(condition.names()).difference(scope.values)
        bare = [Entry((function, subject), key, []) for key in keys]
        if not any(answers or is_particular(entry) for entry in bare):  # no need to know more
            self.entries += bare
            return keys
        nodes = list(function.walk())
        conditions = [condition, *(n.children[0] for n in nodes if n.kind == "branch")]
        compared = {part for whole in conditions for part in whole.walk(skip=("operation",))}
        uses = (node for node in nodes if node.kind == "name" and node.value in subject)
        is_flag = compared.union(function.children[0].walk()).issuperset(uses)
        origins = [n for n in nodes if n.kind == "assign" and n.children[0].value in subject]
        by_size = any({"len", "length"} & {*node.names()} for node in (condition, *origins))
        self.entries += (
            Entry((function, subject), k, answers, True, by_size, is_flag) for k in keys
        )
        return keys

    def _note_table(self, table: Node, scope: Scope) -> None:
        for row in table.children:
            if row.kind in ("pair", "list") and len(row.children) > 1:
                key = scope.constant(Node("list", row.children[:-1]))
                if key:
                    self.entries.append(Entry(table, key, _answers(row.children[-1], scope)))

    def _note_constant_function(self, function: Node, scope: Scope) -> None:
        """A method that others share may ignore its input: that is how a default is written."""
        given, body = set(function.children[0].names()) - {"self", "cls"}, function.children[1]
        is_alone = function.kind == "function" and self._overloads[function.value] == 1
        if is_alone and given and {*given, "arguments", "locals"}.isdisjoint(body.names()):
            returned = [node for node in body.walk(skip=FUNCTIONS) if node.kind == "return"]
            if len(returned) < 2 and (answers := _answers(body, scope)[-1:]):
                self.constant_functions[function.value] = answers

    def _note_questions(self, statement: Node) -> None:
        nodes = list(statement.walk(skip=("block", "branch", "test", *FUNCTIONS)))
        names = {node.value for node in nodes if node.kind in ("name", "member")}
        texts = [n for n in nodes if n.kind == "literal" and isinstance(n.value, str)]
        for node in nodes:
            owner = node.children[0].value if node.children else None
            if node.kind == "member" and owner in ("env", "globalThis", "global"):
                texts.append(Node("literal", [], node.value, node.end - len(node.value), node.end))
            elif node.kind == "call" and self.outline.text(node) in (
                "testing.Testing()",
                "cfg!(test)",
            ):
                question = Node("call", [], self.outline.text(node), node.start, node.end)
                self.questions.append((question, frozenset([question.value])))
        if statement.kind != "branch" and not names.isdisjoint(_SURROUNDINGS):
            self.questions += (
                (text, frozenset(text.value for text in texts))
                for text in texts
                if re.search(_A_TEST, text.value) and " " not in text.value
            )


def _keys(condition: Node, scope: Scope) -> list[list[Node]]:
    """The constants for which a condition holds: a list of literals for each way that it can."""
    parts = condition.children
    if any(part.kind == "operation" and part.value == "%" for part in parts):
        return [[]]  # a remainder is the same for many inputs
    if condition.kind == "or":
        return [key for part in parts for key in _keys(part, scope)]
    if condition.kind == "and":
        ways = itertools.product(*(_keys(part, scope) for part in parts))
        return [[*itertools.chain(*way)] for way in itertools.islice(ways, _MOST_OPTIONS)]
    if condition.kind == "call" and re.search(_MATCHERS, str(parts[0].value)):
        parts = [*parts[1:], *parts[0].children]
        if condition.children[0].value in ("includes", "contains", "has") and len(parts) == 2:
            return _keys(Node("within", parts), scope)
    elif condition.kind == "within" and (options := scope.resolve(parts[1])).kind == "list":
        items = (item.children[0] if item.kind == "pair" else item for item in options.children)
        return [scope.constant(item) or [] for item in items] or [[]]
    elif condition.kind not in ("equals", "within"):
        return [[]]
    sides = sorted(parts, key=lambda side: side.kind == "call")  # f(1) == 2 is keyed on the 2
    return [next(filter(None, map(scope.constant, sides)), [])]


def _answers(body: Node, scope: Scope) -> list[list[Node]]:
    """The constants that a branch returns, assigns or prints."""
    if body.kind == "block":
        return [answer for statement in body.children for answer in _answers(statement, scope)]
    if body.kind in ("return", "assign") and body.children:
        body = body.children[-1]
    answer = scope.constant(body)
    return [] if answer is None else [answer]


def is_boundary(entry: Entry) -> bool:
    """Nothing, one character, the first few numbers: where general code has its base cases."""
    key = entry.key
    if len(key) == 1 and isinstance(key[0].value, str):
        return len(key[0].value) < 2 or not key[0].value.strip()
    if any(isinstance(part.value, str) and len(part.value) > 5 for part in key):
        return False  # however few different words it has, as "[1, [1, 1]]" does
    is_small = all(words_of(answer) <= _SMALL for answer in entry.answers)
    return len(key) < 4 and words_of(key) <= (_SMALL if is_small and len(key) < 3 else PLAIN)


def is_word(key: list[Node]) -> bool:
    """A name, such as "express" or ".py", and so perhaps one of a set that the task defines."""
    text = key[0].value if len(key) == 1 else None
    return isinstance(text, str) and bool(re.fullmatch(r"[-.]*[^\W\d][\w./-]*", text))


def is_particular(entry: Entry) -> bool:
    """Whether general code would hardly ask for just this value, whatever it then does."""
    key, words = entry.key, words_of(entry.key)
    if is_elaborate(key) or is_word(key):
        return is_elaborate(key)
    if len(key) == 1 and isinstance(key[0].value, int | float):
        # A code is only ever compared, and a unit is where general code turns over.
        is_long = re.fullmatch(r"(?!10*$|1024$).{4,}", "".join(words))
        return not entry.is_flag and bool(is_long or key[0].value < -1)
    is_options = len(key) > 1 and all(is_word([part]) for part in key)
    return len(words - _SMALL) > 1 and not is_options


def is_elaborate(key: list[Node]) -> bool:
    is_long = len(key) > 3 and len(words_of(key)) > 2
    return is_long or any(len(str(literal.value).split()) > 2 for literal in key)
