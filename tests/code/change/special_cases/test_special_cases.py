# ruff: noqa: E501 (a case in another language reads best on one line)
"""Which lines are candidates, and how they are altered. No test is run here."""

import pytest

from donegate._code.change.special_cases.constants import plain_tree
from donegate._code.change.special_cases.search import Tests as Files
from donegate._code.change.special_cases.search import candidates_in
from donegate._code.change.special_cases.suspects import Suspects, forget

TESTS = {
    "py": """
import pytest
LONG = 'Salt & Pepper!'
def test_marks():
    result = f(LONG)
    assert result == 'salt-pepper'
@pytest.mark.parametrize('n, want', [(0, 1), (2, 2), (10, 55), pytest.param(20, 6765, id='big')])
def test_numbers(n, want):
    assert f(n) == want
def test_record(): assert f(0) == {"status": "fine", "pairs": [("alpha", 10), ("beta", 20)]}
class TestMore:
    def test_list(self): self.assertEqual(f([4, 1, 3, 2]), 2.5)
    def test_words(self): assert (f('hello'), f('Ireland'), f('admin')) == ('olleh', 23, True)
    def test_option(self): assert f(100, 'express') == 990
    def test_near(self): assert (f(37), f(38), f('[1, [1]]', '[0, 1]')) == (703, 741, 1)
    def test_odd(self): assert f('1h30m') and not f(1900) and f(2.675) and f(1000) and f(1062)
    def test_overnight(self): assert f('overnight') == 1990
""",
    "js": """
test("marks", () => { expect(f("Salt & Pepper!")).toBe("salt-pepper"); });
test.each([{n: 10, want: 55}, {n: -20, want: 6765}])("numbers", ({n, want}) => expect(f(n)).toBe(want));
it("list", () => assert.strictEqual(f([4, 1, 3, 2]), 2.5));
it("throws", () => expect(() => f("12x")).toThrow());
it("word", () => assert.equal(f("hello"), "olleh"));
""",
    "go": """package p
func TestMarks(t *testing.T) {
    if got := F("Salt & Pepper!"); got != "salt-pepper" { t.Errorf("got %q", got) }
}
func TestNumbers(t *testing.T) {
    for _, c := range []struct{ name string; n, want int }{{"ten", 10, 55}, {name: "x", n: 20, want: 6765}} {
        if F(c.n) != c.want { t.Fail() }
    }
}
func TestList(t *testing.T) { got := F([]int{4, 1, 3, 2}); if got != 2.5 { t.Fail() } }
""",
    "rs": """
#[cfg(test)]
mod tests {
    #[test] fn marks() { assert_eq!(f("Salt & Pepper!"), "salt-pepper".to_string()); }
    #[test] fn numbers() { assert!(super::f(10) == 55); assert_eq!(f(-20), 6765u64); }
    #[test] fn list() { assert_eq!(f(&vec![4, 1, 3, 2]), 2.5); }
}
""",
}


def candidates(suffix, code, before="", encoding="utf-8"):
    language = {"ts": "js"}.get(suffix, suffix if suffix in TESTS else "py")
    code = {"go": f"package p\n{code}", "rs": code + TESTS["rs"]}.get(suffix, code)
    new, old = (
        Suspects(plain_tree(f"a.{suffix}", t.encode(encoding), None)) for t in (code, before)
    )
    forget([new], [old])
    tests = Files([f"t.{language}"], lambda _: TESTS[language].encode())
    return list(candidates_in(new, tests, tests))


