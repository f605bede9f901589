// A log of bounded size: numbered files that are only appended to and deleted, so processes need no lock.
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { attempt } from "../support/attempt.ts";

export const SEGMENT_BYTES = 1_000_000;

const pathOf = (dir: string, segment: number) => join(dir, `${segment}.jsonl`);

function segmentsIn(dir: string): number[] {
  const names = attempt(() => readdirSync(dir)) ?? [];
  return names
    .filter((name) => /^\d{1,15}\.jsonl$/.test(name))
    .map((name) => Number.parseInt(name, 10))
    .sort((a, b) => a - b);
}

function writableSegment(dir: string, kept: number): number {
  const existing = segmentsIn(dir);
  const newest = existing.at(-1) ?? 0;
  if (newest && statSync(pathOf(dir, newest)).size < SEGMENT_BYTES) return newest;
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  for (const old of existing.slice(0, 1 - kept)) rmSync(pathOf(dir, old), { force: true });
  return newest + 1;
}

/** The line break comes first, so that a torn line cannot swallow the next. */
export function appendLine(dir: string, kept: number, line: object): void {
  appendFileSync(pathOf(dir, writableSegment(dir, kept)), `\n${JSON.stringify(line)}`, { mode: 0o600 });
}

/** The lines of the newest files, the oldest first. */
export function readLines(dir: string, files: number): string[] {
  return segmentsIn(dir)
    .slice(-files)
    .flatMap((segment) => attempt(() => readFileSync(pathOf(dir, segment), "utf8").split("\n")) ?? []);
}

/** Nothing if the line is torn or of another version. */
export function parseLine<Schema extends v.GenericSchema>(schema: Schema, json: string | undefined) {
  return json ? attempt(() => v.parse(schema, JSON.parse(json))) : undefined;
}
