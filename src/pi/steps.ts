// What Pi does for one request, as that request's steps. The request hears only names, times and counts.
import type {
  ExtensionContext,
  SessionBeforeCompactEvent,
  ToolExecutionEndEvent,
} from "@earendil-works/pi-coding-agent";
import type { Ending } from "../contract/activity.ts";
import { isFree, noUsage, usageBeyond } from "../core/limits.ts";
import type { Request, Step, StepResult } from "../core/request.ts";
import type { Stop } from "../core/scope.ts";
import { attempt } from "../support/attempt.ts";
import { isDisposed } from "./cli.ts";
import {
  type AssistantMessage,
  failureOf,
  modelKey,
  modelName,
  textOf,
  toUsage,
  usageOf,
  walkBack,
} from "./messages.ts";
import { newUsageOf } from "./model-registry.ts";
import { checkMeasured, foreseeNoCost } from "./pricing.ts";

/** Pi's own tools, which cost nothing. */
const FREE_TOOLS = ["bash", "powershell", "read", "edit", "write", "grep", "find", "ls"];

interface ModelCall {
  step: Step;
  signal?: AbortSignal;
  /** So far, or whole once `ended`. */
  answer?: AssistantMessage;
  ended?: boolean;
  firstChunkMs?: number;
}

export class Steps {
  readonly request: Request;
  /** The answer to the newest model call, as far as it has come. */
  answer?: AssistantMessage;
  /** Whether a tool has run to its end. */
  ranTool = false;
  /** The limit that has refused a side call, which is then the cause if the request fails. */
  refusal?: Stop;
  /** The tools that extensions are still deciding on. */
  readonly undecided = new Set<Step>();

  readonly #ctx: ExtensionContext;
  /** A queue, as 0.73.1 can start a call before it reports the end of the last. */
  readonly #modelCalls: ModelCall[] = [];
  readonly #tools = new Map<string, Step>();
  #earlierText = "";
  #backoff?: Step;
  #compaction?: Step;
  #seenEntryId: string | null;

  constructor(request: Request, ctx: ExtensionContext) {
    this.request = request;
    this.#ctx = ctx;
    this.#seenEntryId = ctx.sessionManager.getLeafId();
  }

  /** The last thing that the model has said in this request. It goes to the user and the model, never into a record. */
  get textSoFar(): string {
    return textOf(this.answer) || this.#earlierText;
  }

  /** Whether the model has ended its turn, so that only a follow-up would make another call. */
  get hasAnswered(): boolean {
    return this.answer?.stopReason === "stop";
  }

  get isAskingModel(): boolean {
    return this.#modelCalls.some(({ ended }) => !ended);
  }

  get isBackingOff(): boolean {
    return this.#backoff !== undefined;
  }

