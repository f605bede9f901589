import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { readConfig } from "../../exporters/otel/config.ts";
import { startPipeline } from "../../exporters/otel/pipeline.ts";
import { answering } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";
import { requestEvents } from "../support/events.ts";
import { scratchDir } from "../support/scratch.ts";

/** With no rounds in the background, so that a test sees only its own flushes. */
export const TRACES_ONLY = { OTEL_METRICS_EXPORTER: "none", OTEL_BSP_SCHEDULE_DELAY: "600000" };

export const KEPT = "0 sent, 1 waiting, 0 dropped";
export const DROPPED = "0 sent, 0 waiting, 1 dropped";
export const SENT = "1 sent, 0 waiting, 0 dropped";

/** The exporter as one process has it, with `env` in place of the machine's own settings. */
export function pipelineTo(url, env = {}, dir = scratchDir(), options = {}) {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of Object.keys(process.env)) if (/^TRACE|proxy$/i.test(name)) vi.stubEnv(name, undefined);
  for (const name of Object.keys(env)) if (/proxy$/i.test(name)) vi.stubEnv(name, env[name]);

  const warnings = [];
  const config = readConfig((name) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url, ...env })[name]);
  const pipeline = startPipeline(config, dir, (text) => warnings.push(text), options);
  const record = (elapsedMs = 5) => requestEvents(elapsedMs).forEach(pipeline.onEvent);
  const status = () => pipeline.status(config.targets[0]);
  return {
    dir,
    config,
    pipeline,
    warnings,
    record,
    status,
    flush: (withinMs = 10_000) => pipeline.flush(withinMs),
    /** Records one request and sends it. */
    request(elapsedMs, withinMs = 10_000) {
      record(elapsedMs);
      return pipeline.flush(withinMs);
    },
    counts() {
      const { sent, waiting, dropped } = status();
      return `${sent} sent, ${waiting} waiting, ${dropped} dropped`;
    },
  };
}

/** An answer that leaves the data waiting, with no retry and no blame. */
export const DOWN = answering(404);

/** A collector that is back after an outage, and the outbox that the outage left. */
export async function afterOutage(requests, env = {}) {
  const otlp = await collector({ misbehave: DOWN });
  const earlier = pipelineTo(otlp.url, { ...TRACES_ONLY, ...env });
  for (let count = 0; count < requests; count++) earlier.record();
  await earlier.flush();
  otlp.misbehave = undefined;
  otlp.posts.length = 0;
  const { dir } = earlier;
  return {
    otlp,
    dir,
    files: readdirSync(dir).map((name) => join(dir, name)),
    later: (changes = {}, options = {}) =>
      pipelineTo(otlp.url, { ...TRACES_ONLY, ...env, ...changes }, dir, options),
  };
}
