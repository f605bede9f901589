// Pi's hooks, each asking the request whether work may start and telling it what did.
// One abort does not hold on every version, so every way to start work asks again.
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import { barrierTo } from "../core/scope.ts";
import { attempt } from "../support/attempt.ts";
import { REFUSED_TOOL } from "../views/to-model.ts";
import { toUsage } from "./messages.ts";
import type { Session } from "./session.ts";

export function registerHooks(pi: ExtensionAPI, session: Session): void {
  const knownTools = new Set<string>();

  function abortIfShut(ctx: ExtensionContext): boolean {
    const shut = session.isShut();
    if (shut) attempt(() => ctx.abort());
    return shut;
  }

  // An extension that continues every run would otherwise spin without letting a timer fire.
  pi.on("agent_start", async () => {
    if (session.isShut()) await sleep(10);
  });

  pi.on("context", (_event, ctx) => {
    session.steps?.startModelCall(ctx);
    abortIfShut(ctx);
  });
  pi.on("before_provider_request", (_event, ctx) => void abortIfShut(ctx));
  pi.on("message_start", ({ message }) => {
    if (message.role === "assistant") session.steps?.hearAnswer(message, "start");
  });
  pi.on("message_update", ({ message }) => {
    if (message.role === "assistant") session.steps?.hearAnswer(message, "chunk");
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") session.steps?.hearAnswer(message, "end");
  });
  pi.on("agent_end", () => session.steps?.catchUp());

  pi.on("tool_execution_start", ({ toolCallId, toolName, parentToolCallId }) => {
    if (!knownTools.has(toolName)) for (const { name } of pi.getAllTools()) knownTools.add(name);
    // The model writes the name, and one that it made up could be anything.
    session.steps?.startTool(toolCallId, knownTools.has(toolName) ? toolName : "unknown", parentToolCallId);
  });

  pi.on("tool_call", ({ toolCallId, parentToolCallId }, ctx): ToolCallEventResult => {
    const { steps } = session;
    steps?.catchUp();
    const refusal = steps?.request.admit("toolCalls");
    // The allowed calls of a batch run first. A script that calls tools would only ask again.
    if (refusal && parentToolCallId) steps?.request.stop(refusal);
    if (abortIfShut(ctx) || refusal) return { block: true, reason: REFUSED_TOOL };
    let reads = 0;
    return {
      reason: REFUSED_TOOL,
      // Pi reads this again after the later extensions' handlers, unless one gives a result of its own.
      get block() {
        const step = ++reads > 1 && steps?.toolOf(toolCallId);
        if (step) steps?.undecided.delete(step);
        return abortIfShut(ctx);
      },
    };
  });
  pi.on("tool_result", () => {
    if (session.steps) session.steps.ranTool = true;
  });
  pi.on("tool_execution_end", (event, ctx) => session.steps?.endTool(event, ctx));

  pi.on("session_before_compact", ({ signal, willRetry }, ctx) => {
    const { steps } = session;
    if (session.isShut()) return { cancel: true };
    if (!steps) return undefined;
    const { request } = steps;
    steps.catchUp();
    request.answered = steps.answer?.stopReason === "stop" && !willRetry && !ctx.hasPendingMessages();
    const barrier = barrierTo("modelCalls", request.standings());
    if (!barrier && steps.startCompaction(signal, ctx)) return undefined;
    // After a good answer the compaction can wait. After a failed one the request needed it.
    if (barrier && steps.isBackingOff) request.stop(barrier);
    return { cancel: true };
  });
  pi.on("session_compact", ({ compactionEntry: { usage } }) =>
    session.steps?.endCompaction({ usageIncomplete: !usage }, toUsage(usage)),
  );
  pi.on("session_compact_failed", ({ aborted }) =>
    session.steps?.endCompaction({ failure: aborted ? "aborted" : "error", usageIncomplete: true }),
  );

  // Pi refreshes the prompt cache with model calls of its own, which no limit could hold back.
  pi.on("cache_warming_decision", () => {
    const { latest } = session;
    const limited = latest?.standings().some(({ key }) => key !== "toolCalls");
    return limited || session.isShut() || isBudgetStop(latest?.outcome?.reason)
      ? { action: "stop" }
      : undefined;
  });
}
