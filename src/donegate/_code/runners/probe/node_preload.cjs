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
  const load = Module._load;
  if (listeners.length) {
    Module._load = function (request, ...rest) {
      const loaded = load.call(this, request, ...rest);
      return listeners.reduce((exports, listener) => listener(request, exports) ?? exports, loaded);
    };
  }
}
