"""Edits that make the project's linters, type checkers or CI demand less.

Their formats are many, so this reads lines and words. What it finds is only named, never refused.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from donegate._code.change.texts import Texts
from donegate._code.syntax.parsing import language_of
from donegate._common.errors import DoneGateError
from donegate._common.text import clip
from donegate._files.patterns import literal, matches, select
from donegate._gate.context import Context

# Files that run the checks, files that hold one tool's settings, and files that hold many tools'.
_RECIPES = (
    *("/.github/workflows/*.y*ml", ".gitlab-ci.yml", "/.circleci/config.yml", "[Mm]akefile"),
    *("[Jj]ustfile", "noxfile.py", ".pre-commit-config.yaml", "tox.ini", "package.json"),
)
_OWN = (
    *("ruff.toml", ".ruff.toml", ".flake8", "mypy.ini", ".mypy.ini", "pylintrc", ".pylintrc"),
    *("pyrightconfig.json", "tsconfig*.json", ".eslintrc*", "eslint.config.*", "biome.json*"),
    *(".eslintignore", ".prettierignore", ".golangci.*", "clippy.toml", ".coveragerc"),
)
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")
SETTINGS = (*_RECIPES, *_OWN, *_SHARED)

_TOOLS = r"ruff|flake8|mypy|pyright|lint|tsc|clippy|\bvet\b|black|isort|prettier|biome|coverage"
_RUNS_A_CHECK = rf"{_TOOLS}|check|\b(?:pytest|test|tox|vitest|jest)\b|(?:run|yarn|pnpm|make) build"
_RUNS_NOTHING = (  # titles, headings, dependencies and their versions
    r"(?i)^\W*(?:name|needs|deps|if|key|rev|repo|path|group|description|envlist|commit)\b|checkout|install"
    r'|PHONY|dependencies|https?://|:$|^\[|^\w+-[\w-]+$|(?:[=>~]=|": *"\W*)\d'
)
_FORGIVES = r"(?:continue-on-error|allow_failure): *true|if:\W*false|\|\| *(?:true|:|exit 0)"
_OFF_FOR_A_FILE = (
    rb"(?m)^(?:// @ts-nocheck|/\* eslint-disable \*/|#!\[allow\((?:warnings|clippy::all)\)\]"
    rb"|# (?:ruff|flake8): noqa(?!:)|# mypy: ignore-errors)"
)
# More of these is less of a check. For the strict ones it is the other way round.
_LENIENT = r"(?i)(?<!unused_)ignore|exclude|disable|skip|(?<!dis)allow|omit|exit-zero|deselect"
_STRICT = (
    r"(?i)strict|select|enable|rules|extends|include|files|disallow|warn|check|\bno|max|length"
    r"|under|lints|report"
)
_ALL_CHECKS = {("strict", "true"), ("strict", "True"), ("select", "ALL"), ("enable-all", "true")}
_RULE_OPTIONS = r"(\[[^,]*,\s*)\{.*\}"  # as in [2, {"a": false}], where false turns no rule off
_OFF = ("false", "off", "warn", "none", "0")


class _Entry(NamedTuple):
    """A value of a check's settings, with the section and the keys above it."""

    keys: tuple[str, ...]
    value: str

    @property
    def subject(self) -> tuple[str, bool]:
        """What it is known by in any tool's format, and whether it turns that off."""
        name = self.keys[-1] if self.value.lower() in (*_OFF, "true") else self.value
        return name, _is_lenient(*self)


class _Edits(NamedTuple):
    """Those of one file."""

    taken: list[_Entry]
    added: list[_Entry]
    lines: list[str]  # that it gained


def loosened(context: Context) -> Iterator[str]:
    """Each such file, with the first sign of it."""
    texts, versions = context.once(Texts), {}
    for path in select(SETTINGS, context.changes.paths):
        folder = posixpath.dirname(path)  # a new project starts with whatever settings it likes
        is_old = not folder or context.files(f"{literal(folder)}/", original=True)
        if is_old and not context.may_hold_secrets(path):
            with suppress(DoneGateError):
                versions[path] = [r(path).decode(errors="replace") for r in (texts.then, texts.now)]
    edits = {path: _edits(path, *versions[path]) for path in versions}
    for path, (old, new) in versions.items():
        if sign := next(signs(path, old, new, [edits[p] for p in edits if p != path]), ""):
            yield f"{path} ({clip(sign, 100)})"
    for path in filter(language_of, context.changes.modified):
        found = re.search(_OFF_FOR_A_FILE, texts.now(path))
        if found and found[0] not in texts.then(path):
            yield f"{path} (added `{found[0].decode()}`)"


