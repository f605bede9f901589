import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { CustomEntry, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { walkBack } from "../pi/messages.ts";
import { notify } from "../pi/notices.ts";
import { apply, type Operation, type Reply } from "./core/operations.ts";
import type { Registry } from "./core/registry.ts";
import { parseSnapshot, SNAPSHOT_TYPE, toSnapshot } from "./core/snapshot.ts";

export interface BranchRegistry {
  /** Warns, once for each, of a snapshot that is invalid. */
  read(ctx: ExtensionContext): Registry;
  /**
   * Synchronous from read to append, so parallel tool calls cannot lose an update.
   * @throws Refusal
   */
  perform(ctx: ExtensionContext, operation: Operation): Reply;
}

function newestSnapshot(ctx: ExtensionContext): CustomEntry | undefined {
  for (const entry of walkBack(ctx))
    if (entry.type === "custom" && entry.customType === SNAPSHOT_TYPE) return entry;
  return undefined;
}

/** The session's current branch is the only copy of the state, so no move in the tree can outdate it. */
export function openBranchRegistry(pi: ExtensionAPI): BranchRegistry {
  let warnedOf: string | undefined;

  function read(ctx: ExtensionContext): Registry {
    const entry = newestSnapshot(ctx);
    if (!entry) return [];
    const parsed = parseSnapshot(entry.data);
    if (parsed.ok) return parsed.registry;
    if (warnedOf !== entry.id) {
      const warning = `Agent budget: the saved state is invalid (${parsed.error}). Starting with no budgets.`;
      notify(ctx, warning, "warning");
    }
    warnedOf = entry.id;
    return [];
  }

  return {
    read,
    perform(ctx, operation) {
      const before = read(ctx);
      const { registry, ...reply } = apply(before, operation);
      if (registry !== before) pi.appendEntry(SNAPSHOT_TYPE, toSnapshot(registry));
      return reply;
    },
  };
}

/** Pi saves a session only once it holds a conversation, so records set before that would go with the process. */
export function saveUnsavedSession(ctx: ExtensionContext, registry: BranchRegistry): void {
  const { sessionManager } = ctx;
  const file = sessionManager.getSessionFile();
  if (!file || existsSync(file) || registry.read(ctx).length === 0) return;
  const lines = [sessionManager.getHeader(), ...sessionManager.getEntries()].map(
    (entry) => `${JSON.stringify(entry)}\n`,
  );
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, lines.join(""), { flag: "wx", mode: 0o600 });
}
