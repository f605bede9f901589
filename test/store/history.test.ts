import { execFile } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openHistory, SEGMENT_BYTES, SEGMENTS_KEPT } from "../../src/store/history.ts";
import { formatLine, parseRequests } from "../../src/store/history-line.ts";
import { describeReport } from "../../src/views/report.ts";
import { timeToFinish } from "../../src/views/survival.ts";
import { scratchDir } from "../support/scratch.ts";

const PROJECT = "0123456789abcdef";
const V1 = readFileSync(new URL("../fixtures/history-v1.jsonl", import.meta.url), "utf8");
const armed = { type: "opening", requestId: "armed", startedAt: 1e12, budgetMs: 1000 };

describe("the history", () => {
  test("opens version 1", () => {
    expect(parseRequests(V1, PROJECT)).toMatchObject([
      { id: "a", end: { reason: "time", tools: ["bash"] } },
      { id: "b" },
    ]);
  });

  test("loses only the line that is torn, foreign or of a later version", () => {
    const whole = formatLine(PROJECT, { ...armed, requestId: "torn" });
    const damage = fc.oneof(
      fc.nat(whole.length - 1).map((length) => whole.slice(0, length)),
      fc.json().map((json) => `\n{"project":"${PROJECT}","id":"a","v":1,"end":${json}}`),
      fc.constant(whole.replace('"v":1', '"v":2')),
    );
    fc.assert(
      fc.property(damage, (text) => {
        const ids = parseRequests(V1 + text + formatLine(PROJECT, armed), PROJECT).map(({ id }) => id);
        expect(ids).toEqual([armed.requestId, "a", "b"]);
      }),
    );
  });

  test("keeps projects apart, and stays within its size", () => {
    const [agentDir, other] = [scratchDir(), scratchDir()];
    const dir = join(agentDir, "pi-turn-budget/history");
    const history = openHistory({ agentDir }, agentDir);
    for (let segment = 1; segment <= 12; segment++) {
      history.append({ ...armed, requestId: `r${segment}` });
      appendFileSync(join(dir, `${segment}.jsonl`), `\n${"x".repeat(SEGMENT_BYTES)}`);
    }
    expect(readdirSync(dir)).toHaveLength(SEGMENTS_KEPT);
    expect(history.read().map(({ id }) => id)).toEqual(["r12", "r11", "r10", "r9"]);
    expect(openHistory({ agentDir }, other).read()).toEqual([]);
    expect(statSync(join(dir, "12.jsonl")).mode & 0o077).toBe(0);
  });

  test("loses nothing when processes append at once, across a new file", async () => {
    const agentDir = scratchDir();
    const writer = `import { openHistory } from "./src/store/history.ts";
      const history = openHistory({ agentDir: process.argv[1] }, process.argv[1]);
      for (let i = 0; i < 4000; i++) history.append({ ...${JSON.stringify(armed)}, requestId: process.pid + "-" + i });`;
    const args = ["--import", "tsx", "--input-type=module", "-e", writer, agentDir];
    await Promise.all([1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, args)));
    expect(readdirSync(join(agentDir, "pi-turn-budget/history")).length).toBeGreaterThan(1);
    expect(openHistory({ agentDir }, agentDir).read()).toHaveLength(16_000);
  });
});

describe("the report", () => {
  const NOW = 1e12;
  const ended = (count, seconds, reason = "completed", tools = []) =>
    Array.from({ length: count }, () => {
      const split = { modelMs: seconds * 750, toolMs: seconds * 250, waitMs: 0, otherMs: 0 };
      return { at: NOW - 1e6, budgetMs: 60_000, end: { reason, elapsedMs: seconds * 1000, split, tools } };
    });
  const report = (history, period = { period: "" }) => describeReport(history, period, NOW);

  test("gives counts, times, the split and the tools at expiry", () => {
    const history = [
      ...ended(12, 4),
      ...ended(4, 20),
      ...ended(3, 60, "time", ["bash", "bash"]),
      ...ended(1, 60, "time", ["read", "bash"]),
      { at: NOW - 1e6, budgetMs: 60_000 },
      { at: NOW - 1000, budgetMs: 60_000 },
      { at: 0, budgetMs: 60_000 },
    ];
    expect(report(history, { period: "7d", periodMs: 7 * 864e5 })).toEqual([
      "Turn budget report for this project, last 7d",
      "Requests: 22",
      "Expired: 4 of 20 ended (20%)",
      "Unknown outcome: 1, and 1 that may still be running",
      "Time: median 4s, 90th percentile at least 1m 00s",
      "  < 5s  ████████████████████████ 12",
      "  < 15s                          0",
      "  < 30s ████████                 4",
      "  < 1m                           0",
      "  < 2m  ████████                 4",
      "Time split: model 75%, tools 25%, waiting for you 0%, other 0%",
      "Running at expiry: bash (4), read (1)",
      expect.stringMatching(/^Suggested budget: none\. Too many requests were cut short/),
    ]);
  });

  test("suggests a budget once enough requests completed", () => {
    expect(report([]).join()).toContain("no requests yet");
    expect(report(ended(9, 10)).at(-1)).toContain("none yet. 9 requests completed");
    expect(report([...ended(30, 10), ...ended(9, 40), ...ended(1, 60, "time")]).at(-1)).toBe(
      "Suggested budget: 50s (95% finish within 40s)",
    );
  });

  test("a request cut short early passes its weight to the longer ones", () => {
    const observations = [1, 2, 3, 4].map((ms) => ({ ms, finished: ms !== 2 }));
    // A quarter finish at 1, and half of the rest at 3.
    expect([0.25, 0.26, 0.625, 0.63].map((share) => timeToFinish(observations, share))).toEqual([1, 3, 3, 4]);
  });
});
