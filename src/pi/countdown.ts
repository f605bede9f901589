import type { Observer } from "../core/observer.ts";
import type { Request } from "../core/request.ts";
import { describeLeft } from "../views/status.ts";
import { isTui } from "./cli.ts";
import type { Run } from "./session.ts";

const STATUS_KEY = "turn-budget";

function colourFor(request: Request) {
  const share = request.remainingMs() / request.budgetMs();
  if (share <= 0.1) return "error";
  return share <= 0.25 ? "warning" : "dim";
}

/** Shows in the footer what the request has left. */
export function showCountdown({ request, ctx }: Pick<Run, "request" | "ctx">): Observer | undefined {
  if (!ctx.hasUI) return undefined;
  const { ui } = ctx;
  const coloured = isTui(ctx);
  let shown: string | undefined;

  function draw(): void {
    const text = request.outcome ? undefined : `Budget: ${describeLeft(request).join(" · ")} left`;
    if (text === shown) return;
    shown = text;
    ui.setStatus(STATUS_KEY, text && coloured ? ui.theme.fg(colourFor(request), text) : text);
  }

  return { onRecord: draw, onTick: draw };
}
