import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { repositoryName } from "../../exporters/otel/attribution.ts";
import { readConfig } from "../../exporters/otel/config.ts";
import { scratchDir } from "../support/scratch.ts";

const read = (env, sources) =>
  readConfig((name) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector", ...env })[name], sources);

function repository(remotes) {
  const dir = scratchDir();
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t.test", ...args], {
      cwd: dir,
      stdio: "pipe",
    });
  git("init");
  for (const [name, url] of Object.entries(remotes)) git("remote", "add", name, url);
  return { dir, git };
}
const nameOf = (project) =>
  read({ PI_TURN_BUDGET_ATTRIBUTION: "repo" }, { project }).resource["vcs.repository.name"];

test("is off by default, and adds what is asked for", () => {
  const { dir: project } = repository({ origin: "https://me:token@git.test/team/shop.git" });
  expect(read({ GITHUB_RUN_ID: "7" }, { project }).resource).toEqual({});
  expect(
    read({ GITHUB_RUN_ID: "7", PI_TURN_BUDGET_ATTRIBUTION: "Repo, user host,ci" }, { project }).resource,
  ).toEqual({
    "vcs.repository.name": "shop",
    "user.name": userInfo().username,
    "host.name": hostname(),
    "cicd.pipeline.run.id": "7",
  });
});

test("the variable outranks the file, and OTEL_RESOURCE_ATTRIBUTES both", () => {
  const settings = { attribution: ["user", "host"] };
  expect(
    read({ GITLAB_USER_LOGIN: "login", OTEL_RESOURCE_ATTRIBUTES: "host.name=pool" }, { settings }).resource,
  ).toEqual({
    "user.name": "login",
    "host.name": "pool",
  });
  expect(read({ PI_TURN_BUDGET_ATTRIBUTION: "none" }, { settings })).toMatchObject({ problems: [] });
  expect(read({ PI_TURN_BUDGET_ATTRIBUTION: "none" }, { settings }).resource).toEqual({});
});

test("an unknown word is named, and the others hold", () => {
  expect(read({ PI_TURN_BUDGET_ATTRIBUTION: "team,host" })).toMatchObject({
    resource: { "host.name": hostname() },
    problems: [expect.stringMatching(/^PI_TURN_BUDGET_ATTRIBUTION has "team"/)],
  });
});

test("the repository is found from a subfolder and from a worktree, and never named by its folder", () => {
  const { dir, git } = repository({ fork: "git@git.test:me/copy.git", origin: "git@git.test:team/shop.git" });
  const worktree = join(scratchDir(), "branch");
  git("commit", "--allow-empty", "-m", "First");
  git("worktree", "add", worktree);
  mkdirSync(join(dir, "a/b"), { recursive: true });
  const others = [repository({ upstream: "ssh://git.test/tool" }).dir, repository({}).dir];
  expect([join(dir, "a/b"), worktree, ...others].map(nameOf)).toEqual(["shop", "shop", "tool", undefined]);
});

test.for([
  ["https://git.test/team/shop.js.git/", "shop.js"],
  ["https://git.test/team/shop?token=a/secret#b/secret", "shop"],
  ["https://me:secret@git.test", undefined],
  ["https://me:se/cret@git.test", undefined],
  ["https://me:12/cret@git.test", undefined],
  ["me:secret@git.test", undefined],
  ["git@git.test:shop", "shop"],
])("the remote %s is the repository %s", ([remote, name]) => {
  expect(repositoryName(remote)).toBe(name);
});
