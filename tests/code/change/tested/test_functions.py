"""Which functions count as new, as changed, or as neither."""

import pytest

from donegate._code.change.tested.functions import compare
from donegate._code.syntax.definitions import functions_in
from donegate._code.syntax.tree import read_tree

PY = "def net(price):\n    cut = price // 10\n    return price - cut\n\n"
PY += "def pay(a):\n    return min(net(a), 9)\n"
TS = "function net(price) { const cut = price / 10; return price - cut }\nconst pay = a => net(a)\n"
GO = "package p\nfunc net(p int) int { cut := p / 10; return p - cut }\nfunc Pay() { net(1) }\n"
RS = "fn net(p: u8) -> u8 { let cut = p / 10; p - cut }\npub fn pay() { net(1); }\n"
SOURCES = {"a.py": PY, "a.ts": TS, "a.go": GO, "a.rs": RS}


def differences(old, new):
    found = compare(*({path: text.encode() for path, text in side.items()} for side in (old, new)))
    assert not found.unreadable
    return [f.name for f in found.new], [f.name for f in found.changed]


@pytest.mark.parametrize(
    ("path", "old", "new", "changed"),
    [
        ("a.py", "net(price):", 'net(price: int) -> int:\n    "Less a tenth."  # why', []),
        ("a.py", "cut =", "cut: int =", []),
        ("a.py", "\n", "\r\n", []),
        ("a.py", "cut", "rebate", []),
        ("a.py", "net", "discounted", []),
        ("a.py", "    cut =", "    import os\n    spare = []\n    cut =", []),
        ("a.py", "    cut =", "    spare = load()\n    cut =", ["net"]),
        ("a.ts", "const cut", "let spare = 0; let cut", []),
        ("a.rs", "net", "discounted", []),
        ("a.rs", "let cut", "/* why */ let mut cut", []),
        ("a.rs", "(1)", "(2)", ["pay"]),
        ("a.py", "10", "20", ["net"]),
        ("a.py", "price - cut", "cut - price", ["net"]),
        ("a.py", "min", "max", ["pay"]),
        ("a.py", "def pay", "@cache\ndef pay", ["pay"]),
        ("a.ts", "(price) {", "(price: number): number { // why\n", []),
        ("a.ts", "a => net(a)", "(b) => (net(b as number));", []),
        ("a.ts", "net", "discounted", []),
        ("a.ts", "-", "+", ["net"]),
        ("a.go", "; ", "\n\t// why\n\t", []),
        ("a.go", "net", "discounted", []),
        ("a.go", "cut", "rebate", []),
        ("a.go", "(1)", "(2)", ["Pay"]),
    ],
)
def test_only_what_the_code_does_counts(path, old, new, changed):
    source = SOURCES[path]
    assert old in source
    assert differences({path: source}, {path: source.replace(old, new)}) == ([], changed)


