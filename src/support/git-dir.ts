import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { attempt } from "./attempt.ts";

export const readText = (path: string) => attempt(() => readFileSync(path, "utf8").trim());

/** The Git folder that all worktrees of the repository around `dir` share. Starts no process. */
export function findGitDir(dir: string): string | undefined {
  const dotGit = join(dir, ".git");
  if (!existsSync(dotGit)) return dirname(dir) === dir ? undefined : findGitDir(dirname(dir));
  // In a worktree or a submodule, `.git` is a file that names the folder.
  const gitDir = resolve(dir, readText(dotGit)?.replace(/^gitdir:\s*/, "") ?? dotGit);
  return resolve(gitDir, readText(join(gitDir, "commondir")) ?? ".");
}
