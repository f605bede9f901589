import type { TraceContext } from "../contract/activity.ts";
import { inheritedEnv } from "./env.ts";

const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;

export const isTraceparent = (input: unknown): input is string =>
  typeof input === "string" && TRACEPARENT.test(input);

/** The span that started this process, unless `TRACEPARENT` is unset or invalid. */
export function inheritedTrace(): TraceContext | undefined {
  const traceparent = inheritedEnv("TRACEPARENT");
  return isTraceparent(traceparent) ? { traceparent, tracestate: inheritedEnv("TRACESTATE") } : undefined;
}
