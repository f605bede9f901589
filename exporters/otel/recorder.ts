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
  let timer: NodeJS.Timeout | undefined;

  const { tracer, emptyBatch } = startSdk(config, (span) => {
    if (!traces) return;
    if (spans.push(span) >= config.spansPerBatch) saveSpans();
    saveSoon();
  });
  const totals = createTotals({
    delta: config.deltaMetrics,
    // Processes that inherit one instance ID would overwrite each other's counts.
    labels:
      "service.instance.id" in config.resource ? { "pi.turn_budget.process": randomUUID().slice(0, 13) } : {},
    onChange: reportSoon,
  });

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

  function reportSoon(): void {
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
    hasUnsaved: () => timer !== undefined,
    /** Saves now, and starts a new batch. */
    save(): void {
      saveSoFar();
      growing = undefined;
    },
  };
}
