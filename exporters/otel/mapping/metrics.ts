import type { Meter } from "@opentelemetry/api";
import type { Activity, Refused } from "../../../src/contract/activity.ts";
import type { TerminalEvent } from "../../../src/contract/events.ts";
import { NESTED, OUTCOME, outcomeOf, STOP_REASON, stopReasonOf, subjectOf } from "./attributes.ts";
import type { RequestSpan } from "./spans.ts";
import type { Share } from "./time-shares.ts";

// Every process has its own series, so each bucket and label is paid for once per process.
const DURATION_BUCKETS_S = [1, 5, 15, 30, 60, 120, 300, 900];
const UTILIZATION_BUCKETS = [0.25, 0.5, 0.75, 0.9, 1];

const TOKEN_TYPES = {
  input: "inputTokens",
  output: "outputTokens",
  cache_read: "cacheReadTokens",
  cache_write: "cacheWriteTokens",
} as const;

export type SimpleMeter = Pick<Meter, "createCounter" | "createHistogram">;

export function createInstruments(meter: SimpleMeter) {
  const armed = meter.createCounter("pi.turn_budget.armed", {
    description: "Requests started under a budget",
    unit: "{request}",
  });
  const requests = meter.createCounter("pi.turn_budget.requests", {
    description: "Requests that were released or expired",
    unit: "{request}",
  });
  const duration = meter.createHistogram("pi.turn_budget.duration", {
    description: "Time from arming to release or expiry",
    unit: "s",
    advice: { explicitBucketBoundaries: DURATION_BUCKETS_S },
  });
  const utilization = meter.createHistogram("pi.turn_budget.utilization", {
    description: "Share of the time budget used",
    unit: "1",
    advice: { explicitBucketBoundaries: UTILIZATION_BUCKETS },
  });
  const cost = meter.createCounter("pi.turn_budget.cost", {
    description: "Dollars spent, in the process that spent them",
    unit: "{USD}",
  });
  const tokens = meter.createCounter("pi.turn_budget.tokens", {
    description: "Tokens used, in the process that used them",
    unit: "{token}",
  });
  const time = meter.createCounter("pi.turn_budget.time", {
    description: "Where the time of the requests that ended went",
    unit: "s",
  });
  const refused = meter.createCounter("pi.turn_budget.refused", {
    description: "Requests that never ran",
    unit: "{request}",
  });

  return {
    countArmed(nested: boolean): void {
      armed.add(1, { [NESTED]: nested });
    },
    countRefused({ nested, reason }: Refused): void {
      refused.add(1, { [NESTED]: nested, "pi.turn_budget.limit": reason });
    },
    countSpend(step: Activity): void {
      const { usage } = step;
      if (!usage) return;
      const subject = subjectOf(step);
      if (usage.usd > 0) cost.add(usage.usd, subject);
      for (const [type, key] of Object.entries(TOKEN_TYPES))
        if (usage[key] > 0) tokens.add(usage[key], { ...subject, "pi.turn_budget.token_type": type });
    },
    countEnded(request: RequestSpan, event: TerminalEvent): void {
      const { nested, summary } = request;
      const { elapsedMs, budgetMs } = event;
      const labels = { [NESTED]: nested, [OUTCOME]: outcomeOf(event) };
      requests.add(1, { ...labels, [STOP_REASON]: stopReasonOf(event, summary) ?? "unknown" });
      duration.record(elapsedMs / 1000, labels);
      utilization.record(elapsedMs < budgetMs ? elapsedMs / budgetMs : 1, labels);

      const shares: Share[] = summary
        ? request.time.finish(summary.split, elapsedMs)
        : [{ kind: "other", ms: elapsedMs }];
      for (const { kind, name, ms } of shares) {
        const subject = name && kind !== "other" ? subjectOf({ kind, name }) : {};
        if (ms > 0) time.add(ms / 1000, { [NESTED]: nested, "pi.turn_budget.kind": kind, ...subject });
      }
    },
  };
}
