import { Ledger } from "../core/ledger.ts";
import type { Scope } from "../core/scope.ts";
import type { StorageOptions } from "../store/folder.ts";
import { joinLedger, ledgerPath } from "../store/ledger-file.ts";

export const isCap = ({ kind, name }: Scope) =>
  kind === "allowance" && (name === "day" || name === "session");

/** The local calendar day, as 2030-01-31. */
export function today(now = new Date()): string {
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** A cap is an allowance of dollars that no process owns. All that name the same one share it. */
export function openCap(
  name: "day" | "session",
  which: string,
  usd: number,
  parent: Scope | undefined,
  storage: StorageOptions,
): Scope {
  const id = `${name}-${which}`;
  const ledger = joinLedger(new Ledger(), ledgerPath(storage, id));
  return {
    id,
    kind: "allowance",
    name,
    parent,
    ledger,
    labels: {},
    terms() {
      ledger.sync();
      return { deadline: Number.POSITIVE_INFINITY, limits: { usd } };
    },
  };
}
