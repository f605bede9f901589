import { processWide } from "./process-wide.ts";

export type Variables = Record<string, string | undefined>;

/** What the variables that are set for children held before. */
const originals = processWide("original-env", () => new Map<string, string | undefined>());

/** A value as an env file may leave it: with spaces, a CR or quotes around it. */
export const unquote = (text: string) => text.trim().replace(/^(["'])(.*)\1$/s, "$2");

/** The environment as this process inherited it, whatever is set for its children. Empty is unset. */
export function inheritedEnv(name: string): string | undefined {
  const value = originals.has(name) ? originals.get(name) : process.env[name];
  return unquote(value ?? "").trim() || undefined;
}

/** Gives `variables` to the processes started from now on, in place of the last. Only a process's owner may. */
export function setChildEnv(variables: Variables): void {
  for (const name in variables) if (!originals.has(name)) originals.set(name, process.env[name]);
  for (const [name, original] of originals) {
    const value = name in variables ? variables[name] : original;
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
    if (!(name in variables)) originals.delete(name);
  }
}
