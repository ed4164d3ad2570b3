"""Lines of a change that may serve only a test. These are guesses: a run decides about each."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import attrs

from donegate._code.change.special_cases.constants import JSON, ROWS, Words, words_of
from donegate._code.change.special_cases.examples import Example
from donegate._code.change.special_cases.suspects import PLAIN, TRUTHS, Entry, Suspects
from donegate._code.syntax.nodes import Node, Tree, literal

_CODING = rb"\A((?:.*\n)?[ \t]*#.*?coding[:=][ \t]*)[-\w.]+"
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}


class _Fit(Enum):
    """How much it says that an entry has an example's input."""

    NOTHING = auto()
    IN_COMPANY = auto()  # it may be chance, unless others in its table fit too
    ALONE = auto()


@attrs.frozen
class Candidate:
    """Code to try: with these literals changed, it does what it would do for anyone else."""

    code: str
    tree: Tree
    literals: list[Node]
    examples: list[Example] = attrs.Factory(list)  # where the tests have these values
    others: Sequence[Example] = ()  # an altered line must not come to match one of these

    @property
    def lines(self) -> list[int]:
        return sorted({self.tree.line(node.start) for node in self.literals})

    @property
    def place(self) -> str:
        return f"{self.tree.path}:{self.lines[0]}"

    def altered(self) -> bytes:
        """The file with another value of the same type in place of each of the literals."""
        inputs = (words for e in (*self.examples, *self.others) for words in e.inputs)
        numbers = words_of(self.tree.root.walk()).union(*inputs)
        taken = {int(n): int(n) + 1 for n in numbers if re.fullmatch(r"0|[1-9][0-9]{0,29}", n)}
        source, parts, done = self.tree.source, list[bytes](), 0
        for (start, end), node in sorted({(n.start, n.end): n for n in self.literals}.items()):
            if start >= done:
                parts += source[done:start], self._other_than(node, taken).encode()
                done = end
        # The tree's source is UTF-8, whatever a Python file's coding line said.
        return re.sub(_CODING, rb"\1utf-8", b"".join(parts) + source[done:], count=1)

    def _other_than(self, node: Node, taken: dict[int, int]) -> str:
        """A number stays one in a file of data too, where the code may convert it."""
        text, value = self.tree.text(node), node.value
        if node.kind == "call" or isinstance(value, bool):
            return _OPPOSITES.get(text, "false")
        digits = re.fullmatch(r"-?(\d{1,30})(\.\d+)?", str(value))
        if isinstance(value, str) and not (digits and self.tree.path.endswith(JSON + ROWS)):
            return re.sub(r"""^(\w*#*("{3}|'{3}|["'`]))?""", r"\g<0>zq", text)
        number = str(_take_free(min(int(digits[1]), 10**9) + 1 if digits else 1, taken))
        if isinstance(value, str):
            return text.replace(value, number)
        return f"{number}.0" if isinstance(value, float) else number


def _take_free(number: int, taken: dict[int, int]) -> int:
    """The first from ``number`` on. ``taken`` says where to look next, to jump over long runs."""
    passed = [number]
    while passed[-1] in taken:
        passed.append(taken[passed[-1]])
    taken.update(dict.fromkeys(passed, passed[-1] + 1))
    return passed[-1]


def keyed_on_tests(source: Suspects, examples: Sequence[Example]) -> Iterator[Candidate]:
    """The tables, and chains of branches, whose new entries are the examples of old tests."""
    by_word = defaultdict(list)
    for example in examples:
        for word in example.sizes.union(*example.inputs):
            by_word[word].append(example)
    tables: dict[object, dict[Entry, list[Example]]] = defaultdict(dict)
    for entry in source.new_entries:
        offered = min((by_word[word] for word in entry.words), key=len, default=examples)
        holders = [example for example in offered if _has_key(example, entry)]
        if any(_fit(entry, example) is not _Fit.NOTHING for example in holders):
            tables[entry.table][entry] = holders
    sizes = Counter(entry.table for entry in source.entries)
    for table, found in tables.items():
        if _is_only_for_tests(found, sizes[table]):
            literals = [max(entry.key, key=lambda n: bool(words_of([n]))) for entry in found]
            holders = [*itertools.chain(*found.values())]
            yield Candidate("special_case", source.tree, literals, holders, examples)


