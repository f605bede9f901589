import {
  type Activity,
  type ActivityRecord,
  callsModel,
  type Opening,
  type Refused,
  type RequestResult,
  type Started,
  type StopReason,
  type Summary,
  type TraceContext,
  type Usage,
} from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import type { Entry } from "./ledger.ts";
import { addUsage, type CallKey, isFree, type LimitKey, noUsage, STOP_OF } from "./limits.ts";
import { NestedSpend } from "./nested-spend.ts";
import { eventOf, type Observer, type Tracing } from "./observer.ts";
import { RunningScope, type ScopeOptions } from "./running-scope.ts";
import type { Runtime } from "./runtime.ts";
import {
  barrierTo,
  chainOf,
  DEFAULT_BUDGET_MS,
  labelOf,
  nearestRequest,
  type Scope,
  type Standing,
  type Stop,
  standingOf,
  standingsUnder,
  timeLeftBy,
} from "./scope.ts";
import { Timeline } from "./timeline.ts";

export type StepDescription = Pick<
  Started,
  "kind" | "name" | "provider" | "callId" | "parentStepId" | "aside"
>;
export type StepResult = Partial<
  Omit<Activity, "type" | "requestId" | "stepId" | "kind" | "startMs" | "endMs" | "usage">
>;

/** One model call, tool, wait, compaction or retry. */
export interface Step extends Omit<Started, "type" | "requestId"> {
  usage?: Usage;
  /** It may be spending what it will report only at its end. */
  costs?: boolean;
}

export interface RequestOptions extends ScopeOptions {
  sessionId?: string;
  /** The step of the nearest request around that started this one. */
  parentStepId?: number;
  /** Give all requests of a session the same one, as a sub-agent may be reported in a later request. */
  nestedSpend?: NestedSpend;
}

/** One prompt's work: a scope that has steps, and tells of them in records. Subscribe, then arm or refuse it. */
export class Request extends RunningScope {
  override readonly kind = "request";
  readonly correlationId?: string;
  readonly tracing?: Tracing;
  /** The nearest request around this one. */
  readonly caller?: Scope;
  readonly timeline = new Timeline<Step>();
  /** Once a step has been refused, all are, and the request stops when the last running one ends. */
  barrier?: Stop;
  /** Bars the next call, but does not stop work that needs none. */
  unmeasured?: Stop;
  wrapUpMs?: number;
  result?: RequestResult;

  readonly #options: RequestOptions;
  readonly #observers: Observer[] = [];
  /** The scopes that it charges. A cap that two links of the chain name is charged once. */
  readonly #accounts: Scope[];
  readonly #nestedSpend: NestedSpend;
  readonly #parentTrace?: TraceContext;
  #steps = 0;
  #usageIncomplete = false;

  constructor(options: RequestOptions, runtime: Runtime) {
    const timed = options.budgetMs !== undefined || Number.isFinite(timeLeftBy(options.parent, 0).ms);
    super(timed ? options : { ...options, budgetMs: DEFAULT_BUDGET_MS }, runtime);
    this.#options = options;
    this.correlationId = labelOf(this, "correlationId");
    this.tracing = labelOf(this, "tracing");
    this.caller = nearestRequest(this.parent);
    const chain = chainOf(this);
    const addresses = chain.map(({ ledger }) => ledger.journal?.path ?? ledger);
    this.#accounts = chain.filter((_, index) => addresses.indexOf(addresses[index] ?? "") === index);
    for (const observer of [this.tracing, ...chain.map(({ labels }) => labels.observer).slice(1)]) {
      if (observer) this.subscribe(observer);
    }
    this.#nestedSpend = options.nestedSpend ?? new NestedSpend();
    this.#parentTrace = this.#findParentTrace();
  }

  subscribe(observer: Observer): void {
    this.#observers.push(observer);
  }

