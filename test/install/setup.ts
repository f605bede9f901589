// Publishes the checkout once, and fetches each package manager into a folder of its own.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { publish, sh } from "../support/distribution.ts";
import { ROOT } from "../support/pi.ts";

const MANAGERS = { "npm 11": "npm@11.19.1", "npm 12": "npm@12.2.3", pnpm: "pnpm@12.31.0" };

async function fetchManager(spec: string): Promise<string> {
  const dir = join(ROOT, ".cache/package-managers", spec);
  const bin = join(dir, "node_modules/.bin");
  mkdirSync(dir, { recursive: true });
  if (!existsSync(bin)) await sh(dir, "npm", "install", "--prefix", dir, spec);
  return bin;
}

export default async function ({ provide }) {
  const fetching = Object.entries(MANAGERS).map(async ([name, spec]) => [name, await fetchManager(spec)]);
  const [{ close, ...published }, ...bins] = await Promise.all([publish(), ...fetching]);
  provide("published", published);
  provide("managerBins", Object.fromEntries(bins));
  return close;
}
