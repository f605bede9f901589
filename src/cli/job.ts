// The allowance around a command, and what it has come to.
import { isBudgetStop, type RequestResult, type Spent, type Usage } from "../contract/activity.ts";
import { toTimestamp } from "../contract/events.ts";
import type { Entry, RequestNote } from "../core/ledger.ts";
import { addUsage, type Limits, noUsage } from "../core/limits.ts";
import { RunningScope } from "../core/running-scope.ts";
import { chainOf, labelOf } from "../core/scope.ts";
import { EXIT_STOPPED } from "../support/exit-codes.ts";

/** A request that had started, and had given no result when the job ended. */
interface Vanished extends Partial<Omit<RequestResult, "stopReason">> {
  stopReason: "vanished";
  usage: Usage;
  usageIncomplete: true;
}

export type JobRequest = Pick<RequestNote, "requestId" | "name" | "parentId" | "correlationId"> & {
  startedAt: string;
} & (RequestResult | Vanished);

/** `result-v1.schema.json` describes it. */
export interface JobResult extends Spent {
  version: 1;
  stopReason: RequestResult["stopReason"];
  exitCode: number;
  elapsedMs: number;
  budgetMs: number | null;
  limits: Limits;
  correlationId: string | null;
  traceId: string | null;
  requests: JobRequest[];
}

/** An invalid setting is no budget: its step fails as any command does. */
const metBudget = (request: JobRequest): request is JobRequest & RequestResult =>
  isBudgetStop(request.refusedFor ?? request.stopReason);

export class Job extends RunningScope {
  /** By request, for those that never give a result. */
  readonly #spentBy = new Map<string, Usage>();
  #innerJobStop?: "time";

  /** Ends the job, whose command exited with `commandCode`. */
  finish(commandCode: number): JobResult {
    this.close(commandCode === 0 ? "completed" : "error");
    this.ledger.sync();
    const requests = [...this.requests.values()].map((note) => this.#describe(note));
    const own = this.outcome?.reason ?? "completed";
    const stop = isBudgetStop(own) ? own : (requests.find(metBudget)?.stopReason ?? this.#innerJobStop);
    if (own === "time") for (const { ledger } of chainOf(this.parent)) ledger.record({ stopped: own });
    const { modelCalls, toolCalls, ...usage } = this.ledger.spent;
    const trace = this.labels.trace ?? this.labels.callerTrace;
    return {
      version: 1,
      stopReason: stop ?? own,
      exitCode: stop ? EXIT_STOPPED : commandCode,
      elapsedMs: this.elapsedMs(),
      budgetMs: this.terms().budgetMs ?? null,
      limits: this.limits,
      usage,
      usageIncomplete: requests.some(({ usageIncomplete }) => usageIncomplete),
      modelCalls,
      toolCalls,
      correlationId: labelOf(this, "correlationId") ?? null,
      traceId: trace?.traceparent.split("-")[1] ?? null,
      requests,
    };
  }

  protected override onEntry(entry: Entry): void {
    super.onEntry(entry);
    if ("stopped" in entry) this.#innerJobStop = entry.stopped;
    if (!("spent" in entry)) return;
    for (let id = entry.by; id; id = this.requests.get(id)?.parentId)
      this.#spentBy.set(id, addUsage(this.#spentBy.get(id) ?? noUsage(), entry.spent));
  }

  #describe({ requestId, name, parentId, correlationId, startedAt, result }: RequestNote): JobRequest {
    const usage = this.#spentBy.get(requestId) ?? noUsage();
    const identity = {
      requestId,
      name,
      // A request around the job is not one of its own.
      parentId: parentId && this.requests.has(parentId) ? parentId : undefined,
      correlationId,
      startedAt: toTimestamp(startedAt),
    };
    return { ...identity, ...(result ?? { stopReason: "vanished", usage, usageIncomplete: true }) };
  }
}
