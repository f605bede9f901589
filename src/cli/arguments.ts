import { parseArgs } from "node:util";
import { InvalidValue } from "../settings/values.ts";

export class HelpWanted extends Error {}

export interface Grammar {
  /** The options that take a value. */
  options?: string[];
  switches?: string[];
  /** The first word and all after it are another program's command line. */
  endsInCommand?: boolean;
}

export interface Arguments {
  /** By name, without the dashes. A switch has an empty value. */
  flags: Map<string, string>;
  words: string[];
}

/** @throws InvalidValue, HelpWanted */
export function readArguments(args: string[], grammar: Grammar): Arguments {
  const { options = [], switches = [], endsInCommand } = grammar;
  const { tokens } = parseArgs({
    args,
    options: Object.fromEntries(options.map((name) => [name, { type: "string" } as const])),
    strict: false,
    tokens: true,
  });
  const flags = new Map<string, string>();
  const words: string[] = [];
  for (const token of tokens) {
    if (token.kind === "option-terminator") continue;
    if (token.kind === "positional") {
      if (endsInCommand) return { flags, words: args.slice(token.index) };
      words.push(token.value);
      continue;
    }
    const { name, rawName, value, inlineValue } = token;
    if (name === "help" || name === "h") throw new HelpWanted();
    const known = [...options, ...switches];
    if (!known.includes(name)) {
      const listed = known.map((flag) => `--${flag}`).join(", ");
      throw new InvalidValue(`${rawName} is not ${listed ? `one of ${listed}` : "an option here"}.`);
    }
    if (flags.has(name)) throw new InvalidValue(`${rawName} is given twice.`);
    if (switches.includes(name) && inlineValue) throw new InvalidValue(`${rawName} takes no value.`);
    if (options.includes(name) && (value === undefined || (!inlineValue && value.startsWith("--"))))
      throw new InvalidValue(`${rawName} needs a value.`);
    flags.set(name, value ?? "");
  }
  return { flags, words };
}
