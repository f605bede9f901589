// What the owner does to a budget by hand: more time for this request, and an override for the next.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { LIMIT_KEYS } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import { chainOf, DEFAULT_BUDGET_MS, timeLeftBy } from "../core/scope.ts";
import { inherit } from "../kit/environment.ts";
import { whereAmI } from "../kit/place.ts";
import { budgetFor, type Settings } from "../settings/resolve.ts";
import { BUDGET_NAMES, type Budget, SETTINGS } from "../settings/table.ts";
import { attempt } from "../support/attempt.ts";
import { processWide } from "../support/process-wide.ts";
import { describeBudget, formatAllowed, spellBudget, typedBudget } from "../views/format.ts";
import { describeLeft } from "../views/status.ts";
import { isPiCli, isSubSession, ownsProcess } from "./cli.ts";
import type { Session } from "./session.ts";

export const EXTEND_KEY = "alt+=";

/** Pi loads the extension anew for each session. */
const betweenSessions = processWide<{ override?: Budget }>("pending-override", () => ({}));

/** What applies to the owner's next request, which will not be inside the one that is running. @throws InvalidValue */
export function lookAhead(
  session: Session,
  ctx: ExtensionContext,
): { settings: Settings; inheritedMs: number } {
  const here = whereAmI();
  const around = chainOf(here.scope).some((scope) => scope === session.latest) ? inherit() : here;
  return {
    settings: session.settings(ctx, around),
    inheritedMs: timeLeftBy(around.scope, performance.now()).ms,
  };
}

export function setOverride(session: Session, wanted: Budget, ctx: ExtensionContext): string {
  const ceiling = attempt(() => lookAhead(session, ctx).settings.ceiling) ?? {};
  const override = budgetFor({ values: {}, origins: {}, ceiling }, wanted);
  const lowered = BUDGET_NAMES.some((name) => override[name] !== wanted[name]);
  session.override = override;
  session.mistake = undefined;
  return `Next turn budget: ${describeBudget(override, spellBudget)}${lowered ? " (the most that the host allows)" : ""}`;
}

export function clearOverride(session: Session): string {
  const { override } = session;
  session.override = session.mistake = undefined;
  return override ? `Dropped the override of ${describeBudget(override)}.` : "No override was pending.";
}

/** Whether the scopes around would let the deadline move, by more than the rounding of two clock readings. */
export const hasRoomAround = (request: Request) =>
  timeLeftBy(request.parent, performance.now()).ms - request.remainingMs() > 10;

export function extendRequest(session: Session, ms: number, ctx: ExtensionContext): void {
  const { request } = session;
  const addedMs = request?.extend(ms) ?? 0;
  if (!request || request.outcome) {
    const next =
      session.latest?.outcome?.reason === "time"
        ? "To resume the stopped one, type: /budget continue"
        : "For the next one, type: /budget";
    session.tell(ctx, `No request is running. ${next} ${typedBudget(ms)}`, "warning");
    return;
  }
  const limit = hasRoomAround(request) ? "the host's ceiling" : "the deadline around this request";
  const added = addedMs > 0 ? `Added ${formatAllowed(addedMs)}` : "Added no time";
  const why = addedMs < ms ? `, as ${limit} allows no more` : "";
  session.tell(ctx, `${added}${why}: ${describeLeft(request)[0]} left.`, addedMs < ms ? "warning" : "info");
}

/** The arguments of `/budget` that give `budget`. */
function retype({ budgetMs, ...limits }: Budget): string {
  const flags = LIMIT_KEYS.flatMap((key) => (key in limits ? `--${SETTINGS[key].flag} ${limits[key]}` : []));
  return [...(budgetMs ? [typedBudget(budgetMs)] : []), ...flags].join(" ");
}

export function registerSteering(pi: ExtensionAPI, session: Session): void {
  let originalMs = DEFAULT_BUDGET_MS;

  session.follow(({ request, ctx, override: used }) => {
    originalMs = request.budgetMs();
    if (!used || !ctx.hasUI) return undefined;
    return {
      onRecord({ type }) {
        if (type !== "settled" || request.outcome?.reason !== "aborted" || session.override) return;
        session.tell(
          ctx,
          `The cancelled request used up your override. To set it again, type: /budget ${retype(used)}`,
          "warning",
        );
      },
    };
  });

  pi.registerShortcut(EXTEND_KEY, {
    description: "Give the running request its budget once more",
    handler: (ctx) => extendRequest(session, originalMs, ctx),
  });

  pi.on("session_shutdown", ({ reason }, ctx) => {
    if (!session.override || reason === "quit") return;
    if (ownsProcess(ctx)) betweenSessions.override = session.override;
    else
      session.tell(
        ctx,
        `The override of ${describeBudget(session.override)} ends with this session.`,
        "warning",
      );
  });

  pi.on("session_start", (_event, ctx) => {
    const { override } = betweenSessions;
    if (!override || !isPiCli() || isSubSession(ctx)) return;
    betweenSessions.override = undefined;
    session.tell(ctx, `${setOverride(session, override, ctx)}, as set before.`);
  });
}
