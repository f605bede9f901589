import { randomUUID } from "node:crypto";
import { version } from "../../package.json";
import type { Runtime } from "../core/runtime.ts";

export const systemRuntime: Runtime = {
  now: () => performance.now(),
  wallNow: () => Date.now(),
  after(ms, action) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
  newId: () => randomUUID(),
  packageVersion: version,
};
