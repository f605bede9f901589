// `/budget default`.
import { resolveSettings, type Settings } from "../settings/resolve.ts";
import { BUDGET_NAMES, type Budget, SETTINGS } from "../settings/table.ts";
import { InvalidValue } from "../settings/values.ts";
import { readSettingsFile, writeSettingsFile } from "../store/settings-files.ts";
import { describeBudget, typedBudget } from "../views/format.ts";
import { describeOrigin } from "../views/status.ts";

/** The user's file may hold a token. A project's is for sharing. */
const NEW_MODES = { user: 0o600, project: 0o666 };

/** Keeps the file's other keys. @throws InvalidValue, and then has written nothing. */
export function saveDefaults(budget: Budget, kind: "user" | "project", path: string): void {
  const file = readSettingsFile(path) ?? { path, content: {} };
  for (const name of BUDGET_NAMES) {
    const value = budget[name];
    if (value !== undefined)
      file.content[SETTINGS[name].key] = name === "budgetMs" ? typedBudget(value) : value;
  }
  resolveSettings({ flag: () => undefined, env: () => undefined, options: {}, [kind]: file });
  try {
    writeSettingsFile(file, NEW_MODES[kind]);
  } catch (error) {
    throw new InvalidValue(`${path} cannot be written (${(error as NodeJS.ErrnoException).code}).`);
  }
}

/** Says too what keeps a saved value from applying. */
export function describeSaved(budget: Budget, path: string, settings: Settings | undefined): string[] {
  const outranked = BUDGET_NAMES.flatMap((name) => {
    const [origin, value] = [settings?.origins[name], settings?.values[name]];
    if (!origin || budget[name] === undefined || budget[name] === value) return [];
    return `Here ${describeBudget({ [name]: value })} still applies, from ${describeOrigin(origin)}`;
  });
  return [`Saved ${describeBudget(budget)} in ${path}`, ...outranked];
}
