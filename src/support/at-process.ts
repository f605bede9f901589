import { attempt } from "./attempt.ts";
import { processWide } from "./process-wide.ts";

/** One listener serves all tasks, as Node warns of more than ten. */
export function atProcess(event: "beforeExit" | "exit", task: () => void): void {
  const tasks = processWide(`at-${event}`, () => {
    const all: (() => void)[] = [];
    process.on(event, () => all.forEach(attempt));
    return all;
  });
  tasks.push(task);
}