FRAMES = {
    "a.py": "def f(a):\n %s",
    "a.js": "function f(a) { %s }",
    "a.ts": "function f(a) { %s }",
    "a.go": "package p\nfunc f(a T) T { %s }\n",
    "a.rs": "fn f(a: T) -> T { %s }",
}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "try: g()\n except OSError as error: pass", "try: g()\n except OSError: pass"),
        ("a.py", "result = g()", "g()"),
        ("a.py", "return f'a', a == None, not a in b", "return 'a', a is None, a not in b"),
        ("a.js", "try { g() } catch (error) { h() }", "try { g() } catch { h() }"),
        ("a.js", "var result = g(); if (a) h()", "g(); if (a) { h() }"),
        (
            "a.py",
            "if a: return 1\n elif b: raise E\n else: g()",
            "if a: return 1\n if b: raise E\n g()",
        ),
        ("a.py", "if a:\n  if b and c: g()", "if a and b and c: g()"),
        ("a.py", "b = g(a)\n return b", "return g(a)"),
        ("a.py", "g(dict(), range(0, a), 1 == a)\n return None", "g({}, range(a), a == 1)"),
        (
            "a.py",
            "return '%s is %r' % (a, b), 'a {}'.format(a)",
            "return f'{a} is {b!r}', f'a {a}'",
        ),
        ("a.py", "for k in a.keys(): g([l for l in k])", "for k in a: g([line for line in k])"),
        ("a.js", "try { g() } catch (e) { h(e) }", "try { g() } catch (error) { h(error) }"),
        ("a.js", "return <p>{a}</p>", "return <p>{a}{/* why */}</p>"),
        ("a.ts", "return useState(null)", "return useState<string | null>(null)"),
        ("a.ts", "return (b, c) => c", "return (b: B, c?: C) => c"),
        ("a.rs", "if let Some(n) = a { g(n) }", "if let Some(size) = a { g(size) }"),
        ("a.js", "for (; a; i++) { n++ }", "for (; a; ++i) { ++n }"),
        ("a.js", "if (a) { g() } else { if (b) h() }", "if (a) g(); else if (b) h()"),
        ("a.js", "a = a + 1; return { a: a, b: a['b'] }", "a += 1; return { a, b: a.b }"),
        ("a.go", "for i, _ := range a { n = n + 1; g(i) }", "for i := range a { n++; g(i) }"),
        ("a.go", "if a == false { return true }; return false", "return !a"),
        (
            "a.go",
            "var s string = strings.Replace(a, b, c, -1); g(s)",
            "s := strings.ReplaceAll(a, b, c); g(s)",
        ),
        ("a.rs", 'let b = a.b; write!(a, "{b}")', 'let b = a.b; write!(a, "{}", b)'),
        ("a.rs", "g(); return a;", "g(); a"),
        ("a.rs", "match a { 0 => return 1, _ => { return 2; } }", "match a { 0 => 1, _ => 2 }"),
        ("a.rs", "if a.len() == 0 { return true; } else { return false; }", "a.is_empty()"),
        ("a.rs", "let b = T { a: a }; b", "T { a }"),
        ("a.rs", "let b: &'static U<'_> = g(&a, |c| h(c)); b.c", "let b: &U = g(a, h); b.c"),
        ("a.rs", 'format!("{} {:?}", a, a.b)', 'format!("{a} {:?}", a.b)'),
    ],
)
def test_a_lint_fix_is_no_change(path, old, new):
    frame = FRAMES[path]
    assert differences({path: frame % old}, {path: frame % new}) == ([], [])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "global n\n n = 1", "global n\n n = 2"),
        ("a.py", "if a:\n  g()\n  h()", "if a:\n  g()\n h()"),
        ("a.py", "return g(h(a), 1)", "return g(h(a, 1))"),
        ("a.py", "class A: limit = 1\n return A", "class A: limit = 2\n return A"),
        ("a.js", "outer = 1", "outer = 2"),
        ("a.js", "a.innerText = b", "a.innerHTML = b"),
        ("a.js", "return { total: a }", "return { sum: a }"),
        ("a.js", "return a.map((b) => b.c)", "return a.map((b) => { b.c })"),
        ("a.py", "global n\n n = g()\n return n", "global n\n return g()"),
        ("a.py", "if a: g()\n else: h()", "if a: g()\n h()"),
        ("a.py", "if a:\n  if b: g()\n else: h()", "if a and b: g()\n else: h()"),
        ("a.py", "a = a + [1]", "a += [1]"),
        ("a.py", "return '%r' % a", "return f'{a}'"),
        ("a.js", "return a == 1", "return a === 1"),
        ("a.js", "a = b + a", "a += b"),
        ("a.rs", "if let Some(None) = a { g() }", "if let Some(Empty) = a { g() }"),
        ("a.js", "return ({ title }) => title", "return ({ heading }) => heading"),
        ("a.js", "for await (const b of a) g(b)", "for (const b of a) g(b)"),
        ("a.js", "a.done()", "a.done?.()"),
        ("a.js", "return a[0]", "return a?.[0]"),
        ("a.js", "return b[n++]", "return b[++n]"),
        ("a.js", "return a.filter((b) => b.c)", "return a.filter(async (b) => b.c)"),
        ("a.js", "g = () => 1; h(g)", "const g = () => 1; h(g)"),
        ("a.py", "return lambda b, c: b", "return lambda b, *, c: b"),
        ("a.py", "return lambda b, c: b", "return lambda b, /, c: b"),
        ("a.py", "return lambda b, *c: b", "return lambda *c, b: b"),
        ("a.js", "throw new HttpError(4)", "throw HttpError(4)"),
        ("a.py", "return '%s' % a", "return '%s' % (a,)"),
        ("a.go", "for _, v := range a { t += v }", "for _, v := range a { t := t + v }"),
        ("a.go", "if a { err = g(); h(err) }", "if a { err := g(); h(err) }"),
        ("a.rs", "for v in a { t += v; }", "for v in a { let t = t + v; }"),
        ("a.rs", "drop(a); g()", "drop(&a); g()"),
        ("a.go", "return strings.Replace(a, b, c, 1)", "return strings.ReplaceAll(a, b, c)"),
        ("a.rs", 'let b = 1; format!("{b}")', 'let b = 2; format!("{b}")'),
        ("a.rs", "if a { return g(); } h()", "if a { g(); } h()"),
        ("a.rs", "for b in a { return g(b); }", "for b in a { g(b); }"),
        ("a.rs", 'format!("{a} {}", b)', 'format!("{b} {}", a)'),
    ],
)
def test_what_only_looks_like_a_lint_fix(path, old, new):
    frame = FRAMES[path]
    assert differences({path: frame % old}, {path: frame % new}) == ([], ["f"])


def test_a_lint_fix_in_a_signature_or_a_class_is_no_change():
    old, new = "fn f<'a>(a: &'a str) -> T<'a> { g(a) }", "fn f(a: &str) -> T<'_> { g(a) }"
    assert differences({"a.rs": old}, {"a.rs": new}) == ([], [])
    old = {"a.py": "class A(B):\n def f(self): super(A, self).f()"}
    for arguments, changed in (("", []), ("B, self", ["A.f"])):
        assert differences(old, {"a.py": old["a.py"].replace("A, self", arguments)}) == (
            [],
            changed,
        )


