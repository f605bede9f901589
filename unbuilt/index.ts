// Pi loads this when `dist` is missing: a package manager that runs no scripts does not build a git install.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const ROOT = join(fileURLToPath(import.meta.url), "../..");

async function loadSources() {
  try {
    return [
      await import("../src/pi/extension.ts"),
      await import("../src/pi/export-extension.ts"),
      await import("../src/agent-budget/extension.ts"),
      await import("../src/loops/extension.ts"),
    ];
  } catch (cause) {
    // Pi does not start when an extension throws, so no request runs without its deadline.
    const remedy = existsSync(join(ROOT, "src/pi"))
      ? `Run: cd "${ROOT}" && npm install --omit=dev`
      : "Install it from git with `pi install git:<repository URL>`, or from a tarball that `npm pack` made.";
    throw new Error(`pi-turn-budget is not built, so no deadline would hold. ${remedy}`, { cause });
  }
}

export default async function (pi: ExtensionAPI): Promise<void> {
  // Of a package that lies in an `extensions` folder, Pi loads this one in any case.
  if (existsSync(join(ROOT, "dist/turn-budget.js"))) return;
  for (const source of await loadSources()) source.default(pi);
}
