import { lstatSync, mkdirSync, readFileSync, rmdirSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ARMED, type BudgetEvent } from "../contract/events.ts";
import { attempt } from "../support/attempt.ts";

const IGNORE_ALL = "*\n";

const inspect = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/**
 * Gives a function that keeps one request's events in `.pi/turn-budget/evidence.jsonl`. The old evidence
 * goes when the request starts and the new comes when it ends, so that no command of its meets either.
 * A cloned repository decides what is on that path, so a link anywhere on it ends the attempt.
 */
export function createEvidenceWriter(cwd: string): (event: BudgetEvent) => void {
  const piDir = join(cwd, ".pi");
  const dir = join(piDir, "turn-budget");
  const file = join(dir, "evidence.jsonl");
  const ignoreFile = join(dir, ".gitignore");
  let lines = "";

  function clear(): void {
    if (!inspect(file)) return;
    unlinkSync(file);
    if (inspect(ignoreFile)?.isFile() && readFileSync(ignoreFile, "utf8") === IGNORE_ALL)
      unlinkSync(ignoreFile);
    // `rmdir` leaves a folder that holds anything else.
    for (const folder of [dir, piDir]) attempt(() => rmdirSync(folder));
  }

  function write(): void {
    mkdirSync(dir, { recursive: true });
    if (!inspect(ignoreFile)) writeFileSync(ignoreFile, IGNORE_ALL);
    writeFileSync(file, lines);
  }

  return (event) => {
    lines += `${JSON.stringify(event)}\n`;
    if ([piDir, dir, file].some((path) => inspect(path)?.isSymbolicLink())) return;
    if (event.eventType === ARMED) clear();
    else write();
  };
}
