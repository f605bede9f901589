// Outside the TUI, Pi keeps what was queued for a stopped request and delivers it during the next one.
// No extension can empty that queue, so such a message is emptied as it is delivered.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import { CONTINUE, WITHHELD } from "../views/to-model.ts";
import { textOf } from "./messages.ts";
import type { Session } from "./session.ts";

export function withholdQueued(pi: ExtensionAPI, session: Session): void {
  /** What is older than this was meant for a request that a budget stopped. */
  let stoppedAt = 0;
  /** Of the open request: the times of the messages that were withheld. */
  let withheld: number[] = [];
  let hasPrompt = false;
  let onlyWithheld = false;

  const emptied = <Message>(message: Message) => ({
    ...message,
    content: [{ type: "text" as const, text: WITHHELD }],
  });

  session.follow(({ request, ctx }) => {
    withheld = [];
    onlyWithheld = hasPrompt = false;
    return {
      onRecord({ type }) {
        if (type !== "settled") return;
        if (!ctx.hasPendingMessages()) stoppedAt = 0;
        else if (isBudgetStop(request.outcome?.reason)) stoppedAt = Date.now();
      },
    };
  });

  pi.on("input", ({ text }) => {
    if (text === CONTINUE) stoppedAt = 0;
  });

  pi.on("message_end", ({ message }, ctx) => {
    const { steps } = session;
    if (!steps || (message.role !== "user" && message.role !== "custom")) return undefined;
    // 0.84.2 delivers the queue as the stopped request winds down.
    const isLate = message.timestamp < stoppedAt || steps.request.signal.aborted;
    const isStale = hasPrompt && message.role === "user" && isLate;
    hasPrompt = true;
    onlyWithheld = isStale && steps.answer?.stopReason === "stop" && !ctx.hasPendingMessages();
    if (!isStale) return undefined;
    withheld.push(message.timestamp);
    session.tell(
      ctx,
      `Turn budget: this was queued for the stopped request, and was not run: ${textOf(message)}`,
      "warning",
    );
    return { message: emptied(message) };
  });

  pi.on("context", async ({ messages }) => {
    if (!stoppedAt) return undefined;
    // 0.73.1 has copied the messages before it tells of the newest.
    await nextTurn();
    // The request has its answer, and a follow-up that was withheld is no reason for another.
    if (onlyWithheld) session.request?.stop({ reason: "completed" });
    return {
      messages: messages.map((message) =>
        message.role === "user" && withheld.includes(message.timestamp) ? emptied(message) : message,
      ),
    };
  });
}
