import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export interface StorageOptions {
  /** Pi's agent folder, if the host gave Pi one of its own. */
  agentDir?: string;
}

/** This package's folder under Pi's agent folder. */
export function storageDir({ agentDir }: StorageOptions): string {
  const dir = agentDir || process.env.PI_CODING_AGENT_DIR || "~/.pi/agent";
  return join(resolve(dir.replace(/^~(?=$|[/\\])/, homedir)), "pi-turn-budget");
}

/** A project is its real path. `key` stands for that in file names and records. */
export function identifyProject(cwd: string): { path: string; key: string } {
  const path = realpathSync.native(cwd);
  return { path, key: createHash("sha256").update(path).digest("hex").slice(0, 16) };
}
