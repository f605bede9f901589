import {
  type Attributes,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";

interface TraceHeaders {
  traceparent?: string;
  tracestate?: string;
}

/** The trace headers name the span's parent. */
export interface JobSpanOptions extends TraceHeaders {
  attributes?: Attributes;
  startedAt?: Date;
}

/** The trace headers put other spans under this one. */
export interface JobSpan extends TraceHeaders {
  traceId: string;
  /** `error` is the message of a span that failed. */
  end(outcome?: { attributes?: Attributes; error?: string }): void;
}

export function startJobSpan(
  tracer: Tracer,
  name: string,
  options: JobSpanOptions = {},
  onEnd = () => {},
): JobSpan {
  const propagator = new W3CTraceContextPropagator();
  const parent = propagator.extract(ROOT_CONTEXT, options, defaultTextMapGetter);
  const span = tracer.startSpan(
    name,
    { attributes: options.attributes, startTime: options.startedAt },
    parent,
  );
  const headers: TraceHeaders = {};
  propagator.inject(trace.setSpan(parent, span), headers, defaultTextMapSetter);
  return {
    ...headers,
    traceId: span.spanContext().traceId,
    end({ attributes = {}, error } = {}) {
      span.setAttributes(attributes);
      if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
      span.end(new Date());
      onEnd();
    },
  };
}
