import { lstatSync, mkdirSync, readFileSync, rmdirSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ARMED } from "../contract/events.ts";
import type { Observer } from "../core/observer.ts";
import { attempt } from "../support/attempt.ts";

const IGNORE_ALL = "*\n";

const inspect = (path: string) => lstatSync(path, { throwIfNoEntry: false });

/**
 * Keeps one request's events in `.pi/turn-budget/evidence.jsonl`. The old evidence goes when the request
 * starts, its folders go before the first tool, and the new comes at the end, so no command meets any of it.
 * A cloned repository decides what is on that path, so a link anywhere on it ends the attempt.
 */
export function keepEvidence(cwd: string): Required<Pick<Observer, "onEvent" | "onRecord">> {
  const piDir = join(cwd, ".pi");
  const dir = join(piDir, "turn-budget");
  const file = join(dir, "evidence.jsonl");
  const ignoreFile = join(dir, ".gitignore");
  let lines = "";
  let sawTool = false;

  const isLinked = () => [piDir, dir, file].some((path) => inspect(path)?.isSymbolicLink());

  function removeFolders(): void {
    if (!inspect(dir)) return;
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

  return {
    onEvent(event) {
      lines += `${JSON.stringify(event)}\n`;
      if (isLinked()) return;
      if (event.eventType !== ARMED) write();
      else if (inspect(file)) unlinkSync(file);
    },
    onRecord(record) {
      if (sawTool || record.type !== "started" || record.kind !== "tool") return;
      sawTool = true;
      if (!isLinked()) removeFolders();
    },
  };
}
