// Writes spans and metrics to the outbox as they come, so that a kill or a crash loses little.
import { randomUUID } from "node:crypto";
import { attempt } from "../../src/support/attempt.ts";
import type { ExportConfig } from "./config.ts";
import { startSdk } from "./sdk.ts";
import { createTotals } from "./totals.ts";
import type { StoredSpan } from "./transport/batch.ts";
import type { Outbox } from "./transport/outbox.ts";
import type { Sender } from "./transport/sender.ts";

/** How long data waits in memory. A short request is then saved once, at its end. */
const SAVE_DELAY_MS = 50;

/** A running request's batch is written again with its next steps until it is this large, so that an outage makes few files. */
const SPANS_TO_REWRITE = 64;

/** Under half of Prometheus's default retention. It takes a series that it has forgotten for new, and counts it again. */
const SERIES_LIFE_MS = 7 * 86_400_000;

const ownSeries = () => ({ "pi.turn_budget.process": randomUUID().slice(0, 13) });

export function startRecorder(
  config: ExportConfig,
  outbox: Outbox,
  { traces, metrics }: Sender["routes"],
  onSaved: () => void,
) {
  let spans: StoredSpan[] = [];
  let growing: { id: string; spans: StoredSpan[] } | undefined;
  let metricsChanged = false;
  let lastReport: string | undefined;
  let [countingSince, changedAt] = [Date.now(), Date.now()];
  let openRequests = 0;
  let timer: NodeJS.Timeout | undefined;

  const { tracer, emptyBatch } = startSdk(config, (span) => {
    if (!traces) return;
    if (spans.push(span) >= config.spansPerBatch) saveSpans();
    saveSoon();
  });
  const totals = createTotals({ delta: config.deltaMetrics, onChange: reportSoon });
  // Processes that inherit one instance ID would overwrite each other's counts.
  if ("service.instance.id" in config.resource) totals.restart(ownSeries());

  function saveSpans(): void {
    if (!traces || spans.length === 0) return;
    const room = Math.min(SPANS_TO_REWRITE, config.spansPerBatch) - spans.length;
    const earlier =
      growing && growing.spans.length <= room && outbox.takeBack(growing.id) ? growing : undefined;
    const batch = { ...emptyBatch, spans: [...(earlier?.spans ?? []), ...spans] };
    spans = [];
    growing = { id: outbox.add("traces", traces.account, batch, earlier?.id).id, spans: batch.spans };
    onSaved();
  }

  function saveMetrics(): void {
    const collected = metricsChanged ? totals.collect() : [];
    metricsChanged = false;
    if (!metrics || collected.length === 0) return;
    const { id } = outbox.add("metrics", metrics.account, { ...emptyBatch, metrics: collected }, lastReport);
    if (!config.deltaMetrics) lastReport = id;
    onSaved();
  }

  function saveSoFar(): void {
    clearTimeout(timer);
    timer = undefined;
    attempt(saveSpans);
    attempt(saveMetrics);
  }

  function saveSoon(): void {
    timer ??= setTimeout(saveSoFar, SAVE_DELAY_MS).unref();
  }

  /** A request that is open would look vanished in the old series, so only a long sleep cuts one off. */
  function renewOldSeries(): void {
    if (metricsChanged || Date.now() - (openRequests > 0 ? changedAt : countingSince) < SERIES_LIFE_MS)
      return;
    totals.restart(ownSeries());
    countingSince = Date.now();
    lastReport = undefined;
  }

  function reportSoon(): void {
    renewOldSeries();
    changedAt = Date.now();
    metricsChanged = true;
    saveSoon();
  }

  // A live process keeps reporting, which is how a running request differs from a vanished one.
  setInterval(() => {
    reportSoon();
    onSaved();
  }, config.metricIntervalMs).unref();

  return {
    tracer,
    meter: metrics && totals,
    emptyBatch,
    countOpen(change: 1 | -1): void {
      openRequests += change;
    },
    hasUnsaved: () => timer !== undefined,
    /** Saves now, and starts a new batch. */
    save(): void {
      saveSoFar();
      growing = undefined;
    },
  };
}