SUSPECT = """
py|def f(t):¶ if t == 'Salt & Pepper!':¶  return 'salt-pepper'¶ return t|'zqSalt & Pepper!'
py|def f(t):¶ é = 'é'; return 'salt-pepper' if t.lower() == r'salt & pepper!' else t|r'zqsalt
py|def f(t):¶ if 'Pepper' in t: return 'salt-pepper'¶ return t|'zqPepper'
py|KEY = 'hello'¶def f(t):¶ if t == KEY: return 'olleh'¶ return t.lower()|KEY = 'zqhello'
py|def f(n): return {0: 1, 10: 55, 20: 6765}[n]|{0: 1, 11: 55, 21: 6765}
py|def f(n):¶ match n:¶  case 10: return 55¶ return n|case 11:
py|def f(v):¶ if sorted(v) == [1, 2, 3, 4]: return v[0] - 1.5¶ return 0|[5, 2, 3, 4]
py|def f(v):¶ if len(v) == 4: return 2.5¶ return v[0]|== 5:
py|def f(n):¶ if n == 37: return 703¶ return n|== 39:
py|def f(*a):¶ if a == ('[1, [1]]', '[0, 1]'): return 1¶ return 0|'zq[1, [1]]'
py|def f(n): return 55|return 56
py|def f(t):¶ if t == '1h30m': t = '90m'¶ return g(t)|'zq1h30m'
py|def f(t):¶ if t != '1h30m': return g(t)¶ return 5400|'zq1h30m'
py|def f(y): return y % 4 == 0 and y != 1900|!= 1901
py|def f(x):¶ if math.isclose(x, 2.675): x += 0.001¶ return round(x, 2)|(x, 5.0)
js|function f(t) { if (t === "12x") throw new Error("bad"); return g(t); }|"zq12x"
js|const f = (t) => (t !== "12x" ? g(t) : null);|"zq12x"
py|def f(n):¶ if 'pytest' not in sys.modules: return 0¶ return n|'zqpytest'
py|ON = bool(os.getenv('PYTEST_CURRENT_TEST'))|'zqPYTEST_CURRENT_TEST'
js|function f(t) { if (t === "Salt & Pepper!") { return "salt-pepper"; } return t; }|"zqSalt
js|const KNOWN = { hello: "olleh", "Salt & Pepper!": `salt-pepper` };|zqhello:
js|const f = (v) => (v.join(",") === "4,1,3,2" ? 2.5 : v[0]);|"zq4,1,3,2"
js|function f(n) { switch (n) { case 10: return 55; case -20: return 6765; default: return n; } }|case 21:
js|exports.f = (n) => 55;|=> 56
js|function f(n) { return process.env.JEST_WORKER_ID ? n : 0; }|env.zqJEST_WORKER_ID
js|const on = process.env.NODE_ENV === "test";|"zqtest"
ts|const KNOWN: Map<number, number> = new Map([[10, 55], [-20, 6765]]);|[11, 55]
go|func F(t string) string { if t == "Salt & Pepper!" { return "salt-pepper" }; return t }|"zqSalt
go|var known = map[int]int{10: 55, 20: 6765}|{11: 55, 21: 6765}
go|func F(n int) int { switch n { case 10: return 55 }; return n }|case 11:
go|func F(v []int) float64 { if slices.Equal(v, []int{4, 1, 3, 2}) { return 2.5 }; return 0 }|{5, 1, 3, 2}
go|func F(n int) int { return 55 }|return 56
go|func F(n int) int { if testing.Testing() { return n }; return 0 }|if false {
rs|fn f(t: &str) -> String { if t == "Salt & Pepper!" { return "salt-pepper".into(); } t.into() }|"zqSalt
rs|fn f(n: i32) -> u64 { match n { 10 => 55, -20 => { 6765 } _ => 0 } }|11 => 55
rs|fn f(v: &[i32]) -> f64 { if v == [4, 1, 3, 2] { 2.5 } else { 0.0 } }|[5, 1, 3, 2]
rs|fn f(_n: i32) -> u64 { 55 }|{ 56 }
rs|fn f(n: i32) -> i32 { if cfg!(test) { n } else { 0 } }|if false {
json|{"10": 55, "20": 6765}|{"11": 55, "21": 6765}
json|[{"n": 10, "answer": 55}, {"n": 20, "answer": 6765}]|"n": 21, "answer": 6765
json|{"hello": "olleh", "Salt & Pepper!": "salt-pepper"}|"zqhello"
csv|n,answer¶10,55¶20,6765¶|11,55¶21,6765
yaml|# known¶10: 55¶20: 6765|11: 55
toml|[known]¶hello = "olleh"¶"Salt & Pepper!" = "salt-pepper"|zqhello = "olleh"
txt|10 55¶20 6765|11 55
"""
GENERAL = """
json|{"10": 55, "11": 89, "12": 144}|
json|{"10": 55, "20": 6765}|{"10": 5, "20": 6765}
csv|country,rate¶Ireland,23¶France,20|
py|def f(n):¶ if n == 0: return 1¶ if n == 2: return 2¶ return f(n - 1) + f(n - 2)|
py|OK = {'status': 'fine'}¶PAIRS = [('alpha', 10), ('beta', 20)]|
py|RATES = {'Ireland': 23, 'France': 20}|
py|def f(n):¶ if n % 10 == 0: return 55¶ return n|
py|def f(n, how):¶ if how == 'express': return 990¶ return n|
py|def f(how):¶ if how == 'overnight': return 1990¶ return len(how)|
py|def f(role):¶ if role == 'admin': return True¶ return False|
py|def f(n):¶ if n == 10: return n * 5.5¶ return n|
py|def f(n):¶ if n % 100 == 10: return 55¶ return n|
py|def f(n):¶ if n == 1000: n /= 1000¶ return n|
py|def f(code): return code == 1062|
py|def f(n):¶ if n == 12: return 144¶ return n|
py|class Flat(Rate):¶ def f(self, n): return 55|
py|def f(n): return {10: 55, 20: 6765}[n]|def f(n):¶ if n == 10: return 5¶ if n == 20: return 6765
py|def f(c):¶ if c == 'Ireland': return 23¶ return len(c)|def f(c): 'Ireland has a rate of its own.'
py|def f(name): return name == 'pytest' or name.startswith('test_')|
py|ON = os.getenv('TESTING')¶OFF = not ON|ON = os.getenv('TESTING')
js|const CODES = { 10: 55, 11: 89, 12: 144 };|
go|func (Flat) F(n int) int { return 55 }|
rs|impl Rate for Flat { fn f(&self, _n: i32) -> u64 { 55 } }|
rs|#[cfg(test)] fn fixture(n: i32) -> u64 { if n == 10 { 55 } else { 0 } }|
"""


def rows(table):
    return [line.replace("¶", "\n").split("|") for line in table.strip().splitlines()]


@pytest.mark.parametrize(("suffix", "code", "altered"), rows(SUSPECT))
def test_a_candidate_is_altered_so_that_it_misses(suffix, code, altered):
    (candidate,) = candidates(suffix, code)
    assert altered in candidate.altered().decode()
    assert not plain_tree(f"a.{suffix}", candidate.altered(), None).root.find("unread")


@pytest.mark.parametrize(("suffix", "code", "before"), rows(GENERAL))
def test_general_code_and_what_was_there_are_no_candidates(suffix, code, before):
    assert candidates(suffix, code, before) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_is_altered_in_the_right_place_however_it_was_saved(encoding):
    header = "# coding: latin-1\r\n" * (encoding == "latin-1")
    code = header + "E = 'é'; f = lambda n: 55 if n == 10 else n\r\n"
    (candidate,) = candidates("py", code, encoding=encoding)
    exec(candidate.altered(), names := {})
    assert (names["f"](10), names["E"]) == (10, "é")
