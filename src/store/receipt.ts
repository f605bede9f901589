// What one request did, small enough to keep after each. Like the records that it comes from, it holds no content.
import * as v from "valibot";
import { ACTIVITY_KINDS } from "../contract/activity.ts";
import { amount, SplitSchema, StopReasonSchema, UsageSchema } from "../contract/activity-parser.ts";

const RowSchema = v.object({
  /** An `agent` is a nested request. */
  kind: v.picklist([...ACTIVITY_KINDS, "agent"]),
  name: v.string(),
  /** 0 for a step of the request itself, and one more under each caller. */
  depth: v.pipe(amount, v.maxValue(1000)),
  startMs: amount,
  endMs: amount,
  failure: v.optional(v.picklist(["cut", "failed", "running"])),
  usd: v.optional(amount),
  /** Finds a tool's arguments in Pi's session, with the number of earlier calls that had the same ID. */
  callId: v.optional(v.string()),
  repeat: v.optional(amount),
});

export const ReceiptSchema = v.object({
  v: v.literal(1),
  requestId: v.string(),
  correlationId: v.optional(v.string()),
  traceId: v.optional(v.string()),
  /** Unix time in milliseconds. */
  startedAt: amount,
  stopReason: StopReasonSchema,
  budgetMs: amount,
  elapsedMs: amount,
  extendedMs: v.optional(amount),
  pausedMs: v.optional(amount),
  split: SplitSchema,
  usage: UsageSchema,
  usageIncomplete: v.boolean(),
  modelCalls: amount,
  toolCalls: amount,
  /** In order of time, each caller before what it called. */
  steps: v.array(RowSchema),
  /** How many shorter steps were left out. */
  folded: amount,
});

export type Receipt = v.InferOutput<typeof ReceiptSchema>;
export type Row = v.InferOutput<typeof RowSchema>;
