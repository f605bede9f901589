import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { identifyProject, type StorageOptions, storageDir } from "../store/folder.ts";
import { type Definition, parseDefinition, type StoredTrigger } from "./core/definition.ts";
import { isTriggerId, type TriggerId } from "./core/payload.ts";

export interface Store {
  /** The project's real path. */
  project: string;
  list(): StoredTrigger[];
  find(id: TriggerId): StoredTrigger | undefined;
  create(goal: string): TriggerId;
  save(definition: Definition): void;
  remove(id: TriggerId): void;
}

/**
 * One project's triggers. Each has a file of its own, so processes need no lock, and every read
 * goes to the disk, so each process sees what the others did.
 */
export function openStore(options: StorageOptions, cwd: string): Store {
  const { path: project, key } = identifyProject(cwd);
  const dir = join(storageDir(options), "triggers", key);
  const pathOf = (id: string) => join(dir, `${id}.json`);

  function find(id: TriggerId): StoredTrigger | undefined {
    if (!existsSync(pathOf(id))) return undefined;
    try {
      return parseDefinition(new TextDecoder().decode(readFileSync(pathOf(id))), id, project);
    } catch (error) {
      return { id, state: "damaged", damage: (error as Error).message };
    }
  }

  function save(definition: Definition): void {
    const draft = join(dir, `${randomUUID()}.tmp`);
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${JSON.stringify(definition, null, 2)}\n`, { mode: 0o600, flush: true });
    renameSync(draft, pathOf(definition.triggerId));
  }

  function create(goal: string): TriggerId {
    const triggerId = `trigger_${randomBytes(4).toString("hex")}` as const;
    if (find(triggerId)) return create(goal);
    const confirmedAt = new Date().toISOString();
    save({ schemaVersion: 1, triggerId, project, source: "event", goal, enabled: true, confirmedAt });
    return triggerId;
  }

  function list(): StoredTrigger[] {
    const names = existsSync(dir) ? readdirSync(dir).sort() : [];
    const ids = names.map((name) => /^(.+)\.json$/.exec(name)?.[1]).filter(isTriggerId);
    return ids.flatMap((id) => find(id) ?? []);
  }

  return { project, list, find, create, save, remove: (id) => rmSync(pathOf(id), { force: true }) };
}
