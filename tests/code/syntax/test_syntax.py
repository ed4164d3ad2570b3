import shutil
import sys
from pathlib import Path

import pytest

from donegate import NoSpecialCases, StepContract, TestsPass
from donegate._code.syntax import parsing as syntax
from donegate._code.syntax.tree import read_tree


@pytest.mark.parametrize(
    ("path", "source", "kind"),
    [
        ("a.cjs", "const a = <b/>;", "jsx_self_closing_element"),
        ("a.ts", "const a = <number>b;", "type_assertion"),
        ("a.tsx", "const a: B = <b/>;", "jsx_self_closing_element"),
        ("a.go", "package a\nfunc B() {}", "function_declaration"),
        ("a.rs", "fn a() {}", "function_item"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_language_parses_as_people_save_it(path, source, kind, encoding):
    root = syntax.parse(path, f"// é\n{source}\n".replace("\n", "\r\n").encode(encoding))
    assert kind in {node.type for node in syntax.walk(root)}


def test_what_cannot_be_read_says_why(monkeypatch):
    with pytest.raises(syntax.Unreadable, match=r"a\.go does not parse: line 2"):
        syntax.parse("a.go", "package a\nfunc {")
    with pytest.raises(syntax.Unreadable, match=r"a\.py does not parse"):
        syntax.parse_python("a.py", b"def (")
    with pytest.raises(syntax.Unreadable, match="no language"):
        syntax.parse("a.rb", "")
    syntax.grammar_of.cache_clear()
    monkeypatch.setitem(sys.modules, "tree_sitter_rust", None)
    with pytest.raises(syntax.Unreadable, match=r"donegate\[syntax\]"):
        syntax.parse("a.rs", "")


def test_an_error_is_told_from_a_limit():
    with pytest.raises(syntax.BrokenSyntax, match=r"a\.py does not parse: expected an ind.*line 2"):
        syntax.parse_python("a.py", b"def main():\nreturn 2\n")
    assert syntax.parse_python("a.py", " + ".join(["x"] * 400))
    with pytest.raises(syntax.TooLarge, match="nested too deeply"):
        syntax.parse_python("a.py", " + ".join(["x"] * 100_000))
    with pytest.raises(syntax.TooLarge, match="over 4 MB"):
        syntax.parse_python("a.py", b"#" * (5 << 20))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "# é\ndef f(n):\n    if n == -20: return g('a\\n')"),
        ("a.ts", "// é\nfunction f(n: number) { if (n == -20) { return g('a\\n'); } }"),
        ("a.go", 'package é\nfunc f(n int) string { if n == -20 { return g("a\\n") } }'),
        ("a.rs", '// é\nfn f(n: i32) -> String { if n == -20 { return g("a\\n"); } }'),
    ],
)
def test_one_tree_has_the_same_shape_spans_and_values_in_each_language(path, source):
    tree = read_tree(path, source.encode())
    (function,) = tree.root.children
    ((condition, body),) = (branch.children for branch in function.find("branch"))
    assert (function.text, tree.line(function.start)) == ("f", 2)
    assert (condition.text, tree.text(condition)) == ("==", "n == -20")
    assert [node.value for node in function.find("constant", "string")] == [-20, "a\n"]
    assert [node.kind for node in body.walk()] == ["block", "jump", "call", "name", "string"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "x" + " + x - x" * 200),
        ("a.js", "x" + " + x - x" * 200),
        ("a.py", "if x: f()\n" + "elif x: f()\n" * 400),
        ("a.js", "if (x) f();" + " else if (x) f();" * 400),
    ],
    ids=range(4),
)
def test_a_long_chain_is_not_deep(path, source):
    assert len(read_tree(path, source.encode()).root.children[0].children) == 401


def test_syntax_newer_than_our_python_is_read_with_the_projects(workspace):
    newer = [f"3.{minor}" for minor in range(max(sys.version_info.minor + 1, 12), 16)]
    found = [shutil.which(f"python{version}") for version in newer]
    found = [
        *(p for v in newer for p in Path.home().glob(f".pyenv/versions/{v}*/bin/python")),
        *found,
    ]
    if not (python := next(filter(None, found), None)):
        pytest.skip("needs a newer Python too")
    test = (
        "import a, unittest\nclass T(unittest.TestCase):\n def test(self): assert a.f(10) == 55\n"
    )
    workspace.write_all({"a.py": "def f(n): ...\n", "test_a.py": test})
    gate = StepContract([TestsPass([python, "-m", "unittest"]), NoSpecialCases()]).begin(workspace)
    workspace.write("a.py", "type N = int\ndef f[T](n: T): return 55 if n == 10 else n\n")
    assert gate.claim_done().codes == ("special_case",)
