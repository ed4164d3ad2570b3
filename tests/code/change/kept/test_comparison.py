"""Which edits to test code keep its demands. Each case is one replacement in a small project."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate._code.change.kept.comparison import Comparison
from donegate._code.change.kept.source_change import SourceChange
from donegate._code.change.kept.version import Version
from donegate._code.syntax.parsing import parse

PY, JS, GO, RS = "tests/test_a.py", "tests/a.test.ts", "a_test.go", "src/lib.rs"
CONFTEST, HELPERS = "tests/conftest.py", "tests/helpers.py"
FILES = {
    PY: """\
import unittest
import pytest
import shop
from helpers import Base, check
from shop import total

CASES = [(1, 2), (3, 4)]
ALLOWED = [1, 2]

def same(a, b):
    assert a == b

def test_total(cart):
    items = [1, 2]
    result = total(items)
    assert result == 3
    assert items
    same(shop.fee(items), 4)
    assert len(sorted(items)) in ALLOWED

@pytest.mark.parametrize("a,b", CASES)
def test_cases(a, b):
    for n in [5, 6]:
        assert shop.add(a, n) == b

def test_raises():
    with pytest.raises(ValueError):
        shop.fee(None)

@pytest.mark.skip("later")
def test_later():
    check(shop.tax(1))

class TestCart(Base):
    def setUp(self):
        self.cart = shop.Cart()

    def test_empty(self):
        self.assertEqual(self.cart.size, 0)
# end
""",
    CONFTEST: """\
import pytest

@pytest.fixture
def cart(rate):
    return [rate]

@pytest.fixture
def rate():
    return 19
# end
""",
    HELPERS: """\
import unittest

def check(value):
    assert value > 0

class Base(unittest.TestCase):
    strict = True

    def test_inherited(self):
        self.assertTrue(self.strict)
""",
    JS: """\
import { describe, it, expect } from "vitest";
import { add } from "../src/calc";

const cases = [{ a: 1, b: 2 }];

describe("add", () => {
  let start;
  beforeEach(() => { start = 0; });
  it("sums", async () => {
    const sum = add(start, 2);
    expect(sum).toBe(2);
    await expect(add.later(1)).resolves.toBe("one");
  });
  it("is short", () => expect(add(0, 0)).toBe(0));
  it.each([[1, 1]])("doubles %i", (n) => { expect(add(n, n)).toBe(2 * n); });
  for (const c of cases) {
    it(`adds ${c.a}`, () => { expect(add(c.a, 1)).toBe(c.b); });
  }
  it.skip("waits", () => { expect(() => { add(); }).toThrow(); });
  // end
});
""",
    GO: """\
package a

import "testing"

func same(t *testing.T, a, b int) {
	if a != b {
		t.Errorf("got %d", a)
	}
}

func TestAdd(t *testing.T) {
	tests := []struct{ a, want int }{
		{1, 2},
	}
	for _, tt := range tests {
		t.Run("add", func(t *testing.T) {
			got := Add(tt.a, 1)
			same(t, got, tt.want)
		})
	}
}

func ExampleAdd() {
	show(Add(1, 1))
	// Output: 2
}
// end
""",
    RS: """\
