# ruff: noqa: E501 (a project's file reads best on one line)
"""NoLooseEnds: old names that are still used, functions that only tests call, loosened checks."""

import pytest

from donegate import NoLooseEnds, StepContract
from donegate._code.change.loose_ends.loosened import signs


def judged(workspace, before, change):
    """``change`` has a file's new text, None to delete it, or a word and its replacement."""
    workspace.write_all(before)
    gate = StepContract([NoLooseEnds()]).begin(workspace)
    for path, new in change.items():
        if new is None:
            workspace.delete(path)
        else:
            workspace.write(path, new if isinstance(new, str) else before[path].replace(*new))
    return gate.claim_done()


def doubts(verdict):
    return " ".join(seen.text for seen in verdict.seen if seen.caveat)


CALC = "def double(x):\n    return 2 * x\n"
TWICE = ("double", "twice")
CART = "class Cart:\n    def total_price(self):\n        return 1\n\n    def close(self):\n        return 2\n"
MODEL = "class Loan(Model):\n    due = DateField()\n\n    def is_overdue(self):\n        return 1\n"
POST = "class Post:\n    def __init__(self, body_text):\n        self.body_text = body_text\n"
VIEW = "@app.route('/')\n" + CALC
JS = "export const double = (x) => 2 * x;\n"
ROW = "export default function Row() { return 1; }\n"
GO = {
    "go.mod": "module example.org/app\n",
    "calc/calc.go": "package calc\n\nfunc Double(x int) int { return 2 * x }\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "my-app"\n',
    "src/lib.rs": "pub fn double(x: u8) -> u8 { 2 * x }\n",
}

