// Reporting Jest's results. Jest is recognised by the modules that it loads, so a wrapper such as
// react-scripts is covered too. Nothing of ours enters the sandbox that the tests run in.
"use strict";
const { after, explain, isNew, nest, open, relative, selection } = require("./node_report.cjs");

const HARNESS = [
  ...["setupFiles", "setupFilesAfterEnv", "globalSetup", "globalTeardown", "snapshotSerializers"],
  ...["testEnvironment", "testRunner", "runner", "resolver", "snapshotResolver", "transform"],
  ...["testSequencer", "testResultsProcessor", "filter", "reporters"],
];
// Each test file has its own globals and modules, except for those of Node itself.
const SHARED = "assert child_process crypto events fs fs/promises http https net os path url util".split(" ");
const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);
const nameOf = (result) => [...result.ancestorTitles, result.title].join(" > ");

function attach({ isOutermost, onLoad }) {
  if (!isOutermost && process.env._DONEGATE_NESTED !== `jest ${process.ppid}`) return;
  onLoad((request, loaded) => {
    if (request === "jest-config" && !process.env._DONEGATE_NESTED) {
      return { __esModule: true, ...loaded, readConfigs: withReporter(loaded.readConfigs) };
    }
    if (/jest-circus[\\/](?:build[\\/])?runner\.js$/.test(request)) {
      return { __esModule: true, default: watched(loaded.default ?? loaded) };
    }
  });
}

let harness = [];

function withReporter(readConfigs) {
  return async (argv, ...rest) => {
    if (process.env._DONEGATE_NESTED) return readConfigs(argv, ...rest);
    const only = selection();
    if (only) argv = { ...argv, testNamePattern: only.titles, passWithNoTests: true };
    if (only && !argv.runTestsByPath && !argv.findRelatedTests) argv._ = only.paths;
    const read = await readConfigs(argv, ...rest);
    const named = [read.globalConfig, ...read.configs].flatMap((config) => HARNESS.map((key) => config[key]));
    const { existsSync } = require("node:fs");
    const { isAbsolute } = require("node:path");
    harness = named.flat(3).filter((file) => typeof file === "string" && isAbsolute(file) && existsSync(file));
    const reporters = [...(read.globalConfig.reporters ?? [["default", {}]]), [__filename, {}]];
    // One whole run: no waiting for edits, no stop at a failure, no choice by an earlier run.
    const once = { watch: false, watchAll: false, bail: 0, onlyFailures: false, onlyChanged: false, lastCommit: false };
    return { ...read, globalConfig: Object.freeze({ ...read.globalConfig, ...once, reporters }) };
  };
}

// Wraps the function that runs one test file. The watch starts after the project's set-up files.
function watched(runFile) {
  return async (globalConfig, config, environment, runtime, testPath, ...rest) => {
    const scope = environment.global;
    process.__donegate?.running(relative(testPath), scope);
    const importers = [];
    const before = isNew(relative(testPath)) && sharedValues();
    let [api, finish] = [scope, null];
    after(runtime, "setGlobalsForRuntime", (_, [globals]) => (api = globals));
    after(runtime, "requireModuleOrMock", (_, [from, name]) => {
      if (name === "@jest/globals") importers.push(relative(from));
    });
    for (const method of ["requireModule", "unstable_importModule"]) {
      const original = runtime[method];
      runtime[method] = function (from, ...args) {
        const matchers = scope[Symbol.for("$$jest-matchers-object")]?.matchers;
        if (from === testPath && !finish && matchers && api.expect?.getState) {
          const operands = (_, values) => [values[0], values[1]];
          finish = require("./node_expect.cjs").watch({ runner: "jest", scope, api, matchers, operands });
        }
        return original.call(this, from, ...args);
      };
    }
    const failing = new Set(); // before Jest 30, a result does not tell that its test had to fail
    const handle = environment.handleTestEvent;
    environment.handleTestEvent = function (event, ...args) {
      if (event.name === "test_done" && event.test.failing) failing.add(titles(event.test).join(" > "));
      return handle?.call(this, event, ...args);
    };
    const result = await runFile(globalConfig, config, environment, runtime, testPath, ...rest);
    for (const test of result.testResults) test.failing ??= failing.has(nameOf(test));
    const modules = runtime._moduleRegistry ?? runtime.registries?.moduleRegistry ?? new Map();
    const loaded = Array.from(modules.keys(), relative);
    const [changed] = (before && [...sharedValues()].find(([name, value]) => differs(before, name, value))) || [];
    finish?.(relative(testPath), { loaded, importers, leftovers: changed && { [relative(testPath)]: changed } });
    return result;
  };
}

function sharedValues() {
  const members = (name) => Object.entries(Object.getOwnPropertyDescriptors(require(`node:${name}`)));
  return new Map(SHARED.flatMap((name) => members(name).map(([key, { value }]) => [`${name}.${key}`, value])));
}

// Node puts a value in the place of some getters when they are first used.
const differs = (before, name, value) => !before.has(name) || !Object.is(before.get(name) ?? value, value);

class Reporter {
  static attach = attach;

  onRunStart() {
    nest(`jest ${process.pid}`); // the mark by which Jest's own workers know themselves
    this.emit = open("jest");
    this.emit("saw", { plugins: harness.map(relative) });
  }

  onTestFileStart(test) {
    this.emit("running", { id: relative(test.path) });
  }

  onTestFileResult(test, { testResults, testExecError, failureMessage }) {
    const file = relative(test.path);
    this.emit("saw", { entries: [file] });
    if (testExecError) {
      const message = explain(testExecError.message || failureMessage, testExecError.stack);
      const exception = /^(\w*Error)\b/.exec(testExecError.stack)?.[1] ?? "Error";
      this.emit("case", { id: file, file, status: "failed", container: true, message, exception });
    }
    for (const result of testResults) {
      const id = `${file}::${nameOf(result)}`;
      const passed = result.failing ? "xfailed" : "passed";
      const status = { passed, failed: "failed" }[result.status] ?? "skipped";
      const [error = ""] = result.failureMessages;
      const isAssertion = result.failureDetails?.[0]?.matcherResult || /^\S*(?:assert|Error: \S*expect)/i.test(error);
      const exception = isAssertion ? "AssertionError" : (/^(\w*Error)\b/.exec(error)?.[1] ?? "");
      if (status === "passed" && result.invocations > 1) this.emit("case", { id, status: "rerun" });
      this.emit("case", { id, file, status, exception, message: explain(error, error), repeats: true });
    }
  }

  onRunComplete(_, { wasInterrupted, runExecError }) {
    this.emit("collected", { tests: [] });
    if (!wasInterrupted && !runExecError) this.emit("end");
  }
}

module.exports = Reporter;
