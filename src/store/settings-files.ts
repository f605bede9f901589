import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { SettingsFile } from "../settings/resolve.ts";
import { InvalidValue } from "../settings/values.ts";
import { type StorageOptions, storageDir } from "./folder.ts";

export const userSettingsPath = (options: StorageOptions) => join(storageDir(options), "settings.json");
export const projectSettingsPath = (cwd: string) => join(cwd, ".pi", "turn-budget.json");

const LARGEST_FILE = 1_000_000;

/** Nothing if there is no such file. @throws InvalidValue, which never quotes the file: it may hold a token. */
export function readSettingsFile(path: string): SettingsFile | undefined {
  let content: unknown;
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (stats.isFile() && stats.size <= LARGEST_FILE)
      content = JSON.parse(new TextDecoder().decode(readFileSync(path)).trim() || "{}");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOTDIR") return undefined;
    const where = /at position \d+.*|^Unexpected token '.'/.exec(message)?.[0];
    throw new InvalidValue(
      code
        ? `${path} cannot be read (${code}).`
        : `${path} is not valid JSON${where ? ` ${where.replace("Unexpected token", "at")}` : ""}.`,
    );
  }
  if (content === undefined) throw new InvalidValue(`${path} must be a file of at most 1 MB.`);
  if (Object.getPrototypeOf(content ?? 0) !== Object.prototype)
    throw new InvalidValue(`${path} must hold a JSON object.`);
  return { path, content: content as SettingsFile["content"] };
}

/** Replaces the file in one step. A link stays a link, and a file that exists keeps its mode. */
export function writeSettingsFile({ path, content }: SettingsFile, newMode: number): void {
  const exists = existsSync(path);
  const target = exists ? realpathSync(path) : path;
  const draft = `${target}.${crypto.randomUUID()}.tmp`;
  const mode = exists ? statSync(target).mode : newMode;
  // Whoever may read a new file may enter its new folder.
  mkdirSync(dirname(target), { recursive: true, mode: newMode | ((newMode & 0o444) >> 2) });
  writeFileSync(draft, `${JSON.stringify(content, null, 2)}\n`, { mode, flush: true });
  renameSync(draft, target);
}