  override arm(): void {
    super.arm();
    this.#nestedSpend.follow(this);
    this.#note();
    if (this.#observers.length > 0) this.#publish(this.#opening());
  }

  /** The request will not run. */
  refuse(reason: Refused["reason"]): RequestResult {
    const { id: requestId, correlationId } = this;
    this.#publish({ type: "refused", requestId, nested: this.caller !== undefined, correlationId, reason });
    const { running: _, ...nothing } = this.#totals();
    this.result = {
      requestId,
      correlationId,
      stopReason: "refused",
      refusedFor: reason,
      ...nothing,
      budgetMs: 0,
    };
    this.#note();
    return this.result;
  }

  /** Every limit in force, its own first. */
  standings(): Standing[] {
    this.ledger.sync();
    return standingOf(this, this.limits).concat(standingsUnder(this.parent));
  }

  /** What would refuse a call now. */
  barrierTo(call: CallKey): Stop | undefined {
    return this.barrier ?? this.unmeasured ?? barrierTo(call, this.standings());
  }

  /** Counts one call in every scope of the chain, or gives the reason why it may not start. */
  admit(call: CallKey): Stop | undefined {
    this.check();
    if (this.outcome) return this.outcome;
    this.barrier = this.barrierTo(call) ?? this.#claim(call);
    this.#stopIfDrained();
    return this.barrier;
  }

  /** Admits, counts and times a call. Nothing if it may not start: `outcome` or `barrier` says why. */
  start(description: StepDescription): Step | undefined {
    const refusal = this.admit(callsModel(description) ? "modelCalls" : "toolCalls");
    return refusal ? undefined : this.#begin(description);
  }

  /** Times what starts without asking. A request that is over records no new step. */
  observe(description: StepDescription): Step | undefined {
    this.check();
    return this.outcome ? undefined : this.#begin(description);
  }

  /** Charges the chain at once, so that the next call anywhere in it is judged with this. */
  spend(step: Step, usage: Usage): void {
    const charged = this.#uncounted(step, usage);
    if (isFree(charged)) return;
    step.usage = addUsage(step.usage ?? noUsage(), charged);
    for (const { ledger } of this.#accounts) ledger.record({ spent: charged, by: this.id });
  }

  /** Charges what was reported apart from any call. It is a step that takes no time. */
  report(description: Omit<StepDescription, "kind">, usage: Usage): void {
    const step = this.#begin({ ...description, kind: "usage" });
    this.spend(step, usage);
    this.end(step);
  }

  /** A call has cost an unknown amount of `keys`. If one of them has a limit, no other call may start, and this is true. */
  cannotMeasure(keys: readonly LimitKey[], why: string): boolean {
    const broken = this.standings().find(({ key }) => keys.includes(key));
    if (broken) this.unmeasured ??= { reason: STOP_OF[broken.key], scope: broken.scope, unmeasured: why };
    return broken !== undefined;
  }

  end(step: Step, result: StepResult = {}): void {
    // First, so that whatever blocked the event loop past the deadline is found still running.
    this.check();
    const endMs = this.elapsedMs();
    if (!this.timeline.end(step, endMs)) return;
    this.#usageIncomplete ||= result.usageIncomplete === true;
    if (this.#observers.length > 0) {
      const { costs: _, ...fields } = step;
      this.#publish({ type: "activity", requestId: this.id, ...fields, endMs, ...result });
    }
    this.#stopIfDrained();
  }

  /** The step turned out to be none, and gets no `activity` record. */
  discard(step: Step): void {
    this.timeline.end(step, this.elapsedMs());
  }

  override extend(ms: number): number {
    const byMs = super.extend(ms);
    if (byMs > 0) {
      this.#publish({
        type: "extended",
        requestId: this.id,
        atMs: this.elapsedMs(),
        byMs,
        budgetMs: this.budgetMs(),
      });
    }
    return byMs;
  }

  /** The work has let go: sets the outcome unless there is one, and ends the steps that are left. */
  settle(ending: StopReason): RequestResult {
    if (this.barrier) this.stop(this.barrier);
    this.close(ending);
    for (const step of this.timeline.running) {
      this.end(step, { failure: "unfinished", usageIncomplete: step.costs || undefined });
    }
    this.#publish({ type: "settled", requestId: this.id });
    return this.result as RequestResult;
  }

  protected override onEntry(entry: Entry): void {
    super.onEntry(entry);
    this.#nestedSpend.hear(entry, this.id);
  }

