import { isBudgetStop, type Split } from "../contract/activity.ts";
import type { HistoryLine } from "../store/history-line.ts";
import { formatBudget, formatElapsed, plural, SPLIT_PARTS } from "./format.ts";
import { timeToFinish } from "./survival.ts";

type End = NonNullable<HistoryLine["end"]>;

const BUCKET_ENDS_MS = [5000, 15_000, 30_000, 60_000, 120_000, 300_000, 900_000, Number.POSITIVE_INFINITY];
const BAR_WIDTH = 24;

const FEWEST_TO_SUGGEST = 10;
const SUGGESTED_SHARE = 0.95;
const HEADROOM = 1.25;

const percent = (part: number, whole: number) => `${Math.round((100 * part) / (whole || 1))}%`;

export function describeReport(
  history: readonly HistoryLine[],
  { period, periodMs = Number.POSITIVE_INFINITY }: { period: string; periodMs?: number },
  wallNow: number,
): string[] {
  const requests = history.filter(({ at }) => at >= wallNow - periodMs);
  const title = `Turn budget report for this project${period && `, last ${period}`}`;
  if (requests.length === 0) return [`${title}: no requests yet.`];

  const ends = requests.flatMap(({ end }) => end ?? []);
  const expired = ends.filter(({ reason }) => reason === "time");
  const overSpent = ends.filter(({ reason }) => isBudgetStop(reason)).length - expired.length;
  const unknown = requests.filter(({ end, at, budgetMs }) => !end && at + budgetMs < wallNow).length;
  const undecided = requests.length - ends.length - unknown;

  return [
    title,
    `Requests: ${requests.length}`,
    `Expired: ${expired.length} of ${ends.length} ended (${percent(expired.length, ends.length)})`,
    ...(overSpent ? [`Stopped by a spend limit: ${overSpent}`] : []),
    `Unknown outcome: ${unknown}${undecided ? `, and ${undecided} that may still be running` : ""}`,
    ...(ends.length ? [describeTimes(ends), ...histogram(ends), describeSplit(ends)] : []),
    ...describeTools(expired),
    `Suggested budget: ${suggestBudget(ends)}`,
  ];
}

function describeTimes(ends: End[]): string {
  const sorted = ends.toSorted((a, b) => a.elapsedMs - b.elapsedMs);
  function quantile(share: number): string {
    const upTo = sorted.slice(0, Math.ceil(share * sorted.length));
    const lowerBound = upTo.some(({ reason }) => reason === "time");
    return `${lowerBound ? "at least " : ""}${formatElapsed(upTo.at(-1)?.elapsedMs ?? 0)}`;
  }
  return `Time: median ${quantile(0.5)}, 90th percentile ${quantile(0.9)}`;
}

function histogram(ends: End[]): string[] {
  const rows = BUCKET_ENDS_MS.map((endMs, index) => {
    const startMs = BUCKET_ENDS_MS[index - 1] ?? 0;
    const label = Number.isFinite(endMs) ? `< ${formatBudget(endMs)}` : `≥ ${formatBudget(startMs)}`;
    return { label, count: ends.filter(({ elapsedMs }) => elapsedMs >= startMs && elapsedMs < endMs).length };
  });
  const most = Math.max(...rows.map(({ count }) => count));
  const used = ({ count }: { count: number }) => count > 0;
  return rows.slice(rows.findIndex(used), rows.findLastIndex(used) + 1).map(({ label, count }) => {
    const bar = "█".repeat(Math.ceil((BAR_WIDTH * count) / most));
    return `  ${label.padEnd(5)} ${bar.padEnd(BAR_WIDTH)} ${count}`;
  });
}

function describeSplit(ends: End[]): string {
  const sum = (part: keyof Split) => ends.reduce((total, { split }) => total + split[part], 0);
  const total = SPLIT_PARTS.reduce((total, { part }) => total + sum(part), 0);
  const shares = SPLIT_PARTS.map(({ label, part }) => `${label} ${percent(sum(part), total)}`);
  return `Time split: ${shares.join(", ")}`;
}

function describeTools(expired: End[]): string[] {
  const counts = new Map<string, number>();
  for (const { tools } of expired)
    for (const tool of new Set(tools)) counts.set(tool, (counts.get(tool) ?? 0) + 1);
  const top = [...counts].sort(([, a], [, b]) => b - a).slice(0, 3);
  return top.length
    ? [`Running at expiry: ${top.map(([tool, count]) => `${tool} (${count})`).join(", ")}`]
    : [];
}

function suggestBudget(ends: End[]): string {
  const observations = ends.map(({ elapsedMs, reason }) => ({
    ms: elapsedMs,
    finished: reason === "completed",
  }));
  const finished = observations.filter(({ finished }) => finished).length;
  if (finished < FEWEST_TO_SUGGEST) {
    return `none yet. ${plural(finished, "request")} completed, and it takes ${FEWEST_TO_SUGGEST}.`;
  }
  const enoughMs = timeToFinish(observations, SUGGESTED_SHARE);
  if (enoughMs === undefined) {
    return "none. Too many requests were cut short to tell how long they need: try some with a longer budget.";
  }
  const wantedMs = Math.max(1, enoughMs * HEADROOM);
  const stepMs = wantedMs <= 60_000 ? 5000 : wantedMs <= 300_000 ? 30_000 : 60_000;
  const suggested = formatBudget(Math.ceil(wantedMs / stepMs) * stepMs);
  return `${suggested} (${percent(SUGGESTED_SHARE, 1)} finish within ${formatElapsed(enoughMs)})`;
}
