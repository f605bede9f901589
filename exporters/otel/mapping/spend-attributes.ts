// What a request's span and a job's both say.
import { type BudgetStop, type Spent, totalInputTokens } from "../../../src/contract/activity.ts";

/** The `error.type` of a stop. */
export const exhausted = (reason: BudgetStop) => `${reason}_budget_exhausted`;

/** The totals have names of their own, or a backend that sums `gen_ai.usage` would count them twice. */
export const spendAttributes = ({ modelCalls, toolCalls, usage, usageIncomplete }: Spent) => ({
  "pi.turn_budget.model_calls": modelCalls,
  "pi.turn_budget.tool_calls": toolCalls,
  "pi.turn_budget.input_tokens": totalInputTokens(usage),
  "pi.turn_budget.output_tokens": usage.outputTokens,
  "pi.turn_budget.total_cost_usd": usage.usd,
  "pi.turn_budget.usage_incomplete": usageIncomplete,
});
