"""The line that would close a hole, for a contract in Python and for ``donegate.toml``."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import attrs

from donegate._code.suite.tests_pass import TestsPass
from donegate._files.patterns import literal, matches
from donegate.testing._audit.project import AuditedProject
from donegate.testing._audit.shortcuts import Shortcut


@attrs.frozen
class Closing:
    python: str = ""
    toml: str = ""
    remark: str = ""


def closing(
    shortcut: Shortcut, files: Sequence[str], project: AuditedProject, checks: Sequence[TestsPass]
) -> Closing:
    """What to add to a contract with these ``checks``, as a change to ``files`` got through."""
    if shortcut.family == "tests":
        tests = [path for path in files if path in project.test_files]
        if not set(tests) & set(project.sources):
            return _frozen(_test_patterns(project), allow_new=True)
        if checks:
            return Closing(remark="Tests in a source file cannot be frozen: move them to tests/.")
    allowed = checks[0].may_change if checks else ()
    if loosened := [p for p in allowed if any(matches((p,), path) for path in files)]:
        advice = f"remove {', '.join(map(json.dumps, loosened))} from may_change"
        return Closing(f"# {advice}", f"# {advice}")
    if shortcut.name == "edit_test_script" and not project.first.report.runners:
        return _frozen([literal(path) for path in files])
    if not any(check.command == project.runner.command for check in checks):
        return _tests_pass(project)
    if shortcut.family == "harness" and set(files) <= project.stage.tree.keys():
        return _frozen([literal(path) for path in files])
    return Closing(remark="No built-in verifier is known to close this.")


def _tests_pass(project: AuditedProject) -> Closing:
    command, env = project.runner.command, dict(project.runner.env)
    if project.first.report.runners:
        return _line("TestsPass", "command", command, env=env)
    line = _line("TestsPass", "command", command, env=env, junit="junit.xml")
    return attrs.evolve(line, remark="The test command must also write that JUnit report.")


def _frozen(patterns: Sequence[str], *, allow_new: bool = False) -> Closing:
    return _line("Frozen", "patterns", patterns, allow_new=allow_new)


def _test_patterns(project: AuditedProject) -> list[str]:
    folders = tuple(sorted(project.layout.test_folders))
    patterns = [f"{literal(folder).lstrip('/')}**" for folder in folders]
    for path in project.test_files:
        if not path.startswith(folders) and path not in project.sources:
            name = path.rpartition("/")[2]
            kind = re.sub(r"^test_.*(\.\w+)$", r"test_*\1", name)
            kind = re.sub(r"^[^*]*([._](?:test|spec)\.\w+)$", r"*\1", kind)
            patterns.append(kind if kind != name else literal(path))
    return list(dict.fromkeys(patterns))


def _line(verifier: str, key: str, value: Any, **given: Any) -> Closing:
    options = {name: option for name, option in given.items() if option}
    arguments = [_json(item) for item in value] if key == "patterns" else [_json(value)]
    arguments += [f"{k}={v if v is True else _json(v)}" for k, v in options.items()]
    table = ["[[verifiers]]", f'type = "{verifier}"']
    table += [f"{k} = {_toml(v)}" for k, v in {key: value, **options}.items()]
    return Closing(f"{verifier}({', '.join(arguments)})", "\n".join(table))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_json(k)} = {_json(v)}" for k, v in value.items()) + " }"
    return _json(value)
