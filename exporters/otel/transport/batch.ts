// The outbox's format: the SDK's own shapes as JSON, so that either protocol can send them later.
import type { SpanContext } from "@opentelemetry/api";
import { hrTimeDuration, TraceState } from "@opentelemetry/core";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { DataPointType, type ResourceMetrics, type ScopeMetrics } from "@opentelemetry/sdk-metrics";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import * as v from "valibot";
import { lazily } from "../../../src/support/lazily.ts";

const BatchSchema = lazily(() => {
  const [text, number, flag] = [v.string(), v.number(), v.boolean()];
  const whole = v.pipe(number, v.safeInteger());
  const time = v.tuple([whole, whole]);
  const attributes = v.record(
    text,
    v.union([text, number, flag, v.array(text), v.array(number), v.array(flag)]),
  );

  const SpanSchema = v.object({
    traceId: text,
    spanId: text,
    traceFlags: number,
    traceState: v.optional(text),
    parent: v.optional(v.object({ spanId: text, isRemote: v.optional(flag) })),
    name: text,
    kind: number,
    startTime: time,
    endTime: time,
    status: v.object({ code: number, message: v.optional(text) }),
    attributes,
    events: v.array(v.object({ name: text, time })),
  });

  function metricOf(type: DataPointType, value: v.GenericSchema) {
    return v.object({
      descriptor: v.object({ name: text, description: text, unit: text }),
      aggregationTemporality: whole,
      dataPointType: v.literal(type),
      dataPoints: v.array(v.object({ attributes, startTime: time, endTime: time, value })),
    });
  }

  const numbers = v.array(number);
  const counts = v.array(whole);
  const MetricSchema = v.variant("dataPointType", [
    metricOf(DataPointType.SUM, number),
    metricOf(
      DataPointType.HISTOGRAM,
      v.object({
        count: whole,
        sum: number,
        min: v.optional(number),
        max: v.optional(number),
        buckets: v.object({ boundaries: numbers, counts }),
      }),
    ),
  ]);

  return v.object({
    version: v.literal(1),
    resource: attributes,
    scope: v.object({ name: text, version: v.optional(text) }),
    spans: v.optional(v.array(SpanSchema)),
    metrics: v.optional(
      v.array(v.custom<ScopeMetrics["metrics"][number]>((input) => v.is(MetricSchema, input))),
    ),
  });
});

export type Batch = v.InferOutput<typeof BatchSchema>;
export type StoredSpan = NonNullable<Batch["spans"]>[number];

/** Nothing if the text is torn or of another shape. What this process wrote itself has the right shape. */
export function parseBatch(json: string, isOwn = false): Batch | undefined {
  try {
    const batch = JSON.parse(json);
    return isOwn ? batch : v.parse(BatchSchema, batch);
  } catch {
    return undefined;
  }
}

/** JSON would write null for the others, and the whole batch would be taken for damaged. */
function survivesJson(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(survivesJson);
  return typeof value === "number" ? Number.isFinite(value) : value !== null && value !== undefined;
}

export function storeSpan(span: ReadableSpan): StoredSpan {
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  const { name, kind, startTime, endTime, status, parentSpanContext: parent } = span;
  return {
    traceId,
    spanId,
    traceFlags,
    traceState: traceState?.serialize(),
    parent: parent && { spanId: parent.spanId, isRemote: parent.isRemote },
    name,
    kind,
    startTime,
    endTime,
    status,
    attributes: Object.fromEntries(
      Object.entries(span.attributes).filter(([, value]) => survivesJson(value)),
    ) as StoredSpan["attributes"],
    events: span.events.map((event) => ({ name: event.name, time: event.time })),
  };
}

export function restoreSpans(batch: Batch): ReadableSpan[] {
  const resource = resourceFromAttributes(batch.resource);
  return (batch.spans ?? []).map(({ traceId, spanId, traceFlags, traceState, parent, ...fields }) => {
    const own: SpanContext = {
      traceId,
      spanId,
      traceFlags,
      traceState: traceState ? new TraceState(traceState) : undefined,
    };
    return {
      ...fields,
      spanContext: () => own,
      parentSpanContext: parent && { traceId, traceFlags, ...parent },
      resource,
      instrumentationScope: batch.scope,
      links: [],
      ended: true,
      duration: hrTimeDuration(fields.startTime, fields.endTime),
      droppedAttributesCount: 0,
      droppedEventsCount: 0,
      droppedLinksCount: 0,
    };
  });
}

export function restoreMetrics({ resource, scope, metrics = [] }: Batch): ResourceMetrics {
  return { resource: resourceFromAttributes(resource), scopeMetrics: [{ scope, metrics }] };
}
