import { type RequestResult, type Spent, type Usage, wasCutShort } from "../contract/activity.ts";
import { Ledger } from "../core/ledger.ts";
import type { Observer } from "../core/observer.ts";
import { RunningScope } from "../core/running-scope.ts";
import { chainOf, nearestRequest, type Scope } from "../core/scope.ts";
import type { Variables } from "../support/env.ts";
import { spawnEnv } from "./environment.ts";
import { finishOrStop } from "./finish.ts";
import { type BudgetOptions, ENCLOSE, type Parent, readOptions } from "./options.ts";
import { runAt, whereAmI } from "./place.ts";
import { systemRuntime } from "./system-runtime.ts";

/** After a stop, Pi's `prompt()` takes a moment to return, and its session takes no prompt until then. */
const WIND_DOWN_MS = 1000;

export interface AllowanceResult<Value> extends Spent {
  /** What the work returned. Absent if it was stopped before it did. */
  value?: Value;
  /** That of the first request that did not complete, or else of the allowance itself. */
  stopReason: RequestResult["stopReason"];
  elapsedMs: number;
  /** Of the outermost requests, in the order in which they started. Each includes those nested in it. */
  requests: RequestResult[];
}

export interface AllowanceHandle {
  readonly signal: AbortSignal;
  /** The environment for a child process that is to spend from this allowance. */
  env(): Variables;
}

export interface Allowance extends Parent {
  /** What has been spent under it so far. */
  usage(): Usage;
  /** Puts every request that `work` starts under the allowance, and waits for their results too. */
  run<Value>(work: (handle: AllowanceHandle) => Value | Promise<Value>): Promise<AllowanceResult<Value>>;
}

/** Knows when none of the requests of this process inside a scope is waiting for its outcome. */
function watchRequests(): { observer: Observer; ended(): Promise<void> } {
  const open = new Set<string>();
  let onEnded: (() => void) | undefined;
  return {
    observer: {
      onRecord({ type, requestId }) {
        if (type === "opening") open.add(requestId);
        if (type === "summary" && open.delete(requestId) && open.size === 0) onEnded?.();
      },
    },
    ended: () =>
      new Promise((resolve) => {
        onEnded = resolve;
        if (open.size === 0) resolve();
      }),
  };
}

function resultOf(scope: RunningScope): AllowanceResult<never> {
  const { modelCalls, toolCalls, ...usage } = scope.ledger.spent;
  const notes = [...scope.requests.values()];
  const callerId = nearestRequest(scope)?.id;
  const requests = notes.flatMap(({ parentId, result }) => (parentId === callerId && result) || []);
  const failed = requests.find(({ stopReason }) => stopReason !== "completed");
  const stopped = requests.find(wasCutShort);
  const own = scope.signal.aborted ? scope.outcome?.reason : undefined;
  return {
    stopReason: stopped?.stopReason ?? own ?? failed?.stopReason ?? "completed",
    elapsedMs: scope.elapsedMs(),
    usage,
    usageIncomplete: notes.some(({ result }) => result?.usageIncomplete ?? true),
    modelCalls,
    toolCalls,
    requests,
  };
}

/**
 * Limits, an ID, attributes and a parent trace for all requests inside. Its time counts from now.
 * It holds no timer, so one that is no longer needed can simply be dropped.
 * @throws TypeError at once, for an option that is invalid or unknown.
 */
export function createAllowance(options: BudgetOptions = {}): Allowance {
  const { limits, labels } = readOptions(options);
  const { budgetMs, signal, parent } = options;
  const terms = {
    limits,
    deadline: systemRuntime.now() + (budgetMs ?? Number.POSITIVE_INFINITY),
    deadlineAt: budgetMs && systemRuntime.wallNow() + budgetMs,
  };
  const id = systemRuntime.newId();
  const ledger = new Ledger();

  function enclose(around: Scope | undefined): Scope {
    if (around && chainOf(around).some((scope) => scope.id === id)) return around;
    return {
      id,
      kind: "allowance",
      name: "allowance",
      parent: parent ? parent[ENCLOSE](around) : around,
      ledger,
      labels,
      signal,
      terms() {
        ledger.sync();
        return terms;
      },
    };
  }

  return {
    [ENCLOSE]: enclose,
    usage() {
      ledger.sync();
      const { modelCalls: _, toolCalls: __, ...usage } = ledger.spent;
      return usage;
    },
    async run(work) {
      const { scope: around, stepId, callerTrace } = whereAmI(true);
      const { observer, ended } = watchRequests();
      const scope = new RunningScope(
        { name: "run", parent: enclose(around), observer, callerTrace },
        systemRuntime,
      );
      const place = { scope, stepId };
      scope.arm();
      const handle = { signal: scope.signal, env: () => spawnEnv(place, process.env) };
      const finish = await finishOrStop(scope, WIND_DOWN_MS, () => runAt(place, () => work(handle)));
      await ended();
      scope.close("completed");
      scope.ledger.sync();
      if ("error" in finish && !scope.signal.aborted) throw finish.error;
      return { ...("error" in finish ? {} : finish), ...resultOf(scope) };
    },
  };
}
