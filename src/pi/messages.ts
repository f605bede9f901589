// Reads Pi's messages and session entries.

import type { AgentEndEvent, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Usage } from "../contract/activity.ts";
import { withoutPath } from "../support/without-path.ts";

export type Message = AgentEndEvent["messages"][number];
export type AssistantMessage = Extract<Message, { role: "assistant" }>;
/** What a chat model, a classifier and an image model all say of their call. */
export type Answer = Pick<AssistantMessage, "provider" | "model" | "stopReason"> &
  Partial<Pick<AssistantMessage, "usage">>;

export function lastAnswer(event: AgentEndEvent): AssistantMessage | undefined {
  return event.messages.findLast((message) => message.role === "assistant");
}

/** An answer says `error` for some aborts, so the call's signal decides. */
export function failureOf({ stopReason }: Answer, signal: AbortSignal | undefined) {
  if (stopReason !== "error" && stopReason !== "aborted") return undefined;
  return signal?.aborted ? "aborted" : "error";
}

/** Providers and tools fill this in, so a count may be missing or absurd. */
export function toUsage(usage: AssistantMessage["usage"] | undefined): Usage {
  const sane = (value: number | undefined) => (value && value > 0 && Number.isFinite(value) ? value : 0);
  return {
    inputTokens: sane(usage?.input),
    outputTokens: sane(usage?.output),
    cacheReadTokens: sane(usage?.cacheRead),
    cacheWriteTokens: sane(usage?.cacheWrite),
    usd: sane(usage?.cost?.total),
  };
}

/** What Pi's own totals count for the entry. */
export function usageOf(entry: SessionEntry): Usage {
  const holder = entry.type === "message" ? entry.message : entry;
  return toUsage("usage" in holder ? holder.usage : undefined);
}

export const modelName = (id: string | undefined) => withoutPath(id ?? "unknown");

export const modelKey = (provider: string | undefined, id: string) => `${provider}/${modelName(id)}`;

/** A branch from its leaf backwards, where `getBranch` would first copy all of it. */
export function* walkBack(
  { sessionManager }: ExtensionContext,
  leaf = sessionManager.getLeafEntry(),
): Generator<SessionEntry> {
  for (let entry = leaf; entry; entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined)
    yield entry;
}

export function textOf(message: { content: string | { type: string; text?: string }[] } | undefined): string {
  const { content = "" } = message ?? {};
  return typeof content === "string"
    ? content
    : content.flatMap(({ type, text }) => (type === "text" && text) || []).join("\n");
}
