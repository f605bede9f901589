// Where requests begin and end on Pi before 1.8, which does not say so plainly. This file is frozen:
// it serves 0.73.1 and 0.84.2 as they are, and goes when they do.
import type { AgentSettledEvent, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Ending } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { listen } from "./bus.ts";
import { isQuitting, isTui } from "./cli.ts";
import { REACTION_MS, type WatchRequests } from "./current-pi.ts";
import { type AssistantMessage, lastAnswer } from "./messages.ts";

/** Tells each extension that watches a session's requests of an abort by any one of them. */
const SILENCE_CHANNEL = "turn-budget:silence";

/** How long 0.73.1 must stay quiet after an abort. It resumes by itself 100 ms after a compaction. */
const QUIET_MS = 250;

/** The longest backoff waited out on 0.73.1, which does not say when one is cancelled. */
const LONGEST_BACKOFF_MS = 60_000;

/** The same where a retry is only possible: just above Pi's longest default backoff. */
const POSSIBLE_BACKOFF_MS = 9_000;

/** A compaction this soon after a prompt is the one that Pi makes ahead of it. */
const PROMPT_TO_COMPACTION_MS = 1000;

const ESCAPE_KEYS = ["\x1b", "\x1b[27u", "\x1b[27;1u"];

/** 0.73.1 has no `agent_settled`, and calls itself idle in the middle of a request. */
function reportsSettling(ctx: ExtensionContext): boolean {
  return "scopedModels" in ctx;
}

/** `ctx.abort()` leaves a compaction running. Pi obeys its signal, but keeps the controller. */
function abortCompaction(signal: AbortSignal): void {
  if (signal.aborted) return;
  Object.defineProperty(signal, "aborted", { value: true });
  signal.dispatchEvent(new Event("abort"));
}

/**
 * Whether Pi has taken a failed answer out of the conversation, as it does before it tries again.
 * Later versions note it in the session. Before them, only sizing the context tells: it reads what is left.
 * Unknown between a compaction and the next good answer, when Pi sizes nothing.
 */
function isWithdrawn(ctx: ExtensionContext, answer: AssistantMessage): boolean | undefined {
  if (attempt(() => ctx.sessionManager.getLeafEntry()?.type) === "context_edit") return true;
  const { content } = answer;
  let read = false;
  Object.defineProperty(answer, "content", {
    get() {
      read = true;
      return content;
    },
  });
  const usage = attempt(() => ctx.getContextUsage());
  Object.defineProperty(answer, "content", { value: content, writable: true });
  return usage?.tokens === null ? undefined : usage !== undefined && !read;
}

/** The time between two runs of one request, or after its last. */
interface Pause {
  ctx: ExtensionContext;
  since: number;
  failed?: AssistantMessage;
  compaction?: AbortSignal;
  /** By one of this package's extensions. */
  aborted?: boolean;
}

/** No Pi reports Escape in a backoff as an abort. What shows is a retry prepared, waited for, and not made. */
function wasCancelled({ ctx, since, failed, compaction, aborted }: Pause): boolean {
  if (aborted) return true;
  if (compaction) return compaction.aborted;
  return failed !== undefined && performance.now() - since > REACTION_MS && isWithdrawn(ctx, failed) === true;
}

interface Settling {
  /** Call after an abort: 0.73.1 cancels a backoff or a compaction without any event. */
  expectSilence(): void;
  /** When a compaction is aborted, the 0.73.1 TUI submits what was typed during it as a new prompt. */
  isReplayingQueue(): boolean;
}

/**
 * Calls `settled` when Pi will do no more for the current request: on `agent_settled`, or on
 * 0.73.1 when that can be inferred. `cancelled` tells of an abort that no answer shows.
 */
function watchSettling(
  pi: ExtensionAPI,
  isStopped: () => boolean,
  settled: (ctx: ExtensionContext, cancelled: boolean) => void,
): Settling {
  let pause: Pause | undefined;
  let timer: NodeJS.Timeout | undefined;
  let unwatchEscape: (() => void) | undefined;

  function resume(): void {
    clearTimeout(timer);
    unwatchEscape?.();
    pause = unwatchEscape = undefined;
  }

  function settle(ctx: ExtensionContext, cancelled: boolean): void {
    resume();
    settled(ctx, cancelled);
  }

  function after(ms: number, action: () => void): void {
    clearTimeout(timer);
    timer = setTimeout(action, ms).unref();
  }

  function awaitRetry(ctx: ExtensionContext, failed: AssistantMessage): void {
    const withdrawn = isWithdrawn(ctx, failed);
    if (withdrawn === false) {
      settle(ctx, false);
      return;
    }
    after(withdrawn ? LONGEST_BACKOFF_MS : POSSIBLE_BACKOFF_MS, () => settle(ctx, withdrawn === true));
    unwatchEscape = ctx.ui.onTerminalInput((key) => {
      if (ESCAPE_KEYS.includes(key)) after(0, () => settle(ctx, true));
      return undefined;
    });
  }

  function expectSilence(): void {
    attempt(() => pause && pi.events.emit(SILENCE_CHANNEL, pause.ctx.sessionManager));
  }

  listen(pi, SILENCE_CHANNEL, (session) => {
    if (!pause || attempt(() => pause?.ctx.sessionManager) !== session) return;
    const { ctx } = pause;
    pause.aborted = true;
    if (!reportsSettling(ctx)) after(QUIET_MS, () => settle(ctx, true));
  });

  pi.on("before_agent_start", resume);
  pi.on("agent_start", resume);
  pi.on("session_shutdown", resume);

  pi.on("agent_end", (event, ctx) => {
    const answer = lastAnswer(event);
    const failed = answer?.stopReason === "error" ? answer : undefined;
    pause = { ctx, since: performance.now(), failed };
    if (reportsSettling(ctx)) return;
    if (isStopped()) expectSilence();
    else if (failed) after(0, () => awaitRetry(ctx, failed));
    else settle(ctx, false);
  });

  pi.on("session_before_compact", ({ signal }, ctx) => {
    if (!pause) return;
    pause.compaction = signal;
    if (reportsSettling(ctx) || isStopped()) return;
    clearTimeout(timer);
    signal.addEventListener("abort", () => !isStopped() && after(0, () => settle(ctx, true)));
  });

  pi.on("session_compact", (_event, ctx) => {
    if (pause && !reportsSettling(ctx)) after(QUIET_MS, () => settle(ctx, false));
  });

  pi.on("agent_settled", (event: Partial<AgentSettledEvent>, ctx) => {
    settle(ctx, event.aborted === true || (pause !== undefined && wasCancelled(pause)));
  });

  return {
    expectSilence,
    isReplayingQueue: () =>
      Boolean(pause?.aborted && pause.compaction && !reportsSettling(pause.ctx) && isTui(pause.ctx)),
  };
}

