// What follows when a budget stops a request: the notice, the answer so far, the exit code, and a bound on the wait for Pi.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isBudgetStop, type Summary } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { EXIT_STOPPED } from "../support/exit-codes.ts";
import { describeUnmeasured, type StopCircumstances, stopNotice, stuckNotice } from "../views/notice.ts";
import { isTui, ownsProcess, printsText } from "./cli.ts";
import { exitNow, exitWith, printAnswer, watchTermination } from "./cli-process.ts";
import { walkBack } from "./messages.ts";
import type { Session } from "./session.ts";
import type { ShellCommands } from "./shell-commands.ts";

/** How long after a stop Pi may take to wind down. */
const GRACE_MS = 2000;

/** `pi -p` prints the last message, if that is a whole answer. */
function endsOnAnswer(ctx: ExtensionContext): boolean {
  for (const entry of walkBack(ctx)) {
    if (entry.type === "custom_message") return false;
    if (entry.type !== "message") continue;
    return entry.message.role === "assistant" && !["aborted", "error"].includes(entry.message.stopReason);
  }
  return false;
}

export function handleStops(pi: ExtensionAPI, session: Session, commands: ShellCommands): void {
  /** What a headless Pi has to show for the stopped work, unless it prints an answer itself. */
  let answer = "";
  let graceTimer: NodeJS.Timeout | undefined;

  function printOnce(): void {
    if (answer) printAnswer(answer);
    answer = "";
  }

  session.follow(({ request, steps, ctx, settings: { ceiling } }) => {
    const reader = session.readerOf(ctx);
    let queuedInput: StopCircumstances["queuedInput"];
    clearTimeout(graceTimer);

    function close(): void {
      session.close(ctx);
      commands.finishNow();
    }
    const unwatch = ownsProcess(ctx) && watchTermination({ close, reopen: session.lifecycle.reopen });

    function onStuck(): void {
      if (reader === "script") {
        printOnce();
        close();
        void exitNow();
      } else {
        session.tell(
          ctx,
          stuckNotice(request.timeline.summarize(request.elapsedMs()).running),
          "warning",
          request,
        );
      }
    }

    function announce(summary: Summary): void {
      const awaitingApproval =
        steps.undecided.size > 0 && summary.running.some(({ kind }) => kind === "wait");
      const underWay = awaitingApproval
        ? steps.runningTools
        : summary.running.filter(({ kind }) => kind === "tool");
      const ranTool = steps.ranTool || underWay.length > 0;
      const circumstances = {
        reader,
        ceiling,
        queuedInput,
        awaitingApproval,
        ranTool,
        sessionId: attempt(() => ctx.sessionManager.getSessionFile() && ctx.sessionManager.getSessionId()),
        background: commands.background(),
      };
      session.tell(ctx, stopNotice(request, summary, circumstances), "warning", request);
      graceTimer = setTimeout(onStuck, GRACE_MS);
      if (reader === "script") exitWith(EXIT_STOPPED);
      else graceTimer.unref();
    }

    function conclude(summary: Summary): void {
      const isStop = isBudgetStop(summary.stopReason);
      answer = (isStop || request.signal.aborted) && printsText(ctx) ? steps.textSoFar || answer : "";
      if (isStop) announce(summary);
      else if (request.unmeasured)
        session.tell(ctx, `Turn budget: ${describeUnmeasured(request.unmeasured)}`, "warning", request);
    }

    return {
      onStop() {
        if (attempt(() => ctx.hasPendingMessages())) queuedInput = isTui(ctx) ? "editor" : "queue";
      },
      onRecord(record) {
        if (record.type === "summary") conclude(record);
        if (record.type !== "settled") return;
        if (attempt(() => endsOnAnswer(ctx))) answer = "";
        // Another extension, or what a tool has left behind, may still hold a headless Pi.
        if (reader === "script") graceTimer?.unref();
        else clearTimeout(graceTimer);
        if (unwatch) unwatch();
      },
    };
  });

  pi.on("input", () => void (session.request || clearTimeout(graceTimer)));
  pi.on("session_shutdown", ({ reason }) => void (reason === "quit" && printOnce()));
}
