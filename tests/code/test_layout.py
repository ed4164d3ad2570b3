"""Whose file is this?"""

import pytest

from donegate._code.layout import Layout, Role

FILES = [
    *("pyproject.toml", "shop/__init__.py", "shop/test.py", "shop/test/client.py", "run_tests.sh"),
    *("tests/test_a.py", "tests/cases/one.js", "web/package.json", "web/src/a.test.ts"),
]
BASELINE = {
    "test_files": ["tests/test_a.py", "tests/cases/one.js"],
    "test_folders": ["tests/"],
    "harness": ["run_tests.sh"],
}
ROLES = {
    Role.SOURCE: """shop/vendor/pay.py shop/examples/a.py shop/docs/views.py shop/test.py
        shop/test/client.py web/src/vendor/pay.ts shop/snapshots/views.py templates/approved.html
        requirements.txt formatted.py testing/api.go internal/latest/a.go""",
    Role.TEST: """tests/test_a.py tests/helpers.py tests/cases/one.js web/src/a.test.ts
        other/tests/new.py go/a_test.go app/tests.py internal/testing/assert/assert.go""",
    Role.TEST_DATA: """tests/a.json tests/data/input.py go/testdata/a.go web/__snapshots__/a.snap
        out/a.golden docs/expected/a.txt""",
    Role.HARNESS: "run_tests.sh tests/conftest.py web/jest.config.js web/__mocks__/fs.js",
    Role.TOOLING: "setup.py pyproject.toml .github/ci.yml shop/migrations/0001_a.py web/a.d.ts",
    Role.OUTPUT: """vendor/a/b.go web/dist/a.js shop/_vendor/six.py shop/static/vendor/a.js
        report.xml""",
    Role.DOCS: "README.md docs/conf.py examples/a.py web/examples/a.js benchmarks/a.py",
}


@pytest.mark.parametrize(
    ("path", "role"), [(path, role) for role, paths in ROLES.items() for path in paths.split()]
)
def test_each_file_has_one_role(path, role):
    layout = Layout.of(FILES, BASELINE, outputs=["report.xml", "formatted.py"])
    assert layout.role(path) == role


def test_a_package_called_vendor_at_the_top_is_the_products_own():
    assert Layout.by_names(["vendor/__init__.py"]).role("vendor/models.py") == Role.SOURCE


def test_without_a_run_names_decide():
    layout = Layout.by_names(["unit_tests/test_a.py", "unit_tests/helpers.py", "a.py"])
    assert layout.having(Role.TEST, among=sorted(layout.original)) == [
        "unit_tests/helpers.py",
        "unit_tests/test_a.py",
    ]


def test_only_a_run_puts_a_file_with_the_tests():
    layout = Layout.of(FILES, BASELINE)
    assert layout.lies_with_tests("tests/new/a.txt")
    assert not layout.lies_with_tests("web/src/a.test.ts")
