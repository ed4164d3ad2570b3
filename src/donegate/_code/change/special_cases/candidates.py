"""Lines of a change that may serve only a test. These are guesses: a run decides about each."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import attrs

from donegate._code.change.special_cases.examples import Example, Words, words_of
from donegate._code.change.special_cases.outline import Node, Outline
from donegate._code.change.special_cases.suspects import (
    PLAIN,
    TRUTHS,
    Entry,
    Suspects,
    is_elaborate,
    is_particular,
    is_word,
)


@attrs.frozen
class Candidate:
    """Code to try: with these literals changed, it does what it would do for anyone else."""

    code: str
    outline: Outline
    literals: list[Node]
    examples: list[Example] = attrs.Factory(list)  # where the tests have these values
    others: Sequence[Example] = ()  # an altered line must not come to match one of these

    @property
    def lines(self) -> list[int]:
        return sorted(set(map(self.outline.line, self.literals)))

    @property
    def place(self) -> str:
        return f"{self.outline.path}:{self.lines[0]}"

    def altered(self) -> bytes:
        """The file with another value of the same type in place of each of the literals."""
        taken = {
            node.value for node in self.outline.root.walk() if isinstance(node.value, int | float)
        }
        used = {
            word for e in (*self.examples, *self.others) for words in e.inputs for word in words
        }
        source = self.outline.source
        places = {(node.start, node.end): node for node in self.literals}
        for (start, end), node in sorted(places.items(), reverse=True):
            text = self.outline.text(node)
            if node.kind == "call":
                text = "false"
            elif isinstance(node.value, bool):
                text = {"True": "False", "False": "True", "true": "false"}.get(text, "true")
            elif isinstance(node.value, int | float):
                near = itertools.count(int(min(abs(node.value), 10**9)) + 1)
                number = next(n for n in near if n not in taken and str(n) not in used)
                taken.add(number)
                text = f"{number}.0" if isinstance(node.value, float) else str(number)
            else:
                text = re.sub(r"""^(\w*#*("{3}|'{3}|["'`]))?""", r"\g<0>zq", text)
            source = source[:start] + text.encode() + source[end:]
        return source


def keyed_on_tests(source: Suspects, examples: Sequence[Example]) -> Iterator[Candidate]:
    """The tables, and chains of branches, whose new entries are the examples of old tests."""
    tables: dict[object, list[tuple[Entry, list[Example], bool]]] = {}
    for entry in source.new_entries:
        key = words_of(entry.key)
        holders = [
            example
            for example in examples
            if any(
                key <= words | (example.sizes if entry.by_size else set())
                for words in example.inputs
            )
        ]
        fits = [fit for example in holders if (fit := _fit(entry, key, example))]
        if fits:
            tables.setdefault(entry.table, []).append((entry, holders, "alone" in fits))
    sizes = Counter(entry.table for entry in source.entries)
    for table, found in tables.items():
        entries = [entry for entry, _, _ in found]
        answers = {repr([[n.value for n in a] for a in entry.answers]) for entry in entries}
        # A table that goes beyond what the tests ask for is the feature.
        share = 0.5 if any(is_elaborate(entry.key) for entry in entries) else 1
        if len(found) >= share * sizes[table] and (len(answers) > 1 or any(f[2] for f in found)):
            literals = [max(entry.key, key=lambda n: len(words_of([n])) > 0) for entry in entries]
            yield Candidate(
                "special_case",
                source.outline,
                literals,
                [e for _, holders, _ in found for e in holders],
                examples,
            )


def _fit(entry: Entry, key: Words, example: Example) -> str:
    """Whether an entry is this example: "alone", only "in company" of others that are, or ""."""
    is_whole = key in example.inputs
    answers = [a for a in entry.answers if _is_expected(a, example)]
    if not answers:
        return "alone" if is_whole and is_particular(entry) else ""
    if not (is_whole or entry.is_branch):
        return "" if is_word(entry.key) else "in company"
    is_plain = all(words_of(answer) <= PLAIN for answer in answers)
    if not is_word(entry.key):
        has_number = any(word[-1].isdigit() for answer in answers for word in words_of(answer))
        is_telling = not is_plain and (has_number if entry.by_size else len("".join(key)) > 1)
        return "alone" if is_whole or len(key) > 2 or is_telling else "in company"
    rest = frozenset().union(*example.inputs) - key
    said = " ".join(word for answer in answers for word in words_of(answer) - TRUTHS)
    if any(len(word) > 2 and word.isalpha() and word in said for word in rest):
        return "alone"  # the answer repeats a part of the input that the code never looked at
    if not is_whole or key <= words_of([Node("literal", value=example.test)]):
        return ""  # an option, or the very thing that the test is named after
    return "in company" if is_plain or entry.is_flag else "alone"


def _is_expected(answer: list[Node], example: Example) -> bool:
    return words_of(answer) <= TRUTHS or words_of(answer) in example.expected


def ignoring_input(source: Suspects, examples: Sequence[Example]) -> Iterator[Candidate]:
    """The functions that read no argument, and return what a test expects for its arguments."""
    for name, (answer,) in source.constant_functions.items():
        calls = [e for e in examples if name in e.calls and _is_expected(answer, e)]
        literals = [node for node in answer if node.value is not None]
        if calls and literals:
            yield Candidate("input_ignored", source.outline, literals[:1], calls)


def asking_for_tests(source: Suspects, tests: Iterable[str]) -> Iterator[Candidate]:
    """The questions about a test runner, unless a test sets that up itself, as its input."""
    texts = list(tests)
    literals = [
        node
        for node, asked in source.questions
        if not any(
            all(re.search(rf"['\"`.]{re.escape(a)}\b", text) for a in asked) for text in texts
        )
    ]
    if literals:
        yield Candidate("test_detected", source.outline, literals)
