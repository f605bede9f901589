import type { Usage } from "../contract/activity.ts";
import type { Entry } from "./ledger.ts";
import { addUsage, isFree, noUsage, totalTokens, usageBeyond } from "./limits.ts";
import type { RunningScope } from "./running-scope.ts";

/** The request right below ours that a charge came through, and the step of ours that started it. */
interface Origin {
  child: string;
  step: string;
}

type Charge = Origin & { usage: Usage };

/** Stands for the child of all side calls. */
const SIDE_CALLS = "";

/** Sub-agents that no tool reports must not pile up in a long session. */
const MOST_REMEMBERED = 10_000;

const sum = (charges: Charge[]) => charges.reduce((total, { usage }) => addUsage(total, usage), noUsage());

/** Some tools report a cost alone. */
const isSame = (report: Usage, usage: Usage) =>
  Math.abs(report.usd - usage.usd) < 1e-6 && [0, totalTokens(usage)].includes(totalTokens(report));

/** Background work is reported by another step than started it: call by call, or all that is new. */
function equalTo(report: Usage, charges: Charge[]): Charge[] {
  const newest = new Map<string, { charges: Charge[]; usage: Usage }>();
  for (const charge of charges.toReversed()) {
    if (isSame(report, charge.usage)) return [charge];
    const run = newest.get(charge.child) ?? { charges: [], usage: noUsage() };
    newest.set(charge.child, run);
    run.charges.push(charge);
    if (isSame(report, addUsage(run.usage, charge.usage))) return run.charges;
  }
  return [];
}

/**
 * A nested request or a side call charges the ledger itself, and the tool that ran it may then report
 * the same dollars. This remembers the charges until a report has accounted for them.
 */
export class NestedSpend {
  readonly #origins = new Map<string, Origin>();
  #requests: RunningScope[] = [];
  #charges: Charge[] = [];

  /** From now on, what the request's children have charged is taken in before a report is judged. */
  follow(request: RunningScope): void {
    const hasOpenChild = ({ requests }: RunningScope) => [...requests.values()].some(({ result }) => !result);
    for (const { ledger } of this.#requests) ledger.sync();
    // The last one's child may be starting still.
    this.#requests = [
      ...this.#requests.filter((old, index, all) => index === all.length - 1 || hasOpenChild(old)),
      request,
    ];
  }

  /** Takes an entry of the ledger of the request `ownerId`. */
  hear(entry: Entry, ownerId: string): void {
    if ("request" in entry && !entry.request.result) {
      const { requestId, parentId = "", parentStepId } = entry.request;
      const own = { child: requestId, step: `${ownerId}/${parentStepId}` };
      this.#origins.set(requestId, parentId === ownerId ? own : (this.#origins.get(parentId) ?? own));
    } else if ("request" in entry) {
      this.#origins.delete(entry.request.requestId);
    } else if ("spent" in entry && entry.by && entry.by !== ownerId) {
      const origin = this.#origins.get(entry.by) ?? { child: entry.by, step: "" };
      this.#add({ ...origin, usage: addUsage(noUsage(), entry.spent) });
    }
  }

  /** Takes a side call's charge. Without a step that may report it, only a report of just that amount does. */
  remember(usage: Usage, reporter?: { ownerId: string; stepId?: number }): void {
    const step = reporter ? `${reporter.ownerId}/${reporter.stepId}` : "";
    if (!isFree(usage)) this.#add({ child: SIDE_CALLS, step, usage });
  }

  /** The part of a report that is news. `stepId` is the tool that makes it, where that is known. */
  newIn(report: Usage, ownerId: string, stepId: number | undefined): Usage {
    for (const { ledger } of this.#requests) ledger.sync();
    const steps = [`${ownerId}/${stepId}`, `${ownerId}/${undefined}`];
    const own = this.#charges.filter(({ step }) => steps.includes(step));
    return this.#beyond(report, own.length > 0 ? own : equalTo(report, this.#charges));
  }

  /** The same for a compaction or a branch summary, which side calls may have written. */
  newInSummary(report: Usage): Usage {
    const sideCalls = this.#charges.filter(({ child }) => child === SIDE_CALLS);
    return this.#beyond(report, equalTo(report, sideCalls));
  }

  #beyond(report: Usage, covered: Charge[]): Usage {
    const [first] = covered;
    if (!first) return report;
    const counted = sum(covered);
    const left = usageBeyond(counted, report);
    const gone = new Set(covered);
    this.#charges = this.#charges.filter((charge) => !gone.has(charge));
    if (isSame(report, counted)) return noUsage();
    if (!isFree(left)) this.#add({ ...first, usage: left });
    return usageBeyond(report, counted);
  }

  #add(charge: Charge): void {
    if (this.#charges.push(charge) > MOST_REMEMBERED) this.#charges.shift();
  }
}
