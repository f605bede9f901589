import * as v from "valibot";
import { lazily } from "../support/lazily.ts";
import {
  ARMED,
  type BudgetEvent,
  EVENT_TYPES,
  EXPIRED,
  isTimestamp,
  RELEASED,
  WIRE_PACKAGE_NAME,
} from "./events.ts";

// Plain predicates, which cost the span mapping less than pipes do.
const atLeastZero = (isNumber: (input: unknown) => boolean, message: string) =>
  v.custom<number>((input) => isNumber(input) && Number(input) >= 0, message);
const timestamp = v.custom<string>(isTimestamp, "must be ISO 8601 with Z or an offset");
const id = v.custom<string>(
  (input) => typeof input === "string" && input !== "",
  "must be text, and not empty",
);
const elapsedMs = atLeastZero(Number.isFinite, "must be a number, 0 or more");

const common = {
  schemaVersion: v.literal("1"),
  eventId: id,
  requestId: id,
  packageName: v.literal(WIRE_PACKAGE_NAME),
  packageVersion: v.string(),
  occurredAt: timestamp,
  budgetMs: atLeastZero(Number.isSafeInteger, "must be a whole number, 0 or more"),
  correlationId: v.optional(v.string()),
};

// A lookup, because `v.variant` builds an error for each option that it passes over.
const SCHEMAS = new Map<unknown, v.GenericSchema<unknown, BudgetEvent>>([
  [
    ARMED,
    lazily(() =>
      v.strictObject({ eventType: v.literal(ARMED), ...common, startedAt: timestamp, deadlineAt: timestamp }),
    ),
  ],
  [RELEASED, lazily(() => v.strictObject({ eventType: v.literal(RELEASED), ...common, elapsedMs }))],
  [
    EXPIRED,
    lazily(() =>
      v.strictObject({
        eventType: v.literal(EXPIRED),
        ...common,
        elapsedMs,
        abortRequested: v.literal(true),
        externalState: v.literal("unknown"),
      }),
    ),
  ],
]);

export type ParsedEvent = { ok: true; event: BudgetEvent } | { ok: false; error: string };

/** Accepts exactly what `events-v1.schema.json` accepts. */
export function parseBudgetEvent(input: unknown): ParsedEvent {
  const schema = SCHEMAS.get((input as Partial<BudgetEvent> | undefined)?.eventType);
  if (!schema) return { ok: false, error: `eventType: must be one of ${EVENT_TYPES.join(", ")}` };
  const parsed = v.safeParse(schema, input);
  if (parsed.success) return { ok: true, event: parsed.output };
  const [issue] = parsed.issues;
  return { ok: false, error: `${v.getDotPath(issue) ?? "event"}: ${issue.message}` };
}
