import { type BudgetStop, totalInputTokens, type Usage } from "../contract/activity.ts";

/** Each limit, with the reason that it gives for a stop. */
export const STOP_OF = {
  usd: "usd",
  tokens: "tokens",
  toolCalls: "tool_calls",
  modelCalls: "model_calls",
} as const satisfies Record<string, BudgetStop>;

export type LimitKey = keyof typeof STOP_OF;
export type Limits = Partial<Record<LimitKey, number>>;
export type CallKey = "toolCalls" | "modelCalls";

export const LIMIT_KEYS = Object.keys(STOP_OF) as LimitKey[];

export type Spend = Usage & Record<CallKey, number>;

export const noUsage = (): Usage => ({
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  usd: 0,
});

export const USAGE_KEYS = Object.keys(noUsage()) as (keyof Usage)[];

export const noSpend = (): Spend => Object.assign(noUsage(), { toolCalls: 0, modelCalls: 0 });

export function addUsage(sum: Usage, added: Partial<Usage>): Usage {
  sum.inputTokens += added.inputTokens ?? 0;
  sum.outputTokens += added.outputTokens ?? 0;
  sum.cacheReadTokens += added.cacheReadTokens ?? 0;
  sum.cacheWriteTokens += added.cacheWriteTokens ?? 0;
  // Rounded, or 0.7 + 0.1 would fall short of a limit of 0.8.
  sum.usd = Math.round((sum.usd + (added.usd ?? 0)) * 1e10) / 1e10;
  return sum;
}

/** What `usage` has above `counted`, field by field. */
export function usageBeyond(usage: Usage, counted: Usage): Usage {
  const beyond = noUsage();
  for (const key of USAGE_KEYS) beyond[key] = Math.max(0, usage[key] - counted[key]);
  return addUsage(noUsage(), beyond);
}

/** Input, output and cache tokens together. */
export const totalTokens = (usage: Usage) => totalInputTokens(usage) + usage.outputTokens;

export const isFree = (usage: Usage) => usage.usd === 0 && totalTokens(usage) === 0;

export const spentOf = (spend: Spend, key: LimitKey) => (key === "tokens" ? totalTokens(spend) : spend[key]);