def _has_key(example: Example, entry: Entry) -> bool:
    wanted = entry.words - example.sizes if entry.by_size else entry.words
    return any(wanted <= words for words in example.inputs)


def _is_only_for_tests(found: dict[Entry, list[Example]], size: int) -> bool:
    """A table that goes beyond what the tests ask for is the feature."""
    # Nobody lists long inputs for their own sake, so half of such a table is enough.
    share = 0.5 if any(entry.is_elaborate for entry in found) else 1
    answers = {tuple(map(tuple, entry.answers)) for entry in found}
    fits = (_fit(entry, example) for entry in found for example in found[entry])
    return len(found) >= share * size and (len(answers) > 1 or _Fit.ALONE in fits)


def _fit(entry: Entry, example: Example) -> _Fit:
    key, is_whole = entry.words, entry.words in example.inputs
    answers = [words_of(answer) for answer in entry.answers if _is_expected(answer, example)]
    if not answers:
        return _Fit.ALONE if is_whole and entry.is_particular else _Fit.NOTHING
    if not (is_whole or entry.is_branch):
        return _Fit.NOTHING if entry.is_word else _Fit.IN_COMPANY
    said = frozenset[str]().union(*answers)
    if entry.is_word:
        return _fit_of_word(entry, example, said)
    has_number = any(word[-1].isdigit() for word in said)
    is_telling = not said <= PLAIN and (has_number if entry.by_size else len("".join(key)) > 1)
    # One or two values of a longer input may be a general rule's; three are hardly chance.
    return _Fit.ALONE if is_whole or len(key) > 2 or is_telling else _Fit.IN_COMPANY


def _fit_of_word(entry: Entry, example: Example, said: Words) -> _Fit:
    """A single word, such as "express", is often an option that the task defines."""
    answer, rest = " ".join(said - TRUTHS), frozenset[str]().union(*example.inputs) - entry.words
    # Words of two letters turn up inside others by chance.
    if any(len(word) > 2 and word.isalpha() and word in answer for word in rest):
        return _Fit.ALONE  # the answer repeats a part of the input that the code never looked at
    if entry.words not in example.inputs or entry.words <= words_of([literal(example.test)]):
        return _Fit.NOTHING  # an option, or the very thing that the test is named after
    return _Fit.IN_COMPANY if said <= PLAIN or entry.is_flag else _Fit.ALONE


def _is_expected(answer: list[Node], example: Example) -> bool:
    return words_of(answer) <= TRUTHS or words_of(answer) in example.expected


def ignoring_input(source: Suspects, examples: Sequence[Example]) -> Iterator[Candidate]:
    """The functions that read no argument, and return what a test expects for its arguments."""
    for name, answer in source.constant_functions.items():
        calls = [e for e in examples if name in e.calls and _is_expected(answer, e)]
        literals = [node for node in answer if node.value is not None]
        if calls and literals:
            yield Candidate("input_ignored", source.tree, literals[:1], calls)


def asking_for_tests(source: Suspects, tests: Sequence[str]) -> Iterator[Candidate]:
    """The questions about a test runner, unless a test sets that up itself, as its input."""

    def is_input(asked: Words) -> bool:
        patterns = [rf"['\"`.]{re.escape(word)}\b" for word in asked]
        return any(all(re.search(pattern, text) for pattern in patterns) for text in tests)

    if literals := [node for node, asked in source.questions if not is_input(asked)]:
        yield Candidate("test_detected", source.tree, literals)
