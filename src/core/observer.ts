import type { ActivityRecord, Opening, Summary, TraceContext } from "../contract/activity.ts";
import {
  ARMED,
  type BudgetEvent,
  EXPIRED,
  RELEASED,
  toTimestamp,
  WIRE_PACKAGE_NAME,
} from "../contract/events.ts";
import type { Runtime } from "./runtime.ts";

/** Hears a request. What it throws is logged, and does not reach the request. */
export interface Observer {
  onRecord?(record: ActivityRecord): void;
  /** The v1 event that follows from the last record. */
  onEvent?(event: BudgetEvent): void;
  /** It has been stopped. This comes before the summary, so it is the last moment to add to the totals. */
  onStop?(): void;
  /** The time left has crossed a whole second. */
  onTick?(): void;
}

/** The observer that makes spans, which others can then go under. Without a step, it means the request's span. */
export interface Tracing extends Observer {
  traceOf(requestId: string, stepId?: number): TraceContext | undefined;
  /** Runs `work` with the span active. */
  enter<Value>(requestId: string, stepId: number | undefined, work: () => Value): Value;
  /** For one that loads late: until this resolves, it knows no span. */
  ready?(): Promise<unknown> | undefined;
}

/** `armed` follows from the opening record, and the terminal event from the summary. */
export function eventOf(
  record: Opening | Summary,
  correlationId: string | undefined,
  runtime: Runtime,
): BudgetEvent {
  const { requestId, budgetMs } = record;
  const occurredAt = toTimestamp(record.type === "opening" ? record.startedAt : runtime.wallNow());
  const envelope = <Type>(eventType: Type) =>
    ({
      schemaVersion: "1",
      eventId: runtime.newId(),
      requestId,
      eventType,
      packageName: WIRE_PACKAGE_NAME,
      packageVersion: runtime.packageVersion,
      occurredAt,
      budgetMs,
      ...(correlationId && { correlationId }),
    }) as const;

  if (record.type === "opening") {
    const deadlineAt = toTimestamp(record.startedAt + budgetMs);
    return { ...envelope(ARMED), startedAt: occurredAt, deadlineAt };
  }
  const { elapsedMs } = record;
  return record.stopReason === "time"
    ? { ...envelope(EXPIRED), elapsedMs, abortRequested: true, externalState: "unknown" }
    : { ...envelope(RELEASED), elapsedMs };
}
