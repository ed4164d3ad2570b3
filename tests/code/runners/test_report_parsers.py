"""The readers of JUnit files and of the probe's reports, on dialects and on hostile input."""

import json
import os
import tracemalloc
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from donegate._code.runners.cargo import Cargo
from donegate._code.runners.go import Go
from donegate._code.runners.junit_xml import BadReport, read_junit
from donegate._code.runners.report import RunReport, read_probe_reports
from donegate._code.runners.runner import Launch
from donegate._code.runners.rust_source import with_original_tests

STATUSES = {"passed", "failed", "skipped", "xfailed", "unrun"}
A = '<testcase classname="c" name="a"'
SAMPLE = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n<testsuite name="s">\n'
    f'{A}/>\n<testcase classname="c" name="é"><failure message="no"/></testcase>\n'
    "</testsuite>\n</testsuites>\n"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


def outcomes(folder, *contents):
    paths = [folder / f"{n}.xml" for n in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(case.id, case.status) for case in read_junit(paths).cases]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (f"{A}/>", "passed"),
        (f"{A}><error/></testcase>", "failed"),
        (
            f'<testsuite name="x"><testsuite>{A}><failure/></testcase></testsuite></testsuite>',
            "failed",
        ),
        (f"{A}><flakyError><stackTrace>x</stackTrace></flakyError></testcase>", "passed"),
        (f"{A}><failure/><rerunFailure/><rerunFailure/></testcase>", "failed"),
        (f"{A}><rerunError/></testcase>", "failed"),
        (f"{A}><failure/><skipped/></testcase>", "failed"),
        (f"{A}><failure/></testcase>{A}/>", "failed"),
        (f"{A}/>{A}><failure/></testcase>", "failed"),
        (f'{A} status="notrun"/>', "skipped"),
        (f'{A} status="run" result="skipped"/>', "skipped"),
        (f'{A} status="fail"/>', "failed"),
        (f'{A}><skipped type="pytest.xfail"/></testcase>', "xfailed"),
        (
            f"{A}><system-out><![CDATA[<failure/> \x1b[0m]]>&#27;&#x1B;</system-out></testcase>",
            "passed",
        ),
    ],
)
@pytest.mark.parametrize("root", ["testsuite", "testsuites"])
@pytest.mark.parametrize("header", ['tests="0" failures="0" errors="0"', 'tests="9" failures="9"'])
def test_dialects(folder, root, header, body, status):
    assert outcomes(folder, f"<{root} {header}>{body}</{root}>") == [("c::a", status)]


def test_a_failure_in_any_file_stands(folder):
    files = [f"<testsuite>{A}>{body}</testcase></testsuite>" for body in ("", "<failure/>", "")]
    assert outcomes(folder, *files) == [("c::a", "failed")]


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("UTF-8", "UTF-16").encode(),
        SAMPLE.replace("UTF-8", "windows-1252").encode("cp1252"),
        SAMPLE.replace("UTF-8", "GB18030").encode("gb18030"),
        ("\n  " + SAMPLE.replace("\n", "\r\n")).encode("utf-8-sig"),
        SAMPLE.encode().replace(b'"no"', b'"\xff\x00"'),
        SAMPLE.replace("<testsuites>", '<!DOCTYPE testsuites SYSTEM "none.dtd"><testsuites>'),
    ],
    ids=range(8),
)
def test_a_file_reads_the_same_however_it_was_saved(folder, content):
    assert outcomes(folder, content) == [("c::a", "passed"), ("c::é", "failed")]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
