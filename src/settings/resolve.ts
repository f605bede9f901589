// Which value of each setting is in force, and where it came from.
import {
  BUDGET_NAMES,
  type Budget,
  EXPORT_KEYS,
  PREFIX,
  SETTING_NAMES,
  SETTINGS,
  type Setting,
  type SettingName,
  VARIABLES,
  type Values,
} from "./table.ts";
import { InvalidValue, parseOrRefuse, quote } from "./values.ts";

export interface SettingsFile {
  path: string;
  content: Record<string, unknown>;
}

export interface Sources {
  flag(name: string): string | undefined;
  options: Partial<Record<SettingName, unknown>>;
  /** Gives nothing for a variable that is unset or empty. */
  env(name: string): string | undefined;
  project?: SettingsFile;
  user?: SettingsFile;
  /**
   * Inside another request, the budget variables as that one had them. What it was given is in its
   * budget already, or was overridden there, so neither those values nor the saved ones apply again.
   */
  passedOn?: Record<string, string | undefined>;
}

export interface Origin {
  kind: "flag" | "option" | "variable" | "project" | "user";
  /** The flag, the option, the variable or the file. */
  name: string;
}

export interface Settings {
  values: Values;
  origins: Partial<Record<SettingName, Origin>>;
  /** A host's options, which nothing lifts. */
  ceiling: Budget;
}

const DOLLAR_NAMES: SettingName[] = ["usd", "sessionUsd", "dayUsd"];

const asText = (value: unknown) => (typeof value === "object" ? JSON.stringify(value) : String(value));

function checkKeys(file: SettingsFile | undefined, alsoKnown: string[]): void {
  const known = [...SETTING_NAMES.map((name) => SETTINGS[name].key), ...alsoKnown];
  const key = Object.keys(file?.content ?? {}).find((key) => key !== "$schema" && !known.includes(key));
  if (key === undefined) return;
  const why = EXPORT_KEYS.includes(key)
    ? "is read from your own settings file alone"
    : `is not one of ${known.join(", ")}`;
  throw new InvalidValue(`${quote(key)} in ${file?.path} ${why}.`);
}

/** A mistyped name would otherwise leave a request without its limit. @throws InvalidValue */
export function checkVariableNames(names: string[], env: Sources["env"]): void {
  const unknown = names.find((name) => name.startsWith(PREFIX) && !VARIABLES.includes(name) && env(name));
  if (!unknown) return;
  const known = SETTING_NAMES.map((name) => SETTINGS[name].variable).join(", ");
  throw new InvalidValue(`${unknown} is not a setting. Unset it, or use one of ${known}.`);
}

/** All that is given for one setting, the highest rank first. */
function readLayers(name: SettingName, { flag, options, env, project, user }: Sources) {
  const setting: Setting<number | boolean> = SETTINGS[name];
  const { key, variable, form, programForm = form } = setting;
  const layer = (kind: Origin["kind"], name: string, given: unknown, label = name) => {
    if (given === undefined) return [];
    const text = asText(given);
    const value = parseOrRefuse(label, text, kind === "option" || kind === "variable" ? programForm : form);
    return [{ kind, name, text, value }];
  };
  const saved = (kind: Origin["kind"], file?: SettingsFile) =>
    file ? layer(kind, file.path, file.content[key], `"${key}" in ${file.path}`) : [];
  return [
    ...layer("flag", `--${setting.flag}`, setting.flag && flag(setting.flag)),
    ...layer("option", name, options[name], `The option ${name}`),
    ...layer("variable", variable, env(variable)),
    ...saved("project", project),
    ...saved("user", user),
  ];
}

/** @throws InvalidValue for any value that is given and invalid, even one that another outranks. */
export function resolveSettings(sources: Sources): Settings {
  checkKeys(sources.user, EXPORT_KEYS);
  checkKeys(sources.project, []);
  const settings: Settings = { values: {}, origins: {}, ceiling: {} };

  for (const name of SETTING_NAMES) {
    const isBudget = BUDGET_NAMES.some((budgetName) => budgetName === name);
    const passedOn = isBudget ? sources.passedOn : undefined;
    const layers = readLayers(name, sources).filter(
      ({ kind, name, text }) =>
        !passedOn || kind === "flag" || kind === "option" || (kind === "variable" && passedOn[name] !== text),
    );
    const [first, second] = layers;
    // A repository must not be able to spend more of its user's money.
    const raises =
      first?.kind === "project" && DOLLAR_NAMES.includes(name) && second && second.value < first.value;
    const chosen = raises ? second : first;
    if (!chosen) continue;
    Object.assign(settings.values, { [name]: chosen.value });
    settings.origins[name] = { kind: chosen.kind, name: chosen.name };
    const option = layers.find(({ kind }) => kind === "option");
    if (option && isBudget) Object.assign(settings.ceiling, { [name]: option.value });
  }
  return settings;
}

/** The override outranks every setting, up to the host's ceiling. */
export function budgetFor({ values, ceiling }: Settings, override: Budget = {}): Budget {
  const budget: Budget = {};
  for (const name of BUDGET_NAMES) {
    const wanted = override[name] ?? values[name];
    if (wanted !== undefined) budget[name] = Math.min(wanted, ceiling[name] ?? wanted);
  }
  return budget;
}
