import { LIMIT_KEYS } from "../core/limits.ts";
import { type Budget, SETTINGS } from "./table.ts";
import {
  DURATION,
  InvalidValue,
  PERIOD,
  type Period,
  parseDuration,
  parseOrRefuse,
  quote,
} from "./values.ts";

const PLAIN_ACTIONS = ["status", "last", "clear", "help"] as const;

export type BudgetCommand =
  | { action: (typeof PLAIN_ACTIONS)[number] }
  | { action: "report"; period?: Period }
  | { action: "extend"; ms: number }
  | { action: "continue"; override?: Budget }
  | { action: "default"; budget: Budget; project: boolean }
  | { action: "override"; override: Budget; prompt?: string };

const FLAGS = LIMIT_KEYS.map((key) => `--${SETTINGS[key].flag}`);
const PROJECT_FLAG = "--project";
const COMMANDS = ["continue", "last", "report", "default", "clear", "help"];

/** From one word to `1 h 2 m 3 s`, the longest first. */
const DURATION_LENGTHS = [6, 5, 4, 3, 2, 1];

const AMOUNT = String.raw`[\s=:]+\p{Sc}?\.?\d`;

/** The ways in which text reads as more of the limits, and not as a prompt. Unicode classes are slow to build. */
const likeALimit = () => [
  // "30 fix it", "$0.50", "—usd 1"
  /^[.,]?[\p{Nd}\p{Sc}\p{Pd}−+=]/u,
  // The unit of the amount before: "--tokens 5 million"
  /^([km]|mio|hundred|thousand|million|cents?|dollars?|bucks?|and a half)(\s|$)|^([a-z]|default|project)$/i,
  // "usd 1", "tool calls 5"
  new RegExp(`^(usd|tokens?|(tool|model)[-_ ]?calls?|wrap-?up)($|${AMOUNT})`, "iu"),
  // "and 30 minutes", "max 5 dollars"
  new RegExp(`^(and|plus|or|max|maximum|limit|under|up to|at most)${AMOUNT}`, "iu"),
  // "fix it --usd 1 please"
  new RegExp(`(${FLAGS.join("|")})${AMOUNT}`, "iu"),
  // Any word with an amount, alone or as a flag at the end: "usdd 1"
  /(^|\s\p{Pd}{1,2})[\w-]+[\s=:]+\$?[\d.,_]+\s?[a-z%]?$/iu,
];

/** The first word in lower case, and the rest as it was typed. */
function splitOff(text: string): [string, string] {
  const [word = ""] = text.split(/\s/, 1);
  return [word.toLowerCase(), text.slice(word.length).trimStart()];
}

/** The duration that `text` starts with, and the rest. */
function takeDuration(text: string): [number, string] {
  const words = text.match(/\S+\s*/g) ?? [];
  const heads = DURATION_LENGTHS.map((length) => words.slice(0, length).join(""));
  const head = heads.find(parseDuration) ?? words[0] ?? "";
  return [parseOrRefuse("The budget", head.trim(), DURATION), text.slice(head.length)];
}

/** The limits that `text` starts with, and the rest. */
function takeLimits(text: string, budget: Budget = {}): [Budget, string] {
  const [word, afterWord] = splitOff(text);
  if (/^--\S/.test(word)) {
    const [flag = "", attached] = word.split(/=(.*)/);
    const key = LIMIT_KEYS[FLAGS.indexOf(flag)];
    if (flag === PROJECT_FLAG) throw new InvalidValue(`${flag} belongs to /budget default.`);
    if (!key) throw new InvalidValue(`${flag} is not one of ${FLAGS.join(", ")}.`);
    if (key in budget) throw new InvalidValue(`${flag} is given twice.`);
    const [value, rest] = attached ? [attached, afterWord] : splitOff(afterWord);
    return takeLimits(rest, { ...budget, [key]: parseOrRefuse(flag, value, SETTINGS[key].form) });
  }
  const isFirst = Object.keys(budget).length === 0;
  if (!isFirst && ("budgetMs" in budget || !/^\.?\d/.test(word))) return [budget, text];
  const [budgetMs, rest] = takeDuration(text);
  return takeLimits(rest, { ...budget, budgetMs });
}

function parseLimits(text: string): Budget {
  const [budget, rest] = takeLimits(text);
  if (rest) throw new InvalidValue(`${quote(rest)} is not a limit. See /budget help.`);
  return budget;
}

function parseOverride(text: string): BudgetCommand {
  const [override, rest] = takeLimits(text);
  const [word, afterWord] = splitOff(rest);
  if (word !== "--" && likeALimit().some((pattern) => pattern.test(rest))) {
    throw new InvalidValue(
      `${quote(rest)} looks like a mistyped limit. Limits come first, as in /budget 2m --usd 0.50. If it is a prompt, put -- before it.`,
    );
  }
  const prompt = word === "--" ? afterWord : rest;
  return { action: "override", override, ...(prompt && { prompt }) };
}

function parseDefault(text: string): BudgetCommand {
  const words = text.toLowerCase().split(/\s+/);
  const limits = words.filter((word) => word !== PROJECT_FLAG).join(" ");
  if (!limits) throw new InvalidValue("Say what to save, as in /budget default 10m.");
  return { action: "default", budget: parseLimits(limits), project: words.includes(PROJECT_FLAG) };
}

/** @throws InvalidValue */
export function parseBudgetCommand(typed: string): BudgetCommand {
  const text = typed.trim();
  const [word, rest] = splitOff(text || "status");
  const action = PLAIN_ACTIONS.find((action) => action === word.replace(/^(--help|-h|\?)$/, "help"));
  if (action && rest) throw new InvalidValue(`/budget ${action} takes nothing more, not ${quote(rest)}.`);
  if (action) return { action };
  if (word === "report")
    return { action: word, period: rest ? parseOrRefuse("The period", rest, PERIOD) : undefined };
  if (word === "continue") return { action: word, override: rest ? parseLimits(rest) : undefined };
  if (word === "default") return parseDefault(rest);
  if (text.startsWith("+"))
    return { action: "extend", ms: parseOrRefuse("The time to add", text.slice(1), DURATION) };
  if (/^\p{L}/u.test(word))
    throw new InvalidValue(
      `${quote(word)} is neither a time, such as 30s, 2m or 1h, nor one of ${COMMANDS.join(", ")}.`,
    );
  return parseOverride(text);
}

/** Whether the arguments, valid or not, are meant to set limits. */
export const setsLimits = (typed: string) => !/^\s*(\+|(report|status|last|clear|help)\b)/i.test(typed);

const TIMES = ["30s", "1m", "2m", "5m", "15m", "1h"];

/** The words that may follow `before`, where `word` has been begun. */
export function nextWords(before: string[], word: string): string[] {
  const [first = ""] = before;
  if (first === "report") return before.length === 1 ? ["1d", "7d", "30d"] : [];
  if (PLAIN_ACTIONS.some((action) => action === first) || FLAGS.includes(before.at(-1) ?? "")) return [];
  const limits = first === "default" || first === "continue" ? before.slice(1) : before;
  // An open list would take the Enter that ends a prompt.
  if (limits.some((typed) => /^\p{L}|^\+|^--$/u.test(typed))) return [];
  const flags = [...FLAGS, ...(first === "default" ? [PROJECT_FLAG] : [])].filter(
    (flag) => !before.includes(flag),
  );
  if (limits.length > 0) return flags;
  if (/^\+?[1-9]\d*$/.test(word)) return ["s", "m", "h"].map((unit) => word + unit);
  return [...TIMES, ...(first ? [] : COMMANDS), ...flags];
}
