// Vitest runs this before each test file, and resolves "vitest" to the project's own.
import { createRequire } from "node:module";
import * as vitest from "vitest";

createRequire(import.meta.url)("./on_vitest.cjs").watch(vitest);
