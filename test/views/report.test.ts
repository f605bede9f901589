import { expect, test } from "vitest";
import { parseBudgetCommand } from "../../src/settings/command-line.ts";
import { describeReport } from "../../src/views/report.ts";
import { reportOn } from "../../src/views/report-figures.ts";
import { timeToFinish } from "../../src/views/survival.ts";

const NOW = 1e12;
const WEEK = { text: "7d", ms: 7 * 864e5 };

const ended = (count, seconds, reason = "completed", more = {}) =>
  Array.from({ length: count }, () => {
    const split = { modelMs: seconds * 750, toolMs: seconds * 250, waitMs: 0, otherMs: 0 };
    const end = { reason, elapsedMs: seconds * 1000, split, tools: [], ...more };
    return { at: NOW - 1e6, budgetMs: 60_000, end };
  });
const report = (requests, period, since = 1) => describeReport(reportOn({ requests, since }, period, NOW));

test("tells the outcomes apart, and gives cost, times and where they went", () => {
  const byTool = [
    ["read", 100],
    ["bash", 900],
  ];
  const requests = [
    ...ended(10, 4, "completed", { usd: 0.1, byTool, byModel: [["large", 3000]] }),
    ...ended(2, 4, "usd", { usd: 0.5 }),
    ...ended(3, 20, "completed", { extendedMs: 10_000, usd: 0.2 }),
    ...ended(1, 20, "wrap_up", { extendedMs: 10_000 }),
    ...ended(3, 60, "time", { tools: ["bash", "bash"] }),
    ...ended(1, 60, "time", { tools: ["read", "bash"] }),
    ...ended(5, 50, "time", { usd: 9 }).map((request) => ({ ...request, nested: true })),
    { at: NOW - 1e6, budgetMs: 60_000 },
    { at: NOW - 1000, budgetMs: 60_000 },
    { at: 1, budgetMs: 60_000 },
  ];
  expect(report(requests, WEEK)).toEqual([
    "Turn budget report for this project, last 7d",
    "Requests: 22",
    "  Completed: 10 of 22 (45%)",
    "  Completed once extended: 3 of 22 (14%)",
    "  Wrapped up: 1 of 22 (5%)",
    "  Expired: 4 of 22 (18%)",
    "  Stopped by a spend limit: 2 of 22 (9%)",
    "  Unknown outcome: 1 of 22 (5%)",
    "  May still be running: 1 of 22 (5%)",
    "Cost: $2.60 for the 15 with a recorded cost, $0.17 a request",
    "Time: median 4s, 90th percentile at least 1m 00s",
    "  < 5s  ████████████████████████ 12",
    "  < 15s                          0",
    "  < 30s ████████                 4",
    "  < 1m                           0",
    "  < 2m  ████████                 4",
    "Time split: model 75%, tools 25%, waiting for you 0%, other 0%",
    "Tools by time: bash 9s, read 1s",
    "Models by time: large 30s",
    "Running at expiry: bash (4), read (1)",
    expect.stringMatching(/^Suggested budget: none\. Too many requests were cut short/),
  ]);
});

test("says when the history starts within the period", () => {
  expect(report(ended(1, 1), WEEK, NOW - 864e5)[1]).toBe(
    "The history covers only part of that: it starts on 2001-09-08 at 01:46 UTC.",
  );
  expect(report(ended(1, 1), undefined, NOW - 864e5)[1]).toBe("Requests: 1");
});

test("suggests a command once enough requests completed", () => {
  expect(report([]).join()).toContain("no requests yet");
  expect(report(ended(9, 10)).at(-1)).toContain("none yet. 9 requests completed");
  const lines = report([...ended(30, 10), ...ended(9, 40), ...ended(1, 60, "time")]);
  expect(lines.slice(-2)).toEqual([
    "Suggested budget: 50s (95% finish within 40s)",
    "To save it, type: /budget default 50s --project",
  ]);
  expect(parseBudgetCommand(lines.at(-1).split("/budget")[1]).budget).toEqual({ budgetMs: 50_000 });
});

test("a report on all projects suggests the user's default", () => {
  const lines = describeReport(reportOn({ requests: ended(10, 4), allProjects: true }, undefined, NOW));
  expect([lines[0], lines.at(-1)]).toEqual([
    "Turn budget report for all projects",
    "To save it, type: /budget default 5s",
  ]);
});

test("time at a dialog that stopped the clock needs no budget", () => {
  expect(report(ended(10, 600, "completed", { pausedMs: 592_000 })).at(-2)).toContain("budget: 10s");
});

test("a request cut short early passes its weight to the longer ones", () => {
  const observations = [1, 2, 3, 4].map((ms) => ({ ms, finished: ms !== 2 }));
  // A quarter finish at 1, and half of the rest at 3.
  expect([0.25, 0.26, 0.625, 0.63].map((share) => timeToFinish(observations, share))).toEqual([1, 3, 3, 4]);
});
