// A ledger file is JSON lines, each with a line break on both sides, so that a torn line cannot swallow the next.
import * as v from "valibot";
import { amount, ResultSchema, StopReasonSchema, UsageSchema } from "../contract/activity-parser.ts";
import type { Entry, Terms } from "../core/ledger.ts";
import type { Spend } from "../core/limits.ts";
import { lazily } from "../support/lazily.ts";

const someAmount = v.optional(amount);
const someText = v.optional(v.string());
/** Negative where a claim is handed back. */
const calls = v.pipe(v.number(), v.safeInteger());
const spendSchema = () => v.object({ ...UsageSchema.entries, toolCalls: calls, modelCalls: calls });

export const TermsSchema = lazily(() =>
  v.object({
    deadlineAt: someAmount,
    budgetMs: someAmount,
    limits: v.object({ usd: someAmount, tokens: someAmount, toolCalls: someAmount, modelCalls: someAmount }),
    ending: v.optional(StopReasonSchema),
  }),
);

/** What the file's first `bytes` come to, so that a reader can start there. */
export interface Checkpoint {
  checkpoint: { bytes: number; spent: Spend; terms?: Terms };
}

const NoteSchema = lazily(() =>
  v.object({
    requestId: v.string(),
    name: v.string(),
    startedAt: amount,
    correlationId: someText,
    parentId: someText,
    parentStepId: someAmount,
    result: v.optional(ResultSchema),
  }),
);

const CheckpointSchema = lazily(() =>
  v.object({ bytes: v.pipe(amount, v.integer()), spent: spendSchema(), terms: v.optional(TermsSchema) }),
);

/** By the key that follows `v`. */
const SCHEMAS = new Map<string | undefined, v.GenericSchema<unknown, Entry | Checkpoint>>([
  ["spent", lazily(() => v.object({ spent: v.partial(spendSchema()), by: someText }))],
  ["claim", lazily(() => v.object({ claim: v.picklist(["toolCalls", "modelCalls"]), limit: someAmount }))],
  ["terms", lazily(() => v.object({ terms: TermsSchema }))],
  ["request", lazily(() => v.object({ request: NoteSchema }))],
  ["stopped", lazily(() => v.object({ stopped: v.literal("time") }))],
  ["checkpoint", lazily(() => v.object({ checkpoint: CheckpointSchema }))],
]);

export const CHECKPOINT_START = '{"v":1,"checkpoint"';

/** `mark` tells a writer's line from another's that says the same. */
export const formatLedgerLine = (entry: Entry | Checkpoint, mark?: string) =>
  JSON.stringify({ v: 1, ...entry, mark });

/** Nothing if the line is torn or of another version. */
export function parseLedgerLine(line: string): Entry | Checkpoint | undefined {
  const schema = SCHEMAS.get(/^\{"v":1,"(\w+)"/.exec(line)?.[1]);
  try {
    return schema && v.parse(schema, JSON.parse(line));
  } catch {
    return undefined;
  }
}
