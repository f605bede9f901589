// Reads the values of the standard variables as people type them.
import { unquote } from "../../src/support/env.ts";

export type Env = (name: string) => string | undefined;

/** A value, and what a message calls the place that it came from. */
export interface Setting {
  name: string;
  value: string;
}

export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000 };

/** A value with a bare `%`, as a key may have, is meant as it stands. */
export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** `a=1, b=2`, or `a: 1` as in HTTP. Nothing if a part is neither. */
export function parsePairs(text: string): [string, string][] | undefined {
  const pairs: [string, string][] = [];
  for (const part of text.split(",").filter((part) => part.trim())) {
    const [, key, value = ""] = /^\s*([^\s=:]+)\s*[=:](.*)$/s.exec(part) ?? [];
    if (!key) return undefined;
    pairs.push([percentDecode(key), percentDecode(unquote(value))]);
  }
  return pairs;
}

export type Variables = ReturnType<typeof readVariables>;

/** Each reader takes the first of `names` that is set. What it cannot read, it reports and leaves unset. */
export function readVariables(env: Env, complain: (problem: string) => void) {
  function find(...names: string[]): Setting | undefined {
    for (const name of names) {
      const value = unquote(env(name) ?? "");
      if (value) return { name, value };
    }
    return undefined;
  }

  function reader<Value>(form: string, parse: (text: string) => Value | undefined) {
    return (...names: string[]): Value | undefined => {
      const setting = find(...names);
      const value = setting && parse(setting.value);
      // The value is left out, as it may be a credential.
      if (setting && value === undefined) complain(`${setting.name} is not used, as it must be ${form}.`);
      return value;
    };
  }

  const oneOf = <Choice extends string>(...choices: Choice[]) =>
    reader(`one of ${choices.join(", ")}`, (text) => choices.find((choice) => choice === text.toLowerCase()));

  return {
    find,
    complain,
    oneOf,
    flag: (...names: string[]) => oneOf("true", "false")(...names) === "true",
    count: reader("a whole number above 0", (text) => (/^0*[1-9]\d*$/.test(text) ? Number(text) : undefined)),
    share: reader("a number from 0 to 1", (text) => {
      const share = text.endsWith("%") ? Number(text.slice(0, -1)) / 100 : Number(text);
      return share >= 0 && share <= 1 ? share : undefined;
    }),
    milliseconds: reader("a number of milliseconds", (text) => {
      const [, amount, unit = "ms"] = /^(\d+(?:\.\d+)?)\s*(ms|s|m)?$/.exec(text.toLowerCase()) ?? [];
      return amount
        ? Math.min(Math.ceil(Number(amount) * Number(UNIT_MS[unit])), LONGEST_TIMER_MS)
        : undefined;
    }),
    pairs: reader("key=value pairs with commas between them, and %2C for a comma in a value", parsePairs),
  };
}
