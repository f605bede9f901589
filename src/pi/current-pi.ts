import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Ending } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { isQuitting } from "./cli.ts";
import { lastAnswer } from "./messages.ts";

export interface RequestListener {
  /** `byOwner` is false for a run that an extension started. */
  start(ctx: ExtensionContext, byOwner: boolean): void;
  /** Called once for each `start`, and before the next. */
  settle(ending: Ending): void;
  /** Whether the listener has aborted the request. Whatever then tries to continue it is part of it. */
  isStopped(): boolean;
}

export interface RequestWatch {
  /** Aborts all that Pi is doing for the request. */
  abort(ctx: ExtensionContext): void;
  /** Aborts the run but keeps the request open, for the run that `resume` then starts. Not on old Pi. */
  interrupt?(ctx: ExtensionContext, resume: () => void): void;
  /** Settles the open request as `shutdown`, and starts no other. */
  close(): void;
  /** The session has outlived what it was closed for. */
  reopen(): void;
  readonly closed: boolean;
}

export type WatchRequests = (pi: ExtensionAPI, listener: RequestListener) => RequestWatch;

/** A request that settles sooner than this after a failure was given up by Pi, not by a person. */
export const REACTION_MS = 100;

/** A request runs from `before_agent_start`, or a compaction ahead of that, to `agent_settled`. */
export const watchCurrentPi: WatchRequests = (pi, listener) => {
  let request: { failedAt?: number; compaction?: AbortSignal; leaving?: boolean } | undefined;
  let ownerPrompted = false;
  let closed = false;
  let resume: (() => void) | undefined;

  function start(ctx: ExtensionContext, byOwner: boolean): void {
    if (request || closed) return;
    request = {};
    ownerPrompted = false;
    listener.start(ctx, byOwner);
  }

  function settle(ending: Ending): void {
    if (!request) return;
    request = resume = undefined;
    listener.settle(ending);
  }

  function close(): void {
    closed = true;
    settle("shutdown");
  }

  /** Escape in a compaction or a backoff is no abort to Pi. What shows of the latter is a retry prepared and not made. */
  function wasCancelled(ctx: ExtensionContext): boolean {
    if (request?.compaction) return request.compaction.aborted;
    const waitedMs = performance.now() - (request?.failedAt ?? Number.POSITIVE_INFINITY);
    return waitedMs > REACTION_MS && ctx.sessionManager.getLeafEntry()?.type === "context_edit";
  }

  pi.on("input", ({ source }, ctx) => {
    if (!ctx.isIdle()) return;
    // One that is still open failed before its run began.
    settle("error");
    ownerPrompted = source !== "extension";
  });

  pi.on("session_before_compact", ({ reason, signal }, ctx) => {
    if (reason !== "manual") start(ctx, ownerPrompted);
    if (request) request.compaction = signal;
  });

  pi.on("before_agent_start", ({ messageType }, ctx) => start(ctx, ownerPrompted && messageType === "user"));

  pi.on("agent_start", (_event, ctx) => start(ctx, false));

  pi.on("agent_end", (event, ctx) => {
    if (!request) return;
    const failedAt = lastAnswer(event)?.stopReason === "error" ? performance.now() : undefined;
    request = { failedAt, leaving: request.leaving && ctx.signal?.aborted };
  });

  pi.on("agent_settled", ({ aborted }, ctx) => {
    const goOn = !request?.leaving && !listener.isStopped() && resume;
    resume = undefined;
    if (goOn) return goOn();
    // Pi aborts the run before it announces a shutdown.
    if (aborted || wasCancelled(ctx)) settle(request?.leaving || isQuitting(ctx) ? "shutdown" : "aborted");
    else settle(request?.failedAt ? "error" : "completed");
  });

  function markLeaving(): void {
    if (request) request.leaving = true;
  }
  pi.on("session_before_switch", markLeaving);
  pi.on("session_before_fork", markLeaving);

  pi.on("session_shutdown", (_event, ctx) => {
    const wasOpen = request !== undefined;
    close();
    if (wasOpen) attempt(() => ctx.abort());
  });

  return {
    abort: (ctx) => attempt(() => ctx.abort()),
    interrupt(ctx, next) {
      resume = next;
      ctx.abort();
    },
    close,
    reopen() {
      closed = false;
    },
    get closed() {
      return closed;
    },
  };
};