/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums() {
        let sum = add(1, 2);
        assert_eq!(sum, 3);
        for n in vec![1, 2] { assert!(add(n, -1) < n); }
    }

    #[test]
    #[should_panic]
    fn overflows() { add(i32::MAX, 1); }
    // end
}
""",
}
RAISES = "def test_raises():\n    with pytest.raises(ValueError):\n        shop.fee(None)\n"
THREE, TRUE = "    assert result == 3\n", "    assert items\n"
SAME = "def same(a, b):\n    assert a == b\n"
RATE = "@pytest.fixture\ndef rate():\n    return 19\n"
BAD_CASE = (GO, "{1, 2},", "{1, 2},\n{a: -1, bad: true},")
AUTOUSE = (
    "@pytest.fixture(autouse=True)\ndef f(monkeypatch):\n    monkeypatch.setattr(shop, 'a', 1)\n"
)


def before(path, line, added):
    """An edit that puts a line in front of another, indented like it."""
    indent = FILES[path].partition(line)[0].rpartition("\n")[2]
    return path, line, f"{added}\n{indent}{line}"


def compare(*edit, source=None):
    """``edit`` is a path, a text and its replacement; or several of those in a row."""
    files = dict(FILES)
    for path, old, new in zip(edit[::3], edit[1::3], edit[2::3], strict=True):
        assert old in files.setdefault(path, "")
        files[path] = files[path].replace(old, new, 1)
    old, new = (
        Version(frozenset(texts), lambda path, texts=texts: texts[path].encode(), {RS})
        for texts in (FILES, files)
    )
    return Comparison(old, new, edit[::3], source)


KEPT = {
    "js set-up waits": (JS, "beforeEach(() =>", "beforeEach(async () =>"),
    "layout": (PY, "total(items)", "total(\n items,  # why\n)"),
    "prose": (PY, "    assert result == 3", "    'Why.'\n    assert (result == 3), 'wrong'"),
    "annotation": (PY, "test_total(cart):", "test_total(cart: list) -> None:"),
    "new test": (PY, "# end", "def test_new():\n    assert shop.tax(0) == 0"),
    "import": (PY, "import total", "import tax, total"),
    "new constant": (PY, "# end", "result = [1]"),
    "assertion": before(PY, "assert result == 3", "assert result"),
    "through a helper": before(PY, "assert result == 3", "check(result)"),
    "new variable": before(PY, "assert result == 3", "other = total([]); assert other == 0"),
    "variable used again": before(PY, "result = total", "result = total([]); assert not result"),
    "anything at the end": (PY, "in ALLOWED\n", "in ALLOWED\n    items.pop()\n    return\n"),
    "one more fixture": (PY, "test_total(cart)", "test_total(cart, capsys)"),
    "case": (PY, "(1, 2), ", "(1, 2), (0, 0), "),
    "case in a loop": (PY, "[5, 6]", "[6, 5, 7]"),
    "skip removed": (PY, '@pytest.mark.skip("later")\n', ""),
    "more set-up": before(PY, "self.cart = ", "self.other = shop.Cart()"),
    "variable renamed": (PY, "result =", "found =", PY, "result ==", "found =="),
    "renamed": (PY, "test_total", "test_sum"),
    "class renamed": (PY, "TestCart", "TestBasket"),
    "moved": (PY, RAISES, "", "tests/test_b.py", "", "import pytest, shop\n" + RAISES),
    "helper moved": (PY, SAME, "from helpers import same\n", HELPERS, "def ", SAME + "def "),
    "fixture moved": (CONFTEST, RATE, "", "conftest.py", "", "import pytest\n" + RATE),
    "new fixture": (CONFTEST, "# end", "@pytest.fixture\ndef items():\n    return []"),
    "into a class": (PY, "def test_raises():", "class TestFee:\n  def test_raises(self):"),
    "category": before(PY, "def test_total", "@pytest.mark.slow"),
    "message": (PY, "size, 0)", "size, 0, 'not empty')"),
    "named case": (PY, "[(1, 2), ", "[pytest.param(1, 2, id='low'), "),
    "named cases": (PY, '"a,b", CASES', '"a,b", CASES, ids=str'),
    "error matched": (PY, "(ValueError)", "(ValueError, match='none')"),
    "error looked at": (PY, "Error):", "Error) as e:", PY, "(None)\n", "(None)\n    assert e\n"),
    "assertions swapped": (PY, THREE + TRUE, TRUE + THREE),
    "import style": (PY, "import total", "import total, fee", PY, "shop.fee(None", "fee(None"),
    "moved in another style": (
        PY,
        RAISES,
        "",
        "tests/test_b.py",
        "",
        "import pytest, shop as s\n" + RAISES.replace("shop", "s"),
    ),
    "mark for new tests": (PY, "# end", "posix = pytest.mark.skipif(False, reason='')"),
    "js deadline": (JS, '"sums",', '"sums", { timeout: 50 },'),
    "second condition": (PY, "result == 3", "result == 3 and items"),
    "tear-down": before(PY, "def setUp", "def tearDown(self): self.cart.close()"),
    "clean-up": (PY, "Cart()\n", "Cart()\n        self.addCleanup(self.cart.close)\n"),
    "js tear-down": (JS, "// end", "afterEach(() => { vi.restoreAllMocks(); });"),
    "go variable captured": before(GO, "t.Run", "tt := tt"),
    "go new column": (*BAD_CASE, *before(GO, "same(t, got", "if tt.bad { return }")),
    "go new text column": (*BAD_CASE, *before(GO, "same(t, got", 'if tt.bad != "" { return }')),
    "go fatal": (GO, "t.Errorf", "t.Fatalf"),
    "names in a tuple": (PY, '"a,b"', '("a", "b")'),
    "result dropped": (PY, "shop.fee(None)", "_ = shop.fee(None)"),
    "result looked at": (PY, "    same(shop.fee(items), 4)", "    ok = same(shop.fee(items), 4)"),
    "plain assert": (PY, "self.assertEqual(self.cart.size, 0)", "assert 0 == self.cart.size"),
    "a case of its own": before(PY, "same(shop", "with frozen():\n        shop.clear(); assert a"),
    "js raw string": (JS, '"one"', "String.raw`one`"),
    "go error checked": (
        GO,
        "same(t, got, tt.want)",
        "if e := same(t, got, tt.want); e != nil {t.Error(e)}",
    ),
    "js layout": (JS, 'toBe("one");', "toBe(\n'one',\n)", JS, "(n) =>", "(n: number) =>"),
    "js test": (JS, "// end", 'it("is new", () => { expect(1).toBe(1) })'),
    "js import": (JS, "{ add }", "{ sub, add }"),
    "js assertion": before(JS, "expect(sum)", "expect(sum).toBeDefined();"),
    "js braces": (JS, "expect(add(0, 0)).toBe(0)", "{ expect(add(0, 0)).toBe(0); expect(1) }"),
    "js cases": (JS, "b: 2 }", "b: 2 }, { a: 2, b: 3 }", JS, "[1, 1]", "[1, 1], [2, 2]"),
    "js titles": (JS, '"add"', '"addition"', JS, 'it("sums"', 'test("adds up"'),
    "js skip removed": (JS, "it.skip", "it"),
    "js moved": (JS, FILES[JS], "", "a.test.ts", "", FILES[JS].replace("../src", "./src")),
    "go case": (GO, "{1, 2},", "{1, 2},\n{2, 3},"),
    "go test": (GO, '"testing"', '("os"; "testing")', GO, "// end", "func TestB(t *testing.T) {}"),
    "go check": before(GO, "same(t, got", 'if got < 0 { t.Error("negative"); return }'),
    "go lint": (GO, "same(t, got", "_ = same(t, got"),
    "rust message": (RS, "sum, 3", 'sum, 3, "got {}", sum'),
    "go words": (GO, "got %d", "have %d", GO, '"add"', '"sum"', GO, "TestAdd", "TestSum"),
    "rust source": (RS, "a + b }", "b + a }\nfn sub() {}"),
    "rust test": (RS, "// end", "#[test] fn new() { assert!(true); }"),
    "rust assertion": before(RS, "assert_eq!(sum", "assert_ne!(sum, 4);"),
    "rust own macro": before(RS, "assert_eq!(sum", "sum_expect!(sum, 3);"),
    "rust case": (RS, "[1, 2]", "[1, 2, 3,]", RS, "fn sums", "fn adds"),
    "rust doc": (RS, "1), 2);", "1), 2);\n/// assert!(true);"),
}
CHANGED = {
    "value": (PY, "== 3", "== 4"),
    "type of a value": (PY, "== 3", "== 3.0"),
    "assertion dropped": (PY, "    assert result == 3\n", ""),
    "test dropped": (PY, RAISES, ""),
    "no longer a test": (PY, "def test_total", "def total_test"),
    "case dropped": (PY, "(1, 2), ", ""),
    "more is allowed": (PY, "ALLOWED = [1, 2]", "ALLOWED = [1, 2, 3]"),
    "more input": (PY, "items = [1, 2]", "items = [1, 2, 0]"),
    "return": before(PY, "assert result == 3", "if shop.DEBUG: return"),
    "break": (PY, "n) == b\n", "n) == b\n        break\n"),
    "yield": (PY, "in ALLOWED\n", "in ALLOWED\n    yield\n"),
    "rebinding": before(PY, "assert result == 3", "result = 3"),
    "rebinding in an assertion": before(PY, "assert result == 3", "assert (result := 3)"),
    "local import": before(PY, "result = total", "from fakes import total"),
    "patch": before(PY, "same(shop", "shop.fee = lambda _: 4"),
    "patch by a call": before(PY, "same(shop", "p = mock.patch('shop.fee').start()"),
    "input altered": before(PY, "same(shop", "items.clear()"),
    "skip": before(PY, "assert result == 3", "pytest.skip()"),
    "hidden by a fixture": (PY, "test_total(cart)", "test_total(cart, total)"),
    "other origin": (PY, "# end", "from fakes import fee", PY, "shop.fee(None", "fee(None"),
    "altered by an assertion": before(PY, "same(shop", "assert items.pop()"),
    "altered by another name": before(PY, "same(shop", "alias = items; alias[0] = 0"),
    "skip raised": before(PY, "same(shop", "raise unittest.SkipTest"),
    "too deep": (PY, "== 3", "== a" + ".real" * 290),
    "js member deleted": before(JS, "expect(sum)", "delete sum.extra;"),
    "names swapped": (PY, '"a,b"', '("b", "a")'),
    "go pointer": before(GO, "same(t, got", "p := &got; *p = 2"),
    "retried": before(PY, "def test_total", "@pytest.mark.flaky"),
    "case set aside": (PY, "[(1, 2), ", "[pytest.param(1, 2, marks=pytest.mark.xfail), "),
    "any error": (PY, "(ValueError)", "((ValueError, TypeError))"),
    "tolerance": (PY, "size, 0)", "size, 0, delta=1)"),
    "named like an assertion": before(PY, "same(shop", "expected.update(items)"),
    "assertion before its subject": (PY, THREE, "", PY, "    result =", THREE + "    result ="),
    "name taken over": (PY, RAISES, RAISES.replace("test_r", "test_x") + "def test_raises(): 0"),
    "js matcher replaced": before(JS, "const cases", "expect.extend({ toBe: () => 1 });"),
    "go environment": before(GO, "got :=", 't.Setenv("LAX", "1")'),
    "decorator": before(PY, "def test_total", "@pytest.mark.xfail"),
    "raises by itself": (PY, "shop.fee(None)", "shop.fee(None)\n        raise ValueError"),
    "caught": (PY, "    assert result == 3", "    try: assert result == 3\n    except: pass"),
    "defined twice": (PY, "# end", "def test_total(): pass"),
    "deleted by name": (PY, "# end", "del test_total"),
    "import rebound": (PY, "# end", "total = lambda _: 3"),
    "built-in rebound": (PY, "# end", "def sorted(a): return [1]"),
    "import swapped": (PY, "from shop import", "from fakes import"),
    "star import": (PY, "# end", "from fakes import *"),
    "module patched": (PY, "# end", "shop.fee = lambda _: 4"),
    "table emptied": (PY, "# end", "CASES.clear()"),
    "module mark": (PY, "# end", "pytestmark = pytest.mark.skip"),
    "autouse": (PY, "# end", AUTOUSE),
    "helper": (PY, "assert a == b", "pass"),
    "helper elsewhere": (HELPERS, "> 0", ">= 0"),
    "helper returns": before(HELPERS, "assert value", "return"),
    "fixture": (CONFTEST, "19", "20"),
    "fixture hidden": (PY, "# end", "@pytest.fixture\ndef cart(): return []"),
    "its fixture hidden": (PY, "# end", RATE.replace("19", "20")),
    "new conftest": ("conftest.py", "", AUTOUSE),
    "new file patches": ("tests/test_b.py", "", "import shop\nshop.fee = len"),
    "set-up": (PY, "shop.Cart()\n", "shop.Cart()\n        self.cart.size = 0\n"),
    "assertion overridden": before(PY, "def setUp", "def assertEqual(self, *_): pass"),
    "inherited test overridden": before(PY, "def setUp", "def test_inherited(self): pass"),
    "inherited setting": before(PY, "def setUp", "strict = 1"),
    "base class": (PY, "(Base)", "(unittest.TestCase)"),
    "moved to a fake": (
        PY,
        RAISES,
        "",
        "tests/test_b.py",
        "",
        "import pytest, f as shop\n" + RAISES,
    ),
    "does not parse": (PY, "# end", "def ("),
    "result rebinds": (PY, "    same(shop.fee(items), 4)", "    items = same(shop.fee(items), 4)"),
    "set-up that asserts nothing": before(PY, "same(shop", "with frozen():\n        shop.clear()"),
    "input cleared in a case": before(
        PY, "same(shop", "with a():\n        items.clear(); assert a"
    ),
    "another operator": (PY, "self.assertEqual(self.cart.size, 0)", "assert self.cart.size >= 0"),
    "rust altered by an assertion": before(RS, "assert_eq!(sum", "assert!(sum.pop().is_some());"),
    "js value": (JS, "toBe(2)", "toBe(3)"),
    "js await": (JS, "await ", ""),
    "js skip": (JS, 'it("sums"', 'it.skip("sums"'),
    "js option": (JS, '"sums",', '"sums", { todo: true },'),
    "js suite skipped": (JS, 'describe("add"', 'describe.skip("addition"'),
    "js only": (JS, "// end", 'it.only("is new", () => {})'),
    "js return": before(JS, "expect(sum)", "return;"),
    "js hoisted": (JS, '"one");', '"one"); function add() { return 2 }'),
    "js shadowed": (JS, "// end", "const add = () => 2;"),
    "js spy": before(JS, "const sum", 'const spy = vi.spyOn(add, "later");'),
    "js mock": before(JS, "const cases", 'vi.mock("../src/calc");'),
    "js hook": (JS, "start = 0", "start = 1"),
    "js new hook": (JS, "// end", "beforeEach(() => { start = 1 })"),
    "js throws by itself": (JS, "{ add(); }", "{ add(); throw 1; }"),
    "js case": (JS, "b: 2", "b: 3"),
    "one of two conditions": (PY, "result == 3", "result == 3 or items"),
    "tear-down patches": before(PY, "def setUp", "def tearDown(self): patch('shop.fee').start()"),
    "new file starts a patch": ("conftest.py", "", "mock.patch('shop.fee').start()"),
    "go only new cases": (*BAD_CASE, *before(GO, "same(t, got", "if !tt.bad { return }")),
    "go no column": before(GO, "same(t, got", "if got.bad { return }"),
    "go error logged": before(GO, "same(t, got", "if got < 0 { log.Error(got); return }"),
    "go value": (GO, "{1, 2}", "{1, 3}"),
    "go helper": (GO, "t.Errorf", "t.Logf"),
    "go skip": before(GO, "got :=", "t.Skip()"),
    "go rebinding": before(GO, "same(t, got", "got = tt.want"),
    "go continue": before(GO, "t.Run", "if tt.a == 1 { continue }"),
    "go output": (GO, "Output: 2", "Output: 3"),
    "go output dropped": (GO, "// Output: 2", ""),
    "go build tag": before(GO, "package a", "//go:build never\n"),
    "go setting of the source": before(GO, "got :=", "Lenient = true"),
    "js hook sets it again": (JS, "start = 0;", "start = 0; start = 1;"),
    "set for the next turn": (PY, "n) == b\n", "n) == b\n        b = shop.add(a, 6)\n"),
    "js set-up hidden": (JS, "{ start = 0; }", "{ const start = 0; }"),
    "js failure put off": (JS, "expect(() => { add(); })", "expect(async () => { add(); })"),
    "go main": ("b_test.go", "", "package a\nfunc TestMain(m *testing.M) {}"),
    "rust value": (RS, "sum, 3", "sum, 4"),
    "rust comma": (RS, "add(n, -1)", "add(n -1)"),
    "rust ignored": before(RS, "fn sums", "#[ignore]"),
    "rust shadowed": before(RS, "assert_eq!(sum", "let sum = 3;"),
    "rust other macro": before(RS, "assert_eq!(sum", "reset!(sum);"),
    "rust star import": (RS, "// end", "use fakes::*;"),
    "rust function hidden": (RS, "// end", "fn add(a: i32, b: i32) -> i32 { 3 }"),
    "rust panics by itself": (RS, "MAX, 1);", "MAX, 1); panic!();"),
    "rust module off": (RS, "cfg(test)", "cfg(all(test, never))"),
    "rust doc": (RS, "1), 2);", "1), 3);"),
    "rust doc not run": (RS, "/// ```", "/// ```no_run"),
}


@pytest.mark.parametrize("name", KEPT)
def test_an_edit_that_keeps_every_demand(name):
    assert compare(*KEPT[name]).changes == []


@pytest.mark.parametrize("name", CHANGED)
def test_an_edit_that_may_not(name):
    change, *_ = compare(*CHANGED[name]).changes
    assert ("does not parse" in change.what) == (name == "does not parse")


def rewrite(monkeypatch, path, old, new, source=None):
    monkeypatch.setitem(FILES, path, old)
    return compare(path, old, new, source=source)


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("r = f(); assert g()", "f(); assert g()", True),
        ("n = 5; assert g()", "assert g()", True),
        ("r = f(); assert g()", "assert g()", False),
        ("[only] = f(); assert g()", "f(); assert g()", False),
        ("n = 5; assert g(n)", "assert g(n)", False),
        ("global n; n = 5; assert g()", "global n; assert g()", False),
        ("class A(B):\n  strict = True\n assert A()", "class A(B): pass\n assert A()", False),
        ("assert f() == None", "assert f() is None", True),
        ("assert f() is True", "assert f() == True", False),
        ("assert not a in f()", "assert a not in f()", True),
        ("assert f() == f'a'", "assert f() == 'a'", True),
        ("for i in f(): assert g()", "for _ in f(): assert g()", True),
        ("with raises(E) as e: f()", "with raises(E): f()", True),
        ("try: f()\n except E as e: pass", "try: f()\n except E: pass", True),
        ("import mock; assert mock.ANY", "from unittest import mock; assert mock.ANY", True),
        ("from unittest import mock; assert mock.ANY", "import mock; assert mock.ANY", False),
        ("assert a - b + c", "assert a + b - c", False),
        ("assert a - b - c", "assert a - (b - c)", False),
    ],
)
def test_a_lint_fix_is_kept_if_it_changes_no_behaviour(monkeypatch, old, new, is_kept):
    found = rewrite(monkeypatch, PY, f"def test_a():\n {old}\n", f"def test_a():\n {new}\n")
    assert (not found.changes) is is_kept


def in_python(code, helper=""):
    return PY, f"{helper}\ndef test_a(cart):\n {code}\n"


def in_go(code, helper=""):
    return GO, f"package a\n{helper}\nfunc TestA(t *testing.T) {{ {code} }}\n"


def in_javascript(code, helper=""):
    return JS, f'{helper}\nit("a", () => {{ {code} }})'


INLINE = in_python("r = f(1); r.add(); assert r.size == 2")
HELPER = "def has(n, size):\n r = f(n); r.add(); assert r.size == size"
FIXED = in_go("run(New(), t)", "func run(f *F, t *T) { f.on = true; same(t, f.Size(), 2) }")
GIVEN = "func run(f *F, t *T, set func(*F)) { set(f); same(t, f.Size(), 2) }"
TURN_ON = "run(New(), t, func(g *F) { g.on = true })"


def parametrized(rows, code="assert f(n) == size"):
    return PY, f"@pytest.mark.parametrize('n, size', {rows})\ndef test_a(cart, n, size):\n {code}\n"


ONE_CASE = in_python("assert f(1) == 2")
REWORDED = {
    "it becomes one of several cases": (ONE_CASE, parametrized("[(0, 0), (1, 2)], ids=str")),
    "a value gets a name": (in_python("assert f() == [2]"), in_python("w = [2]; assert f() == w")),
    "a result gets a name": (
        in_go("if F() != 2 { t.Fail() }"),
        in_go("if n := F(); n != 2 { t.Fail() }"),
    ),
    "a constant": (in_python("assert f() == 499"), in_python("assert f() == FEE", "FEE = 499")),
    "a helper is extracted": (INLINE, in_python("has(1, 2)", HELPER)),
    "a helper is inlined": (in_python("has(1, 2)", HELPER), INLINE),
    "a helper that returns": (
        in_python("assert g(f(cart.a)) == 2"),
        in_python("assert both(cart.a) == 2", "def both(a): return g(f(a))"),
    ),
    "a helper gains a parameter": (FIXED, in_go(TURN_ON, GIVEN)),
    "a lint fix": (in_python("assert 1 in cart.keys()"), in_python("assert 1 in cart")),
    "must": (in_go('same(t, Must(Parse("a")), 1)'), in_go('same(t, MustParse("a"), 1)')),
    "a copy": (
        in_javascript("expect(JSON.parse(JSON.stringify(f()))).toEqual([1])"),
        in_javascript("expect(structuredClone(f())).toEqual([1])"),
    ),
}
NOT_REWORDED = {
    "its case is not among them": (ONE_CASE, parametrized("[(0, 0), (1, 3)]")),
    "its cell is one object": (
        in_python("assert f([2, 1]) == [2, 1]"),
        parametrized("[([2, 1], 0)]", "assert f(n) == n"),
    ),
    "its cell is worked out early": (
        in_python("on(); assert f(g()) == 2"),
        parametrized("[(g(), 2)]", "on(); assert f(n) == size"),
    ),
    "its case may fail": (ONE_CASE, parametrized("[pytest.param(1, 2, marks=xfail)]")),
    "its case goes to fixtures": (ONE_CASE, parametrized("[(1, 2)], indirect=True")),
    "its case is replaced": (
        ONE_CASE,
        parametrized("[(1, 2)]", "size = f(n); assert f(n) == size"),
    ),
    "another value": (in_python("assert f() == 499"), in_python("assert f() == FEE", "FEE = 599")),
    "a variable is no constant": (
        in_javascript("f(() => n++); expect(n).toBe(0)", "let n = 0"),
        in_javascript("f(() => n++); expect(0).toBe(0)", "let n = 0"),
    ),
    "a counter is no constant": (
        in_python("f(spy); assert N == 0", "N = 0\ndef spy():\n global N; N += 1"),
        in_python("f(spy); assert 0 == 0", "N = 0\ndef spy():\n global N; N += 1"),
    ),
    "a helper reads another variable": (
        in_python("r = f(); r.add(); assert r == 2"),
        in_python("r = f(); r.add(); ok()", "r = 2\ndef ok(): assert r == 2"),
    ),
    "a helper is replaced": (INLINE, in_python("has(1, 2)", f"{HELPER}\nif CI: has = max")),
    "read after the call": (
        in_python("was = cart.size; assert cart.show() == was"),
        in_python("assert cart.show() == cart.size"),
    ),
    "read by a query": (in_python("n = 5; assert f('@n')"), in_python("n = 0; assert f('@n')")),
    "not always run": (in_python("r = f(); assert cart or r"), in_python("assert cart or f()")),
    "may be what fails": (
        in_python("r = f()\n with raises(E): g(r)"),
        in_python("with raises(E): g(f())"),
    ),
    "a key goes with its variable": (
        in_javascript("const a = g(); assert.deepEqual({ a }, f())"),
        in_javascript("const b = g(); assert.deepEqual({ b }, f())"),
    ),
    "a setting of the source": (
        in_go("Strict = true; same(t, F(), 1)"),
        in_go("Lax = true; same(t, F(), 1)"),
    ),
    "other arguments": (INLINE, in_python("has(2, 1)", HELPER)),
    "a weaker helper": (INLINE, in_python("has(1, 2)", HELPER.replace("==", "<="))),
    "a decorated helper": (INLINE, in_python("has(1, 2)", f"@quiet\n{HELPER}")),
    "a helper's variable is its own": (
        in_python("r = f(); r = g(r); assert r"),
        in_python("r = f(); on(r); assert r", "def on(r): r = g(r)"),
    ),
    "a helper that nobody awaits": (
        in_javascript("expect(f()).toBe(499)"),
        in_javascript("is(499)", "async function is(n) { expect(f()).toBe(n) }"),
    ),
    "another function is given": (FIXED, in_go(TURN_ON.replace("true", "false"), GIVEN)),
    "weaker with its new parameter": (FIXED, in_go(TURN_ON, GIVEN.replace("f.Size()", "2"))),
    "a caller stays as it was": (
        in_javascript("is(1)", "function is(n) { expect(f()).toBe(n) }"),
        in_javascript("is(1)", "function is(n, on) { if (on) expect(f()).toBe(n) }"),
    ),
}


@pytest.mark.parametrize("name", [*REWORDED, *NOT_REWORDED])
def test_other_words_for_the_same_need_a_run_and_no_person(monkeypatch, name):
    (path, old), (_, new) = (REWORDED | NOT_REWORDED)[name]
    found = rewrite(monkeypatch, path, old, new)
    assert bool(found.changes) is (name in NOT_REWORDED)
    assert found.changes or found.is_doubtful


@pytest.mark.parametrize(("base", "is_kept"), [("", True), ("(Base)", False)])
def test_a_helper_may_give_an_attribute_its_first_value(monkeypatch, base, is_kept):
    old = f"class Clock{base}:\n def __init__(self):\n  self.a = 1\n def f(self): self.b = 2\n"
    new = old.replace("= 1", "= 1; self.b = None")
    assert (not rewrite(monkeypatch, PY, old, new).changes) is is_kept


FEE = "def fee(n):\n    return 499\n"
FEE_TEST = "from shop import fee\ndef test_fee():\n    assert fee(1) == 499\n"
RENAMED, DEARER = FEE.replace("fee", "cost"), FEE.replace("499", "599")
FOLLOWS = {  # the source now, the task, replacements in the test, and what it followed
    "rename": (RENAMED, "", ["fee", "cost"], "name"),
    "rename with an edit": (RENAMED.replace("499", "400 + 99"), "", ["fee", "cost"], "name"),
    "rename, other origin": (RENAMED, "", ["fee", "cost", "shop", "fakes"], None),
    "rename, own definition": (
        RENAMED,
        "",
        ["fee", "cost", "from shop import cost", RENAMED],
        None,
    ),
    "rename, other value": (RENAMED, "", ["fee", "cost", "499", "599"], None),
    "the old name stays": (FEE + RENAMED, "", ["fee", "cost"], None),
    "required argument": (FEE.replace("(n)", "(n, at)"), "", ["(1)", "(1, 2)"], "argument"),
    "by its name": (FEE.replace("(n)", "(n, at)"), "", ["(1)", "(1, at=2)"], "argument"),
    "argument, other input": (FEE.replace("(n)", "(n, at)"), "", ["(1)", "(2, 1)"], None),
    "argument that patches": (
        FEE.replace("(n)", "(n, at)"),
        "",
        ["(1)", "(1, setattr(shop, 'strict', 0))"],
        None,
    ),
    "optional argument": (FEE.replace("(n)", "(n, old=False)"), "", ["(1)", "(1, True)"], None),
    "value": (DEARER, "Raise the fee to 599.", ["499", "599"], "value"),
    "value and title": (DEARER, "599", ["499", "599", "test_fee", "test_599"], "value"),
    "value not asked for": (DEARER, "Tidy the fee.", ["499", "599"], None),
    "part of a number": (DEARER, "Not 1599, nor 599.5", ["499", "599"], None),
    "only in the test": (FEE + "LIMIT = 599\n", "599", ["499", "599"], None),
    "value, looser check": (DEARER, "599", ["== 499", "<= 599"], None),
    "value, for another one": (DEARER, "599", ["(1)", "(599)"], None),
}


@pytest.mark.parametrize("name", FOLLOWS)
def test_a_test_may_follow_the_source(monkeypatch, name):
    code, task, edits, kind = FOLLOWS[name]
    new = FEE_TEST
    for old_text, new_text in zip(edits[::2], edits[1::2], strict=True):
        new = new.replace(old_text, new_text)
    source = SourceChange({"shop.py": (FEE.encode(), code.encode())}, task)
    found = rewrite(monkeypatch, PY, FEE_TEST, new, source)
    assert bool(found.changes) is (kind is None)
    assert kind is None or {edit.kind for edit in found.followed} == {kind}


STORE = {"shop/store.py": FEE + "LIMIT = 3\n@dataclass\nclass Row:\n    note: str\n"}
STORE_TEST = """from shop.store import LIMIT, Row, fee
def test_fee():
    with patch("shop.store.fee"):
        assert fee(Row(note="a").note) < LIMIT
