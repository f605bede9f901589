// What the request has left, in the footer and beside Pi's spinner.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import type { Observer } from "../core/observer.ts";
import type { Request } from "../core/request.ts";
import { attempt } from "../support/attempt.ts";
import { printable } from "../support/printable.ts";
import { fit } from "../views/fit.ts";
import { describeBudget, formatAllowed, typedBudget } from "../views/format.ts";
import { describeLeft, nextBudget } from "../views/status.ts";
import { subjectOf } from "./call-subject.ts";
import { isTui } from "./cli.ts";
import type { Run, Session } from "./session.ts";
import { EXTEND_KEY, hasRoomAround, lookAhead } from "./steering.ts";
import type { Steps } from "./steps.ts";

const STATUS_KEY = "turn-budget";
const BELL = "\x07";
/** The columns that Pi takes for the spinner and the border around it. */
const SPINNER_WIDTH = 10;

const shareLeft = (request: Request) => request.remainingMs() / request.allowedMs();

function colourFor(request: Request) {
  const share = shareLeft(request);
  if (share <= 0.1) return "error";
  return share <= 0.25 ? "warning" : "dim";
}

/** The oldest step that is running, and how many more there are: `bash npm test +2`. */
export function describeDoing({ request, answer }: Steps, cwd: string): string {
  const { running } = request.timeline;
  const [step] = running;
  if (!step) return "";
  const call = answer?.content.find((part) => part.type === "toolCall" && part.id === step.callId);
  const subject = call?.type === "toolCall" ? ` ${subjectOf(call.arguments, cwd)}` : "";
  const label = step.kind === "tool" ? `${step.name}${subject}`.trimEnd() : step.kind;
  return printable(running.size > 1 ? `${label} +${running.size - 1}` : label);
}

/** Between requests, the TUI's footer has the budget of the next. */
export function showNextBudget(session: Session, ctx: ExtensionContext): void {
  if (!isTui(ctx) || (session.request && !session.request.outcome)) return;
  const { ui } = ctx;
  const ahead = attempt(() => lookAhead(session, ctx));
  const next =
    ahead && describeBudget(nextBudget(ahead.settings, session.override, ahead.inheritedMs), formatAllowed);
  ui.setStatus(
    STATUS_KEY,
    next
      ? ui.theme.fg(session.override ? "accent" : "dim", `Next budget: ${next}`)
      : ui.theme.fg("error", "Invalid budget: see /budget"),
  );
}

function onChange(show: (text: string | undefined) => void): typeof show {
  let shown: string | undefined;
  return (text) => {
    if (text !== shown) show(text);
    shown = text;
  };
}

function showCountdown(session: Session, { request, steps, ctx, settings }: Run): Observer | undefined {
  if (!ctx.hasUI) return undefined;
  const { ui, cwd } = ctx;
  const inTui = isTui(ctx);
  const originalMs = request.budgetMs();
  // 0.73.1, which has no `mode`, hears the key only from some terminals.
  const offer = ctx.mode
    ? `${EXTEND_KEY} adds ${formatAllowed(originalMs)}`
    : `/budget +${typedBudget(originalMs)}`;
  const setFooter = onChange((text) => ui.setStatus(STATUS_KEY, text));
  const setSpinner = onChange((text) => ui.setWorkingMessage(text));
  // A dialog hides the spinner.
  const setAboveDialog = onChange((text) => ui.setWidget(STATUS_KEY, text ? [text] : undefined));

  const canExtend = () =>
    hasRoomAround(request) && request.budgetMs() < (settings.ceiling.budgetMs ?? Number.POSITIVE_INFINITY);
  const paint = (text: string) => (inTui ? ui.theme.fg(colourFor(request), text) : text);

  function besideSpinner(left: string): string {
    const late = shareLeft(request) <= 0.25;
    const parts = [left, late && canExtend() && offer, describeDoing(steps, cwd)].filter(Boolean);
    const text = fit(parts.join(" · "), process.stdout.columns - SPINNER_WIDTH);
    return late ? paint(text) : text;
  }

  function draw(): void {
    const left = request.outcome ? undefined : `${describeLeft(request).join(" · ")} left`;
    setFooter(left && paint(`Budget: ${left}`));
    if (!inTui) return;
    setSpinner(left && besideSpinner(left));
    // A deadline around the request does not wait.
    const paused = left && request.isPaused && canExtend();
    setAboveDialog(paused ? ui.theme.fg("muted", `Clock stopped for you, with ${left}`) : undefined);
  }

  return {
    onTick: draw,
    onRecord(record) {
      draw();
      if (record.type === "summary" && inTui && isBudgetStop(record.stopReason)) process.stdout.write(BELL);
      if (record.type === "settled") showNextBudget(session, ctx);
    },
  };
}

export function showBudget(pi: ExtensionAPI, session: Session): void {
  pi.on("session_start", (_event, ctx) => showNextBudget(session, ctx));
  session.follow((run) => showCountdown(session, run));
}
