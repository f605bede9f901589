// The report as numbers, which is also its JSON form.
import { isBudgetStop, type Split } from "../contract/activity.ts";
import { toTimestamp } from "../contract/events.ts";
import type { Period } from "../settings/values.ts";
import type { History } from "../store/history.ts";
import type { End } from "../store/history-line.ts";
import { typedBudget } from "./format.ts";
import { timeToFinish } from "./survival.ts";

const BUCKET_ENDS_MS = [5000, 15_000, 30_000, 60_000, 120_000, 300_000, 900_000, undefined];
const MOST_NAMES = 3;

export const FEWEST_TO_SUGGEST = 10;
export const SUGGESTED_SHARE = 0.95;
const HEADROOM = 1.25;

export interface Quantile {
  ms: number;
  /** Requests that ran out of time would have raised it. */
  atLeast: boolean;
}

export interface Report {
  allProjects: boolean;
  /** As it was asked for. */
  period?: string;
  /** When the history starts, if that is within the period. */
  historyStartsAt?: string;
  /** Without sub-agents. */
  requests: number;
  /** Each request is in one. `extended` ones completed in time that a person had added. */
  outcomes: Record<Outcome | "unknown" | "running", number>;
  /** With sub-agents. `requests` is how many have a recorded cost. */
  cost: { usd: number; requests: number; incomplete: boolean };
  /** On the clock, so without pauses. */
  time?: { median: Quantile; p90: Quantile };
  histogram: { fromMs: number; belowMs?: number; count: number }[];
  split: Split;
  tools: { name: string; ms: number }[];
  models: { name: string; ms: number }[];
  runningAtExpiry: { name: string; count: number }[];
  suggestion?: { budgetMs: number; enoughMs: number; command: string };
}

type Outcome = "completed" | "extended" | "wrappedUp" | "expired" | "overLimit" | "cancelled" | "failed";

function outcomeOf({ reason, extendedMs }: End): Outcome {
  if (reason === "completed") return extendedMs ? "extended" : "completed";
  if (reason === "wrap_up") return "wrappedUp";
  if (reason === "time") return "expired";
  if (reason === "error") return "failed";
  return isBudgetStop(reason) ? "overLimit" : "cancelled";
}

const clockMs = ({ elapsedMs, pausedMs = 0 }: End) => Math.max(0, elapsedMs - pausedMs);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function largest(amounts: [string, number][]): [string, number][] {
  const totals = new Map<string, number>();
  for (const [name, amount] of amounts) totals.set(name, (totals.get(name) ?? 0) + amount);
  return [...totals].sort(([, a], [, b]) => b - a).slice(0, MOST_NAMES);
}

function quantile(sorted: End[], share: number): Quantile {
  const upTo = sorted.slice(0, Math.ceil(share * sorted.length));
  return { ms: clockMs(upTo.at(-1) as End), atLeast: upTo.some(({ reason }) => reason === "time") };
}

function suggest(ends: End[], allProjects: boolean): Report["suggestion"] {
  const observations = ends.map((end) => ({ ms: clockMs(end), finished: end.reason === "completed" }));
  if (observations.filter(({ finished }) => finished).length < FEWEST_TO_SUGGEST) return undefined;
  const enoughMs = timeToFinish(observations, SUGGESTED_SHARE);
  if (enoughMs === undefined) return undefined;
  const wantedMs = Math.max(1, enoughMs * HEADROOM);
  const stepMs = wantedMs <= 60_000 ? 5000 : wantedMs <= 300_000 ? 30_000 : 60_000;
  const budgetMs = Math.ceil(wantedMs / stepMs) * stepMs;
  return {
    budgetMs,
    enoughMs,
    command: `/budget default ${typedBudget(budgetMs)}${allProjects ? "" : " --project"}`,
  };
}

export function reportOn(history: History, period: Period | undefined, wallNow: number): Report {
  const from = period ? wallNow - period.ms : 0;
  const requests = history.requests.filter(({ at, nested }) => at >= from && !nested);
  const ends = requests.flatMap(({ end }) => end ?? []).sort((a, b) => clockMs(a) - clockMs(b));
  const unknown = requests.filter(({ end, at, budgetMs }) => !end && at + budgetMs < wallNow).length;
  const running = requests.length - ends.length - unknown;
  const outcomes = {
    completed: 0,
    extended: 0,
    wrappedUp: 0,
    expired: 0,
    overLimit: 0,
    cancelled: 0,
    failed: 0,
    unknown,
    running,
  };
  for (const end of ends) outcomes[outcomeOf(end)]++;
  const costs = ends.flatMap(({ usd }) => usd ?? []);
  const part = (name: keyof Split) => sum(ends.map(({ split }) => split[name]));
  const slowest = (key: "byTool" | "byModel") =>
    largest(ends.flatMap((end) => end[key] ?? [])).map(([name, ms]) => ({ name, ms }));
  const atExpiry = ends.flatMap(({ reason, tools }) => (reason === "time" ? [...new Set(tools)] : []));
  const { since = 0, allProjects = false } = history;

  return {
    allProjects,
    period: period?.text,
    historyStartsAt: period && since > from && since > 0 ? toTimestamp(since) : undefined,
    requests: requests.length,
    outcomes,
    cost: {
      usd: Number(sum(costs).toFixed(6)),
      requests: costs.length,
      incomplete: ends.some(({ usageIncomplete }) => usageIncomplete),
    },
    time: ends.length > 0 ? { median: quantile(ends, 0.5), p90: quantile(ends, 0.9) } : undefined,
    histogram: BUCKET_ENDS_MS.map((belowMs, index) => {
      const fromMs = BUCKET_ENDS_MS[index - 1] ?? 0;
      const inside = ends.map(clockMs).filter((ms) => ms >= fromMs && (!belowMs || ms < belowMs));
      return { fromMs, belowMs, count: inside.length };
    }),
    split: {
      modelMs: part("modelMs"),
      toolMs: part("toolMs"),
      waitMs: part("waitMs"),
      otherMs: part("otherMs"),
    },
    tools: slowest("byTool"),
    models: slowest("byModel"),
    runningAtExpiry: largest(atExpiry.map((name) => [name, 1])).map(([name, count]) => ({ name, count })),
    suggestion: suggest(ends, allProjects),
  };
}
