"""Which branches of a change are watched, what kind each is, and that marks leave valid code."""

import pytest

from donegate._code.change.tested.faults import faults_for
from donegate._code.change.tested.functions import compare
from donegate._code.change.tested.marks import edited_files
from donegate._code.change.tested.spots import changed_spots, start_of
from donegate._code.syntax.parsing import parse

FRAMES = {
    "py": "def f(a):\n    {}\n",
    "tsx": "function f(a) {{\n    {}\n}}\n",
    "go": "package p\nfunc f(a int) error {{\n    {}\n}}\n",
    "rs": "fn f(a: u8) -> u8 {{\n    {}\n}}\n",
}


def kinds(suffix, old, new):
    """Those of the spots within branches, by their first changed statement."""
    path = f"a.{suffix}"
    sides = ({path: FRAMES[suffix].format(b.replace("\n", "\n    ")).encode()} for b in (old, new))
    change = compare(*sides)
    ((function, spots),) = changed_spots(change.changed, [], change.other_names).items()
    assert len({spot.key for spot in spots}) == len(spots)
    start = start_of(function)
    faults = {start: {"": faults_for(function, [])[-1]}}
    edited = edited_files([start, *spots], faults)[path]
    compile(edited, path, "exec") if suffix == "py" else parse(path, edited)
    return {
        function.tree.text(spot.changed[0]): kind_of(spot)
        for spot in spots
        if spot.line > start.line
    }


def kind_of(spot):
    if spot.is_elsewhere:
        return "elsewhere"
    return "fails" if spot.only_fails else "new" if spot.is_new else "edit"


@pytest.mark.parametrize(
    ("suffix", "old", "new", "expected"),
    [
        ("py", "return a", "if a:\n    g()\nreturn a", {"g()": "new"}),
        ("py", "if a:\n    g()", "if a:\n    g(1)", {"g(1)": "edit"}),
        ("py", "if a:\n    g()", "if a > 1:\n    g()", {}),
        ("py", "if a:\n    g()", "if a > 1:\n    h()", {"h()": "edit"}),
        ("py", "if a:\n    g()", "if a:\n    g(1)\nelif b: h()", {"g(1)": "edit", "h()": "new"}),
        ("py", "return a", "if a:\n    return a\nreturn g()", {"return g()": "new"}),
        ("py", "g()", "try:\n    g()\nexcept Exception:\n    pass", {"pass": "new"}),
        ("py", "g()", "try:\n    g()\nexcept Exception:\n    ...", {"...": "new"}),
        ("py", "g()", "match a:\n    case 1:\n        h()\ng()", {"h()": "new"}),
        ("py", "g()", "g(h(a) if a else 0,\n  b if b else k())", {"k()": "new"}),
        ("py", "g()", "@cache\ndef h():\n    'Doc'\n    return 1\ng()", {"return 1": "new"}),
        ("tsx", "g()", "try { g() }\ncatch {}", {"}": "new"}),
        ("tsx", "g()", "if (a) g()\nelse h()", {"h()": "new"}),
        ("tsx", "g()", "switch (a) {\ncase 1: h()\ndefault: { g() } }", {"h()": "new"}),
        ("tsx", "return <a />", "return <a>\n{a && <B />}</a>", {"<B />": "new"}),
        ("tsx", "return <a />", "return <a\nonClick={() => h()} />", {"h()": "new"}),
        ("go", "return g()", "switch a {\ncase 1: h()\n}\nreturn g()", {"h()": "new"}),
        (
            "go",
            "g()",
            "if a > 0 { g() } else if b {\nh() } else { k() }",
            {"h()": "new", "k()": "new"},
        ),
        ("rs", "a", "loop { if a { for b in c {\nh(); } } }", {"h();": "new"}),
        ("rs", "a", "#[cfg(windows)] {\nh(); }\na", {"h();": "elsewhere"}),
        ("rs", "a", '#[cfg(feature = "x")] {\nh(); }\na', {"h();": "new"}),
        ("go", "return nil", "if cfg().on {\nh() }\nreturn nil", {"h()": "new"}),
        (
            "rs",
            "match a {\n0 => return 1,\n_ => g() }",
            "match a {\n0 => 1,\n_ => h() }",
            {"h()": "edit"},
        ),
        ("rs", "g()", "match g() {\nOk(_) => {}\nErr(_) => {} }", {"}": "new"}),
        (
            "py",
            "g()",
            "g(\n  h() if sys.platform else\n  k())",
            {"h()": "elsewhere", "k()": "elsewhere"},
        ),
        ("tsx", "g()", "while (a)\nh()", {"h()": "new"}),
        ("rs", "a", "match a {\n0 => 1,\n_ => { a } }", {"1": "new"}),
        ("rs", "a", "if let Some(b) = g() {\nreturn b; }\na", {"return b;": "new"}),
    ],
)
def test_what_changed_in_a_function(suffix, old, new, expected):
    assert kinds(suffix, old, new) == expected


