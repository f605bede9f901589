import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { flushTelemetry } from "../../exporters/otel/flush.ts";
import { type LazyPipeline, sharedPipeline } from "../../exporters/otel/lazy-pipeline.ts";
import { ACTIVITY_CHANNEL, type Opening } from "../contract/activity.ts";
import { parseActivityRecord } from "../contract/activity-parser.ts";
import { parseBudgetEvent } from "../contract/event-parser.ts";
import { ARMED, EVENT_TYPES } from "../contract/events.ts";
import type { Tracing } from "../core/observer.ts";
import type { StorageOptions } from "../store/folder.ts";
import { attempt } from "../support/attempt.ts";
import type { NoticeOptions } from "../support/notice.ts";
import { inheritedTrace } from "../support/trace-headers.ts";
import { DRAFT_CHANNEL, listen, ownMessages, type RequestDraft } from "./bus.ts";
import { isPiCli, isSubSession, isTui } from "./cli.ts";
import { registerExportCommand } from "./export-command.ts";
import { propagateToModel } from "./export-propagation.ts";
import { defineExtension } from "./load-once.ts";
import { notify } from "./notices.ts";

export interface ExportExtensionOptions extends StorageOptions, NoticeOptions {
  /** Takes the place of the built-in exporter. */
  hostTracing: Tracing;
  /** Changes what the built-in exporter hears. */
  adapt(tracing: Tracing): Tracing;
  propagateToModel: boolean;
}

/** Serves any other emitter of the v1 events. */
function hearOthers(pi: ExtensionAPI, tracing: () => Tracing | undefined): void {
  let opening: Opening | undefined;

  function hearEvent(message: unknown): void {
    const parsed = parseBudgetEvent(message);
    if (!parsed.ok) return;
    const { event } = parsed;
    if (event.eventType === ARMED) {
      const { requestId, budgetMs } = event;
      const bare = { type: "opening", requestId, name: "pi", nested: false, startedAt: 0, budgetMs } as const;
      tracing()?.onRecord?.({
        ...(opening?.requestId === requestId ? opening : bare),
        callerTrace: inheritedTrace(),
      });
    }
    tracing()?.onEvent?.(event);
  }

  function hearRecord(message: unknown): void {
    const record = parseActivityRecord(message);
    if (record?.type === "opening") opening = record;
    else if (record) tracing()?.onRecord?.(record);
  }

  for (const channel of [...EVENT_TYPES, ACTIVITY_CHANNEL]) {
    const hear = channel === ACTIVITY_CHANNEL ? hearRecord : hearEvent;
    listen(pi, channel, (message) => ownMessages.has(Object(message)) || attempt(() => hear(message)));
  }
}

function setUp(pi: ExtensionAPI, options: Partial<ExportExtensionOptions>): void {
  let shared: LazyPipeline | undefined;
  let sessionId: string | undefined;
  let project: string | undefined;

  function pipeline(): LazyPipeline | undefined {
    if (options.hostTracing) return undefined;
    // The CLI cuts off a slow connection as it exits. A host may not.
    const connectMs = isPiCli() ? Number.POSITIVE_INFINITY : undefined;
    shared ??= sharedPipeline({ agentDir: options.agentDir, project, connectMs, quietAboutFile: true });
    return shared;
  }

  function tracing(): Tracing | undefined {
    const builtIn = pipeline()?.tracing;
    return options.hostTracing ?? (builtIn && (options.adapt?.(builtIn) ?? builtIn));
  }

  function sendNoticesTo(ctx: ExtensionContext | undefined): void {
    pipeline()?.attach(options.onNotice ?? (({ text, level }) => notify(ctx, text, level)));
  }

  function enterSession(_event: unknown, ctx: ExtensionContext): void {
    sessionId = ctx.sessionManager.getSessionId();
    project = ctx.cwd;
    sendNoticesTo(ctx);
  }
  pi.on("session_start", enterSession);
  pi.on("input", enterSession);

  // A host may give many sessions one bus.
  listen(pi, DRAFT_CHANNEL, (data) => {
    const draft = data as RequestDraft;
    if (sessionId === draft.sessionId || (!sessionId && !draft.tracing)) draft.tracing = tracing();
  });
  hearOthers(pi, tracing);
  propagateToModel(
    pi,
    () => sessionId,
    () => ((options.propagateToModel ?? pipeline()?.config.propagateToModel) ? tracing() : undefined),
  );

  pi.on("agent_start", enterSession);
  pi.on("after_provider_response", () => void pipeline()?.load());
  // The request's result names its trace.
  pi.on(
    "message_end",
    async ({ message }) => void (message.role === "assistant" && (await pipeline()?.load())),
  );

  pi.on("session_shutdown", async ({ reason }, ctx) => {
    // A sub-agent's session ends in the middle of another's request, which must not wait.
    if (reason !== "quit" || isSubSession(ctx)) return;
    // The TUI has stopped drawing.
    if (isTui(ctx)) sendNoticesTo(undefined);
    await flushTelemetry();
  });

  registerExportCommand(pi, pipeline);
}

export const extension = defineExtension<ExportExtensionOptions>("otel-export", setUp);

export default extension.installed;
