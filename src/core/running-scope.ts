import { setMaxListeners } from "node:events";
import { isBudgetStop, type StopReason } from "../contract/activity.ts";
import { type Entry, Ledger, type RequestNote } from "./ledger.ts";
import { LIMIT_KEYS, type Limits } from "./limits.ts";
import type { Runtime } from "./runtime.ts";
import { chainOf, type Labels, type Scope, type Stop, stopAround, timeLeftBy } from "./scope.ts";

/** Thrown by a step that may not start, and the reason of a scope's signal. */
export class BudgetExceeded extends Error {
  override readonly name = "BudgetExceeded";
  readonly stopReason: StopReason;

  constructor({ reason, unmeasured }: Stop) {
    const spent = isBudgetStop(reason)
      ? `The budget is spent (${reason}).`
      : `The request is over (${reason}).`;
    super(unmeasured ? `The ${reason} limit cannot be measured: ${unmeasured}` : spent);
    this.stopReason = reason;
  }
}

export interface ScopeOptions extends Labels {
  name: string;
  parent?: Scope;
  /** Without it, the scope has what those around it leave. */
  budgetMs?: number;
  /** Neither `budgetMs` nor an extension goes past this. */
  ceilingMs?: number;
  limits?: Limits;
  /** Stops the scope as `aborted`. */
  signal?: AbortSignal;
}

/** A scope that is under way in this process: one clock, one signal, one outcome. The first stop wins. */
export class RunningScope implements Scope {
  readonly id: string;
  readonly kind: Scope["kind"] = "allowance";
  readonly name: string;
  readonly parent?: Scope;
  readonly labels: Labels;
  readonly limits: Limits;
  readonly ledger = new Ledger();
  /** Unix time in milliseconds. */
  readonly startedAt: number;
  /** Every request inside, at any depth and in any process. */
  readonly requests = new Map<string, RequestNote>();
  /** Set once. */
  outcome?: Stop;
  /** Kept from the scopes inside, for this one's own last steps. */
  reserve: Limits & { ms?: number } = {};
  /** The work has its answer, so the deadline would only cut its tidying short. */
  answered = false;
  /** The budget for whose sake the work was told to give its last answer. Its own end is then a `wrap_up`. */
  cutShortBy?: Stop;
  extendedMs = 0;
  pausedMs = 0;

  protected readonly runtime: Runtime;
  readonly #options: ScopeOptions;
  readonly #start: number;
  readonly #controller = new AbortController();
  #finalBudgetMs?: number;
  /** All that is done on the way out happens at one instant. */
  #endingAtMs?: number;
  #published?: string;
  #pauses = 0;
  #pausedUpToMs = 0;
  #cancelTimer?: () => void;
  #signalsAround: AbortSignal[] = [];

  constructor(options: ScopeOptions, runtime: Runtime) {
    this.id = runtime.newId();
    this.name = options.name;
    this.parent = options.parent;
    this.labels = this.#options = options;
    this.limits = options.limits ?? {};
    this.runtime = runtime;
    this.#start = runtime.now();
    this.startedAt = runtime.wallNow();
    this.ledger.onEntry = (entry) => this.onEntry(entry);
  }