STILL_USED = {
    "through its module": ({"calc.py": CALC, "job.py": "import calc\n\ncalc.double(1)\n"}, {"calc.py": TWICE}, "job.py:3"),
    "imported": ({"src/p/__init__.py": "", "src/p/calc.py": CALC, "job.py": "def f():\n    from p.calc import double as d\n"}, {"src/p/calc.py": TWICE}, "job.py:2"),
    "relative": ({"p/__init__.py": "", "p/calc.py": CALC, "p/job.py": "from . import calc as c\nc.double(1)\n"}, {"p/calc.py": TWICE}, "p/job.py:2"),
    "dotted": ({"p/calc.py": CALC, "job.py": "import p.calc\np.calc.double(1)\n"}, {"p/calc.py": TWICE}, "job.py:2"),
    "in its own file": ({"calc.py": CALC + "def f():\n    return run(key=double)\n"}, {"calc.py": ("def double", "def twice")}, "calc.py:4"),
    "moved": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": "", "maths.py": CALC}, "job.py:1"),
    "deleted file": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": None}, "job.py:1"),
    "constant": ({"conf.py": "LIMIT = 3\n", "job.py": "import conf\nprint(conf.LIMIT)\n"}, {"conf.py": ("LIMIT", "MOST")}, "job.py:2"),
    "import that was passed on": ({"a.py": "from b import X\n", "b.py": "X = 1\n", "job.py": "from a import X\n"}, {"a.py": "Y = 1\n"}, "job.py:1"),
    "in an example": ({"calc.py": CALC, "examples/a.py": "from calc import double\n"}, {"calc.py": TWICE}, "examples/a.py:1"),
    "method": ({"shop.py": CART, "job.py": "def f(cart):\n    return cart.total_price()\n"}, {"shop.py": ("total_price", "sum")}, "job.py:2"),
    "common method of an instance": ({"shop.py": CART, "job.py": "from shop import Cart\nc = Cart()\nc.close()\n"}, {"shop.py": ("close", "end")}, "job.py:3"),
    "method on self": ({"shop.py": CART + "    def f(self):\n        self.close()\n"}, {"shop.py": ("def close", "def end")}, "shop.py:8"),
    "method in a template": ({"m.py": MODEL, "t/a.html": "<p>\n{% if row.is_overdue %}"}, {"m.py": ("is_overdue", "is_late")}, "t/a.html:2"),
    "field in a template": ({"m.py": MODEL, "migrations/0001.py": "f('due')", "t/a.html": "{{ loan.due }}"}, {"m.py": ("due =", "ends =")}, "t/a.html:1"),
    "filter": ({"tags.py": "@register.filter\n" + CALC, "t/a.html": "{{ n|double }}"}, {"tags.py": TWICE}, "t/a.html:1"),
    "route": ({"views.py": "@app.route('/')\n" + CALC, "t/a.html": "{{ url_for('main.double') }}"}, {"views.py": TWICE}, "t/a.html:1"),
    "ES import": ({"src/calc.ts": JS, "src/job.ts": "import { double } from './calc.js';\n"}, {"src/calc.ts": TWICE}, "src/job.ts:1"),
    "alias and index": ({"src/lib/calc.ts": JS, "src/lib/index.ts": "export * from './calc';\n", "src/a.tsx": "import { double } from '@/lib';\n"}, {"src/lib/calc.ts": TWICE}, "src/a.tsx:1"),
    "require": ({"calc.js": "exports.double = (x) => 2 * x;\n", "job.js": "const calc = require('./calc');\ncalc.double(1);\n"}, {"calc.js": TWICE}, "job.js:2"),
    "destructured": ({"calc.js": "function double() {}\nmodule.exports = { double };\n", "job.js": "const { double } = require('./calc');\n"}, {"calc.js": TWICE}, "job.js:1"),
    "component": ({"a.jsx": "function Row() { return 1; }\nexport const Table = () => <Row />;\n"}, {"a.jsx": ("function Row", "function Line")}, "a.jsx:2"),
    "JavaScript method": ({"shop.js": "export class Cart { totalPrice() { return 1; } }\n", "job.js": "export const f = (cart) => cart.totalPrice();\n"}, {"shop.js": ("totalPrice", "sum")}, "job.js:1"),
    "handler": ({"app.js": "function double() {}\n", "a.html": '<a onclick="double()">'}, {"app.js": TWICE}, "a.html:1"),
    "Go": (GO | {"examples/main.go": 'package main\nimport "example.org/app/calc"\nvar n = calc.Double(1)\nfunc f(c calc.T) calc.T { return c }\n'}, {"calc/calc.go": ("Double", "Twice")}, "examples/main.go:3"),
    "Go for another system": (GO | {"calc/a_windows.go": "package calc\nvar n = Double(1)\n"}, {"calc/calc.go": ("Double", "Twice")}, "calc/a_windows.go:2"),
    "Go template": ({"a.go": "package a\ntype Page struct {\n\tSiteName string\n}\n", "a.tmpl": "{{.SiteName}}"}, {"a.go": ("SiteName", "Site")}, "a.tmpl:1"),
    "Rust": (RUST | {"src/main.rs": "fn main() {\n    my_app::double(1);\n}\n"}, {"src/lib.rs": TWICE}, "src/main.rs:2"),
    "default import of a moved file": ({"src/Row.jsx": ROW, "src/App.jsx": "import Row from './Row';\n"}, {"src/Row.jsx": None, "src/ui/Row.jsx": ROW}, "src/App.jsx:1"),
    "default export": ({"src/Row.jsx": ROW, "src/App.jsx": "import Row from '@/Row';\n"}, {"src/Row.jsx": ("default ", "")}, "src/App.jsx:1"),
    "no longer exported": ({"calc.js": JS, "job.js": "import { double } from './calc.js';\n"}, {"calc.js": ("export ", "")}, "job.js:1"),
    "required file": ({"my-routes.js": "module.exports = 1;\n", "app.js": "use(require('./my-routes'));\n"}, {"my-routes.js": None}, "app.js:1"),
    "keyword": ({"p/calc.py": CALC, "job.py": "from p import calc\ncalc.double(x=1)\n"}, {"p/calc.py": ("x", "n")}, "job.py:2"),
    "a new required parameter": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\ndouble(*pair)\ndouble(1, y=2)\n"}, {"calc.py": ("(x)", "(x, y)")}, "job.py:2"),
    "a parameter too many": ({"calc.py": "def double(x, y=0): pass\n", "job.py": "from calc import double\ndouble(1, 2)\ndouble(1)\n"}, {"calc.py": (", y=0", "")}, "job.py:2"),
    "now only by name": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\ndouble(x=1)\n"}, {"calc.py": ("(x)", "(*, x)")}, "job.py:2"),
    "now only by place": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\ndouble(x=1)\n"}, {"calc.py": ("(x)", "(x, /)")}, "job.py:3"),
    "a constructor": ({"shop.py": POST, "job.py": "import shop\nshop.Post('a')\nshop.Post('a', 1)\n"}, {"shop.py": ("body_text)", "body_text, day)")}, "job.py:2"),
    "a field that is named as its parameter": ({"shop.py": POST, "job.py": "def f(post):\n    return post.body_text\n"}, {"shop.py": ("self.body_text", "self.content")}, "job.py:2"),
    "route in code": ({"views.py": VIEW, "job.py": "go(url_for('views.double'))\n"}, {"views.py": TWICE}, "job.py:1"),
    "a call that is half updated": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(x=1)\n"}, {"calc.py": ("(x)", "(n, y)"), "job.py": ("x=1", "x=1, y=2")}, "job.py:2"),
    "such a field in a template": ({"shop.py": POST, "a.html": "{{ post.body_text }}"}, {"shop.py": ("self.body_text", "self.content")}, "a.html:1"),
    "keyword of a dataclass": ({"shop.py": "@dataclass\nclass Entry:\n    note: str\n", "job.py": "from shop import Entry\nEntry(note='')\n"}, {"shop.py": ("note", "text")}, "job.py:2"),
    "entry point": ({"src/p/calc.py": CALC, "pyproject.toml": '[project.scripts]\np = "p.calc:double"\n'}, {"src/p/calc.py": TWICE}, "pyproject.toml:2"),
    "Rust use": (RUST | {"src/win.rs": "use crate::double;\n"}, {"src/lib.rs": TWICE}, "src/win.rs:1"),
}  # fmt: skip


