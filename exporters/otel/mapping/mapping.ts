import { type Context, context, ROOT_CONTEXT, type Span, type Tracer, trace } from "@opentelemetry/api";
import type { Activity, ActivityRecord, Opening, Started } from "../../../src/contract/activity.ts";
import {
  ARMED,
  type ArmedEvent,
  type BudgetEvent,
  type TerminalEvent,
} from "../../../src/contract/events.ts";
import type { Tracing } from "../../../src/core/observer.ts";
import { createInstruments, type SimpleMeter } from "./metrics.ts";
import { Recent } from "./recent.ts";
import { closeRequestSpan, closeStepSpan, openRequestSpan, openStepSpan, type RequestSpan } from "./spans.ts";
import { fromHeaders, toHeaders } from "./trace-context.ts";

/** Past this many open requests the oldest may be forgotten. Their spans are never ended. */
export const MOST_OPEN_REQUESTS = 1024;

/** Ended requests are remembered for their late children, and to ignore repeated events. */
const ENDED_REQUESTS_KEPT = 256;

export interface MappingOptions {
  tracer: Tracer;
  meter?: SimpleMeter;
  /** The parent of a request that has none of its own. By default there is none. */
  ambientParent?(): Context;
  /** Whether the spans go anywhere, so that others may name them as their parent. */
  exportsSpans: boolean;
  onOpen?(span: Span, event: ArmedEvent): void;
  onClose?(): void;
  /** Called when a request's last step has ended. */
  onSettled?(): void;
}

export type Mapping = Required<Pick<Tracing, "onRecord" | "onEvent" | "traceOf" | "enter">>;

function parentOf(opening: Opening | undefined, ambient: Context): Context {
  const active = trace.getSpanContext(ambient);
  if (!opening?.trace) return active ? ambient : fromHeaders(ambient, opening?.callerTrace);
  // An active span of the same trace is the nearer parent.
  return active && opening.trace.traceparent.includes(active.traceId)
    ? ambient
    : fromHeaders(ambient, opening.trace);
}

/** Makes spans and metrics of events and records, which it trusts to be well formed. */
export function createMapping(options: MappingOptions): Mapping {
  const { tracer, meter, ambientParent = () => ROOT_CONTEXT } = options;
  const instruments = meter && createInstruments(meter);
  const openings = new Recent<Opening>(MOST_OPEN_REQUESTS);
  const open = new Recent<RequestSpan>(MOST_OPEN_REQUESTS);
  const ended = new Recent<RequestSpan>(ENDED_REQUESTS_KEPT);
  const find = (requestId: string) => open.get(requestId) ?? ended.get(requestId);

  function spanOf(requestId: string, stepId: number | undefined): Span | undefined {
    const request = options.exportsSpans ? find(requestId) : undefined;
    return request?.steps.get(stepId) ?? request?.span;
  }

  function start(event: ArmedEvent): void {
    if (find(event.requestId)) return;
    const opening = openings.take(event.requestId);
    const request = openRequestSpan(tracer, parentOf(opening, ambientParent()), event, opening);
    open.set(event.requestId, request);
    instruments?.countArmed(request.nested);
    options.onOpen?.(request.span, event);
  }

  function end(event: TerminalEvent): void {
    const request = open.take(event.requestId);
    if (!request) return;
    ended.set(event.requestId, request);
    instruments?.countEnded(request, event);
    closeRequestSpan(request, event);
    options.onClose?.();
  }

  function startStep(request: RequestSpan, step: Started): void {
    openStepSpan(tracer, request, step);
    if (instruments) request.time.begin(step);
  }

  function endStep(request: RequestSpan, step: Activity): void {
    if (instruments) request.time.end(step);
    instruments?.countSpend(step);
    closeStepSpan(tracer, request, step);
  }

  return {
    onEvent: (event: BudgetEvent) => (event.eventType === ARMED ? start(event) : end(event)),
    onRecord(record: ActivityRecord) {
      if (record.type === "opening") openings.set(record.requestId, record);
      if (record.type === "refused") instruments?.countRefused(record);
      const request = find(record.requestId);
      if (!request) return;
      // A backoff is none until it has ended.
      if (record.type === "started" && record.kind !== "retry") startStep(request, record);
      else if (record.type === "activity") endStep(request, record);
      else if (record.type === "extended") request.budgetMs = record.budgetMs;
      else if (record.type === "summary") request.summary = record;
      else if (record.type === "settled") options.onSettled?.();
    },
    traceOf: (requestId, stepId) => toHeaders(spanOf(requestId, stepId)?.spanContext()),
    enter(requestId, stepId, work) {
      const span = spanOf(requestId, stepId);
      return span ? context.with(trace.setSpan(context.active(), span), work) : work();
    },
  };
}
