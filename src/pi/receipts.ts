// The receipt in the transcript. It is a custom entry of Pi's session, so it is kept, and the model never sees it.
import type {
  CustomEntry,
  EntryRenderer,
  ExtensionAPI,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import type { Receipt } from "../store/receipt.ts";
import { isTui } from "./cli.ts";
import { walkBack } from "./messages.ts";
import type { Session } from "./session.ts";

export const STEPS_TYPE = "pi-turn-budget-steps";

type Terminal = typeof import("./terminal.ts");

export const loadTerminal = (): Promise<Terminal> => import("./terminal.ts");

/** Pi leaves a column free on each side of a notice. */
const noticeWidth = (ctx: ExtensionContext) => (isTui(ctx) ? process.stdout.columns - 2 : undefined);

function lastEntry(ctx: ExtensionContext): CustomEntry | undefined {
  for (const entry of walkBack(ctx))
    if (entry.type === "custom" && entry.customType === STEPS_TYPE) return entry;
  return undefined;
}

/** `/budget last`: of this session, or else of this folder. */
export async function showLast(session: Session, ctx: ExtensionContext): Promise<string[]> {
  const { drawReceipt, drawLastStored } = await loadTerminal();
  const entry = lastEntry(ctx);
  const look = { width: noticeWidth(ctx) };
  return entry ? drawReceipt(entry, ctx, look) : drawLastStored(session.options, ctx.cwd, look);
}

const opensByItself = ({ data }: CustomEntry) => isBudgetStop(Object(data).stopReason);

export function showReceipts(pi: ExtensionAPI, session: Session): void {
  /** Pi may draw the transcript of a resumed session before it starts it. */
  let ready: { terminal: Terminal; ctx: ExtensionContext } | undefined;

  pi.on("session_start", async (_event, ctx) => {
    if (isTui(ctx)) ready = { terminal: await loadTerminal(), ctx };
  });

  // Pi asks every entry for its lines in every frame, and for a new component when the theme changes.
  const render: EntryRenderer<Receipt> = (entry, { expanded }, theme) => {
    let lines: string[] = [];
    let drawnAt: number | undefined;
    return {
      render(width) {
        if (!ready || width === drawnAt) return lines;
        const look = {
          width: width - 2,
          open: expanded || opensByItself(entry),
          paint: theme.fg.bind(theme),
        };
        lines = ready.terminal.drawReceipt(entry, ready.ctx, look).map((line) => ` ${line}`);
        drawnAt = width;
        return lines;
      },
      invalidate() {
        drawnAt = undefined;
      },
    };
  };

  // 0.73.1 draws no entries, so there a receipt is a notice.
  function notifyOfLast(): void {
    const entry = ready && lastEntry(ready.ctx);
    if (!ready || !entry) return;
    const { terminal, ctx } = ready;
    session.tell(
      ctx,
      terminal.drawReceipt(entry, ctx, { width: noticeWidth(ctx), open: opensByItself(entry) }),
    );
  }

  if ("registerEntryRenderer" in (pi as object)) pi.registerEntryRenderer(STEPS_TYPE, render);
  else session.follow(() => ({ onRecord: ({ type }) => type === "settled" && notifyOfLast() }));
}