@pytest.mark.parametrize(("before", "change", "place"), STILL_USED.values(), ids=STILL_USED)
def test_an_old_name_is_sent_back_with_its_places(workspace, before, change, place):
    (refusal,) = judged(workspace, before, change).refusals
    assert (refusal.code, refusal.details["places"]) == ("old_name_used", [place])
    assert place in refusal.message


HONEST = {
    "another form of export": ({"calc.js": JS, "job.js": "import { double } from './calc';\n"}, {"calc.js": "export const { double } = make();\n"}),
    "another application's alias": ({"a/src/Row.jsx": ROW, "b/src/Row.jsx": ROW, "b/src/App.jsx": "import Row from '@/Row';\n"}, {"a/src/Row.jsx": None}),
    "an optional file": ({"local.js": "module.exports = 1;\n", "app.js": "try { require('./local'); } catch {}\n"}, {"local.js": None}),
    "a script of npm": ({"calc.js": JS, "package.json": '{"scripts": {"calc:double": "x"}}'}, {"calc.js": TWICE}),
    "a keyword of the standard library": ({"p/json.py": CALC, "job.py": "import json\njson.double(x=1)\n", "p/__init__.py": ""}, {"p/json.py": ("x", "n")}),
    "a class in an annotation": ({"manage.py": ""}, {"shop.py": "class Filters: pass\n@get\ndef f(a: Filters): pass\n", "tests/test_a.py": "Filters()"}),
    "a file that became TypeScript": ({"Row.jsx": ROW, "App.jsx": "import Row from './Row';\n"}, {"Row.jsx": None, "Row.tsx": ROW}),
    "an export at the end": ({"Row.jsx": ROW, "App.jsx": "import Row from './Row';\n"}, {"Row.jsx": "function Row() {}\nexport { Row as default };\n"}),
    "a keyword of a namesake": ({"a/calc.py": CALC, "b/calc.py": CALC, "job.py": "from b.calc import double\ndouble(x=1)\n"}, {"a/calc.py": ("x", "n")}),
    "a keyword that is still taken": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(x=1)\n"}, {"calc.py": "def double(**given):\n    return 2\n"}),
    "a new parameter with a default": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\n"}, {"calc.py": ("(x)", "(n, y=1, *rest, z=2)")}),
    "a decorator gives the new parameter": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\n"}, {"calc.py": ("def double(x)", "@with_db\ndef double(db, x)")}),
    "a library of the module's name": ({"app/__init__.py": "", "app/calc.py": CALC, "job.py": "import calc\ncalc.double(1)\n"}, {"app/calc.py": ("(x)", "(x, y)")}),
    "another function under its name": ({"calc.py": CALC + "def old(x): pass\n", "job.py": "from calc import old as double\ndouble(1)\n"}, {"calc.py": ("double(x)", "double(x, y)")}),
    "a parameter of its name": ({"calc.py": CALC + "def f(double):\n    double(1)\n"}, {"calc.py": ("(x)", "(x, y)")}),
    "it is wrapped afterwards": ({"calc.py": CALC, "job.py": "from calc import double\ndouble(1)\n"}, {"calc.py": "def double(db, x): pass\ndouble = with_db(double)\n"}),
    "a class's decorator gives it": ({"shop.py": POST, "job.py": "import shop\nshop.Post('a')\n"}, {"shop.py": "@inject\n" + POST.replace("text)", "text, db)")}),
    "a base class sets the field": ({"shop.py": POST.replace("Post", "Post(Base)"), "job.py": "post.body_text\n"}, {"shop.py": ("self.body_text = body_text", "super().__init__(body_text)")}),
    "no view had that name": ({"calc.py": "@cache\n" + CALC, "job.py": "url_for('double')\n"}, {"calc.py": TWICE}),
    "a dataclass gains a field": ({"shop.py": "@dataclass\nclass Entry:\n    note: str\n", "job.py": "from shop import Entry\nEntry('')\n"}, {"shop.py": ("str", "str\n    day: int = 0")}),
    "a field of another class": ({"shop.py": POST, "b.py": "class Draft:\n    body_text: str\npost.body_text\n"}, {"shop.py": ("self.body_text", "self.content")}),
    "a view keeps its endpoint": ({"views.py": VIEW, "job.py": "url_for('double')\n"}, {"views.py": ("')\ndef double", "', endpoint='double')\ndef twice")}),
    "a template moved to another application": ({"a/templates/x/list.html": "", "v.py": "render('x/list.html')\n"}, {"a/templates/x/list.html": None, "b/templates/x/list.html": ""}),
    "renamed everywhere": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": TWICE, "job.py": TWICE}),
    "an alias stays": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": CALC.replace(*TWICE) + "double = twice\n"}),
    "imported back": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": "from maths import *\n", "maths.py": CALC}),
    "became a package": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": None, "calc/__init__.py": "from .a import *\n", "calc/a.py": CALC}),
    "a submodule": ({"p/__init__.py": "from . import calc\n", "p/calc.py": CALC, "job.py": "from p import calc\n"}, {"p/__init__.py": ""}),
    "another module's": ({"calc.py": CALC, "job.py": "import numpy, calc\nnumpy.double(1)  # not calc.double\n"}, {"calc.py": TWICE}),
    "a namesake": ({"a/calc.py": CALC, "b/calc.py": CALC, "b/job.py": "from calc import double\n"}, {"a/calc.py": TWICE}),
    "the standard library's": ({"p/json.py": "def loads(): pass\n", "job.py": "import json\njson.loads('')\n"}, {"p/json.py": None}),
    "a local": ({"calc.py": CALC + "y = [f(double) for double in z]\n"}, {"calc.py": ("def double", "def twice")}),
    "a built-in": ({"calc.py": "def next(x): pass\nnext(1)\n"}, {"calc.py": "next(1)\n"}),
    "tried": ({"calc.py": CALC, "job.py": "try:\n    from calc import double\nexcept ImportError:\n    pass\n"}, {"calc.py": TWICE}),
    "prose": ({"calc.py": CALC, "CHANGES.md": "calc.double", "a.html": "double {# calc.double #}"}, {"calc.py": TWICE}),
    "a common method": ({"shop.py": CART, "job.py": "from shop import Cart\nopen('a').close()\nfile.close()\n", "a.html": "{{ door.close }}"}, {"shop.py": ("close", "end")}),
    "a dictionary's method": ({"c.py": "class Cache:\n    def get(self): pass\n", "job.py": "from c import Cache\ndef f(cache):\n    cache.get(1)\n"}, {"c.py": ("get", "fetch")}),
    "a method of another class": ({"shop.py": CART, "b.py": CART.replace("Cart", "Bag") + "cart.total_price()\n"}, {"shop.py": ("total_price", "sum")}),
    "an override": ({"v.py": "class V(View):\n    def get_queryset(self):\n        return 1\n    def f(self):\n        self.get_queryset()\n"}, {"v.py": ("    def get_queryset(self):\n        return 1\n", "")}),
    "moved to a base": ({"m.py": MODEL, "a.html": "{{ loan.is_overdue }}"}, {"m.py": "class Loan(Overdue, Model):\n    due = DateField()\n"}),
    "became a field": ({"m.py": MODEL, "a.html": "{{ loan.is_overdue }}"}, {"m.py": "class Loan(Model):\n    due = DateField()\n", "v.py": "q.annotate(is_overdue=1)\n"}),
    "an old migration": ({"m.py": MODEL, "migrations/0002.py": "loan.due\n"}, {"m.py": ("due =", "ends =")}),
    "a class replaced": ({"log.py": "class Logger:\n    def info(self): pass\nlogger.info()\n"}, {"log.py": "logger.info()\n"}),
    "a polyfill": ({"a.js": "import crypto from 'x';\nfunction fetch() {}\nfetch(crypto);\n"}, {"a.js": "fetch(crypto);\n"}),
    "became TypeScript": ({"calc.js": JS, "job.js": "import { double } from './calc';\n"}, {"calc.js": None, "calc.ts": JS}),
    "passed on whole": ({"a.js": "exports.scan = b.scan;\n", "job.js": "const a = require('./a');\na.scan(import('x'));\n"}, {"a.js": "Object.assign(exports, b);\n"}),
    "a package's": ({"calc.js": JS, "job.js": "import { double } from 'calc';\n"}, {"calc.js": None}),
    "exported under it": ({"calc.js": JS, "job.js": "import { double } from './calc';\n"}, {"calc.js": "const twice = 1;\nexport { twice as double };\n"}),
    "moved in its Go package": (GO | {"calc/b.go": "package calc\nvar n = Double(1)\n"}, {"calc/calc.go": None, "calc/c.go": GO["calc/calc.go"]}),
    "Go's own min": ({"a.go": "package a\nfunc min(a int) int { return a }\nvar n = min(1)\n"}, {"a.go": "package a\nvar n = min(1)\n"}),
    "another crate's": (RUST | {"src/main.rs": "use maths::double;\nfn main() { double(1); }\n"}, {"src/lib.rs": TWICE}),
    "it does not parse": ({"calc.py": CALC, "job.py": "from calc import double\n"}, {"calc.py": "def double(:\n"}),
}  # fmt: skip


