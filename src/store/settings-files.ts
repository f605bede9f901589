import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { SettingsFile } from "../settings/resolve.ts";
import { InvalidValue } from "../settings/values.ts";
import { attempt } from "../support/attempt.ts";
import { type StorageOptions, storageDir } from "./folder.ts";

export const userSettingsPath = (options: StorageOptions) => join(storageDir(options), "settings.json");
export const projectSettingsPath = (cwd: string) => join(cwd, ".pi", "turn-budget.json");

const LARGEST_FILE = 1_000_000;

/** Nothing if there is no such file. @throws InvalidValue, which never quotes the file: it may hold a token. */
export function readSettingsFile(path: string): SettingsFile | undefined {
  const stats = attempt(() => statSync(path, { throwIfNoEntry: false }));
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > LARGEST_FILE)
    throw new InvalidValue(`${path} must be a file of at most 1 MB.`);
  let content: unknown;
  try {
    content = JSON.parse(new TextDecoder().decode(readFileSync(path)).trim() || "{}");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const where = /at position \d+.*/.exec(message)?.[0];
    throw new InvalidValue(
      code ? `${path} cannot be read (${code}).` : `${path} is not valid JSON${where ? ` ${where}` : ""}.`,
    );
  }
  if (content?.constructor !== Object) throw new InvalidValue(`${path} must hold a JSON object.`);
  return { path, content: content as SettingsFile["content"] };
}
