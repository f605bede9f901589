// Where a budget stands.
import { LIMIT_KEYS } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import { DEFAULT_BUDGET_MS } from "../core/scope.ts";
import { budgetFor, type Origin, type Settings } from "../settings/resolve.ts";
import { type Budget, SETTING_NAMES, type SettingName, type Values } from "../settings/table.ts";
import {
  describeBudget,
  formatAmount,
  formatBudget,
  formatClock,
  formatCost,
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

/** What the owner's next request would get. `inheritedMs` is what the scopes around leave, or infinite. */
export function nextBudget(settings: Settings, override: Budget | undefined, inheritedMs: number): Budget {
  const next = budgetFor(settings, override);
  const ownMs = next.budgetMs ?? (Number.isFinite(inheritedMs) ? inheritedMs : DEFAULT_BUDGET_MS);
  return { ...next, budgetMs: Math.max(0, Math.min(ownMs, inheritedMs)) };
}

function describeValue(name: SettingName, values: Values): string {
  if (name === "wrapUp") return `wrap-up at ${values.wrapUp}%`;
  if (name === "evidence") return `evidence ${values.evidence ? "on" : "off"}`;
  if (name === "sessionUsd") return `${formatUsd(values[name] ?? 0)} a session`;
  if (name === "dayUsd") return `${formatUsd(values[name] ?? 0)} a day`;
  return describeBudget({ [name]: values[name] });
}

export const describeOrigin = ({ kind, name }: Origin) =>
  kind === "option" ? `the host's option ${name}` : name;

function describeOrigins(settings: Settings, inherits: boolean): string[] {
  const values = { ...settings.values, ...budgetFor(settings) };
  const bySource = new Map<string, string[]>();
  if (values.budgetMs === undefined && !inherits)
    bySource.set("the default", [formatBudget(DEFAULT_BUDGET_MS)]);
  for (const name of SETTING_NAMES) {
    const origin = settings.origins[name];
    if (!origin) continue;
    const source =
      values[name] === settings.values[name]
        ? describeOrigin(origin)
        : describeOrigin({ kind: "option", name });
    bySource.set(source, [...(bySource.get(source) ?? []), describeValue(name, values)]);
  }
  return [...bySource].map(([source, given]) => `From ${source}: ${given.join(", ")}`);
}

export function describeStatus(
  settings: Settings,
  override: Budget | undefined,
  inheritedMs: number,
): string[] {
  const inherits = Number.isFinite(inheritedMs);
  return [
    `Default: ${formatBudget(DEFAULT_BUDGET_MS)}`,
    `Session base: ${describeBudget({ budgetMs: DEFAULT_BUDGET_MS, ...budgetFor(settings) })}`,
    `Next turn override: ${override ? describeBudget(override) : "none"}`,
    `Effective next turn: ${describeBudget(nextBudget(settings, override, inheritedMs))}`,
    ...describeOrigins(settings, inherits),
    ...(inherits
      ? [`Inherited deadline: ${inheritedMs > 0 ? `in ${formatElapsed(inheritedMs)}` : "passed"}`]
      : []),
  ];
}

/** `doing` names the steps that are running. */
export function describeProgress(request: Request, doing: string): string[] {
  const usedMs = request.elapsedMs() - request.pausedMs;
  const left = request.outcome ? "stopped" : `${describeLeft(request).join(", ")} left`;
  return [
    `This request: ${formatElapsed(usedMs)} and ${formatCost(request.ledger.spent.usd)} used; ${left}`,
    ...(doing ? [`Running: ${doing}`] : []),
  ];
}
