import { EventEmitter } from "node:events";
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { hrTimeToMilliseconds } from "@opentelemetry/core";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTelemetry } from "../../exporters/otel/index.ts";
import { MOST_OPEN_REQUESTS } from "../../exporters/otel/mapping/mapping.ts";
import { requestEvents } from "../support/events.ts";
import { EPOCH } from "../support/fake-runtime.ts";

function setUp(options = {}) {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer(
    "host",
  );
  return { ...createTelemetry({ tracer, ...options }), spans: () => exporter.getFinishedSpans() };
}

test("the v1 events alone make a span, timed by the events, under the host's parent", () => {
  const parent = { traceId: "1".repeat(32), spanId: "2".repeat(16), traceFlags: 1 };
  const telemetry = setUp({ parent: trace.setSpanContext(ROOT_CONTEXT, parent) });
  const bus = new EventEmitter();
  telemetry.listenTo(bus);
  const [armed, expired] = requestEvents(1003, "build-42");

  bus.emit(armed.eventType, armed);
  expect(telemetry.spans()).toEqual([]);
  bus.emit(expired.eventType, { ...expired, occurredAt: "2001-01-01T00:00:00Z" });

  const [span] = telemetry.spans();
  expect([span.startTime, span.endTime].map(hrTimeToMilliseconds)).toEqual([EPOCH, EPOCH + 1003]);
  expect(span).toMatchObject({
    name: "invoke_agent pi",
    parentSpanContext: parent,
    status: { code: SpanStatusCode.ERROR },
  });
  expect(span.attributes).toEqual({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": "pi",
    "error.type": "time_budget_exhausted",
    "pi.turn_budget.request_id": armed.requestId,
    "pi.turn_budget.correlation_id": "build-42",
    "pi.turn_budget.budget_ms": 1000,
    "pi.turn_budget.elapsed_ms": 1003,
    "pi.turn_budget.outcome": "expired",
    "pi.turn_budget.stop_reason": "time",
    "pi.turn_budget.external_state": "unknown",
    "pi.turn_budget.abort_requested": true,
    "pi.turn_budget.nested": false,
  });
});

test("a child that ends after the deadline says by how much", () => {
  const telemetry = setUp();
  const events = requestEvents(1000);
  events.forEach(telemetry.handleEvent);
  telemetry.handleActivity({
    type: "activity",
    requestId: events[0].requestId,
    kind: "tool",
    name: "bash",
    startMs: 10,
    endMs: 1700,
  });

  const [request, child] = telemetry.spans();
  expect(child.parentSpanContext.spanId).toBe(request.spanContext().spanId);
  expect(child.attributes["pi.turn_budget.overrun_ms"]).toBe(700);
  expect(hrTimeToMilliseconds(child.endTime)).toBe(EPOCH + 1700);
});

test("in any order, with repeats and junk, a request has one span if an end follows its start", () => {
  const [armed, released] = requestEvents(5);
  const expired = { ...requestEvents(1000)[1], requestId: armed.requestId };
  fc.assert(
    fc.property(fc.array(fc.oneof(fc.constantFrom(armed, released, expired), fc.anything())), (events) => {
      const telemetry = setUp();
      for (const event of events) {
        telemetry.handleEvent(event);
        telemetry.handleActivity(event);
      }
      const afterStart = events.includes(armed) ? events.slice(events.indexOf(armed)) : [];
      const end = afterStart.find((event) => event === released || event === expired);
      const expected = end ? [end === expired ? SpanStatusCode.ERROR : SpanStatusCode.UNSET] : [];
      expect(telemetry.spans().map(({ status }) => status.code)).toEqual(expected);
    }),
  );
});

test("the open spans are bounded, and those forgotten are never ended", () => {
  const telemetry = setUp();
  const requests = Array.from({ length: 2 * MOST_OPEN_REQUESTS + 1 }, () => requestEvents(5));
  for (const [armed] of requests) telemetry.handleEvent(armed);
  telemetry.handleEvent(requests[0][1]);
  expect(telemetry.spans()).toEqual([]);
  for (const [, released] of requests.slice(-MOST_OPEN_REQUESTS)) telemetry.handleEvent(released);
  expect(telemetry.spans()).toHaveLength(MOST_OPEN_REQUESTS);
});
