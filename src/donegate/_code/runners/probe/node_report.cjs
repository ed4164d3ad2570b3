// Writing one report: JSON lines that are on disk as soon as they happen.
"use strict";
const { closeSync, existsSync, openSync, readFileSync, writeSync } = require("node:fs");
const path = { ...require("node:path") }; // tests replace its members to pose as Windows
const { fileURLToPath } = require("node:url");

const settings = process.env._DONEGATE_SETTINGS;
const [root, workspace] = (process.env._DONEGATE_ROOTS || ",")
  .split(",")
  .map((part) => Buffer.from(part, "hex").toString());
const folder = path.dirname(settings ?? "");
const stringify = JSON.stringify;
const [now, hrtime] = [Date.now, process.hrtime.bigint]; // tests fake the clock

const ignoresCase = ["darwin", "win32"].includes(process.platform);
const folded = (file) => (ignoresCase ? file.toLowerCase() : file);
const real = new Set(); // the workspace's own files, met although the run was to be in a copy

// A project file's path within the project; "" for libraries and all other files.
exports.relative = (file) => {
  if (typeof file !== "string" || !file) return "";
  const full = file.startsWith("file:") ? fileURLToPath(file) : path.resolve(file);
  for (const base of [root, workspace]) {
    if (folded(full).startsWith(folded(base + path.sep)) && !full.startsWith(__dirname)) {
      const parts = full.slice(base.length + 1).split(path.sep);
      if (parts.includes("node_modules")) return "";
      if (base !== root) real.add(parts.join("/"));
      return parts.join("/");
    }
  }
  return "";
};

// Read now, before a test can mock the file system. A process may outlive the run and its file.
const known = existsSync(settings ?? "") ? JSON.parse(readFileSync(settings, "utf8")) : {};
exports.settings = () => known;
exports.isNew = (file) => Boolean(known.new_tests?.includes(file));

// If only some tests are to run: their files, and a pattern for their titles as runners join them.
exports.selection = () => {
  const { only } = exports.settings();
  if (!only?.length) return null;
  const escape = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const ids = only.map((id) => id.split(/::(.*)/s));
  const files = [...new Set(ids.map(([file]) => path.join(root, file)))];
  const titles = ids.map(([, title]) => (title ? escape(title).replaceAll(" > ", " (?:> )?") : "[^]*"));
  return { files, paths: files.map(escape), titles: `(?:^| )(?:${titles.join("|")})$` };
};

// The innermost project file on the stack.
exports.caller = () => {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 12 });
  const frames = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const files = Array.from(frames, (frame) => frame.getFileName?.() ?? "");
  return files.filter((file) => /^(?:file:|\/|[A-Za-z]:)/.test(file)).map(exports.relative).find(Boolean) ?? "";
};

// Has `listener(result, args, self)` called after each call that returns.
exports.after = (api, name, listener) => {
  if (typeof api[name] !== "function") return;
  api[name] = new Proxy(api[name], {
    apply(target, self, args) {
      const result = Reflect.apply(target, self, args);
      listener(result, args, self);
      return result;
    },
  });
};

// An error's message, after the first place in the project that its stack names.
exports.explain = (message, stack) => {
  const frames = String(stack ?? "").matchAll(/^\s+at (?:.*\()?((?!node:|async )[^(\n]+):(\d+):\d+\)?$/gm);
  const place = Array.from(frames).find((frame) => exports.relative(frame[1]));
  const said = String(message).replace(/\x1b\[[\d;]*m|^\s+at .*$/gm, "").replace(/\n\s*\n/g, "\n");
  return (place ? `${exports.relative(place[1])}:${place[2]}:\n` : "") + said.trim().slice(0, 2000);
};

// From here on, no process that this one starts reports as a session of its own.
exports.nest = (mark) => {
  const env = process.env;
  env._DONEGATE_NESTED = mark;
  const ours = env._DONEGATE_NODE_OPTIONS ?? "";
  const kept = mark.startsWith("jest") ? ours.replace(/ --test-reporter=.*/, "") : "";
  env.NODE_OPTIONS = (env.NODE_OPTIONS ?? "").replace(ours, () => kept);
};

const packages = require("node:module")._nodeModulePaths(process.cwd()).filter(existsSync);

// Appends to a file without any function that tests spy on. While they mock the whole file system,
// as mock-fs does, the text waits; if they never stop, another process writes it.
function appender(file) {
  let waiting = "";
  const handOver = () => {
    const script = "fs.appendFileSync(process.argv[1], fs.readFileSync(0))";
    require("node:child_process").spawnSync(process.execPath, ["-e", script, file], { input: waiting, env: {} });
    waiting = "";
  };
  return (text, isLast) => {
    waiting += text;
    try {
      const descriptor = openSync(file, "a");
      writeSync(descriptor, waiting);
      waiting = "";
      closeSync(descriptor);
    } catch {
      if (isLast) handOver();
    }
  };
}

exports.open = (runner) => {
  const name = `${now()}000000-${process.pid}-${hrtime()}-${require("node:worker_threads").threadId}.jsonl`;
  const append = appender(`${folder}/${name}`);
  const emit = (event, fields) => {
    if (event === "end" && real.size) emit("saw", { real: [...real] });
    append(stringify({ ...fields, event }) + "\n", event === "end");
  };
  emit("saw", { runners: [runner], environment: [process.execPath, ...packages] });
  return emit;
};
