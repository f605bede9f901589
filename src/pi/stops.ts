// What follows when a budget stops a request: the notice, the exit code, and a bound on the wait for Pi.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isBudgetStop, type Summary } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { describeUnmeasured, stopNotice, stuckNotice } from "../views/notice.ts";
import { ownsProcess } from "./cli.ts";
import { EXIT_STOPPED, exitNow, exitWith, watchTermination } from "./cli-process.ts";
import type { Session } from "./session.ts";

/** How long after a stop Pi may take to wind down. */
const GRACE_MS = 2000;

export function handleStops(pi: ExtensionAPI, session: Session): void {
  /** When a headless Pi must be gone, if its last request was stopped. */
  let exitBy: number | undefined;

  session.follow(({ request, steps, ctx, settings: { ceiling } }) => {
    const reader = session.readerOf(ctx);
    const close = () => session.close(ctx);
    const unwatch = ownsProcess(ctx) && watchTermination({ close, reopen: session.lifecycle.reopen });
    let hadQueuedInput = false;
    let graceTimer: NodeJS.Timeout | undefined;
    exitBy = undefined;

    function onStuck(): void {
      if (reader !== "script") {
        session.tell(
          ctx,
          stuckNotice(request.timeline.summarize(request.elapsedMs()).running),
          "warning",
          request,
        );
        return;
      }
      close();
      void exitNow();
    }

    function announce(summary: Summary): void {
      const awaitingApproval =
        steps.undecided.size > 0 && summary.running.some(({ kind }) => kind === "wait");
      const underWay = awaitingApproval
        ? steps.runningTools
        : summary.running.filter(({ kind }) => kind === "tool");
      const ranTool = steps.ranTool || underWay.length > 0;
      const lines = stopNotice(request, summary, {
        reader,
        ceiling,
        hadQueuedInput,
        awaitingApproval,
        ranTool,
      });
      session.tell(ctx, lines, "warning", request);
      graceTimer = setTimeout(onStuck, GRACE_MS);
      if (reader !== "script") return void graceTimer.unref();
      exitWith(EXIT_STOPPED);
      exitBy = performance.now() + GRACE_MS;
    }

    return {
      onStop() {
        hadQueuedInput = attempt(() => ctx.hasPendingMessages()) ?? false;
      },
      onRecord(record) {
        if (record.type === "summary" && isBudgetStop(record.stopReason)) announce(record);
        else if (record.type === "summary" && request.unmeasured) {
          session.tell(ctx, `Turn budget: ${describeUnmeasured(request.unmeasured)}`, "warning", request);
        } else if (record.type === "settled") {
          clearTimeout(graceTimer);
          if (unwatch) unwatch();
        }
      },
    };
  });

  // A stopped request may have left something that holds the process.
  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit" && exitBy) setTimeout(exitNow, Math.max(0, exitBy - performance.now())).unref();
  });
}
