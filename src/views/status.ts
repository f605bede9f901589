// Where a budget stands.
import { LIMIT_KEYS } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import { DEFAULT_BUDGET_MS } from "../core/scope.ts";
import { budgetFor, type Settings } from "../settings/resolve.ts";
import type { Budget } from "../settings/table.ts";
import {
  describeBudget,
  formatAmount,
  formatBudget,
  formatClock,
  formatElapsed,
  formatUsd,
} from "./format.ts";

/** The time left, and of each kind of limit the least that is left: `["45s", "$0.12"]`. */
export function describeLeft(request: Request): string[] {
  const standings = request.standings();
  const amounts = LIMIT_KEYS.flatMap((key) => {
    const left = standings
      .filter((standing) => standing.key === key)
      .map(({ limit, spent }) => limit - spent);
    return left.length > 0 ? formatAmount(key, Math.max(0, Math.min(...left))) : [];
  });
  return [formatClock(Math.ceil(request.remainingMs() / 1000)), ...amounts];
}

/** `inheritedMs` is what the scopes around leave, and infinite if they set no time. */
export function describeStatus(
  settings: Settings,
  override: Budget | undefined,
  inheritedMs: number,
): string[] {
  const { wrapUp, sessionUsd, dayUsd } = settings.values;
  const inherits = Number.isFinite(inheritedMs);
  const next = budgetFor(settings, override);
  const budgetMs = Math.max(
    0,
    Math.min(next.budgetMs ?? (inherits ? inheritedMs : DEFAULT_BUDGET_MS), inheritedMs),
  );
  return [
    `Default: ${formatBudget(DEFAULT_BUDGET_MS)}`,
    `Session base: ${describeBudget({ budgetMs: DEFAULT_BUDGET_MS, ...budgetFor(settings) })}`,
    `Next turn override: ${override ? describeBudget(override) : "none"}`,
    `Effective next turn: ${describeBudget({ ...next, budgetMs })}`,
    ...(wrapUp ? [`Wrap-up warning: at ${wrapUp}%`] : []),
    ...(sessionUsd === undefined ? [] : [`Session cap: ${formatUsd(sessionUsd)}`]),
    ...(dayUsd === undefined ? [] : [`Day cap: ${formatUsd(dayUsd)}`]),
    ...(inherits
      ? [`Inherited deadline: ${inheritedMs > 0 ? `in ${formatElapsed(inheritedMs)}` : "passed"}`]
      : []),
  ];
}
