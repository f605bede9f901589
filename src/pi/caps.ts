import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isFree } from "../core/limits.ts";
import type { NestedSpend } from "../core/nested-spend.ts";
import { chainOf, type Scope } from "../core/scope.ts";
import { openCap, today } from "../kit/caps.ts";
import type { Values } from "../settings/table.ts";
import type { StorageOptions } from "../store/folder.ts";
import { usageOf } from "./messages.ts";

/** The session's and the day's caps, which also pay for what the session spends between requests. */
export class Caps {
  readonly #storage: StorageOptions;
  readonly #nestedSpend: NestedSpend;
  #caps: Scope[] = [];
  #chargedEntries?: number;

  constructor(storage: StorageOptions, nestedSpend: NestedSpend) {
    this.#storage = storage;
    this.#nestedSpend = nestedSpend;
  }

  /** Gives `around` with the caps that are set inside it. */
  enclose(
    around: Scope | undefined,
    { dayUsd, sessionUsd }: Values,
    ctx: ExtensionContext,
  ): Scope | undefined {
    this.chargeIdleSpend(ctx);
    let scope = around;
    if (dayUsd !== undefined) scope = openCap("day", today(), dayUsd, scope, this.#storage);
    if (sessionUsd !== undefined) {
      scope = openCap("session", ctx.sessionManager.getSessionId(), sessionUsd, scope, this.#storage);
      // The session may have run without the cap, or for longer than a ledger is kept.
      const recorded = ctx.sessionManager.getEntries().reduce((usd, entry) => usd + usageOf(entry).usd, 0);
      const missing = recorded - scope.ledger.spent.usd;
      if (missing > 1e-9) scope.ledger.record({ spent: { usd: missing } });
    }
    this.#caps = chainOf(scope).slice(0, chainOf(scope).length - chainOf(around).length);
    this.markCharged(ctx);
    return scope;
  }

  markCharged(ctx: ExtensionContext): void {
    if (this.#caps.length > 0) this.#chargedEntries = ctx.sessionManager.getEntries().length;
  }

  /** Such as `/compact`, or a branch summary. */
  chargeIdleSpend(ctx: ExtensionContext): void {
    if (this.#caps.length === 0) return;
    for (const entry of ctx.sessionManager.getEntries().slice(this.#chargedEntries)) {
      // Messages are a request's, also those that 0.73.1 saves late.
      if (entry.type === "message") continue;
      const spent =
        entry.type === "usage" ? this.#nestedSpend.newIn(usageOf(entry), "", undefined) : usageOf(entry);
      if (!isFree(spent)) for (const { ledger } of this.#caps) ledger.record({ spent });
    }
    this.markCharged(ctx);
  }
}
