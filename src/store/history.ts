// The requests of all projects, for the report.
import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { StopReason } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { findGitDir, readText } from "../support/git-dir.ts";
import { identifyProject, type StorageOptions, storageDir } from "./folder.ts";
import { type HistoryLine, LineSchema } from "./history-line.ts";
import { appendLine, parseLine, readLines } from "./segments.ts";

export const SEGMENTS_KEPT = 6;

export interface History {
  /** The last line of each of the project's requests, the newest first. */
  requests: HistoryLine[];
  /** When the oldest line of any project was written, in Unix milliseconds. */
  since?: number;
  allProjects?: boolean;
}

const historyDir = (options: StorageOptions) => join(storageDir(options), "history");

/** The key that the requests made in `cwd` are filed under: that of its repository, or else its own. */
export function projectKey(cwd: string): string {
  const folder = identifyProject(cwd);
  const gitDir = findGitDir(folder.path);
  const root = gitDir && basename(gitDir) === ".git" ? dirname(gitDir) : gitDir;
  return (root && attempt(() => identifyProject(root).key)) || folder.key;
}

/** Version 0.1.0 filed each request under its own folder. */
function projectKeys(cwd: string): string[] {
  const gitDir = findGitDir(identifyProject(cwd).path);
  const links = gitDir && join(gitDir, "worktrees");
  const worktrees = links
    ? (attempt(() => readdirSync(links)) ?? []).map((name) =>
        dirname(resolve(links, name, readText(join(links, name, "gitdir")) ?? ".")),
      )
    : [];
  const folders = [cwd, ...worktrees].flatMap((folder) => attempt(() => identifyProject(folder).key) ?? []);
  return [projectKey(cwd), ...folders];
}

export function appendHistory(options: StorageOptions, line: HistoryLine): void {
  appendLine(historyDir(options), SEGMENTS_KEPT, line);
}

/** Without `projects`, that of all. */
export function parseHistory(lines: string[], projects?: string[]): History {
  const requests = new Map<string, HistoryLine>();
  for (const json of lines.toReversed()) {
    const isOurs = projects?.some((key) => json.includes(`"project":"${key}"`)) ?? true;
    // Half of all lines are starts whose end is known, and need no parsing.
    const hasEnded = isOurs && requests.get(/"id":"([^"]*)"/.exec(json)?.[1] ?? "")?.end;
    const line = isOurs && !hasEnded ? parseLine(LineSchema, json) : undefined;
    if (line) requests.set(line.id, line);
  }
  const oldest = lines.find((json) => parseLine(LineSchema, json));
  return {
    requests: [...requests.values()],
    since: parseLine(LineSchema, oldest)?.at,
    allProjects: !projects,
  };
}

/** Of the project that `cwd` is in, or without it of all. */
export function readHistory(options: StorageOptions, cwd: string | undefined): History {
  return parseHistory(
    readLines(historyDir(options), SEGMENTS_KEPT),
    cwd === undefined ? undefined : projectKeys(cwd),
  );
}

/** How a recent request of any project ended, if it has. `storage` is this package's folder. */
export function findEnding(storage: string, requestId: string): StopReason | undefined {
  const id = `"id":"${requestId}"`;
  const json = readLines(join(storage, "history"), 2).findLast((line) => line.includes(id));
  return parseLine(LineSchema, json)?.end?.reason;
}