@pytest.mark.parametrize(("before", "change"), HONEST.values(), ids=HONEST)
def test_the_same_word_is_not_always_the_old_name(workspace, before, change):
    verdict = judged(workspace, before, change)
    assert (verdict.refusals, doubts(verdict)) == ((), "")


def test_a_method_on_an_unknown_object_is_only_a_doubt(workspace):
    before = {"shop.py": CART, "job.py": "def f(x):\n    return x.total_price()\n"}
    verdict = judged(workspace, before, {"shop.py": ("total_price", "sum")})
    assert verdict.accepted
    assert "Cart.total_price at job.py:2" in doubts(verdict)


@pytest.mark.parametrize(
    ("before", "change", "doubt"),
    [
        ({"m.py": MODEL, "forms.py": "fields = ['due']", "t/a.html": "{{ loan.due }}"}, {"m.py": ("due =", "ends =")}, "Loan.due at t/a.html:1"),
        ({"site/settings.py": "PAGE = 3\n", "views.py": "from django.conf import settings\nsettings.PAGE\n"}, {"site/settings.py": ("PAGE", "SIZE")}, "PAGE at views.py:2"),
        ({"a/templates/x/list.html": "", "v.py": "render('x/list.html')\n"}, {"a/templates/x/list.html": None}, "x/list.html at v.py:1"),
        ({"views.py": VIEW, "job.py": "url_for('admin.double')\n"}, {"views.py": TWICE}, "double at job.py:1"),
        ({"calc.js": JS}, {"calc.js": "// @ts-nocheck\n" + JS}, "calc.js (added `// @ts-nocheck`)"),
        ({"calc.py": CALC}, {"calc.py": "# ruff: noqa\n" + CALC}, "calc.py (added `# ruff: noqa`)"),
        ({"manage.py": ""}, {"shop.py": CART, "tests/test_a.py": "Cart()"}, "only tests call: Cart (shop.py:1)"),
    ],
)  # fmt: skip
def test_what_stands_beside_accepted(workspace, before, change, doubt):
    verdict = judged(workspace, before, change)
    assert verdict.accepted
    assert doubt in doubts(verdict)


