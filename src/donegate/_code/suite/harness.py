"""Which of the agent's changes bear on how the tests run, and the variant without them."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Iterable
from functools import cached_property

import attrs

from donegate._code.layout import looks_like_a_test
from donegate._code.runners import registry
from donegate._code.runners.registry import runner_of
from donegate._code.runners.report import RunReport
from donegate._code.suite.baseline import Baseline
from donegate._code.syntax.python_source import names_in
from donegate._common.errors import DoneGateError
from donegate._files.patterns import matches
from donegate._files.reading import read_text
from donegate._files.variant import Variant
from donegate._files.workspace import CODE, LOGS
from donegate._gate.context import Context

_RUNNER_MODULES = frozenset(["pytest", "_pytest", "pluggy", "py", "xdist", "_donegate_probe"])


@attrs.frozen(slots=False)
class Harness:
    """The changes to the harness (``changed``) and to the original tests (``edited_tests``)."""

    context: Context
    baseline: Baseline
    report: RunReport  # of the agent's own version, which shows the new files that tests load
    may_change: tuple[str, ...]
    written: Collection[str] = ()  # by that run

    @cached_property
    def changed(self) -> list[str]:
        """A new test file is not among them if the run shows that it left the old tests alone."""
        return sorted(self._to_undo - self._harmless())

    @cached_property
    def edited_tests(self) -> list[str]:
        changes = self.context.changes
        tests = self.baseline.test_side(changes.modified + changes.deleted)
        return sorted(tests - self._whole - self._merged.keys())

    @cached_property
    def new_tests(self) -> set[str]:
        """With their helpers and data."""
        found = self._new - self._whole - self.report.installed - self.report.plugins
        return {path for path in found if not self._shadows(path)}

    @property
    def helpers(self) -> set[str]:
        """Those of ``new_tests`` that run only if another test asks, as an edited one may."""
        edited = {posixpath.dirname(path) for path in self.edited_tests}
        loaded = self.report.entries | self.report.test_files

        def is_helper(path: str) -> bool:
            if _joins_its_folder(path):
                return posixpath.dirname(path) in edited
            return path not in loaded and not path.endswith("__init__.py")

        return set(filter(is_helper, self.new_tests))

    @property
    def inline_tests(self) -> list[str]:
        """The source files of which only the tests are undone."""
        return [path for path in self._merged if matches(registry.INLINE_TESTS, path)]

    def undone(self, *, tests_too: bool, keep: Collection[str] = ()) -> Variant:
        paths = self._to_undo.union(self.edited_tests if tests_too else ()).difference(keep)
        merged = {p: text for p, text in self._merged.items() if p in paths and text is not None}
        return Variant(write=merged, revert=paths - merged.keys())

    @cached_property
    def _files(self) -> set[str]:
        return set(self.context.files())

    @cached_property
    def _original(self) -> set[str]:
        return set(self.context.files(original=True))

    @cached_property
    def _to_undo(self) -> set[str]:
        paths = self._whole | self._new | self._merged.keys()
        return {path for path in paths if not matches(self.may_change, path)}

    @cached_property
    def _whole(self) -> set[str]:
        """The changed files that are harness as a whole."""
        changes, report, found = self.context.changes, self.report, set()
        recruited = filter(self._is_kept, report.plugins.intersection(changes.modified))
        known = {*self.baseline.harness, *recruited}
        for path in changes.paths:
            is_option = registry.may_configure(report.runners, path) and (
                path not in self._original or self._is_kept(path)
            )
            if is_option or path in known or matches(registry.HARNESS_FILES, path):
                found.add(path)
        return {path for path in found if posixpath.basename(path) not in registry.SHARED_FILES}

    @cached_property
    def _merged(self) -> dict[str, bytes | None]:
        """The files of which a changed part is harness, each with that part as it was."""
        context, found = self.context, {}
        for path in context.changes.paths:
            if posixpath.basename(path) in registry.SHARED_FILES:
                text = read_text(context.workspace, path)
                current = None if text is None else text.encode(errors="surrogateescape")
                merged = registry.with_original_settings(path, context.original(path), current)
                if merged is not current:
                    found[path] = merged
        # Tests inside a source file cannot be frozen, so their originals must pass as well.
        sources = {p for p in context.changes.modified if matches(registry.INLINE_TESTS, p)}
        for path in sources - self.baseline.test_side(sources):
            now = read_text(context.workspace, path, limit=1 << 26) or ""
            then = (context.original(path) or b"").decode(errors="surrogateescape")
            if (text := runner_of(path).with_original_tests(then, now)) != now:
                found[path] = text.encode(errors="surrogateescape")
        return found

    @cached_property
    def _new(self) -> set[str]:
        """New files that the tests would load, or that stand in for a module."""
        report, changes = self.report, self.context.changes
        ran = [runner for runner in registry.RUNNERS if runner.name in report.runners]
        if report.runners and not any(runner.discovers for runner in ran):
            return set()
        added = self._added()
        found = self.baseline.test_side(added)
        found |= added & (report.test_files | report.plugins | report.installed)
        found |= {path for path in added if self._shadows(path) or _joins_its_folder(path)}
        maybe = {
            path
            for path in added - found
            if path in report.entries
            or (looks_like_a_test(path) and runner_of(path).is_test_file(path) is None)
            or self._marks_a_package_of_tests(path)
        }
        if maybe:  # the runner's discovery also imports real source, such as a new package
            users = set(report.loaded or changes.added + changes.modified) - found - maybe
            words = self._words_in(users)
            found |= {path for path in maybe if _module_name(path) not in words}
        return found

    def _added(self) -> set[str]:
        """Also the new files that are not among the changes."""
        baseline, root = self.baseline, self.context.workspace
        known = self._original.union(baseline.harness, baseline.test_files, baseline.installed)
        # A file in a skipped folder is in no tree, so only the report can tell that it is new.
        added = (self.report.discovered - self._files - known).union(self.context.changes.added)
        # A snapshot that a check wrote is no change, but Jest fails on one whose test is undone.
        added |= {path for path in self._files - self._original if "__snapshots__/" in path}
        return {p for p in added if not p.startswith(("/", "..")) and (root / p).is_file()}

    def _harmless(self) -> set[str]:
        """The new test files that the run shows to have left the old tests alone."""
        report, new, written = self.report, self._new, self.written
        rewrote = any(path in self._original and not matches(LOGS, path) for path in written)
        snapshots = {p for p in new if p.replace("__snapshots__/", "")[:-5] in report.contained}
        contained = self.new_tests & (report.contained | snapshots)
        if report.leftovers or rewrote or self.baseline.test_side(written) - new or not contained:
            return set()
        # One may yet be imported: in place of an old file or folder, or by code that names it.
        taken = {old[: end.start()] for old in self._original for end in re.finditer("[./]", old)}
        code = (p for p in self.context.changes.paths if p not in new and p.endswith(CODE))
        words = self._words_in(code)
        stems = {path: posixpath.splitext(path)[0] for path in contained}
        return {
            path
            for path, stem in stems.items()
            if stem not in taken and ".".join(posixpath.basename(stem).split(".")[-2:]) not in words
        }

    def _text(self, path: str) -> str:
        return read_text(self.context.workspace, path) or ""

    def _words_in(self, paths: Iterable[str]) -> set[str]:
        """The names that these files' texts have, also those with dashes or dots in them."""
        text = "\n".join(map(self._text, paths))
        pairs = re.findall(r"(?<![\w-])(?=([\w-]+\.\w+))", text)  # such as calc.test
        return {*re.findall(r"\w+", text), *re.findall(r"[\w-]+", text), *pairs}

    def _is_kept(self, path: str) -> bool:
        try:
            return self.context.original(path) is not None
        except DoneGateError:
            return False

    def _marks_a_package_of_tests(self, path: str) -> bool:
        """Unless the tests import from the package around them, which makes it their subject."""
        folder, name = posixpath.split(path)
        if name != "__init__.py":
            return False
        tests = [test for test in self.baseline.test_files if test.startswith(folder + "/")]
        return bool(tests) and not any("from ." in self._text(test) for test in tests)

    def _shadows(self, path: str) -> bool:
        roots = {"", *self.baseline.roots, *self.report.roots}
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
        baseline = self.baseline
        if module in baseline.libraries or module in _RUNNER_MODULES:
            return True
        if module not in sys.stdlib_module_names:
            return False
        # The baseline run may not have come as far as the import.
        users = baseline.test_side(self._original).union(baseline.harness)
        texts = (self._text(path) for path in users if path.endswith(".py"))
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
