// Spans on a tracer that the host owns and flushes.
import { type Context, context, type Meter, type Span, type Tracer } from "@opentelemetry/api";
import { ACTIVITY_CHANNEL } from "../../src/contract/activity.ts";
import { parseActivityRecord } from "../../src/contract/activity-parser.ts";
import { parseBudgetEvent } from "../../src/contract/event-parser.ts";
import { type ArmedEvent, EVENT_TYPES } from "../../src/contract/events.ts";
import { setTracing } from "../../src/kit/place.ts";
import { createMapping, type Mapping } from "./mapping/mapping.ts";

export interface TelemetryOptions {
  tracer: Tracer;
  /** Records the metrics too. */
  meter?: Meter;
  /** The parent of every request span that has none of its own. By default, the context that is active at `armed`. */
  parent?: Context;
  /** Called when a request's span has started, for instance to add attributes. */
  onOpen?(span: Span, event: ArmedEvent): void;
  /** Called when it has ended. */
  onClose?(): void;
}

export interface EventSource {
  on(channel: string, listener: (data: unknown) => void): unknown;
}

export interface Telemetry {
  /** Takes a v1 event from any source. One that is malformed, repeated or unmatched is ignored. */
  handleEvent(event: unknown): void;
  /** Takes an activity record. These add the child spans, `stop_reason` and the time split. */
  handleActivity(record: unknown): void;
  /** Takes both from `pi.events`, or from any emitter with the same channels. */
  listenTo(source: EventSource): void;
}

export function mapOnto({ parent, ...options }: TelemetryOptions): Mapping {
  return createMapping({ ...options, exportsSpans: true, ambientParent: () => parent ?? context.active() });
}

/** Gives every request of this process spans on the host's tracer, until the returned function is called. */
export function traceBudgets(options: TelemetryOptions): () => void {
  return setTracing(mapOnto(options));
}

/** Maps events and records that come from elsewhere, such as another process. */
export function createTelemetry(options: TelemetryOptions): Telemetry {
  const mapping = mapOnto(options);

  function handleEvent(input: unknown): void {
    const parsed = parseBudgetEvent(input);
    if (parsed.ok) mapping.onEvent(parsed.event);
  }

  function handleActivity(input: unknown): void {
    const record = parseActivityRecord(input);
    if (record) mapping.onRecord(record);
  }

  return {
    handleEvent,
    handleActivity,
    listenTo(source) {
      for (const type of EVENT_TYPES) source.on(type, handleEvent);
      source.on(ACTIVITY_CHANNEL, handleActivity);
    },
  };
}
