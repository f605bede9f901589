import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { ACTIVITY_CHANNEL, type ActivityRecord } from "../contract/activity.ts";
import { DRAFT_CHANNEL, listen, PROMPT_CHANNEL, type Prompt, type RequestDraft } from "../pi/bus.ts";
import { watchRequests } from "../pi/lifecycle.ts";
import { notify } from "../pi/notices.ts";
import { attempt } from "../support/attempt.ts";
import { LONGEST_PREPARATION_MS, watchCommitments } from "./commitments.ts";
import { queuePrompts } from "./prompt-queue.ts";

/** Pi tells an extension nothing of a prompt that fails to start. */
const START_TIMEOUT_MS = 5000;

export interface Job {
  goal: string;
  correlationId: string;
}

/** `displaced`: another request got in first, and the job may be tried again. */
export type Outcome = "ran" | "displaced" | "unstarted";

export interface Runner {
  /** Whether a prompt sent now would be a request of its own, in nobody's way. */
  isFree(ctx: ExtensionContext): boolean;
  /** Call only when free. Calls `done` once. */
  run(ctx: ExtensionContext, job: Job, done: (outcome: Outcome) => void): void;
  /** Stops the job, whether or not its request has started. */
  stop(): void;
  /** Whether a job has started since the owner's last request. */
  isUnattended(): boolean;
}

interface Run extends Job {
  ctx: ExtensionContext;
  /** A prompt is `accepted` once the `input` hook has seen it. */
  phase: "sent" | "accepted" | "running";
  /** Gone once called. A run that is overdue stays known, in case it still starts. */
  done?: (outcome: Outcome) => void;
  stopped?: boolean;
  acceptedAt?: number;
}

/** Runs one goal at a time as a whole request, and tells that request from everyone else's. */
export function createRunner(pi: ExtensionAPI): Runner {
  let run: Run | undefined;
  let startTimer: NodeJS.Timeout | undefined;
  let requestOpen = false;
  /** Outlasts the request after a stop, while the turn budget still drops extensions' prompts. */
  let budgetOpen = false;
  let unattended = false;

  const isStopped = () => run?.phase === "running" && run.stopped === true;

  function report(outcome: Outcome): void {
    clearTimeout(startTimer);
    const done = run?.done;
    if (run) run.done = undefined;
    done?.(outcome);
  }

  function end(outcome: Outcome): void {
    report(outcome);
    run = undefined;
  }

  function abortIfStopped(): void {
    if (run && isStopped()) requests.abort(run.ctx);
  }

  const requests = watchRequests(pi, {
    isStopped,
    start(_ctx, byOwner) {
      requestOpen = true;
      commitments.clear();
      if (byOwner) unattended = false;
      if (run?.phase !== "accepted") return;
      if (byOwner) return end("unstarted");
      clearTimeout(startTimer);
      run.phase = "running";
      unattended = true;
    },
    settle() {
      requestOpen = false;
      commitments.clear();
      if (run?.phase === "running") end("ran");
    },
  });
  const commitments = watchCommitments(pi);
  const prompts = queuePrompts(pi);

  const isBusy = (ctx: ExtensionContext) =>
    requestOpen || budgetOpen || !ctx.isIdle() || commitments.isPreparing() || commitments.isSummarizing();
  const isTaken = (ctx: ExtensionContext) => prompts.length > 0 || isBusy(ctx);

  // Other extensions' handlers may have held the prompt up, so Pi is looked at again.
  pi.on("input", ({ source, text }, ctx) => {
    if (source !== "extension" || !run || run.phase === "running") return undefined;
    const unchanged = text === run.goal;
    if (unchanged && (run.stopped || isTaken(ctx))) {
      end(run.stopped ? "unstarted" : "displaced");
      return { action: "handled" };
    }
    // An earlier extension may have reworded the goal, but an overdue run must be unmistakable.
    if (!unchanged && !run.done) run = undefined;
    else if (!isTaken(ctx)) Object.assign(run, { phase: "accepted", acceptedAt: performance.now() });
    return undefined;
  });

  /** A job that another extension has refused never starts, and Pi does not say so. */
  const isStarting = ({ phase, acceptedAt = 0 }: Run) =>
    phase === "accepted" && performance.now() < acceptedAt + LONGEST_PREPARATION_MS;

  // Pi refuses a prompt that was not meant to join a run, and then finds one. 0.73.1 does not say which it is.
  listen(pi, PROMPT_CHANNEL, (data) => {
    const prompt = data as Prompt;
    const { event, ctx } = prompt;
    const job = run;
    if (!job || prompt.turn || attempt(() => job.ctx.sessionManager) !== ctx.sessionManager) return;
    const isRefused = job.phase === "running" && "streamingBehavior" in event && !event.streamingBehavior;
    if (!isRefused && !isStarting(job)) return;
    notify(ctx, `Loops: your prompt waits for ${job.correlationId}.`);
    prompt.turn = prompts.wait(() => isBusy(ctx) || (run === job && isStarting(job)));
  });

  // One abort does not hold through a retry or a compaction.
  pi.on("context", abortIfStopped);
  pi.on("session_before_compact", () => {
    abortIfStopped();
    return isStopped() ? { cancel: true } : undefined;
  });
  pi.on("session_shutdown", () => clearTimeout(startTimer));

  listen(pi, DRAFT_CHANNEL, (data) => {
    const draft = data as RequestDraft;
    if (run && run.phase !== "sent" && !draft.byOwner) draft.correlationId = run.correlationId;
  });
  listen(pi, ACTIVITY_CHANNEL, (record) => {
    const { type } = record as ActivityRecord;
    if (type === "opening") budgetOpen = true;
    if (type === "settled") budgetOpen = false;
  });

  function awaitStart(): void {
    // A compaction may come ahead of the prompt.
    const expire = () => (commitments.isSummarizing() ? awaitStart() : report("unstarted"));
    startTimer = setTimeout(expire, START_TIMEOUT_MS);
  }

  return {
    // A message that the owner left queued would join the run.
    isFree: (ctx) => !run?.done && !isTaken(ctx) && !ctx.hasPendingMessages(),
    run(ctx, job, done) {
      run = { ...job, ctx, phase: "sent", done };
      awaitStart();
      // Pi runs no command and expands no template in an extension's message.
      pi.sendUserMessage(job.goal);
    },
    stop() {
      if (run) run.stopped = true;
      abortIfStopped();
    },
    isUnattended: () => unattended,
  };
}