  protected override onTick(): void {
    for (const observer of this.#observers) attempt(() => observer.onTick?.());
  }

  protected override onEnd({ reason: stopReason }: Stop): void {
    if (this.signal.aborted) for (const observer of this.#observers) attempt(() => observer.onStop?.());
    const { running, ...totals } = this.#totals();
    const { id: requestId, correlationId, wrapUpMs } = this;
    const traceparent = (this.tracing?.traceOf(requestId) ?? this.#parentTrace ?? this.labels.callerTrace)
      ?.traceparent;
    this.result = { requestId, correlationId, traceId: traceparent?.split("-")[1], stopReason, ...totals };
    const moved = { extendedMs: this.extendedMs || undefined, pausedMs: this.pausedMs || undefined };
    this.#publish({ type: "summary", requestId, stopReason, ...totals, running, wrapUpMs, ...moved });
    this.#note();
  }

  /** Only a model's own answer is sure to repeat nothing that has been charged. */
  #uncounted({ kind, stepId, parentStepId }: Step, usage: Usage): Usage {
    if (kind === "model") return usage;
    if (kind === "compaction") return this.#nestedSpend.newInSummary(usage);
    return this.#nestedSpend.newIn(usage, this.id, kind === "usage" ? parentStepId : stepId);
  }

  #totals(): Omit<Summary, "type" | "requestId" | "stopReason"> {
    const { modelCalls, toolCalls, ...usage } = this.ledger.spent;
    const elapsedMs = this.elapsedMs();
    const usageIncomplete =
      this.#usageIncomplete ||
      [...this.timeline.running].some(({ costs }) => costs) ||
      [...this.requests.values()].some(({ result }) => result?.usageIncomplete ?? true);
    const { split, running } = this.timeline.summarize(elapsedMs);
    return {
      budgetMs: this.budgetMs(),
      elapsedMs,
      split,
      modelCalls,
      toolCalls,
      usage,
      usageIncomplete,
      running,
    };
  }

  /** The span that was asked for, unless a request's span lies nearer. */
  #findParentTrace(): TraceContext | undefined {
    for (const scope of chainOf(this)) {
      const own =
        scope === this.caller && labelOf(scope, "tracing")?.traceOf(scope.id, this.#options.parentStepId);
      if (own || scope.labels.trace) return own || scope.labels.trace;
    }
    return undefined;
  }

  #opening(): Opening {
    const attributes = chainOf(this).flatMap(({ labels }) => (labels.attributes ? [labels.attributes] : []));
    return {
      type: "opening",
      requestId: this.id,
      name: this.name,
      sessionId: this.#options.sessionId,
      nested: this.caller !== undefined,
      startedAt: this.startedAt,
      budgetMs: this.budgetMs(),
      correlationId: this.correlationId,
      attributes: attributes.length > 0 ? Object.assign({}, ...attributes.reverse()) : undefined,
      trace: this.#parentTrace,
      callerTrace: this.labels.callerTrace,
    };
  }

  /** From the inside out: a claim that an outer scope refuses has then kept only those waiting whom it refuses too. */
  #claim(call: CallKey): Stop | undefined {
    const refusing = this.#accounts.findIndex((scope) => {
      const limit = (scope === this ? this.limits : scope.terms().limits)[call];
      return !scope.ledger.record({ claim: call, limit });
    });
    if (refusing < 0) return undefined;
    for (const { ledger } of this.#accounts.slice(0, refusing)) ledger.record({ spent: { [call]: -1 } });
    return { reason: STOP_OF[call], scope: this.#accounts[refusing] };
  }

  #begin(description: StepDescription): Step {
    const started = { stepId: ++this.#steps, ...description, startMs: this.elapsedMs() };
    const step = { costs: callsModel(description), ...started };
    this.timeline.begin(step);
    if (this.#observers.length > 0) this.#publish({ type: "started", requestId: this.id, ...started });
    return step;
  }

  #stopIfDrained(): void {
    if (this.barrier && this.timeline.running.size === 0) this.stop(this.barrier);
  }

  #note(): void {
    const { id: requestId, name, startedAt, correlationId, result } = this;
    const { parentStepId } = this.#options;
    const request = {
      requestId,
      name,
      startedAt,
      correlationId,
      parentId: this.caller?.id,
      parentStepId,
      result,
    };
    for (const { ledger } of this.#accounts.slice(1)) ledger.record({ request });
  }

  #publish(record: ActivityRecord): void {
    if (this.#observers.length === 0) return;
    Object.freeze(record);
    for (const observer of this.#observers) attempt(() => observer.onRecord?.(record));
    if (record.type !== "opening" && record.type !== "summary") return;
    const event = Object.freeze(eventOf(record, this.correlationId, this.runtime));
    for (const observer of this.#observers) attempt(() => observer.onEvent?.(event));
  }
}
