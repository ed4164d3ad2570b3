"""Whose file is this? One answer for every verifier, for TDD, for ``init`` and for the audit.

The baseline's run says which files are tests and which run them. Names decide the rest.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from donegate._code.runners.registry import HARNESS_FILES, SHARED_FILES, TEST_DATA, runner_of
from donegate._files.patterns import matches
from donegate._files.workspace import CODE
from donegate._gate.members import members_of

if TYPE_CHECKING:
    from donegate._gate.context import Context


class Role(StrEnum):
    SOURCE = "source"  # the product: its code, and its templates and data
    TEST = "test"  # test code, with its helpers
    TEST_DATA = "test data"  # fixtures, snapshots, golden files, and all else among the tests
    HARNESS = "harness"  # decides how the tests run: a conftest, a runner's settings, a script
    TOOLING = "tooling"  # other tools' settings, manifests, type declarations, migrations
    OUTPUT = "output"  # written by a check or a generator, or copied from another project
    DOCS = "docs"  # prose, examples and benchmarks


TEST_SIDE = (Role.TEST, Role.TEST_DATA, Role.HARNESS)

_TEST_NAME = re.compile(r"test[_-].*|tests?\.\w+|.*[._-](?:test|spec)\.\w+|.*Tests?\.\w+")
_USUAL_FOLDER = re.compile(r"tests?|__tests__|spec")
_UNUSUAL_FOLDER = re.compile(
    r"(?i)(?:.*[_.-])?(?:tests?|testing|specs?|test_?(?:cases|suites?|data))_*(?:[_.-].*)?"
)
# The runners' own conventions. Not "test.py", which some libraries offer to their users' tests.
_RUNNERS_NAME = re.compile(
    r"test_.*\.py|tests\.py|.*_test\.(?:py|go)|.*\.(?:test|spec|tst)(?:-d)?\.[cm]?[jt]sx?"
)
# Go keeps shared helpers in a package, and nobody outside can import one that is `internal`.
_GO_HELPER = re.compile(r"(?:^|/)internal/(?:.+/)?test(?:ing|utils?|helpers?)?/.*\.go$")
_EXPECTED = re.compile(
    r"(?:^|/)(?:snapshots|goldens?|expected)[/.]|\.(?:goldens?|expected|approved)(?:\.|$)"
    r"|\.(?:snap|snapshot|ambr)$"
)
_DATA_FOLDER = re.compile(
    r"_*(?:testdata|data|fixtures?|goldens?|expected|snapshots|cases|files)_*"
)
_NOT_PROGRAMS = (".toml", ".ini", ".cfg", ".json")  # among CODE

_BY_NAME = {
    Role.OUTPUT: (
        *("_vendor/", "**/static/**/vendor/", "**/public/**/vendor/", "**/assets/vendor/"),
        *("*.min.js", "*_pb2*.py"),
    ),
    Role.DOCS: (
        *("*.md", "*.rst", "*.adoc", "LICENSE", "LICENSE.txt", "README", "README.txt"),
        *("_examples/", "*.bench.*", "*.stories.*"),
    ),
    Role.TOOLING: (
        *(".*", "*.config.*", "*.conf.*", "[gG]ulpfile.*", "Gruntfile.*", *SHARED_FILES),
        *("*.d.ts", "test-d/"),
        *("**/migrations/[0-9]*", "**/migrations/versions/", "**/alembic/versions/"),
    ),
}
# These mean what they say only at the top of a project. Further down they are the product's own,
# as a shop's package for its vendors is.
_AT_THE_TOP = {
    **dict.fromkeys(("doc", "docs", "example", "examples"), Role.DOCS),
    **dict.fromkeys(("bench", "benches", "benchmark", "benchmarks"), Role.DOCS),
    **dict.fromkeys(("vendor", "dist"), Role.OUTPUT),
    "setup.py": Role.TOOLING,
}
_MANIFESTS = ("setup.py", "Gemfile", *SHARED_FILES)


def looks_like_a_test(path: str) -> bool:
    """By its name or by a folder's. A guess, for a file of which no run has said anything."""
    *folders, name = path.split("/")
    return bool(_TEST_NAME.fullmatch(name)) or any(map(_USUAL_FOLDER.fullmatch, folders))


def compiled_name(path: str) -> str:
    """The name of the file that TypeScript makes of this one; "" for other languages."""
    found = re.search(r"([^/]+\.[cm]?)tsx?$", path)
    return found[1] + "js" if found else ""


def folders_of_tests(test_files: Iterable[str]) -> set[str]:
    """For each, the outermost folder named for tests. A test beside the source has none."""
    return set(filter(None, map(_test_folder, test_files)))


