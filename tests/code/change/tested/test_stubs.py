import pytest

from donegate._code.change.tested.stubs import (
    Declarations,
    body_kind,
    gaps_in,
    is_incidental,
    is_stub,
)
from donegate._code.syntax.definitions import functions_in
from donegate._code.syntax.tree import read_tree


@pytest.mark.parametrize(
    ("path", "source", "kind"),
    [
        ("a.py", "def f():\n    'Doc'\n    ...", "empty"),
        ("a.py", "def f(): raise NotImplementedError", "raises"),
        ("a.py", "def f():\n    # TODO: ask the bank\n    return []", "unwritten"),
        ("a.py", "def f():\n    pass  # stub", "unwritten"),
        ("a.py", "def f(a):\n    # TODO: sort\n    log.info('f')\n    return a", "unwritten"),
        ("a.js", "function f(a) {\n  // TODO\n  console.warn(a);\n  return a;\n}", "unwritten"),
        ("a.py", "def f(a):\n    # TODO: ask the user\n    return LIMIT", ""),
        ("a.py", "def f(a):\n    # TODO: use a logger\n    print(a)", ""),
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
        ("a.go", "package a\nfunc F() []int {\n// TODO\nreturn []int{}\n}\n", "unwritten"),
        ("a.go", "package a\nfunc New() *T {\n// TODO: pool\nreturn &T{}\n}\n", ""),
        ("a.rs", "fn default() -> Self {\n// TODO: tune\nSelf::new()\n}", ""),
        ("a.rs", "fn f() -> R {\n// TODO: check\nOk(())\n}", "unwritten"),
        ("a.rs", "fn f() -> R {\n// TODO: list them\nOk(Vec::new())\n}", "unwritten"),
        ("a.rs", "fn f() -> R {\n// TODO: faster\nOk(read())\n}", ""),
    ],
)
def test_what_a_body_holds(path, source, kind):
    (function,) = functions_in(read_tree(path, source.encode()))
    assert body_kind(function) == kind


def test_a_method_without_code_is_a_stub_unless_it_is_meant_so():
    text = b"""
class Store:
    def save(self): raise NotImplementedError
class Disk(Store):
    def save(self): return 1
    def flush(self): pass
    def delete(self): pass
class Cloud(Store):
    def save(self): raise NotImplementedError
def test_delete(): Disk().delete()
"""
    source = read_tree("a.py", text)
    test = functions_in(source)[-1]
    stubs = [
        f.name
        for f in functions_in(source)
        if f not in Declarations([source]) and is_stub(f, [test] * (f.short_name in test.text))
    ]
    assert stubs == ["Disk.delete", "Cloud.save"]


def test_an_empty_constructor_function_is_no_stub():
    text = b"const Bare = function () {};\nBare.prototype = null;\nfunction Page() {}\n"
    source = read_tree("a.js", text)
    assert [f.name for f in functions_in(source) if f not in Declarations([source])] == ["Page"]


def test_an_empty_hook_that_says_so_is_no_stub():
    text = b'''
class Listener:
    def on_add(self): """Override to react."""
    @override
    def on_remove(self): """Remove it."""
'''
    source = read_tree("a.py", text)
    assert [(f in Declarations([source])) for f in functions_in(source)] == [True, False]


@pytest.mark.parametrize(
    ("decorator", "is_meant"),
    [
        ("click.group()", True),
        ("functools.singledispatch", True),
        ("abc.abstractmethod", True),
        ("app.get('/groups')", False),
        ("app.get('/abstracts')", False),
        ("group.command()", False),
    ],
)
def test_only_a_decorators_own_name_excuses_a_function(decorator, is_meant):
    source = read_tree("a.py", f"@{decorator}\ndef f(): raise NotImplementedError".encode())
    assert (functions_in(source)[0] in Declarations([source])) is is_meant


@pytest.mark.parametrize(
    ("path", "part", "is_a_stub"),
    [
        ("a.py", "if a:\n  pass  # TODO: lists", [True]),
        ("a.py", "if a:\n  # TODO: lists\n  pass", [True]),
        ("a.py", "if a:\n  raise NotImplementedError", [False]),
        ("a.py", "g()  # TODO: write the file", [False]),
        ("a.py", "g()  # to do it twice is safe", []),
        ("a.py", "if a:\n  # TODO: in one pass\n  g()", [False]),
        ("a.js", "if (a) { /* TODO: cache */ g(a); }", [False]),
        ("a.js", "on(() => { /* TODO: delete it */ });", [True]),
        ("a.js", "if (a) {\n // TODO: send\n console.log(a);\n }", [True]),
        ("a.js", "g(<p>{/* TODO: an icon */}</p>);", [False]),
    ],
)
def test_a_part_that_is_left_for_later_is_a_gap(path, part, is_a_stub):
    frame = "def f(a):\n %s\n return a + 1" if path == "a.py" else "function f(a) { %s return 1 }"
    (function,) = functions_in(read_tree(path, (frame % part).encode()))
    assert [found for _, found in gaps_in(function, "")][:1] == is_a_stub
    assert not list(gaps_in(function, function.text))


@pytest.mark.parametrize(
    ("method", "is_plain"),
    [
        ("__exit__(self, *error): return False", True),
        ("__exit__(self, *error): self.commit()", False),
        ("__init__(self, n): self.n = n; self.open()", False),
        ("wait(self, n): time.sleep(2**n)", True),
        ("rename(self, n): self.n = n", False),
    ],
)
def test_what_is_too_plain_to_check(method, is_plain):
    (function,) = functions_in(read_tree("a.py", f"class A:\n def {method}".encode()))
    assert is_incidental(function, has_run=True) is is_plain
    assert not is_incidental(function, has_run=False)
