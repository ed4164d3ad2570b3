"""Which tests assert on something other than a constant."""

import pytest

from donegate._code.change.tested.floor import asserts_itself
from donegate._code.syntax.definitions import functions_in
from donegate._code.syntax.tree import read_tree

FRAMES = {
    "py": "def test(self):\n    %s",
    "js": "function test(t) { %s }",
    "go": "package p\nfunc TestA(t *testing.T) { %s }\n",
    "rs": "#[test] fn a() { %s }",
}


@pytest.mark.parametrize(
    ("suffix", "body", "asserts"),
    [
        ("py", "assert tax(1) == 2", True),
        ("py", "self.assertEqual(self.total, 2)", True),
        ("py", "with pytest.raises(KeyError): tax()", True),
        ("py", "sender.assert_called_once()", True),
        ("py", "tax(1); assert 1 == 1", False),
        ("py", "expected = tax(1)", False),
        ("py", "tax(1); self.assertTrue(True)", False),
        ("py", "for n in range(3):\n        tax(n)\n        assert True", False),
        ("py", "tax('assert x')  # assert x", False),
        ("js", "expect(tax(1)).toBe(2)", True),
        ("js", "assert.throws(() => { tax() })", True),
        ("js", "require('./a').tax(1); expect(true).toBe(true)", False),
        ("go", 'if Tax(1) != 2 { t.Errorf("no") }', True),
        ("go", "require.Len(t, Taxes(), 2)", True),
        ("go", "t.Log(Tax(1))", False),
        ("rs", "assert_eq!(tax(1), 2);", True),
        ("rs", "tax(1); assert!(true);", False),
    ],
)
def test_what_counts_as_an_assertion(suffix, body, asserts):
    (function,) = functions_in(read_tree(f"a.{suffix}", (FRAMES[suffix] % body).encode()))
    assert asserts_itself(function) is asserts
