import { join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { attempt } from "../../src/pi/attempt.ts";
import { inheritedEnv } from "../../src/pi/child-env.ts";
import { notify } from "../../src/pi/notices.ts";
import { type StorageOptions, storageDir } from "../../src/pi/storage.ts";
import { processWide } from "../../src/support/process-wide.ts";
import { type ExportConfig, readConfig } from "./config.ts";
import { FLUSH_MS, onFlush } from "./flush.ts";
import type { Pipeline } from "./pipeline.ts";
import type { SinkSource } from "./sink.ts";

export interface LazyPipeline extends SinkSource {
  config: ExportConfig;
  load(): Promise<Pipeline | undefined> | undefined;
  /** Failures go to this session's UI from now on, or to stderr. Says what is wrong with the settings, once. */
  attach(ctx: ExtensionContext | undefined): void;
}

const pipelines = processWide("pipelines", () => new Map<string, LazyPipeline>());

/** Sessions share a pipeline, so that the process has one instance ID and one set of counters. */
export function sharedPipeline(options: StorageOptions): LazyPipeline {
  const config = readConfig(inheritedEnv);
  const dir = join(storageDir(options), "outbox");
  const key = JSON.stringify([dir, config]);
  const pipeline = pipelines.get(key) ?? createLazyPipeline(config, dir);
  pipelines.set(key, pipeline);
  return pipeline;
}

function createLazyPipeline(config: ExportConfig, dir: string): LazyPipeline {
  const enabled = config.targets.length > 0;
  const announced = new Set<string>();
  let waiting: ((pipeline: Pipeline) => void)[] | undefined = enabled ? [] : undefined;
  let loading: Promise<Pipeline | undefined> | undefined;
  let pipeline: Pipeline | undefined;
  let unflushed = false;
  let ctx: ExtensionContext | undefined;

  function warn(kind: string, text: string): void {
    if (announced.has(kind)) return;
    announced.add(kind);
    notify(ctx, `Budget export: ${text}`, "warning");
  }

  async function start(): Promise<Pipeline | undefined> {
    try {
      const started = (await import("./pipeline.ts")).startPipeline(config, dir, warn);
      for (const task of waiting ?? []) attempt(() => task(started));
      pipeline = started;
      // An SDK host announces no shutdown, and nothing else here keeps its process alive.
      process.on("beforeExit", () => unflushed && started.isBusy() && void flush(FLUSH_MS));
    } catch (error) {
      warn("load", `The exporter did not start, so nothing is sent: ${error}`);
    }
    waiting = undefined;
    return pipeline;
  }

  function load() {
    if (enabled) loading ??= start();
    return loading;
  }

  async function flush(withinMs: number): Promise<void> {
    const loaded = unflushed ? load() : loading;
    unflushed = false;
    await (await loaded)?.flush(withinMs);
  }
  onFlush(flush);

  return {
    config,
    load,
    use(task) {
      unflushed = enabled;
      if (waiting) waiting.push(task);
      else attempt(() => pipeline && task(pipeline));
    },
    attach(newest) {
      ctx = newest;
      for (const problem of config.problems) warn(problem, problem);
    },
  };
}
