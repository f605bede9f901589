import { randomBytes } from "node:crypto";
import { millisToHrTime } from "@opentelemetry/core";
import type { Target } from "./target.ts";
import type { Batch, StoredSpan } from "./transport/batch.ts";
import { post } from "./transport/post.ts";
import type { Result } from "./transport/result.ts";

const PROBE_MS = 5000;

export interface Probe {
  /** Also true of metrics where the backend takes traces alone. */
  accepted: boolean;
  explanation: string;
}

function probeSpan(): StoredSpan {
  const now = millisToHrTime(Date.now());
  return {
    traceId: randomBytes(16).toString("hex"),
    spanId: randomBytes(8).toString("hex"),
    traceFlags: 1,
    name: "budget-export test",
    kind: 0,
    startTime: now,
    endTime: now,
    status: { code: 0 },
    attributes: {},
    events: [],
  };
}

export async function probe(target: Target, emptyBatch: Batch): Promise<Probe> {
  const cutoff = new AbortController();
  // Unlike that of `AbortSignal.timeout`, this timer keeps the process alive for the answer.
  const timer = setTimeout(() => cutoff.abort(), PROBE_MS);
  const batches = [{ ...emptyBatch, spans: [probeSpan()] }];
  const result = (await post(target, () => batches, {
    cutoff: cutoff.signal,
    connectMs: PROBE_MS,
  })) as Result;
  clearTimeout(timer);
  const accepted = result.kind === "no metrics" || (result.kind === "accepted" && !result.rejected);
  return { accepted, explanation: result.explanation };
}
