import { delimiter } from "node:path";
import { inject } from "vitest";
import { NEWEST_PI, PIS } from "../support/pi.ts";

/** npm 12 needs as new a Node as the newest Pi does. */
export const MANAGERS = NEWEST_PI === PIS.at(-1) ? ["npm 11", "npm 12", "pnpm"] : ["npm 11"];

/** The machine's own settings and cache, with this manager first on the path. */
export function envWith(manager) {
  // `npm run` hands down its configuration and its own location, which a user's shell does not have.
  const own = Object.entries(process.env).filter(
    ([name]) => !/^npm_/.test(name) || name.endsWith("registry"),
  );
  return { ...Object.fromEntries(own), PATH: inject("managerBins")[manager] + delimiter + process.env.PATH };
}
