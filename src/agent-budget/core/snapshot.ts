import * as v from "valibot";
import { judgeBudget } from "../../judge.ts";
import { lazily } from "../../support/lazily.ts";
import { type BudgetRecord, isId, type Registry } from "./registry.ts";

/** The custom type of the session entries that hold a snapshot. */
export const SNAPSHOT_TYPE = "agent-budget-state";

export interface Snapshot {
  schemaVersion: 1;
  budgets: Registry;
}

const SnapshotSchema = lazily(() =>
  v.strictObject({
    schemaVersion: v.literal(1),
    budgets: v.pipe(
      v.array(
        v.strictObject({
          id: v.custom<string>(isId, "must be text without whitespace"),
          consumed: v.number(),
          limit: v.number(),
        }),
      ),
      v.checkItems(isJudgeable, "consumed and limit must be finite numbers, 0 or more"),
      v.check((budgets) => new Set(budgets.map(({ id }) => id)).size === budgets.length, "an ID comes twice"),
    ),
  }),
);

function isJudgeable({ consumed, limit }: BudgetRecord): boolean {
  try {
    judgeBudget({ consumed, limit });
    return true;
  } catch {
    return false;
  }
}

export function toSnapshot(budgets: Registry): Snapshot {
  return { schemaVersion: 1, budgets };
}

export type ParsedSnapshot = { ok: true; registry: Registry } | { ok: false; error: string };

/** All or nothing: one bad record makes the whole snapshot invalid. */
export function parseSnapshot(input: unknown): ParsedSnapshot {
  const parsed = v.safeParse(SnapshotSchema, input, { abortEarly: true });
  if (parsed.success) return { ok: true, registry: parsed.output.budgets };
  const [issue] = parsed.issues;
  return { ok: false, error: `${v.getDotPath(issue) ?? "snapshot"}: ${issue.message}`.slice(0, 200) };
}
