import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { ACTIVITY_CHANNEL, type ActivityRecord, callsModel, type Started } from "../contract/activity.ts";
import type { Tracing } from "../core/observer.ts";
import { listen, ownMessages } from "./bus.ts";

/** Puts each model request under its step's span, for a gateway that traces too. `tracing` gives nothing unless that was asked for. */
export function propagateToModel(
  pi: ExtensionAPI,
  sessionId: () => string | undefined,
  tracing: () => Tracing | undefined,
): void {
  let requestId: string | undefined;
  let call: Started | undefined;

  listen(pi, ACTIVITY_CHANNEL, (message) => {
    if (!ownMessages.has(Object(message))) return;
    const record = message as ActivityRecord;
    if (record.type === "opening" && record.sessionId === sessionId()) requestId = record.requestId;
    if (record.requestId !== requestId) return;
    if (record.type === "started" && callsModel(record)) call = record;
    if (record.type === "activity" && record.stepId === call?.stepId) call = undefined;
  });

  pi.on("before_provider_headers", async ({ headers }) => {
    const source = call && tracing();
    await source?.ready?.();
    const trace = call && source?.traceOf(call.requestId, call.stepId);
    // Without `tracestate`, which may say more than an ID.
    if (trace) headers.traceparent = trace.traceparent;
  });
}
