import type { Attributes } from "@opentelemetry/api";
import {
  type Activity,
  callsModel,
  isBudgetStop,
  type Opening,
  type Summary,
  totalInputTokens,
} from "../../../src/contract/activity.ts";
import { type ArmedEvent, EXPIRED, type TerminalEvent } from "../../../src/contract/events.ts";
import { withoutPath } from "../../../src/support/without-path.ts";
import { exhausted, spendAttributes } from "./spend-attributes.ts";

export const OUTCOME = "pi.turn_budget.outcome";
export const STOP_REASON = "pi.turn_budget.stop_reason";
export const NESTED = "pi.turn_budget.nested";

export const outcomeOf = (event: TerminalEvent) => (event.eventType === EXPIRED ? "expired" : "released");

/** Another v1 emitter sends no summary, so only its expiries have a known reason. */
export function stopReasonOf(event: TerminalEvent, summary: Summary | undefined) {
  return event.eventType === EXPIRED ? "time" : summary?.stopReason;
}

/** On every span, so that the steps of a request that was killed can still be found. */
export function identityAttributes(event: ArmedEvent, opening: Opening | undefined): Attributes {
  return {
    "gen_ai.conversation.id": opening?.sessionId,
    "pi.turn_budget.request_id": event.requestId,
    "pi.turn_budget.correlation_id": event.correlationId,
    [NESTED]: opening?.nested ?? false,
  };
}

export function armedAttributes(event: ArmedEvent, opening: Opening | undefined): Attributes {
  return {
    ...opening?.attributes,
    ...identityAttributes(event, opening),
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": opening?.name ?? "pi",
    "pi.turn_budget.budget_ms": event.budgetMs,
  };
}

export function terminalAttributes(
  event: TerminalEvent,
  summary: Summary | undefined,
  isPi: boolean,
): Attributes {
  const failure = isPi ? "model_error" : "work_error";
  const reason = stopReasonOf(event, summary);
  const stopped = reason !== undefined && isBudgetStop(reason);
  return {
    "pi.turn_budget.budget_ms": event.budgetMs,
    "pi.turn_budget.elapsed_ms": event.elapsedMs,
    // A release proves no more about side effects than an expiry does.
    "pi.turn_budget.external_state": "unknown",
    "pi.turn_budget.abort_requested": stopped,
    "error.type": stopped ? exhausted(reason) : reason === "error" ? failure : undefined,
    [OUTCOME]: outcomeOf(event),
    [STOP_REASON]: reason,
  };
}

export function summaryAttributes(summary: Summary): Attributes {
  const { split } = summary;
  const running = summary.stopReason === "time" ? summary.running : [];
  return {
    "pi.turn_budget.model_ms": split.modelMs,
    "pi.turn_budget.tool_ms": split.toolMs,
    "pi.turn_budget.wait_ms": split.waitMs,
    "pi.turn_budget.other_ms": split.otherMs,
    ...spendAttributes(summary),
    "pi.turn_budget.running_at_expiry": running.map(spanName).join(", ") || undefined,
    "pi.turn_budget.running_for_ms": running[0]?.forMs,
    "pi.turn_budget.wrap_up_ms": summary.wrapUpMs,
    "pi.turn_budget.extended_ms": summary.extendedMs,
    "pi.turn_budget.paused_ms": summary.pausedMs,
  };
}

const OPERATIONS = {
  model: "chat",
  tool: "execute_tool",
  wait: "wait_for_user",
  compaction: "compact",
  retry: "retry_backoff",
  usage: "usage",
} as const;

/** Where the conventions' name for a provider is not Pi's. */
const PROVIDER_NAMES = new Map<string | undefined, string>([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["azure-openai-responses", "azure.ai.openai"],
  ["google", "gcp.gemini"],
  ["google-vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["openai-codex", "openai"],
  ["xai", "x_ai"],
]);

/** Where the conventions' name for a finish reason is not Pi's. */
const FINISH_REASONS = new Map([["toolUse", "tool_call"]]);

export function spanName({ kind, name }: Pick<Activity, "kind" | "name">): string {
  return `${OPERATIONS[kind]} ${withoutPath(name)}`;
}

/** The model or the tool, which is also what the counters go by. */
export function subjectOf(step: Pick<Activity, "kind" | "name" | "provider">): Attributes {
  const { kind, name, provider } = step;
  if (kind === "tool") return { "gen_ai.tool.name": withoutPath(name) };
  if (!callsModel(step) && kind !== "usage") return {};
  return {
    ...(provider && { "gen_ai.provider.name": PROVIDER_NAMES.get(provider) ?? provider }),
    "gen_ai.request.model": withoutPath(name),
  };
}

function responseAttributes({
  name,
  responseModel,
  finishReason,
  firstChunkMs,
  failure,
}: Activity): Attributes {
  // Pi names the model that answered only where it is another than the one asked.
  const model = responseModel ?? (finishReason && !failure ? name : undefined);
  return {
    "gen_ai.response.model": model && withoutPath(model),
    "gen_ai.response.finish_reasons": finishReason && [FINISH_REASONS.get(finishReason) ?? finishReason],
    "gen_ai.response.time_to_first_chunk": firstChunkMs && firstChunkMs / 1000,
  };
}

function usageAttributes({ usage, reasoningTokens, usageIncomplete }: Activity): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage && totalInputTokens(usage),
    "gen_ai.usage.output_tokens": usage?.outputTokens,
    "gen_ai.usage.reasoning.output_tokens": reasoningTokens,
    "gen_ai.usage.cache_read.input_tokens": usage?.cacheReadTokens,
    "gen_ai.usage.cache_write.input_tokens": usage?.cacheWriteTokens,
    // Langfuse reads these two.
    "gen_ai.usage.cache_creation.input_tokens": usage?.cacheWriteTokens,
    "gen_ai.usage.cost": usage?.usd,
    "pi.turn_budget.cost_usd": usage?.usd,
    "pi.turn_budget.usage_incomplete": usageIncomplete || undefined,
  };
}

export function activityAttributes(activity: Activity, overrunMs: number): Attributes {
  const { kind, failure } = activity;
  return {
    ...subjectOf(activity),
    ...responseAttributes(activity),
    ...usageAttributes(activity),
    "gen_ai.operation.name": kind === "model" || kind === "tool" ? OPERATIONS[kind] : undefined,
    "gen_ai.tool.call.id": activity.callId,
    "pi.turn_budget.overrun_ms": overrunMs > 0 ? overrunMs : undefined,
    "error.type": failure === "error" ? `${kind}_error` : failure,
  };
}
