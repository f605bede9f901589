import {
  type Attributes,
  type Context,
  type HrTime,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import {
  type Activity,
  isBudgetStop,
  type Opening,
  type Started,
  type Summary,
} from "../../../src/contract/activity.ts";
import type { ArmedEvent, TerminalEvent } from "../../../src/contract/events.ts";
import {
  activityAttributes,
  armedAttributes,
  identityAttributes,
  spanName,
  stopReasonOf,
  subjectOf,
  summaryAttributes,
  terminalAttributes,
} from "./attributes.ts";
import { TimeShares } from "./time-shares.ts";

export interface RequestSpan {
  span: Span;
  parent: Context;
  startedAt: number;
  budgetMs: number;
  nested: boolean;
  identity: Attributes;
  time: TimeShares;
  /** Pi fails only when its model does. Another loop may for any reason. */
  isPi: boolean;
  /** The spans of the steps that are running. */
  steps: Map<number | undefined, Span>;
  /** Arrives just before the terminal event, if the emitter sends one. */
  summary?: Summary;
}

/** The SDK would read a small plain number as a `performance.now()` value. */
function hrTime(epochMs: number, offsetMs: number): HrTime {
  const nanos = Math.round(((epochMs % 1000) + offsetMs) * 1e6);
  return [Math.trunc(epochMs / 1000) + Math.floor(nanos / 1e9), nanos % 1e9];
}

export function openRequestSpan(
  tracer: Tracer,
  parent: Context,
  event: ArmedEvent,
  opening?: Opening,
): RequestSpan {
  const startedAt = Date.parse(event.startedAt);
  const name = opening?.name ?? "pi";
  const options = { startTime: hrTime(startedAt, 0), attributes: armedAttributes(event, opening) };
  return {
    span: tracer.startSpan(`invoke_agent ${name}`, options, parent),
    parent,
    startedAt,
    budgetMs: event.budgetMs,
    nested: opening?.nested ?? false,
    identity: identityAttributes(event, opening),
    time: new TimeShares(),
    isPi: name === "pi",
    steps: new Map(),
  };
}

/** The end is the start plus the monotonic `elapsedMs`, so a step of the wall clock cannot bend the span. */
export function closeRequestSpan(request: RequestSpan, event: TerminalEvent): void {
  const { span, startedAt, summary, isPi } = request;
  request.budgetMs = event.budgetMs;
  span.setAttributes(terminalAttributes(event, summary, isPi));
  if (summary) span.setAttributes(summaryAttributes(summary));
  if (summary?.wrapUpMs !== undefined) span.addEvent("wrap_up", hrTime(startedAt, summary.wrapUpMs));
  const message = describeFailure(event, summary, isPi);
  if (message) span.setStatus({ code: SpanStatusCode.ERROR, message });
  span.end(hrTime(startedAt, event.elapsedMs));
}

function describeFailure(
  event: TerminalEvent,
  summary: Summary | undefined,
  isPi: boolean,
): string | undefined {
  const reason = stopReasonOf(event, summary);
  if (reason === "error") return isPi ? "the last model call failed" : "the work failed";
  if (reason === "wrap_up") return "wrapped up before it was done";
  if (reason !== "time") return reason && isBudgetStop(reason) ? `stopped by the ${reason} limit` : undefined;
  const longest = summary?.running[0];
  return `budget of ${event.budgetMs} ms expired${longest ? ` in ${spanName(longest)}` : ""}`;
}

/** The request's model is the last that its loop called. */
function nameModel({ span }: RequestSpan, step: Omit<Started, "type">): void {
  if (step.kind === "model" && !step.aside && step.parentStepId === undefined && span.isRecording())
    span.setAttributes(subjectOf(step));
}

export function openStepSpan(tracer: Tracer, request: RequestSpan, step: Omit<Started, "type">): Span {
  const span = tracer.startSpan(
    spanName(step),
    {
      kind: step.kind === "model" ? SpanKind.CLIENT : SpanKind.INTERNAL,
      startTime: hrTime(request.startedAt, step.startMs),
      attributes: request.identity,
    },
    trace.setSpan(request.parent, request.steps.get(step.parentStepId) ?? request.span),
  );
  request.steps.set(step.stepId, span);
  nameModel(request, step);
  return span;
}

export function closeStepSpan(tracer: Tracer, request: RequestSpan, activity: Activity): void {
  const span = request.steps.get(activity.stepId) ?? openStepSpan(tracer, request, activity);
  request.steps.delete(activity.stepId);
  // Only now is it known which model answered.
  span.updateName(spanName(activity));
  nameModel(request, activity);
  span.setAttributes(activityAttributes(activity, activity.endMs - request.budgetMs));
  if (activity.failure) span.setStatus({ code: SpanStatusCode.ERROR });
  span.end(hrTime(request.startedAt, activity.endMs));
}
