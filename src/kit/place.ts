// Where in the tree of scopes the running code is. All copies of the package in a process share this.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Tracing } from "../core/observer.ts";
import { labelOf, type Scope } from "../core/scope.ts";
import { processWide } from "../support/process-wide.ts";
import { type Inheritance, inherit, withoutLeftovers } from "./environment.ts";

export interface Place {
  scope: Scope;
  /** The running step of the nearest request. */
  stepId?: number;
}

interface Surroundings {
  storage: AsyncLocalStorage<Place>;
  /** Pi's CLI has one request at a time, and whatever starts in its process meanwhile is inside it. */
  processPlace?: () => Place | undefined;
  /** For the requests that have none nearer. */
  tracing?: Tracing;
}

export const surroundings = processWide<Surroundings>("surroundings", () => ({
  storage: new AsyncLocalStorage(),
}));

/**
 * What encloses a scope that starts here and now. Work that an allowance's `run` left behind stays under it,
 * unless it names an allowance of its own: a shared worker keeps the async context of its first caller.
 * @throws InvalidValue
 */
export function whereAmI(namesItsOwn = false): Inheritance {
  const stored = surroundings.storage.getStore();
  const isStale = namesItsOwn && stored?.scope.kind === "allowance" && stored.scope.terms().ending;
  const place = (isStale ? undefined : stored) ?? surroundings.processPlace?.();
  const scope = withoutLeftovers(place?.scope);
  if (!scope) return inherit();
  return {
    scope,
    stepId: scope === place?.scope ? place.stepId : undefined,
    callerTrace: labelOf(scope, "callerTrace"),
  };
}

/** Runs `work` at `place`: scopes that it opens are inside, and with a host's tracer so are its spans. */
export function runAt<Value>(place: Place, work: () => Value): Value {
  const { scope, stepId } = place;
  const tracing = scope.kind === "request" ? labelOf(scope, "tracing") : undefined;
  return surroundings.storage.run(place, tracing ? () => tracing.enter(scope.id, stepId, work) : work);
}

/** Makes `tracing` the one for all requests that have none nearer, until the returned function is called. */
export function setTracing(tracing: Tracing): () => void {
  surroundings.tracing = tracing;
  return () => {
    if (surroundings.tracing === tracing) surroundings.tracing = undefined;
  };
}
