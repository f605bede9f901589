// Whether this process is Pi's CLI, and which of its sessions is the CLI's own.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { attempt } from "../support/attempt.ts";
import { processWide } from "../support/process-wide.ts";

/** To `ctx`, an SDK host looks like print mode. Only the CLI names its process. */
export function isPiCli(): boolean {
  return process.title === "pi" || process.title === "pi-rpc";
}

const mainSession = processWide<{ ctx?: ExtensionContext }>("main-session", () => ({}));

/** The CLI's own session is the first to start; sub-agents may add others to its process. */
export function trackMainSession(pi: ExtensionAPI): void {
  if (!isPiCli()) return;
  pi.on("session_start", (_event, ctx) => {
    mainSession.ctx ??= ctx;
  });
  pi.on("session_shutdown", (_event, ctx) => {
    if (ownsProcess(ctx)) mainSession.ctx = undefined;
  });
}

export function mainContext(): ExtensionContext | undefined {
  return mainSession.ctx;
}

/** Only this session may touch the process: its signals, its exit and its exit code. */
export function ownsProcess(ctx: ExtensionContext): boolean {
  return attempt(() => mainSession.ctx?.sessionManager === ctx.sessionManager) ?? false;
}

/** `pi -p` or `pi --mode json`. */
export function isHeadlessCli(ctx: ExtensionContext): boolean {
  return ownsProcess(ctx) && !ctx.hasUI;
}

/** Whether the CLI's own session is open, and `ctx` belongs to another. */
export function isSubSession(ctx: ExtensionContext): boolean {
  return mainSession.ctx !== undefined && !ownsProcess(ctx);
}

/** 0.73.1 has no `ctx.mode`. */
export function isTui(ctx: ExtensionContext): boolean {
  return ctx.mode ? ctx.mode === "tui" : ctx.hasUI && process.stdout.isTTY;
}

/** Newer Pi aborts the run before it announces that it quits. By then it has let go of its input. */
export function isQuitting(ctx: ExtensionContext): boolean {
  if (!ownsProcess(ctx) || !ctx.hasUI) return false;
  return isTui(ctx) ? !process.stdin.isRaw : process.stdin.readableEnded;
}

/** An SDK host's `dispose()` says nothing, and only makes `ctx` stale. */
export function isDisposed(ctx: ExtensionContext): boolean {
  return attempt(() => ctx.cwd) === undefined;
}

/** `pi -p`, whose stdout is the answer as text. 0.73.1 has no `ctx.mode`. */
export function printsText(ctx: ExtensionContext): boolean {
  return isHeadlessCli(ctx) && (ctx.mode ?? process.argv[process.argv.indexOf("--mode") + 1]) !== "json";
}

/** Gives the TUI's user back a prompt that was not run. */
export function returnToEditor({ ui }: ExtensionContext, text: string): void {
  ui.setEditorText([text, ui.getEditorText()].filter(Boolean).join("\n\n"));
}