@pytest.mark.parametrize(
    ("suffix", "body", "kind"),
    [
        ("py", "raise ValueError(a)", "fails"),
        ("py", "text = f'{a}'; raise ValueError(text)", "fails"),
        ("py", "current_app.logger.warning(a); return", "fails"),
        ("py", "return jsonify(error='no'), 400", "fails"),
        ("py", "return HttpResponseForbidden()", "fails"),
        ("py", "return dict(found=find(a), not_found=[])", "new"),
        ("py", "sys.exit(2)", "fails"),
        ("py", "print(a); sys.exit(2)", "fails"),
        ("py", "return Response(status=status.HTTP_409_CONFLICT)", "fails"),
        ("py", "print(a, file=sys.stderr); return 1", "fails"),
        ("py", "parser.print_help(); return 2", "fails"),
        ("py", "return {'rows': load(a), 'error': None}", "new"),
        ("tsx", "return { ...a, rows: a.map(g), error: null }", "new"),
        ("tsx", "res.statusCode = 404; res.end('no')", "fails"),
        ("tsx", "res.writeHead(400); return res.end()", "fails"),
        ("go", "err := c.Add(a); return c, err", "new"),
        ("go", 'err := errors.New("no"); return c, err', "fails"),
        ("py", "print(a); return", "new"),
        ("py", "sys.exit(0)", "new"),
        ("py", "return None", "new"),
        ("py", "return 490", "new"),
        ("py", "log.info(a); a = 5", "new"),
        ("py", "delete(a); raise ValueError(a)", "new"),
        ("tsx", "return res.status(404).json({})", "fails"),
        ("tsx", "return res.sendStatus(401)", "fails"),
        ("tsx", "console.error(a)", "fails"),
        ("tsx", "return res.status(200).json({})", "new"),
        ("go", 'return fmt.Errorf("bad: %w", err)', "fails"),
        ("go", "return err", "fails"),
        ("go", "writeError(w, 400, err); return", "fails"),
        ("go", "c.JSON(http.StatusInternalServerError, a); return", "fails"),
        ("go", "c.JSON(http.StatusOK, a); return", "new"),
        ("go", "return nil", "new"),
        ("rs", "return Err(a);", "fails"),
        ("rs", "return Ok(a);", "new"),
    ],
)
def test_a_branch_that_only_fails(suffix, body, kind):
    branch = f"if a:\n    {body}" if suffix == "py" else f"if (a) {{\n{body} }}"
    assert list(kinds(suffix, "g()", f"{branch}\ng()").values()) == [kind]


@pytest.mark.parametrize("statement", ["send(a, retries=3)", "send()"])
def test_untested_code_that_moved_into_a_new_helper_is_not_new(statement):
    branch = f"    if a:\n        {statement}\n"
    old, new = (
        f"def f(a):\n{branch}",
        f"def f(a):\n    h(a)\ndef h(a):\n{branch}    return other(a)\n",
    )
    change = compare({"a.py": old.encode()}, {"a.py": new.encode()})
    spots = changed_spots(dict.fromkeys(change.new) | change.changed, [], change.other_names)
    assert 5 not in [spot.line for spot in spots[change.new[0]]]
