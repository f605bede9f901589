// Gets an answer before the hard stop. Each notice is appended to the conversation and stays there:
// a model that signs its thinking refuses a request whose past has changed.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { labelOf } from "../core/scope.ts";
import { WrapUp } from "../core/wrap-up.ts";
import { describeLeft } from "../views/status.ts";
import { LAST_CALL, NO_MORE_TOOLS, NOTICE_TYPE, timeIsShort } from "../views/to-model.ts";
import { isCurrentPi } from "./lifecycle.ts";
import type { Session } from "./session.ts";
import type { ShellCommands } from "./shell-commands.ts";

/** A model may try one more tool before it answers. */
const MOST_LAST_CALLS = 2;

export function wrapUpInTime(pi: ExtensionAPI, session: Session, commands: ShellCommands): void {
  let open: { plan: WrapUp; told?: "mark" | "last call"; lastCalls: number } | undefined;

  // Old Pi can put a message after a tool's result only through its steering queue.
  const delivery = isCurrentPi(pi) ? { triggerTurn: false } : { deliverAs: "steer" as const };

  session.follow(({ request, steps }) => {
    const percent = labelOf(request, "wrapUpPercent");
    open = percent === undefined ? undefined : { plan: new WrapUp(request, percent), lastCalls: 0 };
    const plan = open?.plan;
    if (!plan) return undefined;
    let timer: NodeJS.Timeout | undefined;
    request.subscribe(plan);

    // A model call that is under way is left to finish: it may be the answer.
    const watchReserve = () => {
      clearTimeout(timer);
      if (request.outcome || steps.runningTools.length === 0) return;
      if (plan.msUntilReserve() > 0) {
        timer = setTimeout(watchReserve, Math.min(plan.msUntilReserve(), 1000));
        return;
      }
      request.cutShortBy ??= request.timeStop();
      commands.stop();
    };
    return {
      onTick: watchReserve,
      onRecord({ type }) {
        // Once Pi has decided on the tool.
        if (type === "started" || type === "summary") clearTimeout(timer);
        if (type === "started")
          timer = setTimeout(watchReserve, Math.max(0, Math.min(plan.msUntilReserve(), 1000)));
      },
    };
  });

  /** Only around a tool, when another model call is certain. At any other time the notice would cause one. */
  function advise(next: "toolCalls" | "modelCalls", ctx: ExtensionContext): void {
    const { steps } = session;
    if (!open || !steps || session.isShut() || ctx.signal?.aborted) return;
    const { request } = steps;
    steps.catchUp();
    request.cutShortBy ??= open.plan.reserveReached(next);
    const due = request.cutShortBy
      ? "last call"
      : next === "modelCalls" && open.plan.isAtMark()
        ? "mark"
        : undefined;
    if (!due || open.told === due || open.told === "last call") return;
    open.told = due;
    request.wrapUpMs ??= request.elapsedMs();
    const left = describeLeft(request).join(", ");
    const content = due === "mark" ? timeIsShort(left) : LAST_CALL;
    pi.sendMessage({ customType: NOTICE_TYPE, content, display: false }, delivery);
    const what = due === "mark" ? "told to wrap up" : "asked for its last answer";
    session.tell(ctx, `Turn budget: with ${left} left, the model was ${what}.`, "warning", request);
  }

  pi.on("tool_call", (_event, ctx) => {
    advise("toolCalls", ctx);
    return open && session.request?.cutShortBy ? { block: true, reason: NO_MORE_TOOLS } : undefined;
  });
  pi.on("tool_result", (_event, ctx) => advise("modelCalls", ctx));

  pi.on("context", () => {
    const { steps } = session;
    if (open?.told !== "last call" || !steps) return;
    const hasAnswered = steps.answer?.stopReason === "stop";
    if (hasAnswered || ++open.lastCalls > MOST_LAST_CALLS) steps.request.stop({ reason: "wrap_up" });
  });
}
