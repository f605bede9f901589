import { join } from "node:path";
import type { Tracing } from "../../src/core/observer.ts";
import { storageDir } from "../../src/store/folder.ts";
import { atProcess } from "../../src/support/at-process.ts";
import { attempt } from "../../src/support/attempt.ts";
import type { Notice } from "../../src/support/notice.ts";
import { processWide } from "../../src/support/process-wide.ts";
import type { ExportConfig } from "./config.ts";
import { FLUSH_MS, onFlush } from "./flush.ts";
import { type ConfigOptions, loadConfig } from "./load-config.ts";
import type { Pipeline, PipelineOptions, startPipeline } from "./pipeline.ts";

/** The SDK loads once the model has its request, so as not to delay that; after this long at the latest. */
const LOAD_BY_MS = 250;

export interface LazyPipeline {
  config: ExportConfig;
  /** Absent when nothing is exported. What it hears before the SDK has loaded waits in memory. */
  tracing?: Tracing;
  /** Never rejects. */
  load(): Promise<Pipeline | undefined> | undefined;
  /** Starts now, for a caller that has loaded the SDK itself. */
  startWith(start: typeof startPipeline): void;
  flush(withinMs: number): Promise<void>;
  /** Failures go to `onNotice` from now on. Says what is wrong with the settings, once. */
  attach(onNotice: (notice: Notice) => void): void;
}

const pipelines = processWide("pipelines", () => new Map<string, LazyPipeline>());

/** Sessions share a pipeline, so that the process has one instance ID and one set of counters. */
export function sharedPipeline(options: ConfigOptions & PipelineOptions): LazyPipeline {
  const config = loadConfig(options);
  const dir = join(storageDir(options), "outbox");
  const key = JSON.stringify([dir, config]);
  const pipeline = pipelines.get(key) ?? createLazyPipeline(config, dir, options);
  pipelines.set(key, pipeline);
  return pipeline;
}

function createLazyPipeline(config: ExportConfig, dir: string, options: PipelineOptions): LazyPipeline {
  const enabled = config.targets.length > 0;
  const untold = [...config.problems];
  let waiting: ((pipeline: Pipeline) => void)[] | undefined = [];
  let loading: Promise<Pipeline | undefined> | undefined;
  let pipeline: Pipeline | undefined;
  let unflushed = false;
  let onNotice: ((notice: Notice) => void) | undefined;

  function warn(text: string): void {
    attempt(() => onNotice?.({ text: `Budget export: ${text}`, level: "warning" }));
  }

  function giveUp(error: unknown): undefined {
    warn(`The exporter did not start, so nothing is sent: ${error}`);
    waiting = undefined;
  }

  function startWith(start: typeof startPipeline): Pipeline | undefined {
    if (!enabled || !waiting) return pipeline;
    try {
      const started = start(config, dir, warn, options);
      for (const task of waiting) attempt(() => task(started));
      pipeline = started;
      waiting = undefined;
      loading = Promise.resolve(started);
      // An SDK host announces no shutdown, and nothing else here keeps its process alive.
      atProcess("beforeExit", () => unflushed && started.isBusy() && void flush(FLUSH_MS));
      atProcess("exit", started.save);
      return started;
    } catch (error) {
      return giveUp(error);
    }
  }

  function load() {
    if (enabled)
      loading ??= import("./pipeline.ts").then(({ startPipeline }) => startWith(startPipeline), giveUp);
    return loading;
  }

  async function flush(withinMs: number): Promise<void> {
    if (!(await (unflushed ? load() : loading))) return;
    // Old Pi's `prompt()` resolves before its extensions have heard that the request ended.
    await new Promise(setImmediate);
    unflushed = false;
    await pipeline?.flush(withinMs);
  }
  onFlush(flush);

  function use(task: (pipeline: Pipeline) => void): void {
    unflushed = true;
    if (pipeline) task(pipeline);
    else waiting?.push(task);
  }

  const tracing: Tracing = {
    onRecord(record) {
      use((loaded) => loaded.onRecord(record));
      if (record.type === "refused") void load();
    },
    onEvent(event) {
      use((loaded) => loaded.onEvent(event));
      if (loading) return;
      // Ahead of the deadline too, so that a kill right after expiry finds the span on disk.
      if ("startedAt" in event) setTimeout(load, Math.min(LOAD_BY_MS, event.budgetMs / 2)).unref();
      else void load();
    },
    traceOf: (requestId, stepId) => pipeline?.traceOf(requestId, stepId),
    enter: (requestId, stepId, work) => (pipeline ? pipeline.enter(requestId, stepId, work) : work()),
    ready: load,
  };

  return {
    config,
    tracing: enabled ? tracing : undefined,
    load,
    startWith,
    flush,
    attach(listener) {
      onNotice = listener;
      untold.splice(0).forEach(warn);
    },
  };
}
