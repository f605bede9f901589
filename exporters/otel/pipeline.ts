// The root of the lazily loaded chunk: records in, files in the outbox, uploads out.
import { attempt, debug } from "../../src/support/attempt.ts";
import type { ExportConfig } from "./config.ts";
import { FLUSH_MS } from "./flush.ts";
import { type JobSpan, type JobSpanOptions, startJobSpan } from "./job-span.ts";
import { createMapping, type Mapping } from "./mapping/mapping.ts";
import { type Probe, probe } from "./probe.ts";
import { startSdk } from "./sdk.ts";
import type { Target } from "./target.ts";
import type { StoredSpan } from "./transport/batch.ts";
import type { Route, Warn } from "./transport/delivery.ts";
import { openOutbox } from "./transport/outbox.ts";
import { createSchedule } from "./transport/schedule.ts";
import { createSender, type Waiting } from "./transport/sender.ts";

/** How long the count of `armed` waits in memory. A short request is then saved once, at its end. */
const SAVE_DELAY_MS = 50;

export interface PipelineOptions {
  /** The project's folder, by default the working one. Only a salted hash of it is stored. */
  project?: string;
  /** How long a connection may take to open in the background, which is how long it can delay an exit. */
  connectMs?: number;
}

/** Spans, or reports of metrics. `sent` and `dropped` are this process's, the rest the whole outbox's. */
export interface Status extends Waiting {
  sent: number;
  dropped: number;
  lastResult?: string;
}

export interface Pipeline extends Mapping {
  /** Sends this process's data, and as much of the backlog as costs little time. Never rejects. */
  flush(withinMs: number): Promise<void>;
  /** Sends all that these settings may, or with `anyAccount` all there is. Says what is left of both signals. */
  drain(withinMs: number, options?: { anyAccount?: boolean }): Promise<Waiting>;
  isBusy(): boolean;
  status(target: Target): Status;
  /** Sends one span, or no metrics, past the outbox. */
  probe(target: Target): Promise<Probe>;
  /** Opens a span that is no request, such as that of a whole job. */
  startSpan(name: string, options?: JobSpanOptions): JobSpan;
}

/** `notify` hears of each kind of failure once. */
export function startPipeline(
  config: ExportConfig,
  dir: string,
  notify: Warn,
  { project = attempt(process.cwd) ?? "", connectMs = FLUSH_MS }: PipelineOptions = {},
): Pipeline {
  const announced = new Set<string>();
  function warn(kind: string, text: string): void {
    if (!announced.has(kind)) attempt(() => notify(kind, text));
    announced.add(kind);
  }

  const outbox = openOutbox(dir, (error) => {
    const { code } = error as NodeJS.ErrnoException;
    warn("disk", `The outbox cannot be written (${code}), so unsent data will not outlast this process.`);
  });
  const sender = createSender(outbox, config, project, warn);
  const schedule = createSchedule(sender.round, { gatherMs: config.gatherMs, connectMs });
  const { traces, metrics } = sender.routes;

  let spans: StoredSpan[] = [];
  let metricsChanged = false;
  let savingMetrics = Promise.resolve();
  let saveTimer: NodeJS.Timeout | undefined;

  const sdk = startSdk(config, (span) => {
    if (traces) spans.push(span);
    if (spans.length >= config.spansPerBatch) saveSpans();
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
    outbox.add("traces", traces.account, { ...sdk.emptyBatch, spans });
    spans = [];
    schedule.soon();
  }

  async function saveMetrics(): Promise<void> {
    if (!metrics || !metricsChanged) return;
    metricsChanged = false;
    const collected = await sdk.collectMetrics();
    if (collected.length === 0) return;
    outbox.add("metrics", metrics.account, { ...sdk.emptyBatch, metrics: collected }, !config.deltaMetrics);
    schedule.soon();
  }

  function save(): Promise<void> {
    clearTimeout(saveTimer);
    saveTimer = undefined;
    saveSpans();
    savingMetrics = savingMetrics.then(saveMetrics).catch((error) => debug("%o", error));
    return savingMetrics;
  }

  // A live process keeps reporting, which is how a running request differs from a vanished one.
  setInterval(() => {
    metricsChanged = true;
    void save();
    schedule.soon();
  }, config.metricIntervalMs).unref();

  function status({ signal }: Target): Status {
    const route = sender.routes[signal] as Route;
    return {
      sent: route.sent,
      dropped: route.dropped,
      ...sender.count(route),
      lastResult: route.last?.explanation,
    };
  }

  return {
    ...mapping,

    async flush(withinMs) {
      await save();
      await schedule.flush(withinMs);
    },
    async drain(withinMs, options) {
      await save();
      await schedule.flush(withinMs, { ...options, insist: true });
      const left = config.targets.map(status);
      const total = (key: keyof Waiting) => left.reduce((sum, counts) => sum + counts[key], 0);
      return { waiting: total("waiting"), stranded: total("stranded") };
    },
    isBusy: schedule.isBusy,
    status,
    probe: (target) => probe(target, sdk.emptyBatch),
    startSpan: (name, options) => startJobSpan(sdk.tracer, name, options, saveSpans),
  };
}
