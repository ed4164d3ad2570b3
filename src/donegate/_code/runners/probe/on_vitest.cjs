// Reporting Vitest's results: a reporter added to its command line, and a set-up file that the
// reporter adds to every project.
"use strict";
const { readFileSync, realpathSync } = require("node:fs");
const path = { ...require("node:path") }; // tests replace its members to pose as Windows
const { pathToFileURL } = require("node:url");
const { explain, isNew, nest, open, relative, selection, settings } = require("./node_report.cjs");

const SETUP = path.join(__dirname, "vitest_setup.mjs");
// Not a file: Vite may refuse to load one from outside the project, and leaves a data URL to Node.
const REPORTER = "data:text/javascript,export default globalThis[Symbol.for('donegate.reporter')]";

exports.attach = ({ isOutermost }) => {
  if (!isOutermost || !/[\\/]vitest(?:\.mjs|[\\/]dist[\\/]cli\.js)?$/.test(process.argv[1])) return;
  const args = process.argv.slice(2);
  if (["bench", "list", "init"].includes(args[0])) return;
  const hasOwn = args.some((word) => word.startsWith("--reporter"));
  // Reporters on the command line replace those in the settings, which may write the JUnit file.
  if (!hasOwn && settings().junit) return;
  const ours = [`--reporter=${REPORTER}`];
  if (!hasOwn) ours.push("--reporter=default");
  Reporter.hidesOthers = !hasOwn;
  if (!args.some((word) => /^(?:run|--run|--watch.*|--no-watch|-w)$/.test(word))) ours.push("--run");
  ours.push(...(selection()?.files ?? []));
  process.argv.splice(args.includes("--") ? args.indexOf("--") + 2 : Infinity, 0, ...ours);
  globalThis[Symbol.for("donegate.reporter")] = Reporter;
};

class Reporter {
  onInit(vitest) {
    nest("1");
    this.vitest = vitest;
    this.emit = open("vitest");
    const [harness, only] = [[], selection()];
    if (only) vitest.config.passWithNoTests = true;
    vitest.config.bail = 0; // a stop at the first failure would leave the other tests unlisted
    vitest.config.coverage?.exclude?.push(`${__dirname}/**`);
    for (const project of vitest.projects) {
      const { config } = project;
      const vite = (project.vite ?? project.server).config;
      harness.push(vite.configFile, vite.configFileDependencies, config.setupFiles, config.globalSetup);
      harness.push(config.runner, config.snapshotSerializers);
      config.bail = 0;
      if (only) config.testNamePattern = vitest.config.testNamePattern = new RegExp(only.titles);
      if (config.browser?.enabled) continue;
      config.setupFiles = [...config.setupFiles, SETUP];
      vite.server.fs.allow.push(__dirname);
    }
    this.emit("saw", { plugins: harness.flat().map(relative) });
    return Reporter.hidesOthers ? addConfiguredReporters(vitest) : undefined;
  }

