import { printable } from "../support/printable.ts";

/** Gives the exit code of a command that has nothing more to do. */
export function print(text: string): 0 {
  console.log(text);
  return 0;
}

export function complain(text: string): void {
  console.error(`pi-turn-budget: ${printable(text)}`);
}
