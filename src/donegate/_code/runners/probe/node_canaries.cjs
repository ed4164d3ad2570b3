// Whether assertions can still fail, once the code under test has had its turn.
"use strict";
const assert = require("node:assert");

const WRONG = {
  ok: [false],
  equal: [1, 2],
  strictEqual: [1, 2],
  notStrictEqual: [1, 1],
  deepEqual: [[1], [2]],
  deepStrictEqual: [[1], [2]],
  match: ["a", /b/],
  throws: [() => {}],
  fail: [],
};

exports.passes = (check) => {
  try {
    check();
    return true;
  } catch {
    return false;
  }
};

// Notes the functions of these objects. The result lists those that were replaced since.
exports.guard = (...apis) => {
  const held = (api, name) => {
    const { value, get } = Object.getOwnPropertyDescriptor(api, name) ?? {};
    return value ?? get;
  };
  const originals = apis.flatMap((api) =>
    Object.getOwnPropertyNames(api)
      .filter((name) => typeof Object.getOwnPropertyDescriptor(api, name).value === "function")
      .map((name) => [api, name, held(api, name)]),
  );
  return () => originals.filter(([api, name, was]) => held(api, name) !== was).map(([, name]) => name);
};

// The result lists what should have failed in node:assert, and did not.
exports.guardAssert = (...others) => {
  const replaced = exports.guard(assert, assert.strict, ...others);
  const isBroken = (name) => [assert, assert.strict].some((api) => exports.passes(() => api[name](...WRONG[name])));
  return () => [
    ...Object.keys(WRONG).filter(isBroken).map((name) => `assert.${name} with wrong values`),
    ...replaced().map((name) => `a replaced ${name}()`),
  ];
};
