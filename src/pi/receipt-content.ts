// A stored receipt has no commands and no paths. Pi's session has them, in the entries before the receipt's.
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { ARMED, RECEIPT_TYPE } from "../contract/events.ts";
import type { Content } from "../views/receipt.ts";
import { subjectOf } from "./call-subject.ts";
import { walkBack } from "./messages.ts";

const EDITING_TOOLS = ["edit", "write"];

function messagesBefore(receipt: SessionEntry, ctx: ExtensionContext) {
  const messages = [];
  for (const entry of walkBack(ctx, receipt)) {
    if (
      entry.type === "custom" &&
      entry.customType === RECEIPT_TYPE &&
      Object(entry.data).eventType === ARMED
    )
      break;
    if (entry.type === "message") messages.push(entry.message);
  }
  return messages.reverse();
}

export function findContent(receipt: SessionEntry, ctx: ExtensionContext): Content {
  const subjects = new Map<string, string[]>();
  const answered = new Map<string, number>();
  const edited = new Set<string>();

  function hearCall(id: string, args: Record<string, unknown> | undefined): void {
    if (!subjects.has(id)) subjects.set(id, []);
    subjects.get(id)?.push(subjectOf(args, ctx.cwd));
  }

  function hearResult(id: string, tool: string, succeeded: boolean): void {
    const repeat = answered.get(id) ?? 0;
    answered.set(id, repeat + 1);
    const path = subjects.get(id)?.[repeat];
    if (path && succeeded && EDITING_TOOLS.includes(tool)) edited.add(path);
  }

  for (const message of messagesBefore(receipt, ctx)) {
    // Pi runs no call of an answer that failed.
    if (message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted")
      for (const part of message.content) if (part.type === "toolCall") hearCall(part.id, part.arguments);
    if (message.role !== "toolResult") continue;
    hearResult(message.toolCallId, message.toolName, !message.isError);
    for (const { id, name, arguments: args, status } of message.nestedCalls?.calls ?? []) {
      hearCall(id, args);
      hearResult(id, name, status === "ok");
    }
  }
  return { subjects, edited: [...edited] };
}
