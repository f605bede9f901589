import type { Split, Started, Summary } from "../contract/activity.ts";

type Timed = Pick<Started, "kind" | "name" | "startMs">;

const MOST_RUNNING_LISTED = 10;

/** Accounts for a request's time, at constant cost per step. */
export class Timeline<Step extends Timed> {
  /** The oldest first. */
  readonly running = new Set<Step>();
  readonly #counts = { model: 0, tool: 0, wait: 0, compaction: 0, retry: 0, usage: 0 };
  readonly #split: Split = { modelMs: 0, toolMs: 0, waitMs: 0, otherMs: 0 };
  #accountedMs = 0;

  begin(step: Step): void {
    this.#accountUpTo(step.startMs);
    this.running.add(step);
    this.#counts[step.kind]++;
  }

  /** False if the step had already ended. */
  end(step: Step, atMs: number): boolean {
    if (!this.running.delete(step)) return false;
    this.#accountUpTo(atMs);
    this.#counts[step.kind]--;
    return true;
  }

  /** Each millisecond up to `atMs` is in exactly one part of the split. */
  summarize(atMs: number): Pick<Summary, "split" | "running"> {
    this.#accountUpTo(atMs);
    const running = [...this.running]
      .slice(0, MOST_RUNNING_LISTED)
      .map(({ kind, name, startMs }) => ({ kind, name, forMs: atMs - startMs }));
    return { split: { ...this.#split }, running };
  }

  /** Where steps overlap, the first of these has the time: a tool held up by a dialog is not working. */
  #accountUpTo(atMs: number): void {
    const { wait, model, tool } = this.#counts;
    this.#split[wait ? "waitMs" : model ? "modelMs" : tool ? "toolMs" : "otherMs"] +=
      atMs - this.#accountedMs;
    this.#accountedMs = atMs;
  }
}
