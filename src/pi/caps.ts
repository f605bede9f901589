import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { addUsage, isFree, noUsage } from "../core/limits.ts";
import type { NestedSpend } from "../core/nested-spend.ts";
import type { Scope } from "../core/scope.ts";
import { openCap, today } from "../kit/caps.ts";
import type { Values } from "../settings/table.ts";
import type { StorageOptions } from "../store/folder.ts";
import { usageOf, walkBack } from "./messages.ts";

/** The session's and the day's caps, which also pay for what the session spends between requests. */
export class Caps {
  readonly #storage: StorageOptions;
  readonly #nestedSpend: NestedSpend;
  #chargedUntil = Date.now();

  constructor(storage: StorageOptions, nestedSpend: NestedSpend) {
    this.#storage = storage;
    this.#nestedSpend = nestedSpend;
  }

  /** Brings the caps that are set up to date, and gives `around` with them inside it. */
  enclose(
    around: Scope | undefined,
    { dayUsd, sessionUsd }: Values,
    ctx: ExtensionContext,
    sideCall = noUsage(),
  ): Scope | undefined {
    if (dayUsd === undefined && sessionUsd === undefined) return around;
    const { sessionManager } = ctx;
    const day = dayUsd === undefined ? undefined : openCap("day", today(), dayUsd, around, this.#storage);
    const session =
      sessionUsd === undefined
        ? undefined
        : openCap("session", sessionManager.getSessionId(), sessionUsd, day ?? around, this.#storage);

    const spent = { ...sideCall };
    for (const entry of this.idleEntries(ctx)) {
      const usage = usageOf(entry);
      addUsage(
        spent,
        entry.type === "usage"
          ? this.#nestedSpend.newIn(usage, "", undefined)
          : this.#nestedSpend.newInSummary(usage),
      );
    }
    if (!isFree(spent)) for (const cap of [day, session]) cap?.ledger.record({ spent });
    this.markCharged();
    if (!session) return day;

    // The session may have run without the cap, or for longer than a ledger is kept.
    const recorded = sessionManager.getEntries().reduce((usd, entry) => usd + usageOf(entry).usd, 0);
    const missing = recorded - session.ledger.spent.usd;
    if (missing > 1e-9) session.ledger.record({ spent: { usd: missing } });
    return session;
  }

  markCharged(): void {
    this.#chargedUntil = Date.now();
  }

  /** What has cost something since the last request, such as `/compact` or a branch summary. */
  idleEntries(ctx: ExtensionContext): SessionEntry[] {
    const entries = [];
    for (const entry of walkBack(ctx)) {
      if (Date.parse(entry.timestamp) <= this.#chargedUntil) break;
      // Messages are a request's, also those that 0.73.1 saves late.
      if (entry.type !== "message" && !isFree(usageOf(entry))) entries.push(entry);
    }
    return entries;
  }
}
