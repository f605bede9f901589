// Puts the processes and the sub-agents that a request starts inside it, and tells of those that a budget stopped.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import { childEnv, openLedgers } from "../kit/environment.ts";
import { surroundings } from "../kit/place.ts";
import { attempt } from "../support/attempt.ts";
import { setChildEnv } from "../support/env.ts";
import { describeStoppedChild } from "../views/notice.ts";
import { toModel } from "../views/to-model.ts";
import { ownsProcess } from "./cli.ts";
import type { Session } from "./session.ts";

export function encloseChildren(pi: ExtensionAPI, session: Session): void {
  const toldOf = new WeakSet<object>();
  /** A host's `process.env` is all its sessions', so only the CLI's own session ever has this. */
  let refreshEnv: (() => void) | undefined;

  session.follow(({ request, ctx }) => {
    if (ownsProcess(ctx)) {
      surroundings.processPlace = () => session.place();
      refreshEnv = () => {
        const place = session.place();
        setChildEnv(place ? childEnv(place, session.options) : {});
      };
    }
    return {
      onRecord(record) {
        if (record.type === "settled" && refreshEnv) setChildEnv({});
        if (record.type === "opening" || record.type === "extended") refreshEnv?.();
        if (record.type === "activity" && (record.kind === "tool" || record.kind === "wait")) refreshEnv?.();
        // A child that is starting has the old deadline, and must find the new one.
        if (record.type === "extended" || (record.type === "activity" && request.pausedMs > 0))
          request.ledger.journal?.open();
      },
    };
  });

  pi.on("tool_call", async () => {
    await session.request?.tracing?.ready?.();
    if (!refreshEnv) return;
    attempt(refreshEnv);
    attempt(() => session.request && openLedgers(session.request));
  });

  pi.on("tool_result", ({ content, parentToolCallId }, ctx) => {
    const { request } = session;
    if (!request || request.outcome || parentToolCallId) return undefined;
    request.ledger.sync();
    const stopped = [...request.requests.values()]
      .flatMap(({ parentId, result }) =>
        parentId === request.id && result && !toldOf.has(result) ? result : [],
      )
      .filter(({ stopReason }) => stopReason === "refused" || isBudgetStop(stopReason));
    if (stopped.length === 0) return undefined;
    for (const result of stopped) toldOf.add(result);
    const lines = stopped.map(describeStoppedChild);
    session.tell(
      ctx,
      lines.map((line) => `Turn budget: ${line}`),
      "warning",
      request,
    );
    return { content: [...content, { type: "text", text: `\n${toModel(lines.join(" "))}` }] };
  });
}