  onTestModuleStart(module) {
    this.emit("running", { id: relative(module.moduleId) });
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  // Vitest calls this before version 4, and onTestRunEnd from version 3.
  onFinished(files = [], errors = []) {
    if (this.isFinished) return;
    this.isFinished = true;
    const modules = this.vitest.projects.flatMap(modulesOf);
    const markers = modules.filter((module) => module.usesVitest).map((module) => module.file);
    for (const task of files) {
      const name = relative(task.filepath);
      // A source file with tests inside is not a test file: it is the agent's to change.
      const file = readFileSync(task.filepath, "utf8").includes("import.meta.vitest") ? "" : name;
      this.emit("saw", { entries: [file] });
      this.emit("markers", { file, files: markers });
      if (task.result?.errors?.length) {
        this.emit("case", { id: name, file, container: true, ...failure(task.result.errors) });
      }
      for (const child of task.tasks) this.add(child, `${name}::`, file, task.result?.errors);
    }
    if (errors.length) this.emit("case", { id: "unhandled error", container: true, ...failure(errors) });
    this.emit("saw", { loaded: modules.map((module) => module.file) });
    this.emit("collected", { tests: [] });
    this.emit("end");
  }

  // `above` are the errors of the suites around the task, such as those of a beforeAll hook.
  add(task, prefix, file, above) {
    const id = prefix + task.name;
    const { state, errors, retryCount } = task.result ?? {};
    if (task.tasks) {
      if (errors?.length) this.emit("case", { id, container: true, ...failure(errors) });
      for (const child of task.tasks) this.add(child, `${id} > `, file, errors?.length ? errors : above);
      return;
    }
    let fields = { status: "unrun" };
    if (state === "fail") fields = failure(errors);
    else if (state === "pass") fields = { status: task.fails ? "xfailed" : "passed" };
    else if (task.mode === "run" && above?.length) fields = failure(above);
    else if (task.mode !== "run" || state === "skip") fields = { status: "skipped" };
    if (state === "pass" && retryCount) this.emit("case", { id, status: "rerun" });
    this.emit("case", { id, file, repeats: true, ...fields });
  }
}

// Those of the settings, which ours replaced by being named on the command line.
async function addConfiguredReporters(vitest) {
  const { resolve } = require("node:module").createRequire(realpathSync(process.argv[1]));
  const builtIn = async (entry) => (await import(pathToFileURL(resolve(entry)))).ReportersMap;
  const load = async (id) => (await (vitest.import ? vitest.import(id) : vitest.runner.executeId(id))).default;
  let { configFile, mode, test } = (vitest.vite ?? vitest.server).config;
  // Vitest 5 overwrites them with those of the command line, so the file is read once more.
  if ([test?.reporters].flat(2).includes(REPORTER)) {
    const { loadConfigFromFile } = await import(pathToFileURL(resolve("vite")));
    test = configFile && (await loadConfigFromFile({ command: "serve", mode }, configFile)).config.test;
  }
  for (const entry of [test?.reporters ?? []].flat()) {
    const [name, options = {}] = [entry].flat();
    if (name === "default") continue;
    let reporter = name;
    if (typeof name === "string") {
      const known = (await builtIn("vitest/node")) ?? (await builtIn("vitest/reporters"));
      reporter = new (known[name] ?? (await load(name === "html" ? "@vitest/ui/reporter" : name)))(options);
    }
    vitest.reporters.push(reporter);
    await reporter.onInit?.(vitest);
  }
}

function failure([error] = []) {
  const message = explain([error?.message ?? error, error?.diff ?? ""].join("\n"), error?.stack);
  return { status: "failed", message, exception: String(error?.name ?? "") };
}

// The project's files that were loaded for the tests.
function modulesOf(project) {
  const vite = project.vite ?? project.server;
  const graphs = vite.environments ? Object.values(vite.environments) : [vite];
  return graphs
    .flatMap(({ moduleGraph }) => [...moduleGraph.idToModuleMap.values()])
    .filter((module) => path.isAbsolute(module.file ?? "") && relative(module.file))
    .map((module) => {
      const { deps = [], dynamicDeps = [] } = module.ssrTransformResult ?? module.transformResult ?? {};
      return { file: relative(module.file), usesVitest: /\bvitest\b/.test([...deps, ...dynamicDeps].join()) };
    });
}

// In a worker, before each test file.
exports.watch = (api) => {
  const { afterAll, beforeEach, chai, expect } = api;
  process.__donegate?.running(relative(expect.getState().testPath));
  const finish = (expect[Symbol.for("donegate.watch")] ??= require("./node_expect.cjs").watch({
    runner: "vitest",
    scope: globalThis,
    api,
    matchers: chai.Assertion.prototype,
    operands: (assertion, args) => [chai.util.flag(assertion, "object"), args[0]],
  }));
  // Unless the settings isolate each file, a worker runs several, and they share what it holds.
  const earlier = (process[Symbol.for("donegate.files")] ??= []);
  const leftovers = Object.fromEntries(earlier.filter(isNew).map((file) => [file, "a worker that it shares"]));
  earlier.push(relative(expect.getState().testPath));
  // Any hook can rewrite a test's result, so the failures are noted as they happen.
  const failed = new Set();
  beforeEach(({ task }) => {
    failed.delete(task); // this may be a retry
    if (task.fails) return;
    let state = task.result.state;
    Object.defineProperty(task.result, "state", {
      configurable: true,
      enumerable: true,
      get: () => state,
      set: (value) => (state = value) === "fail" && failed.add(task),
    });
  });
  afterAll(() => {
    const signs = [...failed].filter((task) => task.result.state === "pass").map((task) => `${task.name}, which threw`);
    finish(relative(expect.getState().testPath), { signs, leftovers });
  });
};
