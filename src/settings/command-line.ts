import { parseArgs } from "node:util";
import { LIMIT_KEYS } from "../core/limits.ts";
import { type Budget, SETTINGS } from "./table.ts";
import { DURATION, InvalidValue, parseDuration, parseOrRefuse } from "./values.ts";

export type BudgetCommand =
  | { action: "status" }
  | { action: "report"; periodMs?: number; period: string }
  | { action: "continue"; override?: Budget }
  | { action: "override"; override: Budget };

const FLAGS = LIMIT_KEYS.map((key) => `--${SETTINGS[key].flag}`);

const PERIOD = {
  form: "a period such as 7d, 12h or 2w",
  parse(text: string) {
    const [, count, unit = ""] = /^(\d+)\s*(d|days?|w|weeks?)$/.exec(text) ?? [];
    return Number(count) * (unit.startsWith("w") ? 7 : 1) * 86_400_000 || parseDuration(text);
  },
};

/** @throws InvalidValue */
export function parseBudgetCommand(text: string): BudgetCommand {
  const args = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (args.length === 0 || args.join() === "status") return { action: "status" };
  if (args[0] === "continue")
    return { action: "continue", override: args.length > 1 ? parseOverride(args.slice(1)) : undefined };
  if (args[0] !== "report") return { action: "override", override: parseOverride(args) };
  const period = args.slice(1).join(" ");
  return {
    action: "report",
    period,
    periodMs: period ? parseOrRefuse("The period", period, PERIOD) : undefined,
  };
}

function parseOverride(args: string[]): Budget {
  const options = Object.fromEntries(
    LIMIT_KEYS.map((key) => [SETTINGS[key].flag, { type: "string" } as const]),
  );
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const override: Budget = {};
  const time = new Set<number>();

  for (const token of tokens) {
    if (token.kind !== "option" || !token.rawName.startsWith("--")) {
      time.add(token.index);
      continue;
    }
    const key = LIMIT_KEYS.find((key) => SETTINGS[key].flag === token.name);
    if (!key) throw new InvalidValue(`${token.rawName} is not one of ${FLAGS.join(", ")}.`);
    if (key in override) throw new InvalidValue(`${token.rawName} is given twice.`);
    override[key] = parseOrRefuse(token.rawName, token.value ?? "", SETTINGS[key].form);
  }

  const duration = args.filter((_, index) => time.has(index)).join(" ");
  if (duration) override.budgetMs = parseOrRefuse("The budget", duration, DURATION);
  return override;
}

/** The words that may follow `before`, where `word` has been begun. */
export function nextWords(before: string[], word: string): string[] {
  if (before[0] === "report") return before.length === 1 ? ["1d", "7d", "30d"] : [];
  if (FLAGS.includes(before.at(-1) ?? "")) return [];
  const flags = FLAGS.filter((flag) => !before.includes(flag));
  if (before.length > 0) return flags;
  if (/^[1-9]\d*$/.test(word)) return ["s", "m", "h"].map((unit) => word + unit);
  return ["30s", "1m", "2m", "5m", "15m", "1h", "continue", "report", ...flags];
}
