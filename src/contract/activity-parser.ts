import * as v from "valibot";
import { lazily } from "../support/lazily.ts";
import { ACTIVITY_KINDS, type ActivityRecord, BUDGET_STOPS, ENDINGS, FAILURES } from "./activity.ts";

export const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
const someAmount = v.optional(amount);
const someText = v.optional(v.string());
/** What a v1 event says too, or no span needs, an emitter may leave out. */
const amountOrZero = v.optional(amount, 0);
const requestId = v.string();
const kind = v.picklist(ACTIVITY_KINDS);
const refusal = v.picklist([...BUDGET_STOPS, "invalid"]);
const trace = lazily(() => v.optional(v.object({ traceparent: v.string(), tracestate: someText })));

export const UsageSchema = v.object({
  inputTokens: amount,
  outputTokens: amount,
  cacheReadTokens: amount,
  cacheWriteTokens: amount,
  usd: amount,
});
export const StopReasonSchema = v.picklist([...ENDINGS, ...BUDGET_STOPS]);
export const SplitSchema = lazily(() =>
  v.object({ modelMs: amount, toolMs: amount, waitMs: amount, otherMs: amount }),
);
export const AttributesSchema = lazily(() =>
  v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])),
);

const totals = {
  budgetMs: amountOrZero,
  elapsedMs: amountOrZero,
  split: SplitSchema,
  modelCalls: amount,
  toolCalls: amount,
  usage: UsageSchema,
  usageIncomplete: v.boolean(),
};

export const ResultSchema = lazily(() =>
  v.object({
    requestId,
    correlationId: someText,
    traceId: someText,
    stopReason: v.picklist([...StopReasonSchema.options, "refused"]),
    refusedFor: v.optional(refusal),
    ...totals,
  }),
);

const step = {
  requestId,
  stepId: amountOrZero,
  parentStepId: someAmount,
  kind,
  name: v.string(),
  provider: someText,
  callId: someText,
  aside: v.optional(v.boolean()),
  startMs: amount,
};

const RecordSchema = lazily(() =>
  v.variant("type", [
    v.object({
      type: v.literal("activity"),
      ...step,
      endMs: amount,
      failure: v.optional(v.picklist(FAILURES)),
      usage: v.optional(UsageSchema),
      usageIncomplete: v.optional(v.boolean()),
      responseModel: someText,
      finishReason: someText,
      firstChunkMs: someAmount,
      reasoningTokens: someAmount,
    }),
    v.object({ type: v.literal("started"), ...step }),
    v.object({
      type: v.literal("opening"),
      requestId,
      name: v.optional(v.string(), "pi"),
      sessionId: someText,
      nested: v.boolean(),
      startedAt: amountOrZero,
      budgetMs: amountOrZero,
      correlationId: someText,
      attributes: v.optional(AttributesSchema),
      trace,
      callerTrace: trace,
    }),
    v.object({
      type: v.literal("summary"),
      requestId,
      stopReason: StopReasonSchema,
      ...totals,
      running: v.array(v.object({ kind, name: v.string(), forMs: amount })),
      wrapUpMs: someAmount,
      extendedMs: someAmount,
      pausedMs: someAmount,
    }),
    v.object({ type: v.literal("settled"), requestId }),
    v.object({ type: v.literal("extended"), requestId, atMs: amount, byMs: amount, budgetMs: amount }),
    v.object({
      type: v.literal("refused"),
      requestId,
      nested: v.boolean(),
      correlationId: someText,
      reason: refusal,
    }),
  ]),
);

/** Returns a copy with the known fields alone, or nothing if the record is malformed. */
export function parseActivityRecord(input: unknown): ActivityRecord | undefined {
  const parsed = v.safeParse(RecordSchema, input);
  return parsed.success ? parsed.output : undefined;
}
