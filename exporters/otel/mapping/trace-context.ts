// Between OpenTelemetry's contexts and the W3C headers that records and processes carry.
import {
  type Context,
  createTraceState,
  isSpanContextValid,
  type SpanContext,
  trace,
} from "@opentelemetry/api";
import type { TraceContext } from "../../../src/contract/activity.ts";

export function toHeaders(span: SpanContext | undefined): TraceContext | undefined {
  if (!span || !isSpanContextValid(span)) return undefined;
  const flags = span.traceFlags.toString(16).padStart(2, "0");
  return {
    traceparent: `00-${span.traceId}-${span.spanId}-${flags}`,
    tracestate: span.traceState?.serialize() || undefined,
  };
}

/** `base`, with the span that the headers name. Invalid ones name none. */
export function fromHeaders(base: Context, headers: Partial<TraceContext> | undefined): Context {
  const [, traceId = "", spanId = "", flags = ""] = headers?.traceparent?.split("-") ?? [];
  const traceState = headers?.tracestate ? createTraceState(headers.tracestate) : undefined;
  const span = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), traceState, isRemote: true };
  return isSpanContextValid(span) ? trace.setSpanContext(base, span) : base;
}
