// Every setting, under each of its names.
import type { LimitKey, Limits } from "../core/limits.ts";
import { COUNT, DOLLARS, DURATION, type Form, MILLISECONDS, PERCENTAGE, SWITCH } from "./values.ts";

/** The time and the limits of one request. */
export interface Budget extends Limits {
  budgetMs?: number;
}

export interface Values extends Budget {
  /** A percentage. */
  wrapUp?: number;
  sessionUsd?: number;
  dayUsd?: number;
  evidence?: boolean;
}

export type SettingName = keyof Values;

export interface Setting<Value> {
  /** In a settings file. */
  key: string;
  variable: string;
  flag?: string;
  form: Form<Value>;
  /** Where a variable or a host's option has another form than what people type. */
  programForm?: Form<Value>;
}

export const PREFIX = "PI_TURN_BUDGET";

export const SETTINGS: { [Name in SettingName]-?: Setting<NonNullable<Values[Name]>> } = {
  budgetMs: {
    key: "budget",
    variable: `${PREFIX}_MS`,
    flag: "budget",
    form: DURATION,
    programForm: MILLISECONDS,
  },
  usd: { key: "usd", variable: `${PREFIX}_USD`, flag: "usd", form: DOLLARS },
  tokens: { key: "tokens", variable: `${PREFIX}_TOKENS`, flag: "tokens", form: COUNT },
  toolCalls: { key: "toolCalls", variable: `${PREFIX}_TOOL_CALLS`, flag: "tool-calls", form: COUNT },
  modelCalls: { key: "modelCalls", variable: `${PREFIX}_MODEL_CALLS`, flag: "model-calls", form: COUNT },
  wrapUp: { key: "wrapUp", variable: `${PREFIX}_WRAP_UP`, flag: "wrap-up", form: PERCENTAGE },
  sessionUsd: { key: "sessionUsd", variable: `${PREFIX}_SESSION_USD`, form: DOLLARS },
  dayUsd: { key: "dayUsd", variable: `${PREFIX}_DAY_USD`, form: DOLLARS },
  evidence: { key: "evidence", variable: `${PREFIX}_EVIDENCE`, form: SWITCH },
};

export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];

export const BUDGET_NAMES: readonly ("budgetMs" | LimitKey)[] = [
  "budgetMs",
  "usd",
  "tokens",
  "toolCalls",
  "modelCalls",
];

export const CORRELATION_VARIABLE = `${PREFIX}_CORRELATION_ID`;
export const ATTRIBUTION_VARIABLE = `${PREFIX}_ATTRIBUTION`;
export const DEADLINE_VARIABLE = `${PREFIX}_DEADLINE`;
/** Holds the ID of the request that started this process. */
export const PARENT_VARIABLE = `${PREFIX}_PARENT`;
/** Holds the scopes around this process. */
export const SCOPE_VARIABLE = `${PREFIX}_SCOPE`;

export const VARIABLES = [
  ...SETTING_NAMES.map((name) => SETTINGS[name].variable),
  CORRELATION_VARIABLE,
  ATTRIBUTION_VARIABLE,
  DEADLINE_VARIABLE,
  PARENT_VARIABLE,
  SCOPE_VARIABLE,
];

/** The exporter reads these, from the user's file alone. */
export const EXPORT_KEYS = ["attribution", "export"];
