import sys

import pytest

from donegate._code.syntax import parsing as syntax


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
