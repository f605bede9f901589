import type { Activity, Split, Started } from "../../../src/contract/activity.ts";

type Step = Omit<Started, "type">;

/** As in the split, the first of these that is running has the time. */
const KINDS = ["wait", "model", "tool"] as const;

export interface Share {
  kind: (typeof KINDS)[number] | "other";
  /** The model or the tool, where that is known. */
  name?: string;
  ms: number;
}

/** Divides a request's split further, by model and by tool. Steps that run side by side share their time. */
export class TimeShares {
  readonly #running = new Map<number, { step: Step; ms: number }>();
  readonly #named = { model: new Map<string, number>(), tool: new Map<string, number>() };
  #accountedMs = 0;

  begin(step: Step): void {
    this.#accountUpTo(step.startMs);
    this.#running.set(step.stepId, { step, ms: 0 });
  }

  end(activity: Activity): void {
    this.#accountUpTo(activity.endMs);
    this.#credit(activity, this.#running.get(activity.stepId)?.ms ?? 0);
    this.#running.delete(activity.stepId);
  }

  /** The shares add up to the split. */
  finish(split: Split, elapsedMs: number): Share[] {
    this.#accountUpTo(elapsedMs);
    for (const { step, ms } of this.#running.values()) this.#credit(step, ms);
    this.#running.clear();
    const byName = (kind: "model" | "tool", totalMs: number): Share[] => {
      const shares = [...this.#named[kind]].map(([name, ms]) => ({ kind, name, ms }));
      // Another emitter may give a split without its steps.
      return [...shares, { kind, ms: Math.round(shares.reduce((rest, { ms }) => rest - ms, totalMs)) }];
    };
    return [
      ...byName("model", split.modelMs),
      ...byName("tool", split.toolMs),
      { kind: "wait", ms: split.waitMs },
      { kind: "other", ms: split.otherMs },
    ];
  }

  #credit({ kind, name }: Step, ms: number): void {
    if (kind === "model" || kind === "tool")
      this.#named[kind].set(name, (this.#named[kind].get(name) ?? 0) + ms);
  }

  #accountUpTo(atMs: number): void {
    const ms = atMs - this.#accountedMs;
    if (ms <= 0) return;
    this.#accountedMs = atMs;
    const running = [...this.#running.values()];
    const kind = KINDS.find((kind) => running.some(({ step }) => step.kind === kind));
    const ofKind = running.filter(({ step }) => step.kind === kind);
    // A tool that waits for a tool that it called is not working.
    const callers = new Set(ofKind.map(({ step }) => step.parentStepId));
    const working = ofKind.filter(({ step }) => !callers.has(step.stepId));
    for (const share of working) share.ms += ms / working.length;
  }
}
