import { AsyncLocalStorage } from "node:async_hooks";
import type { ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Observer } from "../core/observer.ts";
import type { Step } from "../core/request.ts";
import { isTui } from "./cli.ts";
import type { Run } from "./session.ts";
import type { Steps } from "./steps.ts";

/** Enough for Pi to start a tool that nobody is asked about. */
const APPROVAL_MS = 20;

interface Dialog {
  name: string;
  /** What was working when it opened. Anything else that starts shows that the run does not wait for it. */
  before: Set<Step>;
  /** Set while the run waits for it. */
  endWait?: () => void;
}

/** The innermost steps that are at work, which a tool that awaits approval is not. */
function workingSteps({ request, runningTools }: Steps): Step[] {
  const running = [...request.timeline.running].filter(({ aside }) => !aside);
  const callers = new Set(running.map(({ parentStepId }) => parentStepId));
  const others = running.filter(({ kind }) => kind !== "tool" && kind !== "wait");
  return [...others, ...runningTools.filter(({ stepId }) => !callers.has(stepId))];
}

/** It opened with nothing at work, or one tool is left that may be the asker. Pi's own, which cost nothing, never are. */
function holdsUp({ before }: Dialog, [step, ...others]: Step[]): boolean {
  return step ? others.length === 0 && step.kind === "tool" && step.costs === true : before.size === 0;
}

/**
 * Times the dialogs that hold a request up, and in the TUI stops its clock for them. At a stop it
 * dismisses them, so that a late "yes" starts nothing. All extensions share one `ui`, and Pi has no
 * hook that can close a dialog, so this wraps its methods until the request settles.
 */
export function watchDialogs({ request, steps, ctx }: Run): Observer | undefined {
  if (!ctx.hasUI) return undefined;
  const { ui } = ctx;
  const inTui = isTui(ctx);
  const stopped = request.signal;
  const { select, confirm, input, editor, custom } = ui;
  const candidates = new Set<Dialog>();
  // An extension may hold on to a wrapper, which must not dismiss its dialogs for good.
  let watching = true;

  // What a key opens, through a command or a shortcut, is the user's own panel.
  const fromKey = new AsyncLocalStorage<true>();
  const unwatchKeys = inTui && ui.onTerminalInput(() => void fromKey.enterWith(true));

  function startWait(name: string): () => void {
    const resume = inTui ? request.pause() : undefined;
    const step = request.observe({ kind: "wait", name });
    return () => {
      resume?.();
      if (step) request.end(step, { failure: stopped.aborted ? "aborted" : undefined });
    };
  }

  function review(): void {
    const working = candidates.size > 0 ? workingSteps(steps) : [];
    for (const dialog of candidates) {
      if (working.some((step) => !dialog.before.has(step))) drop(dialog);
      else if (holdsUp(dialog, working)) dialog.endWait ??= startWait(dialog.name);
    }
  }

  function drop(dialog: Dialog): void {
    if (candidates.delete(dialog)) dialog.endWait?.();
  }

  async function timed<Answer>(name: string, open: () => Promise<Answer>): Promise<Answer> {
    if (!watching || fromKey.getStore()) return open();
    steps.catchUp();
    const dialog = { name, before: new Set([...workingSteps(steps), ...steps.runningTools]) };
    candidates.add(dialog);
    review();
    // No record says that a tool has been approved.
    setTimeout(review, APPROVAL_MS).unref();
    try {
      return await open();
    } finally {
      drop(dialog);
    }
  }

  const dismissible = (options?: ExtensionUIDialogOptions) =>
    watching ? { ...options, signal: AbortSignal.any([stopped, options?.signal ?? stopped]) } : options;

  ui.select = (title, choices, options) =>
    timed("select", () => select(title, choices, dismissible(options)));
  ui.confirm = (title, message, options) =>
    timed("confirm", () => confirm(title, message, dismissible(options)));
  ui.input = (title, placeholder, options) =>
    timed("input", () => input(title, placeholder, dismissible(options)));
  ui.editor = (title, prefill) => timed("editor", () => editor(title, prefill));
  ui.custom = (factory, options) => timed("custom", () => custom(factory, options));

  return {
    onTick: review,
    onRecord({ type }) {
      // Later, so that every observer hears this record before the one that it leads to.
      if (candidates.size > 0) queueMicrotask(review);
      if (type !== "settled") return;
      watching = false;
      candidates.clear();
      Object.assign(ui, { select, confirm, input, editor, custom });
      fromKey.disable();
      if (unwatchKeys) unwatchKeys();
    },
  };
}
