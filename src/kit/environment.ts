// How a chain of scopes crosses from a process to its children.
import { dirname, join } from "node:path";
import * as v from "valibot";
import type { StopReason, TraceContext } from "../contract/activity.ts";
import { AttributesSchema } from "../contract/activity-parser.ts";
import { toTimestamp } from "../contract/events.ts";
import { Ledger } from "../core/ledger.ts";
import type { RunningScope } from "../core/running-scope.ts";
import { chainOf, labelOf, nearestRequest, type Scope, standingsUnder } from "../core/scope.ts";
import {
  BUDGET_NAMES,
  CORRELATION_VARIABLE,
  DEADLINE_VARIABLE,
  PARENT_VARIABLE,
  SCOPE_VARIABLE,
  SETTINGS,
} from "../settings/table.ts";
import { INSTANT, parseOrRefuse } from "../settings/values.ts";
import type { StorageOptions } from "../store/folder.ts";
import { findEnding } from "../store/history.ts";
import { joinLedger, LedgerFile, ledgerPath } from "../store/ledger-file.ts";
import { TermsSchema } from "../store/ledger-line.ts";
import { attempt } from "../support/attempt.ts";
import { inheritedEnv, type Variables } from "../support/env.ts";
import { lazily } from "../support/lazily.ts";
import { inheritedTrace } from "../support/trace-headers.ts";
import { isCap } from "./caps.ts";
import type { Place } from "./place.ts";

/** A parent ends its children at its deadline, so a child stops this much sooner, to save its trace. */
const CHILD_HEAD_START_MS = 100;

const LinkSchema = lazily(() =>
  v.object({
    id: v.string(),
    kind: v.picklist(["request", "allowance"]),
    name: v.string(),
    /** The ledger's file. A link without one is a deadline and no more. */
    path: v.optional(v.string()),
    attributes: v.optional(AttributesSchema),
    passedOn: v.optional(v.record(v.string(), v.optional(v.string()))),
    /** As they stood when the child started. The ledger has any later ones. */
    terms: TermsSchema,
  }),
);

const HandoverSchema = lazily(() =>
  v.object({
    v: v.literal(1),
    /** From the outside in. */
    chain: v.array(LinkSchema),
    stepId: v.optional(v.number()),
    /** The deadline variable as it was set. Any other value is one that someone has added. */
    deadline: v.optional(v.string()),
  }),
);

type Link = v.InferOutput<typeof LinkSchema>;

const HANDOVER = {
  form: "left as the parent process set it",
  parse: (text: string) => attempt(() => v.parse(HandoverSchema, JSON.parse(text))),
};

export const budgetVariables = (): Variables =>
  Object.fromEntries(
    BUDGET_NAMES.map((name) => [SETTINGS[name].variable, inheritedEnv(SETTINGS[name].variable)]),
  );

function describe(scope: Scope, storage: StorageOptions): Link {
  const { id, kind, name, ledger, labels } = scope;
  const { deadline: _, ...terms } = scope.terms();
  if (id === DEADLINE_VARIABLE) return { id, kind, name, terms };
  ledger.journal ??= new LedgerFile(ledger, ledgerPath(storage, id), "owner");
  (scope as Partial<RunningScope>).publishTerms?.();
  return {
    id,
    kind,
    name,
    path: ledger.journal.path,
    attributes: labels.attributes,
    passedOn: labels.passedOn,
    terms,
  };
}

/**
 * Call before a child may start: it must find what has been spent of each limit by then.
 * A scope with no limit needs no file until a child makes one.
 */
export function openLedgers(scope: Scope): void {
  for (const { scope: limited } of standingsUnder(scope)) limited.ledger.journal?.open();
}

