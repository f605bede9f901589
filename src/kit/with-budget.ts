import { setTimeout as sleep } from "node:timers/promises";
import type { RequestResult, Usage } from "../contract/activity.ts";
import { addUsage, type LimitKey, noUsage, USAGE_KEYS } from "../core/limits.ts";
import type { Request, StepDescription } from "../core/request.ts";
import { BudgetExceeded } from "../core/running-scope.ts";
import { chainOf, nearestRequest, refusalIn } from "../core/scope.ts";
import { debug } from "../support/attempt.ts";
import type { Variables } from "../support/env.ts";
import { spawnEnv } from "./environment.ts";
import { finishOrStop } from "./finish.ts";
import { newRequest } from "./new-request.ts";
import { type BudgetOptions, ENCLOSE, type Parent, readOptions } from "./options.ts";
import { runAt, surroundings, whereAmI } from "./place.ts";

const MOST_PROMPT_REFUSALS = 100;

type Work<Handle, Value> = (handle: Handle) => Value | Promise<Value>;

export interface StepHandle {
  readonly signal: AbortSignal;
  /** Adds to what the step has spent. Missing fields are 0. */
  usage(usage: Partial<Usage>): void;
}

/** What the work of `withBudget` holds. A step that may not start throws `BudgetExceeded`. */
export interface RequestBudget extends Parent {
  readonly requestId: string;
  readonly signal: AbortSignal;
  remainingMs(): number;
  model<Value>(model: { provider?: string; name: string }, work: Work<StepHandle, Value>): Promise<Value>;
  tool<Value>(name: string, work: Work<StepHandle, Value>): Promise<Value>;
  /** The environment for a child process that is to spend from this request. */
  env(): Variables;
}

export type BudgetResult<Value> = RequestResult & {
  /** What the work returned. Absent if it was refused, or stopped before it did. */
  value?: Value;
};

function checkUsage(usage: Partial<Usage>): Usage {
  for (const [key, amount] of Object.entries(usage)) {
    if (!USAGE_KEYS.some((known) => known === key))
      throw new TypeError(`${key} is not one of ${USAGE_KEYS.join(", ")}.`);
    if (amount !== undefined && !(Number.isFinite(amount) && amount >= 0))
      throw new TypeError(`${key} must be a number of 0 or more, not ${amount}.`);
  }
  return addUsage(noUsage(), usage);
}

function stepIn(request: Request): number | undefined {
  const place = surroundings.storage.getStore();
  return place?.scope === request ? place.stepId : undefined;
}

const refusals = new WeakMap<Request, number>();

async function refuse(request: Request): Promise<never> {
  const count = (refusals.get(request) ?? 0) + 1;
  refusals.set(request, count);
  // A loop that catches every error and tries again would otherwise never let a timer fire.
  if (count > MOST_PROMPT_REFUSALS) await sleep(10, undefined, { ref: false });
  throw new BudgetExceeded(request.outcome ?? request.barrier ?? { reason: "aborted" });
}

async function runStep<Value>(
  request: Request,
  description: StepDescription,
  work: Work<StepHandle, Value>,
): Promise<Value> {
  description.parentStepId = stepIn(request);
  const step = request.start(description);
  if (!step) return refuse(request);
  const { signal } = request;
  let unreported: LimitKey[] = step.kind === "model" ? ["usd", "tokens"] : [];
  const usage = (spent: Partial<Usage>) => {
    request.spend(step, checkUsage(spent));
    unreported = spent.usd === undefined ? unreported.slice(0, 1) : [];
  };
  try {
    const value = await runAt({ scope: request, stepId: step.stepId }, () => work({ signal, usage }));
    const isSilent = unreported.length > 1;
    const why = `${step.name} ${isSilent ? "did not call" : "gave no usd to"} step.usage().`;
    const matters = unreported.length > 0 && request.cannotMeasure(unreported, why);
    request.end(step, isSilent || matters ? { usageIncomplete: true } : undefined);
    return value;
  } catch (error) {
    const aborted = request.check() || error instanceof BudgetExceeded;
    request.end(step, {
      failure: aborted ? "aborted" : "error",
      usageIncomplete: (aborted && step.costs) || undefined,
    });
    throw error;
  }
}

function handleOf(request: Request): RequestBudget {
  return {
    [ENCLOSE]: (around) => (around && chainOf(around).includes(request) ? around : request),
    requestId: request.id,
    signal: request.signal,
    remainingMs: () => request.remainingMs(),
    model: ({ provider, name }, work) => runStep(request, { kind: "model", name, provider }, work),
    tool: (name, work) => runStep(request, { kind: "tool", name }, work),
    env() {
      const env = spawnEnv({ scope: request, stepId: stepIn(request) }, process.env);
      // It keeps no history, so only the file can tell a late child how it ended.
      request.ledger.journal?.open();
      return env;
    },
  };
}

async function run<Value>(request: Request, work: Work<RequestBudget, Value>): Promise<BudgetResult<Value>> {
  const refusal = refusalIn(request.parent, performance.now());
  if (refusal) return request.refuse(refusal.reason);
  request.arm();
  const finish = request.check()
    ? {}
    : await finishOrStop(request, 0, () => runAt({ scope: request }, () => work(handleOf(request))));
  // Or an allowance would never learn that it is not being held to its limit.
  if (request.unmeasured && !("error" in finish)) request.stop(request.unmeasured);
  const result = request.settle("error" in finish ? "error" : "completed");
  if (!("error" in finish)) return { ...finish, ...result };
  if (result.stopReason === "error") throw finish.error;
  debug("%o", finish.error);
  return result;
}

/**
 * Runs one request of any agent loop. It resolves at a stop even if `work` ignores the signal,
 * and rejects only with an error of the work's own.
 * @throws TypeError at once, for an option that is invalid or unknown.
 */
export function withBudget<Value>(
  options: BudgetOptions & { /** The agent, for the span `invoke_agent {name}`. */ name?: string },
  work: Work<RequestBudget, Value>,
): Promise<BudgetResult<Value>> {
  const { limits, labels } = readOptions(options);
  const { name = "agent", budgetMs, signal, parent } = options;
  const around = whereAmI(parent !== undefined);
  const scope = parent ? parent[ENCLOSE](around.scope) : around.scope;
  const stepId = nearestRequest(scope) === nearestRequest(around.scope) ? around.stepId : undefined;
  const request = newRequest(
    { ...labels, observer: undefined, name, budgetMs, limits, signal },
    { ...around, scope, stepId },
  );
  if (labels.observer) request.subscribe(labels.observer);
  return run(request, work);
}
