import { LIMIT_KEYS, type Limits } from "../core/limits.ts";
import { BUDGET_NAMES, SETTINGS } from "../settings/table.ts";
import { DURATION, type Form, InvalidValue, parseOrRefuse } from "../settings/values.ts";
import { readArguments } from "./arguments.ts";

const DEFAULT_GRACE_MS = 3000;

const GRACE: Form<number> = {
  form: "0 or a time such as 30s",
  parse: (text) => (/^0s?$/.test(text) ? 0 : DURATION.parse(text)),
};

const SETTING_NAMES = [...BUDGET_NAMES, "wrapUp"] as const;

export interface RunOptions {
  command: [string, ...string[]];
  budgetMs?: number;
  limits: Limits;
  wrapUpPercent?: number;
  /** From the first signal to SIGKILL. */
  graceMs: number;
  resultPath?: string;
  summaryPath?: string;
}

/** @throws InvalidValue, HelpWanted */
export function readRunOptions(args: string[]): RunOptions {
  const options = [
    ...SETTING_NAMES.flatMap((name) => SETTINGS[name].flag ?? []),
    "grace",
    "result",
    "summary",
  ];
  const { flags, words } = readArguments(args, { options, endsInCommand: true });

  function read(flag = "", form: Form<number>): number | undefined {
    const text = flags.get(flag);
    return text === undefined ? undefined : parseOrRefuse(`--${flag}`, text, form);
  }
  const setting = (name: (typeof SETTING_NAMES)[number]) => read(SETTINGS[name].flag, SETTINGS[name].form);

  const [program, ...rest] = words;
  const values = {
    budgetMs: setting("budgetMs"),
    limits: Object.fromEntries(LIMIT_KEYS.map((key) => [key, setting(key)])),
    wrapUpPercent: setting("wrapUp"),
    graceMs: read("grace", GRACE) ?? DEFAULT_GRACE_MS,
    // Empty is unset, so that a line with "$GITHUB_STEP_SUMMARY" runs on any machine.
    resultPath: flags.get("result") || undefined,
    summaryPath: flags.get("summary") || undefined,
  };
  if (values.resultPath === "-" || values.summaryPath === "-")
    throw new InvalidValue('Give a file, not "-": the output is the command\'s own.');
  if (!program) throw new InvalidValue("Give the command to run, as in: run --budget 20m -- ./steps.sh.");
  if (DURATION.parse(program)) throw new InvalidValue(`Give the time as --budget ${program}.`);
  return { command: [program, ...rest], ...values };
}
