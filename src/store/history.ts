import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Opening, StopReason, Summary } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { identifyProject, type StorageOptions, storageDir } from "./folder.ts";
import { formatLine, type HistoryLine, parseLine, parseRequests } from "./history-line.ts";

export const SEGMENT_BYTES = 1_000_000;
export const SEGMENTS_KEPT = 4;

export interface History {
  append(record: Opening | Summary): void;
  read(): HistoryLine[];
}

const pathOf = (dir: string, segment: number) => join(dir, `${segment}.jsonl`);

function segmentsIn(dir: string): number[] {
  const names = attempt(() => readdirSync(dir)) ?? [];
  return names
    .filter((name) => /^\d{1,15}\.jsonl$/.test(name))
    .map((name) => Number.parseInt(name, 10))
    .sort((a, b) => a - b);
}

function readSegments(dir: string, segments: number[]): string {
  return segments.map((segment) => attempt(() => readFileSync(pathOf(dir, segment), "utf8"))).join("\n");
}

function writableSegment(dir: string): number {
  const existing = segmentsIn(dir);
  const newest = existing.at(-1) ?? 0;
  if (newest && statSync(pathOf(dir, newest)).size < SEGMENT_BYTES) return newest;
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  for (const old of existing.slice(0, 1 - SEGMENTS_KEPT)) rmSync(pathOf(dir, old), { force: true });
  return newest + 1;
}

/**
 * One project's view of the history that all projects share. It is a series of numbered files
 * that are only appended to and deleted, never renamed, so processes need no lock.
 */
export function openHistory(options: StorageOptions, cwd: string): History {
  const dir = join(storageDir(options), "history");
  const project = () => identifyProject(cwd).key;
  return {
    append(record) {
      appendFileSync(pathOf(dir, writableSegment(dir)), formatLine(project(), record), { mode: 0o600 });
    },
    read: () => parseRequests(readSegments(dir, segmentsIn(dir)), project()),
  };
}

/** How a recent request of any project ended, if it has. `storage` is this package's folder. */
export function findEnding(storage: string, requestId: string): StopReason | undefined {
  const dir = join(storage, "history");
  const text = readSegments(dir, segmentsIn(dir).slice(-2));
  const at = text.lastIndexOf(`"id":"${requestId}"`);
  const [line = ""] = at < 0 ? [] : text.slice(text.lastIndexOf("\n", at) + 1).split("\n", 1);
  return parseLine(line)?.end?.reason;
}
