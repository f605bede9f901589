import { type BudgetEvent, toTimestamp } from "../contract/events.ts";
import { Request } from "../core/request.ts";
import type { Runtime } from "../core/runtime.ts";

export interface GuardOptions {
  budgetMs: number;
  correlationId?: string;
  /** Called at expiry, after the outcome is claimed and before `expired` is emitted. */
  abort(): void;
  emit(event: BudgetEvent): void;
  /** Called whenever the time left crosses a whole second. */
  tick?(remainingMs: number): void;
}

export interface Guard {
  readonly requestId: string;
  readonly deadlineAt: string;
  readonly state: "active" | "released" | "expired";
  /** Whole milliseconds since arming. */
  elapsedMs(): number;
  /** Expires if the deadline has passed, as it may have while a blocked event loop held the timer back. */
  check(): void;
  /** Releases, unless the deadline or an earlier call came first. */
  release(): void;
}

/** A request that is a deadline and its v1 events and no more, for work that is not one async function. */
export function armGuard(
  { budgetMs, correlationId, abort, emit, tick }: GuardOptions,
  runtime: Runtime,
): Guard {
  if (!Number.isSafeInteger(budgetMs) || budgetMs < 0) {
    throw new RangeError(`budgetMs must be a whole number of 0 or more, not ${budgetMs}`);
  }
  const request = new Request({ name: "guard", budgetMs, correlationId }, runtime);
  request.subscribe({ onStop: abort, onEvent: emit, onTick: () => tick?.(request.remainingMs()) });
  request.arm();
  return {
    requestId: request.id,
    deadlineAt: toTimestamp(request.startedAt + budgetMs),
    get state() {
      return !request.outcome ? "active" : request.outcome.reason === "time" ? "expired" : "released";
    },
    elapsedMs: () => request.elapsedMs(),
    check: () => void request.check(),
    release: () => request.close("completed"),
  };
}
