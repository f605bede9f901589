import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { attempt } from "../support/attempt.ts";
import { type NoticeLevel, writeLines } from "../support/notice.ts";
import { printable } from "../support/printable.ts";
import { mainContext } from "./cli.ts";

function uiOf(ctx: ExtensionContext | undefined) {
  return attempt(() => (ctx?.hasUI ? ctx.ui : undefined));
}

/** Shows `lines` in Pi's UI, or on stderr where there is none: a raw write would corrupt the TUI. */
export function notify(
  ctx: ExtensionContext | undefined,
  lines: string | readonly string[],
  level: NoticeLevel = "info",
): void {
  const text = [lines].flat().map(printable).join("\n");
  const ui = uiOf(ctx) ?? uiOf(mainContext());
  attempt(() => (ui ? ui.notify(text, level) : writeLines(text)));
}
