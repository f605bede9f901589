// Pi's hooks during a request, one handler each: it asks whether the work may start, and tells the request what did.
// One abort does not hold on every version, so every way to start work asks again.
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { NO_MORE_TOOLS, REFUSED_CALL } from "../views/to-model.ts";
import { Children } from "./children.ts";
import { toUsage } from "./messages.ts";
import { StaleQueue } from "./queued.ts";
import type { Session } from "./session.ts";
import type { ShellCommands } from "./shell-commands.ts";
import { Landing } from "./wrap-up.ts";

export function registerHooks(pi: ExtensionAPI, session: Session, commands: ShellCommands): void {
  const children = new Children(session);
  const queue = new StaleQueue(session);
  const knownTools = new Set<string>();
  let landing: Landing | undefined;
  session.follow((run) => {
    landing = Landing.of(run, pi, session, commands);
    return landing;
  });

  function abortIfShut(ctx: ExtensionContext): boolean {
    const shut = session.isShut();
    if (shut) attempt(() => ctx.abort());
    return shut;
  }

  // An extension that continues every run would otherwise spin without letting a timer fire.
  pi.on("agent_start", async () => {
    if (session.isShut()) await sleep(10);
  });
  pi.on("agent_end", () => session.steps?.catchUp());

  // Model calls

  pi.on("context", async (event, ctx) => {
    const messages = queue.hasStale ? await queue.withoutStale(event.messages) : undefined;
    landing?.beforeModelCall();
    session.steps?.startModelCall(ctx);
    abortIfShut(ctx);
    return messages && { messages };
  });
  pi.on("before_provider_request", (_event, ctx) => void abortIfShut(ctx));
  pi.on("message_start", ({ message }) => {
    if (message.role === "assistant") session.steps?.hearAnswer(message, "start");
  });
  pi.on("message_update", ({ message }) => {
    if (message.role === "assistant") session.steps?.hearAnswer(message, "chunk");
  });
  pi.on("message_end", ({ message }, ctx) => {
    if (message.role === "user" || message.role === "custom") return queue.deliver(message, ctx);
    if (message.role !== "assistant") return undefined;
    session.steps?.hearAnswer(message, "end");
    if (message.stopReason === "error") landing?.beforeRetry();
    return undefined;
  });

  // Tools

  pi.on("tool_execution_start", ({ toolCallId, toolName, parentToolCallId }) => {
    if (!knownTools.has(toolName)) for (const { name } of pi.getAllTools()) knownTools.add(name);
    // The model writes the name, and one that it made up could be anything.
    session.steps?.startTool(toolCallId, knownTools.has(toolName) ? toolName : "unknown", parentToolCallId);
  });
  pi.on("tool_call", async (event, ctx): Promise<ToolCallEventResult> => {
    const { steps } = session;
    await children.prepare();
    steps?.catchUp();
    if (landing?.refusesTool()) return { block: true, reason: NO_MORE_TOOLS };
    const refusal = steps?.request.admit("toolCalls");
    // The allowed calls of a batch run first. A script that calls tools would only ask again.
    if (refusal && event.parentToolCallId) steps?.request.stop(refusal);
    if (abortIfShut(ctx) || refusal) return { block: true, reason: REFUSED_CALL };
    commands.expect(event, ctx.signal);
    let reads = 0;
    return {
      reason: REFUSED_CALL,
      // Pi reads this again after the later extensions' handlers, unless one gives a result of its own.
      get block() {
        if (++reads > 1) steps?.approve(event.toolCallId);
        return abortIfShut(ctx);
      },
    };
  });
  pi.on("tool_result", (event, ctx) => {
    if (session.steps) session.steps.ranTool = true;
    // 0.73.1 tells of the tool's end too late for that.
    landing?.beforeNextCall();
    return children.explainStops(event, ctx);
  });
  pi.on("tool_execution_end", (event, ctx) => {
    commands.forget(event.toolCallId);
    session.steps?.endTool(event, ctx);
    landing?.beforeNextCall();
  });

  // The model calls that Pi makes by itself

  pi.on("session_before_compact", (event, ctx) =>
    session.isShut() || session.steps?.startCompaction(event, ctx) === false ? { cancel: true } : undefined,
  );
  pi.on("session_compact", ({ compactionEntry: { usage } }) =>
    session.steps?.endCompaction({ usageIncomplete: !usage }, toUsage(usage)),
  );
  pi.on("session_compact_failed", ({ aborted }) =>
    session.steps?.endCompaction({ failure: aborted ? "aborted" : "error", usageIncomplete: true }),
  );
  // No limit could hold back a call that refreshes the prompt cache.
  pi.on("cache_warming_decision", () => {
    const { latest } = session;
    const limited = latest?.standings().some(({ key }) => key !== "toolCalls");
    return limited || session.isShut() || isBudgetStop(latest?.outcome?.reason)
      ? { action: "stop" }
      : undefined;
  });
}
