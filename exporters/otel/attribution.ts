// The resource attributes that say who spent. None starts a process.
import { hostname, userInfo } from "node:os";
import { join, resolve } from "node:path";
import { attempt } from "../../src/support/attempt.ts";
import { findGitDir, readText } from "../../src/support/git-dir.ts";
import type { Setting, Variables } from "./variables.ts";

/** Of GitHub Actions, GitLab CI, Buildkite, CircleCI, Azure Pipelines and Jenkins. */
const RUN_IDS = [
  "GITHUB_RUN_ID",
  "CI_PIPELINE_ID",
  "BUILDKITE_BUILD_ID",
  "CIRCLE_PIPELINE_ID",
  "BUILD_BUILDID",
  "BUILD_TAG",
];

/** The last part of the URL's path, so nothing of its login, host or query. */
export function repositoryName(remote: string): string | undefined {
  const path = remote.includes("://")
    ? URL.canParse(remote) && new URL(remote).pathname
    : remote.slice(remote.lastIndexOf("@") + 1);
  return /[/:]([\w.%-]+?)(?:\/?\.git)?\/*$/.exec(path || "")?.[1];
}

/** By its remote `origin`, or else its first. A folder's name would be part of a path. */
function findRepository(project: string): string | undefined {
  const gitDir = findGitDir(resolve(project));
  const config = (gitDir && readText(join(gitDir, "config"))) ?? "";
  const remotes = [...config.matchAll(/^\s*\[remote "(.*)"\][^[]*?^\s*url\s*=\s*"?([^"\r\n]*)/gim)];
  const url = (remotes.find(([, name]) => name === "origin") ?? remotes[0])?.[2];
  return url && repositoryName(url.trim());
}

export function readAttribution(
  choice: Setting | undefined,
  read: Variables,
  project: string,
): Record<string, string> {
  const sources = new Map<string, [string, () => string | undefined]>([
    ["repo", ["vcs.repository.name", () => findRepository(project)]],
    // A runner's own account is the same for everyone.
    [
      "user",
      ["user.name", () => read.find("GITHUB_ACTOR", "GITLAB_USER_LOGIN")?.value ?? userInfo().username],
    ],
    ["host", ["host.name", hostname]],
    ["ci", ["cicd.pipeline.run.id", () => read.find(...RUN_IDS)?.value]],
  ]);
  const attributes: Record<string, string> = {};
  for (const word of choice?.value.toLowerCase().match(/[^\s,;]+/g) ?? []) {
    const [attribute, find] = sources.get(word) ?? [];
    const value = find && attempt(find);
    if (attribute && value) attributes[attribute] = value;
    if (!attribute && word !== "none" && word !== "off")
      read.complain(`${choice?.name} has "${word}", which is not one of repo, user, host, ci.`);
  }
  return attributes;
}
