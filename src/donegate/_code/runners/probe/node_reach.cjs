// Seeing which tests run the spots that the gate asks about. reach.py has the format.
// Module loaders get those files with a call to process.__donegate before each such spot.
// Every other reader, such as a compiler or a formatter, gets what is on disk.
"use strict";
const fs = require("node:fs");
const path = { ...require("node:path") }; // tests replace its members to pose as Windows

const LOADER = /node:internal\/modules\/|[\\/](?:jest-runtime|@jest[\\/]transform)[\\/]|loadAndTransform/;
// ts-jest reads files through the TypeScript compiler, a few calls down, and hands them on to Jest.
const [TS_JEST, DEPTH] = [/[\\/]ts-jest[\\/]/, 6];
const MARK = /(?:\/\* istanbul ignore next -- @preserve \*\/\s*)?globalThis\.Object\(globalThis\)\.process\?\.__donegate\?\.\(['"](\w+)['"]\)[;,]\s*/g;
const [OPENS, CLOSES] = [/[({]\s*\/\*donegate\*\/(?!\s*[)}])/g, /\/\*donegate\*\/\s*[)}]/g];
const { env } = process;
const { openSync, writeSync, closeSync } = fs; // tests replace these
const settings = env._DONEGATE_SETTINGS;
const reached = new Set();
let log = env._DONEGATE_REACH ?? "";
let running;

function write(line) {
  try {
    const file = openSync(`${settings}.reached${log}`, "a");
    writeSync(file, line + "\n");
    closeSync(file);
  } catch {}
}

function mark(key) {
  if (!reached.has(key)) write(key, reached.add(key));
}

// What is reached from now on, also in the processes that start, is this test's or this file's.
mark.running = (test, sandbox) => {
  if (test === running && !sandbox) return; // Mocha says so before each test of a file
  running = test;
  if (sandbox) hideMarks(sandbox.Function ?? Function);
  log = env._DONEGATE_REACH = (sandbox?.process.env ?? env)._DONEGATE_REACH = `-${process.pid}-${require("node:worker_threads").threadId}`;
  reached.clear();
  write(">" + test.replaceAll("\n", " "));
};

// A function's text, as tests compare it or send it to a worker or a browser, has no marks.
// Where it runs then cannot be seen, so all that it holds counts as reached.
function hideMarks({ prototype }) {
  const apply = (toString, target) => {
    const text = Reflect.apply(toString, target, []);
    if (!text.includes("__donegate")) return text;
    const plain = text.replace(MARK, (_, key) => mark(key) ?? "");
    // A compiler may have dropped some of the comments. The brackets that stay do no harm.
    const arePaired = plain.match(OPENS)?.length === plain.match(CLOSES)?.length;
    return arePaired ? plain.replace(OPENS, "").replace(CLOSES, "") : plain;
  };
  prototype.toString = new Proxy(prototype.toString, { apply });
}

function isLoader(reader) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: DEPTH });
  Error.captureStackTrace(holder, reader);
  const callers = holder.stack.map(String);
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return LOADER.test(callers[0]) || callers.some((caller) => TS_JEST.test(caller));
}

function serve(files) {
  const names = new Set(Object.keys(files).map((file) => path.basename(file)));
  const wrap = (owner, method, then) => {
    const read = owner[method];
    const reader = function (file, ...rest) {
      const result = read.call(this, file, ...rest);
      const name = file instanceof URL ? file.href : typeof file === "string" ? file : "";
      if (!names.has(path.basename(name)) || !isLoader(reader)) return result;
      const inner = require("./node_report.cjs").relative(name);
      const [plain, marked] = files[inner] ?? [];
      return then(result, (content) => {
        if (String(content).replace(/^\ufeff/, "").replace(/\r\n?/g, "\n") !== plain) return content;
        write("+" + inner);
        return typeof content === "string" ? marked : Buffer.from(marked);
      });
    };
    owner[method] = Object.defineProperty(reader, "name", { value: method });
  };
  wrap(fs, "readFileSync", (content, change) => change(content));
  wrap(fs.promises, "readFile", (promise, change) => promise.then(change));
  require("node:module").syncBuiltinESMExports();
}

if (settings && !process.__donegate && fs.existsSync(`${settings}.node`)) {
  Object.defineProperty(process, "__donegate", { value: mark, configurable: true, writable: true });
  hideMarks(Function);
  const files = JSON.parse(fs.readFileSync(`${settings}.node`, "utf8"));
  // V8's coverage counts by position in the file, and marks would shift that.
  const isCovered = env.NODE_V8_COVERAGE || process.execArgv.includes("--experimental-test-coverage");
  if (!isCovered && Object.keys(files).length) serve(files);
}
