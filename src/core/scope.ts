// Scopes form a chain. What remains for one is the least over the chain, and what it spends charges them all.
import {
  type Attributes,
  type BudgetStop,
  isBudgetStop,
  type StopReason,
  type TraceContext,
} from "../contract/activity.ts";
import type { Ledger, Terms } from "./ledger.ts";
import { LIMIT_KEYS, type LimitKey, type Limits, STOP_OF, spentOf } from "./limits.ts";
import type { Observer, Tracing } from "./observer.ts";

/** What a scope gives to every request inside it. The nearest scope that has a label decides. */
export interface Labels {
  correlationId?: string;
  attributes?: Attributes;
  trace?: TraceContext;
  /** The span that started this process. */
  callerTrace?: TraceContext;
  wrapUpPercent?: number;
  /** Of a request whose budget has taken the settings into account: the variables as it had them. */
  passedOn?: Record<string, string | undefined>;
  tracing?: Tracing;
  /** Of an allowance. Unlike the others, all in the chain apply. */
  observer?: Observer;
}

/** A request is one prompt's work. An allowance only encloses requests. Either may live in another process. */
export interface Scope {
  readonly id: string;
  readonly kind: "request" | "allowance";
  /** A request's agent, or what an allowance stands for, such as `day`. */
  readonly name: string;
  readonly parent?: Scope;
  readonly ledger: Ledger;
  readonly labels: Labels;
  readonly signal?: AbortSignal;
  /** `deadline` is `deadlineAt` on this process's steady clock, or infinite. */
  terms(): Terms & { deadline: number };
}

/** Why a scope ended, or why a step may not start. */
export interface Stop {
  reason: StopReason;
  /** The scope whose budget ran out. */
  scope?: Scope;
  /** Why the limit cannot be measured, if that is the trouble. */
  unmeasured?: string;
}

export interface Standing {
  scope: Scope;
  key: LimitKey;
  limit: number;
  spent: number;
}

export const DEFAULT_BUDGET_MS = 120_000;

/** The scope and those around it, from the inside out. */
export function chainOf(scope: Scope | undefined): Scope[] {
  const chain: Scope[] = [];
  for (let link = scope; link; link = link.parent) chain.push(link);
  return chain;
}

export const nearestRequest = (scope: Scope | undefined) =>
  chainOf(scope).find(({ kind }) => kind === "request");

export function labelOf<Key extends keyof Labels>(scope: Scope | undefined, key: Key): Labels[Key] {
  return scope && (scope.labels[key] ?? labelOf(scope.parent, key));
}

/** The time that `scope` and those around it leave to one that started at `start`, and which of them is tightest. */
export function timeLeftBy(scope: Scope | undefined, start: number): { ms: number; scope?: Scope } {
  if (!scope) return { ms: Number.POSITIVE_INFINITY };
  const { deadline, budgetMs, ending } = scope.terms();
  const isRequest = scope.kind === "request";
  // Work that outlives a request which ended by itself gets as long as that one had.
  const outlived = isRequest && (ending === "completed" || ending === "error");
  const ms = outlived && budgetMs !== undefined ? budgetMs : Math.floor(deadline - start);
  // A running request's deadline has taken in those around it.
  const outer = isRequest && !ending ? undefined : timeLeftBy(scope.parent, start);
  return outer && outer.ms <= ms ? outer : { ms, scope };
}

export function standingOf(scope: Scope, limits: Limits): Standing[] {
  const standings: Standing[] = [];
  for (const key of LIMIT_KEYS) {
    const limit = limits[key];
    if (limit !== undefined) standings.push({ scope, key, limit, spent: spentOf(scope.ledger.spent, key) });
  }
  return standings;
}

/** Every limit that `scope` and those around it put on a scope inside. */
export function standingsUnder(scope: Scope | undefined): Standing[] {
  return scope ? standingOf(scope, scope.terms().limits).concat(standingsUnder(scope.parent)) : [];
}

/** The first limit that bars a call. Reaching a limit exhausts it, and so does a ledger that cannot be read. */
export function barrierTo(call: LimitKey, standings: readonly Standing[]): Stop | undefined {
  for (const { scope, key, limit, spent } of standings) {
    if (key !== call && key !== "usd" && key !== "tokens") continue;
    const unmeasured = scope.ledger.journal?.fault;
    if (spent >= limit || unmeasured) return { reason: STOP_OF[key], scope, unmeasured };
  }
  return undefined;
}

/** The stop of an enclosing scope, which is the stop of all inside it. */
export function stopAround(scope: Scope | undefined): Stop | undefined {
  for (let link = scope; link; link = link.parent) {
    const { ending } = link.terms();
    if (isBudgetStop(ending)) return { reason: ending, scope: link };
    if (link.signal?.aborted && ending !== "completed") return { reason: ending ?? "aborted" };
  }
  return undefined;
}

/** The budget that is spent already, so that no request may start in `scope`. */
export function refusalIn(
  scope: Scope | undefined,
  now: number,
): (Stop & { reason: BudgetStop }) | undefined {
  const time = timeLeftBy(scope, now);
  const stop: Stop | undefined =
    time.ms <= 0
      ? { reason: "time", scope: time.scope }
      : (barrierTo("modelCalls", standingsUnder(scope)) ?? stopAround(scope));
  return stop && isBudgetStop(stop.reason) ? { ...stop, reason: stop.reason } : undefined;
}
