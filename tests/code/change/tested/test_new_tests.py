from donegate._code.change.tested.functions import compare
from donegate._code.change.tested.new_tests import edited_tests, idle_tests, why_not_run
from donegate._code.runners.report import Case

SUITE = """vi.mock("../src/net");
describe("net", () => {
  it.skip("old", () => { ping() });
  %s
});
"""


def test_a_test_in_an_old_describe_is_named_by_itself():
    added = 'it.skip("later", () => { ping() });\n  it("mocks", () => { ping() });'
    old, new = ({"a.test.ts": (SUITE % text).encode()} for text in ("", added))
    tests = list(edited_tests(compare(old, new)))
    results = {"old": "skipped", "later": "skipped", "mocks": "passed"}
    cases = [Case(f"out/a.test.js::net > {k}", "out/a.test.js", v) for k, v in results.items()]
    (ping,) = compare({}, {"src/net.ts": b"export const ping = () => 1;"}).new
    assert list(why_not_run(ping, tests, idle_tests(tests, cases))) == [
        '"later" (a.test.ts:4) was skipped.',
        '"mocks" (a.test.ts:5) replaces it with a mock.',
    ]
    assert set(idle_tests(tests, []).values()) == {"was never collected"}