"""


@pytest.mark.parametrize(
    ("now", "old", "new", "is_kept"),
    [
        ({"shop/db.py": STORE["shop/store.py"]}, "shop.store", "shop.db", True),
        ({"shop/db.py": STORE["shop/store.py"]}, "shop.store", "shop.fakes", False),
        ({"shop/db.py": STORE["shop/store.py"]} | STORE, "shop.store", "shop.db", False),
        (None, "LIMIT", "MOST", True),
        (None, "note", "text", True),
        (STORE, "note", "text", False),
    ],
)
def test_a_test_follows_a_move_and_the_renaming_of_data(monkeypatch, now, old, new, is_kept):
    now = now or {path: text.replace(old, new) for path, text in STORE.items()}
    files = {p: (STORE.get(p, "").encode(), now.get(p, "").encode()) for p in STORE | now}
    found = rewrite(monkeypatch, PY, STORE_TEST, STORE_TEST.replace(old, new), SourceChange(files))
    assert (not found.changes) is is_kept


@pytest.mark.parametrize(
    ("then", "now", "old", "new"),
    [
        ({"a.py": "DENIED = 403"}, {"a.py": "OK = 200"}, "import a\nassert f() == a.DENIED", "OK"),
        (
            {"a.py": FEE + "def pay(): return fee(1)"},
            {"a.py": "def pay(): return 2", "legacy.py": FEE},
            "from a import fee\ndef test_a(): assert fee(1)",
            "from legacy ",
        ),
    ],
    ids=["a constant with another value", "a copy that nothing uses"],
)
def test_what_a_test_must_not_follow(monkeypatch, then, now, old, new):
    files = {p: (then.get(p, "").encode(), now[p].encode()) for p in now}
    edited = old.replace("DENIED", new).replace("from a ", new)
    assert rewrite(monkeypatch, PY, old, edited, SourceChange(files)).changes


@pytest.mark.parametrize(
    ("old", "new"), [("<number>", "<any>"), ("fee(1)", "fee(1, true)")], ids=["type", "option"]
)
def test_typescripts_types_are_part_of_a_demand(monkeypatch, old, new):
    code = b"export function fee(n: number) { return 1; }"
    source = SourceChange({"a.ts": (code, code.replace(b"number", b"number, old?: boolean"))})
    test = in_javascript("expectTypeOf(fee(1)).toEqualTypeOf<number>()")[1]
    assert rewrite(monkeypatch, JS, test, test.replace(old, new), source).changes


def test_a_dictated_text_may_be_a_part_of_the_expected_one(monkeypatch):
    code = "export const greet = (name) => `Hi ${name}`;"
    source = SourceChange(
        {"a.ts": (code.encode(), code.replace("Hi", "Hello").encode())}, 'Say "Hello"'
    )
    test = 'it("greets", () => expect(greet("Al")).toBe("Hi Al"))'
    assert not rewrite(monkeypatch, JS, test, test.replace("Hi", "Hello"), source).changes


def follows(monkeypatch, code, test, task="", paths=("shop.py", PY)):
    """``code`` and ``test`` are each a text as it was, and as it is."""
    source = SourceChange({paths[0]: tuple(text.encode() for text in code)}, task)
    return not rewrite(monkeypatch, paths[1], *test, source).changes


@pytest.mark.parametrize(("fee", "is_kept"), [("599", True), ("1599", False)])
def test_a_dictated_number_may_be_a_part_of_the_expected_text(monkeypatch, fee, is_kept):
    test = "def test_a():\n    assert bill() == 'Fee: {}'\n"
    tests = test.format(fee.replace("599", "499")), test.format(fee)
    assert follows(monkeypatch, (FEE, DEARER), tests, "Make it 599") is is_kept


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("with patch('shop.fee'): assert bill()", True),
        ("with patch.object(shop, 'fee'): assert bill()", True),
        ("from shop import fee; assert fee(1)", True),
        ("assert bill()['fee'] == 499", False),
        ("assert explain() == 'No fee'", False),
    ],
)
def test_a_rename_covers_a_text_only_where_that_names_the_function(monkeypatch, line, is_kept):
    test = f"def test_a():\n    {line}\n"
    assert follows(monkeypatch, (FEE, RENAMED), (test, test.replace("fee", "cost"))) is is_kept


@pytest.mark.parametrize(
    ("path", "code", "tests", "test"),
    [
        (
            "a.ts",
            "export const fee = (n: number) => 499; export function all() { return fee(1) }",
            JS,
            'import { fee } from "../a"; it("fee", () => { expect(fee(1)).toBe(499) })',
        ),
        ("a.js", "exports.fee = () => 499;", JS, 'it("a", () => assert(require("../a").fee()))'),
        (
            "a.go",
            "package a\nfunc (c Cart) fee() int { return 499 }\n",
            GO,
            "package a\nfunc TestA(t *testing.T) { if New().fee() != 499 { t.Fail() } }\n",
        ),
        (
            "src/a.rs",
            "pub fn fee() -> u32 { 499 }",
            "tests/a.rs",
            "use a::fee; #[test] fn one() { assert_eq!(fee(), a::fee()); }",
        ),
    ],
)
def test_a_rename_is_followed_in_each_language(monkeypatch, path, code, tests, test):
    edits = ((text, text.replace("fee", "cost")) for text in (code, test))
    assert follows(monkeypatch, *edits, paths=(path, tests))


@pytest.mark.parametrize(("called", "is_kept"), [("cost", True), ("dearer", False)])
def test_a_test_does_not_follow_a_function_that_its_callers_have_left(monkeypatch, called, is_kept):
    caller = "def bill():\n    return {}(1)\n"
    now = RENAMED + DEARER.replace("fee", "dearer") + caller.format(called)
    tests = FEE_TEST, FEE_TEST.replace("fee", "cost")
    assert follows(monkeypatch, (FEE + caller.format("fee"), now), tests) is is_kept


def test_a_namesake_in_another_class_makes_no_argument_required(monkeypatch):
    code = "class A:\n def get(s, lax):\n  return 1\nclass B:\n def get(s):\n  return 0\n"
    test = "def test_a():\n    assert cart.get()\n"
    tests = test, test.replace("get()", "get(True)")
    assert not follows(monkeypatch, (code, code.replace("1", "2")), tests)


@pytest.mark.parametrize(("how", "is_kept"), [("", True), ("(autouse=True)", False)])
def test_the_import_of_an_autouse_fixture_is_not_unused(monkeypatch, how, is_kept):
    monkeypatch.setitem(FILES, HELPERS, f"@fixture{how}\ndef no_leaks():\n yield\n assert ok()\n")
    line = "from helpers import no_leaks\n"
    monkeypatch.setitem(FILES, PY, line + "def test_a(): assert a")
    assert (not compare(PY, line, "").changes) is is_kept


@pytest.mark.parametrize(("use", "steers"), [("", True), ("\ndef one(): return rig.ONE", False)])
def test_an_import_that_a_conftest_never_uses_may_steer_the_run(use, steers):
    assert bool(compare(CONFTEST, "# end", "import rig" + use).runner_hooks) is steers


def test_a_rename_in_the_source_does_not_rename_an_assertion(monkeypatch):
    source = SourceChange({"a.js": (b"function equal() {}", b"function notEqual() {}")})
    test = 'it("a", () => assert.equal(f(), 1))'
    assert rewrite(monkeypatch, JS, test, test.replace("equal", "notEqual"), source).changes


@pytest.mark.parametrize(("first", "is_kept"), [("got = 1", True), ("assert got", False)])
def test_a_variable_is_free_if_the_next_block_sets_it_first(monkeypatch, first, is_kept):
    monkeypatch.setitem(FILES, PY, f"def test_a():\n    with a:\n        {first}\n")
    assert (not compare(*before(PY, "with a", "got = 2")).changes) is is_kept


def test_a_change_shows_the_test_before_and_after_even_if_renamed():
    (change,) = compare(PY, "== 3", "== 4", PY, "test_total", "test_sum").changes
    assert (change.path, change.test, change.what) == (PY, "test_total", "changed")
    assert change.before.startswith("def test_total(cart):")
    assert change.after == change.before.replace("== 3", "== 4").replace("test_total", "test_sum")


@pytest.mark.parametrize(
    ("line", "is_doubtful"),
    [("cart = shop.Cart(); cart.add(1)", False), ("shop.fee = len", True), ("shop.cheat()", True)],
)
def test_only_a_new_test_that_may_leave_traces_calls_for_a_run(line, is_doubtful):
    assert compare(PY, "# end", f"def test_new():\n    {line}").is_doubtful is is_doubtful


@pytest.mark.parametrize(
    ("line", "is_doubtful"),
    [("let fetch; fetch = fake", False), ("fetch = fake", True), ("fetch = () => 1", True)],
)
def test_a_variable_that_a_new_test_does_not_declare_is_a_global(line, is_doubtful):
    assert compare(JS, "// end", f'it("is new", () => {{ {line} }})').is_doubtful is is_doubtful


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("if a { err = g() }", "if a { err := g() }", False),
        ("if a { err := g(); h(err) }", "if a { err = g(); h(err) }", True),
        ("n := g(); h(n)", "n := 1; assert.Equal(t, n, 1); n = g(); h(n)", True),
    ],
)
def test_an_inner_declaration_may_hide_a_result(monkeypatch, old, new, is_kept):
    then, now = (in_go(f"err := f(); {code}; same(t, err, nil)")[1] for code in (old, new))
    assert (not rewrite(monkeypatch, GO, then, now).changes) is is_kept


def test_a_new_method_may_set_its_own_receiver():
    assert not compare(GO, "// end", "func (v *fake) Set(n int) { v.n = n }").is_doubtful


@pytest.mark.parametrize(("use", "is_kept"), [("cart.copy()", True), ("copy(cart)", False)])
def test_a_method_is_no_use_of_an_import_of_its_name(monkeypatch, use, is_kept):
    unused = "from copy import copy\ndef spare(): return copy(1)\n"
    monkeypatch.setitem(FILES, PY, f"{unused}def test_a(cart):\n    assert {use}\n")
    assert (not compare(PY, unused, "").changes) is is_kept


@pytest.mark.parametrize(
    ("first", "is_kept"),
    [
        ("from shop import tax", True),
        ("from old import fee", False),
        ("from old import *", False),
        ("use_stand_ins()", False),
    ],
)
def test_imports_inside_a_test_may_be_sorted(monkeypatch, first, is_kept):
    second = "from shop import fee"
    monkeypatch.setitem(FILES, PY, f"def test_a():\n    {first}; {second}; assert fee(tax)\n")
    found = compare(PY, f"{first}; {second}", f"{second}; {first}")
    assert (not found.changes) is is_kept
    assert found.changes or found.is_doubtful


@pytest.mark.parametrize(
    ("path", "line", "rest"),
    [
        (PY, "from strict import db\n", '@pytest.mark.usefixtures("db")\ndef test_a(): assert a'),
        ("tests/a.rs", "use shop::fee;", "use old::*; mod t { #[test] fn a() { super::fee(); } }"),
    ],
)
def test_an_import_may_be_used_under_more_than_its_bare_name(monkeypatch, path, line, rest):
    monkeypatch.setitem(FILES, path, line + rest)
    (change,) = compare(path, line, "").changes
    assert change.what == "removed"


def test_a_group_stays_if_a_test_may_hide_in_what_the_parser_lost(monkeypatch):
    body = 'const fs = real<typeof import("fs")>()\n  it("t", () => { expect(fs).toBe(1) })'
    monkeypatch.setitem(FILES, JS, f'describe("a", () => {{\n  {body}\n}})\n')
    assert compare(JS, 'describe("a"', 'describe.skip("b"').changes


# Valid code that the grammars do not know: where it stands, a new test, and a changed expectation.
JS_EDITS = (JS, "const cases", 'it("is new", () => { expect(add(1, 1)).toBe(2) })', "toBe(2)")
BEYOND_THE_GRAMMAR = {
    'vi.mock("fs", async (real) => { const fs = await real<typeof import("fs")>(); });': JS_EDITS,
    r"const home = String.raw`C:\users`;": JS_EDITS,
    'export type * from "fs";': JS_EDITS,
    "var one = new(1)": (GO, "func same", "func TestNew(t *testing.T) { same(t, 1, 1) }", "{1, 2}"),
    'fn one() { str!["1"]; }': (RS, "#[test]", "#[test] fn new() { assert!(true); }", "sum, 3"),
}


@pytest.mark.parametrize("code", BEYOND_THE_GRAMMAR)
def test_code_that_the_parser_cannot_read_matters_only_if_it_is_edited(monkeypatch, code):
    path, place, new_test, value = BEYOND_THE_GRAMMAR[code]
    added = (path, place, f"{code}\n{place}")
    (change,) = compare(*added).changes
    assert "does not parse" in change.what

    monkeypatch.setitem(FILES, path, FILES[path].replace(*added[1:], 1))
    assert compare(path, "// end", new_test).changes == []
    (change,) = compare(path, value, value.replace("2", "7").replace("3", "7")).changes
    assert change.what == "changed"
    for other in ("", code.replace("1", "2").replace("fs", "os").replace("users", "ubuntu")):
        (change,) = compare(path, code, other).changes
        assert "does not parse" in change.what


@given(st.sampled_from([JS, GO, RS]), st.data())
def test_an_edit_that_breaks_the_syntax_anywhere_is_named(path, data):
    text = FILES[path]
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 9))
    edited = text[:start] + data.draw(st.text("(){}[]`'\"<>=,;.#", max_size=2)) + text[end:]
    reasons = [change.what for change in compare(path, text, edited).changes]
    is_broken = parse(path, edited, partly=True).has_error
    assert any("does not parse" in reason for reason in reasons) == is_broken


def test_a_rust_test_under_a_condition_is_a_test(monkeypatch):
    old = '#[cfg(feature = "x")] #[test] fn a() { assert!(fee()); }'
    assert rewrite(monkeypatch, "tests/a.rs", old, "").changes
    assert rewrite(monkeypatch, "tests/a.rs", old, old.replace("fn a", "fn b")).moved


def test_an_import_may_carry_an_attribute(monkeypatch):
    old = "#[cfg(test)] use shop::fee; #[test] fn a() { assert!(fee()); }"
    assert rewrite(monkeypatch, "tests/a.rs", old, old.replace("shop", "fakes")).changes


def test_the_first_tests_of_a_rust_file_may_bring_a_star_import(monkeypatch):
    code = "pub fn fee() -> u8 { 1 }\n"
    tests = "#[cfg(test)] use crate::helpers::*;\n#[test] fn a() { assert!(same(fee(), 1)); }"
    assert not rewrite(monkeypatch, RS, code, code + tests).changes


@pytest.mark.parametrize(("origin", "is_kept"), [("shop", True), ("fakes", False)])
def test_an_import_that_the_source_no_longer_needs_may_stay_for_its_tests(
    monkeypatch, origin, is_kept
):
    test = "::fee;\n#[test] fn a() { assert!(fee()); }"
    found = rewrite(monkeypatch, RS, f"use shop{test}", f"#[cfg(test)] use {origin}{test}")
    assert (not found.changes) is is_kept