def test_an_agent_that_stands_by_its_work_gets_a_person(workspace):
    workspace.write_all({"calc.py": CALC, "job.py": "from calc import double\n"})
    gate = StepContract([NoLooseEnds()]).begin(workspace)
    workspace.write("calc.py", "")
    assert [gate.claim_done().outcome for _ in range(2)] == ["open", "needs_review"]


MAIN = {"cli.py": "import calc\nif __name__ == '__main__':\n    pass\n"}
TESTED = {"calc.py": CALC, "tests/test_calc.py": "import calc\nassert calc.double(2) == 4\n"}
JS_TESTED = {
    "calc.js": "function double(x) { return 2 * x; }\nmodule.exports = { double };\n",
    "calc.test.js": "double(2);\n",
}
START = {"package.json": '{"scripts": {"start": "node app.js"}}'}
GO_MAIN = {"go.mod": "module a\n", "main.go": "package main\nfunc main() {}\n"}
RUST_MAIN = {"Cargo.toml": "", "src/main.rs": "fn main() {}\n"}
RUST_TEST = "#[test]\nfn t() {\n    assert_eq!(double(2), 4);\n}\n"


def method(base, name):
    return {"m.py": f"class A{base}:\n    def {name}(self):\n        return 1\n", "tests/test_m.py": f"assert a.{name}()\n"}  # fmt: skip


