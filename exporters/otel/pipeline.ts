// The root of the lazily loaded chunk: events in, files in the outbox, POSTs out.
import { randomBytes } from "node:crypto";
import { millisToHrTime } from "@opentelemetry/core";
import type { ExportConfig, Target } from "./config.ts";
import { createMapping, type Mapping } from "./mapping/mapping.ts";
import { startSdk } from "./sdk.ts";
import type { StoredSpan } from "./transport/batch.ts";
import { createCourier, SPANS_PER_POST } from "./transport/courier.ts";
import { type Entry, meantFor, openOutbox } from "./transport/outbox.ts";
import { post } from "./transport/post.ts";
import { createSchedule } from "./transport/schedule.ts";

/** How long the count of `armed` waits in memory. A short request is then saved once, at its end. */
const SAVE_DELAY_MS = 50;
const PROBE_MS = 5000;

export interface Pipeline extends Mapping {
  flush(withinMs: number): Promise<void>;
  isBusy(): boolean;
  status(target: Target): string[];
  /** Sends one span, or no metrics, past the outbox. */
  probe(target: Target): Promise<string>;
}

export function startPipeline(
  config: ExportConfig,
  dir: string,
  warn: (kind: string, text: string) => void,
): Pipeline {
  const [traces, metrics] = ["traces", "metrics"].map((name) =>
    config.targets.find(({ signal }) => signal === name),
  );
  const outbox = openOutbox(dir, (error) => {
    const { code } = error as NodeJS.ErrnoException;
    warn("disk", `The outbox cannot be written (${code}), so unsent data will not outlast this process.`);
  });
  const courier = createCourier(outbox, config.targets, warn);
  const schedule = createSchedule(courier);

  let spans: StoredSpan[] = [];
  let metricsChanged = false;
  let lastMetrics: Entry | undefined;
  let savingMetrics = Promise.resolve();
  let saveTimer: NodeJS.Timeout | undefined;

  const sdk = startSdk((span) => {
    if (traces) spans.push(span);
    if (spans.length >= SPANS_PER_POST) saveSpans();
  });
  const mapping = createMapping({
    tracer: sdk.tracer,
    meter: metrics && sdk.meter,
    exportsSpans: traces !== undefined,
    onOpen() {
      metricsChanged = true;
      saveTimer ??= setTimeout(save, SAVE_DELAY_MS).unref();
      schedule.soon();
    },
    onClose() {
      metricsChanged = true;
      void save();
    },
    // Children that outlived the terminal event have all ended by now.
    onSettled: saveSpans,
  });

  function saveSpans(): void {
    if (!traces || spans.length === 0) return;
    outbox.add(traces, { ...sdk.emptyBatch, spans });
    spans = [];
    schedule.soon();
  }

  async function saveMetrics(): Promise<void> {
    if (!metrics || !metricsChanged) return;
    metricsChanged = false;
    const collected = await sdk.collectMetrics();
    if (collected.metrics.length === 0) return;
    const outdated = collected.cumulative && lastMetrics;
    lastMetrics = outbox.add(metrics, { ...sdk.emptyBatch, metrics: collected.metrics });
    if (outdated) outbox.remove(outdated);
    schedule.soon();
  }

  function save(): Promise<void> {
    clearTimeout(saveTimer);
    saveTimer = undefined;
    saveSpans();
    savingMetrics = savingMetrics.then(saveMetrics).catch(() => {});
    return savingMetrics;
  }

  // A live process keeps reporting, which is how a running request differs from a vanished one.
  setInterval(() => {
    metricsChanged = true;
    void save();
    schedule.soon();
  }, config.metricIntervalMs).unref();

  return {
    ...mapping,

    async flush(withinMs) {
      await save();
      await schedule.flush(withinMs);
    },
    isBusy: schedule.isBusy,

    status(target) {
      const { sent, dropped, last } = courier.tallies[target.signal];
      const waiting = meantFor(target, outbox.list()).reduce((sum, { count }) => sum + count, 0);
      return [
        `${target.signal === "traces" ? "Spans" : "Reports"}: ${sent} sent, ${waiting} waiting, ${dropped} dropped`,
        `Last result: ${last?.explanation ?? "nothing sent yet"}`,
      ];
    },

    async probe(target) {
      const cutoff = new AbortController();
      const timer = setTimeout(() => cutoff.abort(), PROBE_MS);
      const { explanation } = await post(
        target,
        [{ ...sdk.emptyBatch, spans: [probeSpan()] }],
        cutoff.signal,
      );
      clearTimeout(timer);
      return explanation;
    },
  };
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
