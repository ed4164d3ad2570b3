import pytest

from donegate._evidence.definitions import read_source
from donegate._evidence.stubs import body_kind


@pytest.mark.parametrize(
    ("path", "source", "kind"),
    [
        ("a.py", "def f():\n    'Doc'\n    ...", "empty"),
        ("a.py", "def f(): raise NotImplementedError", "raises"),
        ("a.py", "def f():\n    # TODO: ask the bank\n    return []", "unwritten"),
        ("a.py", "def f():\n    pass  # stub", "unwritten"),
        ("a.py", "def f(): return NotImplemented", ""),
        ("a.py", "def f(): return False", ""),
        ("a.py", "def f(todo): raise KeyError('no such todo')", ""),
        ("a.py", "def f(a):\n    # TODO: cache it\n    return a + 1", ""),
        ("a.ts", "function f(): number { throw new Error('Not yet implemented'); }", "raises"),
        ("a.js", "const f = () => {\n  // TODO\n  return null;\n};", "unwritten"),
        ("a.js", "const f = () => null;", ""),
        ("a.go", 'package a\nfunc F() { panic("TODO") }\n', "unwritten"),
        (
            "a.go",
            'package a\nfunc F() (int, error) { return 0, errors.New("not implemented") }\n',
            "raises",
        ),
        ("a.go", "package a\nfunc F() error { return nil }\n", ""),
    ],
)
def test_what_a_body_holds(path, source, kind):
    (function,) = read_source(path, source.encode()).functions
    assert body_kind(function) == kind