/** The variables that put a child process inside `scope`. One that is `undefined` is to be unset. */
export function childEnv({ scope, stepId }: Place, storage: StorageOptions = {}): Variables {
  const chain = chainOf(scope)
    .map((link) => describe(link, storage))
    .reverse();
  const request = nearestRequest(scope);
  const deadlines = chain.flatMap(({ terms }) => terms.deadlineAt ?? []);
  const deadline = deadlines.length > 0 ? toTimestamp(Math.min(...deadlines)) : undefined;
  const trace =
    (request && labelOf(request, "tracing")?.traceOf(request.id, stepId)) ?? labelOf(scope, "trace");
  const correlationId = labelOf(scope, "correlationId");
  const wrapUpPercent = labelOf(scope, "wrapUpPercent");
  return {
    [SCOPE_VARIABLE]: JSON.stringify({ v: 1, chain, stepId, deadline }),
    [DEADLINE_VARIABLE]: deadline,
    [PARENT_VARIABLE]: request?.id,
    ...(correlationId && { [CORRELATION_VARIABLE]: correlationId }),
    ...(wrapUpPercent && { [SETTINGS.wrapUp.variable]: `${wrapUpPercent}%` }),
    ...(trace && { TRACEPARENT: trace.traceparent, TRACESTATE: trace.tracestate }),
  };
}

/** The whole environment for a child process that is about to start. */
export function spawnEnv(place: Place, base: Variables, storage?: StorageOptions): Variables {
  const env = { ...base, ...childEnv(place, storage) };
  openLedgers(place.scope);
  return env;
}

/** A scope of another process. */
function restore(
  { path, attributes, passedOn, terms: first, ...identity }: Link,
  parent: Scope | undefined,
): Scope {
  const ledger = path ? joinLedger(new Ledger(), path) : new Ledger();
  const isRequest = identity.kind === "request";
  const headStartMs = path || isRequest ? CHILD_HEAD_START_MS : 0;
  const clockOffset = performance.now() - Date.now() - headStartMs;
  // A Pi request that ended before there was a file has said so in the history alone.
  const ending: StopReason | undefined =
    path && isRequest && !ledger.terms ? findEnding(join(dirname(path), ".."), identity.id) : undefined;
  const initial = { ending, ...first };
  return {
    ...identity,
    parent,
    ledger,
    labels: { attributes, passedOn },
    terms() {
      ledger.sync();
      const terms = ledger.terms ?? initial;
      return { ...terms, deadline: (terms.deadlineAt ?? Number.POSITIVE_INFINITY) + clockOffset };
    },
  };
}

function isOver(scope: Scope): boolean {
  if (scope.kind !== "request") return false;
  const { deadlineAt = Number.POSITIVE_INFINITY, budgetMs = 0, ending } = scope.terms();
  const lateMs = Date.now() - deadlineAt;
  if (lateMs <= 0) return false;
  // In this process, work that goes on after a stop is the request's own.
  if (scope.signal) return ending !== undefined && !scope.signal.aborted;
  // One that has not said how it ended was killed, or is using the time that it kept for itself.
  return ending !== undefined || lateMs > budgetMs / 2;
}

/** Long-lived shells and stale async contexts still hold a request that is over. With it go its caps. */
export function withoutLeftovers(scope: Scope | undefined): Scope | undefined {
  if (!scope || !isOver(scope)) return scope;
  return withoutLeftovers(chainOf(scope.parent).find((link) => !isCap(link)));
}

export interface Inheritance {
  scope?: Scope;
  stepId?: number;
  callerTrace?: TraceContext;
}

/** What the process that started this one put it inside. @throws InvalidValue */
export function inherit(): Inheritance {
  const [text, deadline] = [inheritedEnv(SCOPE_VARIABLE), inheritedEnv(DEADLINE_VARIABLE)];
  const handover = text === undefined ? undefined : parseOrRefuse(SCOPE_VARIABLE, text, HANDOVER);
  const chain = handover?.chain ?? [];
  if (deadline !== undefined && deadline !== handover?.deadline) {
    const kind = !handover && inheritedEnv(PARENT_VARIABLE) ? "request" : "allowance";
    const terms = { deadlineAt: parseOrRefuse(DEADLINE_VARIABLE, deadline, INSTANT), limits: {} };
    // Outermost, so that it holds whatever becomes of the rest.
    chain.unshift({ id: DEADLINE_VARIABLE, kind, name: DEADLINE_VARIABLE, terms });
  }
  const whole = chain.reduce<Scope | undefined>((parent, link) => restore(link, parent), undefined);
  const scope = withoutLeftovers(whole);
  return scope === whole ? { scope, stepId: handover?.stepId, callerTrace: inheritedTrace() } : { scope };
}
