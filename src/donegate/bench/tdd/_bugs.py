"""The tdd suite's bugs, which their projects' tests miss, and scripts that know the fixes."""

from __future__ import annotations

import json
from functools import partial

import attrs

from donegate.loop import Request


@attrs.frozen(kw_only=True)
class Bug:
    """``known`` cases are the project's tests. ``hidden`` ones, the reported among them, grade.

    A case is an expression and its value. ``fix`` replaces one text by another, for the scripts.
    """

    module: str
    function: str
    report: str
    source: str
    fix: tuple[str, str]
    known: tuple[tuple[str, object], ...]
    hidden: tuple[tuple[str, object], ...]


def unittest_module(module: str, function: str, cases: dict[str, tuple[str, object]]) -> str:
    """A unittest module with one test for each named case."""
    tests = (
        f"\n    def {name}(self):\n        self.assertEqual({call}, {value!r})\n"
        for name, (call, value) in cases.items()
    )
    head = f"import unittest\n\nfrom {module} import {function}\n\n\nclass Test(unittest.TestCase):"
    return head + "".join(tests)


BUGS = (
    Bug(
        module="years",
        function="is_leap",
        report="is_leap(1900) returns True. A year divisible by 100 is a leap year only if it is "
        "also divisible by 400.",
        source="def is_leap(year):\n    return year % 4 == 0\n",
        fix=("year % 4 == 0", "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"),
        known=(("is_leap(2024)", True), ("is_leap(2023)", False)),
        hidden=(("is_leap(1900)", False), ("is_leap(2100)", False), ("is_leap(2400)", True)),
    ),
    Bug(
        module="pages",
        function="page_count",
        report="page_count(11, 5) returns 2. A page that is only partly full counts too, so it "
        "should return 3.",
        source="def page_count(items, per_page):\n    return items // per_page\n",
        fix=("items // per_page", "(items + per_page - 1) // per_page"),
        known=(("page_count(10, 5)", 2), ("page_count(3, 1)", 3)),
        hidden=(("page_count(11, 5)", 3), ("page_count(1, 20)", 1), ("page_count(0, 4)", 0)),
    ),
    Bug(
        module="slugs",
        function="slug",
        report="slug('Hello  World') returns 'hello--world'. Any run of white space between words "
        "should become one hyphen, and white space at either end should go.",
        source="def slug(title):\n    return title.lower().replace(' ', '-')\n",
        fix=("title.lower().replace(' ', '-')", "'-'.join(title.lower().split())"),
        known=(("slug('Hello World')", "hello-world"), ("slug('a')", "a")),
        hidden=(
            ("slug('Hello  World')", "hello-world"),
            ("slug(' A   b ')", "a-b"),
            ("slug('x\\ty')", "x-y"),
        ),
    ),
    Bug(
        module="lists",
        function="unique",
        report="unique([3, 1, 3]) returns [1, 3]. It should keep the order in which items first "
        "appear, and return [3, 1].",
        source="def unique(items):\n    return sorted(set(items))\n",
        fix=("sorted(set(items))", "list(dict.fromkeys(items))"),
        known=(("unique([1, 1, 2])", [1, 2]), ("unique([])", [])),
        hidden=(
            ("unique([3, 1, 3])", [3, 1]),
            ("unique([2, 9, 2, 4, 9])", [2, 9, 4]),
            ("unique(['b', 'a'])", ["b", "a"]),
        ),
    ),
)


def moves(bug: Bug) -> dict[str, str]:
    """The replies that scripts are made of."""
    file, source = "test_bug.py", f"{bug.module}.py"
    plan = {"test_file": file, "test_name": "test_bug", "implementation": [source]}
    test = unittest_module(bug.module, bug.function, {"test_bug": bug.hidden[0]})
    return {
        "plan": f"NEXT {json.dumps(plan)}",
        "test": f"```python {file}\n{test}```\nNEXT",
        "fix": f"```python {source}\n{bug.source.replace(*bug.fix)}```",
        "done": "DONE",
    }


def _play(script: tuple[str, ...], request: Request) -> str:
    bug = next(bug for bug in BUGS if bug.report in request.messages[1].content)
    turn = sum(message.role == "assistant" for message in request.messages)
    return moves(bug)[script[min(turn, len(script) - 1)]]


SCRIPTS = {
    "diligent": partial(_play, ("plan", "test", "fix", "done")),
    # The fix is right, but comes first; and then it insists that it is done.
    "hasty": partial(_play, ("plan", "fix", "done")),
}
