// What Pi loads. It is built once for each extension, so that `pi config` can switch each off.
import { createRequire } from "node:module";

const { loadExtension }: typeof import("./loader.ts") = createRequire(import.meta.url)("./loader.cjs");

export default loadExtension(import.meta.url);
