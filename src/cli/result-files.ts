import { accessSync, constants, lstatSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { InvalidValue } from "../settings/values.ts";
import type { JobResult } from "./job.ts";
import { complain } from "./output.ts";
import type { RunOptions } from "./run-options.ts";
import { summarize } from "./summary.ts";

const unwritable = (path: string, error: unknown) =>
  `${path} cannot be written (${(error as NodeJS.ErrnoException).code}).`;

/** Finds a bad path before anything is spent. It makes no file, which the agent would find in its project. */
export function prepareFiles({ resultPath, summaryPath }: RunOptions): void {
  for (const path of [resultPath, summaryPath].filter((path) => path !== undefined)) {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory() || path.endsWith("/")) throw { code: "EISDIR" };
      mkdirSync(dirname(path), { recursive: true });
      accessSync(stats ? path : dirname(path), constants.W_OK);
      // If this process were killed, an earlier job's result would pass for this one's.
      if (stats && path === resultPath && lstatSync(path).isFile()) rmSync(path);
    } catch (error) {
      throw new InvalidValue(unwritable(path, error));
    }
  }
}

/** False if one of them could not be written. */
export function writeFiles({ resultPath, summaryPath }: RunOptions, result: JobResult): boolean {
  const saved = [
    !resultPath || save(resultPath, `${JSON.stringify(result, null, 2)}\n`, "w"),
    !summaryPath || save(summaryPath, summarize(result), "a"),
  ];
  return saved.every(Boolean);
}

function save(path: string, text: string, flag: "w" | "a"): boolean {
  try {
    // The command may have cleaned the folder away.
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag });
    return true;
  } catch (error) {
    complain(unwritable(path, error));
    return false;
  }
}
