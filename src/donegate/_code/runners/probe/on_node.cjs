// In a process that runs one file for `node --test`: whether the file ran to its end, and whether
// assertions could still fail by then. The results themselves come from node_reporter.cjs.
"use strict";
const { after, caller, nest, open, relative, selection } = require("./node_report.cjs");

exports.attach = ({ isOutermost }) => {
  if (!isOutermost || !process.env.NODE_TEST_CONTEXT) return;
  if (selection()?.files.map(relative).includes(relative(process.argv[1])) === false) process.exit(0);
  nest("1");
  process.__donegate?.running(relative(process.argv[1]));
  const emit = open("node");
  emit("saw", { contained: [relative(process.argv[1])] }); // it has this process to itself
  const runner = require("node:test");
  const markers = new Set(); // a hook can mark any test as skipped or to do
  for (const hook of ["beforeEach", "afterEach"]) after(runner, hook, () => markers.add(caller()));
  const broken = require("./node_canaries.cjs").guardAssert(runner);
  let exiter = "";
  const exit = process.exit;
  process.exit = function (...args) {
    const frame = (new Error().stack || "").split("\n")[2] || "";
    const file = /(?:\(|at )((?:file:|\/|[A-Z]:\\).*):\d+:\d+\)?$/.exec(frame);
    exiter = file ? relative(file[1]) : "";
    return exit.apply(this, args);
  };
  process.on("exit", () => {
    emit("saw", { canaries: broken(), exits: [exiter] });
    emit("markers", { file: relative(process.argv[1]), files: [...markers] });
    emit("end");
  });
};
