import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BudgetEvent } from "../contract/events.ts";

const inspect = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/**
 * Gives a function that writes one request's events to `.pi/turn-budget/evidence.jsonl`.
 * A cloned repository decides what is on that path, so a link anywhere on it ends the attempt.
 */
export function createEvidenceWriter(cwd: string): (event: BudgetEvent) => void {
  const dir = join(cwd, ".pi", "turn-budget");
  const file = join(dir, "evidence.jsonl");
  const ignoreFile = join(dir, ".gitignore");
  let lines = "";

  return (event) => {
    lines += `${JSON.stringify(event)}\n`;
    if ([join(cwd, ".pi"), dir, file].some((path) => inspect(path)?.isSymbolicLink())) return;
    if (!inspect(ignoreFile)) {
      mkdirSync(dir, { recursive: true });
      writeFileSync(ignoreFile, "*\n");
    }
    // Whole each time: a Pi started by this request may have reset the file meanwhile.
    writeFileSync(file, lines);
  };
}
