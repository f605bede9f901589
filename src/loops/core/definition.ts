import * as v from "valibot";
import { lazily } from "../../support/lazily.ts";
import type { TriggerId } from "./payload.ts";

export const MAX_GOAL_LENGTH = 4000;

const DefinitionSchema = lazily(() =>
  v.strictObject({
    schemaVersion: v.literal(1),
    triggerId: v.string(),
    project: v.string(),
    source: v.literal("event"),
    goal: v.pipe(v.string(), v.regex(/\S/), v.maxLength(MAX_GOAL_LENGTH)),
    enabled: v.boolean(),
    confirmedAt: v.pipe(v.string(), v.isoTimestamp()),
  }),
);

export type Definition = v.InferOutput<typeof DefinitionSchema>;

export type StoredTrigger = { id: TriggerId } & (
  | { state: "enabled" | "paused"; definition: Definition }
  | { state: "damaged"; damage: string }
);

/** Reads what is stored as trigger `id` of `project`. A file moved here from elsewhere is damaged. */
export function parseDefinition(text: string, id: TriggerId, project: string): StoredTrigger {
  const damaged = (damage: string) => ({ id, state: "damaged", damage }) as const;
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), DefinitionSchema), text);
  if (!parsed.success) {
    const field = v.getDotPath(parsed.issues[0]);
    if (field === "schemaVersion") return damaged("this release reads only schemaVersion 1");
    return damaged(field ? `its field "${field.slice(0, 60)}" is invalid` : "it is not a JSON object");
  }
  const definition = parsed.output;
  if (definition.triggerId !== id) return damaged("it holds another trigger's ID");
  if (definition.project !== project) return damaged("it was confirmed for another project");
  return { id, state: definition.enabled ? "enabled" : "paused", definition };
}

/** Why a trigger that is not enabled cannot run, and what to do about it. */
export function describeObstacle(id: TriggerId, trigger: StoredTrigger | undefined): string {
  if (!trigger) return `${id} is not a trigger of this project.`;
  return trigger.state === "damaged"
    ? `${id} is damaged and will not run: ${trigger.damage}. To remove it: /loops delete ${id}`
    : `${id} is paused. To enable it: /loops resume ${id}`;
}
