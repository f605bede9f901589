import { printable } from "../support/printable.ts";

/** Makes a command's `getArgumentCompletions` from a function that says which words may come next. */
export function completeWords(nextWords: (before: string[], word: string) => readonly string[]) {
  return (typed: string) => {
    const before = typed.trimStart().split(/\s+/);
    const word = before.pop() ?? "";
    const head = typed.slice(0, typed.length - word.length);
    const candidates = nextWords(before, word);
    // While a list is open, Enter picks from it instead of submitting the finished word.
    if (candidates.includes(word)) return [];
    return candidates
      .filter((candidate) => candidate.startsWith(word) && candidate === printable(candidate))
      .map((candidate) => ({ value: head + candidate, label: candidate }));
  };
}