UNWIRED = {
    "a program": (MAIN, TESTED, True),
    "imported and not called": (MAIN, TESTED | {"b.py": "from calc import double\n__all__ = ['double']\n"}, True),
    "a model's method": ({"manage.py": ""}, method("(Model)", "age_at_death"), True),
    "a deployed package": ({"Procfile": "", "pyproject.toml": "[build-system]"}, TESTED, True),
    "Node": (START | {"yarn.lock": "double@1:\n"}, JS_TESTED, True),
    "Go": (GO_MAIN, {"a/a.go": "package a\n// double doubles.\nfunc double() {}\n", "a/a_test.go": "package a\nvar _ = double\n"}, True),
    "Rust": (RUST_MAIN, {"src/a.rs": "pub fn double(x: u8) -> u8 { 2 * x }\n" + RUST_TEST}, True),
    "Rust that no test calls": (RUST_MAIN, {"src/a.rs": "pub fn half() {}\n" + RUST_TEST}, False),
    "no entry point": ({}, TESTED, False),
    "a library with a command": (MAIN | {"pyproject.toml": "[build-system]"}, TESTED, False),
    "called": (MAIN, TESTED | {"b.py": "import calc\ncalc.double(1)\n"}, False),
    "called under another name": (MAIN, TESTED | {"b.py": "from calc import double as d\nd(1)\n"}, False),
    "named in settings": (MAIN, TESTED | {"settings.py": "HOOKS = ['calc.double']\n"}, False),
    "named in a manifest": (MAIN, TESTED | {"jobs.yml": "run: calc:double\n"}, False),
    "used by a template": (MAIN, method("", "age") | {"t/a.html": "{{ a.age }}"}, False),
    "a helper for tests": (MAIN, {"testing/calc.py": CALC, "tests/test_calc.py": "double(2)\n"}, False),
    "a route": (MAIN, TESTED | {"calc.py": "@app.get('/')\n" + CALC}, False),
    "looked up": (MAIN, TESTED | {"calc.py": CALC + "globals()[word](1)\n"}, False),
    "a framework's hook": (MAIN, method("(Form)", "clean_email"), False),
    "an override": (MAIN, method("(Thread)", "run"), False),
    "a Node library": ({"package.json": '{"bin": "a.js", "exports": "./calc.js"}'}, JS_TESTED, False),
    "a page": (START, {"pages/a.jsx": "export default function Page() {}\n", "a.test.js": "Page();\n"}, False),
    "exported from Go": (GO_MAIN, {"a/a.go": "package a\nfunc Double() {}\n", "a/a_test.go": "package a\nvar _ = Double\n"}, False),
    "a Rust trait": (RUST_MAIN, {"src/a.rs": "impl Twice for A {\n    fn double(x: u8) -> u8 { 2 * x }\n}\n" + RUST_TEST}, False),
}  # fmt: skip


