import { chmodSync, readFileSync, statSync } from "node:fs";
import type { StorageOptions } from "../../src/store/folder.ts";
import { readSettingsFile, userSettingsPath } from "../../src/store/settings-files.ts";
import { attempt } from "../../src/support/attempt.ts";
import { inheritedEnv } from "../../src/support/env.ts";
import { type ExportConfig, readConfig } from "./config.ts";
import type { UserSettings } from "./user-settings.ts";

export interface ConfigOptions extends StorageOptions {
  /** The project's folder, by default the working one. */
  project?: string;
  /** Set where the budget reads the same file, and will say if it is broken. */
  quietAboutFile?: boolean;
}

/** An editor leaves a new file readable by everyone, and `export` may hold a token. */
function keepPrivate(path: string): string[] {
  try {
    const { mode } = statSync(path);
    if (mode & 0o077) chmodSync(path, mode & 0o700);
    return [];
  } catch (error) {
    return [
      `${path} can be read by others, and that cannot be changed (${(error as NodeJS.ErrnoException).code}). Give it mode 600.`,
    ];
  }
}

/** From this process's variables and the user's settings file. A project's file has no say. */
export function loadConfig({ project, quietAboutFile, ...storage }: ConfigOptions): ExportConfig {
  const path = userSettingsPath(storage);
  const problems: string[] = [];
  let settings: UserSettings = {};
  try {
    settings = readSettingsFile(path)?.content ?? {};
  } catch (error) {
    if (!quietAboutFile) problems.push((error as Error).message);
    // Without its headers, a variable's endpoint may file the data under another account.
    if (attempt(() => readFileSync(path, "utf8"))?.includes("headers")) settings = { export: "unreadable" };
  }
  if (settings.export) problems.push(...keepPrivate(path));
  const config = readConfig(inheritedEnv, { settings, project });
  return { ...config, problems: [...problems, ...config.problems] };
}
