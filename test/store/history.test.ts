import { execFile, execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { identifyProject } from "../../src/store/folder.ts";
import {
  appendHistory,
  parseHistory,
  projectKey,
  readHistory,
  SEGMENTS_KEPT,
} from "../../src/store/history.ts";
import { SEGMENT_BYTES } from "../../src/store/segments.ts";
import { scratchDir } from "../support/scratch.ts";

const PROJECT = "0123456789abcdef";
const V1 = readFileSync(new URL("../fixtures/history-v1.jsonl", import.meta.url), "utf8").split("\n");
const line = (project, id) => ({ v: 1, project, id, at: 1e12, budgetMs: 1000 });
const idsIn = (agentDir, cwd) => readHistory({ agentDir }, cwd).requests.map(({ id }) => id);

test("opens version 1", () => {
  expect(parseHistory(V1, [PROJECT])).toMatchObject({
    requests: [{ id: "a", end: { reason: "time", tools: ["bash"] } }, { id: "b" }],
    since: 1893456000000,
  });
});

test("loses only the line that is torn, foreign or of a later version", () => {
  const whole = JSON.stringify(line(PROJECT, "torn"));
  const damage = fc.oneof(
    fc.nat(whole.length - 1).map((length) => whole.slice(0, length)),
    fc.json().map((json) => `{"project":"${PROJECT}","id":"a","v":1,"end":${json}}`),
    fc.constant(whole.replace('"v":1', '"v":2')),
  );
  fc.assert(
    fc.property(damage, (text) => {
      const { requests } = parseHistory([...V1, text, JSON.stringify(line(PROJECT, "c"))], [PROJECT]);
      expect(requests.map(({ id }) => id)).toEqual(["c", "a", "b"]);
    }),
  );
});

test("keeps projects apart, and stays within its size", () => {
  const [agentDir, other] = [scratchDir(), scratchDir()];
  const dir = join(agentDir, "pi-turn-budget/history");
  for (let segment = 1; segment <= 12; segment++) {
    appendHistory({ agentDir }, line(projectKey(agentDir), `r${segment}`));
    appendFileSync(join(dir, `${segment}.jsonl`), `\n${"x".repeat(SEGMENT_BYTES)}`);
  }
  expect(readdirSync(dir)).toHaveLength(SEGMENTS_KEPT);
  expect(idsIn(agentDir, agentDir)).toEqual(["r12", "r11", "r10", "r9", "r8", "r7"]);
  expect(idsIn(agentDir, other)).toEqual([]);
  expect(idsIn(agentDir, undefined)).toHaveLength(SEGMENTS_KEPT);
  expect(statSync(join(dir, "12.jsonl")).mode & 0o077).toBe(0);
});

test("a repository's worktrees and folders are one project, in the lines of 0.1.0 too", () => {
  const agentDir = scratchDir();
  const [main, side, gone, inner] = ["main", "side", "gone", "main/src"].map((name) => join(agentDir, name));
  mkdirSync(inner, { recursive: true });
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: main });
  git("init", "-q");
  git("commit", "-q", "--allow-empty", "-m", "first");
  for (const worktree of [side, gone]) git("worktree", "add", "-q", worktree);

  for (const [id, cwd] of Object.entries({ main, side, gone, inner, outside: agentDir }))
    appendHistory({ agentDir }, line(projectKey(cwd), id));
  for (const [id, cwd] of Object.entries({ oldMain: main, oldSide: side }))
    appendHistory({ agentDir }, line(identifyProject(cwd).key, id));
  git("worktree", "remove", gone);

  for (const cwd of [main, side, inner])
    expect(idsIn(agentDir, cwd)).toEqual(["oldSide", "oldMain", "inner", "gone", "side", "main"]);
});

test("loses nothing when processes append at once, across a new file", async () => {
  const agentDir = scratchDir();
  const writer = `import { appendHistory } from "./src/store/history.ts";
    const line = ${JSON.stringify(line(projectKey(agentDir)))};
    for (let i = 0; i < 4000; i++) appendHistory({ agentDir: process.argv[1] }, { ...line, id: process.pid + "-" + i });`;
  const args = ["--import", "tsx", "--input-type=module", "-e", writer, agentDir];
  await Promise.all([1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, args)));
  expect(readdirSync(join(agentDir, "pi-turn-budget/history")).length).toBeGreaterThan(1);
  expect(idsIn(agentDir, agentDir)).toHaveLength(16_000);
});