  /** Aborted when the scope is stopped, and not when it ends by itself. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Starts watching the clock and the signals around. */
  arm(): void {
    const signals = [this.#options.signal, ...chainOf(this.parent).map(({ signal }) => signal)];
    this.#signalsAround = signals.filter((signal) => signal !== undefined);
    for (const signal of this.#signalsAround) {
      setMaxListeners(0, signal);
      signal.addEventListener("abort", this.check);
    }
    this.#scheduleTick();
  }

  elapsedMs(): number {
    return this.#endingAtMs ?? Math.floor(this.runtime.now() - this.#start);
  }

  /** The time from start to deadline as it stands now. Infinite if nothing bounds it. */
  budgetMs(): number {
    return this.#finalBudgetMs ?? this.#timeLimit().ms;
  }

  /** The budget without the time for which the clock stood still. */
  allowedMs(): number {
    return this.budgetMs() - this.pausedMs;
  }

  remainingMs(): number {
    return Math.max(0, this.budgetMs() - this.elapsedMs());
  }

  /** The stop that the deadline will be. */
  timeStop(): Stop {
    return { reason: "time", scope: this.#timeLimit().scope };
  }

  terms() {
    const budgetMs = this.budgetMs();
    const ending = this.outcome?.reason;
    const reserve = ending ? {} : this.reserve;
    const lentMs = budgetMs - (reserve.ms ?? 0);
    const limits = { ...this.limits };
    for (const key of LIMIT_KEYS)
      if (limits[key] && reserve[key]) limits[key] = Math.max(0, limits[key] - reserve[key]);
    const timed = Number.isFinite(budgetMs);
    return {
      deadline: this.#start + lentMs,
      deadlineAt: timed ? this.startedAt + lentMs : undefined,
      budgetMs: timed ? budgetMs : undefined,
      limits,
      ending,
    };
  }

  /** Stops the scope if that is due: a blocked event loop may have held the timer back. True once it is stopped. */
  readonly check = (): boolean => {
    if (this.outcome) return this.signal.aborted;
    const stop: Stop | undefined =
      this.elapsedMs() >= this.budgetMs()
        ? this.timeStop()
        : this.#options.signal?.aborted
          ? { reason: "aborted" }
          : stopAround(this.parent);
    if (stop) this.#end(this.answered && stop.reason === "time" ? { reason: "completed" } : stop, true);
    return stop !== undefined;
  };

  /** Aborts the work, unless the scope has an outcome. */
  stop(stop: Stop): void {
    this.check();
    this.#end(stop, true);
  }

  /** The work is over. Sets the outcome, unless there is one. */
  close(reason: StopReason): void {
    this.check();
    this.#end({ reason }, false);
  }

  /** Moves the deadline by as much of `ms` as the ceiling and the scopes around allow, and says by how much. */
  extend(ms: number): number {
    if (this.check() || this.outcome) return 0;
    const before = this.budgetMs();
    this.extendedMs += ms;
    const granted = this.budgetMs() - before;
    this.extendedMs -= ms - granted;
    this.#scheduleTick();
    return granted;
  }

  get isPaused(): boolean {
    return this.#pauses > 0;
  }

  /** The time until the returned function is called is added to the budget. */
  pause(): () => void {
    this.check();
    this.#accountForPause();
    this.#pauses++;
    return () => {
      this.#accountForPause();
      this.#pauses--;
      this.#scheduleTick();
    };
  }

  /** Tells other processes of new terms. */
  publishTerms(): void {
    if (!this.ledger.journal) return;
    const { deadline: _, ...terms } = this.terms();
    const text = JSON.stringify(terms);
    if (text !== this.#published) this.ledger.record({ terms });
    this.#published = text;
    // Only now: a child that makes the file later than this reads the history later too.
    this.ledger.sync();
  }

  protected onEntry(entry: Entry): void {
    if ("request" in entry) this.requests.set(entry.request.requestId, entry.request);
  }

  protected onTick(): void {}

  /** Called once, after the signal has been aborted. */
  protected onEnd(_outcome: Stop): void {}

  #accountForPause(): void {
    const elapsedMs = this.elapsedMs();
    if (this.isPaused && !this.outcome) this.pausedMs += elapsedMs - this.#pausedUpToMs;
    this.#pausedUpToMs = elapsedMs;
  }

  #timeLimit(): { ms: number; scope?: Scope } {
    if (this.isPaused) this.#accountForPause();
    const { budgetMs = Number.POSITIVE_INFINITY, ceilingMs = Number.POSITIVE_INFINITY } = this.#options;
    const ms = Math.min(budgetMs + this.extendedMs + this.pausedMs, ceilingMs);
    const around = timeLeftBy(this.parent, this.#start);
    return around.ms < ms ? { ms: Math.max(0, around.ms), scope: around.scope } : { ms, scope: this };
  }

  // One second at a time: a long timer overflows, the kernel lets it drift, and the deadline may move.
  #scheduleTick(): void {
    this.#cancelTimer?.();
    const remainingMs = this.remainingMs();
    if (this.outcome || !Number.isFinite(remainingMs)) return;
    this.publishTerms();
    // While the clock stands still, what is left of a second does not shrink.
    const waitMs = remainingMs === 0 ? 0 : Math.max(remainingMs % 1000 || 1000, this.isPaused ? 100 : 0);
    this.#cancelTimer = this.runtime.after(waitMs, () => {
      if (this.check()) return;
      this.#scheduleTick();
      this.onTick();
    });
  }

  #end(outcome: Stop, abort: boolean): void {
    if (this.outcome) return;
    this.#finalBudgetMs = this.budgetMs();
    const endedByItself = outcome.reason === "completed" || outcome.reason === "error";
    this.outcome = this.cutShortBy && endedByItself ? { reason: "wrap_up" } : outcome;
    // An end in time must not read as late for the microsecond since the check.
    this.#endingAtMs = abort ? this.elapsedMs() : Math.min(this.elapsedMs(), this.#finalBudgetMs - 1);
    this.#cancelTimer?.();
    for (const signal of this.#signalsAround) signal.removeEventListener("abort", this.check);
    if (abort) this.#controller.abort(new BudgetExceeded(this.outcome));
    this.ledger.sync();
    this.onEnd(this.outcome);
    this.#endingAtMs = undefined;
    this.publishTerms();
  }
}
