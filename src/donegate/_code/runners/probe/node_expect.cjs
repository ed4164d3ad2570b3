// Watching one test file under Jest or Vitest, which share their `expect`: who changed the
// runner's functions, whether they can still fail, and results that match anything.
"use strict";
const { guard, guardAssert, passes } = require("./node_canaries.cjs");
const { after, caller, open, settings } = require("./node_report.cjs");

const DEFINERS = ["test", "it", "fit", "describe", "fdescribe", "beforeAll", "beforeEach"];
const EQUALITIES = ["toEqual", "toStrictEqual", "toMatchObject"];
const FACTORIES = /^(?:any|anything|closeTo|\w+Containing|\w+Matching)$/;
const WRONG = {
  toBe: [1, 2],
  toEqual: [[1], [2]],
  toStrictEqual: [{ a: 1 }, { a: 2 }],
  toMatchObject: [{ a: 1 }, { a: 2 }],
  toBeCloseTo: [1, 2],
  toBeTruthy: [false],
  toContain: [[1], 2],
  toMatch: ["a", /b/],
  toThrow: [() => {}],
};

// `api` has test, it, describe and expect. `matchers` holds the runner's matchers, and
// `operands(self, args)` gives the two values of a call to one.
exports.watch = ({ runner, scope, api, matchers, operands }) => {
  const { expect, test, it, describe } = api;
  const suspects = new Set(settings().suspects);
  const patches = {};
  const markers = new Set(); // the files that define tests or hooks, and so could set some aside
  const equalities = [];
  const asked = new WeakSet(); // the matchers that the tests themselves made
  const extended = new Set();
  const notePatch = (name, file = caller()) => file && (patches[`${name} (${file})`] = file);

  for (const name of [...DEFINERS, "expect"].filter((name) => name in scope)) {
    let value = scope[name];
    Object.defineProperty(scope, name, {
      configurable: true,
      get: () => (name !== "expect" && markers.add(caller()), value),
      set: (other) => (notePatch(name), (value = other)),
    });
  }
  const builtIn = new Set(Object.getOwnPropertyNames(matchers));
  after(expect, "addEqualityTesters", () => notePatch("expect's equality"));
  after(expect, "extend", (_, [added]) => {
    for (const name of Object.keys(added).filter((name) => builtIn.has(name))) {
      extended.add(name);
      notePatch(name);
    }
  });
  if (suspects.size) {
    for (const name of Object.keys(expect).filter((name) => FACTORIES.test(name))) {
      after(expect, name, (matcher) => suspects.has(caller()) || asked.add(matcher));
    }
    for (const name of EQUALITIES) {
      after(matchers, name, (_, args, self) => {
        const found = equalities.length < 20 && matchesAnything(...operands(self, args), asked);
        if (found) equalities.push({ ...found, test: expect.getState().currentTestName, where: caller() });
      });
    }
  }
  const getters = () => [...DEFINERS, "expect"].map((name) => Object.getOwnPropertyDescriptor(scope, name)?.get);
  const [ours, replaced, brokenAssert] = [getters(), guard(matchers, expect, test, it, describe), guardAssert()];

  // Call this when the file's tests are over. `signs` are canaries of the runner's own part,
  // `importers` the files that imported the runner's functions, and `leftovers` what new test
  // files changed for others.
  return (file, { loaded = [], signs = [], importers = [], leftovers }) => {
    const isBroken = (name) => passes(() => expect(WRONG[name][0])[name](...WRONG[name].slice(1)));
    const canaries = [
      ...signs,
      ...Object.keys(WRONG).filter(isBroken).map((name) => `expect().${name}() with wrong values`),
      ...replaced().filter((name) => !extended.has(name)).map((name) => `a replaced ${name}()`),
      ...(getters().some((get, n) => get !== ours[n]) ? ["a replaced test() or expect()"] : []),
      ...brokenAssert(),
    ];
    const emit = open(runner);
    emit("saw", { canaries, loaded, patches, contained: [file], leftovers });
    emit("markers", { file, files: [...markers, ...importers] });
    for (const seen of equalities.splice(0)) emit("equality", { ...seen, test: `${file}::${seen.test}` });
    emit("end");
  };
};

// A part of the result that is an asymmetric matcher, and takes another value as readily.
function matchesAnything(result, wanted, asked) {
  const isObject = (value) => Object(value) === value;
  const pairs = [[result, wanted]];
  try {
    for (const [value, expected] of pairs) {
      if (!isObject(value) || value === expected || expected?.asymmetricMatch) continue;
      if (typeof value.asymmetricMatch === "function") {
        const decoy = decoyFor(expected);
        if (asked.has(value) || !value.asymmetricMatch(expected) || !value.asymmetricMatch(decoy)) continue;
        const [a, b] = [expected, decoy].map((shown) => String(JSON.stringify(shown)).slice(0, 80));
        return { name: "asymmetricMatch", expected: a, decoy: b };
      }
      if (!isObject(expected) || ArrayBuffer.isView(expected)) continue;
      for (const key of Object.keys(expected).slice(0, 500 - pairs.length)) {
        pairs.push([value, expected].map((part) => Object.getOwnPropertyDescriptor(part, key)?.value));
      }
    }
  } catch {
    // An odd object is no reason to fail its test.
  }
  return null;
}

function decoyFor(expected) {
  if (typeof expected === "number") return expected * 3 + 1000003;
  if (typeof expected === "string") return `not ${expected} at all`;
  if (typeof expected === "boolean") return !expected;
  return Array.isArray(expected) ? [...expected, "one more"] : { "one more": 1 };
}