  /** Pi decides on all calls of a batch before it runs any. */
  get runningTools(): Step[] {
    const deciding = [...this.undecided].some(({ parentStepId }) => parentStepId === undefined);
    return deciding ? [] : [...this.#tools.values()].filter((step) => !this.undecided.has(step));
  }

  toolOf(callId: string): Step | undefined {
    return this.#tools.get(callId);
  }

  /** The tool that whatever starts now comes from, where only one can be. */
  soleTool(): Step | undefined {
    // Tools nest a few deep at most, so more than that many have several innermost ones.
    if (this.#tools.size > 8) return undefined;
    const tools = [...this.#tools.values()];
    const innermost = tools.filter(
      ({ stepId }) => !tools.some(({ parentStepId }) => parentStepId === stepId),
    );
    return innermost.length === 1 ? innermost[0] : undefined;
  }

  /** The steps that may have made a side call just now, and may report its cost at their end. */
  possibleCallers(): Step[] {
    const sole = this.soleTool();
    const tools = this.runningTools.filter((step) => step.costs && step === (sole ?? step));
    return this.#compaction ? [this.#compaction] : tools;
  }

  /** Takes in all spend so far. Comes before every judgement of a limit. */
  catchUp(): void {
    // Not at `message_end`, after which another extension may still replace the answer and its cost.
    while (this.#modelCalls[0]?.ended) this.#endModelCall(this.#modelCalls.shift() as ModelCall);
    attempt(() => this.#chargeNewEntries());
  }

  canAskModel(): boolean {
    const { request } = this;
    this.catchUp();
    return !(request.check() || request.barrierTo("modelCalls") || (request.cutShortBy && this.hasAnswered));
  }

  /** A stream that is cut has been paid for as far as it came. */
  chargeCutCalls(): void {
    for (const call of this.#modelCalls) this.#charge(call);
    this.catchUp();
  }

  /** Stops the request if it may make no more model calls. */
  startModelCall(ctx: ExtensionContext): void {
    const { request } = this;
    this.catchUp();
    this.#endBackoff();
    // Old Pi says nothing of a compaction that fails.
    this.endCompaction({ failure: "error", usageIncomplete: true });
    if (ctx.signal?.aborted) return;
    request.answered = false;
    const unmeasured = foreseeNoCost(request, ctx);
    if (unmeasured) request.stop({ reason: "usd", unmeasured });
    const step = request.start({
      kind: "model",
      name: modelName(ctx.model?.id),
      provider: ctx.model?.provider,
    });
    if (!step) return void (request.barrier && request.stop(request.barrier));
    this.#earlierText = this.textSoFar;
    this.answer = undefined;
    this.#modelCalls.push({ step, signal: ctx.signal });
  }

  hearAnswer(answer: AssistantMessage, stage: "start" | "chunk" | "end"): void {
    const call = this.#modelCalls.find(({ ended }) => !ended);
    if (!call) return;
    this.answer = call.answer = answer;
    if (stage === "chunk") call.firstChunkMs ??= this.request.elapsedMs() - call.step.startMs;
    call.ended = stage === "end";
  }

  startTool(callId: string, name: string, parentCallId: string | undefined): void {
    this.catchUp();
    // Some providers give every call in a batch the same ID.
    const twin = this.#tools.get(callId);
    if (twin) this.#endTool(callId, twin);
    const parentStepId = parentCallId === undefined ? undefined : this.#tools.get(parentCallId)?.stepId;
    const step = this.request.observe({ kind: "tool", name, callId, parentStepId });
    if (!step) return;
    step.costs = !FREE_TOOLS.includes(name);
    this.#tools.set(callId, step);
    this.undecided.add(step);
  }

  approve(callId: string): void {
    const step = this.#tools.get(callId);
    if (step) this.undecided.delete(step);
  }

  endTool({ toolCallId, isError, result }: ToolExecutionEndEvent, ctx: ExtensionContext): void {
    const step = this.#tools.get(toolCallId);
    this.catchUp();
    // Without those of its nested tools, which Pi adds later.
    const usage = toUsage(result?.usage);
    if (!step) return void (isFree(usage) || this.request.report({ name: "unknown" }, usage));
    if (!isFree(usage)) this.request.spend(step, usage);
    const aborted = this.request.check() || attempt(() => ctx.signal?.aborted);
    this.#endTool(toolCallId, step, { failure: !isError ? undefined : aborted ? "aborted" : "error" });
  }

  /** False if it may not start. */
  startCompaction({ signal, willRetry }: SessionBeforeCompactEvent, ctx: ExtensionContext): boolean {
    const { request } = this;
    this.catchUp();
    request.answered = this.hasAnswered && !willRetry && !ctx.hasPendingMessages();
    // Only after a failed call does the request need it. Any other can wait, if the budget is short.
    if (!this.isBackingOff && (request.cutShortBy || request.barrierTo("modelCalls"))) return false;
    this.#endBackoff();
    const step = request.start({
      kind: "compaction",
      name: modelName(ctx.model?.id),
      provider: ctx.model?.provider,
    });
    this.#compaction = step;
    signal.addEventListener("abort", () =>
      queueMicrotask(
        () => step === this.#compaction && this.endCompaction({ failure: "aborted", usageIncomplete: true }),
      ),
    );
    return step !== undefined;
  }

  endCompaction(result: StepResult, usage = noUsage()): void {
    const step = this.#compaction;
    if (!step) return;
    this.#compaction = undefined;
    this.request.spend(step, usage);
    this.request.end(step, result);
  }

  settle(reported: Ending): void {
    // To Pi, a run that `dispose()` has cut off simply ends.
    const ending = isDisposed(this.#ctx) ? "shutdown" : reported;
    if (ending === "error" && this.refusal) this.request.stop(this.refusal);
    const cutShort = this.request.check() || ending === "aborted" || ending === "shutdown";
    this.chargeCutCalls();
    // A failed call opens a backoff, which was none if Pi gave up instead of retrying.
    if (this.#backoff && !cutShort) this.request.discard(this.#backoff);
    this.#endBackoff({ failure: "aborted" });
    this.request.settle(ending);
  }

  #endTool(callId: string, step: Step, result?: StepResult): void {
    this.#tools.delete(callId);
    this.undecided.delete(step);
    this.request.end(step, result);
  }

  #endBackoff(result?: StepResult): void {
    const step = this.#backoff;
    this.#backoff = undefined;
    if (step) this.request.end(step, result);
  }

  #charge({ step, answer }: ModelCall): void {
    const usage = newUsageOf(answer, modelKey(step.provider, step.name));
    this.request.spend(step, usageBeyond(usage, step.usage ?? noUsage()));
  }

  #endModelCall(call: ModelCall): void {
    const { step, firstChunkMs } = call;
    const answer = call.answer as AssistantMessage;
    this.#charge(call);
    const failure = failureOf(answer, call.signal);
    const findModel = () => this.#ctx.modelRegistry.find(answer.provider, answer.model);
    // The one that answered, which a virtual model chose.
    const model = { name: modelName(answer.model), provider: answer.provider };
    this.request.end(step, {
      ...model,
      failure,
      usageIncomplete: failure
        ? failure === "aborted" || answer.content.length > 0
        : checkMeasured(answer, findModel, (keys, why) => this.request.cannotMeasure(keys, why)),
      responseModel: answer.responseModel && modelName(answer.responseModel),
      finishReason: answer.stopReason,
      firstChunkMs,
      reasoningTokens: answer.usage?.reasoning || undefined,
    });
    if (failure === "error") this.#backoff = this.request.observe({ kind: "retry", ...model });
  }

  /** Sub-agents and cache warming leave an entry in the session, and fire no hook. */
  #chargeNewEntries(): void {
    const seenId = this.#seenEntryId;
    this.#seenEntryId = this.#ctx.sessionManager.getLeafId();
    const entries = [];
    for (const entry of walkBack(this.#ctx)) {
      if (entry.id === seenId) break;
      if (entry.type === "usage") entries.unshift(entry);
    }
    for (const entry of entries) {
      const parentStepId = this.soleTool()?.stepId;
      this.request.report(
        { name: modelName(entry.model), provider: entry.provider, parentStepId },
        usageOf(entry),
      );
    }
  }
}