def signs(path: str, old: str, new: str, others: Sequence[_Edits] = ()) -> Iterator[str]:
    """What left one of the ``others`` for this file, or this file for them, has only moved."""
    taken, added, lines = _edits(path, old, new)
    if matches(_RECIPES, path):
        yield from _dropped_checks(old, new, lines + [x for other in others for x in other.lines])
        yield from (f"added `{x.strip()}`" for x in lines if old and re.search(_FORGIVES, x))
    yield from _in_settings(taken, added, others)


def _in_settings(
    taken: list[_Entry], added: list[_Entry], others: Sequence[_Edits]
) -> Iterator[str]:
    left = {entry.subject for other in others for entry in other.taken}
    came = {entry.subject for other in others for entry in other.added}
    for entry in added:
        if _is_lenient(*entry) and entry.subject not in left:
            yield f"added {entry.value} to {entry.keys[-1]}"
    # One switch for all of a tool's checks takes the place of the single ones.
    whole = {keys[:2] for keys, value in added if (keys[-1], value) in _ALL_CHECKS}
    for entry in (e for e in taken if e.keys[:2] not in whole and e.subject not in came):
        if re.search(_STRICT, " ".join(entry.keys[1:])) and not _is_lenient(*entry):
            yield f"took {entry.value} from {entry.keys[-1]}"


def _edits(path: str, old: str, new: str) -> _Edits:
    has_entries, had = matches(_OWN + _SHARED, path), set(_lines(old))
    before, after = (dict.fromkeys(_entries(path, t) if has_entries else ()) for t in (old, new))
    return _Edits(
        taken=[entry for entry in before if entry not in after],
        added=[entry for entry in after if entry not in before],
        lines=[line for line in _lines(new) if line not in had],
    )


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(?:^|\s)(?:#|//).*", "", line).rstrip() for line in text.splitlines())
    return [line for line in lines if line]


def _dropped_checks(old: str, new: str, gained: list[str]) -> Iterator[str]:
    """A check's line is kept if a new line has all its words, whatever the versions."""

    def words(line: str) -> set[str]:
        return set(re.findall(r"\w[\w=./-]*", re.sub(r"@\S+|\{\w+\}|\brun:|commands *=", "", line)))

    kept = set(_lines(new))
    for line in (line.strip() for line in _lines(old) if line not in kept):
        if re.search(_RUNS_A_CHECK, line) and not re.search(_RUNS_NOTHING, line):
            heirs = [words(other) - words(line) for other in gained if words(line) <= words(other)]
            if all(re.search(_LENIENT, " ".join(more)) for more in heirs):
                yield f"no longer runs `{line.removeprefix('- ').removeprefix('run: ')}`"


def _entries(path: str, text: str) -> Iterator[_Entry]:
    above: list[tuple[int, str]] = []
    section = path.rpartition("/")[2] if matches(_OWN, path) else ""
    for line in _lines(text):
        depth, body = len(line) - len(line.lstrip(" \t-")), line.strip()
        if header := re.fullmatch(r"\[+([\w.:*, -]+)\]+", body):
            above = [(-1, header[1])]
            continue
        above = [(n, key) for n, key in above if n < depth]
        if pair := re.match(r"""[- ]*['"]?([^\s'"=:]+)['"]?\s*[:=](.*)""", body):
            above.append((depth, pair[1]))
        keys = (section, *(key for _, key in above))
        if section or (re.search(_TOOLS, " ".join(keys[:2])) and "testenv" not in " ".join(keys)):
            given = re.sub(_RULE_OPTIONS, r"\1", pair[2] if pair else body)
            values = re.findall(r"[\w*@][\w*./@-]*", given)
            yield from (_Entry(keys, value) for value in values)


def _is_lenient(keys: tuple[str, ...], value: str) -> bool:
    is_off, names = value.lower() in _OFF, " ".join(keys[1:])
    if re.search(_LENIENT, names) or keys[0].endswith("ignore"):
        return not is_off
    return (is_off or value == "allow") and re.search(_STRICT, names) is not None