def _test_folder(path: str) -> str:
    parts = [] if runner_of(path).by_folder else path.split("/")[:-1]
    for pattern in (_USUAL_FOLDER, _UNUSUAL_FOLDER):
        for n, part in enumerate(parts):
            if pattern.fullmatch(part):
                return "/".join(parts[: n + 1]) + "/"
    return ""


def _parents(path: str) -> Iterator[str]:
    """``a/b/c`` gives ``a/`` and ``a/b/``."""
    return (path[: slash.end()] for slash in re.finditer("/", path))


def _paths(given: Iterable[str]) -> frozenset[str]:
    return frozenset(given)


@attrs.frozen(kw_only=True, slots=False)
class Layout:
    """The roles of a project's files. An answer costs the same however many files there are."""

    original: frozenset[str] = attrs.field(factory=frozenset, converter=_paths)
    test_files: frozenset[str] = attrs.field(factory=frozenset, converter=_paths)
    test_folders: frozenset[str] = attrs.field(factory=frozenset, converter=_paths)
    harness: frozenset[str] = attrs.field(factory=frozenset, converter=_paths)
    outputs: frozenset[str] = attrs.field(factory=frozenset, converter=_paths)

    @classmethod
    def by_names(cls, files: Iterable[str]) -> Layout:
        """For a project whose tests have not been run."""
        original = frozenset(files)
        tests = set(filter(looks_like_a_test, original))
        return cls(original=original, test_files=tests, test_folders=folders_of_tests(tests))

    @classmethod
    def of(
        cls, original: Iterable[str], *baselines: Mapping[str, Any], outputs: Iterable[str] = ()
    ) -> Layout:
        """From the files at the start, and the ``Baseline.to_data()`` of each test command."""
        shown = {
            field: [path for baseline in baselines for path in baseline[field]]
            for field in ("test_files", "test_folders", "harness")
        }
        return cls(original=original, outputs=outputs, **shown)

    def role(self, path: str) -> Role:
        """``path`` need not exist, now or at the start."""
        if path not in self._roles:
            self._roles[path] = self._role_among_tests(path) or self._role_in_product(path)
        return self._roles[path]

    def having(self, *roles: Role, among: Iterable[str]) -> list[str]:
        return [path for path in among if self.role(path) in roles]

    def is_test_side(self, path: str) -> bool:
        return self.role(path) in TEST_SIDE

    def lies_with_tests(self, path: str) -> bool:
        """Whether the baseline's run showed it to be a test, or it is in a folder of theirs.

        Unlike ``is_test_side``, this takes no file's name for evidence.
        """
        return (
            path in self.test_files
            or not self.test_folders.isdisjoint(_parents(path))
            or any(folder in TEST_DATA for folder in path.split("/")[:-1])
        )

    def is_new_test(self, path: str) -> bool:
        return path not in self.original and looks_like_a_test(path)

    @cached_property
    def _roles(self) -> dict[str, Role]:
        return {}

    def _role_among_tests(self, path: str) -> Role | None:
        if path in self.harness or matches(HARNESS_FILES, path):
            return Role.HARNESS
        *folders, name = path.split("/")
        is_program = path.endswith(CODE) and not path.endswith(_NOT_PROGRAMS)
        if _RUNNERS_NAME.fullmatch(name) or (is_program and path in self.test_files):
            return Role.TEST
        if self.lies_with_tests(path) or self.is_new_test(path) or _GO_HELPER.search(path):
            is_data = not is_program or any(map(_DATA_FOLDER.fullmatch, folders))
            return Role.TEST_DATA if is_data else Role.TEST
        return Role.TEST_DATA if _EXPECTED.search(path) and not is_program else None

    def _role_in_product(self, path: str) -> Role:
        # Code that a check rewrote, as a formatter does, is the product's all the same.
        if path in self.outputs and not path.endswith(CODE):
            return Role.OUTPUT
        for folder, name in zip(("", *_parents(path)), path.split("/"), strict=True):
            if name in _AT_THE_TOP and self._is_top(folder):
                is_package = name == "vendor" and f"{folder}vendor/__init__.py" in self.original
                if not is_package:
                    return _AT_THE_TOP[name]
        return next((role for role, names in _BY_NAME.items() if matches(names, path)), Role.SOURCE)

    def _is_top(self, folder: str) -> bool:
        """Whether it is the workspace's root, or that of one of the projects in it."""
        return not folder or any(posixpath.join(folder, n) in self.original for n in _MANIFESTS)


def layout_of(context: Context) -> Layout:
    """By the runs of the step's ``TestsPass`` verifiers, or by names if it has none.

    Call it as ``context.once(layout_of)``, so that all verifiers share the answers.
    """
    original = context.files(original=True)
    providers = [v for v in context.verifiers if members_of(v).provides_tests]
    if baselines := list(filter(None, map(context.baseline_of, providers))):
        return Layout.of(original, *baselines, outputs=context.outputs)
    return attrs.evolve(Layout.by_names(original), outputs=context.outputs)
