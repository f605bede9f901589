// Values as people type them.
import { isTimestamp } from "../contract/events.ts";

/** A value that a user gave cannot be used. The message says what to give instead. */
export class InvalidValue extends Error {
  override readonly name = "InvalidValue";
}

export interface Form<Value> {
  /** What a valid value looks like, for error messages. */
  form: string;
  parse(text: string): Value | undefined;
}

export const quote = (text: string) => `"${text.length > 60 ? `${text.slice(0, 60)}…` : text}"`;

/** @throws InvalidValue */
export function parseOrRefuse<Value>(name: string, text: string, { form, parse }: Form<Value>): Value {
  const value = parse(text.trim());
  if (value !== undefined) return value;
  throw new InvalidValue(`${name} must be ${form}, not ${quote(text)}.`);
}

const whole = (value: number) => (Number.isSafeInteger(value) ? value : undefined);

const UNITS = [
  [3_600_000, "h|hrs?|hours?"],
  [60_000, "m|mins?|minutes?"],
  [1000, "s|secs?|seconds?"],
] as const;

const DURATION_PARTS = new RegExp(
  `^${UNITS.map(([, names]) => `(?:(\\d+(?:\\.\\d+)?|\\.\\d+)\\s*(?:${names})\\s*)?`).join("")}$`,
  "i",
);

/** Reads `30s`, `1.5 M`, `90 sec` or `1m30s` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  const counts = DURATION_PARTS.exec(text.trim())?.slice(1) ?? [];
  return (
    whole(Math.round(UNITS.reduce((sum, [ms], index) => sum + Number(counts[index] ?? 0) * ms, 0))) ||
    undefined
  );
}

/** Reads `20`, `200,000`, `200k` or `1.5M`. */
function parseCount(text: string): number | undefined {
  if (/^(\d+|[1-9]\d{0,2}([,_]\d{3})+)$/.test(text)) return whole(Number(text.replace(/\D/g, "")));
  const [, count, unit] = /^(\d+(?:\.\d+)?)\s*([km])$/.exec(text.toLowerCase()) ?? [];
  return whole(Number(`${count}e${unit === "k" ? 3 : 6}`));
}

export const DURATION: Form<number> = {
  form: "a number above 0 with a unit, such as 30s, 2m or 1h",
  parse: parseDuration,
};

export interface Period {
  text: string;
  ms: number;
}

export const PERIOD: Form<Period> = {
  form: "a period such as 7d, 12h or 2w",
  parse(text) {
    const [, count, unit = ""] = /^(\d+)\s*(d|days?|w|weeks?)$/.exec(text.toLowerCase()) ?? [];
    const ms = Number(count) * (unit.startsWith("w") ? 7 : 1) * 86_400_000 || parseDuration(text);
    return ms ? { text, ms } : undefined;
  },
};

export const MILLISECONDS: Form<number> = {
  form: "a whole number of milliseconds above 0, such as 60000",
  parse: (text) => (/^\d+$/.test(text) && whole(Number(text))) || undefined,
};

export const COUNT: Form<number> = { form: "a whole number, such as 20 or 200k", parse: parseCount };

export const DOLLARS: Form<number> = {
  form: "an amount in dollars, such as 0.50",
  parse: (text) =>
    /^\$?\s*(\d{1,12}(\.\d*)?|\.\d+)$/.test(text) ? Number(text.replace("$", "")) : undefined,
};

export const PERCENTAGE: Form<number> = {
  form: "a percentage above 0 and below 100, such as 80%",
  parse: (text) => Number(/^(\d{1,2}(?:\.\d+)?)\s*%$/.exec(text)?.[1]) || undefined,
};

export const SWITCH: Form<boolean> = {
  form: "true or false",
  parse: (text) =>
    /^(true|on|yes|1)$/i.test(text) ? true : /^(false|off|no|0)$/i.test(text) ? false : undefined,
};

export const INSTANT: Form<number> = {
  form: "an ISO 8601 time such as 2030-01-01T12:00:00Z, or Unix time in milliseconds",
  // Ten digits would be seconds, which read as a time long past.
  parse: (text) =>
    /^\d{12,}$/.test(text) ? whole(Number(text)) : isTimestamp(text) ? Date.parse(text) : undefined,
};
