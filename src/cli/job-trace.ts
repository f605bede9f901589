import { exhausted, spendAttributes } from "../../exporters/otel/mapping/spend-attributes.ts";
import { type Attributes, isBudgetStop, type TraceContext } from "../contract/activity.ts";
import { describeBacklog, openExporter } from "./export.ts";
import type { JobResult } from "./job.ts";
import { complain } from "./output.ts";

const DRAIN_MS = 10_000;
/** Whoever cancels a job kills it soon after. */
const HURRIED_DRAIN_MS = 2000;

export interface JobTrace {
  /** The job's span, if traces are exported. */
  trace?: TraceContext;
  /** Ends the span, and sends all that the job's processes left in the outbox. */
  end(result: JobResult): Promise<void>;
}

/** No `outcome` and no `request_id`: those mark a span that counts as a request. */
function attributesOf(result: JobResult): Attributes {
  const { stopReason, budgetMs, correlationId } = result;
  const failure = isBudgetStop(stopReason) ? exhausted(stopReason) : stopReason;
  return {
    "process.exit.code": result.exitCode,
    "pi.turn_budget.stop_reason": stopReason,
    "pi.turn_budget.elapsed_ms": result.elapsedMs,
    "pi.turn_budget.requests": result.requests.length,
    ...spendAttributes(result),
    ...(budgetMs !== null && { "pi.turn_budget.budget_ms": budgetMs }),
    ...(correlationId && { "pi.turn_budget.correlation_id": correlationId }),
    ...(hasFailed(result) && { "error.type": failure }),
  };
}

const hasFailed = ({ stopReason }: JobResult) => stopReason !== "completed" && stopReason !== "aborted";

/** Nothing with export off. */
export async function startJobTrace(parent: TraceContext | undefined): Promise<JobTrace | undefined> {
  const { config, pipeline } = await openExporter();
  if (!pipeline) return undefined;
  const exportsSpans = config.targets.some(({ signal }) => signal === "traces");
  const span = exportsSpans ? pipeline.startSpan("job", parent) : undefined;
  return {
    trace: span?.traceparent ? { traceparent: span.traceparent, tracestate: span.tracestate } : undefined,
    async end(result) {
      span?.end({
        attributes: attributesOf(result),
        error: hasFailed(result)
          ? `The job exited with ${result.exitCode} (${result.stopReason}).`
          : undefined,
      });
      const left = await pipeline.drain(result.stopReason === "aborted" ? HURRIED_DRAIN_MS : DRAIN_MS);
      for (const line of describeBacklog(left)) complain(line);
    },
  };
}
