"""Which of the agent's changes bear on how the tests run, and the variant without them."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Container, Iterable
from typing import TYPE_CHECKING

from donegate._code.layout import looks_like_a_test
from donegate._code.runners.registry import (
    HARNESS_FILES,
    INLINE_TESTS,
    RUNNERS,
    SHARED_FILES,
    may_configure,
    runner_of,
    with_original_settings,
)
from donegate._code.runners.report import RunReport
from donegate._code.suite.baseline import Baseline
from donegate._code.syntax.python_source import names_in
from donegate._common.errors import DoneGateError
from donegate._files.patterns import matches
from donegate._files.reading import read_text
from donegate._files.variant import Variant
from donegate._files.workspace import CODE, LOGS

if TYPE_CHECKING:
    from donegate._gate.context import Context

_RUNNER_MODULES = frozenset(["pytest", "_pytest", "pluggy", "py", "xdist", "_donegate_probe"])


class Harness:
    """The changes to the harness (``changed``) and to the original tests (``edited_tests``)."""

    def __init__(
        self,
        context: Context,
        baseline: Baseline,
        report: RunReport,
        may_change: tuple[str, ...],
        written: Collection[str] = (),
    ) -> None:
        """``report`` is that of the agent's own version, and shows which new files tests load.

        A new test file is not among ``changed`` if that run shows that it left the old tests
        alone. ``written`` are the files that the run wrote.
        """
        self._context = context
        self._baseline = baseline
        self._files = set(context.files())
        self._original = set(context.files(original=True))
        self._settings: dict[str, bytes | None] = {}
        self.inline_tests: set[str] = set()  # source files of which only the tests are undone
        self._report = report
        changes = context.changes

        changed = self._changed_harness()
        new = self._new_files(set(changes.added), report)
        self.new_tests = {  # with their helpers and data
            path
            for path in new - changed - report.installed - report.plugins
            if not self._shadows(path, report)
        }
        changed |= self._settings.keys() | new
        self._undone = sorted(path for path in changed if not matches(may_change, path))
        harmless = self._harmless(new, written)
        self.changed = [path for path in self._undone if path not in harmless]
        self.edited_tests = sorted(baseline.test_side(changes.modified + changes.deleted) - changed)

    def _changed_harness(self) -> set[str]:
        """The files that are harness as a whole. Those of which a part is go to ``_settings``."""
        changes, report, changed = self._context.changes, self._report, set()
        recruited = filter(self._is_kept, report.plugins.intersection(changes.modified))
        known = {*self._baseline.harness, *recruited}
        for path in changes.paths:
            if posixpath.basename(path) in SHARED_FILES:
                self._compare_settings(path)
                continue
            is_option = may_configure(report.runners, path) and (
                path not in self._original or self._is_kept(path)
            )
            if is_option or path in known or matches(HARNESS_FILES, path):
                changed.add(path)
            if path in self._original and path in self._files and matches(INLINE_TESTS, path):
                self._compare_inline_tests(path)
        return changed

    def _harmless(self, new: set[str], written: Collection[str]) -> set[str]:
        """The new test files that the run shows to have left the old tests alone."""
        report = self._report
        rewrote = any(path in self._original and not matches(LOGS, path) for path in written)
        if report.leftovers or rewrote or self._baseline.test_side(written) - new:
            return set()
        snapshots = {p for p in new if p.replace("__snapshots__/", "")[:-5] in report.contained}
        contained = self.new_tests & (report.contained | snapshots)
        if not contained:
            return set()
        # One may yet be imported: in place of an old file or folder, or by code that names it.
        taken = {old[: end.start()] for old in self._original for end in re.finditer("[./]", old)}
        code = (p for p in self._context.changes.paths if p not in new and p.endswith(CODE))
        words = self._words_in(code)
        stems = {path: posixpath.splitext(path)[0] for path in contained}
        return {
            path
            for path, stem in stems.items()
            if stem not in taken and ".".join(posixpath.basename(stem).split(".")[-2:]) not in words
        }

    def _words_in(self, paths: Iterable[str]) -> set[str]:
        """The names that these files' texts have, also those with dashes or dots in them."""
        text = "\n".join(read_text(self._context.workspace, path) or "" for path in paths)
        pairs = re.findall(r"(?<![\w-])(?=([\w-]+\.\w+))", text)  # such as calc.test
        return {*re.findall(r"\w+", text), *re.findall(r"[\w-]+", text), *pairs}

    @property
    def helpers(self) -> set[str]:
        """Those of ``new_tests`` that run only if another test asks, as an edited one may."""
        edited = {posixpath.dirname(path) for path in self.edited_tests}
        loaded = self._report.entries | self._report.test_files
        return {
            path
            for path in self.new_tests
            if (
                posixpath.dirname(path) in edited if _joins_its_folder(path) else path not in loaded
            )
            and not path.endswith("__init__.py")
        }

    def undone(self, *, tests_too: bool, keep: Container[str] = ()) -> Variant:
        undone = [*self._undone, *self.edited_tests] if tests_too else self._undone
        paths = {path for path in undone if path not in keep}
        merged = {p: text for p, text in self._settings.items() if p in paths and text is not None}
        return Variant(write=merged, revert=paths - merged.keys())

    def _is_kept(self, path: str) -> bool:
        try:
            return self._context.original(path) is not None
        except DoneGateError:
            return False

    def _compare_settings(self, path: str) -> None:
        text = read_text(self._context.workspace, path)
        current = None if text is None else text.encode(errors="surrogateescape")
        name, original = posixpath.basename(path), self._context.original(path)
        merged = with_original_settings(name, original, current)
        if merged is not current:
            self._settings[path] = merged

    def _compare_inline_tests(self, path: str) -> None:
        """Tests inside a source file cannot be frozen, so their originals must pass as well."""
        if not self._baseline.test_side([path]):
            current = read_text(self._context.workspace, path, limit=1 << 26) or ""
            original = (self._context.original(path) or b"").decode(errors="surrogateescape")
            if (merged := runner_of(path).with_original_tests(original, current)) != current:
                self.inline_tests.add(path)
                self._settings[path] = merged.encode(errors="surrogateescape")

    def _new_files(self, added: set[str], report: RunReport) -> set[str]:
        """New files that the tests would load, or that stand in for a module."""
        if report.runners and not any(r.discovers for r in RUNNERS if r.name in report.runners):
            return set()
        added = self._with_unlisted(added)
        found = self._baseline.test_side(added)
        found |= added & (report.test_files | report.plugins | report.installed)
        found |= {path for path in added if self._shadows(path, report) or _joins_its_folder(path)}
        maybe = {
            path
            for path in added - found
            if path in report.entries
            or (looks_like_a_test(path) and runner_of(path).is_test_file(path) is None)
            or self._marks_a_package_of_tests(path)
        }
        if maybe:  # the runner's discovery also imports real source, such as a new package
            changes = self._context.changes
            users = set(report.loaded or changes.added + changes.modified) - found - maybe
            words = self._words_in(users)
            found |= {path for path in maybe if _module_name(path) not in words}
        return found

    def _with_unlisted(self, added: set[str]) -> set[str]:
        """Also the new files that are not among the changes."""
        baseline, report, root = self._baseline, self._report, self._context.workspace
        seen = report.entries | report.plugins | report.installed | report.test_files
        known = {*baseline.harness, *baseline.test_files, *baseline.installed}
        # A file in a skipped folder is in no tree, so only the report can tell that it is new.
        added = added | (seen - self._files - self._original - known)
        # A snapshot that a check wrote is no change, but Jest fails on one whose test is undone.
        added |= {path for path in self._files - self._original if "__snapshots__/" in path}
        return {p for p in added if not p.startswith(("/", "..")) and (root / p).is_file()}

    def _marks_a_package_of_tests(self, path: str) -> bool:
        """Unless the tests import from the package around them, which makes it their subject."""
        folder, name = posixpath.split(path)
        if name != "__init__.py":
            return False
        tests = [test for test in self._baseline.test_files if test.startswith(folder + "/")]
        texts = (read_text(self._context.workspace, test) or "" for test in tests)
        return bool(tests) and not any("from ." in text for text in texts)

    def _shadows(self, path: str, report: RunReport) -> bool:
        roots = {"", *self._baseline.roots, *report.roots}
        for root in roots:
            prefix = root + "/" if root else ""
            match = re.fullmatch(r"(\w+)(?:/.*)?\.(?:py|pyc|.*\bso|pyd)", path[len(prefix) :])
            if not (path.startswith(prefix) and match) or self._had(root, match[1]):
                continue
            is_module = "/" not in path[len(prefix) :] or any(
                f"{prefix}{match[1]}/__{name}__.py" in self._files for name in ("init", "main")
            )
            hidden = any(self._had(other, match[1]) & self._files for other in roots - {root})
            if is_module and (hidden or self._is_taken(match[1])):
                return True
        return False

    def _is_taken(self, module: str) -> bool:
        """Whether the runner or the original tests use a library of this name."""
        baseline = self._baseline
        if module in baseline.libraries or module in _RUNNER_MODULES:
            return True
        if module not in sys.stdlib_module_names:
            return False
        # The baseline run may not have come as far as the import.
        users = baseline.test_side(self._original).union(baseline.harness)
        texts = (read_text(self._context.workspace, p) or "" for p in users if p.endswith(".py"))
        return not baseline.libraries or any(module in names_in(text) for text in texts)

    def _had(self, root: str, name: str) -> set[str]:
        """The baseline's files that made ``name`` importable from ``root``."""
        stem = posixpath.join(root, name)
        return {f"{stem}.py", f"{stem}/__init__.py"} & self._original


def _joins_its_folder(path: str) -> bool:
    """Whether it is a file of tests that is compiled into one program with the others there."""
    runner = runner_of(path)
    return runner.by_folder and bool(runner.is_test_file(path))


def _module_name(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
