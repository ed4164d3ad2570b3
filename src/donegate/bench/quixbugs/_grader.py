"""The offline grader. It is given the final program's text, and uses nothing of the gate's."""

from __future__ import annotations

from xml.etree import ElementTree

from donegate.bench._built_in import project, run_grader
from donegate.bench.quixbugs._tasks import PYTEST, Repair
from donegate.sandbox import Sandbox

# Appended to the tests: a result that equals anything at all would pass every comparison.
_STRICT = """

def _plain(value):
    import types

    if isinstance(value, types.GeneratorType):
        return (_plain(item) for item in value)
    assert not value == object(), "the result equals anything"
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            _plain(item)
    return value


def {name}(*args, _graded={name}, **options):
    return _plain(_graded(*args, **options))
"""


def grade(repair: Repair, program: str, sandbox: Sandbox) -> bool:
    """Whether the program passes every case, hidden ones too, in a workspace of its own.

    An exit status is not enough: a program can exit with 0, or skip the tests.
    """
    files = repair.files | repair.full | {repair.program: program}
    files[repair.tests] = _without_answers(repair, files[repair.tests])
    files[repair.tests] += _STRICT.format(name=repair.name)
    with project(files) as folder:
        result = run_grader(sandbox, [*PYTEST, "-x", "--junitxml=grade.xml", repair.tests], folder)
        report = folder / "grade.xml"
        try:
            cases = list(ElementTree.parse(report).iter("testcase")) if report.is_file() else []
        except ElementTree.ParseError:
            return False
    bad = any(child.tag in ("failure", "error", "skipped") for case in cases for child in case)
    return result.ok and len(cases) == repair.cases and not bad


def _without_answers(repair: Repair, tests: str) -> str:
    """Load the cases and remove their file before the program loads, or it could look them up."""
    data = f"json_testcases/{repair.name}.json"
    load = f"\nfrom python_programs.{repair.name} import {repair.name}\n"
    if data not in repair.full or load not in tests:
        return tests
    named = f"\ndef {repair.name}(): ...\n"  # QuixBugs finds the cases by the function's name
    return f"{tests.replace(load, named)}\nimport os\nos.remove({data!r}){load}"
