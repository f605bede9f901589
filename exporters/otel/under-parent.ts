import { type Context, trace } from "@opentelemetry/api";
import type { Tracing } from "../../src/core/observer.ts";
import { toHeaders } from "./mapping/trace-context.ts";

/** `tracing`, with `parent` as the parent of each request that has none of its own. */
export function underParent(tracing: Tracing, parent: Context | undefined): Tracing {
  const headers = parent && toHeaders(trace.getSpanContext(parent));
  if (!headers) return tracing;
  return {
    ...tracing,
    onRecord: (record) =>
      tracing.onRecord?.(record.type === "opening" ? { ...record, trace: record.trace ?? headers } : record),
  };
}
