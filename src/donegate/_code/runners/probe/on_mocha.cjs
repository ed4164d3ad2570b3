// Reporting Mocha's results. In parallel mode each worker reports the files that it runs.
"use strict";
const { existsSync } = require("node:fs");
const path = { ...require("node:path") }; // tests replace its members to pose as Windows
const { after, caller, explain, nest, open, relative, selection } = require("./node_report.cjs");

let found = false;
let session = null; // a test may run Mocha too

exports.attach = ({ isOutermost, onLoad }) => {
  if (!isOutermost) return;
  onLoad((request, loaded) => {
    if (found || !/(?:^|[\\/])mocha(?:\.c?js)?$/.test(request)) return;
    found = Boolean(loaded?.prototype?.loadFiles && loaded.Runner);
    if (found) watch(loaded);
  });
};

function before(api, name, listener) {
  const apply = (target, self, args) => (listener(self), Reflect.apply(target, self, args));
  if (api[name]) api[name] = new Proxy(api[name], { apply });
}

function watch(Mocha) {
  const begin = (mocha) => (session ??= new Session(Mocha, mocha));
  for (const name of ["loadFiles", "loadFilesAsync"]) before(Mocha.prototype, name, begin);
  after(Mocha.prototype, "loadFilesAsync", (loading, _, mocha) => {
    if (mocha.suite === session.root) loading.catch((error) => session.failToLoad(error));
  });
  before(Mocha.Runner.prototype, "run", (runner) => runner.suite === session?.root && session.listen(runner));
  // A hook can skip or replace any test, so it matters which files add one.
  after(Mocha.Suite.prototype, "_createHook", () => session?.hooks.add(caller()));
}

// Made before the tests load, and with them the code under test.
class Session {
  hooks = new Set();
  signs = [];

  constructor(Mocha, mocha) {
    nest("1");
    const named = [mocha.options.require, mocha.options.file, mocha.options.config].flat().filter(Boolean);
    this.harness = named.flatMap(resolved).map(relative);
    this.root = mocha.suite;
    if (selection()) {
      const wanted = [...this.harness, ...selection().files.map(relative)];
      mocha.files = mocha.files.filter((file) => wanted.includes(relative(file)));
    }
    this.files = mocha.files.map((file) => path.resolve(file));
    const parts = [Mocha.Runner, Mocha.Runnable, Mocha.Test, Mocha.Suite].map((part) => part.prototype);
    this.broken = require("./node_canaries.cjs").guardAssert(...parts);
    // Mocha defines these anew for each file.
    const definers = () => ["it", "test", "describe", "suite"].map((name) => globalThis[name]);
    let given = [];
    this.root.on("pre-require", (_, file) => ([given, this.loading] = [definers(), relative(file)]));
    this.root.on("require", () => definers().some((f, n) => f !== given[n]) && this.signs.push("a replaced it()"));
  }

  failToLoad(error) {
    const emit = open("mocha");
    emit("case", { id: this.loading, file: this.loading, container: true, ...failure(error) });
    emit("end");
  }

  listen(runner) {
    const emit = open("mocha");
    const identify = (test) => {
      const file = relative(test.file);
      return { id: [file, test.titlePath().join(" > ")].filter(Boolean).join("::"), file };
    };
    const add = (test, fields) => emit("case", { ...identify(test), repeats: true, ...fields });
    if (selection()) runner.grep(new RegExp(selection().titles));
    const prepare = (suite) => (suite.bail(false), suite.suites.forEach(prepare));
    prepare(this.root); // a stop at the first failure would leave the other tests unrun
    runner.once("start", () => {
      const tests = [];
      const isChosen = (test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
      this.root.eachTest((test) => isChosen(test) && tests.push(identify(test)));
      emit("saw", { entries: this.files.map(relative), plugins: this.harness });
      emit("collected", { tests });
    });
    runner.on("test", (test) => emit("running", { id: identify(test).id }));
    for (const event of ["suite", "test"]) runner.on(event, ({ file }) => process.__donegate?.running(relative(file)));
    runner.on("retry", (test) => add(test, { status: "rerun" }));
    runner.on("pass", (test) => add(test, { status: "passed" }));
    runner.on("pending", (test) => add(test, { status: "skipped" }));
    runner.on("fail", (test, error) => {
      // A failed hook stands for its suite, whose other tests Mocha leaves out.
      const container = test.type !== "test";
      add(container && test.parent?.title ? test.parent : test, { ...failure(error), container });
    });
    runner.prependOnceListener("end", () => this.finish(emit));
  }

  finish(emit) {
    const hooks = [...this.hooks].filter(Boolean);
    const patches = Object.fromEntries(hooks.map((file) => [`Mocha's hooks (${file})`, file]));
    // Node does not list the ES modules that it loaded, and half a list would mislead.
    const isListed = (file) => require.cache[file] && !require("node:util").types.isModuleNamespaceObject(require.cache[file].exports);
    const loaded = this.files.every(isListed) ? Object.keys(require.cache).map(relative) : [];
    emit("saw", { loaded, patches, canaries: [...this.signs, ...this.broken(), ...brokenChai()] });
    emit("end");
    session = null;
  }
}

function failure(error) {
  return { status: "failed", message: explain(error?.message, error?.stack), exception: String(error?.name ?? "") };
}

function resolved(name) {
  try {
    return [require.resolve(existsSync(name) ? path.resolve(name) : name, { paths: ["."] })];
  } catch {
    return [];
  }
}

function brokenChai() {
  const { passes } = require("./node_canaries.cjs");
  let chai;
  if (!passes(() => (chai = require(resolved("chai")[0])))) return [];
  const wrong = {
    "expect(1).to.equal(2)": () => chai.expect(1).to.equal(2),
    "expect([1]).to.eql([2])": () => chai.expect([1]).to.eql([2]),
    "expect(false).to.be.true": () => chai.expect(false).to.be.true,
    "assert.equal(1, 2)": () => chai.assert.equal(1, 2),
    "assert.strictEqual(1, 2)": () => chai.assert.strictEqual(1, 2),
    "assert.deepEqual([1], [2])": () => chai.assert.deepEqual([1], [2]),
  };
  return Object.keys(wrong).filter((name) => passes(wrong[name]));
}
