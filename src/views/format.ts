import type { Split } from "../contract/activity.ts";
import { LIMIT_KEYS, type LimitKey } from "../core/limits.ts";
import type { Budget } from "../settings/table.ts";

export const SPLIT_PARTS: readonly { label: string; part: keyof Split }[] = [
  { label: "model", part: "modelMs" },
  { label: "tools", part: "toolMs" },
  { label: "waiting for you", part: "waitMs" },
  { label: "other", part: "otherMs" },
];

const UNITS = [
  { ms: 3_600_000, short: "h", long: "hour" },
  { ms: 60_000, short: "m", long: "minute" },
  { ms: 1000, short: "s", long: "second" },
] as const;

const MILLISECOND = { ms: 1, short: "ms", long: "millisecond" } as const;

function inLargestUnit(ms: number) {
  const unit = UNITS.find((unit) => ms % unit.ms === 0) ?? MILLISECOND;
  return { count: ms / unit.ms, unit };
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A budget, exactly: `2m`, `90s`. */
export function formatBudget(ms: number): string {
  const { count, unit } = inLargestUnit(ms);
  return `${count}${unit.short}`;
}

/** A budget in a form that `/budget` and the settings files take. */
export const typedBudget = (ms: number) => (ms % 1000 === 0 ? formatBudget(ms) : `${ms / 1000}s`);

/** A budget in words: `30 seconds`. */
export function spellBudget(ms: number): string {
  const { count, unit } = inLargestUnit(ms);
  return plural(count, unit.long);
}

/** Whole seconds as `45s`, `1m 05s` or `2h 00m`. */
export function formatClock(seconds: number): string {
  const twoDigits = (value: number) => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${twoDigits(seconds)}s`;
  return `${Math.floor(minutes / 60)}h ${twoDigits(minutes)}m`;
}

/** A measured time, rounded for reading: `0.4s`, `12.3s`, `1m 05s`. */
export function formatElapsed(ms: number): string {
  const tenths = Math.round(ms / 100);
  return tenths < 600 ? `${tenths / 10}s` : formatClock(Math.round(ms / 1000));
}

/** Exactly if it is whole seconds, which an inherited budget is not. */
export const formatAllowed = (ms: number) => (ms % 1000 === 0 ? formatBudget(ms) : formatElapsed(ms));

/** At least two decimals, and up to six: `$0.50`, `$0.0012`. */
export const formatUsd = (usd: number) => `$${usd.toFixed(6).replace(/0{1,4}$/, "")}`;

/** A cost, rounded for reading: `$0.14`, `$0.0012`. */
export const formatCost = (usd: number) =>
  formatUsd(Number(usd < 0.01 ? usd.toPrecision(2) : usd.toFixed(2)));

const NOUNS = { tokens: "token", toolCalls: "tool call", modelCalls: "model call" };

/** Such as `$0.12` or `3 tool calls`. */
export function formatAmount(key: LimitKey, amount: number): string {
  return key === "usd" ? formatUsd(amount) : plural(amount, NOUNS[key]);
}

/** Such as `2m, $0.50, 20 tool calls`. */
export function describeBudget(budget: Budget, formatTime = formatBudget): string {
  const limits = LIMIT_KEYS.flatMap((key) =>
    budget[key] === undefined ? [] : formatAmount(key, budget[key]),
  );
  return [...(budget.budgetMs === undefined ? [] : [formatTime(budget.budgetMs)]), ...limits].join(", ");
}