def test_to_mend_a_file_that_did_not_parse_leaves_its_other_functions_alone():
    assert differences({"a.py": PY + "def g(:"}, {"a.py": PY + "def g(): 1"}) == (["g"], [])
    assert differences({"a.rs": RS + "fn g( {"}, {"a.rs": RS + "fn g() {}"}) == (["g"], [])


def test_to_assign_another_of_the_modules_variables_is_no_rename():
    old = "let a = 0, b = 0;\nfunction f() { a += 1 }"
    assert differences({"a.js": old}, {"a.js": old.replace("a +=", "b +=")}) == ([], ["f"])


def test_a_constant_that_ends_a_rust_block_is_its_value():
    assert differences({"a.rs": "fn f() -> u8 { 1 }"}, {"a.rs": "fn f() -> u8 { 2 }"}) == (
        [],
        ["f"],
    )


def test_another_import_is_no_rename_unless_what_it_names_was_renamed():
    user = "from lib import floor\ndef f(a): return floor(a)\n"
    assert differences({"a.py": user}, {"a.py": user.replace("floor", "ceil")}) == ([], ["f"])
    whole = "import json\ndef f(a): return json.dumps(a)\n"
    assert differences({"a.py": whole}, {"a.py": whole.replace("json", "pickle")}) == ([], ["f"])
    for path, text in (("lib.py", "def floor(a): return a // 1"), ("lib/floor.py", "")):
        old = {"a.py": user, path: text}
        new = {p.replace("floor", "cut"): t.replace("floor", "cut") for p, t in old.items()}
        assert differences(old, new) == ([], [])


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "class A:\n def f(self): self.old = 1\ndef g(a): a.old = a.old + 1"),
        ("a.js", "class A { f() { this.old = 1 } }\nfunction g(a) { a.old = a.old + 1 }"),
        ("a.go", "package p\ntype A struct { old int }\nfunc (a *A) f() { a.old = a.old + 1 }\n"),
        ("a.rs", "struct A { pub old: u8 }\nfn f(a: &mut A) { a.old = a.old + 1; }"),
        ("a.rs", "enum A { old }\nfn f() -> A { A::old }"),
    ],
)
def test_a_field_can_be_renamed(path, source):
    assert differences({path: source}, {path: source.replace("old", "fresh")}) == ([], [])


def test_a_move_is_no_change_and_a_copy_is_new():
    assert differences({"a.py": PY}, {"b.py": PY}) == ([], [])
    assert differences({"a.py": PY}, {"b.py": PY.replace("9", "8")}) == ([], ["pay"])
    assert differences({"a.py": PY}, {"a.py": PY + "\n", "b.py": PY}) == (["net", "pay"], [])


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        ("a.py", "if x:\n class A:\n  async def f(s):\n   def g(): 1\n", ["A.f"]),
        ("a.go", "package p\nfunc (c *Cart[T]) Sum() {}\nvar f = func() {}\n", ["Cart.Sum", "f"]),
        ("a.js", "exports.a = () => 1; B.prototype.c = function () {}", ["a", "B.c"]),
        ("a.js", "class A { b() {} c = () => 1 }; const o = { d() {} }", ["A.b", "A.c", "o.d"]),
        ("a.js", "(() => { function a() {} })(); app.get('/', () => 1)", ["a", "get('/')"]),
        ("a.ts", "abstract class A { abstract b(): void }\nexport default () => 1", ["default"]),
    ],
)
def test_the_functions_of_a_file(path, source, names):
    assert [f.name for f in functions_in(read_tree(path, source.encode()))] == names


def test_a_file_that_does_not_parse_gives_the_reason():
    found = compare({"a.py": PY.encode(), "b.py": b"def ("}, {"a.py": b"def (", "b.py": b""})
    assert "a.py does not parse" in str(found.unreadable["a.py"])
    assert list(found.unreadable) == ["a.py"]
    assert not found.new


@pytest.mark.parametrize(
    ("path", "old", "helper", "is_new"),
    [
        ("a.py", "def f(n): fail('bad ' + str(n))", "def h(k): return 'bad ' + str(k)", False),
        ("a.py", "def f(n): fail('bad ' + str(n))", "def h(k): return 'bad ' + hex(k)", True),
        ("a.py", "def f(n): fail('bad ' + str(n))", "def h(k): return k", True),
        ("a.js", "function f(n) { fail('bad ' + n.id); }", "const h = (k) => 'bad ' + k.id", False),
        ("a.js", "function f(n) { fail('bad ' + n.id); }", "const h = (k) => 'bad ' + k.no", True),
    ],
)
def test_an_extracted_helper_is_no_new_function(path, old, helper, is_new):
    caller = "def f(n): fail(h(n))" if path == "a.py" else "function f(n) { fail(h(n)); }"
    found = compare({path: old.encode()}, {path: f"{caller}\n{helper}".encode()})
    assert [function.name for function in found.new] == ["h"] * is_new
