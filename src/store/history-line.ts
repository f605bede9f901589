import * as v from "valibot";
import type { Opening, Summary } from "../contract/activity.ts";
import { amount, SplitSchema, StopReasonSchema } from "../contract/activity-parser.ts";

const ms = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
const timesByName = v.optional(v.array(v.tuple([v.string(), ms])));

/** A request has one line from its start, and one more with `end` once that is known. */
export const LineSchema = v.object({
  v: v.literal(1),
  project: v.string(),
  id: v.string(),
  at: ms,
  budgetMs: ms,
  /** A sub-agent's. */
  nested: v.optional(v.boolean()),
  end: v.optional(
    v.object({
      reason: StopReasonSchema,
      elapsedMs: ms,
      split: SplitSchema,
      /** The tools that were running at expiry. */
      tools: v.array(v.string()),
      /** With that of its sub-agents. Version 0.1.0 wrote nothing from here on. */
      usd: v.optional(amount),
      usageIncomplete: v.optional(v.boolean()),
      extendedMs: v.optional(ms),
      pausedMs: v.optional(ms),
      byTool: timesByName,
      byModel: timesByName,
    }),
  ),
});

export type HistoryLine = v.InferOutput<typeof LineSchema>;
export type End = NonNullable<HistoryLine["end"]>;
export type Times = Required<Pick<End, "byTool" | "byModel">>;

export function startLine(project: string, { requestId, startedAt, budgetMs, nested }: Opening): HistoryLine {
  return { v: 1, project, id: requestId, at: startedAt, budgetMs, nested: nested || undefined };
}

export function endLine(start: HistoryLine, summary: Summary, times: Times): HistoryLine {
  const { stopReason, budgetMs, elapsedMs, split, running, usage, extendedMs, pausedMs } = summary;
  const end = {
    reason: stopReason,
    elapsedMs,
    split,
    tools: running.filter(({ kind }) => kind === "tool").map(({ name }) => name),
    usd: usage.usd,
    usageIncomplete: summary.usageIncomplete || undefined,
    extendedMs,
    pausedMs,
    ...times,
  };
  return { ...start, at: start.at + elapsedMs, budgetMs, end };
}
