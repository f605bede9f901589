import type { ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Observer } from "../core/observer.ts";
import type { Run } from "./session.ts";

/**
 * Times the dialogs that extensions open during a request, and dismisses them at a stop, so
 * that a late "yes" starts nothing. All extensions share one `ui`, and Pi has no hook that can
 * close a dialog, so this wraps its methods until the request settles.
 */
export function watchDialogs({ request, ctx }: Run): Observer | undefined {
  if (!ctx.hasUI) return undefined;
  const { ui } = ctx;
  const stopped = request.signal;
  const { select, confirm, input, editor, custom } = ui;
  // An extension may hold on to a wrapper, which must not dismiss its dialogs for good.
  let watching = true;

  async function timed<Answer>(name: string, open: () => Promise<Answer>): Promise<Answer> {
    if (!watching) return open();
    const step = request.observe({ kind: "wait", name });
    try {
      return await open();
    } finally {
      if (step) request.end(step, { failure: stopped.aborted ? "aborted" : undefined });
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
    onRecord({ type }) {
      if (type !== "settled") return;
      watching = false;
      Object.assign(ui, { select, confirm, input, editor, custom });
    },
  };
}
