import { type Attributes, ROOT_CONTEXT, SpanStatusCode, type Tracer } from "@opentelemetry/api";
import type { TraceContext } from "../../src/contract/activity.ts";
import { fromHeaders, toHeaders } from "./mapping/trace-context.ts";

/** The trace headers name the span's parent. */
export interface JobSpanOptions extends Partial<TraceContext> {
  attributes?: Attributes;
  startedAt?: Date;
}

/** The trace headers put other spans under this one. */
export interface JobSpan extends Partial<TraceContext> {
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
  const parent = fromHeaders(ROOT_CONTEXT, options);
  const span = tracer.startSpan(
    name,
    { attributes: options.attributes, startTime: options.startedAt },
    parent,
  );
  return {
    ...toHeaders(span.spanContext()),
    traceId: span.spanContext().traceId,
    end({ attributes = {}, error } = {}) {
      span.setAttributes(attributes);
      if (error) span.setStatus({ code: SpanStatusCode.ERROR, message: error });
      span.end(new Date());
      onEnd();
    },
  };
}