BOMBS = {
    "laughs": f'<!DOCTYPE t [<!ENTITY e0 "ha">{LAUGHS}]><testsuite name="&e12;"/>',
    "external": '<!DOCTYPE t [<!ENTITY e SYSTEM "0.xml">]><testsuite>&e;</testsuite>',
    "defaults": f'<!DOCTYPE t [<!ATTLIST a b CDATA "{"x" * 9999}">]><testsuite><a/></testsuite>',
    "depth": "<testsuite>" * 100_000,
    "codec": '<?xml version="1.0" encoding="zlib"?><testsuite/>',
    "root": "<html/>",
    "empty": "",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_no_report(folder, name, encoding):
    content = BOMBS[name] + "<" * (name == "codec" and encoding == "utf-16")
    with pytest.raises(BadReport, match=r"0\.xml is not readable JUnit XML"):
        outcomes(folder, content.encode(encoding))


def test_long_output_is_not_held_in_memory(tmp_path):
    path = tmp_path / "big.xml"
    path.write_text(f"<testsuite>{A}><failure>{'x' * 40_000_000}</failure></testcase></testsuite>")
    tracemalloc.start()
    try:
        [case] = read_junit([path]).cases
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert case.message == "x" * 2000


@given(st.integers(0, len(SAMPLE) - 2))
def test_a_file_cut_short_is_no_report(folder, length):
    with pytest.raises(BadReport):
        outcomes(folder, SAMPLE[:length])


@given(st.integers(0, len(SAMPLE)), st.integers(0, 9), st.binary(max_size=9))
def test_a_damaged_file_gives_cases_or_a_clear_error(folder, place, length, noise):
    data = SAMPLE.encode()
    with suppress(BadReport):
        found = outcomes(folder, data[:place] + noise + data[place + length :])
        assert {status for _, status in found} <= STATUSES


TAGS = st.sampled_from("testsuite testcase skipped flakyFailure system-out x failure error".split())
NAMES = st.sampled_from(["", ' name="a"', ' name="b" status="notrun"'])
TREES = st.recursive(
    st.just(""),
    lambda inner: st.builds(
        lambda tag, name, parts: f"<{tag}{name}>{''.join(parts)}</{tag}>",
        TAGS,
        NAMES,
        st.lists(inner),
    ),
)


@given(TREES)
def test_a_failure_is_seen_wherever_it_stands(folder, tree):
    statuses = [status for _, status in outcomes(folder, f"<testsuites>{tree}</testsuites>")]
    assert ("failed" in statuses) == ("<failure" in tree or "<error" in tree)


SESSION = [
    {"event": "saw", "runners": ["pytest"]},
    {"event": "collected", "tests": [{"id": "a", "file": "t.py"}, {"id": "b", "file": "t.py"}]},
    {"event": "saw", "plugins": ["conftest.py", None], "installed": [], "entries": None},
    {"event": "case", "id": "a", "status": "passed"},
    {"event": "case", "id": "b", "status": "failed", "message": "no", "origin": ["t.py"]},
    {"event": "saw", "loaded": ["t.py"], "patches": {"f": "t.py"}},
    {"event": "end"},
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("id"), inner),
    max_leaves=4,
)


def session(folder, text):
    (folder / "1.jsonl").write_text(text)
    return read_probe_reports(folder)


@given(st.integers(0, 400))
def test_a_session_cut_short_never_looks_finished(folder, length):
    text = "\n".join(map(json.dumps, SESSION))
    assert not session(folder, text).unfinished
    assert session(folder, text[: min(length, len(text) - 1)]).unfinished


@given(st.sampled_from([(n, key) for n, event in enumerate(SESSION) for key in event]), VALUES)
def test_whatever_a_session_holds_the_report_is_well_formed(folder, place, value):
    events = [
        event | ({place[1]: value} if n == place[0] else {}) for n, event in enumerate(SESSION)
    ]
    report = session(folder, "\n".join(map(json.dumps, events)))
    texts = [*report.loaded, *report.plugins, *report.runners, *report.patches.values()]
    for case in report.cases:
        assert case.status in STATUSES
        texts += [case.id, case.file, case.message, *(case.origin or ())]
    assert all(isinstance(text, str) for text in texts + report.unfinished)


def test_a_test_that_is_reported_as_never_run_is_kept(folder):
    report = session(folder, json.dumps({"event": "case", "id": "a", "status": "unrun"}))
    assert report.ids("unrun") == {"a"}


def test_a_fifo_among_the_sessions_is_one_that_never_ended(tmp_path):
    os.mkfifo(tmp_path / "1.jsonl")
    assert read_probe_reports(tmp_path).unfinished


LINES = st.lists(
    st.sampled_from(
        [
            *("=== RUN   TestA", "--- PASS: TestA (0.00s)", "--- SKIP: TestA/b (0.00s)", "PASS"),
            *("a: test", "ok a", "ignored: a", "---- a stdout ----", "x: y.rs", "0", ""),
        ]
    )
    | st.text(max_size=5),
    max_size=6,
)


@given(st.sampled_from([(Go(), "go-test"), (Cargo(), "cargo-test")]), LINES, LINES)
def test_printed_lines_without_the_runners_own_log_are_never_a_clean_run(
    folder, kind, output, listed
):
    (folder / "a_test.go").write_text("func TestA(t *testing.T) {}")
    recording = folder / f"{kind[1]}.1"
    recording.mkdir(exist_ok=True)
    files = {
        "output": output,
        "list": listed,
        "sources": listed,
        "status": ["0"],
        "folder": [str(folder)],
    }
    for name, lines in files.items():
        (recording / name).write_text("\n".join(lines))
    launch = Launch(folder, folder, [], folder, {}, "", {}, ExitStack())
    kind[0].read(launch, "", report := RunReport())
    assert report.unfinished or all(case.status != "passed" for case in report.cases)


@given(
    st.lists(
        st.sampled_from([*"{}\"'\n;", "#[cfg(test)]", "#[test]", "mod t", "fn f()", "//", "r#"])
    )
)
def test_rust_source_whose_tests_are_unchanged_stays_as_it_is(parts):
    assert with_original_tests("".join(parts), "".join(parts)) == "".join(parts)
