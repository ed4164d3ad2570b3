// Loaded into every Node process. Each on_*.cjs beside it looks for its own runner there.
"use strict";
const Module = require("node:module");

if (process.env._DONEGATE_SETTINGS) {
  require("./node_reach.cjs");
  const listeners = [];
  const isOutermost = require("node:worker_threads").isMainThread && !process.env._DONEGATE_NESTED;
  // `onLoad(listener)` has `listener(request, exports)` called after each require(). It may
  // return other exports. So a runner is recognised whichever program starts it.
  const onLoad = (listener) => listeners.push(listener);
  for (const name of require("node:fs").readdirSync(__dirname)) {
    if (/^on_.*\.cjs$/.test(name)) require(`./${name}`).attach({ isOutermost, onLoad });
  }
  if (isOutermost) keepInChildren();
  const load = Module._load;
  if (listeners.length) {
    Module._load = function (request, ...rest) {
      const loaded = load.call(this, request, ...rest);
      return listeners.reduce((exports, listener) => listener(request, exports) ?? exports, loaded);
    };
  }
}

// A launcher may replace NODE_OPTIONS for the runner that it starts, as npm does for `node-options`
// in an .npmrc. Once a runner has marked its children as nested, they are left alone.
function keepInChildren() {
  const { prototype } = require("node:child_process").ChildProcess;
  const [spawn, ours] = [prototype.spawn, process.env._DONEGATE_NODE_OPTIONS];
  prototype.spawn = function (options) {
    const pairs = options?.envPairs ?? [];
    const find = (name) => pairs.findIndex((pair) => pair.startsWith(`${name}=`));
    const at = find("NODE_OPTIONS");
    const isRunner = find("_DONEGATE_SETTINGS") >= 0 && find("_DONEGATE_NESTED") < 0;
    if (ours && isRunner && at >= 0 && !pairs[at].includes("node_preload.cjs")) {
      pairs[at] = pairs[at].replace("=", () => `=${ours} `);
    }
    return spawn.call(this, options);
  };
}
