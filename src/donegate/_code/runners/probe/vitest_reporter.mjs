// Vitest wants its reporters as ES modules. The class is in on_vitest.cjs.
export default globalThis[Symbol.for("donegate.reporter")];
