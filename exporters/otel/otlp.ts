// `pi-turn-budget/otlp`: the built-in exporter and its outbox, for any program.
import type { Context } from "@opentelemetry/api";
import { setTracing } from "../../src/kit/place.ts";
import type { StorageOptions } from "../../src/store/folder.ts";
import { type NoticeOptions, writeNotice } from "../../src/support/notice.ts";
import { FLUSH_MS } from "./flush.ts";
import { sharedPipeline } from "./lazy-pipeline.ts";
import { startPipeline } from "./pipeline.ts";
import { underParent } from "./under-parent.ts";

export interface ExportOptions extends StorageOptions, NoticeOptions {
  /** The parent of every request span that has none of its own. */
  parent?: Context;
}

export interface Exporter {
  /** Sends what waits, and never rejects. What misses `withinMs` stays in the outbox. */
  flush(withinMs?: number): Promise<void>;
  /** Requests that start from now on are not exported. */
  stop(): void;
}

/** Exports every request of this process, as the `OTEL_*` variables and the settings file say. Without an endpoint it does nothing. */
export function startExport({ parent, onNotice = writeNotice, ...storage }: ExportOptions = {}): Exporter {
  const pipeline = sharedPipeline(storage);
  pipeline.attach(onNotice);
  pipeline.startWith(startPipeline);
  return {
    flush: (withinMs = FLUSH_MS) => pipeline.flush(withinMs),
    stop: pipeline.tracing ? setTracing(underParent(pipeline.tracing, parent)) : () => {},
  };
}
