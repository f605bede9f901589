import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { flushTelemetry } from "../../exporters/otel/flush.ts";
import { type LazyPipeline, sharedPipeline } from "../../exporters/otel/lazy-pipeline.ts";
import type { SinkSource } from "../../exporters/otel/sink.ts";
import { ACTIVITY_CHANNEL } from "../contract/activity.ts";
import { ARMED, type ArmedEvent, EVENT_TYPES } from "../contract/events.ts";
import { isSubSession } from "./cli.ts";
import { registerExportCommand } from "./export-command.ts";
import { defineExtension } from "./load-once.ts";
import type { StorageOptions } from "./storage.ts";
import { isTui, listen } from "./versions.ts";

/** The SDK loads once the model has its request, so as not to delay that; after this long at the latest. */
const LOAD_BY_MS = 250;

/** Ahead of the deadline too, so that a kill right after expiry finds the span on disk. */
const loadDelayMs = (armed: Partial<ArmedEvent> | undefined) =>
  Math.min(LOAD_BY_MS, Number(armed?.budgetMs) / 2 || 0);

interface Options extends StorageOptions {
  hostSink: SinkSource;
}

function setUp(pi: ExtensionAPI, options: Partial<Options>): void {
  let shared: LazyPipeline | undefined;

  function pipeline(): LazyPipeline {
    shared ??= sharedPipeline(options);
    return shared;
  }
  const ownPipeline = () => (options.hostSink ? undefined : pipeline());
  const sink = () => options.hostSink ?? pipeline();

  for (const type of EVENT_TYPES) {
    listen(pi, type, (event) => {
      sink().use((loaded) => loaded.handleEvent(event));
      if (type === ARMED)
        setTimeout(sink().load, loadDelayMs(event as Partial<ArmedEvent> | undefined)).unref();
      else void sink().load();
    });
  }
  listen(pi, ACTIVITY_CHANNEL, (record) => sink().use((loaded) => loaded.handleActivity(record)));

  const attach = (_event: unknown, ctx: ExtensionContext) => ownPipeline()?.attach(ctx);
  pi.on("session_start", attach);
  pi.on("agent_start", attach);
  pi.on("after_provider_response", () => void sink().load());
  // A process that the tool starts needs the request's span ID.
  pi.on("tool_call", async () => void (await sink().load()));

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    // A sub-agent's session ends in the middle of another's request, which must not wait.
    if (reason !== "quit" || isSubSession(ctx)) return;
    // The TUI has stopped drawing.
    if (isTui(ctx)) ownPipeline()?.attach(undefined);
    await flushTelemetry();
  });

  registerExportCommand(pi, ownPipeline);
}

export const extension = defineExtension<Options>("otel-export", setUp);

export default extension.installed;
