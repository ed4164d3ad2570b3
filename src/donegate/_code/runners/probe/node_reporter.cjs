// A reporter for `node --test`. It writes the gate's report and prints what Node would have.
"use strict";
const { compose } = require("node:stream");
const builtin = require("node:test/reporters");
const { explain, open, relative } = require("./node_report.cjs");

const env = process.env;
const reports = env._DONEGATE_SETTINGS && !env._DONEGATE_NESTED;
const alone = !(env._DONEGATE_NODE_OPTIONS || "").includes("--test-reporter-destination");

async function* record(source) {
  const emit = reports ? open("node") : () => {};
  const parents = [];
  const errors = new Map(); // what each file printed to stderr
  for await (const event of source) {
    const { type, data } = event;
    const file = relative(data?.file);
    if (type === "test:start") parents.splice(data.nesting, Infinity, { name: data.name, file });
    if (type === "test:stderr") errors.set(file, ((errors.get(file) ?? "") + data.message).slice(-4000));
    if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      const cause = error?.cause ?? error;
      const names = [...parents.slice(0, data.nesting).map((parent) => parent.name), data.name];
      const home = (data.nesting && parents[0]?.file) || file;
      // Node reports a file as a test if it had none, or if its process failed.
      const container = data.nesting === 0 && relative(data.name) === file && file !== "";
      const flagged = (flag) => flag !== undefined && flag !== false;
      let status = type === "test:pass" ? "passed" : "failed";
      if (flagged(data.todo)) status = "xfailed";
      else if (flagged(data.skip) && !error) status = "skipped";
      const isGroup = container || data.details?.type === "suite";
      if (container) emit("saw", { entries: [file] });
      if (!(isGroup && status === "passed") && error?.failureType !== "subtestsFailed") {
        const printed = (errors.get(file) ?? "").split("\n").filter((line) => !/^\s+at /.test(line));
        emit("case", {
          id: container ? file : `${home}::${names.join(" > ")}`,
          file: home,
          status,
          container,
          repeats: true,
          exception: error?.cause?.name ?? "",
          message: error ? (container && printed.join("\n").trim()) || explain(cause?.message ?? cause, cause?.stack) : "",
        });
      }
    }
    yield event;
  }
  emit("collected", { tests: [] });
  emit("end");
}

module.exports = async function* (source) {
  const events = record(source);
  if (!alone) for await (const _ of events);
  else if (parseInt(process.versions.node) >= 23) yield* compose(events, new builtin.spec());
  else yield* builtin.tap(events);
};