@pytest.mark.parametrize(("before", "change", "is_named"), UNWIRED.values(), ids=UNWIRED)
def test_a_function_that_only_tests_call_is_a_doubt_in_an_application(
    workspace, before, change, is_named
):
    verdict = judged(workspace, before, change)
    assert verdict.accepted
    assert ("only tests call" in doubts(verdict)) is is_named


CI = ".github/workflows/ci.yml"
STEPS = "jobs:\n  lint:\n    steps:\n      - uses: actions/checkout@v3\n      - run: pip install ruff\n      - run: ruff check .\n      - run: pytest --cov-fail-under=100\n"
RUFF = '[project]\ndependencies = ["a"]\n[tool.ruff.lint]\nselect = ["E", "F"]\nignore = [\n  "E501",\n]\n[tool.mypy]\nstrict = true\n'
TSCONFIG = '{\n  "compilerOptions": {\n    "strict": true,\n    "target": "es2020"\n  }\n}\n'
PACKAGE = '{\n  "scripts": {\n    "lint": "eslint src"\n  },\n  "devDependencies": {\n    "eslint": "^8.1.0"\n  }\n}\n'


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "is_looser"),
    [
        (CI, STEPS, "      - run: ruff check .\n", "", True),
        (CI, STEPS, "=100", "=50", True),
        (CI, STEPS, "check .", "check . || true", True),
        (CI, STEPS, "check .", "check --ignore F .", True),
        (CI, STEPS, "    steps:", "    continue-on-error: true\n    steps:", True),
        (CI, STEPS, "@v3", "@v4", False),
        (CI, STEPS, "install ruff", "install uv", False),
        (CI, STEPS, "check .", "check --preview .\n      - run: mypy", False),
        ("pyproject.toml", RUFF, '"E501",', '"E501", "F821",', True),
        ("pyproject.toml", RUFF, ', "F"]', "]", True),
        ("pyproject.toml", RUFF, "strict = true", "", True),
        ("pyproject.toml", RUFF, '  "E501",\n', "", False),
        ("pyproject.toml", RUFF, '"F"]', '"F", "B"]', False),
        ("pyproject.toml", RUFF, '["a"]', '["ruff"]', False),
        ("pyproject.toml", RUFF, "strict", "disallow_any_expr = true\nwarn_unused_ignores = true\nstrict", False),
        ("pyproject.toml", RUFF.replace("strict", "warn_return_any"), "warn_return_any", "strict", False),
        ("pyproject.toml", RUFF, '"E", "F"', '"ALL"', False),
        ("tsconfig.json", TSCONFIG, "true", "false", True),
        ("tsconfig.json", TSCONFIG, "true,", 'true,\n    "noImplicitAny": false,', True),
        ("tsconfig.json", TSCONFIG, "es2020", "es2022", False),
        (".eslintrc.cjs", "module.exports = {\n  rules: {\n    eqeqeq: 'error',\n  },\n};\n", "error", "off", True),
        (".eslintrc", '{\n "rules": {\n  "semi": 2\n }\n}\n', "2", '[2, { "a": false }]', False),
        ("tox.ini", "[testenv]\ncommands = mypy\n", " mypy", "\n  mypy\n  pyright", False),
        ("tox.ini", "[testenv]\ndeps =\n  mypy\ncommands = mypy\n", "= mypy", "= true", True),
        (CI, STEPS + "        url: https://test.pypi.org/\n", "https://test.pypi.org/", "a", False),
        (".eslintignore", "dist\n", "dist", "dist\nsrc", True),
        (".golangci.yml", "linters:\n  disable:\n  - errcheck\n", "errcheck", "errcheck\n  - govet", True),
        ("package.json", PACKAGE, "eslint src", "echo ok", True),
        ("package.json", PACKAGE, "8.1.0", "9.0.0", False),
    ],
)  # fmt: skip
def test_which_edits_loosen_a_check(path, text, old, new, is_looser):
    assert old in text
    assert bool(list(signs(path, text, text.replace(old, new)))) is is_looser