interface OpenRequest {
  phase: "compacting" | "preparing" | "running" | "paused";
  ending?: Ending;
  signal?: AbortSignal;
  compaction?: AbortSignal;
}

export const watchOldPi: WatchRequests = (pi, listener) => {
  let request: OpenRequest | undefined;
  let ownerPrompted = false;
  let promptedAt = Number.NEGATIVE_INFINITY;
  let leavingSession = false;
  let closed = false;

  function start(ctx: ExtensionContext, byOwner: boolean, phase: OpenRequest["phase"] = "preparing"): void {
    if (request || closed) return;
    request = { phase };
    ownerPrompted = leavingSession = false;
    promptedAt = Number.NEGATIVE_INFINITY;
    listener.start(ctx, byOwner);
  }

  function settle(ending = request?.ending ?? "completed"): void {
    if (!request) return;
    request = undefined;
    // Newer Pi aborts the run before it announces the shutdown.
    listener.settle(ending === "aborted" && leavingSession ? "shutdown" : ending);
  }

  function close(ending: Ending = "shutdown"): void {
    closed = true;
    settle(ending);
  }

  function markRunning(ctx: ExtensionContext): void {
    start(ctx, false);
    if (request) request.phase = "running";
  }

  const isStarting = () => request?.phase === "compacting" || request?.phase === "preparing";

  /** A second prompt can pass through the hooks while the first starts or runs. */
  function isUnderWay(ctx: ExtensionContext): boolean {
    const starting = isStarting() && !request?.signal && !listener.isStopped();
    return request !== undefined && (starting || ctx.signal !== undefined);
  }

  pi.on("input", ({ source }, ctx) => {
    if (!ctx.isIdle() || isUnderWay(ctx) || settling.isReplayingQueue()) return;
    ownerPrompted = source !== "extension";
    promptedAt = performance.now();
    if (ownerPrompted || (request?.phase === "paused" && reportsSettling(ctx))) settle();
  });

  pi.on("before_agent_start", ({ messageType }, ctx) => {
    if (request?.phase === "compacting") {
      request.phase = "preparing";
      return;
    }
    if (isUnderWay(ctx)) return;
    settle();
    start(ctx, ownerPrompted && messageType !== "custom");
  });

  pi.on("agent_start", (_event, ctx) => markRunning(ctx));

  // 0.73.1 queues `agent_start` behind other extensions' handlers, but never `context`.
  pi.on("context", (_event, ctx) => {
    if (!ctx.signal?.aborted) start(ctx, false);
    if (request) request.signal = ctx.signal;
    leavingSession &&= ctx.signal?.aborted === true;
  });

  pi.on("session_before_compact", ({ reason, signal }, ctx) => {
    if (!request && reason !== "manual" && performance.now() - promptedAt < PROMPT_TO_COMPACTION_MS) {
      start(ctx, ownerPrompted, "compacting");
    }
    if (request) request.compaction = signal;
  });

  pi.on("agent_end", (event) => {
    if (request?.phase !== "running") return;
    const stopReason = request.signal?.aborted ? "aborted" : lastAnswer(event)?.stopReason;
    request.phase = "paused";
    request.ending = stopReason === "aborted" || stopReason === "error" ? stopReason : "completed";
  });

  const settling = watchSettling(pi, listener.isStopped, (ctx, cancelled) => {
    // Another extension's handler may have started the next request before this one was called.
    if (!request?.ending) return;
    leavingSession ||= isQuitting(ctx);
    const nextIsRunning = request.phase === "running";
    settle(cancelled ? "aborted" : request.ending);
    if (nextIsRunning) markRunning(ctx);
  });

  const markLeaving = () => {
    leavingSession = true;
  };
  pi.on("session_before_switch", markLeaving);
  pi.on("session_before_fork", markLeaving);

  pi.on("session_shutdown", (_event, ctx) => {
    if (!request) return close();
    // 0.73.1 can get here before it has told extensions how the request ended.
    const over = !isStarting() && ctx.isIdle() && !leavingSession;
    close(over ? (request.ending ?? "completed") : "shutdown");
    attempt(() => ctx.abort());
  });

  return {
    abort(ctx) {
      attempt(() => ctx.abort());
      if (request?.compaction) abortCompaction(request.compaction);
      settling.expectSilence();
    },
    close: () => close(),
    reopen() {
      closed = false;
    },
    get closed() {
      return closed;
    },
  };
};