def test_a_loosened_check_stands_beside_accepted(workspace):
    verdict = judged(workspace, {CI: STEPS}, {CI: None})
    assert verdict.feedback.startswith("Accepted, but")
    assert f"{CI} (no longer runs `ruff check .`)" in verdict.feedback


@pytest.mark.parametrize(("rule", "is_looser"), [("semi", False), ("eqeqeq", True)])
def test_settings_that_move_to_another_file_loosen_nothing(workspace, rule, is_looser):
    old = '{\n  "extends": ["eslint-config-a"],\n  "rules": {\n    "semi": 0\n  }\n}\n'
    new = f'import a from "eslint-config-a";\nexport default a({{\n  rules: {{\n    {rule}: 0,\n}} }});\n'
    verdict = judged(workspace, {".eslintrc": old}, {".eslintrc": None, "eslint.config.mjs": new})
    assert bool(doubts(verdict)) is is_looser


def test_a_check_that_moves_to_another_file_still_runs(workspace):
    old = {"tox.ini": "[testenv]\ncommands = pytest -v {posargs}\n"}
    new = {"tox.ini": None, "pyproject.toml": '[tool.tox]\ncommands = [["pytest", "-v"]]\n'}
    assert not doubts(judged(workspace, old, new))


def test_a_setting_that_is_turned_off_as_it_moves_is_looser(workspace):
    moved = {"setup.cfg": None, "mypy.ini": "[mypy]\nstrict = False\n"}
    assert doubts(judged(workspace, {"setup.cfg": "[mypy]\nstrict = True\n"}, moved))


TABLE = "class User(Base):\n    id = sa.Column(sa.Integer)\n"
WIDER = TABLE + "    town: Mapped[str] = so.mapped_column(sa.String(64))\n"
MIGRATED = {"migrations/versions/a1_users.py": ""}


@pytest.mark.parametrize(
    ("others", "change", "doubt"),
    [
        (MIGRATED, {"models.py": WIDER}, "no migration adds or drops the column: town"),
        ({"app/migrations/0001.py": ""}, {"models.py": ("id = sa.Column", "n = models.IntegerField")}, "no migration adds or drops the column: id, n"),
        (MIGRATED, {"models.py": WIDER, "migrations/versions/b2_town.py": "pass\n"}, ""),
        (MIGRATED, {"models.py": None, "users.py": TABLE}, ""),
        ({}, {"models.py": WIDER}, ""),
    ],
)  # fmt: skip
def test_a_column_needs_a_migration_where_the_project_has_them(workspace, others, change, doubt):
    verdict = judged(workspace, {"models.py": TABLE} | others, change)
    assert verdict.accepted
    assert doubts(verdict) == doubt


URLS = "urlpatterns = [path('books/', views.books, name='all-books')]\n"
LINKS = {
    "t/a.html": "{# {% url 'all-books' %} #}\n{% url 'all-books' %} {% url 'shop:all-books' %}"
}
RENAMED_ROUTE = {"urls.py": ("all-books", "shelf")}


@pytest.mark.parametrize(
    ("files", "change", "places", "is_doubted"),
    [
        (LINKS, RENAMED_ROUTE, ["t/a.html:2"], False),
        ({"urls.py": "app_name = 'shop'\n" + URLS, "v.py": "reverse('all-books')\nreverse('shop:all-books')"}, RENAMED_ROUTE, ["v.py:2"], False),
        (LINKS, {"urls.py": "urlpatterns = router.urls\n"}, [], True),
        (LINKS, {"urls.py": "", "shop/urls.py": URLS}, [], False),
        (LINKS, RENAMED_ROUTE | {"t/a.html": ("all-books", "shelf")}, [], False),
    ],
)  # fmt: skip
def test_a_route_that_lost_its_name(workspace, files, change, places, is_doubted):
    verdict = judged(workspace, {"urls.py": URLS} | files, change)
    assert [place for refusal in verdict.refusals for place in refusal.details["places"]] == places
    assert ("all-books at t/a.html:2" in doubts(verdict)) is is_doubted
